/* Decimation in time, in place, on the samples taken in pairs as complex numbers. */
#include "aar_fft.h"

#include "aar_math.h"

#define SIN_60 0.8660254f
#define COS_72 0.309017f
#define SIN_72 0.95105654f
#define COS_144 -0.809017f
#define SIN_144 0.58778524f

typedef struct {
    float re, im;
} point;

AAR_INLINE point load(const float *z) {
    return (point){z[0], z[1]};
}

AAR_INLINE void store(float *z, point a) {
    z[0] = a.re;
    z[1] = a.im;
}

AAR_INLINE point plus(point a, point b) {
    return (point){a.re + b.re, a.im + b.im};
}

AAR_INLINE point minus(point a, point b) {
    return (point){a.re - b.re, a.im - b.im};
}

AAR_INLINE point scaled(float factor, point a) {
    return (point){aar_times(factor, a.re), aar_times(factor, a.im)};
}

AAR_INLINE point times(point a, point w) {
    return (point){aar_times(a.re, w.re) - aar_times(a.im, w.im), aar_times(a.re, w.im) + aar_times(a.im, w.re)};
}

AAR_INLINE float half_length(point a) {
    return 0.5f * aar_sqrt(aar_times(a.re, a.re) + aar_times(a.im, a.im));
}

AAR_INLINE void store_mirrored(float *first, float *second, point centre, point offset) {
    store(first, (point){centre.re + offset.im, centre.im - offset.re});
    store(second, (point){centre.re - offset.im, centre.im + offset.re});
}

/* A butterfly's points are `gap` floats apart. */
static inline void butterfly_2(float *z, int32_t gap, const float *w) {
    const point a = load(z), b = times(load(z + gap), load(w));
    store(z, plus(a, b));
    store(z + gap, minus(a, b));
}

static inline void butterfly_3(float *z, int32_t gap, const float *w) {
    const point a = load(z), b = times(load(z + gap), load(w)), c = times(load(z + 2 * gap), load(w + 2));
    const point both = plus(b, c);
    store(z, plus(a, both));
    store_mirrored(z + gap, z + 2 * gap, minus(a, scaled(0.5f, both)), scaled(SIN_60, minus(b, c)));
}

static inline void butterfly_4(float *z, int32_t gap, const float *w) {
    const point a = load(z), b = times(load(z + gap), load(w)), c = times(load(z + 2 * gap), load(w + 2));
    const point d = times(load(z + 3 * gap), load(w + 4)), even = plus(a, c), odd = plus(b, d);
    store(z, plus(even, odd));
    store(z + 2 * gap, minus(even, odd));
    store_mirrored(z + gap, z + 3 * gap, minus(a, c), minus(b, d));
}

static inline void butterfly_5(float *z, int32_t gap, const float *w) {
    const point a = load(z), b = times(load(z + gap), load(w)), c = times(load(z + 2 * gap), load(w + 2));
    const point d = times(load(z + 3 * gap), load(w + 4)), e = times(load(z + 4 * gap), load(w + 6));
    const point outer = plus(b, e), inner = plus(c, d), outer_gap = minus(b, e), inner_gap = minus(c, d);
    store(z, plus(plus(a, outer), inner));
    store_mirrored(z + gap, z + 4 * gap, plus(plus(a, scaled(COS_72, outer)), scaled(COS_144, inner)),
                   plus(scaled(SIN_72, outer_gap), scaled(SIN_144, inner_gap)));
    store_mirrored(z + 2 * gap, z + 3 * gap, plus(plus(a, scaled(COS_144, outer)), scaled(COS_72, inner)),
                   minus(scaled(SIN_144, outer_gap), scaled(SIN_72, inner_gap)));
}

/* Joins transforms of gap / 2 points, `radix` at a time. Returns the next pass's twiddles. */
AAR_INLINE const float *pass(float *z, const float *end, int32_t gap, const float *w, int32_t radix,
                             void (*butterfly)(float *, int32_t, const float *)) {
    for (float *first = z; first < z + gap; first += 2, w += 2 * (radix - 1)) {
        float twiddles[8]; /* a copy that stays in registers */
        AAR_UNROLL(8)
        for (int32_t i = 0; i < 2 * (radix - 1); i++) {
            twiddles[i] = w[i];
        }
        for (int32_t i = 0; i < end - first; i += radix * gap) {
            butterfly(first + i, gap, twiddles);
        }
    }
    return w;
}

/* Returns the twiddles that follow those of the passes. */
static const float *transform(const aar_fft *fft, float *z) {
    const float *w = fft->twiddles, *const end = z + 2 * fft->bins;
    const uint8_t *radix = fft->radices;
    for (int32_t gap = 2; gap < 2 * fft->bins; gap *= *radix++) {
        switch (*radix) {
        case 2:
            w = pass(z, end, gap, w, 2, butterfly_2);
            break;
        case 3:
            w = pass(z, end, gap, w, 3, butterfly_3);
            break;
        case 4:
            w = pass(z, end, gap, w, 4, butterfly_4);
            break;
        default:
            w = pass(z, end, gap, w, 5, butterfly_5);
        }
    }
    return w;
}

void aar_fft_magnitudes(const aar_fft *fft, float *z) {
    const int32_t bins = fft->bins;
    const float *w = transform(fft, z);
    for (float *up = z + 2, *down = z + 2 * bins - 2; up <= down; up += 2, down -= 2, w += 2) {
        const point low = load(up), high = load(down);
        const point even = {low.re + high.re, low.im - high.im};
        const point odd = times((point){low.im + high.im, high.re - low.re}, load(w));
        *up = half_length(plus(even, odd));
        *down = half_length(minus(even, odd));
    }
    const float last = fabsf(z[0] - z[1]);
    z[0] = 0;
    for (int32_t k = 1; k < bins; k++) {
        z[k] = z[2 * k];
    }
    z[bins] = last;
}
