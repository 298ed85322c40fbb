/*
 * Sums of a dense layer with Helium, four filters at a time. A vector is 16 values of int8 input or 8 of int16.
 *
 * Weights: [filters / 4][vectors][4][values of a vector] bytes. Nothing is staged.
 */
#ifndef AAR_DENSE_VECTOR_H
#define AAR_DENSE_VECTOR_H

#include "aar_dense.h"

aar_dense_row aar_dense_vector_s8, aar_dense_vector_s16;

#endif
