/* What an application needs of a board. Each board is one file in boards/. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

/* Optional: the first thing after reset, for a chip whose RAM is not yet safe to write. It must be NAKED. */
void board_power(void);

/* Starts the clocks, the caches, the UART (8N1) and the counter. */
void board_start(void);

/* Waits for a byte from the UART. Bytes that came while nobody was waiting may be lost. */
uint8_t board_read(void);

/* Returns when the UART has taken the last byte. `bytes` may be in flash. */
void board_write(const uint8_t *bytes, size_t count);

/* A counter that wraps at 2^32: cycles on silicon, and a multiple of instructions in an emulator. */
uint32_t board_ticks(void);

#endif
