#include "aar_pearson.h"

typedef struct {
    int32_t sum;
    float deviation;
} moments;

static float scatter(const int16_t *in, int32_t rows, int32_t channels, const moments *of, int32_t a, int32_t b) {
    int64_t products = 0;
    for (const int16_t *row = in; row != in + rows * channels; row += channels) {
        products += (int64_t)row[a] * row[b];
    }
    return (float)(rows * products - (int64_t)of[a].sum * of[b].sum);
}

void aar_pearson(const int16_t *in, float *out, int32_t rows, int32_t channels, void *scratch) {
    moments *const of = scratch;
    for (int32_t a = 0; a < channels; a++) {
        int32_t sum = 0;
        for (int32_t i = a; i < rows * channels; i += channels) {
            sum += in[i];
        }
        of[a].sum = sum;
        of[a].deviation = aar_sqrt(scatter(in, rows, channels, of, a, a));
    }
    for (int32_t a = 0; a < channels; a++) {
        for (int32_t b = a + 1; b < channels; b++) {
            const float both = of[a].deviation * of[b].deviation;
            *out++ = both > 0 ? scatter(in, rows, channels, of, a, b) / both : 0.0f;
        }
    }
}
