/* Keeps the sensor running and its FIFO drained into the sampler, in step with the board's crystal. */
#ifndef SENSING_H
#define SENSING_H

#include <stdbool.h>
#include <stdint.h>

void sensing_start(void);

/* Drains the FIFO if that is due, or restarts a sensor that has failed. Returns when to call it again. */
uint32_t sensing_poll(void);

/* Sleeps for `ticks` of the board's time, and keeps draining. */
void sensing_sleep(uint32_t ticks);

/* Drains from an interrupt until board_stop_interrupting, so that a long computation loses no sample. */
void sensing_interrupt(void);

bool sensing_is_running(void);

/* Since the first sample of the first window. */
int64_t sensing_milliseconds(void);

#endif
