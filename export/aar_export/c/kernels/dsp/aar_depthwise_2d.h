/*
 * An int8 depthwise convolution of up to 3 taps along time, with a stride of 1, and up to 5 across a second axis.
 *
 * It takes AAR_BLOCK rows of a group of channels at a time. Their 8 input rows are first widened to 4 pairs, (x0, x1)
 * to (x6, x7), less the zero point. Two pairs then give two outputs in four instructions:
 *
 *     y0 = (x0, x1) . (w0, w1) + x2 w2        y1 = x1 w0 + (x2, x3) . (w1, w2)
 *
 * Weights, for each channel: the bias; for each tap across, the pairs (w0, w1) and (w1, w2); then the multiplier, the
 * rounding and the shift of its aar_filter. The bias and the weights are doubled.
 * Scratch: [channels of a group][columns of the input][4 pairs].
 */
#ifndef AAR_DEPTHWISE_2D_H
#define AAR_DEPTHWISE_2D_H

#include "aar_rescale.h"

typedef struct {
    const int32_t *weights;
    int32_t channels, group;                                 /* multiples of 4 */
    int32_t rows, padding, zero_point;                       /* of the input */
    int32_t width, output_width, taps, stride, left_padding; /* of the second axis */
    int32_t low, high;
    int32_t is_relu; /* as for aar_rescale_relu */
} aar_depthwise_2d_params;

/* Writes rows [first, end). `in` points at the first input row that they read. */
void aar_depthwise_2d(const aar_depthwise_2d_params *conv, const int8_t *in, int8_t *out, int32_t first, int32_t end,
                      void *scratch);

#endif
