#include "aar_conv_single.h"

/*
 * A pass computes every other step of a block from `x`, for each filter. Its three results go to `out`, `stride` apart.
 * For pooling, the first pass leaves its sums, and the second takes them as `rivals` of its own.
 */
typedef struct {
    const void *weights, *weights_end;
    int32_t stride;
} filters;

#if AAR_DSP
/* r4 to r9 are the samples, r10 to r12 the sums, r0 the weights, r2 the output and r1, r3 and lr spare. */
// clang-format off
#define TAPS(a, b, c, w, from_a, from_b, from_c) \
    "smlad r10, " a ", " w ", " from_a "\n smlad r11, " b ", " w ", " from_b "\n smlad r12, " c ", " w ", " from_c "\n"
#define MORE_TAPS(a, b, c, w) TAPS(a, b, c, w, "r10", "r11", "r12")
#define RESCALE(sum) "smmlar " sum ", " sum ", r1, r3\n asr " sum ", " sum ", lr\n ssat " sum ", #8, " sum "\n"
#define RESCALE_ALL "ldm r0!, {r1, r3, lr}\n" RESCALE("r10") RESCALE("r11") RESCALE("r12")
#define STORE "strb r11, [r2, r3]\n strb r12, [r2, r3, lsl #1]\n strb r10, [r2], #1\n"
#define PASS(name, finish)                                                                      \
    AAR_NAKED static void name(                                                                 \
        AAR_UNUSED const filters *all, AAR_UNUSED const int16_t *x, AAR_UNUSED void *out,       \
        AAR_UNUSED const int32_t *rivals) {                                                     \
        __asm__("push {r4-r11, lr}\n"                                                           \
                "ldrd r4, r5, [r0, #4]\n"                                                       \
                "push {r3}\n push {r4, r5}\n"                                                   \
                "ldr r0, [r0]\n"                                                                \
                "ldr r4, [r1]\n ldr r5, [r1, #4]\n ldr r6, [r1, #8]\n"                          \
                "ldr r7, [r1, #12]\n ldr r8, [r1, #16]\n ldr r9, [r1, #20]\n"                   \
                "1: ldm r0!, {r1, r3, lr}\n"                                                    \
                TAPS("r4", "r5", "r6", "r3", "r1", "r1", "r1") MORE_TAPS("r5", "r6", "r7", "lr") \
                "ldm r0!, {r1, r3}\n"                                                           \
                MORE_TAPS("r6", "r7", "r8", "r1") MORE_TAPS("r7", "r8", "r9", "r3")             \
                finish                                                                          \
                "cmp r0, r1\n"                                                                  \
                "bne 1b\n"                                                                      \
                "add sp, #12\n"                                                                 \
                "pop {r4-r11, pc}\n");                                                          \
    }
#define LARGER(sum, rival) "cmp " sum ", " rival "\n it lt\n movlt " sum ", " rival "\n"

PASS(pass, RESCALE_ALL "ldm sp, {r1, r3}\n" STORE)
PASS(pass_sums, "stm r2!, {r10-r12}\n adds r0, #12\n ldr r1, [sp]\n")
PASS(pass_larger,
    "ldr r1, [sp, #8]\n add r3, r1, #12\n str r3, [sp, #8]\n ldm r1, {r1, r3, lr}\n"
    LARGER("r10", "r1") LARGER("r11", "r3") LARGER("r12", "lr") RESCALE_ALL "ldm sp, {r1, r3}\n" STORE)
// clang-format on
#else
/* The loop is one vector instruction on a PC, but only if the compiler has not unrolled it first. */
AAR_INLINE int32_t sum_of(const int32_t *filter, const int16_t *x) {
    int16_t taps[8];
    memcpy(taps, filter + 1, sizeof taps);
    int32_t sum = filter[0];
#ifdef __GNUC__
#pragma GCC unroll 1
#endif
    for (int i = 0; i < 8; i++) {
        sum += x[i] * taps[i];
    }
    return sum;
}

static void pass_sums(const filters *all, const int16_t *restrict x, int32_t *restrict out, const int32_t *rivals) {
    (void)rivals;
    for (const int32_t *filter = all->weights, *const end = all->weights_end; filter != end; filter += 8) {
        for (int i = 0; i < 3; i++) {
            *out++ = sum_of(filter, x + 2 * i);
        }
    }
}

AAR_INLINE void pass_larger(const filters *all, const int16_t *restrict x, int8_t *restrict out,
                            const int32_t *rivals) {
    const int32_t stride = all->stride;
    for (const int32_t *filter = all->weights, *const end = all->weights_end; filter != end; filter += 8, out++) {
        for (int i = 0; i < 3; i++) {
            const int32_t sum = aar_max(sum_of(filter, x + 2 * i), rivals ? *rivals++ : INT32_MIN);
            const int32_t y = aar_high_add(sum, filter[5], filter[6]) >> filter[7];
            out[i * stride] = (int8_t)AAR_SATURATE(y, 8);
        }
    }
}
#define pass pass_larger
#endif

void aar_conv_single(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    const int32_t count = conv->rescale.filters;
    const filters all = {conv->weights, (const int32_t *)conv->weights + 8 * count, 2 * count};
    (void)scratch, (void)state;
    pass(&all, rows, out, NULL);
    pass(&all, (const int16_t *)rows + 1, (int8_t *)out + count, NULL);
}

void aar_conv_single_pool2(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    const int32_t count = conv->rescale.filters;
    const filters all = {conv->weights, (const int32_t *)conv->weights + 8 * count, count};
    int32_t *const sums = aar_conv_sums(conv, scratch);
    (void)state;
    pass_sums(&all, rows, sums, NULL);
    pass_larger(&all, (const int16_t *)rows + 1, out, sums);
}
