#include "aar_conv_paired.h"

#include "aar_unrolled.h"

#if AAR_DSP
// clang-format off
#define TWO_STEPS(a, b)                                                     \
    "ldm r0!, {r10-r12, lr}\n"                                              \
    "smlad " a ", r10, r8, " a "\n smlad " a ", r11, r9, " a "\n"           \
    "smlad " b ", r12, r8, " b "\n smlad " b ", lr, r9, " b "\n"

AAR_UNROLLED(multiply, AAR_ZERO_SUMS,
    "ldr r9, [r1], #4\n sxtb16 r8, r9\n sxtb16 r9, r9, ror #8\n"
    TWO_STEPS("r2", "r3") TWO_STEPS("r4", "r5") TWO_STEPS("r6", "r7"), AAR_STORE_SUMS)
// clang-format on
#else
static void multiply(const int32_t *staged, const aar_word *weights, int32_t *out, const aar_unrolled_run *run) {
    for (; out != run->out_end; weights += run->steps) {
        for (int row = 0; row < AAR_BLOCK; row++) {
            int32_t sum = 0;
            for (int32_t quad = 0; quad < run->steps; quad++) {
                const int32_t *x = staged + 2 * (quad * AAR_BLOCK + row);
                sum = aar_dot_add(x[0], aar_even_bytes(weights[quad]), sum);
                sum = aar_dot_add(x[1], aar_odd_bytes(weights[quad]), sum);
            }
            *out++ = sum;
        }
    }
}
#endif

AAR_INLINE void paired(const aar_conv_params *conv, const char *rows, void *out, int32_t *staged, int bytes) {
    const int32_t stride = conv->stride_bytes;
    int32_t *const sums = aar_conv_sums(conv, staged), *next = staged;
    for (int32_t part = 0; part < conv->parts; part++) {
        const char *quad = rows + part * conv->part_bytes;
        for (const char *const end = quad + 4 * bytes * conv->part_length; quad != end; quad += 4 * bytes) {
            AAR_UNROLL(6)
            for (int row = 0; row < AAR_BLOCK; row++) {
                const char *x = quad + row * stride;
                const int32_t first = aar_load(x), second = bytes == 1 ? aar_odd_bytes(first) : aar_load(x + 4);
                *next++ = bytes == 1 ? aar_even_bytes(first) : first;
                *next++ = second;
            }
        }
    }
    const aar_unrolled_run run = {conv->parts * conv->part_length, next, sums + conv->rescale.filters * AAR_BLOCK, 0,
                                  NULL};
    multiply(staged, conv->weights, sums, &run);
    conv->finish(&conv->rescale, sums, out);
}

void aar_conv_paired_s8(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    paired(conv, rows, out, scratch, 1);
}

void aar_conv_paired_s16(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    paired(conv, rows, out, scratch, 2);
}
