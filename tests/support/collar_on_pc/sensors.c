/*
 * The three sensors, of which -DSENSOR chooses one. Its clock runs at CLOCK times the nominal rate.
 *
 * From the moment that the firmware has started, it takes a row of six counts from the file SAMPLES in each period,
 * and goes round again at the end.
 */
#include <string.h>

#include "world.h"

enum { lsm6dso, lis2dw12, adxl362 };
enum { WORD_BYTES = SENSOR == lsm6dso ? 7 : SENSOR == lis2dw12 ? 6 : 2, WORDS = SENSOR == lis2dw12 ? 32 : 512 };

static uint8_t registers[128], fifo[WORDS * WORD_BYTES];
static size_t first, bytes, row, rows;
static bool overrun;
static const int16_t (*samples)[6];
static double next_sample, period, clock;

static void reset(void) {
    memset(registers, 0, sizeof registers);
    bytes = overrun = 0;
}

/* 0 while the FIFO takes nothing. */
static double nominal_hz(void) {
    if (SENSOR == lsm6dso) {
        return registers[0x0A] == 6 && registers[0x09] & 15 ? 6667.0 / (1 << (10 - (registers[0x10] >> 4))) : 0;
    }
    if (SENSOR == lis2dw12) {
        return registers[0x2E] >> 5 == 6 && registers[0x20] ? 12.5 * (1 << ((registers[0x20] >> 4) - 2)) : 0;
    }
    return (registers[0x2D] & 3) == 2 && (registers[0x28] & 3) == 2 ? 12.5 * (1 << (registers[0x2C] & 7)) : 0;
}

static uint8_t take_byte(void) {
    uint8_t byte = bytes ? fifo[first] : 0;
    first = bytes ? (first + 1) % sizeof fifo : first;
    bytes -= bytes > 0;
    return byte;
}

static void store(const void *word) {
    if (bytes == sizeof fifo) {
        first = (first + WORD_BYTES) % sizeof fifo;
        bytes -= WORD_BYTES;
        overrun = true;
    }
    memcpy(fifo + (first + bytes) % sizeof fifo, word, WORD_BYTES);
    bytes += WORD_BYTES;
}

static void sample(const int16_t *counts, bool garbled) {
    if (SENSOR == lis2dw12) {
        store(counts);
    }
    for (int axis = 0; SENSOR == adxl362 && axis < 3; axis++) {
        store((uint16_t[4]){(garbled ? 3 : axis) << 14 | (counts[axis] & 0x3FFF)});
    }
    for (int turn = 0; SENSOR == lsm6dso && turn < 2; turn++) {
        bool gyroscope = turn != (int)(row / 3 % 2);
        uint8_t word[7] = {(garbled ? 9 : gyroscope ? 1 : 2) << 3};
        memcpy(word + 1, counts + 3 * gyroscope, 6);
        if (!gyroscope || (registers[0x11] && registers[0x09] >> 4)) {
            store(word);
        }
    }
}

void sensor_feed(void) {
    samples = mapped("SAMPLES", &rows);
    rows /= sizeof *samples;
    clock = setting("CLOCK", 1);
    period = 1 / (setting("NOMINAL_HZ", 0) * clock);
    next_sample = now + period / 2;
}

void sensor_catch_up(void) {
    for (double until = now; samples && next_sample <= until; now = until, next_sample += period, row++) {
        now = next_sample;
        if (faulty("power")) {
            reset();
        }
        if (nominal_hz() && !faulty("stalled")) {
            period = 1 / (nominal_hz() * clock);
            sample(samples[faulty("frozen") ? 0 : row % rows], faulty("garbled"));
        }
    }
}

static uint8_t read_register(uint8_t address) {
    size_t words = bytes / WORD_BYTES;
    switch (SENSOR << 8 | address) {
    case lsm6dso << 8 | 0x0F:
        return 0x6C;
    case lsm6dso << 8 | 0x3A:
        return words;
    case lsm6dso << 8 | 0x3B:
        return words >> 8 | overrun << 6;
    case lis2dw12 << 8 | 0x0F:
        return 0x44;
    case lis2dw12 << 8 | 0x2F:
        return words | overrun << 6;
    case adxl362 << 8 | 0x00:
        return 0xAD;
    case adxl362 << 8 | 0x01:
        return 0x1D;
    case adxl362 << 8 | 0x02:
        return 0xF2;
    case adxl362 << 8 | 0x0B:
        return overrun << 3;
    case adxl362 << 8 | 0x0C:
        return words;
    case adxl362 << 8 | 0x0D:
        return words >> 8;
    default:
        return registers[address];
    }
}

static bool resets(uint8_t address, uint8_t value) {
    return SENSOR == lsm6dso    ? address == 0x12 && value & 1
           : SENSOR == lis2dw12 ? address == 0x21 && value & 0x40
                                : address == 0x1F && value == 0x52;
}

void sensor_transfer(const uint8_t *sent, size_t sent_count, uint8_t *received, size_t received_count) {
    size_t header = SENSOR == adxl362 ? 2 : 1;
    if (sent[0] == (SENSOR == lsm6dso ? 0xF8 : SENSOR == lis2dw12 ? 0xA8 : 0x0D)) {
        for (size_t index = 1; index < received_count; index++) {
            received[index] = take_byte();
        }
    } else if (sent_count > header) {
        registers[sent[header - 1]] = sent[header];
        if (resets(sent[header - 1], sent[header])) {
            reset();
        }
    } else {
        for (size_t index = header; index < received_count; index++) {
            received[index] = read_register((sent[header - 1] & 0x7F) + index - header);
        }
    }
}
