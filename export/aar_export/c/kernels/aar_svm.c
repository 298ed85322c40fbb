#include "aar_svm.h"

#include "aar_label.h"
#include "aar_math.h"

#define BLOCK 8

static void block_distances(const float *points, const float *vector, int32_t length, float *distances) {
    float sums[BLOCK] = {0};
    for (const float *end = vector + length; vector < end; points += BLOCK) {
        const float x = *vector++;
        float gaps[BLOCK];
        AAR_UNROLL(8)
        for (int32_t i = 0; i < BLOCK; i++) {
            gaps[i] = points[i] - x;
        }
        AAR_UNROLL(8)
        for (int32_t i = 0; i < BLOCK; i++) {
            sums[i] += aar_times(gaps[i], gaps[i]);
        }
    }
    AAR_UNROLL(8)
    for (int32_t i = 0; i < BLOCK; i++) {
        distances[i] = sums[i];
    }
}

static void weigh_points(const aar_svm_params *params, const float *vector, float *decisions) {
    const float *weights = params->weights;
    for (int32_t first = 0; first < params->count; first += BLOCK) {
        float distances[BLOCK];
        block_distances(params->points + first * params->length, vector, params->length, distances);
        for (int32_t i = 0; i < aar_min(BLOCK, params->count - first); i++) {
            const float exponent = distances[i] * params->factor;
            const float kernel = aar_exp2(exponent > -100.0f ? exponent : -100.0f); /* NaN is far from everything */
            for (int32_t d = 0; d < params->decisions; d++) {
                decisions[d] += aar_times(kernel, *weights++);
            }
        }
    }
}

int32_t aar_svm(const aar_svm_params *params, const float *vector, int32_t *scores, void *scratch) {
    float *decisions = scratch;
    scores = scores ? scores : (int32_t *)(decisions + params->decisions);
    memset(decisions, 0, (size_t)params->decisions * sizeof *decisions);
    memset(scores, 0, (size_t)params->classes * sizeof *scores);
    weigh_points(params, vector, decisions);
    for (int32_t d = 0; d < params->decisions; d++) {
        const int32_t vote = params->votes[2 * d + !(decisions[d] + params->biases[d] > 0)];
        if (vote >= 0) {
            scores[vote]++;
        }
    }
    return aar_label(scores, params->classes, params->multi_label);
}
