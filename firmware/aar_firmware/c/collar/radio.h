/* The one way out. Each radio is one file in radios/. */
#ifndef RADIO_H
#define RADIO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Sends an uplink, or keeps a copy to send soon, in place of any that still waits. */
void collar_send(const uint8_t *payload, size_t length);

/* Whether one still waits. The collar then replaces it at the end of each period, so none goes out stale. */
bool radio_is_behind(void);

/* Does what is due, and returns the board's time by which to call it again. It must not wait for the radio. */
uint32_t radio_poll(void);

#endif
