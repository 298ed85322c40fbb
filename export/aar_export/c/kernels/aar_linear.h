/* One dense layer as a head. */
#ifndef AAR_LINEAR_H
#define AAR_LINEAR_H

#include "aar_dense.h"

typedef struct {
    const aar_dense_params *dense; /* to int16 */
    int32_t classes;
    int32_t dense_offset; /* scratch holds the layer's output, and from here on its own scratch */
} aar_linear_params;

int32_t aar_linear(const aar_linear_params *params, const void *vector, int32_t *scores, void *scratch);

#endif
