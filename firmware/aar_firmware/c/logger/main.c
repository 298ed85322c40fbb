/* The logger application: it writes to flash the very samples that a collar would give a model, until that is full. */
#include <string.h>

#include "collar_board.h"
#include "console.h"
#include "log.h"
#include "sampler.h"
#include "sensing.h"

#define WATCHDOG_SECONDS 60

/* Windows are numbered from the start, lost ones too, so a number says when its samples were taken. */
static void record(uint32_t number, const int16_t *window) {
    const uint16_t centihertz = COLLAR_CENTIHERTZ;
    uint8_t body[sizeof number + sizeof centihertz + sizeof(int16_t[COLLAR_STEPS * COLLAR_CHANNELS])];
    memcpy(body, &number, sizeof number);
    memcpy(body + sizeof number, &centihertz, sizeof centihertz);
    memcpy(body + sizeof number + sizeof centihertz, window, sizeof(int16_t[COLLAR_STEPS * COLLAR_CHANNELS]));
    log_append(COLLAR_GYROSCOPE ? LOG_BOTH_SENSORS : LOG_ACCELEROMETER, body, sizeof body);
}

int main(void) {
    board_start_collar(WATCHDOG_SECONDS);
    sensing_start();
    log_start(false);
    for (uint32_t number = 0;;) {
        board_feed_watchdog();
        uint32_t next = sensing_poll();
        const int16_t *window;
        if (!sampler_take(&window)) {
            console_wait(next);
            continue;
        }
        if (window) {
            record(number, window);
        }
        number++;
    }
}
