/* ST's LIS2DW12, at 8 g with the low-noise bit on. The names are its data sheet's. */
#include "sensor.h"
#include "st_registers.h"

enum { WHO_AM_I = 0x0F, CTRL1 = 0x20, CTRL2 = 0x21, CTRL6 = 0x25, OUT_X_L = 0x28, FIFO_CTRL = 0x2E, FIFO_SAMPLES };
enum { IDENTITY = 0x44, SOFT_RESET = 0x40, FS_8_G_AND_LOW_NOISE = 0x24 };
enum { NO_CS_PULL_UP = 0x10, BDU = 0x08, IF_ADD_INC = 0x04, I2C_DISABLE = 0x02 };
enum { FIFO_BYPASS = 0, FIFO_CONTINUOUS = 6 << 5, FIFO_OVR_AND_DIFF = 0x7F, FIFO_DEPTH = 32 };
enum { RATE_AND_MODE = (COLLAR_SENSOR_RATE + 2) << 4 | COLLAR_SENSOR_MODE };
enum { BOOT_TIME = BOARD_TIME_HZ / 40, SETTLING_TIME = BOARD_TIME_HZ / 4 };

bool sensor_start(void) {
    board_sleep_until(board_time() + BOOT_TIME);
    write_register(FIFO_CTRL, FIFO_BYPASS); /* empties it, and clears an overrun */
    write_register(CTRL2, SOFT_RESET);
    board_sleep_until(board_time() + BOOT_TIME);
    write_register(CTRL2, NO_CS_PULL_UP | BDU | IF_ADD_INC | I2C_DISABLE);
    write_register(CTRL6, FS_8_G_AND_LOW_NOISE);
    write_register(CTRL1, RATE_AND_MODE);
    board_sleep_until(board_time() + SETTLING_TIME);
    bool running = read_register(WHO_AM_I) == IDENTITY && read_register(CTRL1) == RATE_AND_MODE;
    write_register(FIFO_CTRL, FIFO_CONTINUOUS);
    return running;
}

int32_t sensor_drain(const sensor_sample **samples) {
    /* The bus writes one byte before the samples, which are little-endian as the core is. */
    static struct {
        uint8_t before[2];
        sensor_sample samples[FIFO_DEPTH];
    } fifo;
    size_t count = read_register(FIFO_SAMPLES) & FIFO_OVR_AND_DIFF;
    if (count >= FIFO_DEPTH) { /* a full one may overrun while it is read */
        return SENSOR_FAULT;
    }
    if (count) { /* the address returns to OUT_X_L after each sample */
        read_registers(OUT_X_L, (uint8_t *)&fifo + 1, count * sizeof(sensor_sample));
    }
    *samples = fifo.samples;
    return read_register(CTRL1) == RATE_AND_MODE ? (int32_t)count : SENSOR_FAULT; /* a loose wire, or lost power */
}
