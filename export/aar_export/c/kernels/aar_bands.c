#include "aar_bands.h"

#include "aar_copy.h"

enum { UNIT = 512, NOISE = 4, LEVEL_OFFSET = 288 };
enum { RAMP_STRENGTH = 8 * 74, CONSTANT_STRENGTH = 64 };

/* One sensor's three signals, as they are split. Each array has the margin that aar_rows.h asks for. */
typedef struct {
    const aar_bands_params *params;
    const int16_t *window;
    int32_t rows, bands;
    int16_t *slow[3];  /* what the octaves so far have left; these have a margin in front, too */
    int16_t *band[3];  /* the band in hand, scaled to fill int8 */
    int16_t *spare[2]; /* signals made from it */
    int32_t span, floor;
    int32_t frame[3][3]; /* up, and two directions across */
} work;

/* Rounds down, as the reference does. The divisor is positive. */
AAR_NOT_INLINE int32_t over(int32_t x, int32_t divisor) {
    const uint32_t sign = (uint32_t)(x >> 31);
    return (int32_t)((((uint32_t)x ^ sign) / (uint32_t)divisor) ^ sign);
}

/* Of a value below 2^24. */
AAR_NOT_INLINE int32_t root(int32_t x) {
    int32_t result = 0;
#if AAR_DSP
    if (x) { /* Newton's method, from above */
        int32_t next = 1 << ((33 - __builtin_clz((uint32_t)x)) >> 1);
        do {
            result = next;
            next = (result + x / result) >> 1;
        } while (next < result);
    }
#else
    for (int32_t bit = 1 << 11; bit; bit >>= 1) {
        result += (result + bit) * (result + bit) <= x ? bit : 0;
    }
#endif
    return result;
}

/* 16 log2(x), drawn straight between powers of two. */
AAR_NOT_INLINE int32_t logarithm(int32_t x) {
    int32_t power = 0;
#if AAR_DSP
    power = 31 - __builtin_clz((uint32_t)x);
#else
    while (x >> (power + 1)) {
        power++;
    }
#endif
    return 16 * (power - 1) + (x * 16 >> power);
}

AAR_INLINE int8_t stored(int32_t x) {
    return (int8_t)AAR_SATURATE(x, 8);
}

AAR_NOT_INLINE int8_t cosine(int32_t product, int32_t one, int32_t other) {
    return stored(over(product * 128, one * other >> 6));
}

AAR_NOT_INLINE int8_t length(int32_t x, int32_t y) {
    return stored(root(x * x + y * y));
}

AAR_NOT_INLINE int32_t mean(const work *w, const int16_t *a, const int16_t *b) {
    return over(aar_rows_dot(a, b, w->rows), w->rows);
}

/* Of the band's three signals, in the order of aar_rows_products. */
AAR_NOT_INLINE void mean_products(const work *w, int32_t *means) {
    aar_rows_products(w->band, w->rows, means);
    for (int i = 0; i < 6; i++) {
        means[i] = over(means[i], w->rows);
    }
}

AAR_INLINE int32_t strength(int32_t power) {
    return root(power * 64);
}

/* One axis of the window, averaged into rows, less its mean, which is returned. */
AAR_NOT_INLINE int32_t load_axis(const work *w, int32_t channel, int16_t *out) {
    const int32_t pool = w->params->pool, channels = w->params->channels, rows = w->rows;
    const int16_t *in = w->window + aar_max(channel, 0);
    if (channel < 0) {
        aar_rows_scale(out, 0, rows);
    } else if (pool == 1) {
        aar_rows_gather(out, in, channels, rows);
    } else {
        for (int32_t row = 0, at = 0; row < rows; row++) {
            int32_t sum = 0;
            for (int32_t i = 0; i < pool; i++, at += channels) {
                sum += AAR_SATURATE((int32_t)in[at], AAR_SAMPLE_BITS);
            }
            out[row] = (int16_t)over(sum, pool);
        }
    }
    const int32_t centre = over(aar_rows_sum(out, rows), rows);
    aar_rows_centre(out, centre, rows);
    return centre;
}

/* Rows of the reflection that takes z to up. */
static void find_frame(int32_t (*frame)[3], const int32_t *gravity) {
    const int32_t side = gravity[2] < 0 ? -1 : 1;
    int32_t *const up = frame[0], peak = 0, squares = 0;
    for (int i = 0; i < 3; i++) {
        up[i] = gravity[i] + (i == 2 ? side : 0);
        peak = aar_max(peak, up[i] < 0 ? -up[i] : up[i]);
    }
    for (int i = 0; i < 3; i++) {
        up[i] = over(up[i] * UNIT, peak);
        squares += up[i] * up[i];
    }
    const int32_t size = root(squares);
    for (int i = 0; i < 3; i++) {
        up[i] = over(up[i] * UNIT, size);
    }
    for (int i = 0; i < 2; i++) {
        for (int j = 0; j < 2; j++) {
            frame[1 + i][j] = over(up[i] * up[j], up[2] * side + UNIT) - (i == j ? UNIT : 0);
        }
        frame[1 + i][2] = up[i] * side;
    }
}

/* A sensor's movement, as it lies or turned so that up is first. The accelerometer also gives the frame. */
AAR_NOT_INLINE void load(work *w, int32_t sensor, int turned, int16_t *const *out) {
    int32_t means[3];
    for (int i = 0; i < 3; i++) {
        means[i] = load_axis(w, w->params->axes[3 * sensor + i], out[i]);
    }
    if (sensor == 0) {
        find_frame(w->frame, means);
    }
    if (turned) {
        aar_rows_turn(out, w->frame, w->rows);
    }
}

/* Band `index` into w->band. They must be taken in order. */
static void next_band(work *w, int32_t sensor, int turned, int32_t index) {
    const int32_t rows = w->rows, octaves = w->params->octaves;
    int32_t peak = 0;
    if (index == 0 || index > octaves) {
        load(w, sensor, turned, index ? w->band : w->slow);
    }
    for (int axis = 0; axis < 3; axis++) {
        int16_t *const slow = w->slow[axis], *const band = w->band[axis];
        if (index < octaves) {
            const int32_t gap = 1 << index;
            for (int32_t i = 0; i < gap; i++) {
                slow[-1 - i] = slow[0], slow[rows + i] = slow[rows - 1];
            }
            aar_rows_detail(band, slow, gap, rows);
            memset(slow + rows, 0, AAR_ROWS_MARGIN * sizeof *slow);
            aar_rows_subtract(slow, band, rows);
        } else if (index == octaves) {
            aar_copy(band, slow, rows * (int32_t)sizeof *band);
        } else {
            aar_rows_subtract(band, slow, rows);
        }
        peak = aar_max(peak, aar_rows_peak(band, rows));
    }
    w->span = peak + 4 * NOISE;
    const int32_t gain = over(127 << 16, w->span), noise = gain * NOISE >> 16;
    w->floor = noise * noise + 1;
    for (int axis = 0; axis < 3; axis++) {
        aar_rows_scale(w->band[axis], gain, rows);
    }
}

/* A straight rise from -127 to about 127, in the first spare signal. */
AAR_NOT_INLINE void draw_ramp(const work *w) {
    const int32_t step = over(254 << 8, w->rows - 1);
    int32_t height = -127 * 256;
    for (int16_t *row = w->spare[0], *const end = row + w->rows; row != end; row += 2, height += 2 * step) {
        row[0] = (int16_t)(height >> 8), row[1] = (int16_t)((height + step) >> 8);
    }
}

AAR_NOT_INLINE int8_t trend(const work *w, const int16_t *signal, int32_t its_strength) {
    return cosine(mean(w, signal, w->spare[0]), its_strength, RAMP_STRENGTH);
}

/* `out` is [9][bands], then [2][lags], then three trends. */
static void along_and_across(const work *w, int32_t index, int8_t *out) {
    const int16_t *const v = w->band[0], *const a = w->band[1], *const b = w->band[2];
    int16_t *const size = w->spare[0], *const sway = w->spare[1];
    const int32_t rows = w->rows, bands = w->bands, lags = w->params->lag_count;
    aar_rows_magnitude(size, v, rows);
    aar_rows_energy(sway, a, b, NULL, rows);
    enum { VV, AA, BB, VA, AB, BV };
    int32_t means[6];
    mean_products(w, means);
    const int32_t aa = means[AA], bb = means[BB], offset = logarithm(w->span) - LEVEL_OFFSET;
    const int32_t along = strength(means[VV] + w->floor), across = strength(aa + bb + w->floor);
    const int32_t swaying = strength(mean(w, sway, sway) + 1);
    int8_t *const own = out + index, *const echoes = out + 9 * bands, *const trends = echoes + 2 * lags;
    own[0] = stored(logarithm(along) + offset);
    own[bands] = stored(logarithm(across) + offset);
    own[2 * bands] = length(cosine(aa - bb, across, across), cosine(2 * means[AB], across, across));
    own[3 * bands] = length(cosine(means[VA], along, across), cosine(means[BV], along, across));
    own[4 * bands] = cosine(mean(w, v, size), along, along);
    own[5 * bands] = cosine(mean(w, v, sway), along, swaying);
    own[6 * bands] = cosine(mean(w, size, sway), along, swaying);
    own[7 * bands] = cosine(over(8 * aar_rows_sum(size, rows), rows), along, CONSTANT_STRENGTH);
    own[8 * bands] = cosine(over(8 * aar_rows_sum(sway, rows), rows), swaying, CONSTANT_STRENGTH);
    if (index == bands - 2) {
        draw_ramp(w);
        trends[0] = trend(w, v, along);
        trends[1] = length(trend(w, a, across), trend(w, b, across));
    } else if (index == bands - 1) {
        draw_ramp(w);
        trends[2] = trend(w, sway, swaying);
        for (int32_t i = 0; i < lags; i++) {
            int32_t products[3];
            for (int axis = 0; axis < 3; axis++) {
                const int32_t lag = w->params->lags[i];
                products[axis] = over(aar_rows_dot(w->band[axis], w->band[axis] + lag, rows - lag), rows);
            }
            echoes[i] = cosine(products[0], along, along);
            echoes[lags + i] = cosine(products[1] + products[2], across, across);
        }
    }
}

/* `out` is [9][bands], then three trends. */
static void by_axis(const work *w, int32_t index, int8_t *out) {
    int16_t *const *const axes = w->band, *const effort = w->spare[1];
    const int32_t bands = w->bands;
    aar_rows_energy(effort, axes[0], axes[1], axes[2], w->rows);
    const int32_t efforts = strength(mean(w, effort, effort) + 1);
    int32_t strengths[3], means[6];
    mean_products(w, means);
    for (int i = 0; i < 3; i++) {
        strengths[i] = strength(means[i] + w->floor);
    }
    if (index == bands - 2) {
        draw_ramp(w);
    }
    for (int i = 0; i < 3; i++) {
        const int next = i == 2 ? 0 : i + 1;
        int8_t *const own = out + i * bands + index;
        own[0] = stored(2 * (logarithm(strengths[i]) - logarithm(strengths[next])));
        own[3 * bands] = cosine(means[3 + i], strengths[i], strengths[next]);
        own[6 * bands] = cosine(mean(w, axes[i], effort), strengths[i], efforts);
        if (index == bands - 2) {
            out[9 * bands + i] = trend(w, axes[i], strengths[i]);
        }
    }
}

void aar_bands(const aar_bands_params *params, const int16_t *window, int8_t *out, void *scratch) {
    work w;
    w.params = params, w.window = window, w.rows = params->rows, w.bands = params->octaves + 2;
    int16_t *next = scratch;
    for (int i = 0; i < 8; i++) {
        next += i < 3 ? AAR_ROWS_MARGIN : 0;
        *(i < 3 ? &w.slow[i] : i < 6 ? &w.band[i - 3] : &w.spare[i - 6]) = next;
        memset(next + w.rows, 0, AAR_ROWS_MARGIN * sizeof *next);
        next += w.rows + AAR_ROWS_MARGIN;
    }
    for (int32_t pass = 0; pass < params->sensors + params->posture; pass++) {
        const int turned = pass < params->sensors;
        for (int32_t index = 0; index < w.bands; index++) {
            next_band(&w, turned ? pass : 0, turned, index);
            (turned ? along_and_across : by_axis)(&w, index, out);
        }
        out += 9 * w.bands + 3 + (turned ? 2 * params->lag_count : 0);
    }
    for (int i = 0; i < 3 * params->posture; i++) {
        out[i] = stored(w.frame[0][i] >> 2);
    }
}
