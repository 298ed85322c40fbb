/*
 * RAK's RAK3172 LoRaWAN modem, through the AT commands of its RUI3 firmware. The keys are in the modem alone.
 *
 *   setup[0] -> ... -> setup[last] -> ASK -joined-> SEND -> SEND -> ...
 *      ^                              ^ |             |
 *      |                             JOIN             |
 *      +------ silence, or the session is gone -------+
 *
 * A command goes out in the background, and its answer is read ANSWER_TIME later. The UART is off between commands, so
 * nothing relies on the modem's events. Every failure doubles the pause before the next attempt.
 */
#include <string.h>

#include "collar_board.h"
#include "collar_config.h"
#include "radio.h"

#define TEXT(number) #number
#define SETTING(name, value) "AT+" name "=" TEXT(value)

#define ANSWER_TIME (COLLAR_MODEM_ANSWER_MS * BOARD_TIME_HZ / 1000)
#define JOIN_TIME (12 * BOARD_TIME_HZ) /* the network's answer comes 5 or 6 s after the request */
#define MIN_PAUSE (4 * BOARD_TIME_HZ)
#define MAX_PAUSE ((uint32_t)COLLAR_MODEM_MAX_PAUSE_S * BOARD_TIME_HZ)

/* Sleep comes first, in case a later one is refused. An animal moves, so the network must not adapt the data rate. */
static const char *const setup[] = {
    "AT+LPM=1", "AT+LPMLVL=2", SETTING("BAND", COLLAR_MODEM_BAND),
    "AT+ADR=0", "AT+CFM=0",    SETTING("DR", COLLAR_MODEM_DR),
};
enum { SLEEP_LEVEL = 1, ASK = sizeof setup / sizeof *setup, JOIN, SEND };

static uint32_t step, next_time, pause = MIN_PAUSE;
static bool started, asking, waiting;
static uint8_t uplink[COLLAR_UPLINK_BYTES];
static size_t uplink_length;

/* The answer has room for an echo of the command. */
static char command[32 + 2 * sizeof uplink], answer[sizeof command + 96];
static size_t command_length, answer_length;

static void append(const char *text) {
    memcpy(command + command_length, text, strlen(text));
    command_length += strlen(text);
}

static void ask(void) {
    command_length = 0;
    append("\r\n"); /* wakes it, and ends any half of a line */
    append(step == SEND ? "AT+SEND=2:" : step == JOIN ? "AT+JOIN=1:0:10:0" : step == ASK ? "AT+NJS=?" : setup[step]);
    for (size_t digit = 0; step == SEND && digit < 2 * uplink_length; digit++) {
        command[command_length++] = "0123456789ABCDEF"[uplink[digit / 2] >> (digit % 2 ? 0 : 4) & 15];
    }
    append("\r\n");
    waiting &= step != SEND;
    board_modem_begin(command, command_length, answer, sizeof answer - 1);
}

/* What follows `start` on a line of the answer, or NULL. */
static const char *answered(const char *start) {
    size_t length = strlen(start);
    for (size_t at = 0; at + length <= answer_length; at++) {
        if ((at == 0 || answer[at - 1] == '\n' || answer[at - 1] == '\r') && !memcmp(answer + at, start, length)) {
            return answer + at + length;
        }
    }
    return NULL;
}

/* Up to a quarter longer at random, so that a herd that lost its gateway does not ask in step. */
static uint32_t back_off(void) {
    uint32_t ticks = pause + pause / 1024 * board_random_byte();
    pause = pause < MAX_PAUSE / 2 ? 2 * pause : MAX_PAUSE;
    return ticks;
}

static uint32_t ticks_of(const char *milliseconds) {
    uint64_t value = 0;
    for (; *milliseconds >= '0' && *milliseconds <= '9' && value < MAX_PAUSE; milliseconds++) {
        value = 10 * value + (*milliseconds - '0');
    }
    value = value * BOARD_TIME_HZ / 1000;
    return value < MAX_PAUSE ? value : MAX_PAUSE;
}

/* These two choose the next step, and return the time until it. */
static uint32_t after_success(void) {
    if (step == SEND) {
        pause = MIN_PAUSE;
        return 0;
    }
    if (step == JOIN) {
        step = ASK;
        return JOIN_TIME;
    }
    step = step < ASK ? step + 1 : answered("AT+NJS=1") || answered("1\r") ? SEND : JOIN;
    return step == JOIN ? back_off() : 0;
}

static uint32_t after_failure(void) {
    const char *held_for = answered("Restricted_Wait_"); /* by the duty cycle */
    waiting |= step == SEND;
    if (held_for) {
        return ticks_of(held_for) + MIN_PAUSE;
    }
    if (!answered("AT_") || answered("AT_NO_NETWORK_JOINED")) {
        step = 0;
    }
    return back_off();
}

void collar_send(const uint8_t *payload, size_t length) {
    memcpy(uplink, payload, length);
    uplink_length = length;
    waiting = true;
}

bool radio_is_behind(void) {
    return waiting;
}

uint32_t radio_poll(void) {
    if (started && !board_is_due(next_time)) {
        return next_time;
    }
    started = true;
    next_time = board_time();
    if (asking) {
        asking = false;
        answer[answer_length = board_modem_end()] = 0;
        bool older_firmware = step == SLEEP_LEVEL && answered("AT_");
        next_time += answered("OK") || older_firmware ? after_success() : after_failure();
    } else if (step != SEND || waiting) {
        asking = true;
        ask();
        next_time += ANSWER_TIME;
    } else {
        return next_time + MAX_PAUSE;
    }
    return next_time;
}
