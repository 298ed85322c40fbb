#include "aar_feature_moments.h"

#include "aar_feature_math.h"

void aar_prepare_moments(aar_series *s) {
    float *const centred = s->work;
    const int16_t *const values = s->values;
    const int32_t steps = s->steps, floor = s->floor;
    const float fraction = s->fraction;
    float second = 0, third = 0, fourth = 0;
    for (int32_t t = 0; t < steps; t++) {
        const float x = centred[t] = aar_centre(values[t], floor, fraction), square = aar_times(x, x);
        second += square;
        third += aar_times(square, x);
        fourth += aar_times(square, square);
    }
    s->moments.second = aar_over(second, s->steps);
    s->moments.third = aar_over(third, s->steps);
    s->moments.fourth = aar_over(fourth, s->steps);
}

float aar_feature_variance(const aar_series *s) {
    return s->moments.second;
}

float aar_feature_std(const aar_series *s) {
    return aar_sqrt(s->moments.second);
}

float aar_feature_skewness(const aar_series *s) {
    return aar_ratio(s->moments.third, s->moments.second * aar_feature_std(s));
}

float aar_feature_kurtosis(const aar_series *s) {
    const float variance = s->moments.second;
    return variance == 0 ? 0 : s->moments.fourth / (variance * variance) - 3;
}

float aar_feature_mean_abs_deviation(const aar_series *s) {
    const float *const centred = s->work;
    float sum = 0;
    AAR_UNROLL(4)
    for (int32_t t = 0; t < s->steps; t++) {
        sum += fabsf(centred[t]);
    }
    return aar_over(sum, s->steps);
}

float aar_feature_share_beyond(const aar_series *s) {
    const float *const centred = s->work, limit = (float)s->arguments[0] * aar_feature_std(s);
    const int32_t limit_bits = aar_size_bits(&limit);
    int32_t beyond = 0;
    for (int32_t t = 0; t < s->steps; t++) {
        beyond += aar_size_bits(centred + t) > limit_bits;
    }
    return aar_over((float)beyond, s->steps);
}

float aar_feature_autocorrelation(const aar_series *s) {
    const float *const centred = s->work;
    const int32_t lag = s->arguments[0];
    float sum = 0;
    AAR_UNROLL(4)
    for (int32_t t = 0; t < s->steps - lag; t++) {
        sum += aar_times(centred[t], centred[t + lag]);
    }
    return aar_ratio(aar_over(sum, s->steps - lag), s->moments.second);
}
