/* An IMU with a FIFO, at the rate and in the mode that collar_config.h asks for. Each is one file in sensors/. */
#ifndef SENSOR_H
#define SENSOR_H

#include <stdbool.h>
#include <stdint.h>

#include "collar_config.h"

#define SENSOR_FAULT (-1)

/* ax, ay, az, and with a gyroscope gx, gy, gz, in the sensor's own counts. */
typedef struct {
    int16_t axes[COLLAR_GYROSCOPE ? 6 : 3];
} sensor_sample;

/* Resets the sensor, lets it settle, and leaves it running with an empty FIFO. False if it does not answer. */
bool sensor_start(void);

/*
 * Empties the FIFO, and points `samples` at what it held, oldest first. Returns their number. It must not sleep.
 *
 * Returns SENSOR_FAULT if any sample was lost or cannot be trusted. The sensor must then be started again.
 */
int32_t sensor_drain(const sensor_sample **samples);

#endif
