/* Int8 layers through Arm's CMSIS-NN, releases 4.0 to 7.x. A series with no second axis is an image one row high. */
#ifndef AAR_CMSIS_H
#define AAR_CMSIS_H

#include <stdint.h>

typedef struct {
    int32_t input, output; /* lengths */
    int32_t taps, stride, dilation, padding;
} aar_cmsis_axis;

typedef struct {
    const int8_t *weights; /* [filters][taps][channels], or depthwise [taps][filters] */
    const int32_t *bias, *multiplier, *shift;
    aar_cmsis_axis height, width;
    int32_t channels, filters;
    int32_t input_zero_point, zero_point, low, high;
    int32_t scratch_bytes;
    int32_t general; /* a convolution that must not go to the kernel for images of one row */
} aar_cmsis_params;

/* Returns 0, or 1 if this release wants more scratch memory than the layer has, or refuses the layer. */
typedef int aar_cmsis_layer(const aar_cmsis_params *layer, const int8_t *in, int8_t *out, void *scratch);

aar_cmsis_layer aar_cmsis_conv, aar_cmsis_depthwise, aar_cmsis_dense, aar_cmsis_max_pool, aar_cmsis_average_pool;

#endif
