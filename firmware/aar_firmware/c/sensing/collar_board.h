/* What the collar and the logger need of a board, besides board.h. */
#ifndef COLLAR_BOARD_H
#define COLLAR_BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BOARD_TIME_HZ 1024

/* Starts the watchdog, the clock and the buses, and turns off the RAM that the firmware does not use. */
void board_start_collar(uint32_t watchdog_seconds);

void board_feed_watchdog(void);

uint8_t board_random_byte(void);

/* Time in 1 / BOARD_TIME_HZ seconds, wrapping at 2^32. Call it at least once an hour. */
uint32_t board_time(void);

/* Whether `time` has passed, or is too near for the clock to wake the core at it. */
static inline bool board_is_due(uint32_t time) {
    return (int32_t)(time - board_time()) <= 2;
}

/* In the deepest sleep that keeps RAM and the clock. */
void board_sleep_until(uint32_t time);

/*
 * Until board_stop_interrupting, `work` interrupts the caller at `time`, and again at each time that it returns.
 * It may make transfers, and may not sleep. The caller may not use the board meanwhile.
 */
void board_interrupt_at(uint32_t time, uint32_t (*work)(void));
void board_stop_interrupting(void);

typedef enum { BOARD_SENSOR, BOARD_FLASH } board_chip;

/* One SPI transfer with `chip` selected. Both buffers start at its first byte, and are in RAM. */
void board_transfer(board_chip chip, const uint8_t *sent, size_t sent_count, uint8_t *received, size_t received_count);

/*
 * Sends to the modem and keeps what it answers, in the background, until board_modem_end. That turns its UART off, and
 * returns the length of the answer. Both buffers are in RAM.
 */
void board_modem_begin(const char *sent, size_t sent_count, char *received, size_t room);
size_t board_modem_end(void);

/* Whether a PC has sent anything since the last call. That is noticed with the UART off, so those bytes are lost. */
bool board_host_called(void);

/* A byte from the PC, or -1 at `time`. The UART then stays on until board_stop_reading. */
int board_read_until(uint32_t time);
void board_stop_reading(void);

#endif
