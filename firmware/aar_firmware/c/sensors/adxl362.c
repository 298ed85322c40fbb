/* Analog Devices' ADXL362, at 8 g with its filter at a quarter of the rate. The names are its data sheet's. */
#include "collar_board.h"
#include "sensor.h"

enum { WRITE = 0x0A, READ = 0x0B, READ_FIFO = 0x0D };
enum {
    DEVID_AD = 0x00,
    STATUS = 0x0B, /* and then the two bytes of FIFO_ENTRIES */
    SOFT_RESET = 0x1F,
    FIFO_CONTROL = 0x28,
    FIFO_SAMPLES = 0x29,
    FILTER_CTL = 0x2C,
    POWER_CTL = 0x2D,
};
enum { RESET_KEY = 0x52, FIFO_STREAM = 0x02, FIFO_ABOVE_HALF = 0x08, FIFO_OVERRUN = 0x08, ERR_USER_REGS = 0x80 };
enum { RANGE_8_G = 0x80, HALF_BW = 0x10, MEASURE = 0x02 };
enum { FILTER_SETTING = RANGE_8_G | HALF_BW | COLLAR_SENSOR_RATE, POWER_SETTING = COLLAR_SENSOR_MODE << 4 | MEASURE };
enum { FIFO_WORDS = 512, AXES = 3 };
enum { BOOT_TIME = BOARD_TIME_HZ / 50, SETTLING_SAMPLES = 4 };

static void write_register(uint8_t address, uint8_t value) {
    uint8_t bytes[] = {WRITE, address, value};
    board_transfer(BOARD_SENSOR, bytes, sizeof bytes, bytes, 0);
}

/* Up to four, the first in the lowest byte. */
static uint32_t read_registers(uint8_t address, size_t count) {
    uint8_t command[] = {READ, address}, bytes[sizeof command + 4] = {0};
    board_transfer(BOARD_SENSOR, command, sizeof command, bytes, sizeof command + count);
    return bytes[2] | bytes[3] << 8 | bytes[4] << 16 | (uint32_t)bytes[5] << 24;
}

/* Settings change only in standby, so the FIFO runs while the filter settles, and those samples are thrown away. */
bool sensor_start(void) {
    board_sleep_until(board_time() + BOOT_TIME);
    write_register(SOFT_RESET, RESET_KEY);
    board_sleep_until(board_time() + BOOT_TIME);
    write_register(FIFO_SAMPLES, 0xFF);
    write_register(FIFO_CONTROL, FIFO_ABOVE_HALF | FIFO_STREAM);
    write_register(FILTER_CTL, FILTER_SETTING);
    write_register(POWER_CTL, POWER_SETTING);
    board_sleep_until(board_time() + BOOT_TIME + SETTLING_SAMPLES * 1000 * BOARD_TIME_HZ / COLLAR_SENSOR_MILLIHERTZ);
    const sensor_sample *unsettled;
    return read_registers(DEVID_AD, 3) == 0xF21DAD && sensor_drain(&unsettled) != SENSOR_FAULT;
}

/* A word of the FIFO has its axis in the top two bits, and a signed value in the other 14. */
static bool strip_axes(sensor_sample *samples, size_t count) {
    uint32_t wrong = 0;
    for (; count--; samples++) {
        for (uint32_t axis = 0; axis < AXES; axis++) {
            uint16_t word = samples->axes[axis];
            wrong |= (word >> 14) ^ axis;
            samples->axes[axis] = (int16_t)(word << 2) >> 2;
        }
    }
    return !wrong;
}

int32_t sensor_drain(const sensor_sample **samples) {
    /* The bus writes one byte before the words, which are little-endian as the core is. */
    static struct {
        uint8_t before[2];
        sensor_sample samples[FIFO_WORDS / AXES];
    } fifo;
    uint32_t status = read_registers(STATUS, 3);
    size_t count = (status >> 8 & 0x3FF) / AXES;
    if (status & (FIFO_OVERRUN | ERR_USER_REGS) || count >= FIFO_WORDS / AXES) {
        return SENSOR_FAULT;
    }
    uint8_t command = READ_FIFO;
    board_transfer(BOARD_SENSOR, &command, 1, (uint8_t *)&fifo + 1, 1 + count * sizeof(sensor_sample));
    *samples = fifo.samples;
    bool running = read_registers(FILTER_CTL, 2) == (POWER_SETTING << 8 | FILTER_SETTING);
    return running && strip_axes(fifo.samples, count) ? (int32_t)count : SENSOR_FAULT;
}
