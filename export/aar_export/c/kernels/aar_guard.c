#include "aar_guard.h"

#include <stdbool.h>

#define QUIET 4 /* counts added to a mean deviation, so that sensors of unlike noise look alike at rest */

/* 16 log2(x) for x from 16 up, in straight lines between the powers of two. */
static int32_t log2_sixteenths(uint32_t x) {
    int32_t sixteenths = 48;
    for (; x >= 32; x >>= 1) {
        sixteenths += 16;
    }
    return sixteenths + (int32_t)x;
}

AAR_INLINE uint32_t distance(int32_t a, int32_t b) {
    return (uint32_t)(a > b ? a - b : b - a);
}

static bool within(const int16_t *centre, int32_t centres, const int32_t *profile, int32_t columns, uint32_t radius) {
    for (; centres; centres--, centre += columns) {
        uint32_t sum = 0;
        for (int32_t i = 0; i < columns && sum <= radius; i++) {
            sum += distance(profile[i], centre[i]);
        }
        if (sum <= radius) {
            return true;
        }
    }
    return false;
}

int32_t aar_guard(const aar_guard_params *params, const int16_t *window) {
    const int32_t channels = params->channels;
    const uint32_t steps = (uint32_t)params->steps;
    int32_t profile[8];
    uint32_t gravity = 16, deviations[2] = {16, 16}, changes[2] = {16, 16}, moved[2] = {0, 0};
    profile[0] = profile[1] = profile[2] = 0;
    for (int32_t channel = 0; channel < channels; channel++) {
        const int32_t axis = params->axes[channel], sensor = axis == AAR_GUARD_GYROSCOPE,
                      end = params->steps * channels;
        uint32_t sum = steps << 15, change = 0, deviation = 0; /* so that the sum is never negative */
        for (int32_t i = channel, last = window[channel]; i < end; last = window[i], i += channels) {
            sum += (uint32_t)window[i];
            change += distance(window[i], last);
        }
        const int32_t mean = (int32_t)(sum / steps) - (1 << 15);
        for (int32_t i = channel; i < end; i += channels) {
            deviation += distance(window[i], mean);
        }
        deviations[sensor] += deviation / steps + QUIET;
        changes[sensor] += change / steps + QUIET;
        moved[sensor] |= change;
        if (!sensor) {
            profile[axis] = mean >> 6;
            gravity += (uint32_t)((mean >> 2) * (mean >> 2));
        }
    }
    profile[3] = log2_sixteenths(gravity);
    for (int32_t sensor = 0; sensor < 2; sensor++) {
        const int32_t deviation = log2_sixteenths(deviations[sensor]);
        profile[4 + 2 * sensor] = deviation >> (1 + sensor);
        profile[5 + 2 * sensor] = (log2_sixteenths(changes[sensor]) - deviation) >> sensor;
    }

    int32_t odd = params->frozen_sensor >= 0 && !moved[params->frozen_sensor];
    const int16_t *region = params->regions;
    for (int32_t i = 0; i < params->region_count; i++, region += 5 + region[3] * region[4]) {
        odd |= !within(region + 5, region[4], profile + region[2], region[3], (uint32_t)region[1]) << (region[0] - 1);
    }
    return odd;
}
