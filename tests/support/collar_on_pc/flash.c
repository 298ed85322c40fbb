/* A NOR flash chip in the file FLASH. The power fails at its CUT_AT-th change: a byte written, or a sector erased. */
#include <stdlib.h>
#include <string.h>

#include "world.h"

static uint8_t *cells;
static bool awake = true, write_enabled;
static double busy_until;
static long changes_left;

bool flash_is_awake(void) {
    return awake && !faulty("no_flash") && cells;
}

/* A change that is cut short has moved only some of its bits. */
static void change(uint32_t address, const uint8_t *bytes, size_t count) {
    for (size_t index = 0; index < count; index++) {
        uint8_t *cell = cells + (address & ~0xFFu) + ((address + index) & 0xFF);
        if (!changes_left--) {
            *cell &= bytes[index] | 0x55;
            lose_power();
        }
        *cell &= bytes[index];
    }
    busy_until = now + 0.0032;
}

static void erase(uint8_t *sector) {
    if (!changes_left--) {
        for (int index = 0; index < 4096; index++) {
            sector[index] |= rand();
        }
        lose_power();
    }
    memset(sector, 0xFF, 4096);
    busy_until = now + 0.24;
}

void flash_transfer(const uint8_t *sent, size_t sent_count, uint8_t *received, size_t received_count) {
    if (!cells) {
        cells = mapped("FLASH", &(size_t){0});
        changes_left = setting("CUT_AT", -1);
    }
    uint32_t address = sent_count >= 4 ? sent[1] << 16 | sent[2] << 8 | sent[3] : 0;
    if (!awake) {
        awake = true;
    } else if (sent[0] == 0x05) {
        received[1] = now < busy_until;
    } else if (now < busy_until) {
        abort();
    } else if (sent[0] == 0x9F) {
        memcpy(received + 1, "\xC2\x28\x17", 3);
    } else if (sent[0] == 0x03) {
        memcpy(received + 4, cells + address, received_count - 4);
    } else if (sent[0] == 0x02 && write_enabled) {
        change(address, sent + 4, sent_count - 4);
    } else if (sent[0] == 0x20 && write_enabled) {
        erase(cells + (address & ~0xFFFu));
    }
    write_enabled = sent[0] == 0x06;
    awake = sent[0] != 0xB9;
}
