/* The bench application: it takes windows from a PC, and answers with the model's output and what that cost. */
#include <string.h>

#include "aar_model.h"
#include "board.h"
#include "frame.h"
#include "layout.h"
#include "meter.h"

#define PROTOCOL 1

#ifndef BUILD_ID
#define BUILD_ID "" /* not built by aar-firmware */
#endif

#define UNWRITTEN 0x55 /* fills an answer first, so that what the model leaves unwritten shows */

enum { REFUSED_REQUEST = 1, REFUSED_CRC };

static _Alignas(4) aar_input window[AAR_STEPS * AAR_CHANNELS];

static void refuse(const frame *request, uint8_t reason) {
    frame_send(FRAME_REFUSED, request->sequence, &reason, sizeof reason);
}

static void answer(const frame *request, const void *body, size_t length) {
    frame_send(request->kind | FRAME_REPLY, request->sequence, body, length);
}

static void hello(const frame *request) {
    struct {
        uint32_t protocol;
        char model[16], build[16], board[32];
        uint32_t flash_bytes, static_ram_bytes;
        meter_calibration calibration;
    } reply = {
        PROTOCOL,          AAR_MODEL_HASH, BUILD_ID, BOARD_NAME, (uint32_t)flash_used, (uint32_t)static_ram_used,
        meter_calibrate(),
    };
    answer(request, &reply, sizeof reply);
}

static void load(const frame *request, void *buffer, size_t size) {
    size_t offset = frame_u32(request->body), count = request->length - 4;
    if (offset > size || count > size - offset) {
        refuse(request, REFUSED_REQUEST);
        return;
    }
    memcpy((uint8_t *)buffer + offset, request->body + 4, count);
    answer(request, NULL, 0);
}

/* A request's CRC covers the model's hash and all that it reads, so no reset or new image gives a wrong answer. */
static uint32_t crc_with_window(size_t bytes) {
    return frame_crc(frame_crc(0, AAR_MODEL_HASH, sizeof AAR_MODEL_HASH - 1), window, bytes);
}

static void run(const frame *request) {
    static struct {
        meter_reading full, label_only;
        uint32_t peak_stack;
        aar_answer answer;
    } reply;
    static uint32_t answered_sequence, answered_crc;
    uint32_t crc = crc_with_window(sizeof window);
    if (crc != frame_u32(request->body)) {
        refuse(request, REFUSED_CRC);
        return;
    }
    if (request->sequence != answered_sequence || crc != answered_crc) {
        memset(&reply.answer, UNWRITTEN, sizeof reply.answer);
        reply.full = meter_run(window, &reply.answer);
        reply.label_only = meter_run(window, NULL);
        reply.peak_stack = meter_peak_stack();
        answered_sequence = request->sequence;
        answered_crc = crc;
    }
    answer(request, &reply, sizeof reply);
}

#ifdef AAR_PENDING /* the model has aar_step */
/* The reply to a step or a flush. It holds the sequence's state, of which the host keeps a copy to load after a reset.
 */
static struct {
    meter_reading full, label_only;
    uint32_t peak_stack, states_differ;
    aar_decision decision;
    aar_state state;
} sequence;

static void step(void) {
#if AAR_HAS_MEMORY
    static aar_state other;
    other = sequence.state;
    sequence.label_only = meter_step(&other, window, NULL);
    sequence.full = meter_step(&sequence.state, window, &sequence.decision);
    sequence.states_differ = memcmp(&other, &sequence.state, sizeof other) != 0;
#else /* a run has already tried the model's label-only path */
    sequence.full = sequence.label_only = meter_step(&sequence.state, window, &sequence.decision);
#endif
}

static void flush(void) {
    sequence.full = sequence.label_only = meter_flush(&sequence.state, &sequence.decision);
    sequence.states_differ = 0;
}

/* A repeated request gets the stored reply. Its CRC is of the state before, so that check comes second. */
static void advance(const frame *request, void (*call)(void), size_t window_bytes) {
    static uint32_t answered_sequence, answered_crc;
    uint32_t crc = frame_u32(request->body);
    if (request->sequence != answered_sequence || crc != answered_crc) {
        if (crc != frame_crc(crc_with_window(window_bytes), &sequence.state, sizeof sequence.state)) {
            refuse(request, REFUSED_CRC);
            return;
        }
        memset(&sequence.decision, UNWRITTEN, sizeof sequence.decision);
        call();
        sequence.peak_stack = meter_peak_stack();
        answered_sequence = request->sequence;
        answered_crc = crc;
    }
    answer(request, &sequence, sizeof sequence);
}
#endif

static void serve(const frame *request) {
    if (request->kind == FRAME_HELLO) {
        hello(request);
    } else if (request->kind == FRAME_LOAD && request->length >= 4) {
        load(request, window, sizeof window);
    } else if (request->kind == FRAME_RUN && request->length == 4) {
        run(request);
#ifdef AAR_PENDING
    } else if (request->kind == FRAME_LOAD_STATE && request->length >= 4) {
        load(request, &sequence.state, sizeof sequence.state);
    } else if (request->kind == FRAME_STEP && request->length == 4) {
        advance(request, step, sizeof window);
    } else if (request->kind == FRAME_FLUSH && request->length == 4) {
        advance(request, flush, 0);
#endif
    } else if (request->kind < FRAME_REPLY) { /* a port that echoes must not make us answer ourselves */
        refuse(request, REFUSED_REQUEST);
    }
}

int main(void) {
    static frame_parser parser;
    for (frame request;;) {
        if (frame_parse(&parser, board_read(), &request)) {
            serve(&request);
        }
    }
}
