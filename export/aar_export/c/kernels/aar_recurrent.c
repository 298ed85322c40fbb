#include "aar_recurrent.h"

#define ONE 2048

/* Times 2^23. One step of the table is 256 of x. */
AAR_INLINE int32_t logistic(const uint16_t *table, int32_t x) {
    x = AAR_SATURATE(x, 16);
    const uint16_t *const entry = table + 128 + (x >> 8);
    return entry[0] * 256 + (entry[1] - entry[0]) * (x & 255);
}

AAR_INLINE int32_t gate_of(const uint16_t *table, int32_t x) {
    return (logistic(table, x) + (1 << 13)) >> 14;
}

/* tanh x = 2 logistic(2x) - 1 */
AAR_INLINE int32_t tanh_of(const uint16_t *table, int32_t x) {
    return ((logistic(table, 2 * x) + (1 << 10)) >> 11) - ONE;
}

AAR_INLINE int32_t gated(int32_t gate, int32_t x) {
    return (gate * x + 256) >> 9;
}

void aar_gru_cell(const aar_recurrent_params *params, const int16_t *in, const int16_t *fed_back, int16_t *state) {
    const uint16_t *const table = params->logistic;
    const int32_t width = params->width;
    for (const int16_t *const end = state + width; state != end; state++, in++, fed_back++) {
        const int32_t reset = gate_of(table, in[0] + fed_back[0]);
        const int32_t fresh = tanh_of(table, in[2 * width] + gated(reset, fed_back[2 * width]));
        *state = (int16_t)(fresh + gated(gate_of(table, in[width] + fed_back[width]), *state - fresh));
    }
}

void aar_lstm_cell(const aar_recurrent_params *params, const int16_t *in, const int16_t *fed_back, int16_t *state) {
    const uint16_t *const table = params->logistic;
    const int32_t width = params->width;
    for (const int16_t *const end = state + width; state != end; state++, in++, fed_back++) {
        const int32_t fresh = tanh_of(table, in[2 * width] + fed_back[2 * width]);
        const int32_t kept = gated(gate_of(table, in[width] + fed_back[width]), state[width]);
        const int32_t sum = kept + gated(gate_of(table, in[0] + fed_back[0]), fresh);
        const int32_t content = aar_max(AAR_SATURATE(sum, 16), -INT16_MAX);
        state[width] = (int16_t)content;
        *state = (int16_t)gated(gate_of(table, in[3 * width] + fed_back[3 * width]), tanh_of(table, content));
    }
}

void aar_recurrent_row(const aar_recurrent_params *params, const int16_t *in, int16_t *state, void *scratch) {
    aar_dense(params->recurrent, state, scratch, 1, (char *)scratch + params->dense_offset);
    params->cell(params, in, scratch, state);
}

void aar_recurrent(const aar_recurrent_params *params, const int16_t *in, int16_t *out, int32_t first, int32_t end,
                   void *scratch, void *state) {
    int16_t *const words = state;
    for (int32_t i = 0; first == 0 && i < params->states * params->width; i++) {
        words[i] = 0;
    }
    for (; first < end; first++, in += params->gates * params->width) {
        aar_recurrent_row(params, in, words, scratch);
        for (int32_t i = 0; i < params->width; i++) {
            *out++ = words[i];
        }
    }
}
