/*
 * Convolution of one int16 channel with up to 8 taps, with its ReLU, and max pooling by 2 if wanted. The samples for
 * three steps stay in registers for all filters, and their sums are rescaled there.
 *
 * Weights, for each filter: its aar_filter, with 8 taps as int16, doubled, behind the bias.
 */
#ifndef AAR_CONV_SINGLE_H
#define AAR_CONV_SINGLE_H

#include "aar_conv.h"

aar_conv_block aar_conv_single, aar_conv_single_pool2;

#endif
