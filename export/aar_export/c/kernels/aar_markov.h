/* A hidden Markov model as a fixed-lag smoother: a class scores as the best path of labels through it does. */
#ifndef AAR_MARKOV_H
#define AAR_MARKOV_H

#include "aar_decide.h"

typedef struct {
    const int16_t *transitions; /* [from][to], log odds */
    int32_t classes, delay;
} aar_markov_params;

/* `state` is [delay + 1][2][classes], newest window first: its best paths so far, and its own evidence. */
void aar_markov_step(const aar_markov_params *params, const int16_t *evidence, int16_t *state);

/* The scores of the window `lag` back. They are in scratch, which holds 10 bytes a class. */
const int16_t *aar_markov_scores(const aar_markov_params *params, const int16_t *state, int32_t lag, void *scratch);

#endif
