#include "meter.h"

#include "board.h"
#include "cortex_m.h"
#include "layout.h"

#define PAINT 0xA5C3E187u
#define KNOWN_CALL(name, code)                                                                                         \
    NAKED static int32_t name(void) {                                                                                  \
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

/* Arm passes these three in registers, so a function may take fewer. */
typedef int32_t (*measured_call)(const void *, const void *, const void *);
#define MEASURE(function, a, b, c) measure((measured_call)(void (*)(void))function, a, b, c)

/* One copy for every call, so that the ticks around the call are always the same. */
__attribute__((noinline)) static meter_reading measure(measured_call volatile call, const void *volatile a,
                                                       const void *volatile b, const void *volatile c) {
    uint32_t *base;
    __asm volatile("mov %0, sp" : "=r"(base));
    for (volatile uint32_t *word = stack_bottom; word < base; word++) {
        *word = PAINT;
    }
    uint32_t start = board_ticks();
    int32_t label = call(a, b, c);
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
    return MEASURE(aar_run, window, answer, NULL);
}

#ifdef AAR_PENDING
meter_reading meter_step(aar_state *state, const aar_input *window, aar_decision *decision) {
    return MEASURE(aar_step, state, window, decision);
}

meter_reading meter_flush(aar_state *state, aar_decision *decision) {
    return MEASURE(aar_flush, state, decision, NULL);
}
#endif

meter_calibration meter_calibrate(void) {
    meter_calibration ticks;
    ticks.empty = MEASURE(empty, NULL, NULL, NULL).ticks;
    ticks.moves = MEASURE(moves, NULL, NULL, NULL).ticks;
    ticks.divisions = MEASURE(divisions, NULL, NULL, NULL).ticks;
    return ticks;
}

uint32_t meter_peak_stack(void) {
    return peak_stack;
}
