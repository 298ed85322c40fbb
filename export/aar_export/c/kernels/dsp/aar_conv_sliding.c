#include "aar_conv_sliding.h"

#include "aar_unrolled.h"

/* The run describes the strands of 4 taps. Its `option` counts those of 3, and `other` is their end. */
#if AAR_DSP
// clang-format off
/* The taps are from r8 on. A row adds its product with the first to the sum `a`, with the second to `b`, and so on. */
#define MEET(x, tap, sum) "smlad r" #sum ", r" #x ", r" #tap ", r" #sum "\n"
#define TWO(x, tap, next, a, b) MEET(x, tap, a) MEET(x, next, b)
#define THREE(x, a, b, c) TWO(x, 8, 9, a, b) MEET(x, 10, c)
#define FOUR(x, a, b, c, d) THREE(x, a, b, c) MEET(x, 11, d)
#define WIDEN(first, second) "sxtb16 r" #first ", r" #second "\n sxtb16 r" #second ", r" #second ", ror #8\n"
#define FOUR_TAPS                                                                       \
    "ldm r1!, {r9, r11}\n" WIDEN(8, 9) WIDEN(10, 11)                                    \
    "ldm r0!, {r12, lr}\n" MEET(12, 8, 2) TWO(14, 8, 9, 3, 2)                           \
    "ldm r0!, {r12, lr}\n" THREE(12, 4, 3, 2) FOUR(14, 5, 4, 3, 2)                      \
    "ldm r0!, {r12, lr}\n" FOUR(12, 6, 5, 4, 3) FOUR(14, 7, 6, 5, 4)                    \
    "ldm r0!, {r8, r12, lr}\n" TWO(8, 9, 10, 7, 6) MEET(8, 11, 5) TWO(12, 10, 11, 7, 6) MEET(14, 11, 7)
#define THREE_TAPS                                                                      \
    "ldm r1!, {r9, r10}\n" WIDEN(8, 9)                                                  \
    "ldm r0!, {r11, r12, lr}\n" MEET(11, 8, 2) TWO(12, 8, 9, 3, 2) THREE(14, 4, 3, 2)   \
    "ldm r0!, {r11, r12, lr}\n" THREE(11, 5, 4, 3) THREE(12, 6, 5, 4) THREE(14, 7, 6, 5) \
    "ldm r0!, {r11, r12}\n" TWO(11, 9, 10, 7, 6) MEET(12, 10, 7)

AAR_FOR_EACH_FILTER(multiply, AAR_ENTRY("2", "2", "r4") AAR_ENTRY("3", "2", "r8"), AAR_ZERO_SUMS,
    AAR_LOOP("2", "2", FOUR_TAPS, AAR_STAGED_END) "ldr pc, " AAR_OPTION "\n" AAR_LOOP("3", "2", THREE_TAPS, AAR_OTHER),
    AAR_STORE_SUMS)
// clang-format on
#else
static void multiply(const int32_t *staged, const aar_word *weights, int32_t *out, const aar_unrolled_run *run) {
    for (; out != run->out_end; out += AAR_BLOCK) {
        int32_t sums[AAR_BLOCK] = {0};
        const int32_t *x = staged;
        for (int32_t strand = 0; strand < run->steps + run->option; strand++, weights += 2) {
            const int taps = strand < run->steps ? 4 : 3;
            const int32_t pairs[] = {aar_even_bytes(weights[0]), aar_odd_bytes(weights[0]),
                                     taps == 4 ? aar_even_bytes(weights[1]) : weights[1], aar_odd_bytes(weights[1])};
            for (int tap = 0; tap < taps; tap++) {
                for (int row = 0; row < AAR_BLOCK; row++) {
                    sums[row] = aar_dot_add(x[row + tap], pairs[tap], sums[row]);
                }
            }
            x += taps + AAR_BLOCK - 1;
        }
        memcpy(out, sums, sizeof sums);
    }
}
#endif

AAR_INLINE int32_t *stage(const char *rows, int32_t row_bytes, int32_t parts, int32_t *staged, int taps) {
    for (; parts; parts--, rows += taps * row_bytes) {
        for (int32_t channels = 0; channels < row_bytes; channels += 4) {
            const char *x = rows + channels;
            AAR_UNROLL(9)
            for (int row = 0; row < taps + AAR_BLOCK - 1; row++, x += row_bytes) {
                AAR_OPAQUE(x);
                *staged++ = aar_load(x);
            }
        }
    }
    return staged;
}

void aar_conv_sliding(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    const int32_t row_bytes = conv->row_bytes, pairs = (row_bytes + 2) / 4;
    int32_t *const sums = aar_conv_sums(conv, scratch), *const threes = stage(rows, row_bytes, conv->parts, scratch, 4);
    int32_t *const end =
        stage((const char *)rows + 4 * conv->parts * row_bytes, row_bytes, conv->part_length, threes, 3);
    const aar_unrolled_run run = {pairs * conv->parts, threes, sums + conv->rescale.filters * AAR_BLOCK,
                                  pairs * conv->part_length, end};
    (void)state;
    multiply(scratch, conv->weights, sums, &run);
    conv->finish(&conv->rescale, sums, out);
}
