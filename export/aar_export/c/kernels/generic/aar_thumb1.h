/*
 * Inner loops for a Cortex-M0+. It multiplies only in r0 to r7, but can add to r8 and above. Compilers keep sums on
 * the stack instead, which takes twice as long.
 */
#ifndef AAR_THUMB1_H
#define AAR_THUMB1_H

#include "aar_math.h"

// clang-format off
/* `body` finds the four arguments in r0 to r3 and from [sp] on, and may use every register. */
#define AAR_THUMB1_FUNCTION(name, body)                                                                     \
    AAR_NAKED static void name(AAR_UNUSED const void *staged, AAR_UNUSED const void *weights,               \
                               AAR_UNUSED int32_t *sums, AAR_UNUSED const int32_t *run) {                   \
        __asm__(".syntax unified\n push {r4-r7, lr}\n mov r4, r8\n mov r5, r9\n mov r6, r10\n mov r7, r11\n" \
                "push {r0-r7}\n" body                                                                       \
                "pop {r0-r7}\n mov r8, r4\n mov r9, r5\n mov r10, r6\n mov r11, r7\n pop {r4-r7, pc}\n");   \
    }
// clang-format on

#endif
