/* Dense layers on a few rows. */
#ifndef AAR_DENSE_H
#define AAR_DENSE_H

#include "aar_rescale.h"

typedef struct aar_dense_params aar_dense_params;

/* Writes each filter's sum for one row, and may stage the row first. */
typedef void aar_dense_row(const aar_dense_params *dense, const void *in, void *staged, int32_t *sums);

struct aar_dense_params {
    aar_dense_row *sum;
    aar_rescale_block *finish; /* of one row */
    aar_rescale rescale;
    const void *weights; /* as `sum` wants them */
    int32_t inputs, input_bytes;
    int32_t sums_offset; /* in scratch, after the staged row */
};

/* Int8 or int16, to int8 or int16. */
void aar_dense(const aar_dense_params *dense, const void *in, void *out, int32_t rows, void *scratch);

typedef struct {
    const float *weights; /* for each output, its bias and then its weights */
    int32_t inputs, outputs;
    float low, high;
} aar_dense_f32_params;

void aar_dense_f32(const aar_dense_f32_params *dense, const float *in, float *out, int32_t rows);

#endif
