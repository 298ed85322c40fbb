#include "aar_feature_signals.h"

#include "aar_feature_math.h"
#include "aar_sort.h"

AAR_INLINE int16_t to_counts(float x) {
    return (int16_t)AAR_SATURATE(aar_round(x), 16);
}

static void summarise(aar_series *s) {
    int32_t sum = 0, lowest = INT16_MAX, highest = INT16_MIN;
    int64_t squares = 0;
    AAR_UNROLL(4)
    for (const int16_t *x = s->values, *end = x + s->steps; x < end; x++) {
        sum += *x;
        squares += (int64_t)*x * *x;
        lowest = aar_min(*x, lowest);
        highest = aar_max(*x, highest);
    }
    s->lowest = lowest;
    s->highest = highest;
    s->floor = sum / s->steps - (sum % s->steps < 0);
    s->fraction = aar_over((float)(sum - s->floor * s->steps), s->steps);
    s->energy = (float)squares;
}

static void copy_channel(aar_series *s, int32_t column) {
    const int32_t channels = s->params->channels;
    const int16_t *row = s->window;
    for (int16_t *value = s->values, *end = value + s->steps; value < end; value++, row += channels) {
        *value = row[column];
    }
    summarise(s);
}

void aar_signal_channel(aar_series *s) {
    copy_channel(s, s->stage->columns[0]);
}

/* Inlined, so that `formula` is. */
AAR_INLINE void derive(aar_series *s, float (*formula)(int32_t x, int32_t y, int32_t z, const float *weights)) {
    const int32_t channels = s->params->channels;
    const int32_t x = s->stage->columns[0], y = s->stage->columns[1], z = s->stage->columns[2];
    const float *const weights = s->rotation[s->stage->index];
    const int16_t *row = s->window;
    for (int16_t *value = s->values, *end = value + s->steps; value < end; value++, row += channels) {
        *value = to_counts(formula(row[x], row[y], row[z], weights));
    }
    summarise(s);
}

AAR_INLINE float length(int32_t x, int32_t y, int32_t z) {
    return aar_sqrt((float)((uint32_t)(x * x) + (uint32_t)(y * y) + (uint32_t)(z * z)));
}

/* atan2(y, x) in hundredths of a degree. */
static float angle(float y, float x) {
    const float rise = fabsf(y), run = fabsf(x);
    const float t = rise > run ? run / rise : aar_ratio(rise, run), square = t * t;
    float turn = aar_times(aar_times(119.37633f, square) - 487.77615f, square) + 1032.1319f;
    turn = aar_times(aar_times(aar_times(turn, square) - 1892.4767f, square) + 5728.81f, t);
    turn = rise > run ? 9000 - turn : turn;
    turn = x < 0 ? 18000 - turn : turn;
    return y < 0 ? -turn : turn;
}

static inline float norm(int32_t x, int32_t y, int32_t z, const float *weights) {
    (void)weights;
    return length(x, y, z);
}

static inline float pitch(int32_t x, int32_t y, int32_t z, const float *weights) {
    (void)weights;
    return angle((float)-x, length(0, y, z));
}

static inline float roll(int32_t x, int32_t y, int32_t z, const float *weights) {
    (void)x, (void)weights;
    return angle((float)y, (float)z);
}

static inline float rotated(int32_t x, int32_t y, int32_t z, const float *weights) {
    return aar_times(weights[0], (float)x) + aar_times(weights[1], (float)y) + aar_times(weights[2], (float)z);
}

void aar_signal_norm(aar_series *s) {
    derive(s, norm);
}

void aar_signal_pitch(aar_series *s) {
    derive(s, pitch);
}

void aar_signal_roll(aar_series *s) {
    derive(s, roll);
}

void aar_signal_rotated(aar_series *s) {
    derive(s, rotated);
}

static void set_rotation(aar_series *s, const int32_t posture[3]) {
    float x = (float)posture[0], y = (float)posture[1], z = (float)posture[2];
    const float level = aar_times(x, x) + aar_times(y, y);
    const float size = aar_sqrt(level + aar_times(z, z)), across = aar_sqrt(level);
    const float cosine = aar_ratio(x, across), sine = across == 0 ? 1 : y / across;
    x = aar_ratio(x, size);
    y = aar_ratio(y, size);
    z = size == 0 ? 1 : z / size;
    float(*const r)[3] = s->rotation;
    r[0][1] = r[1][0] = -(cosine * sine * (1 - z));
    r[0][0] = 1 - aar_times(cosine * cosine, (1 - z));
    r[1][1] = 1 - aar_times(sine * sine, (1 - z));
    r[0][2] = -x;
    r[1][2] = -y;
    r[2][0] = x;
    r[2][1] = y;
    r[2][2] = z;
}

static int32_t channel_sum(const aar_series *s, int32_t column) {
    int32_t sum = 0;
    for (int32_t t = 0; t < s->steps; t++) {
        sum += s->window[t * s->params->channels + column];
    }
    return sum;
}

void aar_posture_mean(aar_series *s) {
    int32_t posture[3];
    for (int32_t axis = 0; axis < 3; axis++) {
        posture[axis] = channel_sum(s, s->stage->columns[axis]);
    }
    set_rotation(s, posture);
}

void aar_posture_median(aar_series *s) {
    int32_t posture[3];
    for (int32_t axis = 0; axis < 3; axis++) {
        copy_channel(s, s->stage->columns[axis]);
        aar_sort(s->values, s->steps, s->lowest, s->highest, s->work);
        posture[axis] = aar_twice_median(s->work, s->steps);
    }
    set_rotation(s, posture);
}

void aar_high_pass(aar_series *s) {
    const int32_t channels = s->params->channels;
    const float smoothing = s->params->smoothing;
    int16_t *const filtered = s->values + s->params->filtered_offset / sizeof(int16_t);
    for (int32_t column = 0; column < channels; column++) {
        float baseline = aar_over((float)channel_sum(s, column), s->steps);
        for (int32_t i = column; i < s->steps * channels; i += channels) {
            const float excess = (float)s->window[i] - baseline;
            baseline += aar_times(smoothing, excess);
            filtered[i] = to_counts(excess);
        }
    }
    s->window = filtered;
}
