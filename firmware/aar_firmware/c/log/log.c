#include "log.h"

#include <string.h>

#include "collar_board.h"
#include "flash_chip.h"
#include "frame.h"

#define FORMAT 0x31524141               /* "AAR1", with which a header's CRC starts */
#define MAX_SECTORS (FLASH_SECTORS - 1) /* so the one that a power cut leaves half erased was not in use */

/* Sector n is at n % FLASH_SECTORS. */
typedef struct {
    uint32_t number, oldest, boot, crc;
} sector_header;

static log_extent extent;
static bool overwrites;

/* Bytes used of the last sector. Each start opens its own, so nothing is ever written after a torn record. */
static uint32_t used = FLASH_SECTOR_BYTES;

static uint32_t address_of(uint32_t number) {
    return number % FLASH_SECTORS * FLASH_SECTOR_BYTES;
}

static uint32_t crc_of(const sector_header *header) {
    return frame_crc(FORMAT, header, offsetof(sector_header, crc));
}

static bool read_header(uint32_t place, sector_header *header) {
    memcpy(header, flash_read(address_of(place), sizeof *header), sizeof *header);
    return header->crc == crc_of(header) && header->number % FLASH_SECTORS == place;
}

/*
 * From the chip's first sector the numbers rise by one up to the newest, after which they are older or missing. So a
 * binary search finds it. If the first is the one that was being erased, the second serves.
 */
static bool find_newest(sector_header *newest) {
    if (!read_header(0, newest) && !read_header(1, newest)) {
        return false;
    }
    for (uint32_t jump = FLASH_SECTORS / 2; jump; jump /= 2) {
        sector_header later;
        uint32_t place = newest->number % FLASH_SECTORS + jump;
        if (place < FLASH_SECTORS && read_header(place, &later) && later.number == newest->number + jump) {
            *newest = later;
        }
    }
    return true;
}

/* For a board with nothing in its log: one more than last time if RAM still holds that, and otherwise random. */
static uint32_t boot_from_ram(void) {
    __attribute__((section(".noinit"))) static uint32_t number, complement;
    number = number == ~complement ? number + 1 : board_random_byte();
    complement = ~number;
    return number;
}

log_extent log_start(bool overwrite) {
    sector_header newest;
    overwrites = overwrite;
    extent = (log_extent){flash_wake(), boot_from_ram(), 0, 0};
    if (extent.has_chip && find_newest(&newest)) {
        extent = (log_extent){true, newest.boot + 1, newest.oldest, newest.number + 1};
    }
    flash_power_down();
    return extent;
}

static bool open_sector(uint32_t oldest) {
    sector_header header = {extent.end, oldest + (extent.end - oldest >= MAX_SECTORS), extent.boot, 0};
    header.crc = crc_of(&header);
    uint32_t address = address_of(header.number);
    if (!flash_erase_sector(address) || !flash_write(address, &header, sizeof header)) {
        return false;
    }
    extent.oldest = header.oldest;
    extent.end++;
    used = sizeof header;
    return true;
}

bool log_append(log_kind kind, const void *body, size_t length) {
    uint8_t record[2 + LOG_MAX_BODY + sizeof(uint32_t)];
    size_t size = 2 + length + sizeof(uint32_t);
    bool fits = used + size <= FLASH_SECTOR_BYTES, full = !overwrites && extent.end - extent.oldest >= MAX_SECTORS;
    if (!extent.has_chip || (!fits && full)) {
        return false;
    }
    record[0] = length;
    record[1] = kind;
    memcpy(record + 2, body, length);
    uint32_t crc = frame_crc(0, record, 2 + length);
    memcpy(record + 2 + length, &crc, sizeof crc);
    bool written = flash_wake() && (fits || open_sector(extent.oldest)) &&
                   flash_write(address_of(extent.end - 1) + used, record, size);
    used = written ? used + size : FLASH_SECTOR_BYTES;
    flash_power_down();
    return written;
}

log_extent log_seal(void) {
    used = FLASH_SECTOR_BYTES;
    return extent;
}

bool log_release(uint32_t number) {
    if (!extent.has_chip || number > extent.end) {
        return false;
    }
    bool released = number <= extent.oldest || (flash_wake() && open_sector(number));
    flash_power_down();
    return released;
}
