#include "aar_conv_packed.h"

#include "aar_lanes.h"

/* The run's `other` is the carries. The first group starts the sums from them; a later one, with `option`, adds. */
#if AAR_DSP
// clang-format off
#define MIDDLE(low, high) "lsrs " low ", #21\n bfi " low ", " high ", #11, #10\n"
#define BETWEEN(high, low) "ubfx lr, " low ", #0, #21\n add " high ", lr, " high ", asr #10\n"
#define ADD_TWO(a, b, offset) "ldrd r10, r12, [r8, #" offset "]\n add " a ", r10\n add " b ", r12\n"
#define UNPACK                                                                                              \
    "ubfx r0, r2, #0, #21\n" MIDDLE("r2", "r3") BETWEEN("r3", "r4") MIDDLE("r4", "r5") BETWEEN("r5", "r6")  \
    MIDDLE("r6", "r7") "asrs r7, #10\n"                                                                     \
    "ldrd r10, r11, " AAR_OPTION "\n ldr r12, [r11]\n cmp r10, #0\n beq 3f\n"                               \
    "add r7, r12\n" ADD_TWO("r3", "r4", "8") ADD_TWO("r5", "r6", "16") "ldrd r12, r10, [r8]\n add r2, r10\n" \
    "3: add r0, r12\n str r7, [r11], #4\n str r11, " AAR_OTHER "\n stm r8!, {r0, r2-r6}\n"

AAR_UNROLLED(multiply2, AAR_START_LANES, "ldm r1!, {r8, r9}\n" AAR_TWO_PAIRS, UNPACK)
AAR_UNROLLED(multiply3, AAR_START_LANES,
    "ldm r1!, {r8-r10}\n ldm r0!, {r11, r12, lr}\n"
    "smlal r2, r3, r11, r8\n smlal r2, r3, r12, r9\n smlal r2, r3, lr, r10\n"
    "smlal r4, r5, r12, r8\n smlal r4, r5, lr, r9\n smlal r6, r7, lr, r8\n"
    "ldm r0!, {r11, r12}\n"
    "smlal r4, r5, r11, r10\n smlal r6, r7, r11, r9\n smlal r6, r7, r12, r10\n", UNPACK)
// clang-format on
#else
AAR_INLINE void multiply(const int32_t *staged, const int32_t *weights, int32_t *out, const aar_unrolled_run *run,
                         int pairs) {
    const uint32_t mask = (1u << AAR_LANE) - 1;
    for (int32_t *carry = run->other; out != run->out_end; out += AAR_BLOCK, carry++) {
        uint64_t lanes[] = {AAR_EMPTY_LANES, AAR_EMPTY_LANES, AAR_EMPTY_LANES};
        for (const int32_t *x = staged; x != run->staged_end; x += pairs + 2, weights += pairs) {
            for (int j = 0; j < pairs; j++) {
                const int64_t taps = weights[j];
                lanes[0] += (uint64_t)(x[j] * taps);
                lanes[1] += (uint64_t)(x[j + 1] * taps);
                lanes[2] += (uint64_t)(x[j + 2] * taps);
            }
        }
        int32_t high = run->option ? 0 : *carry;
        for (int i = 0; i < AAR_BLOCK; i += 2) {
            out[i] = (run->option ? out[i] : 0) + high + (int32_t)(lanes[i / 2] & mask);
            out[i + 1] = (run->option ? out[i + 1] : 0) + (int32_t)(lanes[i / 2] >> AAR_LANE & mask);
            high = (int32_t)((int64_t)lanes[i / 2] >> 2 * AAR_LANE);
        }
        *carry = (run->option ? *carry : 0) + high;
    }
}

#define MULTIPLY(pairs)                                                                                                \
    static void multiply##pairs(const void *staged, const void *weights, void *out, const aar_unrolled_run *run) {     \
        multiply(staged, weights, out, run, pairs);                                                                    \
    }
MULTIPLY(2)
MULTIPLY(3)
#endif

AAR_INLINE void stage(const aar_conv_params *conv, const int8_t *rows, int32_t *staged, int pairs) {
    const int32_t channels = conv->row_bytes;
    for (int32_t part = 0; part < conv->parts; part++, rows += 2 * pairs * channels) {
        for (const int8_t *top = rows; top != rows + channels; top++) {
            const int8_t *x = top;
            AAR_UNROLL(5)
            for (int i = 0; i < pairs + 2; i++, x += 2 * channels) {
                AAR_OPAQUE(x);
                *staged++ = aar_pack(x, channels);
            }
        }
    }
}

/* The block's first output needs only the taps from the second on: the rest came with the carry. */
AAR_INLINE void packed(const aar_conv_params *conv, const int8_t *rows, void *out, int32_t *staged, int32_t *carries,
                       aar_unrolled *multiply_group, int pairs) {
    const int32_t filters = conv->rescale.filters, strands = conv->parts * conv->row_bytes;
    const int32_t *weights = conv->weights;
    int32_t *const sums = aar_conv_sums(conv, staged);
    stage(conv, rows + conv->row_bytes, staged, pairs);
    for (int32_t done = 0; done < strands; done += conv->group) {
        const int32_t count = aar_min(conv->group, strands - done);
        const aar_unrolled_run run = {count, staged + count * (pairs + 2), sums + filters * AAR_BLOCK, done, carries};
        multiply_group(staged, weights, sums, &run);
        staged += count * (pairs + 2);
        weights += filters * count * pairs;
    }
    conv->finish(&conv->rescale, sums, out);
}

void aar_conv_packed2(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    packed(conv, rows, out, scratch, state, multiply2, 2);
}

void aar_conv_packed3(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    packed(conv, rows, out, scratch, state, multiply3, 3);
}
