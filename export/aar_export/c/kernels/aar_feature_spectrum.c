#include "aar_feature_spectrum.h"

#include "aar_feature_math.h"
#include "aar_fft.h"

static void load_centred(const aar_series *s, const aar_fft *fft, float *z) {
    const int16_t *const x = s->values;
    const int32_t steps = s->steps, floor = s->floor;
    const float fraction = s->fraction;
    for (const uint16_t *pair = fft->order, *end = pair + fft->bins; pair < end; pair++) {
        const int32_t t = 2 * *pair;
        if (AAR_RARELY(t + 1 >= steps)) {
            *z++ = t < steps ? aar_centre(x[t], floor, fraction) : 0;
            *z++ = 0;
        } else {
            *z++ = aar_centre(x[t], floor, fraction);
            *z++ = aar_centre(x[t + 1], floor, fraction);
        }
    }
}

void aar_prepare_spectrum(aar_series *s) {
    const aar_fft *const fft = s->params->fft;
    float *const m = s->work;
    load_centred(s, fft, m);
    aar_fft_magnitudes(fft, m);
    float magnitude = 0, power = 0, weighted = 0;
    for (int32_t k = 1; k <= fft->bins; k++) {
        magnitude += m[k];
        power += aar_times(m[k], m[k]);
        weighted += aar_times((float)k, m[k]);
    }
    s->spectrum.bins = fft->bins;
    s->spectrum.magnitude = magnitude;
    s->spectrum.power = power;
    s->spectrum.centroid = aar_ratio(weighted, magnitude);
}

float aar_feature_fft(const aar_series *s) {
    const float *const m = s->work;
    return m[s->arguments[0]];
}

float aar_feature_spectral_energy(const aar_series *s) {
    return s->spectrum.power;
}

static float power_between(const aar_series *s, int32_t low, int32_t high) {
    const float *const m = s->work;
    float power = 0;
    for (int32_t k = low + 1; k <= high; k++) {
        power += aar_times(m[k], m[k]);
    }
    return power;
}

float aar_feature_band_power(const aar_series *s) {
    return power_between(s, s->arguments[0], s->arguments[1]);
}

float aar_feature_band_share(const aar_series *s) {
    return aar_ratio(aar_feature_band_power(s), s->spectrum.power);
}

static int32_t peak_bin(const aar_series *s) {
    const float *const m = s->work;
    int32_t largest = 0, peak = 0;
    for (int32_t k = 1; k <= s->spectrum.bins; k++) {
        if (AAR_RARELY(aar_size_bits(m + k) > largest)) {
            largest = aar_size_bits(m + k);
            peak = k;
        }
    }
    return peak;
}

float aar_feature_peak_magnitude(const aar_series *s) {
    const float *const m = s->work;
    return m[peak_bin(s)];
}

float aar_feature_peak_frequency(const aar_series *s) {
    return (float)peak_bin(s) * s->params->bin_hz;
}

float aar_feature_rolloff(const aar_series *s) {
    const float *const m = s->work, goal = aar_over((float)s->arguments[0], 100) * s->spectrum.magnitude;
    int32_t k = 0;
    for (float sum = 0; sum < goal && k < s->spectrum.bins;) {
        sum += m[++k];
    }
    return (float)k * s->params->bin_hz;
}

float aar_feature_spectral_centroid(const aar_series *s) {
    return s->spectrum.centroid * s->params->bin_hz;
}

typedef struct {
    float second, third, fourth;
} moments;

/* Inlined, so that each caller pays only for the moments that it reads. */
AAR_INLINE moments about_centroid(const aar_series *s) {
    const float *const m = s->work, whole = s->spectrum.magnitude;
    float second = 0, third = 0, fourth = 0;
    for (int32_t k = 1; k <= s->spectrum.bins; k++) {
        const float distance = (float)k - s->spectrum.centroid, term = aar_times(m[k] * distance, distance);
        second += term;
        third += aar_times(term, distance);
        fourth += aar_times(term * distance, distance);
    }
    return (moments){aar_ratio(second, whole), aar_ratio(third, whole), aar_ratio(fourth, whole)};
}

float aar_feature_spectral_spread(const aar_series *s) {
    return aar_sqrt(about_centroid(s).second) * s->params->bin_hz;
}

float aar_feature_spectral_skewness(const aar_series *s) {
    const moments about = about_centroid(s);
    return aar_ratio(about.third, about.second * aar_sqrt(about.second));
}

float aar_feature_spectral_kurtosis(const aar_series *s) {
    const moments about = about_centroid(s);
    return aar_ratio(about.fourth, about.second * about.second);
}

float aar_feature_spectral_entropy(const aar_series *s) {
    const float *const m = s->work, each = aar_ratio(1, s->spectrum.power);
    float entropy = 0;
    for (int32_t k = 1; k <= s->spectrum.bins; k++) {
        entropy += aar_surprise(m[k] * m[k] * each);
    }
    return entropy;
}

float aar_feature_spectral_decrease(const aar_series *s) {
    const float *const m = s->work;
    float sum = 0;
    for (int32_t k = 1; k <= s->spectrum.bins; k++) {
        sum += m[k] / (float)k;
    }
    return aar_ratio(sum, s->spectrum.magnitude);
}

float aar_feature_spectral_variation(const aar_series *s) {
    const float *const m = s->work;
    const float lengths = aar_sqrt(power_between(s, 0, s->spectrum.bins - 1)) * aar_sqrt(s->spectrum.power);
    float sum = 0;
    for (int32_t k = 1; k < s->spectrum.bins; k++) {
        sum += aar_times(m[k], m[k + 1]);
    }
    return lengths == 0 ? 0 : 1 - sum / lengths;
}

float aar_feature_spectral_peaks(const aar_series *s) {
    const float *const m = s->work;
    int32_t peaks = 0;
    for (int32_t k = 1; k < s->spectrum.bins; k++) {
        peaks += m[k] > m[k - 1] && m[k] > m[k + 1];
    }
    return (float)peaks;
}
