/* The mean over time weighted by the softmax of a learned score, in one pass and with weights of 15 bits. */
#ifndef AAR_ATTENTION_POOL_H
#define AAR_ATTENTION_POOL_H

#include "aar_math.h"

#define AAR_POOL_BLOCK 24

typedef struct {
    const int16_t *score;
    const float *factor; /* from a channel's mean to its output */
    float halvings;      /* in one unit of a score */
    int32_t rows, channels;
    int32_t zero_point;
} aar_attention_pool_params;

typedef struct {
    int32_t best; /* score so far, which has weight 32767 */
    float mass;
} aar_attention_pool_state;

/* Takes in rows [first, end), in order from row 0 and in whole blocks until the last. `out` holds the sums so far. */
typedef void aar_attention_pool(const aar_attention_pool_params *pool, const void *in, float *out, int32_t first,
                                int32_t end, aar_attention_pool_state *state);

aar_attention_pool aar_attention_pool_s8, aar_attention_pool_s16;

#endif
