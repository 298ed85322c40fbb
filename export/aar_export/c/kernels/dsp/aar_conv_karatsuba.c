#include "aar_conv_karatsuba.h"

#include "aar_copy.h"
#include "aar_lanes.h"

/* `multiply` adds one group of strands to each filter's sums: six of them early, six late, and the carry. */
typedef struct {
    int32_t *early, *late, *carry, *carry_end;
    int32_t strands;
} group;

#if AAR_DSP
// clang-format off
/*
 * Three passes for each filter: the shared products, then on from those for the even positions, and on from them again
 * for the odd ones. Each pass but the last pushes its lanes, so the frame below them lies 24 bytes further up each time.
 *
 *     0 staged, 4 empty lanes, 28 first entry    32 early, 36 late, 40 carry, 44 carry_end
 *     48 a filter's weights, in bytes, 52 second entry    56 the same less 8, 60 third entry    64, 68, 72 the runs' ends
 */
#define SHARED "ldm r1!, {r8-r11}\n add r8, r10\n add r9, r11\n" AAR_TWO_PAIRS
#define REST "ldrd r8, r9, [r1], #16\n" AAR_TWO_PAIRS
#define REWIND(place) "ldrd r8, r9, [sp, #" place "]\n sub r1, r8\n bx r9\n"
/* Adds a position's low and middle lanes to two sums. `before` holds the high lane of the position before it. */
#define POSITION(sums, low, high, before)                                                               \
    "ldrd r10, r11, [" sums "]\n" before "ubfx r12, " low ", #0, #21\n add r10, r12\n"                  \
    "lsr r12, " low ", #21\n bfi r12, " high ", #11, #10\n add r11, r12\n stm " sums "!, {r10, r11}\n"
#define AFTER(high) "add r10, r10, " high ", asr #10\n"
#define EVEN(sums, before) "pop {r8, r9}\n" POSITION(sums, "r8", "r9", before)
#define ODD(sums, low, high) POSITION(sums, low, high, AFTER("r9"))

AAR_NAKED static void multiply(AAR_UNUSED const int32_t *staged, AAR_UNUSED const int32_t *weights,
                               AAR_UNUSED const group *run) {
    __asm__("push {r4-r11, lr}\n ldm r2, {r4-r8}\n"
            "lsl r9, r8, #4\n add r10, r0, r9\n add r11, r10, r9\n add r12, r11, r9\n push {r10-r12}\n"
            AAR_ENTRY("2", "3", "r8") "ldr r10, [sp]\n sub r10, r0\n lsr r10, #4\n" AAR_ENTRY("3", "3", "r10")
            "sub r11, r9, #8\n add r12, r10, #40f - 30f\n push {r4-r7, r9-r12}\n"
            AAR_START_LANES "push {r0, r2-r8}\n"
            "1: ldm sp, {r0, r2-r7, pc}\n" AAR_LOOP("2", "3", SHARED, "[sp, #64]")
            "push {r2-r7}\n" REWIND("72") AAR_LOOP("3", "3", REST, "[sp, #92]")
            "mov r8, sp\n push {r2-r7}\n ldm r8, {r2-r7}\n" REWIND("104") AAR_LOOP("4", "3", REST, "[sp, #120]")
            "subs r1, #8\n ldrd r0, lr, [sp, #80]\n"
            EVEN("r0", "") ODD("r0", "r2", "r3") EVEN("r0", AFTER("r3")) ODD("lr", "r4", "r5")
            EVEN("lr", AFTER("r5")) ODD("lr", "r6", "r7")
            "add sp, #24\n strd r0, lr, [sp, #32]\n ldrd r2, r3, [sp, #40]\n"
            "ldr r10, [r2]\n" AFTER("r7") "str r10, [r2], #4\n str r2, [sp, #40]\n cmp r2, r3\n bne 1b\n"
            "add sp, #76\n pop {r4-r11, pc}\n");
}
// clang-format on
#else
static void multiply(const int32_t *staged, const int32_t *weights, const group *run) {
    const uint32_t mask = (1u << AAR_LANE) - 1;
    const int32_t apart = 4 * run->strands;
    for (int32_t filter = 0; run->carry + filter != run->carry_end; filter++, weights += apart) {
        int32_t high = 0;
        for (int32_t position = 0; position < 6; position++) {
            const int32_t odd = position & 1, *const x = staged + position / 2, *const gaps = x + apart * (1 + odd);
            uint64_t lanes = AAR_EMPTY_LANES;
            for (int32_t i = 0; i < apart; i += 1 + 2 * (i & 1)) {
                lanes += (uint64_t)(x[i] * (int64_t)(weights[i] + weights[i + 2]));
                lanes += (uint64_t)(gaps[i] * (int64_t)weights[i + 2 * odd]);
            }
            int32_t *const sums = (position < 3 ? run->early : run->late) + filter * AAR_BLOCK + position % 3 * 2;
            sums[0] += high + (int32_t)(lanes & mask);
            sums[1] += (int32_t)(lanes >> AAR_LANE & mask);
            high = (int32_t)((int64_t)lanes >> 2 * AAR_LANE);
        }
        run->carry[filter] += high;
    }
}
#endif

/* Four words for each of `count` neighbouring channels, in three runs `apart`: X1, X0 - X1 and X2 - X1. */
static void stage(const int8_t *top, int32_t channels, int32_t count, int32_t *staged, int32_t apart) {
    int32_t *even = staged + apart, *odd = even + apart;
    for (const int8_t *const end = top + count; top != end; top++) {
        const int8_t *x = top;
        int32_t before = aar_pack(x, channels);
        AAR_UNROLL(4)
        for (int i = 0; i < 4; i++) {
            x += 2 * channels;
            AAR_OPAQUE(x);
            const int32_t middle = aar_pack(x, channels);
            x += 2 * channels;
            AAR_OPAQUE(x);
            *staged++ = middle;
            *even++ = before - middle;
            before = aar_pack(x, channels);
            *odd++ = before - middle;
        }
    }
}

/* The block's first output needs only the taps from the second on: the rest came with the carry. */
void aar_conv_karatsuba(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    const int32_t filters = conv->rescale.filters, channels = conv->row_bytes, strands = conv->parts * channels;
    const int32_t *weights = conv->weights;
    int32_t *const staged = scratch, *const early = aar_conv_sums(conv, scratch),
                   *const late = early + filters * AAR_BLOCK;
    aar_fill(early, 0, 2 * AAR_BLOCK * filters);
    for (int32_t filter = 0; filter < filters; filter++) {
        early[filter * AAR_BLOCK] = state[filter];
        state[filter] = 0;
    }
    for (int32_t done = 0, count; done < strands; done += count, weights += 4 * filters * count) {
        count = aar_min(conv->group, strands - done);
        for (int32_t i = 0, width; i < count; i += width) {
            const int32_t part = (done + i) / channels, channel = (done + i) % channels;
            width = aar_min(count - i, channels - channel);
            stage((const int8_t *)rows + (8 * part + 1) * channels + channel, channels, width, staged + 4 * i,
                  4 * count);
        }
        const group run = {early, late, state, state + filters, count};
        multiply(staged, weights, &run);
    }
    conv->finish(&conv->rescale, early, out);
    conv->finish(&conv->rescale, late, (char *)out + conv->block_writes / 2 * filters * conv->rescale.element_bytes);
}
