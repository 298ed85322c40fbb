/* Frames on the serial link: a zero, COBS(kind, sequence, body, CRC-32), a zero. Numbers are little-endian. */
#ifndef FRAME_H
#define FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A reply has the kind of its request with FRAME_REPLY set, and the same sequence number. */
enum { FRAME_HELLO = 1, FRAME_LOAD, FRAME_RUN, FRAME_LOAD_STATE, FRAME_STEP, FRAME_FLUSH };
enum { FRAME_LOG_OPEN = 0x10, FRAME_LOG_READ, FRAME_LOG_RELEASE };
enum { FRAME_REPLY = 0x80, FRAME_REFUSED = 0xF0, FRAME_FAULT, FRAME_UPLINK };

#define FRAME_HEADER 5
#define FRAME_TRAILER 4
#define FRAME_LONGEST_BODY 260 /* that the device receives; it sends any length */

typedef struct {
    uint8_t kind;
    uint32_t sequence;
    const uint8_t *body;
    size_t length;
} frame;

/* Starts as all zeros. */
typedef struct {
    size_t length;
    uint8_t block_left;
    bool zero_due;
    bool too_long;
    uint8_t bytes[FRAME_HEADER + FRAME_LONGEST_BODY + FRAME_TRAILER];
} frame_parser;

/* True if `byte` ends a sound frame. `found` points into the parser, and holds until the next byte. */
bool frame_parse(frame_parser *parser, uint8_t byte, frame *found);

void frame_send(uint8_t kind, uint32_t sequence, const void *body, size_t length);

/* As zlib's crc32: start with 0, and pass the result on to continue. */
uint32_t frame_crc(uint32_t crc, const void *bytes, size_t count);

static inline uint32_t frame_u32(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

#endif
