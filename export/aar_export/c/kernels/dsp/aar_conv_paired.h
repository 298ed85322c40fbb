/*
 * Sums of any convolution of int8 or int16 input, at two multiply-accumulates an instruction.
 *
 * Each of a block's steps, `stride_bytes` apart, reads `parts` runs, `part_bytes` apart, of `part_length` quads: four
 * neighbouring values.
 *
 * Weights: [filters][quads][4] bytes; for int16 input, the middle two of each quad are swapped.
 * Scratch: 12 words for each quad.
 */
#ifndef AAR_CONV_PAIRED_H
#define AAR_CONV_PAIRED_H

#include "aar_conv.h"

aar_conv_block aar_conv_paired_s8, aar_conv_paired_s16;

#endif
