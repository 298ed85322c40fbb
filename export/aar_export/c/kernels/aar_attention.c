#include "aar_attention.h"

#include "aar_attention_passes.h"
#include "aar_rowwise.h"

/* [channels / 3][rows / 2][3] pairs of neighbouring rows, so that a pair of weights meets a pair of values. */
static void pair_values(const aar_attention_params *attention, const int16_t *values, int32_t padded, int32_t *paired) {
    const int32_t last = attention->rows - 1, channels = attention->channels;
    for (int32_t three = 0; three < channels; three += 3) {
        for (int32_t row = 0; row < padded; row += 2) {
            const int16_t *a = values + aar_min(row, last) * channels, *b = values + aar_min(row + 1, last) * channels;
            for (int32_t channel = three; channel < three + 3; channel++) {
                *paired++ = channel < channels ? aar_pair(a[channel], b[channel]) : 0;
            }
        }
    }
}

/* Returns the best score. */
static int32_t score(const int16_t *query, const int16_t *keys, int32_t rows, int32_t channels, int32_t *scores) {
    int32_t best = INT32_MIN, row = 0;
#if AAR_DSP
    aar_score_pass *const pass = channels == 4 ? aar_score_4 : channels == 6 ? aar_score_6 : aar_score_8;
    if (rows >= 8 && (channels == 4 || channels == 6 || channels == 8)) {
        row = rows & ~7;
        best = pass(query, keys, scores, scores + row);
    }
#endif
    for (keys += row * channels; row < rows; row++, keys += channels) {
        int32_t sum = channels & 1 ? query[channels - 1] * keys[channels - 1] : 0;
        for (int32_t i = 0; i + 1 < channels; i += 2) {
            sum = aar_dot_add(aar_load(query + i), aar_load(keys + i), sum);
        }
        best = aar_max(best, scores[row] = sum);
    }
    return best;
}

void aar_attention_s16(const aar_attention_params *attention, const int16_t *queries, const int16_t *keys,
                       const int16_t *values, int16_t *out, int32_t first, int32_t end, void *scratch, void *state) {
    const int32_t rows = attention->rows, channels = attention->channels, padded = (rows + 7) & ~7;
    int32_t *const scores = scratch;
    if (!first && end) {
        pair_values(attention, values, padded, state);
    }
    for (int32_t row = first; row < end; row++, queries += channels) {
        const int32_t best = score(queries, keys, rows, channels, scores);
        for (int32_t i = rows; i < padded; i++) {
            scores[i] = best - (511 << 12); /* weighs nothing */
        }
        const int32_t mass = aar_weigh(scores, scores + padded, attention->table, best);
        const float inverse = (float)(1 << attention->shift) / (float)mass;
        for (int32_t three = 0; three < channels; three += 3) {
            int64_t sums[3];
            aar_mix(scores, scores + padded / 2, (const int32_t *)state + three * padded / 2, sums);
            for (int32_t i = 0; i < aar_min(3, channels - three); i++) {
                const int32_t mean = aar_round((float)(int32_t)(sums[i] >> (attention->shift & 31)) * inverse);
                *out++ = (int16_t)AAR_SATURATE(mean, 16);
            }
        }
    }
}

void aar_attention_f32(const float *queries, const float *keys, const float *values, float *out, int32_t rows,
                       int32_t channels, void *scratch) {
    float *const weights = scratch;
    for (int32_t query = 0; query < rows; query++, queries += channels) {
        for (int32_t row = 0; row < rows; row++) {
            float sum = 0.0f;
            for (int32_t i = 0; i < channels; i++) {
                sum += aar_times(queries[i], keys[row * channels + i]);
            }
            weights[row] = sum;
        }
        aar_softmax(weights, weights, 1, rows);
        for (int32_t i = 0; i < channels; i++) {
            float sum = 0.0f;
            for (int32_t row = 0; row < rows; row++) {
                sum += aar_times(weights[row], values[row * channels + i]);
            }
            *out++ = sum;
        }
    }
}
