/*
 * Sums of a depthwise convolution with `group` filters for each channel. A block's steps are `stride_bytes` apart, and
 * its `parts` taps `part_bytes` apart.
 *
 * Weights: [filters][taps] bytes.
 */
#ifndef AAR_CONV_DEPTHWISE_H
#define AAR_CONV_DEPTHWISE_H

#include "aar_conv.h"

aar_conv_block aar_conv_depthwise_s8, aar_conv_depthwise_s16;

#endif
