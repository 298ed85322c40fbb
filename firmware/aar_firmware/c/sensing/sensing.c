#include "sensing.h"

#include "collar_board.h"
#include "sampler.h"

#define DRAIN_INTERVAL (COLLAR_DRAIN_MS * BOARD_TIME_HZ / 1000)
#define MILLITICKS_A_SECOND ((int64_t)1000 * BOARD_TIME_HZ)
#define RATE_MEMORY (600 * BOARD_TIME_HZ)
#define CATCH_UP_TIME (32 * BOARD_TIME_HZ)
#define FINE 1024 /* parts of a tick, and of a sample */

static bool running;
static uint32_t covered; /* the time up to which every sample has been taken, or counted as lost */
static uint64_t covered_ticks;

/*
 * A sensor's own clock can be 10% off, and drifts with the temperature. So its rate is measured: the samples of the
 * last RATE_MEMORY or so, over their time. `ahead` is how far the time that the samples have been given has run past
 * the crystal's. The rate that the sampler gets is bent to take that back, so the error never adds up.
 */
static uint32_t seen_ticks, seen_parts, measured = COLLAR_SENSOR_MILLIHERTZ;
static int32_t ahead;

static void forget_half(void) {
    seen_ticks /= 2;
    seen_parts /= 2;
}

static void measure(uint32_t count, uint32_t ticks) {
    seen_ticks += ticks;
    seen_parts += count * FINE;
    measured = seen_parts * (MILLITICKS_A_SECOND / FINE) / seen_ticks;
    if (seen_ticks > RATE_MEMORY) {
        forget_half();
    }
}

static void pass_on(const sensor_sample *samples, uint32_t count, uint32_t ticks, uint32_t millihertz) {
    ahead += count * MILLITICKS_A_SECOND * FINE / millihertz - (int64_t)ticks * FINE;
    covered += ticks;
    covered_ticks += ticks;
    sampler_push(samples, count, millihertz);
}

/*
 * A sensor that has stalled for part of the time has too few samples, and no flag to say so. If it keeps giving fewer
 * than usual, the measure was wrong, and is soon forgotten.
 */
static bool is_plausible(int32_t count, uint32_t ticks) {
    int32_t nominal = (int64_t)ticks * COLLAR_SENSOR_MILLIHERTZ / MILLITICKS_A_SECOND;
    int32_t usual = seen_ticks > 4 * DRAIN_INTERVAL ? (int64_t)ticks * measured / MILLITICKS_A_SECOND : 0;
    if (count < nominal - nominal / 5 - 2 || count > nominal + nominal / 4 + 2) {
        return false;
    }
    if (count < usual - usual / 16 - 2) {
        forget_half();
        return false;
    }
    return true;
}

static uint32_t drain_if_due(void) {
    if (running && board_is_due(covered + DRAIN_INTERVAL)) {
        const sensor_sample *samples;
        uint32_t ticks = board_time() - covered;
        int32_t count = sensor_drain(&samples);
        running = count > 0 && is_plausible(count, ticks);
        if (running) {
            measure(count, ticks);
            pass_on(samples, count, ticks, measured + (int64_t)measured * ahead / (CATCH_UP_TIME * FINE));
        }
    }
    return (running ? covered : board_time()) + DRAIN_INTERVAL;
}

/* The crystal says how many samples are missing, so later windows keep their place in time. */
static void restart(void) {
    running = sensor_start();
    uint32_t ticks = board_time() - covered;
    int64_t missing = ((int64_t)ticks * FINE - ahead) * measured / (MILLITICKS_A_SECOND * FINE);
    pass_on(NULL, missing > 0 ? missing : 1, ticks, measured);
}

void sensing_start(void) {
    running = sensor_start();
    covered = board_time();
}

uint32_t sensing_poll(void) {
    drain_if_due();
    if (!running && board_is_due(covered + DRAIN_INTERVAL)) {
        restart();
    }
    return covered + DRAIN_INTERVAL;
}

void sensing_sleep(uint32_t ticks) {
    board_sleep_until(board_time() + ticks);
    drain_if_due();
}

void sensing_interrupt(void) {
    board_interrupt_at(covered + DRAIN_INTERVAL, drain_if_due);
}

bool sensing_is_running(void) {
    return running;
}

int64_t sensing_milliseconds(void) {
    return (int64_t)(covered_ticks + (board_time() - covered)) * 1000 / BOARD_TIME_HZ - COLLAR_LEAD_MS;
}
