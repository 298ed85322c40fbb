#include "aar_dense_plain.h"

#include "aar_thumb1.h"

/* `run` is the inputs and the fours of filters. The sums are of the bytes as they stand, modulo 2^32. */
#if AAR_THUMB1
/*
 * It multiplies by a whole word, and by the word shifted right by 8, 16 and 24 bits, which needs no mask. Each of
 * those sums is one filter's plus 256 times the next sum. r7 counts the fours, and r12 is the end of the inputs.
 */
// clang-format off
#define SHIFTED(x, w, bits, sum) "lsrs r6, " w ", #" bits "\n muls r6, " x "\n add " sum ", r6\n"
#define FOUR(x, w) \
    SHIFTED(x, w, "24", "r11") SHIFTED(x, w, "16", "r10") SHIFTED(x, w, "8", "r9") "muls " w ", " x "\n add r8, " w "\n"
#define OWN(result, sum, next) "mov " result ", " sum "\n mov r0, " next "\n lsls r0, #8\n subs " result ", r0\n"

AAR_THUMB1_FUNCTION(multiply,
    "ldr r7, [r3, #4]\n ldr r3, [r3]\n lsls r3, #2\n adds r3, r0\n mov r12, r3\n mov lr, r2\n"
    "1: movs r0, #0\n mov r8, r0\n mov r9, r0\n mov r10, r0\n mov r11, r0\n ldr r0, [sp]\n"
    "2: .rept 4\n ldm r0!, {r2, r3}\n ldm r1!, {r4, r5}\n" FOUR("r2", "r4") FOUR("r3", "r5") ".endr\n"
    "cmp r0, r12\n bne 2b\n"
    OWN("r3", "r8", "r9") OWN("r4", "r9", "r10") OWN("r5", "r10", "r11") "mov r6, r11\n"
    "mov r2, lr\n stm r2!, {r3-r6}\n mov lr, r2\n subs r7, #1\n beq 3f\n b 1b\n 3:\n")
// clang-format on
#else
static void multiply(const int32_t *staged, const uint8_t *weights, int32_t *out, const int32_t *run) {
    for (int32_t four = 0; four < run[1]; four++, out += 4) {
        uint32_t sums[4] = {0};
        for (int32_t input = 0; input < run[0]; input++, weights += 4) {
            AAR_UNROLL(4)
            for (int i = 0; i < 4; i++) {
                sums[i] += (uint32_t)(staged[input] * weights[i]);
            }
        }
        memcpy(out, sums, sizeof sums);
    }
}
#endif

AAR_INLINE uint32_t stage(const void *in, int32_t count, int32_t *staged, int bytes) {
    uint32_t total = 0;
    AAR_UNROLL(4)
    for (int32_t i = 0; i < count; i++) {
        total += (uint32_t)(staged[i] = aar_integer_at(in, i, bytes));
    }
    for (; count & 7; count++) {
        staged[count] = 0;
    }
    return total;
}

void aar_dense_plain(const aar_dense_params *dense, const void *in, void *staged, int32_t *sums) {
    const int32_t inputs = dense->inputs, filters = dense->rescale.filters,
                  run[] = {(inputs + 7) & ~7, (filters + 3) / 4};
    const uint32_t total = dense->input_bytes == 1 ? stage(in, inputs, staged, 1) : stage(in, inputs, staged, 2);
    multiply(staged, dense->weights, sums, run);
    for (int32_t *const end = sums + filters; sums != end; sums++) {
        *sums = (int32_t)((uint32_t)*sums - (total << 7));
    }
}
