/*
 * Sums of a dense layer, six filters at a time, at three instructions for four multiply-accumulates.
 *
 * A word holds two filters' weights for two inputs, in the bytes A0 + 128, B0, A1 + 128, B1. As it stands it is a pair
 * of int16, each 256 B + A + 128, so only B has to be unpacked. A's sum is what remains of the pair's.
 *
 * Weights: [filters / 6][inputs / 2][3] words, with the inputs rounded up to 4.
 * Staged: an int16 for each input.
 */
#ifndef AAR_DENSE_PAIRED_H
#define AAR_DENSE_PAIRED_H

#include "aar_dense.h"

aar_dense_row aar_dense_paired;

#endif
