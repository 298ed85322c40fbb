#include "aar_conv_single.h"

#define WORDS 7 /* of a filter */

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
#define TAPS(a, b, c, w, from_b, from_c) \
    "smlad r11, " b ", " w ", " from_b "\n smlad r12, " c ", " w ", " from_c "\n smlad r10, " a ", " w ", r10\n"
#define LAST_TAP "smlabt r10, r7, r1, r10\n smlabt r11, r8, r1, r11\n smlabt r12, r9, r1, r12\n"
#define RESCALE ".irp x, r10, r11, r12\n smmlar \\x, \\x, r3, lr\n asr \\x, r1\n ssat \\x, #8, \\x\n .endr\n"
#if AAR_UNALIGNED
#define LOAD "ldr \\x, [r1], #4\n"
#else
#define LOAD "ldrh \\x, [r1], #2\n ldrh r3, [r1], #2\n orr \\x, \\x, r3, lsl #16\n"
#endif
#define STORE "strb r11, [r2, r3]\n strb r12, [r2, r3, lsl #1]\n strb r10, [r2], #1\n"
#define PASS(name, finish)                                                                      \
    AAR_NAKED static void name(                                                                 \
        AAR_UNUSED const filters *all, AAR_UNUSED const int16_t *x, AAR_UNUSED void *out,       \
        AAR_UNUSED const int32_t *rivals) {                                                     \
        __asm__("push {r4-r11, lr}\n"                                                           \
                "ldrd r4, r5, [r0, #4]\n"                                                       \
                "push {r3}\n push {r4, r5}\n"                                                   \
                "ldr r0, [r0]\n"                                                                \
                ".irp x, r4, r5, r6, r7, r8, r9\n" LOAD ".endr\n"                               \
                "1: ldm r0!, {r1, r3, r10, lr}\n" TAPS("r4", "r5", "r6", "r1", "r10", "r10")    \
                TAPS("r5", "r6", "r7", "r3", "r11", "r12") TAPS("r6", "r7", "r8", "lr", "r11", "r12") \
                finish                                                                          \
                "cmp r0, r1\n"                                                                  \
                "bne 1b\n"                                                                      \
                "add sp, #12\n"                                                                 \
                "pop {r4-r11, pc}\n");                                                          \
    }
#define LARGER(sum, rival) "cmp " sum ", " rival "\n it lt\n movlt " sum ", " rival "\n"

#define CONSTANTS "ldm r0!, {r1, r3, lr}\n"

PASS(pass, CONSTANTS LAST_TAP RESCALE "ldm sp, {r1, r3}\n" STORE)
PASS(pass_sums, "ldr r1, [r0], #12\n" LAST_TAP "stm r2!, {r10-r12}\n ldr r1, [sp]\n")
PASS(pass_larger,
    "ldr r1, [r0]\n ldr r3, [sp, #8]\n add lr, r3, #12\n str lr, [sp, #8]\n" LAST_TAP "ldm r3, {r1, r3, lr}\n"
    LARGER("r10", "r1") LARGER("r11", "r3") LARGER("r12", "lr") CONSTANTS RESCALE "ldm sp, {r1, r3}\n" STORE)
// clang-format on
#else
AAR_INLINE int32_t sum_of(const int32_t *filter, const int16_t *x) {
    const int32_t sum =
        aar_dot_add(aar_pair(x[2], x[3]), filter[1], aar_dot_add(aar_pair(x[0], x[1]), filter[0], filter[2]));
    return aar_dot_add(aar_pair(x[4], x[5]), filter[3], sum) + x[6] * (filter[4] >> 16);
}

static void pass_sums(const filters *all, const int16_t *restrict x, int32_t *restrict out, const int32_t *rivals) {
    (void)rivals;
    for (const int32_t *filter = all->weights, *const end = all->weights_end; filter != end; filter += WORDS) {
        for (int i = 0; i < 3; i++) {
            *out++ = sum_of(filter, x + 2 * i);
        }
    }
}

AAR_INLINE void pass_larger(const filters *all, const int16_t *restrict x, int8_t *restrict out,
                            const int32_t *rivals) {
    const int32_t stride = all->stride;
    for (const int32_t *filter = all->weights, *const end = all->weights_end; filter != end; filter += WORDS, out++) {
        for (int i = 0; i < 3; i++) {
            const int32_t sum = aar_max(sum_of(filter, x + 2 * i), rivals ? *rivals++ : INT32_MIN);
            const int32_t y = aar_high_add(sum, filter[5], filter[6]) >> (filter[4] & 0xFF);
            out[i * stride] = (int8_t)AAR_SATURATE(y, 8);
        }
    }
}
#define pass pass_larger
#endif

void aar_conv_single(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    const int32_t count = conv->rescale.filters;
    const filters all = {conv->weights, (const int32_t *)conv->weights + WORDS * count, 2 * count};
    (void)scratch, (void)state;
    pass(&all, rows, out, NULL);
    pass(&all, (const int16_t *)rows + 1, (int8_t *)out + count, NULL);
}

void aar_conv_single_pool2(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    const int32_t count = conv->rescale.filters;
    const filters all = {conv->weights, (const int32_t *)conv->weights + WORDS * count, count};
    int32_t *const sums = aar_conv_sums(conv, scratch);
    (void)state;
    pass_sums(&all, rows, sums, NULL);
    pass_larger(&all, (const int16_t *)rows + 1, out, sums);
}
