#include "aar_fused_lstm.h"

#define GATE_BITS 12

/* The table at |x| / 2^bits, with `bits` more bits. */
AAR_INLINE int32_t interpolated(const uint16_t *table, int32_t x, int bits, int32_t top) {
    const int32_t size = x < 0 ? -x : x, entry = size >> bits, share = size & ((1 << bits) - 1);
    return entry >= 255 ? top : (table[entry] << bits) + share * (table[entry + 1] - table[entry]);
}

/* From GATE_BITS after the point to 15. */
static int32_t logistic(const uint16_t *table, int32_t x) {
    const int32_t upper = interpolated(table, 3 * x, 9, 0x7FFF << 10);
    return (x >= 0 ? upper + 512 : (1 << 25) - upper + 511) >> 10;
}

/* From `bits` after the point to 15. */
static int32_t hyperbolic_tangent(const uint16_t *table, int32_t x, int32_t bits) {
    const int32_t finer = bits - GATE_BITS;
    x = finer > 0 ? (3 * x + (1 << (finer - 1))) >> finer : 3 * x * (1 << -finer);
    const int32_t upper = interpolated(table, x, 8, 0xFFFF << 8) - (1 << 23);
    return (x >= 0 ? upper + 128 : 127 - upper) >> 8;
}

static int32_t product(const aar_filter *scale, int32_t a, int32_t b) {
    return AAR_SATURATE((int32_t)aar_scale(scale, a * b), 16);
}

void aar_fused_lstm(const aar_fused_lstm_params *lstm, const int16_t *in, int8_t *out, int32_t first, int32_t end,
                    void *scratch, void *state) {
    const aar_fused_lstm_params p = *lstm;
    int16_t *const cell = state, *const fed_back = scratch;
    int8_t *const hidden = (int8_t *)(cell + p.width);
    for (int32_t i = 0; !first && i < p.width; i++) {
        cell[i] = 0;
        hidden[i] = (int8_t)p.zero_point;
    }
    for (int32_t row = first; row < end; row++, in += 4 * p.width) {
        aar_dense(p.recurrent, hidden, fed_back, 1, (char *)scratch + p.dense_offset);
        for (int32_t i = 0; i < p.width; i++) {
#define GATE(number) AAR_SATURATE(in[(number)*p.width + i] + fed_back[(number)*p.width + i], 16)
            const int32_t admit = logistic(p.logistic, GATE(0)), keep = logistic(p.logistic, GATE(1));
            const int32_t fresh = hyperbolic_tangent(p.logistic, GATE(2), GATE_BITS);
            const int32_t sum = product(&p.products[0], keep, cell[i]) + product(&p.products[1], admit, fresh);
            cell[i] = (int16_t)aar_max(p.cell_low, aar_min(sum, p.cell_high));
            const int32_t content = hyperbolic_tangent(p.logistic, cell[i], p.cell_bits);
            const int32_t shown = product(&p.products[2], content, logistic(p.logistic, GATE(3)));
            *out++ = hidden[i] = (int8_t)AAR_SATURATE(shown + p.zero_point, 8);
        }
    }
}
