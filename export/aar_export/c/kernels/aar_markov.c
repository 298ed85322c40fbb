#include "aar_markov.h"

/* The best way into class `to` from the paths of the window before, with this window's evidence. */
static int32_t best_path(const aar_markov_params *params, const int16_t *paths, const int16_t *evidence, int32_t to) {
    int32_t best = INT32_MIN;
    for (int32_t from = 0; from < params->classes; from++) {
        best = aar_max(best, paths[from] + params->transitions[from * params->classes + to]);
    }
    return best + evidence[to];
}

void aar_markov_step(const aar_markov_params *params, const int16_t *evidence, int16_t *state) {
    const int32_t classes = params->classes;
    int16_t *const fresh = state + classes; /* the new paths wait where the evidence will go */
    for (int32_t i = 2 * classes * params->delay - 1; i >= 0; i--) {
        state[i + 2 * classes] = state[i];
    }
    int32_t best = INT32_MIN;
    for (int32_t to = 0; to < classes; to++) {
        fresh[to] = (int16_t)best_path(params, state, evidence, to);
        best = aar_max(best, fresh[to]);
    }
    for (int32_t i = 0; i < classes; i++) {
        state[i] = (int16_t)aar_max(fresh[i] - best, AAR_FLOOR);
        fresh[i] = evidence[i];
    }
}

const int16_t *aar_markov_scores(const aar_markov_params *params, const int16_t *state, int32_t lag, void *scratch) {
    const int32_t classes = params->classes;
    int32_t *ahead = scratch, *later = ahead + classes; /* the best paths on from each class to the newest window */
    for (int32_t i = 0; i < classes; i++) {
        ahead[i] = 0;
    }
    for (; lag; lag--, state += 2 * classes) {
        for (int32_t to = 0; to < classes; to++) {
            later[to] = ahead[to] + state[classes + to];
        }
        for (int32_t from = 0; from < classes; from++) {
            ahead[from] = INT32_MIN;
            for (int32_t to = 0; to < classes; to++) {
                ahead[from] = aar_max(ahead[from], params->transitions[from * classes + to] + later[to]);
            }
        }
    }
    int16_t *const scores = (int16_t *)(later + classes);
    int32_t best = INT32_MIN;
    for (int32_t i = 0; i < classes; i++) {
        best = aar_max(best, state[i] + ahead[i]);
    }
    for (int32_t i = 0; i < classes; i++) {
        scores[i] = (int16_t)aar_max(state[i] + ahead[i] - best, AAR_FLOOR);
    }
    return scores;
}
