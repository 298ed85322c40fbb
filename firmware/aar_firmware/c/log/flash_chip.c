#include "flash_chip.h"

#include <string.h>

#include "collar_board.h"
#include "sensing.h"

enum { PAGE_PROGRAM = 0x02, READ = 0x03, READ_STATUS = 0x05, WRITE_ENABLE = 0x06, SECTOR_ERASE = 0x20 };
enum { READ_ID = 0x9F, RELEASE_POWER_DOWN = 0xAB, DEEP_POWER_DOWN = 0xB9 };
enum { WRITE_IN_PROGRESS = 0x01, PAGE_BYTES = 256, COMMAND_BYTES = 4, LOG2_OF_SIZE = 23 };
enum { PAUSE = 4, MAX_PAUSES = 250 }; /* a page takes 3 ms and a sector 58 ms, typically; this is a second */

static uint8_t buffer[COMMAND_BYTES + FLASH_MAX_READ];

/* The answer starts at buffer[1]. */
static void command(uint8_t code, size_t answer_bytes) {
    board_transfer(BOARD_FLASH, &code, 1, buffer, 1 + answer_bytes);
}

static void put_command(uint8_t *bytes, uint8_t code, uint32_t address) {
    memcpy(bytes, (uint8_t[COMMAND_BYTES]){code, address >> 16, address >> 8, address}, COMMAND_BYTES);
}

static bool finishes(void) {
    for (int pauses = 0; pauses < MAX_PAUSES; pauses++) {
        sensing_sleep(PAUSE);
        command(READ_STATUS, 1);
        if (!(buffer[1] & WRITE_IN_PROGRESS) || buffer[1] == 0xFF) {
            return buffer[1] != 0xFF; /* which is what the bus reads with no chip */
        }
    }
    return false;
}

/* It needs 35 microseconds, and after a reset of the core it may still be erasing. */
bool flash_wake(void) {
    command(RELEASE_POWER_DOWN, 0);
    if (!finishes()) {
        return false;
    }
    command(READ_ID, 3);
    return buffer[3] >= LOG2_OF_SIZE && buffer[3] != 0xFF;
}

/* It must stay down for some microseconds before it is woken. */
void flash_power_down(void) {
    command(DEEP_POWER_DOWN, 0);
    sensing_sleep(PAUSE);
}

const uint8_t *flash_read(uint32_t address, size_t count) {
    uint8_t sent[COMMAND_BYTES];
    put_command(sent, READ, address);
    board_transfer(BOARD_FLASH, sent, sizeof sent, buffer, sizeof sent + count);
    return buffer + sizeof sent;
}

static bool change(uint8_t code, uint32_t address, const void *bytes, size_t count) {
    command(WRITE_ENABLE, 0);
    put_command(buffer, code, address);
    memcpy(buffer + COMMAND_BYTES, bytes, count);
    board_transfer(BOARD_FLASH, buffer, COMMAND_BYTES + count, buffer, 0);
    return finishes();
}

bool flash_erase_sector(uint32_t address) {
    return change(SECTOR_ERASE, address, "", 0);
}

/* A write that ran past the end of a page would wrap round to its start. */
bool flash_write(uint32_t address, const void *bytes, size_t count) {
    for (size_t done = 0, part; done < count; done += part) {
        part = PAGE_BYTES - (address + done) % PAGE_BYTES;
        part = part < count - done ? part : count - done;
        if (!change(PAGE_PROGRAM, address + done, (const uint8_t *)bytes + done, part)) {
            return false;
        }
    }
    return true;
}
