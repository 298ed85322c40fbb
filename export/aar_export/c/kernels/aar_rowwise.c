#include "aar_rowwise.h"

#define COMBINE(name, operator)                                                                                        \
    void name(const float *a, const float *b, float *out, int32_t rows, int32_t channels, int32_t row_step,            \
              int32_t channel_step) {                                                                                  \
        if (row_step == channels && channel_step) {                                                                    \
            AAR_UNROLL(4)                                                                                              \
            for (int32_t i = 0; i < rows * channels; i++) {                                                            \
                out[i] = a[i] operator b[i];                                                                           \
            }                                                                                                          \
            return;                                                                                                    \
        }                                                                                                              \
        for (int32_t row = 0; row < rows; row++) {                                                                     \
            for (int32_t i = 0; i < channels; i++) {                                                                   \
                *out++ = *a++ operator b[row * row_step + i * channel_step];                                           \
            }                                                                                                          \
        }                                                                                                              \
    }
COMBINE(aar_add, +)
COMBINE(aar_multiply, *)

#define EACH(value)                                                                                                    \
    for (const float *const end = in + rows * channels; in != end;) {                                                  \
        const float x = *in++;                                                                                         \
        *out++ = (value);                                                                                              \
    }

AAR_INLINE float sigmoid(float x) {
    return 1.0f / (1.0f + aar_exp2(x * -AAR_LOG2_E));
}

void aar_relu(const float *in, float *out, int32_t rows, int32_t channels, float ceiling) {
    EACH(x > 0 ? (x < ceiling ? x : ceiling) : 0.0f);
}

void aar_gelu(const float *in, float *out, int32_t rows, int32_t channels) {
    EACH(x * sigmoid(x * (1.5957692f + aar_times(0.071354814f, x * x))));
}

void aar_sigmoid(const float *in, float *out, int32_t rows, int32_t channels) {
    EACH(sigmoid(x));
}

void aar_tanh(const float *in, float *out, int32_t rows, int32_t channels) {
    EACH(aar_times(2.0f, sigmoid(x + x)) - 1.0f);
}

void aar_softmax(const float *in, float *out, int32_t rows, int32_t channels) {
    for (; rows; rows--, in += channels, out += channels) {
        float largest = in[0], total = 0.0f;
        for (int32_t i = 1; i < channels; i++) {
            largest = in[i] > largest ? in[i] : largest;
        }
        for (int32_t i = 0; i < channels; i++) {
            total += out[i] = aar_exp2((in[i] - largest) * AAR_LOG2_E);
        }
        const float inverse = 1.0f / total;
        for (int32_t i = 0; i < channels; i++) {
            out[i] *= inverse;
        }
    }
}

void aar_layer_norm(const float *in, float *out, int32_t rows, int32_t channels, const float *gain_bias,
                    float epsilon) {
    const float share = 1.0f / (float)channels;
    for (; rows; rows--, in += channels, out += channels) {
        float total = 0.0f, squares = 0.0f;
        AAR_UNROLL(4)
        for (int32_t i = 0; i < channels; i++) {
            total += in[i];
        }
        const float mean = aar_times(total, share);
        AAR_UNROLL(4)
        for (int32_t i = 0; i < channels; i++) {
            squares += aar_times(in[i] - mean, in[i] - mean);
        }
        const float inverse = 1.0f / aar_sqrt(aar_times(squares, share) + epsilon);
        AAR_UNROLL(4)
        for (int32_t i = 0; i < channels; i++) {
            out[i] = aar_times((in[i] - mean) * inverse, gain_bias[2 * i]) + gain_bias[2 * i + 1];
        }
    }
}

void aar_unit_norm(const float *in, float *out, int32_t rows, int32_t channels, float epsilon) {
    for (; rows; rows--, in += channels) {
        float squares = 0.0f;
        for (int32_t i = 0; i < channels; i++) {
            squares += aar_times(in[i], in[i]);
        }
        const float length = aar_sqrt(squares), inverse = 1.0f / (length > epsilon ? length : epsilon);
        for (int32_t i = 0; i < channels; i++) {
            *out++ = in[i] * inverse;
        }
    }
}
