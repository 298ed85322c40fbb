/*
 * Sums of a convolution with Helium, in the order of aar_rescale_vector.h. A vector is 16 values of int8 input or 8 of
 * int16, and filters are rounded up to 4.
 */
#ifndef AAR_CONV_VECTOR_H
#define AAR_CONV_VECTOR_H

#include "aar_conv.h"

/*
 * Each of a block's steps, `stride_bytes` apart, reads `parts` runs, `part_bytes` apart, of `part_length` values.
 *
 * Weights: [filters / 2][vectors][2][values of a vector] bytes.
 * Scratch: with more than one part, a copy of each step's runs.
 */
aar_conv_block aar_conv_vector_s8, aar_conv_vector_s16;

/* One filter for each channel, of `parts` taps. It reads up to 3 values past a row. Weights: [filters / 4][taps][4]. */
aar_conv_block aar_conv_vector_depthwise_s8, aar_conv_vector_depthwise_s16;

#endif
