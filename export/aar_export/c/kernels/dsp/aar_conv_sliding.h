/*
 * Sums of an int16 convolution of stride 1, at two multiply-accumulates an instruction. A sample is loaded once for all
 * the steps that meet it within a strand: 4 or 3 taps of two neighbouring channels.
 *
 * Each two channels have `parts` strands of 4 taps and then `part_length` of 3. A last channel that is alone takes the
 * value after it for its neighbour, with weights of zero.
 *
 * Weights: [filters][strands, in the order of the taps and then of the channels] times two words. A word is two taps of
 * one channel and then of the other, in bytes; but the third of 3 taps is a pair of int16.
 * Scratch: a word for each row that a strand reads, so 9 or 8.
 */
#ifndef AAR_CONV_SLIDING_H
#define AAR_CONV_SLIDING_H

#include "aar_conv.h"

aar_conv_block aar_conv_sliding;

#endif
