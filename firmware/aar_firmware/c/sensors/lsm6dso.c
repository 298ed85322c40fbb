/* ST's LSM6DSO, at 16 g and 2,000 degrees a second. The names are its data sheet's. */
#include <string.h>

#include "sensor.h"
#include "st_registers.h"

enum {
    FIFO_CTRL3 = 0x09,
    FIFO_CTRL4 = 0x0A,
    WHO_AM_I = 0x0F,
    CTRL1_XL = 0x10,
    CTRL2_G = 0x11,
    CTRL3_C = 0x12,
    CTRL4_C = 0x13,
    CTRL6_C = 0x15,
    CTRL9_XL = 0x18,
    FIFO_STATUS1 = 0x3A,
    FIFO_STATUS2 = 0x3B,
    FIFO_DATA_OUT_TAG = 0x78,
};
enum { IDENTITY = 0x6C, SW_RESET = 0x01, BDU_AND_IF_INC = 0x44, I2C_OFF = 0x04, I3C_OFF = 0xE2 };
enum { FIFO_BYPASS = 0, FIFO_CONTINUOUS = 6, OVERRUN_NOW_OR_LATCHED = 0x48 };
enum { TAG_GYROSCOPE = 1, TAG_ACCELEROMETER = 2 };
enum { FIFO_WORDS = 512, WORD_BYTES = 7, WORDS_PER_SAMPLE = 1 + COLLAR_GYROSCOPE };
enum { ODR = COLLAR_SENSOR_RATE + 2, XL_HM_MODE = COLLAR_SENSOR_MODE << 4 };
enum { ACCELEROMETER_SETTING = ODR << 4 | 0x04, GYROSCOPE_SETTING = COLLAR_GYROSCOPE ? ODR << 4 | 0x0C : 0 };
enum { BOOT_TIME = BOARD_TIME_HZ / 20, SETTLING_TIME = BOARD_TIME_HZ / 2 };

/* The gyroscope's and the accelerometer's words of a sample come in either order, and a drain can fall between them. */
static sensor_sample partial;
static uint8_t partial_tags;

/* False after a loose wire, or a loss of power that cleared the settings. */
static bool is_running(void) {
    uint8_t bytes[4];
    read_registers(WHO_AM_I, bytes, 3);
    return bytes[1] == IDENTITY && bytes[2] == ACCELEROMETER_SETTING && bytes[3] == GYROSCOPE_SETTING;
}

bool sensor_start(void) {
    board_sleep_until(board_time() + BOOT_TIME);
    write_register(FIFO_CTRL4, FIFO_BYPASS); /* empties it, and clears an overrun */
    write_register(CTRL3_C, SW_RESET);
    board_sleep_until(board_time() + BOOT_TIME);
    write_register(CTRL9_XL, I3C_OFF);
    write_register(CTRL4_C, I2C_OFF);
    write_register(CTRL3_C, BDU_AND_IF_INC);
    write_register(CTRL6_C, XL_HM_MODE);
    write_register(CTRL1_XL, ACCELEROMETER_SETTING);
    write_register(CTRL2_G, GYROSCOPE_SETTING);
    write_register(FIFO_CTRL3, (GYROSCOPE_SETTING & 0xF0) | ODR);
    board_sleep_until(board_time() + SETTLING_TIME);
    bool running = is_running();
    write_register(FIFO_CTRL4, FIFO_CONTINUOUS);
    partial_tags = 0;
    return running;
}

static int32_t gather(const uint8_t *word, size_t words, sensor_sample *samples) {
    const uint8_t whole = TAG_ACCELEROMETER | (COLLAR_GYROSCOPE ? TAG_GYROSCOPE : 0);
    int32_t count = 0;
    for (; words--; word += WORD_BYTES) {
        uint8_t tag = word[0] >> 3;
        if ((tag != TAG_ACCELEROMETER && tag != TAG_GYROSCOPE) || !(tag & whole & ~partial_tags)) {
            return SENSOR_FAULT;
        }
        memcpy(partial.axes + (COLLAR_GYROSCOPE && tag == TAG_GYROSCOPE ? 3 : 0), word + 1, WORD_BYTES - 1);
        partial_tags |= tag;
        if (partial_tags == whole) {
            samples[count++] = partial;
            partial_tags = 0;
        }
    }
    return count;
}

int32_t sensor_drain(const sensor_sample **samples) {
    static uint8_t fifo[1 + FIFO_WORDS * WORD_BYTES];
    static sensor_sample gathered[FIFO_WORDS / WORDS_PER_SAMPLE];
    uint8_t status[3];
    read_registers(FIFO_STATUS1, status, 2);
    size_t words = status[1] | (status[2] & 3) << 8;
    if (status[2] & OVERRUN_NOW_OR_LATCHED || words > FIFO_WORDS) {
        return SENSOR_FAULT;
    }
    if (words) { /* the address returns to the tag after each word */
        read_registers(FIFO_DATA_OUT_TAG, fifo, words * WORD_BYTES);
    }
    if (read_register(FIFO_STATUS2) & OVERRUN_NOW_OR_LATCHED || !is_running()) {
        return SENSOR_FAULT;
    }
    *samples = gathered;
    return gather(fifo + 1, words, gathered);
}
