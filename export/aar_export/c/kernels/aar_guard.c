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

/* Over `count` samples that lie `stride` apart: their sum, and that of their distances from one to the next. */
typedef struct {
    uint32_t sum, change;
} totals;

#if AAR_HELIUM
// clang-format off
#define EACH_FOUR(text) \
    "vidup.u32 q1, %[zero], #2\n vmul.i32 q1, q1, %[stride]\n wlstp.32 lr, %[count], 2f\n" \
    "1: vldrh.s32 q0, [%[x], q1]\n" text "add %[x], %[x], %[stride], lsl #3\n letp lr, 1b\n 2:"

AAR_INLINE totals total(const int16_t *x, int32_t count, int32_t stride) {
    register uint32_t sum __asm__("r12") = 0, zero __asm__("r2") = 0; /* these must be even registers */
    uint32_t change = 0;
    const int16_t *at = x;
    __asm__(EACH_FOUR("add %[zero], %[x], %[stride], lsl #1\n vldrh.s32 q2, [%[zero], q1]\n"
                      "vaddva.s32 %[sum], q2\n vabav.s32 %[change], q0, q2\n")
            : [sum] "+&r"(sum), [change] "+&r"(change), [x] "+&r"(at), [zero] "+&r"(zero)
            : [stride] "r"(stride), [count] "r"(count - 1) : "q0", "q1", "q2", "lr", "memory");
    return (totals){sum + (uint32_t)*x, change};
}

AAR_INLINE uint32_t deviation_from(int32_t mean, uint32_t excess, const int16_t *x, int32_t count, int32_t stride) {
    register uint32_t zero __asm__("r2") = 0;
    uint32_t deviation = 0;
    (void)excess;
    __asm__("vdup.32 q2, %[mean]\n" EACH_FOUR("vabav.s32 %[sum], q0, q2\n")
            : [sum] "+&r"(deviation), [x] "+&r"(x), [zero] "+&r"(zero)
            : [stride] "r"(stride), [count] "r"(count), [mean] "r"(mean) : "q0", "q1", "q2", "lr", "memory");
    return deviation;
}
// clang-format on
#else
/* |x| is twice its positive part less x, and the sum of x is known, so a distance needs no branch. */
AAR_INLINE uint32_t positive_part(int32_t x) {
    return (uint32_t)(x & ~(x >> 31));
}

AAR_INLINE totals total(const int16_t *x, int32_t count, int32_t stride) {
    uint32_t sum = 0, rises = 0;
    int32_t last = *x;
    AAR_UNROLL(2)
    for (int32_t i = 0; count; count--, i += stride) {
        rises += positive_part(x[i] - last);
        sum += (uint32_t)(last = x[i]);
    }
    return (totals){sum, 2 * rises - (uint32_t)(last - *x)};
}

/* `excess` is the sum of the samples less `mean`. */
AAR_INLINE uint32_t deviation_from(int32_t mean, uint32_t excess, const int16_t *x, int32_t count, int32_t stride) {
    uint32_t above = 0;
    AAR_UNROLL(2)
    for (int32_t i = 0; count; count--, i += stride) {
        above += positive_part(x[i] - mean);
    }
    return 2 * above - excess;
}
#endif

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
        const int32_t axis = params->axes[channel], sensor = axis == AAR_GUARD_GYROSCOPE;
        const totals found = total(window + channel, params->steps, channels);
        const int32_t mean = (int32_t)((found.sum + (steps << 15)) / steps) - (1 << 15); /* so that it rounds down */
        const uint32_t excess = found.sum - (uint32_t)mean * steps, change = found.change;
        const uint32_t deviation = deviation_from(mean, excess, window + channel, params->steps, channels);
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
