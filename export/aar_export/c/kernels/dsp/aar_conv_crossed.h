/*
 * Sums of any int8 convolution at three multiply-accumulates an instruction, in the lanes of aar_lanes.h.
 *
 * One input value of steps p and q is packed as p + (q << 21), and its weights in filters f and g as f + (g << 21).
 * The lanes of their product are pf, pg + qf and qg. Those of steps q and r are qf, qg + rf and rg. So two products
 * give all six sums of three steps and two filters, after two subtractions at the very end.
 *
 * Each of a block's steps, `stride_bytes` apart, reads `parts` runs, `part_bytes` apart, of `part_length` values. The
 * lanes are unpacked after each `group` of values. The sums of the first filter of a pair come out 2^20 too high a
 * group.
 *
 * Weights: [groups][filters / 4][values of the group][2] words.
 * Scratch: 2 words for each value, and sums for a multiple of 4 filters.
 */
#ifndef AAR_CONV_CROSSED_H
#define AAR_CONV_CROSSED_H

#include "aar_conv.h"

aar_conv_block aar_conv_crossed;

#endif
