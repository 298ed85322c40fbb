#include "aar_feature_temporal.h"

#include "aar_feature_math.h"

float aar_feature_mean(const aar_series *s) {
    return (float)s->floor + s->fraction;
}

float aar_feature_minimum(const aar_series *s) {
    return (float)s->lowest;
}

float aar_feature_maximum(const aar_series *s) {
    return (float)s->highest;
}

float aar_feature_peak_to_peak(const aar_series *s) {
    return (float)(s->highest - s->lowest);
}

float aar_feature_energy(const aar_series *s) {
    return s->energy;
}

float aar_feature_rms(const aar_series *s) {
    return aar_sqrt(aar_over(s->energy, s->steps));
}

float aar_feature_energy_share(const aar_series *s) {
    const int32_t tenth = s->arguments[0], size = s->steps / 10, longer = s->steps % 10; /* the first are longer */
    const int16_t *const x = s->values + tenth * size + aar_min(tenth, longer);
    int64_t squares = 0;
    for (int32_t t = 0; t < size + (tenth < longer); t++) {
        squares += (int64_t)x[t] * x[t];
    }
    return aar_ratio((float)squares, s->energy);
}

float aar_feature_energy_centroid(const aar_series *s) {
    int64_t sum = 0;
    for (int32_t t = 0; t < s->steps; t++) {
        sum += (int64_t)(s->values[t] * s->values[t]) * t;
    }
    return aar_over(aar_ratio((float)sum, s->energy), s->steps);
}

float aar_feature_slope(const aar_series *s) {
    const int32_t n = s->steps;
    int64_t sum = 0;
    for (int32_t t = 0; t < n; t++) {
        sum += (int64_t)s->values[t] * (2 * t + 1 - n);
    }
    return (float)(6 * sum) / (float)((int64_t)(n * n - 1) * n);
}

static float time_of(const aar_series *s, int32_t value) {
    int32_t t = 0;
    while (s->values[t] != value) {
        t++;
    }
    return aar_over((float)t, s->steps);
}

float aar_feature_time_of_maximum(const aar_series *s) {
    return time_of(s, s->highest);
}

float aar_feature_time_of_minimum(const aar_series *s) {
    return time_of(s, s->lowest);
}

float aar_feature_mean_change(const aar_series *s) {
    return aar_over((float)(s->values[s->steps - 1] - s->values[0]), s->steps - 1);
}

float aar_feature_mean_abs_change(const aar_series *s) {
    int32_t sum = 0;
    AAR_UNROLL(4)
    for (int32_t t = 1; t < s->steps; t++) {
        sum += abs(s->values[t] - s->values[t - 1]);
    }
    return aar_over((float)sum, s->steps - 1);
}

float aar_feature_complexity(const aar_series *s) {
    int64_t squares = 0;
    AAR_UNROLL(4)
    for (int32_t t = 1; t < s->steps; t++) {
        const int32_t change = s->values[t] - s->values[t - 1];
        squares += (int64_t)change * change;
    }
    return aar_sqrt((float)squares);
}

static float crossing_rate(const aar_series *s, int32_t level) {
    uint32_t crossings = 0, before = (uint32_t)(level - s->values[0]); /* the sign bit says "above" */
    AAR_UNROLL(4)
    for (int32_t t = 1; t < s->steps; t++) {
        const uint32_t now = (uint32_t)(level - s->values[t]);
        crossings += (now ^ before) >> 31;
        before = now;
    }
    return aar_over((float)crossings, s->steps - 1);
}

float aar_feature_zero_crossing_rate(const aar_series *s) {
    return crossing_rate(s, 0);
}

float aar_feature_mean_crossing_rate(const aar_series *s) {
    return crossing_rate(s, s->floor);
}

float aar_feature_share_above_mean(const aar_series *s) {
    int32_t above = 0;
    for (int32_t t = 0; t < s->steps; t++) {
        above += s->values[t] > s->floor;
    }
    return aar_over((float)above, s->steps);
}

/* `flip` is 0, or -1 to turn the signal upside down. */
AAR_INLINE float longest_run_above(const aar_series *s, int32_t level, int32_t flip) {
    int32_t run = 0, longest = 0;
    for (int32_t t = 0; t < s->steps; t++) {
        run = (s->values[t] ^ flip) > (level ^ flip) ? run + 1 : 0;
        longest = aar_max(run, longest);
    }
    return (float)longest;
}

float aar_feature_longest_above_mean(const aar_series *s) {
    return longest_run_above(s, s->floor, 0);
}

float aar_feature_longest_below_mean(const aar_series *s) {
    return longest_run_above(s, s->floor + (s->fraction > 0), -1);
}

AAR_INLINE float count_peaks(const aar_series *s, int32_t flip) {
    const int32_t radius = s->arguments[0];
    int32_t peaks = 0;
    for (const int16_t *x = s->values + radius, *end = s->values + s->steps - radius; x < end;) {
        const int32_t top = *x ^ flip;
        int32_t distance = 1;
        while (distance <= radius && top > (x[distance] ^ flip) && top > (x[-distance] ^ flip)) {
            distance++;
        }
        peaks += distance > radius;
        x += distance; /* the samples between are lower than this one, and within its radius */
    }
    return (float)peaks;
}

float aar_feature_peaks(const aar_series *s) {
    return count_peaks(s, 0);
}

float aar_feature_troughs(const aar_series *s) {
    return count_peaks(s, -1);
}

float aar_feature_c3(const aar_series *s) {
    const int32_t lag = s->arguments[0], count = s->steps - 2 * lag;
    int64_t sum = 0;
    for (const int16_t *x = s->values, *end = x + count; x < end; x++) {
        sum += (int64_t)(x[0] * x[lag]) * x[2 * lag];
    }
    return aar_over((float)sum, count);
}

float aar_feature_time_asymmetry(const aar_series *s) {
    const int32_t lag = s->arguments[0], count = s->steps - 2 * lag;
    int64_t sum = 0;
    for (const int16_t *x = s->values, *end = x + count; x < end; x++) {
        sum += (int64_t)(x[2 * lag] * x[2 * lag] - x[0] * x[0]) * x[lag];
    }
    return aar_over((float)sum, count);
}
