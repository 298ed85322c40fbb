/*
 * Records on the flash chip, in a ring of numbered sectors. docs/collar-log.md has the format.
 *
 * A power cut at any moment costs at most the record that was being written. Sectors are erased in turn, so they wear
 * evenly. With no chip, nothing is kept and all else works.
 */
#ifndef LOG_H
#define LOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { LOG_CLOCK = 1, LOG_PERIOD, LOG_ACCELEROMETER, LOG_BOTH_SENSORS } log_kind;

#define LOG_MAX_BODY 254

typedef struct {
    uint32_t has_chip;
    uint32_t boot;        /* tells this start from the others */
    uint32_t oldest, end; /* the numbers of the first sector that is kept, and of the one after the last */
} log_extent;

/* When the ring is full, new records replace the oldest if `overwrite`, and are refused otherwise. */
log_extent log_start(bool overwrite);

bool log_append(log_kind kind, const void *body, size_t length);

/* Adds nothing more to the sectors that it returns. */
log_extent log_seal(void);

/* Gives up the sectors before `number`. */
bool log_release(uint32_t number);

#endif
