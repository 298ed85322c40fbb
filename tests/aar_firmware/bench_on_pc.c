/* A board whose UART is standard input and output, and a meter that measures nothing. */
#include <stdio.h>
#include <stdlib.h>

#include "board.h"
#include "meter.h"

const char flash_used[1], static_ram_used[1];

uint8_t board_read(void) {
    int byte = getchar();
    if (byte == EOF) {
        exit(0);
    }
    return byte;
}

void board_write(const uint8_t *bytes, size_t count) {
    fwrite(bytes, 1, count, stdout);
}

meter_reading meter_run(const int16_t *window, aar_answer *answer) {
    return (meter_reading){aar_run(window, answer), 0, 0};
}

meter_reading meter_step(aar_state *state, const int16_t *window, aar_decision *decision) {
    return (meter_reading){aar_step(state, window, decision), 0, 0};
}

meter_reading meter_flush(aar_state *state, aar_decision *decision) {
    return (meter_reading){aar_flush(state, decision), 0, 0};
}

meter_calibration meter_calibrate(void) {
    return (meter_calibration){0, 0, 0};
}

uint32_t meter_peak_stack(void) {
    return 0;
}
