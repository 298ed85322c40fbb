/*
 * A collar's board in simulated time. Its settings are in the environment, with each fault as FAULT_kind="from to".
 *
 * It prints a line for each window, drain and write to the UART. After "modem" and "listening" it reads the answer.
 */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collar_board.h"
#include "log.h"
#include "sampler.h"
#include "world.h"

extern char **environ;
double now;

static double fed, watchdog, end, host_calls, model_seconds;
static bool verbose;
static uint32_t (*interrupt_work)(void), interrupt_time;
static struct {
    char kind[32];
    double from, to;
} faults[8];
static size_t fault_count, answered;

int collar_main(void);

bool faulty(const char *kind) {
    for (size_t index = 0; index < fault_count; index++) {
        if (now >= faults[index].from && now < faults[index].to && !strcmp(faults[index].kind, kind)) {
            return true;
        }
    }
    return false;
}

double setting(const char *name, double otherwise) {
    return getenv(name) ? atof(getenv(name)) : otherwise;
}

void *mapped(const char *name, size_t *size) {
    int file = open(getenv(name), O_RDWR);
    *size = lseek(file, 0, SEEK_END);
    return mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void print(const char *kind, const void *bytes, size_t count) {
    printf("%s %.4f x", kind, now);
    for (size_t i = 0; i < count; i++) {
        printf("%02x", ((const uint8_t *)bytes)[i]);
    }
    puts("");
}

void lose_power(void) {
    print("end", "", 0);
    exit(0);
}

static size_t read_answer(void *bytes, size_t room) {
    char line[4096];
    size_t count = 0;
    fflush(stdout);
    if (!fgets(line, sizeof line, stdin)) {
        exit(0);
    }
    while (count < room && sscanf(line + 2 * count, "%2hhx", (uint8_t *)bytes + count) == 1) {
        count++;
    }
    return count;
}

static void pass_until(double time) {
    now = time < end ? time : end;
    sensor_catch_up();
    if (now - fed > watchdog) {
        abort();
    }
    if (time >= end) {
        lose_power();
    }
}

/* The clock wraps a minute in. */
uint32_t board_time(void) {
    return (uint32_t)(uint64_t)(now * BOARD_TIME_HZ) - 60 * BOARD_TIME_HZ;
}

static double seconds_of(uint32_t time) {
    return now + (board_is_due(time) ? 0 : (double)(time - board_time()) / BOARD_TIME_HZ);
}

void board_sleep_until(uint32_t time) {
    if (interrupt_work || (seconds_of(time) > now + 0.8 && flash_is_awake())) {
        abort();
    }
    pass_until(seconds_of(time));
}

void board_interrupt_at(uint32_t time, uint32_t (*work)(void)) {
    interrupt_work = work;
    interrupt_time = time;
}

/* The model's time passes here. With the fault "deaf", it passes with interrupts off. */
void board_stop_interrupting(void) {
    double done = now + (faulty("deaf") ? 31 : model_seconds);
    while (!faulty("deaf") && seconds_of(interrupt_time) < done) {
        pass_until(seconds_of(interrupt_time));
        interrupt_time = interrupt_work();
    }
    pass_until(done);
    interrupt_work = NULL;
}

void board_transfer(board_chip chip, const uint8_t *sent, size_t sent_count, uint8_t *received, size_t received_count) {
    uint8_t copy[sent_count];
    memcpy(copy, sent, sent_count);
    memset(received, 0xFF, received_count);
    if (!faulty(chip == BOARD_SENSOR ? "unplugged" : "no_flash")) {
        (chip == BOARD_SENSOR ? sensor_transfer : flash_transfer)(copy, sent_count, received, received_count);
    }
}

void board_modem_begin(const char *sent, size_t sent_count, char *received, size_t room) {
    print("modem", sent, sent_count);
    answered = read_answer(received, room);
}

size_t board_modem_end(void) {
    return answered;
}

void board_write(const uint8_t *bytes, size_t count) {
    print("uart", bytes, count);
}

bool board_host_called(void) {
    return now >= host_calls;
}

/* The PC answers with a request, or with nothing to go away. */
int board_read_until(uint32_t time) {
    static uint8_t bytes[64];
    static size_t count, taken;
    if (taken == count && now >= host_calls && !board_is_due(time)) {
        print("listening", "", 0);
        taken = 0;
        host_calls = (count = read_answer(bytes, sizeof bytes)) ? host_calls : 1e18;
    }
    if (taken < count) {
        return bytes[taken++];
    }
    board_sleep_until(time);
    return -1;
}

void board_stop_reading(void) {
    print("hung_up", "", 0);
}

void board_start_collar(uint32_t watchdog_seconds) {
    watchdog = watchdog_seconds;
}

void board_feed_watchdog(void) {
    fed = now;
}

uint8_t board_random_byte(void) {
    return 77;
}

log_extent __real_log_start(bool overwrite);
log_extent __wrap_log_start(bool overwrite) {
    sensor_feed();
    print("started", "", 0);
    return __real_log_start(overwrite);
}

void __real_sampler_push(const sensor_sample *samples, uint32_t count, uint32_t millihertz);
void __wrap_sampler_push(const sensor_sample *samples, uint32_t count, uint32_t millihertz) {
    if (verbose) {
        print("drain", (uint32_t[]){count, millihertz}, 8);
    }
    __real_sampler_push(samples, count, millihertz);
}

bool __real_sampler_take(const int16_t **window);
bool __wrap_sampler_take(const int16_t **window) {
    bool taken = __real_sampler_take(window);
    if (verbose && taken) {
        print("window", *window, *window ? 2 * COLLAR_STEPS * COLLAR_CHANNELS : 0);
    }
    return taken;
}

#undef main
int main(void) {
    for (char **entry = environ; *entry; entry++) {
        size_t at = fault_count;
        fault_count += sscanf(*entry, "FAULT_%31[^=]=%lf %lf", faults[at].kind, &faults[at].from, &faults[at].to) == 3;
    }
    end = setting("SECONDS", 0);
    host_calls = setting("HOST_CALLS", 1e18);
    model_seconds = setting("MODEL_SECONDS", 0);
    verbose = setting("VERBOSE", 1);
    return collar_main();
}
