#include "aar_dense_vector.h"

#if AAR_HELIUM
// clang-format off
/* r0 walks the weights, r5 the row that starts at r1, and r7 the sums, up to r9. r3 is the inputs. */
#define MULTIPLY(name, bits, load, lanes)                                                                   \
    AAR_NAKED static void name(AAR_UNUSED const void *weights, AAR_UNUSED const void *x,                    \
                               AAR_UNUSED int32_t *sums, AAR_UNUSED const int32_t *run) {                   \
        __asm__("push {r4-r9, lr}\n mov r7, r2\n ldm r3, {r3, r9}\n add r9, r7, r9, lsl #2\n"               \
                "1: mov r5, r1\n .irp r, r2, r4, r6, r8\n movs \\r, #0\n .endr\n dlstp." bits " lr, r3\n"   \
                "2:" load " q0, [r5], #16\n"                                                                \
                ".irp r, r2, r4, r6, r8\n vldrb.s" bits " q1, [r0], #" lanes "\n vmlava.s" bits " \\r, q0, q1\n .endr\n" \
                "letp lr, 2b\n stm r7!, {r2, r4, r6, r8}\n cmp r7, r9\n blo 1b\n pop {r4-r9, pc}\n");       \
    }
MULTIPLY(multiply_s8, "8", "vldrb.u8", "16")
MULTIPLY(multiply_s16, "16", "vldrh.u16", "8")
// clang-format on
#else
/* `run` is the inputs and the filters. */
AAR_INLINE void multiply(const int8_t *weights, const void *x, int32_t *sums, const int32_t *run, int bytes) {
    const int32_t lanes = 16 / bytes, vectors = (run[0] + lanes - 1) / lanes;
    for (int32_t f = 0; f < run[1]; f++) {
        const int8_t *const own = weights + ((f & ~3) * vectors + (f & 3)) * lanes;
        int32_t sum = 0;
        for (int32_t i = 0; i < run[0]; i++) {
            sum += aar_integer_at(x, i, bytes) * own[i + 3 * (i & -lanes)];
        }
        sums[f] = sum;
    }
}
#define multiply_s8(...) multiply(__VA_ARGS__, 1)
#define multiply_s16(...) multiply(__VA_ARGS__, 2)
#endif

void aar_dense_vector_s8(const aar_dense_params *dense, const void *in, void *staged, int32_t *sums) {
    const int32_t run[] = {dense->inputs, dense->rescale.filters};
    (void)staged;
    multiply_s8(dense->weights, in, sums, run);
}

void aar_dense_vector_s16(const aar_dense_params *dense, const void *in, void *staged, int32_t *sums) {
    const int32_t run[] = {dense->inputs, dense->rescale.filters};
    (void)staged;
    multiply_s16(dense->weights, in, sums, run);
}
