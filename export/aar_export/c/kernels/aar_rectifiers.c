#include "aar_rectifiers.h"

#include "aar_math.h"

void aar_leaky_relu(const float *in, float *out, int32_t count, const float *slopes, int32_t slope_count) {
    for (int32_t first = 0; first < slope_count; first++) {
        const float slope = slopes[first];
        for (int32_t i = first; i < count; i += slope_count) {
            out[i] = in[i] > 0 ? in[i] : in[i] * slope;
        }
    }
}

void aar_elu(const float *in, float *out, int32_t count, float alpha) {
    for (int32_t i = 0; i < count; i++) {
        out[i] = in[i] > 0 ? in[i] : (aar_exp2(in[i] * AAR_LOG2_E) - 1) * alpha;
    }
}
