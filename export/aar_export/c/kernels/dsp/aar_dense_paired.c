#include "aar_dense_paired.h"

#include "aar_unrolled.h"

/* The run's `option` is 128 times the sum of the inputs. */
#if AAR_DSP
// clang-format off
#define TWO(x, w, a, b) "smlad " a ", " x ", " w ", " a "\n sxtb16 " w ", " w ", ror #8\n smlad " b ", " x ", " w ", " b "\n"
#define SIX(x) "ldm r1!, {r10-r12}\n" TWO(x, "r10", "r2", "r3") TWO(x, "r11", "r4", "r5") TWO(x, "r12", "r6", "r7")
#define REMAINDER(a, b) "sub " a ", " a ", " b ", lsl #8\n subs " a ", r0\n"

AAR_FOR_EACH_FILTER(multiply, AAR_ENTRY("2", "2", "r4"), AAR_ZERO_SUMS,
    AAR_LOOP("2", "2", "ldm r0!, {r8, r9}\n" SIX("r8") SIX("r9"), AAR_STAGED_END),
    "ldr r0, " AAR_OPTION "\n" REMAINDER("r2", "r3") REMAINDER("r4", "r5") REMAINDER("r6", "r7") AAR_STORE_SUMS)
// clang-format on
#else
static void multiply(const int16_t *staged, const int8_t *weights, int32_t *out, const aar_unrolled_run *run) {
    for (; out != run->out_end; out += 6) {
        int32_t sums[6] = {0};
        for (const int16_t *x = staged; x != run->staged_end; x += 2) {
            for (int i = 0; i < 6; i += 2, weights += 4) {
                sums[i] += x[0] * ((uint8_t)weights[0] - 128) + x[1] * ((uint8_t)weights[2] - 128);
                sums[i + 1] += x[0] * weights[1] + x[1] * weights[3];
            }
        }
        memcpy(out, sums, sizeof sums);
    }
}
#endif

/* Returns the sum of the inputs. */
AAR_INLINE int32_t stage(const char *in, int32_t count, aar_word *staged, int bytes) {
    int32_t total = 0;
    for (const char *const end = in + (count & ~3) * bytes; in != end; in += 4 * bytes) {
        const int32_t word = aar_load(in), even = aar_even_bytes(word), odd = aar_odd_bytes(word);
        total = aar_dot_add(*staged++ = bytes == 1 ? aar_low_halves(even, odd) : word, 0x00010001, total);
        total = aar_dot_add(*staged++ = bytes == 1 ? aar_high_halves(even, odd) : aar_load(in + 4), 0x00010001, total);
    }
    for (int32_t i = 0; count & 3 && i < 4; i++) {
        total += ((int16_t *)staged)[i] = (int16_t)(i < (count & 3) ? aar_integer_at(in, i, bytes) : 0);
    }
    return total;
}

void aar_dense_paired(const aar_dense_params *dense, const void *in, void *staged, int32_t *sums) {
    const int32_t inputs = dense->inputs, quads = (inputs + 3) / 4;
    const int32_t total = dense->input_bytes == 1 ? stage(in, inputs, staged, 1) : stage(in, inputs, staged, 2);
    const aar_unrolled_run run = {quads, (int16_t *)staged + 4 * quads, sums + (dense->rescale.filters + 5) / 6 * 6,
                                  (int32_t)((uint32_t)total << 7), NULL};
    multiply(staged, dense->weights, sums, &run);
}
