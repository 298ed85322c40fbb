/* ST's sensors on SPI: the first byte is a register's address, with its top bit set for a read. */
#ifndef ST_REGISTERS_H
#define ST_REGISTERS_H

#include "collar_board.h"

static inline void write_register(uint8_t address, uint8_t value) {
    uint8_t bytes[] = {address, value};
    board_transfer(BOARD_SENSOR, bytes, sizeof bytes, bytes, 0);
}

/* The values land after the first of `count` + 1 bytes. */
static inline void read_registers(uint8_t address, uint8_t *bytes, size_t count) {
    uint8_t command = 0x80 | address;
    board_transfer(BOARD_SENSOR, &command, 1, bytes, count + 1);
}

static inline uint8_t read_register(uint8_t address) {
    uint8_t bytes[2];
    read_registers(address, bytes, 1);
    return bytes[1];
}

#endif
