/* A polyphase low-pass filter in integers, so that a PC gets the same counts from the same samples. */
#include "sampler.h"

#include <stddef.h>

#define ONE ((int64_t)1 << 32) /* sensor sample */

static const int16_t taps[COLLAR_PHASES][COLLAR_TAPS] = COLLAR_FILTER;
static const uint8_t axes[COLLAR_CHANNELS] = COLLAR_AXES;
static const int32_t gains[COLLAR_CHANNELS] = COLLAR_GAINS;

/* Each sample is kept twice, so that the last COLLAR_TAPS of a channel always lie in a row, from `oldest`. */
static int16_t history[COLLAR_CHANNELS][2 * COLLAR_TAPS];
static uint32_t oldest;
static uint32_t sound; /* samples since the last lost one, up to COLLAR_TAPS */

/* The whole part of `due` counts the samples until the next output, and the fraction picks its row of taps. */
static int64_t due = COLLAR_TAPS * ONE;

/* Window n is made in slot n % COLLAR_QUEUE, which says n + 1 once it is whole. A lost window needs no slot. */
static struct {
    uint32_t holds;
    int16_t counts[COLLAR_STEPS * COLLAR_CHANNELS];
} queue[COLLAR_QUEUE];
static uint32_t made, taken, filled;
static bool spoiled;

static int16_t filter(const int16_t *samples, const int16_t *row, int32_t gain) {
    int32_t sum = 0; /* the taps' magnitudes add up to less than 2^16 */
#pragma GCC unroll 8
    for (int tap = 0; tap < COLLAR_TAPS; tap++) {
        sum += samples[tap] * row[tap];
    }
    int32_t counts = ((int64_t)sum * gain + ((int64_t)1 << (COLLAR_SHIFT - 1))) >> COLLAR_SHIFT;
    return counts > INT16_MAX ? INT16_MAX : counts < INT16_MIN ? INT16_MIN : counts;
}

static void remember(const sensor_sample *sample) {
    for (int channel = 0; sample && channel < COLLAR_CHANNELS; channel++) {
        history[channel][oldest] = history[channel][oldest + COLLAR_TAPS] = sample->axes[axes[channel]];
    }
    oldest = oldest + 1 < COLLAR_TAPS ? oldest + 1 : 0;
    sound = sample ? sound + (sound < COLLAR_TAPS) : 0;
}

static void output(const int16_t *row) {
    bool no_room = made - taken >= COLLAR_QUEUE - 1; /* the window that was taken last is still in use */
    spoiled |= no_room || sound < COLLAR_TAPS;
    int16_t *counts = queue[made % COLLAR_QUEUE].counts + filled * COLLAR_CHANNELS;
    for (int channel = 0; !spoiled && channel < COLLAR_CHANNELS; channel++) {
        counts[channel] = filter(history[channel] + oldest, row, gains[channel]);
    }
    if (++filled == COLLAR_STEPS) {
        if (!spoiled) {
            queue[made % COLLAR_QUEUE].holds = made + 1;
        }
        made++;
        filled = spoiled = 0;
    }
}

void sampler_push(const sensor_sample *samples, uint32_t count, uint32_t millihertz) {
    int64_t step = millihertz * COLLAR_STEP_PER_MILLIHERTZ;
    for (uint32_t index = 0; index < count; index++) {
        remember(samples ? samples + index : NULL);
        due -= ONE;
        if (due < ONE) { /* the sensor is always the faster, so no sample gives two outputs */
            output(taps[(uint64_t)due * COLLAR_PHASES >> 32]);
            due += step;
        }
    }
}

bool sampler_take(const int16_t **window) {
    if (taken == made) {
        return false;
    }
    *window = queue[taken % COLLAR_QUEUE].holds == taken + 1 ? queue[taken % COLLAR_QUEUE].counts : NULL;
    taken++;
    return true;
}
