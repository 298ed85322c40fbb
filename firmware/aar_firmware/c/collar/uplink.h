/* Gathers the windows of each period, logs the period, and passes uplinks to the radio. */
#ifndef UPLINK_H
#define UPLINK_H

#include <stdint.h>

#include "aar_model.h"

/* A window's outcome is its label, or one of these. */
#define UPLINK_LOST (-1)
#define UPLINK_FLAGGED(flag) (-1 - (flag))

/* `boot` tells this start from the last. */
void uplink_start(uint32_t boot);

/* Call it for every window, in order. Only a vector uplink reads `answer`. */
void uplink_add(int32_t outcome, const aar_answer *answer);

#endif
