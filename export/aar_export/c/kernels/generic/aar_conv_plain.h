/*
 * Sums of any convolution on any core.
 *
 * Each of a block's steps, `stride_bytes` apart, reads `parts` runs, `part_bytes` apart, of `part_length` values. They
 * are staged `group` at a time.
 *
 * Weights: [groups][filters][values of the group] bytes, and then 8 to spare.
 * Scratch: 6 words for each value of a group, rounded up to 8 values.
 */
#ifndef AAR_CONV_PLAIN_H
#define AAR_CONV_PLAIN_H

#include "aar_conv.h"

aar_conv_block aar_conv_plain_s8, aar_conv_plain_s16;

/* For int8 input and no weight of -128, in half the scratch. A Cortex-M0+ does two steps with each multiply. */
aar_conv_block aar_conv_plain_lanes;

#endif
