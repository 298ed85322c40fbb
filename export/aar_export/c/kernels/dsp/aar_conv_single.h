/*
 * Convolution of one int16 channel with up to 7 taps, with its ReLU, and max pooling by 2 if wanted. The samples for
 * three steps stay in registers for all filters, and their sums are rescaled there.
 *
 * Weights, 7 words for each filter, with its taps as int16, doubled, and the rest as in an aar_filter:
 *     taps 0 and 1, taps 2 and 3, bias, taps 4 and 5, shift and tap 6, multiplier, rounding
 */
#ifndef AAR_CONV_SINGLE_H
#define AAR_CONV_SINGLE_H

#include "aar_conv.h"

aar_conv_block aar_conv_single, aar_conv_single_pool2;

#endif
