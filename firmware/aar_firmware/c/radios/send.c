/* With no radio, an uplink is a frame on the UART, which aar-host listen reads. Put your own radio here. */
#include "collar_board.h"
#include "frame.h"
#include "radio.h"

/* The sensor's FIFO fills meanwhile: a radio that blocks for longer than COLLAR_DRAIN_MS may cost windows. */
void collar_send(const uint8_t *payload, size_t length) {
    frame_send(FRAME_UPLINK, 0, payload, length);
}

bool radio_is_behind(void) {
    return false;
}

uint32_t radio_poll(void) {
    return board_time() + 3600 * BOARD_TIME_HZ;
}
