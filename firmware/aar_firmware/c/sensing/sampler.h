/* Turns the sensor's samples into windows of the model's rate, channels and counts, and queues them. */
#ifndef SAMPLER_H
#define SAMPLER_H

#include <stdbool.h>
#include <stdint.h>

#include "sensor.h"

/*
 * Takes `count` samples that came at the given rate. It may interrupt whoever takes the windows.
 *
 * NULL stands for samples that were lost, and loses each window that needs one. Time goes on all the same.
 */
void sampler_push(const sensor_sample *samples, uint32_t count, uint32_t millihertz);

/* False if no window waits. Otherwise `window` holds until the next call, or is NULL for one that was lost. */
bool sampler_take(const int16_t **window);

#endif
