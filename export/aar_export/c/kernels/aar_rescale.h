/* From a filter's 32-bit sum to its int8 or int16 output, by TFLite Micro's rounding. */
#ifndef AAR_RESCALE_H
#define AAR_RESCALE_H

#include "aar_math.h"

/* Convolutions work on this many time steps at once. */
#define AAR_BLOCK 6

typedef struct {
    int32_t bias;       /* includes the input's zero point; doubled for all but the _any kernels */
    int32_t multiplier; /* Q31 */
    int32_t rounding;   /* half a step plus the output's zero point, before the shift; not for the _any kernels */
    int32_t shift;      /* to the right */
} aar_filter;

typedef struct aar_rescale aar_rescale;

/* Reads AAR_BLOCK sums for each filter, and writes rows of one value for each filter. */
typedef void aar_rescale_block(const aar_rescale *rescale, const int32_t *sums, void *out);

struct aar_rescale {
    const aar_filter *filter;
    int32_t filters;
    int16_t element_bytes;
    int16_t zero_point, low, high;
};

/* These need a shift of 1 to 23, and sums that fit 31 bits with their bias. */
aar_rescale_block aar_rescale_relu;       /* int8 whose zero point is -128 */
aar_rescale_block aar_rescale_relu_pool2; /* the same after taking the largest of 2 steps, which gives the same bytes */
aar_rescale_block aar_rescale_relu_pool3;
aar_rescale_block aar_rescale_s8, aar_rescale_s16; /* to the type's whole range */
aar_rescale_block aar_rescale_clamped_s8, aar_rescale_clamped_s16;

/* Any shift, any sum and either type. */
aar_rescale_block aar_rescale_any;

/* For one row of sums. The first two also take a shift of 0 or less, if the sums fit 31 bits when shifted by it. */
aar_rescale_block aar_rescale_row_s8, aar_rescale_row_s16, aar_rescale_row_any;

/* value * multiplier / 2^(31 + shift), for any shift. */
AAR_INLINE int64_t aar_scale(const aar_filter *filter, int32_t value) {
    const int64_t product = (int64_t)value * filter->multiplier;
    if (AAR_RARELY(filter->shift < 0)) {
        return ((product >> (30 + filter->shift)) + 1) >> 1;
    }
    const int32_t high = (int32_t)((product + (1 << 30)) >> 31);
    return filter->shift ? (((high + (high >> 31)) >> (filter->shift - 1)) + 1) >> 1 : high;
}

/* One output, from a filter whose bias is not doubled. */
AAR_INLINE int32_t aar_rescaled(const aar_rescale *rescale, const aar_filter *filter, int32_t sum) {
    const int64_t y = aar_scale(filter, sum + filter->bias) + rescale->zero_point;
    return y < rescale->low ? rescale->low : y > rescale->high ? rescale->high : (int32_t)y;
}

#endif
