#include "aar_gravity.h"

typedef struct {
    float up[3];
    float mean[];
} posture;

typedef struct {
    float along, across[3], whole;
} parts;

AAR_INLINE float dot(const float *a, const float *b) {
    return aar_times(a[0], b[0]) + aar_times(a[1], b[1]) + aar_times(a[2], b[2]);
}

AAR_INLINE int32_t count(const int16_t *row, int32_t axis) {
    return axis < 0 ? 0 : row[axis];
}

static void find_posture(const aar_gravity_params *p, const int16_t *window, posture *found) {
    for (int32_t i = 0; i < 3 * p->sensors; i++) {
        int32_t total = 0;
        for (int32_t row = 0; row < p->rows; row++) {
            total += count(window + row * p->channels, p->axes[i]);
        }
        found->mean[i] = (float)total / (float)p->rows;
    }
    const float length = aar_sqrt(dot(found->mean, found->mean) + 1.0f);
    for (int32_t i = 0; i < 3; i++) {
        found->up[i] = found->mean[i] / length;
    }
}

/* Of the sensor whose first axis is `x`. */
AAR_INLINE parts split(const aar_gravity_params *p, const posture *held, const int16_t *row, int32_t x) {
    float movement[3];
    AAR_UNROLL(3)
    for (int32_t i = 0; i < 3; i++) {
        movement[i] = (float)count(row, p->axes[x + i]) - held->mean[x + i];
    }
    const float energy = dot(movement, movement), along = dot(movement, held->up);
    const float root = aar_sqrt(aar_sqrt(energy + p->noise_floor));
    parts found = {.along = along / root};
    AAR_UNROLL(3)
    for (int32_t i = 0; i < 3; i++) {
        found.across[i] = (movement[i] - aar_times(along, held->up[i])) / root;
    }
    found.whole = aar_sqrt(energy) / root;
    return found;
}

void aar_gravity_split(const aar_gravity_params *p, const int16_t *in, float *out, int32_t first, int32_t end,
                       void *state) {
    posture *const held = state;
    if (first == 0) {
        find_posture(p, in, held);
    }
    for (int32_t row = first; row < end; row++, in += p->channels) {
        const int16_t *const earlier = in - aar_min(row, p->lag) * p->channels;
        for (int32_t x = 0; x < 3 * p->sensors; x += 3) {
            const parts before = split(p, held, earlier, x), now = split(p, held, in, x);
            const float sway = dot(now.across, before.across);
            *out++ = now.along;
            *out++ = aar_sqrt(dot(now.across, now.across));
            *out++ = now.whole;
            *out++ = sway / aar_sqrt(fabsf(sway) + p->sway_floor);
        }
    }
}
