/*
 * Four multiply-accumulates of int8 values in one instruction.
 *
 * Two neighbouring samples are packed as x0 + (x1 << 21) and two taps as w1 + (w0 << 21). Their 64-bit product has
 * three lanes of 21 bits: the middle one is part of an even output, and the high one and the next position's low one
 * are parts of an odd output. The last high lane of a block is carried to the next in `state`, a word for each filter.
 *
 * A strand is one channel's share of a few tap pairs; a channel has `parts` of them. The exporter proves that no lane
 * can overflow within `group` strands, and the lanes are unpacked after each such group. Each of the two lower lanes
 * starts at half its range, so that it never borrows from the one above, and a sum comes out 2^20 too high a group.
 */
#ifndef AAR_LANES_H
#define AAR_LANES_H

#include "aar_unrolled.h"

#define AAR_LANE 21
#define AAR_EMPTY_LANES ((1ull << (AAR_LANE - 1)) + (1ull << (2 * AAR_LANE - 1)))

AAR_INLINE int32_t aar_pack(const int8_t *x, int32_t row_bytes) {
    return x[0] + x[row_bytes] * (1 << AAR_LANE);
}

// clang-format off
/* Three positions are in r2 to r7, and two tap pairs in r8 and r9. */
#define AAR_START_LANES "mov r2, #1 << 20\n mov r3, #1 << 9\n mov r4, r2\n mov r5, r3\n mov r6, r2\n mov r7, r3\n"
#define AAR_TWO_PAIRS                                           \
    "ldm r0!, {r10-r12, lr}\n"                                  \
    "smlal r2, r3, r10, r8\n smlal r2, r3, r11, r9\n"           \
    "smlal r4, r5, r11, r8\n smlal r4, r5, r12, r9\n"           \
    "smlal r6, r7, r12, r8\n smlal r6, r7, lr, r9\n"
// clang-format on

#endif
