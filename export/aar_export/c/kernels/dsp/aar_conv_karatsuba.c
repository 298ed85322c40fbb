#include "aar_conv_karatsuba.h"

#include "aar_copy.h"
#include "aar_lanes.h"

/* One position's lanes, summed over the groups modulo 2^32. Each word also holds the start of the lane above. */
typedef struct {
    uint32_t low, middle, high;
} total;

/*
 * `multiply_shared` leaves three positions' lanes for each filter. `multiply_rest` goes on from those, which are the
 * run's `other`, with every other two words of the weights, and adds the result to three totals.
 */
#if AAR_DSP
// clang-format off
#define ADD(low, high)                                                                                      \
    "ldm r8, {r10-r12}\n add r10, " low "\n add r11, r11, " low ", lsr #21\n add r11, r11, " high ", lsl #11\n" \
    "add r12, r12, " high ", asr #10\n stm r8!, {r10-r12}\n"

AAR_UNROLLED(multiply_shared, AAR_START_LANES,
    "ldm r1!, {r8-r11}\n add r8, r10\n add r9, r11\n" AAR_TWO_PAIRS, AAR_STORE_SUMS)
AAR_UNROLLED(multiply_rest, "ldr r8, " AAR_OTHER "\n ldm r8!, {r2-r7}\n str r8, " AAR_OTHER "\n",
    "ldrd r8, r9, [r1], #16\n" AAR_TWO_PAIRS, ADD("r2", "r3") ADD("r4", "r5") ADD("r6", "r7"))
// clang-format on
#else
AAR_INLINE void multiply(const int32_t *x, const int32_t *weights, int32_t steps, uint64_t lanes[3], int shared) {
    for (; steps; steps--, x += 4, weights += 4) {
        for (int j = 0; j < 2; j++) {
            const int64_t taps = weights[j] + (shared ? weights[j + 2] : 0);
            lanes[0] += (uint64_t)(x[j] * taps);
            lanes[1] += (uint64_t)(x[j + 1] * taps);
            lanes[2] += (uint64_t)(x[j + 2] * taps);
        }
    }
}

static void multiply_shared(const int32_t *staged, const int32_t *weights, int32_t *out, const aar_unrolled_run *run) {
    for (; out != run->out_end; out += AAR_BLOCK, weights += 4 * run->steps) {
        uint64_t lanes[] = {AAR_EMPTY_LANES, AAR_EMPTY_LANES, AAR_EMPTY_LANES};
        multiply(staged, weights, run->steps, lanes, 1);
        memcpy(out, lanes, sizeof lanes);
    }
}

static void multiply_rest(const int32_t *staged, const int32_t *weights, total *out, const aar_unrolled_run *run) {
    const int32_t *shared = run->other;
    for (int32_t filter = 0; out != run->out_end; filter++) {
        uint64_t lanes[3];
        memcpy(lanes, shared + filter * AAR_BLOCK, sizeof lanes);
        multiply(staged, weights + filter * 4 * run->steps, run->steps, lanes, 0);
        for (int i = 0; i < 3; i++, out++) {
            out->low += (uint32_t)lanes[i];
            out->middle += (uint32_t)(lanes[i] >> AAR_LANE);
            out->high += (uint32_t)((int64_t)lanes[i] >> 2 * AAR_LANE);
        }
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

/* Writes the sums of two steps, and returns what the next position's first step gets. */
AAR_INLINE int32_t unpack(total lanes, int32_t carry, int32_t *sums) {
    const uint32_t middle = lanes.middle - (lanes.high << AAR_LANE);
    sums[0] = carry + (int32_t)(lanes.low - (middle << AAR_LANE));
    sums[1] = (int32_t)middle;
    return (int32_t)lanes.high;
}

/* The sums of the last six steps follow those of the first six, over totals that have been read. */
static void unpack_all(const total *even, int32_t filters, int32_t *sums, int32_t *carry) {
    int32_t *later = sums + filters * AAR_BLOCK;
    const total *odd = even + 3 * filters;
    for (const int32_t *const end = carry + filters; carry != end; even += 3, odd += 3) {
        int32_t high = unpack(even[0], *carry, sums);
        high = unpack(odd[0], high, sums + 2);
        high = unpack(even[1], high, sums + 4);
        high = unpack(odd[1], high, later);
        high = unpack(even[2], high, later + 2);
        *carry++ = unpack(odd[2], high, later + 4);
        sums += AAR_BLOCK, later += AAR_BLOCK;
    }
}

/* The block's first output needs only the taps from the second on: the rest came with the carry. */
void aar_conv_karatsuba(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    const int32_t filters = conv->rescale.filters, channels = conv->row_bytes, strands = conv->parts * channels;
    const int32_t *weights = conv->weights;
    int32_t *const staged = scratch, *const sums = aar_conv_sums(conv, scratch);
    total *const even = (total *)(sums + filters * AAR_BLOCK), *const odd = even + 3 * filters;
    aar_fill(even, 0, 18 * filters);
    for (int32_t done = 0, count; done < strands; done += count, weights += 4 * filters * count) {
        count = aar_min(conv->group, strands - done);
        for (int32_t i = 0, width; i < count; i += width) {
            const int32_t part = (done + i) / channels, channel = (done + i) % channels;
            width = aar_min(count - i, channels - channel);
            stage((const int8_t *)rows + (8 * part + 1) * channels + channel, channels, width, staged + 4 * i,
                  4 * count);
        }
        aar_unrolled_run run = {count, staged + 4 * count, even, 0, sums};
        multiply_shared(staged, weights, sums, &run);
        run.staged_end = staged + 8 * count, run.out_end = odd;
        multiply_rest(staged + 4 * count, weights, even, &run);
        run.staged_end = staged + 12 * count, run.out_end = odd + 3 * filters;
        multiply_rest(staged + 8 * count, weights + 2, odd, &run);
    }
    unpack_all(even, filters, sums, state);
    conv->finish(&conv->rescale, sums, out);
    conv->finish(&conv->rescale, sums + filters * AAR_BLOCK,
                 (char *)out + conv->block_writes / 2 * filters * conv->rescale.element_bytes);
}
