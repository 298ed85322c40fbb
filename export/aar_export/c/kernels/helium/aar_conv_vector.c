#include "aar_conv_vector.h"

#include "aar_copy.h"

#if AAR_HELIUM
// clang-format off
/*
 * Three steps of two filters at a time. Sums must lie in even registers, so r1, r3 and r5 walk the steps' values, and
 * one LDM from the stack resets both. r0 walks the weights and r7 the output, up to r9. r11 is the values of a step.
 */
#define STEP(bits, load, x, a, b) \
    load " q2, [" x "], #16\n vmlava.s" bits " " a ", q2, q0\n vmlava.s" bits " " b ", q2, q1\n"
#define TWO_FILTERS(bits, load, lanes, offset)                                                                  \
    "ldm sp, {r1-r6, r8, r10, r12}\n dlstp." bits " lr, r11\n"                                                  \
    "2: vldrb.s" bits " q0, [r0], #" lanes "\n vldrb.s" bits " q1, [r0], #" lanes "\n"                          \
    STEP(bits, load, "r1", "r2", "r4") STEP(bits, load, "r3", "r6", "r8") STEP(bits, load, "r5", "r10", "r12")  \
    "letp lr, 2b\n"                                                                                             \
    "strd r2, r4, [r7, #" offset "]\n strd r6, r8, [r7, #16 + " offset "]\n strd r10, r12, [r7, #32 + " offset "]\n"
#define MULTIPLY(name, bits, load, lanes)                                                                       \
    AAR_NAKED static void name(AAR_UNUSED const void *weights, AAR_UNUSED const char *x,                        \
                               AAR_UNUSED int32_t *sums, AAR_UNUSED const int32_t *run) {                       \
        __asm__("push {r4-r11, lr}\n mov r7, r2\n ldm r3, {r5, r9, r11}\n add r9, r7, r9, lsl #2\n"             \
                "adds r3, r1, r5\n add r5, r3\n .irp r, r2, r4, r6, r8, r10, r12\n movs \\r, #0\n .endr\n"      \
                "push {r1-r6, r8, r10, r12}\n"                                                                  \
                "1:" TWO_FILTERS(bits, load, lanes, "0") TWO_FILTERS(bits, load, lanes, "8")                    \
                "adds r7, #96\n cmp r7, r9\n bne 1b\n add sp, #36\n pop {r4-r11, pc}\n");                       \
    }
MULTIPLY(multiply_s8, "8", "vldrb.u8", "16")
MULTIPLY(multiply_s16, "16", "vldrh.u16", "8")

/* Six steps of four channels, summed in q0 to q5. */
#define TAP(load, sum) load " q7, [%[x]]\n add %[x], %[apart]\n vmul.i32 q7, q7, q6\n vadd.i32 " sum ", " sum ", q7\n"
#define DEPTHWISE(load, at, weights, sums, taps, stride, dilation)                                              \
    __asm__ volatile(".irp q, q0, q1, q2, q3, q4, q5\n vmov.i32 \\q, #0\n .endr\n dls lr, %[count]\n"           \
                     "1: vldrb.s32 q6, [%[w]], #4\n" TAP(load, "q0") TAP(load, "q1") TAP(load, "q2")            \
                     TAP(load, "q3") TAP(load, "q4") TAP(load, "q5") "add %[x], %[back]\n le lr, 1b\n"         \
                     ".irp q, q0, q1, q2, q3, q4, q5\n vstrw.32 \\q, [%[out]], #16\n .endr\n"                   \
                     : [x] "+l"(at), [w] "+l"(weights), [out] "+r"(sums)                                       \
                     : [count] "r"(taps), [apart] "r"(stride), [back] "r"(dilation - AAR_BLOCK * stride)       \
                     : AAR_VECTOR_REGISTERS, "lr", "cc", "memory")
// clang-format on
#else
/* `run` is the bytes between steps, the words of all sums, and the values of a step. */
AAR_INLINE void multiply(const int8_t *weights, const char *x, int32_t *sums, const int32_t *run, int bytes) {
    const int32_t lanes = 16 / bytes, vectors = (run[2] + lanes - 1) / lanes;
    for (int32_t f = 0; f < run[1] / AAR_BLOCK; f++) {
        const int8_t *const own = weights + ((f & ~1) * vectors + (f & 1)) * lanes;
        for (int32_t step = 0; step < 3; step++) {
            int32_t sum = 0;
            for (int32_t i = 0; i < run[2]; i++) {
                sum += aar_integer_at(x + step * run[0], i, bytes) * own[i + (i & -lanes)];
            }
            sums[(f & ~3) * AAR_BLOCK + 4 * step + (f & 3)] = sum;
        }
    }
}
#define multiply_s8(...) multiply(__VA_ARGS__, 1)
#define multiply_s16(...) multiply(__VA_ARGS__, 2)
#endif

AAR_INLINE void vector(const aar_conv_params *conv, const char *rows, void *out, char *scratch, int bytes) {
    const int32_t part_bytes = conv->part_length * bytes;
    int32_t *const sums = aar_conv_sums(conv, scratch);
    int32_t run[] = {conv->stride_bytes, ((conv->rescale.filters + 3) & ~3) * AAR_BLOCK,
                     conv->parts * conv->part_length};
    if (conv->parts > 1) {
        char *copy = scratch;
        for (int32_t step = 0; step < AAR_BLOCK; step++, rows += conv->stride_bytes) {
            for (int32_t part = 0; part < conv->parts; part++, copy += part_bytes) {
                aar_copy(copy, rows + part * conv->part_bytes, part_bytes);
            }
        }
        rows = scratch, run[0] = conv->parts * part_bytes;
    }
    for (int32_t step = 0; step < AAR_BLOCK; step += 3) {
        if (bytes == 1) {
            multiply_s8(conv->weights, rows + step * run[0], sums + 4 * step, run);
        } else {
            multiply_s16(conv->weights, rows + step * run[0], sums + 4 * step, run);
        }
    }
    conv->finish(&conv->rescale, sums, out);
}

void aar_conv_vector_s8(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    vector(conv, rows, out, scratch, 1);
}

void aar_conv_vector_s16(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    vector(conv, rows, out, scratch, 2);
}

AAR_INLINE void depthwise(const aar_conv_params *conv, const char *rows, void *out, void *scratch, int bytes) {
    const int32_t taps = conv->parts, stride = conv->stride_bytes, dilation = conv->part_bytes;
    const int8_t *weights = conv->weights;
    int32_t *sums = aar_conv_sums(conv, scratch);
    for (const char *const end = rows + conv->row_bytes; rows < end; rows += 4 * bytes) {
#if AAR_HELIUM
        const char *at = rows;
        if (bytes == 1) {
            DEPTHWISE("vldrb.s32", at, weights, sums, taps, stride, dilation);
        } else {
            DEPTHWISE("vldrh.s32", at, weights, sums, taps, stride, dilation);
        }
#else
        for (int32_t i = 0; i < 4 * AAR_BLOCK; i++, sums++) {
            *sums = 0;
            for (int32_t tap = 0; tap < taps; tap++) {
                *sums +=
                    aar_integer_at(rows + i / 4 * stride + tap * dilation, i & 3, bytes) * weights[4 * tap + (i & 3)];
            }
        }
        weights += 4 * taps;
#endif
    }
    conv->finish(&conv->rescale, aar_conv_sums(conv, scratch), out);
}

void aar_conv_vector_depthwise_s8(const aar_conv_params *conv, const void *rows, void *out, void *scratch,
                                  int32_t *state) {
    (void)state;
    depthwise(conv, rows, out, scratch, 1);
}

void aar_conv_vector_depthwise_s16(const aar_conv_params *conv, const void *rows, void *out, void *scratch,
                                   int32_t *state) {
    (void)state;
    depthwise(conv, rows, out, scratch, 2);
}
