#include "aar_linear.h"

int32_t aar_linear(const aar_linear_params *params, const void *vector, int32_t *scores, void *scratch) {
    const int16_t *const logits = scratch;
    int32_t label = 0;
    aar_dense(params->dense, vector, scratch, 1, (char *)scratch + params->dense_offset);
    for (int32_t i = 0; i < params->classes; i++) {
        label = logits[i] > logits[label] ? i : label;
        if (scores) {
            scores[i] = logits[i];
        }
    }
    return label;
}
