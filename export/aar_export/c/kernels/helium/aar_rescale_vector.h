/*
 * aar_rescale for Helium, which takes four filters at once.
 *
 * Sums: [filters / 4][steps][4] words, for AAR_BLOCK steps or for one row.
 * In place of each four aar_filters lies an aar_filter_lanes.
 */
#ifndef AAR_RESCALE_VECTOR_H
#define AAR_RESCALE_VECTOR_H

#include "aar_rescale.h"

typedef struct {
    int32_t bias[4], multiplier[4];
    int32_t before[4], after[4]; /* shifts to the left, around the multiplication; the second is 0 or less */
} aar_filter_lanes;

/* As their namesakes in aar_rescale.h. */
aar_rescale_block aar_rescale_vector_relu, aar_rescale_vector_relu_pool2, aar_rescale_vector_relu_pool3;

/* Any shift and any sum. */
aar_rescale_block aar_rescale_vector_s8, aar_rescale_vector_s16, aar_rescale_vector_row_s8, aar_rescale_vector_row_s16;

#endif
