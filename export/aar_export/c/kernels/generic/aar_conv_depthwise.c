#include "aar_conv_depthwise.h"

AAR_INLINE void depthwise(const aar_conv_params *conv, const char *rows, int32_t *sums, int bytes) {
    const int32_t stride = conv->stride_bytes, dilation = conv->part_bytes;
    const int8_t *weight = conv->weights;
    for (int32_t filter = 0; filter < conv->rescale.filters; filter++, sums += AAR_BLOCK) {
        const int8_t *const end = weight + conv->parts;
        const char *tap = rows + filter / conv->group * bytes;
        int32_t sum[AAR_BLOCK] = {0};
        do {
            const int32_t w = *weight++;
            AAR_UNROLL(6)
            for (int row = 0; row < AAR_BLOCK; row++) {
                sum[row] += w * aar_integer_at(tap + row * stride, 0, bytes);
            }
            tap += dilation;
        } while (weight != end);
        AAR_UNROLL(6)
        for (int row = 0; row < AAR_BLOCK; row++) {
            sums[row] = sum[row];
        }
    }
}

void aar_conv_depthwise_s8(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    depthwise(conv, rows, aar_conv_sums(conv, scratch), 1);
    conv->finish(&conv->rescale, aar_conv_sums(conv, scratch), out);
}

void aar_conv_depthwise_s16(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    depthwise(conv, rows, aar_conv_sums(conv, scratch), 2);
    conv->finish(&conv->rescale, aar_conv_sums(conv, scratch), out);
}
