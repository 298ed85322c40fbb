/* Pooling over time and a second axis. A row holds `width` columns of `channels` values. Padding counts for nothing. */
#ifndef AAR_POOL_2D_H
#define AAR_POOL_2D_H

#include <stdint.h>

typedef struct {
    int32_t length; /* of the input */
    int32_t size, stride, padding;
} aar_pool_axis;

typedef struct {
    aar_pool_axis along, across;
    int32_t output_width, channels;
} aar_pool_2d_params;

/* Writes rows [first, end). `in` points at the first input row that they read. */
typedef void aar_pool_2d(const aar_pool_2d_params *pool, const void *in, void *out, int32_t first, int32_t end,
                         void *scratch);

/* Across the second axis alone: the largest over time is aar_pool's. */
aar_pool_2d aar_max_pool_2d_s8, aar_max_pool_2d_s16, aar_max_pool_2d_f32;

/* Scratch: a word for each channel. */
aar_pool_2d aar_average_pool_2d_s8, aar_average_pool_2d_s16, aar_average_pool_2d_f32;

#endif
