/* The commonest kernels of aar_rescale.c in assembly. They read an aar_rescale's first two words. */
#ifndef AAR_RESCALE_LOOPS_H
#define AAR_RESCALE_LOOPS_H

#include "aar_rescale.h"

// clang-format off
#define AAR_RESCALE_FUNCTION(name, text)                                                                \
    AAR_NAKED void name(AAR_UNUSED const aar_rescale *rescale, AAR_UNUSED const int32_t *sums,          \
                        AAR_UNUSED void *out) {                                                         \
        __asm__(text);                                                                                  \
    }

#if AAR_DSP
/* r0 walks the filters, whose constants are r3 and r10 to r12. r4 to r9 are the sums, and lr the bytes of a row.
 * `body` leaves the end of the first row in r10. */
#define AAR_EACH_FILTER(name, bytes, body) AAR_RESCALE_FUNCTION(name,                                   \
    "ldrd r0, r12, [r0]\n .rept " #bytes " - 1\n add r12, r12\n .endr\n"                            \
    "add r3, r2, r12\n push {r3-r11, lr}\n mov lr, r12\n" \
    "1: ldm r0!, {r3, r10-r12}\n ldm r1!, {r4-r9}\n" body                                               \
    "cmp r2, r10\n bne 1b\n pop {r3-r11, pc}\n")
#define AAR_EACH(registers, text) ".irp x, " registers "\n" text ".endr\n"
#define AAR_BIAS "add \\x, r3, \\x, lsl #1\n"
#define AAR_SCALE(rounding, bits) "smmlar \\x, \\x, r10, " rounding "\n asr \\x, r12\n ssat \\x, #" bits ", \\x\n"
#define AAR_LARGER(a, b) "cmp " a ", " b "\n it lt\n movlt " a ", " b "\n"
#define AAR_STORE_SIX(store, bytes)                                                                     \
    "add r3, r2, lr\n ldr r10, [sp]\n" store " r8, [r2, lr, lsl #2]\n" store " r5, [r3]\n" store " r6, [r3, lr]\n" \
    store " r7, [r3, lr, lsl #1]\n" store " r9, [r3, lr, lsl #2]\n" store " r4, [r2], #" #bytes "\n"
#define AAR_RECTIFY(registers) AAR_EACH(registers, AAR_BIAS AAR_SCALE("r11", "8"))

#define AAR_POOL_1 AAR_RECTIFY("r4, r5, r6, r7, r8, r9") AAR_STORE_SIX("strb", 1)
#define AAR_POOL_2 AAR_LARGER("r4", "r5") AAR_LARGER("r6", "r7") AAR_LARGER("r8", "r9") AAR_RECTIFY("r4, r6, r8") \
    "ldr r10, [sp]\n strb r6, [r2, lr]\n strb r8, [r2, lr, lsl #1]\n strb r4, [r2], #1\n"
#define AAR_POOL_3 AAR_LARGER("r4", "r5") AAR_LARGER("r4", "r6") AAR_LARGER("r7", "r8") AAR_LARGER("r7", "r9") \
    AAR_RECTIFY("r4, r7") "ldr r10, [sp]\n strb r7, [r2, lr]\n strb r4, [r2], #1\n"
#define AAR_RELU(name, pool) AAR_EACH_FILTER(name, 1, AAR_POOL_##pool)

#define AAR_STORE_1 "strb"
#define AAR_STORE_2 "strh"
#define AAR_SATURATED(name, bytes) AAR_EACH_FILTER(name, bytes, AAR_EACH("r4, r5, r6, r7, r8, r9", AAR_BIAS) \
    AAR_EACH("r4, r5, r6, r7, r8, r9", "add r3, r11, \\x, asr #31\n" AAR_SCALE("r3", "8 * " #bytes))    \
    AAR_STORE_SIX(AAR_STORE_##bytes, bytes))

#elif AAR_THUMB1
/*
 * A sum that is not positive needs no multiplying. Any other is multiplied in halves, by r2 (high) and r3 (low), and
 * ADCS rounds. r1 walks the sums, r0 a filter's outputs and r12 the filters. r7 is half the bias, r8 the rounding, r9
 * the shift, r10 the bytes of a row, r11 the filter's first output and lr the end of those.
 */
#define AAR_RELU(name, pool) AAR_RESCALE_FUNCTION(name,                                                 \
    ".syntax unified\n push {r4-r7, lr}\n mov r4, r8\n mov r5, r9\n mov r6, r10\n mov r7, r11\n push {r4-r7}\n" \
    "ldm r0!, {r3, r4}\n mov r12, r3\n mov r10, r4\n mov r11, r2\n adds r4, r2\n mov lr, r4\n"          \
    "1: mov r0, r12\n ldm r0!, {r2-r5}\n mov r12, r0\n asrs r7, r2, #1\n lsrs r2, r3, #16\n uxth r3, r3\n" \
    "mov r8, r4\n mov r9, r5\n mov r0, r11\n"                                                           \
    ".rept 6 / " #pool "\n ldm r1!, {r4}\n"                                                             \
    ".rept " #pool " - 1\n ldm r1!, {r5}\n cmp r4, r5\n bge 2f\n movs r4, r5\n 2:\n .endr\n"            \
    "movs r5, #128\n adds r4, r7\n ble 3f\n lsls r4, #1\n uxth r6, r4\n lsrs r5, r4, #16\n"             \
    "movs r4, r6\n muls r4, r3\n lsrs r4, #16\n muls r6, r2\n adds r6, r4\n"                            \
    "movs r4, r5\n muls r4, r3\n adds r6, r4\n muls r5, r2\n lsrs r6, #16\n adcs r5, r6\n"              \
    "add r5, r8\n mov r4, r9\n asrs r5, r4\n cmp r5, #127\n ble 3f\n movs r5, #127\n"                   \
    "3: strb r5, [r0]\n add r0, r10\n .endr\n"                                                          \
    "movs r0, #1\n add r11, r0\n cmp r11, lr\n beq 4f\n b 1b\n"                                         \
    "4: pop {r4-r7}\n mov r8, r4\n mov r9, r5\n mov r10, r6\n mov r11, r7\n pop {r4-r7, pc}\n")
#endif
// clang-format on

#endif
