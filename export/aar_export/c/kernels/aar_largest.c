#include "aar_largest.h"

#include "aar_compiler.h"

#define DEFINE_LARGEST(name, element, beats)                                                                           \
    int32_t name(const aar_largest_params *params, const element *vector, int32_t *scores, void *scratch) {            \
        (void)scores;                                                                                                  \
        (void)scratch;                                                                                                 \
        int32_t best = 0;                                                                                              \
        for (int32_t i = 1; i < params->length; i++) {                                                                 \
            best = beats(vector[i], vector[best]) ? i : best;                                                          \
        }                                                                                                              \
        return best;                                                                                                   \
    }

#define INTEGER_BEATS(a, b) ((a) > (b))
#define FLOAT_BEATS(a, b) (!((a) <= (b)) && (b) == (b))

DEFINE_LARGEST(aar_largest_float32, float, FLOAT_BEATS)
DEFINE_LARGEST(aar_largest_int16, int16_t, INTEGER_BEATS)
DEFINE_LARGEST(aar_largest_int8, int8_t, INTEGER_BEATS)
