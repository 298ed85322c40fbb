/*
 * Sums of an int8 convolution in the lanes of aar_lanes.h, with strands of 2 or 3 tap pairs.
 *
 * Weights: [groups][filters][strands of the group][pairs] words.
 * Scratch: (pairs + 2) words for each strand.
 */
#ifndef AAR_CONV_PACKED_H
#define AAR_CONV_PACKED_H

#include "aar_conv.h"

aar_conv_block aar_conv_packed2, aar_conv_packed3;

#endif
