#include "console.h"

#include <string.h>

#include "collar_board.h"
#include "flash_chip.h"
#include "frame.h"
#include "log.h"
#include "sensing.h"

#define PROTOCOL 1
#define LISTENING_TIME (10 * BOARD_TIME_HZ)

/* The request is the PC's time, which is logged beside ours so that any later download can date this start. */
static bool open_log(const frame *request) {
    int64_t clocks[2] = {0, sensing_milliseconds()};
    memcpy(clocks, request->body, sizeof clocks[0]);
    struct {
        uint32_t protocol, sensor_running;
        int64_t milliseconds;
        log_extent extent;
    } reply = {PROTOCOL, sensing_is_running(), clocks[1], log_seal()};
    frame_send(FRAME_LOG_OPEN | FRAME_REPLY, request->sequence, &reply, sizeof reply);
    log_append(LOG_CLOCK, clocks, sizeof clocks);
    return true;
}

static bool read_log(const frame *request) {
    uint32_t address = frame_u32(request->body);
    bool readable = flash_wake() && address <= FLASH_SECTORS * FLASH_SECTOR_BYTES - FLASH_MAX_READ;
    uint8_t bytes[FLASH_MAX_READ];
    if (readable) {
        memcpy(bytes, flash_read(address, sizeof bytes), sizeof bytes);
    }
    flash_power_down();
    if (readable) {
        frame_send(FRAME_LOG_READ | FRAME_REPLY, request->sequence, bytes, sizeof bytes);
    }
    return readable;
}

static bool release_log(const frame *request) {
    bool released = log_release(frame_u32(request->body));
    if (released) {
        frame_send(FRAME_LOG_RELEASE | FRAME_REPLY, request->sequence, NULL, 0);
    }
    return released;
}

/* Anything else gets no answer, as from a board that does not hold the bench application. */
static void serve(const frame *request) {
    bool served = true;
    if (request->kind == FRAME_LOG_OPEN) {
        served = request->length == sizeof(int64_t) && open_log(request);
    } else if (request->kind == FRAME_LOG_READ) {
        served = request->length == sizeof(uint32_t) && read_log(request);
    } else if (request->kind == FRAME_LOG_RELEASE) {
        served = request->length == sizeof(uint32_t) && release_log(request);
    }
    if (!served) {
        frame_send(FRAME_REFUSED, request->sequence, &(uint8_t){1}, 1);
    }
}

void console_wait(uint32_t time) {
    static frame_parser parser;
    static bool listening;
    static uint32_t hang_up;
    if (listening && board_is_due(hang_up)) {
        listening = false;
        board_stop_reading();
    } else if (!listening && board_host_called()) {
        listening = true;
        hang_up = board_time() + LISTENING_TIME;
    }
    if (!listening) {
        board_sleep_until(time);
        return;
    }
    frame request;
    for (int byte; (byte = board_read_until(time)) >= 0;) {
        if (frame_parse(&parser, byte, &request)) {
            serve(&request);
            hang_up = board_time() + LISTENING_TIME;
            return;
        }
    }
}
