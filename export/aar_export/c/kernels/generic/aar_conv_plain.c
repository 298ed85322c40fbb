#include "aar_conv_plain.h"

#include "aar_copy.h"
#include "aar_thumb1.h"

/* Each `multiply` adds one group to the sums. `run` is the group's values and the filters. */
#if AAR_THUMB1
// clang-format off
/* The six sums are from r8 on. r1 is the end of a filter's weights, and r3 counts up to it. */
#define MAC(x, sum) "muls " x ", r2\n add " sum ", " x "\n"
AAR_THUMB1_FUNCTION(multiply,
    "ldr r4, [r3, #4]\n movs r5, #24\n muls r4, r5\n adds r4, r2\n str r4, [sp, #4]\n"
    "ldr r3, [r3]\n rsbs r3, r3, #0\n str r3, [sp, #12]\n"
    "1: ldm r2!, {r0, r3-r7}\n mov r8, r0\n mov r9, r3\n mov r10, r4\n mov r11, r5\n mov r12, r6\n mov lr, r7\n"
    "ldr r0, [sp]\n ldr r3, [sp, #12]\n subs r1, r3\n"
    "2: ldrsb r2, [r1, r3]\n"
    "ldm r0!, {r4-r7}\n" MAC("r4", "r8") MAC("r5", "r9") MAC("r6", "r10") MAC("r7", "r11")
    "ldm r0!, {r4, r5}\n" MAC("r4", "r12") MAC("r5", "lr")
    "adds r3, #1\n bne 2b\n"
    "mov r0, r8\n mov r3, r9\n mov r4, r10\n mov r5, r11\n mov r6, r12\n mov r7, lr\n"
    "ldr r2, [sp, #8]\n stm r2!, {r0, r3-r7}\n str r2, [sp, #8]\n ldr r0, [sp, #4]\n cmp r2, r0\n bne 1b\n")

/*
 * A staged word is x[t] + (x[t + 1] << 16), and two products fit its halves. r8 to r10 sum whole words, and r5 to r7
 * their high halves. ADCS puts back what a negative low half borrowed. The low halves' sum is the difference.
 */
#define LANES(whole, high) \
    "ldm r0!, {r3, r4}\n muls r3, r1\n muls r4, r2\n adds r3, r4\n add " whole ", r3\n asrs r3, #16\n adcs " high ", r3\n"
#define TWO_WEIGHTS(first, second)                                                                      \
    "mov r2, r11\n ldrb r1, [r2, #" first "]\n ldrb r2, [r2, #" second "]\n sxtb r1, r1\n sxtb r2, r2\n" \
    LANES("r8", "r5") LANES("r9", "r6") LANES("r10", "r7")
#define UNPACK(whole, high) \
    "ldm r1!, {r2, r3}\n add r2, " whole "\n adds r3, " high "\n lsls " high ", #16\n subs r2, " high "\n stm r0!, {r2, r3}\n"

/* r11 walks the weights, four at a time, and r12 is the end of the staged words. */
AAR_THUMB1_FUNCTION(multiply_lanes,
    "ldr r4, [r3, #4]\n movs r5, #24\n muls r4, r5\n adds r4, r2\n str r4, [sp, #4]\n"
    "ldr r3, [r3]\n movs r4, #4\n mov lr, r4\n adds r5, r3, #3\n lsrs r5, #2\n lsls r4, r5, #2\n subs r3, r4\n"
    "str r3, [sp, #12]\n movs r4, #48\n muls r5, r4\n adds r5, r0\n mov r12, r5\n mov r11, r1\n"
    "1: movs r5, #0\n movs r6, #0\n movs r7, #0\n mov r8, r5\n mov r9, r5\n mov r10, r5\n ldr r0, [sp]\n"
    "2:" TWO_WEIGHTS("0", "1") TWO_WEIGHTS("2", "3") "add r11, lr\n cmp r0, r12\n bne 2b\n"
    "ldr r0, [sp, #8]\n mov r1, r0\n" UNPACK("r8", "r5") UNPACK("r9", "r6") UNPACK("r10", "r7")
    "str r0, [sp, #8]\n ldr r1, [sp, #12]\n add r11, r1\n ldr r1, [sp, #4]\n cmp r0, r1\n bne 1b\n")
// clang-format on

/* Puts the steps' values for weight `i` of a group where the loops above read them. */
AAR_INLINE void stage(const char *x, int32_t stride, void *staged, int32_t i, int32_t count, int bytes, int lanes) {
    int32_t *const words = (int32_t *)staged + (lanes ? 3 * i - 2 * (i & 1) : AAR_BLOCK * i);
    (void)count;
    AAR_UNROLL(3)
    for (int row = 0; row < AAR_BLOCK; row += 2, x += 2 * stride) {
        AAR_OPAQUE(x);
        const int32_t first = aar_integer_at(x, 0, bytes), second = aar_integer_at(x + stride, 0, bytes);
        if (lanes) {
            words[row] = first + second * 65536;
        } else {
            words[row] = first, words[row + 1] = second;
        }
    }
}
#else
#if defined(__GNUC__) && defined(__SSE2__)
/* On a PC, PMADDWD does eight products, and adds them in pairs. */
typedef int8_t bytes8 __attribute__((vector_size(8), aligned(1), may_alias));
typedef int16_t halves8 __attribute__((vector_size(16), aligned(2), may_alias));
typedef int32_t words4 __attribute__((vector_size(16), aligned(4), may_alias));

/* Two parts of the sum of `a` in lanes 0 and 2, and two of `b` in the others. */
AAR_INLINE words4 folded(words4 a, words4 b) {
    return (words4){a[0], b[0], a[1], b[1]} + (words4){a[2], b[2], a[3], b[3]};
}

static void multiply(const halves8 *staged, const int8_t *weights, int32_t *out, const int32_t *run) {
    const int32_t count = run[0], vectors = (count + 7) / 8;
    for (const int32_t *const end = out + AAR_BLOCK * run[1]; out != end; out += AAR_BLOCK, weights += count) {
        words4 sums[AAR_BLOCK] = {{0}};
        for (int32_t i = 0; i < vectors; i++) {
            const halves8 w = __builtin_convertvector(((const bytes8 *)weights)[i], halves8);
            AAR_UNROLL_ANYWHERE(6)
            for (int row = 0; row < AAR_BLOCK; row++) {
                sums[row] += __builtin_ia32_pmaddwd128(staged[row * vectors + i], w);
            }
        }
        const words4 a = folded(sums[0], sums[1]), b = folded(sums[2], sums[3]), c = folded(sums[4], sums[5]);
        *(words4 *)out += (words4){a[0], a[1], b[0], b[1]} + (words4){a[2], a[3], b[2], b[3]};
        out[4] += c[0] + c[2], out[5] += c[1] + c[3];
    }
}
#else
static void multiply(const int16_t *staged, const int8_t *weights, int32_t *out, const int32_t *run) {
    const int32_t count = run[0], padded = (count + 7) & ~7;
    for (const int32_t *const end = out + AAR_BLOCK * run[1]; out != end; out += AAR_BLOCK, weights += count) {
        int32_t a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;
        for (int32_t i = 0; i < padded; i++) {
            const int16_t w = weights[i], *const x = staged + i;
            a += w * x[0], b += w * x[padded], c += w * x[2 * padded];
            d += w * x[3 * padded], e += w * x[4 * padded], f += w * x[5 * padded];
        }
        out[0] += a, out[1] += b, out[2] += c, out[3] += d, out[4] += e, out[5] += f;
    }
}
#endif
#define multiply_lanes multiply

AAR_INLINE void stage(const char *x, int32_t stride, void *staged, int32_t i, int32_t count, int bytes, int lanes) {
    (void)lanes;
    AAR_UNROLL_ANYWHERE(6)
    for (int row = 0; row < AAR_BLOCK; row++) {
        ((int16_t *)staged)[row * ((count + 7) & ~7) + i] = (int16_t)aar_integer_at(x + row * stride, 0, bytes);
    }
}
#endif

AAR_INLINE void plain(const aar_conv_params *conv, const char *x, void *out, void *staged, int bytes, int lanes) {
    static const int16_t zero = 0;
    const int32_t filters = conv->rescale.filters, stride = conv->stride_bytes;
    const int8_t *weights = conv->weights;
    int32_t *const sums = aar_conv_sums(conv, staged), in_part = 0;
    aar_fill(sums, 0, AAR_BLOCK * filters);
    for (int32_t left = conv->parts * conv->part_length; left > 0; left -= conv->group) {
        const int32_t count = aar_min(left, conv->group), run[] = {count, filters};
        int32_t i = 0;
        for (; i < count; i++, in_part++) {
            if (in_part == conv->part_length) {
                in_part = 0, x += conv->part_bytes;
            }
            stage(x + in_part * bytes, stride, staged, i, count, bytes, lanes);
        }
        for (; i & (AAR_THUMB1 ? 3 * lanes : 7); i++) {
            stage((const char *)&zero, 0, staged, i, count, bytes, lanes);
        }
        (lanes ? multiply_lanes : multiply)(staged, weights, sums, run);
        weights += filters * count;
    }
    conv->finish(&conv->rescale, sums, out);
}

void aar_conv_plain_s8(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    plain(conv, rows, out, scratch, 1, 0);
}

void aar_conv_plain_s16(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    plain(conv, rows, out, scratch, 2, 0);
}

void aar_conv_plain_lanes(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    plain(conv, rows, out, scratch, 1, 1);
}
