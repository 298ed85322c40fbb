/*
 * Sums of a dense layer on any core, four filters at a time.
 *
 * Weights: [filters / 4][inputs][4] unsigned bytes, each the weight + 128, with the inputs rounded up to 8.
 * Staged: a word for each input.
 */
#ifndef AAR_DENSE_PLAIN_H
#define AAR_DENSE_PLAIN_H

#include "aar_dense.h"

aar_dense_row aar_dense_plain;

#endif
