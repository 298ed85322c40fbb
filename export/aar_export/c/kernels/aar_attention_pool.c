#include "aar_attention_pool.h"

/* Rows are taken two at a time. After an odd number the last is taken again, and then weighs nothing. */
AAR_INLINE void score_two(const aar_attention_pool_params *pool, const int8_t *a, const int8_t *b, int32_t *scores,
                          int bytes) {
    const int32_t fast = bytes == 1 ? pool->channels & ~3 : 0;
    const aar_word *weights = (const aar_word *)pool->score;
    int32_t first = 0, second = 0;
    for (int32_t i = 0; i < fast; i += 4) {
        const int32_t even = *weights++, odd = *weights++, x = aar_load(a + i), y = aar_load(b + i);
        first = aar_dot_add(aar_odd_bytes(x), odd, aar_dot_add(aar_even_bytes(x), even, first));
        second = aar_dot_add(aar_odd_bytes(y), odd, aar_dot_add(aar_even_bytes(y), even, second));
    }
    for (int32_t i = fast; i < pool->channels; i++) {
        first += aar_integer_at(a, i, bytes) * pool->score[i];
        second += aar_integer_at(b, i, bytes) * pool->score[i];
    }
    scores[0] = first, scores[1] = second;
}

static void add_four(const int8_t *x, int32_t rows, int32_t channels, const int16_t *weights, float fade, float *out) {
    const aar_word *pair = (const aar_word *)weights;
    int32_t sum[4] = {0};
    for (const aar_word *const end = pair + rows / 2; pair != end; x += 2 * channels) {
        const int32_t w = *pair++, a = aar_load(x), b = aar_load(x + channels);
        const int32_t low = aar_low_halves(a, b), high = aar_high_halves(a, b);
        sum[0] = aar_dot_add(aar_even_bytes(low), w, sum[0]), sum[1] = aar_dot_add(aar_odd_bytes(low), w, sum[1]);
        sum[2] = aar_dot_add(aar_even_bytes(high), w, sum[2]), sum[3] = aar_dot_add(aar_odd_bytes(high), w, sum[3]);
    }
    if (rows & 1) {
        const int32_t w = weights[rows - 1];
        sum[0] += x[0] * w, sum[1] += x[1] * w, sum[2] += x[2] * w, sum[3] += x[3] * w;
    }
    AAR_UNROLL(4)
    for (int i = 0; i < 4; i++) {
        out[i] = aar_times(out[i], fade) + (float)sum[i];
    }
}

AAR_INLINE void add_block(const aar_attention_pool_params *pool, const int8_t *in, int32_t rows, float *out,
                          aar_attention_pool_state *state, int bytes) {
    const int32_t channels = pool->channels, row_bytes = channels * bytes;
    int32_t scores[AAR_POOL_BLOCK + 1], best = state->best, mass = 0, channel = 0;
    _Alignas(4) int16_t weights[AAR_POOL_BLOCK];
    for (int32_t row = 0; row < rows; row += 2) {
        score_two(pool, in + row * row_bytes, in + aar_min(row + 1, rows - 1) * row_bytes, scores + row, bytes);
        best = aar_max(best, aar_max(scores[row], scores[row + 1]));
    }
    /* The last turn of the loop weighs the best score of the blocks before. */
    float fade;
    scores[rows] = state->best;
    for (int32_t row = 0; fade = aar_exp2((float)(scores[row] - best) * pool->halvings), row < rows; row++) {
        mass += weights[row] = (int16_t)aar_round(fade * 32767.0f);
    }
    state->best = best;
    state->mass = aar_times(state->mass, fade) + (float)mass;
    for (; bytes == 1 && channel + 4 <= channels; channel += 4) {
        add_four(in + channel, rows, channels, weights, fade, out + channel);
    }
    for (; channel < channels; channel++) {
        int64_t sum = 0;
        for (int32_t row = 0; row < rows; row++) {
            sum += aar_integer_at(in, row * channels + channel, bytes) * weights[row];
        }
        out[channel] = aar_times(out[channel], fade) + (bytes == 1 ? (float)(int32_t)sum : (float)sum);
    }
}

AAR_INLINE void attend(const aar_attention_pool_params *pool, const int8_t *in, float *out, int32_t first, int32_t end,
                       aar_attention_pool_state *state, int bytes) {
    if (!first) {
        *state = (aar_attention_pool_state){.best = -(1 << 30)};
        for (int32_t i = 0; i < pool->channels; i++) {
            ((volatile float *)out)[i] = 0; /* volatile, or it links the C library's memset */
        }
    }
    for (int32_t row = first; row < end; row += AAR_POOL_BLOCK) {
        add_block(pool, in + (row - first) * pool->channels * bytes, aar_min(AAR_POOL_BLOCK, end - row), out, state,
                  bytes);
    }
    for (int32_t i = 0; end == pool->rows && i < pool->channels; i++) {
        out[i] = (out[i] / state->mass - (float)pool->zero_point) * pool->factor[i];
    }
}

void aar_attention_pool_s8(const aar_attention_pool_params *pool, const void *in, float *out, int32_t first,
                           int32_t end, aar_attention_pool_state *state) {
    attend(pool, in, out, first, end, state, 1);
}

void aar_attention_pool_s16(const aar_attention_pool_params *pool, const void *in, float *out, int32_t first,
                            int32_t end, aar_attention_pool_state *state) {
    attend(pool, in, out, first, end, state, 2);
}
