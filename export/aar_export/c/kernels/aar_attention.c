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
AAR_INLINE int32_t score_any(const int16_t *query, const int16_t *keys, int32_t rows, int32_t channels, int32_t *scores,
                             int32_t best) {
    for (const int32_t *const end = scores + rows; scores != end; keys += channels) {
        int32_t sum = channels & 1 ? query[channels - 1] * keys[channels - 1] : 0;
        AAR_UNROLL(4)
        for (int32_t i = 0; i + 1 < channels; i += 2) {
#if AAR_DSP
            sum = aar_dot_add(aar_load(query + i), aar_load(keys + i), sum);
#else
            sum += query[i] * keys[i] + query[i + 1] * keys[i + 1];
#endif
        }
        best = aar_max(best, *scores++ = sum);
    }
    return best;
}

AAR_NOT_INLINE int32_t score(const int16_t *query, const int16_t *keys, int32_t rows, int32_t channels,
                             int32_t *scores) {
#if AAR_DSP
    const int32_t done = rows & ~7;
#define IN_EIGHTS(n)                                                                                                   \
    score_any(query, keys + done * n, rows & 7, n, scores + done, aar_score_##n(query, keys, scores, scores + done))
    if (done && (channels == 4 || channels == 6 || channels == 8)) {
        return channels == 6 ? IN_EIGHTS(6) : channels == 4 ? IN_EIGHTS(4) : IN_EIGHTS(8);
    }
#endif
    return score_any(query, keys, rows, channels, scores, INT32_MIN);
}

/* `sum` / 2^shift fits 32 bits, and the shift is 1 to 31. */
AAR_INLINE int16_t mean_of(int64_t sum, int32_t shift, float inverse) {
    const int32_t kept = (int32_t)((uint32_t)sum >> shift | (uint32_t)(sum >> 32) << (32 - shift));
    const int32_t mean = aar_round((float)kept * inverse);
    return (int16_t)AAR_SATURATE(mean, 16);
}

void aar_attention_s16(const aar_attention_params *attention, const int16_t *queries, const int16_t *keys,
                       const int16_t *values, int16_t *out, int32_t first, int32_t end, void *scratch, void *state) {
    const int32_t rows = attention->rows, channels = attention->channels, shift = attention->shift;
    const int32_t padded = (rows + 7) & ~7;
    int32_t *const scores = scratch;
    if (!first && end) {
        pair_values(attention, values, padded, state);
    }
    for (int32_t row = first; row < end; row++, queries += channels) {
        const int32_t best = score(queries, keys, rows, channels, scores);
        for (int32_t i = rows; i < padded; i++) {
            scores[i] = best - (511 << 12); /* weighs nothing */
        }
        const float inverse = (float)(1 << shift) / (float)aar_weigh(scores, scores + padded, attention->table, best);
        const int32_t *paired = state;
        for (int32_t left = channels; left > 0; left -= 3, paired += 3 * padded / 2) {
            int64_t sums[3];
            aar_mix(scores, scores + padded / 2, paired, sums);
            AAR_UNROLL(3)
            for (int32_t i = 0; i < 3; i++) {
                if (i < left) {
                    *out++ = mean_of(sums[i], shift, inverse);
                }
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
