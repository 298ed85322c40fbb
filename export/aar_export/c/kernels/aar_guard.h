/*
 * Notices windows that a model cannot judge. A window's profile is eight small numbers:
 *
 *     0 to 2   the mean acceleration along x, y and z, 32 to 1 g
 *     3        the length of that mean, 32 to a doubling
 *     4        how much the accelerometer moves: its mean absolute deviation, 8 to a doubling
 *     5        how quickly: the mean absolute step from sample to sample over that deviation, 16 to a doubling
 *     6, 7     the same two of the gyroscope, at half the weight
 */
#ifndef AAR_GUARD_H
#define AAR_GUARD_H

#include "aar_math.h"

#define AAR_GUARD_GYROSCOPE 3

typedef struct {
    /* Each region is five numbers: flag, radius, first column, columns and centres. The centres follow, row by row. */
    const int16_t *regions;
    const int8_t *axes; /* of each channel: 0 to 2 for the accelerometer's, or AAR_GUARD_GYROSCOPE */
    int32_t region_count, steps, channels;
    int32_t frozen_sensor; /* whose stillness is odd: 0 for the accelerometer, 1 for the gyroscope, -1 for neither */
} aar_guard_params;

/* Bit f - 1 is set if the window is odd in the way of flag f. */
int32_t aar_guard(const aar_guard_params *params, const int16_t *window);

#endif
