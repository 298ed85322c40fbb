/* The collar application: sleep, drain the sensor, classify each window, and report each period. */
#include "aar_model.h"
#include "collar_board.h"
#include "console.h"
#include "log.h"
#include "radio.h"
#include "sampler.h"
#include "sensing.h"
#include "uplink.h"

#define WATCHDOG_SECONDS 60
#define SENDS_VECTORS (COLLAR_UPLINK == UPLINK_VECTOR)

/* A label comes AAR_DELAY windows late, so the vectors that go with labels wait here. */
static aar_answer answers[SENDS_VECTORS ? AAR_DELAY + 1 : 1];
static uint32_t taken, reported;

static aar_answer *answer_of(uint32_t window) {
    return &answers[window % (sizeof answers / sizeof *answers)];
}

/* Windows are reported in order, so each counts in the period in which it was recorded. */
static void report(int32_t outcome) {
    uplink_add(outcome, answer_of(reported++));
}

#if AAR_HAS_HEAD
static aar_state state;

static void report_decision(const aar_decision *decision) {
    report(decision->flag ? UPLINK_FLAGGED(decision->flag) : decision->label);
}

static void classify(const int16_t *window) {
    aar_decision decision;
    sensing_interrupt();
    bool whole = window && (!SENDS_VECTORS || aar_run(window, answer_of(taken)) >= 0);
    int32_t label = whole ? aar_step(&state, window, &decision) : AAR_ERROR_KERNEL;
    board_stop_interrupting();
    if (label == AAR_ERROR_KERNEL) { /* a lost window ends the sequence */
        while (aar_flush(&state, &decision) != AAR_PENDING) {
            report_decision(&decision);
        }
        report(UPLINK_LOST);
    } else if (label != AAR_PENDING) {
        report_decision(&decision);
    }
}
#else
static void classify(const int16_t *window) {
    sensing_interrupt();
    bool whole = window && aar_run(window, answer_of(taken)) >= 0;
    board_stop_interrupting();
    report(whole ? 0 : UPLINK_LOST);
}
#endif

int main(void) {
    board_start_collar(WATCHDOG_SECONDS);
    sensing_start();
    uplink_start(log_start(true).boot);
#if AAR_HAS_HEAD
    aar_reset(&state);
#endif
    for (;;) {
        board_feed_watchdog();
        uint32_t sensor_time = sensing_poll(), radio_time = radio_poll();
        const int16_t *window;
        if (sampler_take(&window)) {
            classify(window);
            taken++;
        } else {
            console_wait((int32_t)(radio_time - sensor_time) < 0 ? radio_time : sensor_time);
        }
    }
}
