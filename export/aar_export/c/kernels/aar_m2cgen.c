#include "aar_m2cgen.h"

#include "aar_compiler.h"
#include "aar_label.h"

int32_t aar_m2cgen(const aar_m2cgen_params *params, const void *vector, int32_t *scores, void *scratch) {
    double *input = scratch, *output = input + params->length;
    scores = scores ? scores : (int32_t *)(output + params->classes);
    memcpy(scores, params->biases, (size_t)params->classes * sizeof *scores);
    for (int32_t i = 0; i < params->length; i++) {
        input[i] = (double)aar_element_at(vector, params->element, (uint32_t)i);
    }
    for (const aar_m2cgen_tree *tree = aar_m2cgen_trees; tree < aar_m2cgen_trees + params->count; tree++) {
        if (tree->value) {
            scores[tree->target] += (int32_t)tree->value(input);
            continue;
        }
        tree->values(input, output);
        for (int32_t i = 0; i < params->classes; i++) {
            scores[i] += (int32_t)output[i];
        }
    }
    return aar_label(scores, params->classes, params->multi_label);
}
