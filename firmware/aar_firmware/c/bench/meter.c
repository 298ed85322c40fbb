#include "meter.h"

#include "board.h"
#include "cortex_m.h"
#include "layout.h"

#define PAINT 0xA5C3E187u
#define UNUSED __attribute__((unused))
#define KNOWN_CALL(name, code)                                                                                         \
    NAKED static int32_t name(UNUSED const aar_input *window, UNUSED aar_answer *answer) {                             \
        THUMB(code "\n bx lr");                                                                                        \
    }
/* 4 instructions, and 9,999 turns of 3. */
#define REPEATED(instruction)                                                                                          \
    "ldr r0, =9999\n movs r1, #1\n negs r2, r1\n movs r3, #0\n 1: " instruction "\n subs r0, #1\n bne 1b"

KNOWN_CALL(empty, "")
#if defined(__ARM_FP)
KNOWN_CALL(moves, REPEATED("vmov.f32 s0, #3.0"))
KNOWN_CALL(divisions, REPEATED("vdiv.f32 s1, s0, s0"))
#elif defined(__ARM_FEATURE_IDIV)
KNOWN_CALL(moves, REPEATED("movs r3, r2"))
KNOWN_CALL(divisions, REPEATED("udiv r3, r2, r1"))
#else /* no division, and no cycle counter to tell apart */
KNOWN_CALL(moves, REPEATED("movs r3, r2"))
#define divisions moves
#endif

static uint32_t peak_stack;

typedef int32_t (*measured_call)(const aar_input *window, aar_answer *answer);

/* One copy for every call, so that the ticks around the call are always the same. */
__attribute__((noinline)) static meter_reading measure(measured_call volatile call, const aar_input *window,
                                                       aar_answer *answer) {
    uint32_t *base;
    __asm volatile("mov %0, sp" : "=r"(base));
    for (volatile uint32_t *word = stack_bottom; word < base; word++) {
        *word = PAINT;
    }
    uint32_t start = board_ticks();
    int32_t label = call(window, answer);
    uint32_t ticks = board_ticks() - start;
    volatile uint32_t *deepest = stack_bottom;
    while (deepest < base && *deepest == PAINT) {
        deepest++;
    }
    uint32_t depth = 4 * (stack_top - deepest);
    peak_stack = depth > peak_stack ? depth : peak_stack;
    return (meter_reading){label, ticks, 4 * (base - deepest)};
}

meter_reading meter_run(const aar_input *window, aar_answer *answer) {
    return measure(aar_run, window, answer);
}

meter_calibration meter_calibrate(void) {
    meter_calibration ticks;
    ticks.empty = measure(empty, NULL, NULL).ticks;
    ticks.moves = measure(moves, NULL, NULL).ticks;
    ticks.divisions = measure(divisions, NULL, NULL).ticks;
    return ticks;
}

uint32_t meter_peak_stack(void) {
    return peak_stack;
}
