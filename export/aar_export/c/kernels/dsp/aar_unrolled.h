/*
 * The inner loop of a convolution on a Cortex-M4 or M7. It needs all 14 registers, so it is a whole function in
 * assembly and compiles the same at any optimisation level.
 */
#ifndef AAR_UNROLLED_H
#define AAR_UNROLLED_H

#include "aar_math.h"

typedef struct {
    int32_t steps;          /* for each filter */
    const void *staged_end; /* of what each filter reads */
    const void *out_end;
    int32_t option; /* this and the next are the kernel's own */
    void *other;
} aar_unrolled_run;

/* For each filter, runs through `staged` and on through `weights`, then moves on through `out`. */
typedef void aar_unrolled(const void *staged, const void *weights, void *out, const aar_unrolled_run *run);

// clang-format off
/* The stack holds `staged`, the loop's entry point, staged_end, out, out_end, option and other. */
#define AAR_STAGED_END "[sp, #8]"
#define AAR_OPTION "[sp, #20]"
#define AAR_OTHER "[sp, #24]"

/* `step`, written out 2^`bits` times, until r0 reaches `end`. The test takes lr. */
#define AAR_LOOP(label, bits, step, end) \
    label "0: .rept 1 << " bits "\n" step ".endr\n" label "1: ldr lr, " end "\n cmp r0, lr\n bne " label "0b\n"

/* Turns the number of steps in `reg` into the point where the first pass enters that loop, so that any number works. */
#define AAR_ENTRY(label, bits, reg)                                                             \
    "rsbs " reg ", " reg ", #0\n and " reg ", " reg ", #(1 << " bits ") - 1\n"                  \
    "it eq\n moveq " reg ", #1 << " bits "\n"                                                   \
    "adr.w r2, " label "0f\n adr.w r3, " label "1f\n subs r3, r2\n lsrs r3, #" bits "\n"        \
    "adds r2, #1\n mla " reg ", " reg ", r3, r2\n"

/*
 * r0 walks the staged input and r1 the weights. `entries` finds `steps` in r4 and `option` in r8. r2 to r7 are the sums,
 * which `start` sets, and `loops` may use r8 to lr. `finish` moves r8 on through `out`, and must keep r9.
 */
#define AAR_FOR_EACH_FILTER(name, entries, start, loops, finish)                                \
    AAR_NAKED static void name(AAR_UNUSED const void *staged, AAR_UNUSED const void *weights,   \
                               AAR_UNUSED void *out, AAR_UNUSED const aar_unrolled_run *run) {  \
        __asm__("push {r4-r11, lr}\n ldm r3, {r4, r5, r7-r9}\n mov r6, r2\n" entries            \
                "push {r0, r4-r9}\n"                                                            \
                "1:\n" start "ldm sp, {r0, pc}\n" loops                                         \
                "ldrd r8, r9, [sp, #12]\n" finish                                               \
                "str r8, [sp, #12]\n cmp r8, r9\n bne 1b\n"                                     \
                "add sp, #28\n pop {r4-r11, pc}\n");                                            \
    }

#define AAR_UNROLLED(name, start, step, finish) \
    AAR_FOR_EACH_FILTER(name, AAR_ENTRY("2", "3", "r4"), start, AAR_LOOP("2", "3", step, AAR_STAGED_END), finish)

#define AAR_ZERO_SUMS "movs r2, #0\n movs r3, #0\n movs r4, #0\n movs r5, #0\n movs r6, #0\n movs r7, #0\n"
#define AAR_STORE_SUMS "stm r8!, {r2-r7}\n"
// clang-format on

#endif
