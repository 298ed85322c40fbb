/*
 * Sums of an int8 convolution in the lanes of aar_lanes.h, 12 steps at once, with three products in place of four.
 *
 * With packed samples X and packed taps W, two neighbouring positions share a product:
 *     X0 W0 + X1 W1 = X1 (W0 + W1) + (X0 - X1) W0
 *     X1 W0 + X2 W1 = X1 (W0 + W1) + (X2 - X1) W1
 * That holds modulo 2^64, so only the lanes of the two results have to stay in range. A strand is four tap pairs.
 *
 * Weights: [groups][filters][strands of the group] times the pairs 0, 2, 1 and 3.
 * Scratch: 12 words for each strand of one group; at the sums, 12 words for each filter.
 */
#ifndef AAR_CONV_KARATSUBA_H
#define AAR_CONV_KARATSUBA_H

#include "aar_conv.h"

aar_conv_block aar_conv_karatsuba;

#endif
