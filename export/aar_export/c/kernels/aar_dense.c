#include "aar_dense.h"

void aar_dense(const aar_dense_params *dense, const void *in, void *out, int32_t rows, void *scratch) {
    const aar_rescale *const rescale = &dense->rescale;
    int32_t *const sums = (int32_t *)((char *)scratch + dense->sums_offset);
    for (int32_t row = 0; row < rows; row++) {
        dense->sum(dense, (const char *)in + row * dense->inputs * dense->input_bytes, scratch, sums);
        dense->finish(rescale, sums, (char *)out + row * rescale->filters * rescale->element_bytes);
    }
}

void aar_dense_f32(const aar_dense_f32_params *dense, const float *in, float *out, int32_t rows) {
    for (; rows; rows--, in += dense->inputs) {
        const float *weight = dense->weights;
        for (int32_t output = 0; output < dense->outputs; output++) {
            float sum = *weight++;
            AAR_UNROLL(4)
            for (const float *x = in; x != in + dense->inputs; x++) {
                sum += aar_times(*x, *weight++);
            }
            *out++ = sum < dense->low ? dense->low : sum > dense->high ? dense->high : sum;
        }
    }
}
