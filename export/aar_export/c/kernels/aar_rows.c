#include "aar_rows.h"

#define U AAR_UNUSED /* assembly reads its arguments from r0 to r3 */

#if AAR_HELIUM
// clang-format off
/* Eight rows at a time. The loop's predicate leaves out those past the end. Only q0 to q3 are free to use. */
#define PASS(start, count, body, finish) \
    __asm__("push {r4, lr}\n" start "dlstp.16 lr, " count "\n 1:" body "letp lr, 1b\n" finish "pop {r4, pc}\n")
#define LOAD(q, from) "vldrh.u16 " q ", [" from "], #16\n"
#define PEEK "vldrh.u16 q0, [r0]\n"
#define STORE "vstrh.16 q0, [r0], #16\n"
#define TEXT(value) #value
#define SATURATE(bits) "vqshl.s16 q0, q0, #16 - " TEXT(bits) "\n vshr.s16 q0, q0, #16 - " TEXT(bits) "\n"

AAR_NAKED void aar_rows_gather(U int16_t *out, U const int16_t *in, U int32_t stride, U int32_t count) {
    PASS("movs r4, #0\n vidup.u16 q1, r4, #2\n vmul.i16 q1, q1, r2\n", "r3",
         "vldrh.u16 q0, [r1, q1]\n add r1, r1, r2, lsl #4\n" SATURATE(AAR_SAMPLE_BITS) STORE, "");
}

AAR_NAKED void aar_rows_centre(U int16_t *x, U int32_t centre, U int32_t count) {
    PASS("", "r2", PEEK "vsub.i16 q0, q0, r1\n" SATURATE(AAR_MOVEMENT_BITS) STORE, "");
}

/* Four rows at a time, in 32 bits. The matrix is r4 to r12. */
#define AXIS(signal, a, b, c) \
    "vmul.i32 q3, q0, " a "\n vmla.s32 q3, q1, " b "\n vmla.s32 q3, q2, " c "\n vrshr.s32 q3, q3, #9\n vstrh.32 q3, [" signal "], #8\n"
AAR_NAKED void aar_rows_turn(U int16_t *const *xyz, U int32_t (*matrix)[3], U int32_t count) {
    __asm__("push {r4-r11, lr}\n ldm r1, {r4-r12}\n ldm r0, {r0, r1, r3}\n dlstp.32 lr, r2\n"
            "1: vldrh.s32 q0, [r0]\n vldrh.s32 q1, [r1]\n vldrh.s32 q2, [r3]\n" AXIS("r0", "r4", "r5", "r6")
            AXIS("r1", "r7", "r8", "r9") AXIS("r3", "r10", "r11", "r12") "letp lr, 1b\n pop {r4-r11, pc}\n");
}

AAR_NAKED int32_t aar_rows_dot(U const int16_t *a, U const int16_t *b, U int32_t count) {
    PASS("movs r4, #0\n", "r2", LOAD("q0", "r0") LOAD("q1", "r1") "vmlava.s16 r4, q0, q1\n", "mov r0, r4\n");
}

AAR_NAKED void aar_rows_products(U int16_t *const *xyz, U int32_t count, U int32_t *sums) {
    __asm__("push {r2, r4-r11, lr}\n ldm r0, {r3, r5, r7}\n .irp x, r0, r2, r4, r6, r8, r10\n movs \\x, #0\n .endr\n"
            "dlstp.16 lr, r1\n 1:" LOAD("q0", "r3") "vmlava.s16 r0, q0, q0\n" LOAD("q1", "r5") "vmlava.s16 r2, q1, q1\n"
            LOAD("q2", "r7") "vmlava.s16 r4, q2, q2\n vmlava.s16 r6, q0, q1\n vmlava.s16 r8, q1, q2\n"
            "vmlava.s16 r10, q2, q0\n letp lr, 1b\n pop {r1}\n stm r1, {r0, r2, r4, r6, r8, r10}\n pop {r4-r11, pc}\n");
}

AAR_NAKED int32_t aar_rows_sum(U const int16_t *x, U int32_t count) {
    PASS("movs r4, #0\n", "r1", LOAD("q0", "r0") "vaddva.s16 r4, q0\n", "mov r0, r4\n");
}

AAR_NAKED int32_t aar_rows_peak(U const int16_t *x, U int32_t count) {
    PASS("movs r4, #0\n", "r1", LOAD("q0", "r0") "vmaxav.s16 r4, q0\n", "mov r0, r4\n");
}

AAR_NAKED void aar_rows_detail(U int16_t *out, U const int16_t *x, U int32_t gap, U int32_t count) {
    PASS("add r4, r1, r2, lsl #1\n sub r2, r1, r2, lsl #1\n", "r3",
         LOAD("q1", "r2") LOAD("q2", "r4") "vhadd.s16 q1, q1, q2\n" LOAD("q0", "r1") "vhsub.s16 q0, q0, q1\n" STORE, "");
}

AAR_NAKED void aar_rows_subtract(U int16_t *x, U const int16_t *other, U int32_t count) {
    PASS("", "r2", PEEK LOAD("q1", "r1") "vsub.i16 q0, q0, q1\n" STORE, "");
}

/* The gain is split at bit 16, with a low half that may be negative: x times the high half needs no rounding. */
AAR_NAKED void aar_rows_scale(U int16_t *x, U int32_t gain, U int32_t count) {
    PASS("vdup.16 q2, r1\n add r1, #0x8000\n asrs r1, #16\n", "r2",
         "vldrh.u16 q1, [r0]\n vrmulh.s16 q0, q1, q2\n vmla.s16 q0, q1, r1\n" STORE, "");
}

AAR_NAKED void aar_rows_magnitude(U int16_t *out, U const int16_t *x, U int32_t count) {
    PASS("", "r2", LOAD("q0", "r1") "vabs.s16 q0, q0\n" STORE, "");
}

#define SQUARE(q, from) LOAD(q, from) "vmul.i16 " q ", " q ", " q "\n"
#define TWO_SQUARES SQUARE("q0", "r1") SQUARE("q1", "r2") "vadd.i16 q0, q0, q1\n"
AAR_NAKED void aar_rows_energy(U int16_t *out, U const int16_t *a, U const int16_t *b, U const int16_t *c, U int32_t count) {
    __asm__("ldr r12, [sp]\n cbz r3, 2f\n");
    PASS("", "r12", TWO_SQUARES SQUARE("q1", "r3") "vadd.i16 q0, q0, q1\n vrshr.u16 q0, q0, #9\n" STORE, "");
    __asm__("2:\n");
    PASS("", "r12", TWO_SQUARES "vrshr.u16 q0, q0, #8\n" STORE, "");
}
// clang-format on

#elif AAR_DSP

// clang-format off
/* Two rows to a word. Most passes take four words at a time, into r4 to r7, and count their rows down. */
#define PASS(start, body, count, finish) \
    __asm__("push {r4-r10, lr}\n" start "1:" body "subs " count ", #8\n bgt 1b\n" finish "pop {r4-r10, pc}\n")
#define EACH(text) ".irp x, r4, r5, r6, r7\n" text ".endr\n"

#define DOT "ldm r0!, {r4-r7}\n smlad r3, r4, r8, r3\n smlad r3, r5, r9, r3\n smlad r3, r6, r10, r3\n smlad r3, r7, lr, r3\n"
#if AAR_UNALIGNED
#define ODD_PAIRS ".irp x, r8, r9, r10, lr\n ldr \\x, [r1], #4\n .endr\n"
#else
#define ODD_PAIRS ".irp x, r8, r9, r10, lr\n ldrh \\x, [r1], #2\n ldrh r4, [r1], #2\n orr \\x, \\x, r4, lsl #16\n .endr\n"
#endif
AAR_NAKED int32_t aar_rows_dot(U const int16_t *a, U const int16_t *b, U int32_t count) {
    PASS("ands r3, r1, #2\n bne 2f\n", "ldm r1!, {r8-r10, lr}\n" DOT, "r2", "3: mov r0, r3\n");
    __asm__("2: movs r3, #0\n 1:" ODD_PAIRS DOT "subs r2, #8\n bgt 1b\n b 3b\n");
}

AAR_NAKED void aar_rows_products(U int16_t *const *xyz, U int32_t count, U int32_t *sums) {
    __asm__("push {r2, r4-r11, lr}\n ldm r0, {r0, r2, r3}\n .irp x, r4, r5, r6, r7, r8, r9\n movs \\x, #0\n .endr\n"
            "1: .rept 2\n ldr r10, [r0], #4\n ldr r11, [r2], #4\n ldr r12, [r3], #4\n"
            "smlad r4, r10, r10, r4\n smlad r5, r11, r11, r5\n smlad r6, r12, r12, r6\n"
            "smlad r7, r10, r11, r7\n smlad r8, r11, r12, r8\n smlad r9, r12, r10, r9\n .endr\n"
            "subs r1, #4\n bgt 1b\n pop {r2}\n stm r2, {r4-r9}\n pop {r4-r11, pc}\n");
}

AAR_NAKED int32_t aar_rows_sum(U const int16_t *x, U int32_t count) {
    PASS("mov r2, r0\n movs r0, #0\n mov r3, #0x10001\n", "ldm r2!, {r4-r7}\n" EACH("smlad r0, \\x, r3, r0\n"), "r1", "");
}

#define MAGNITUDE "ssub16 r8, r3, \\x\n sel \\x, r8, \\x\n" /* r3 is zero */
#define LARGER(x) "ssub16 r8, r2, " x "\n sel r2, r2, " x "\n"
AAR_NAKED int32_t aar_rows_peak(U const int16_t *x, U int32_t count) {
    PASS("movs r2, #0\n movs r3, #0\n", "ldm r0!, {r4-r7}\n" EACH(MAGNITUDE LARGER("\\x")), "r1",
         "asrs r4, r2, #16\n" LARGER("r4") "sxth r0, r2\n");
}

AAR_NAKED void aar_rows_magnitude(U int16_t *out, U const int16_t *x, U int32_t count) {
    PASS("movs r3, #0\n", "ldm r1!, {r4-r7}\n" EACH(MAGNITUDE) "stm r0!, {r4-r7}\n", "r2", "");
}

AAR_NAKED void aar_rows_subtract(U int16_t *x, U const int16_t *other, U int32_t count) {
    PASS("", "ldm r0, {r4-r7}\n ldm r1!, {r8-r10, lr}\n ssub16 r4, r4, r8\n ssub16 r5, r5, r9\n"
             "ssub16 r6, r6, r10\n ssub16 r7, r7, lr\n stm r0!, {r4-r7}\n", "r2", "");
}

/* It multiplies by twice the gain, and rounds as it halves. */
AAR_NAKED void aar_rows_scale(U int16_t *x, U int32_t gain, U int32_t count) {
    PASS("adds r1, r1\n mov r3, #0x10001\n",
         "ldm r0, {r4-r7}\n"
         EACH("smulwt r8, r1, \\x\n smulwb \\x, r1, \\x\n pkhbt \\x, \\x, r8, lsl #16\n shadd16 \\x, \\x, r3\n")
         "stm r0!, {r4-r7}\n", "r2", "");
}

/* r0 walks the output, and r1 to r3 the signals, four rows at a time. r12 is the half that rounds. */
#define SQUARES(a, b) "pkhbt r10, " a ", " b ", lsl #16\n pkhtb " b ", " b ", " a ", asr #16\n" \
                      "smlad " a ", r10, r10, r12\n smlad " b ", " b ", " b ", r12\n"
#define TWO(a, b) SQUARES(a, b) "pkhbt " a ", " a ", " b ", lsl #16\n uxtb16 " a ", " a ", ror #8\n"
#define THREE(a, b, c) SQUARES(a, b) "smlabb " a ", " c ", " c ", " a "\n smlatt " b ", " c ", " c ", " b "\n" \
                       "lsls " b ", #7\n pkhtb " a ", " b ", " a ", asr #9\n"
#define FOUR_ROWS(label, text) \
    label ": ldm r1!, {r4, r5}\n ldm r2!, {r6, r7}\n" text "stm r0!, {r4, r5}\n subs lr, #4\n bgt " label "b\n pop {r4-r10, pc}\n"
AAR_NAKED void aar_rows_energy(U int16_t *out, U const int16_t *a, U const int16_t *b, U const int16_t *c, U int32_t count) {
    __asm__("push {r4-r10, lr}\n ldr lr, [sp, #32]\n mov r12, #128\n cbz r3, 2f\n add r12, r12\n"
            FOUR_ROWS("1", "ldm r3!, {r8, r9}\n" THREE("r4", "r6", "r8") THREE("r5", "r7", "r9"))
            FOUR_ROWS("2", TWO("r4", "r6") TWO("r5", "r7")));
}
// clang-format on

#define PAIRWISE(instruction, a, b)                                                                                    \
    __extension__({                                                                                                    \
        int32_t both;                                                                                                  \
        __asm__(instruction " %0, %1, %2" : "=r"(both) : "r"(a), "r"(b) : "cc");                                       \
        both;                                                                                                          \
    })
#define SATURATE_PAIR(pair, bits) __asm__("ssat16 %0, %1, %0" : "+r"(pair) : "I"(bits))

void aar_rows_detail(int16_t *out, const int16_t *x, int32_t gap, int32_t count) {
    const int16_t *before = x - gap, *after = x + gap;
    for (aar_word *w = (aar_word *)out, *const end = w + count / 2; w != end; x += 2, before += 2, after += 2) {
        const int32_t around = PAIRWISE("shadd16", aar_load(before), aar_load(after));
        *w++ = PAIRWISE("shsub16", aar_load(x), around);
    }
}

void aar_rows_gather(int16_t *out, const int16_t *in, int32_t stride, int32_t count) {
    for (aar_word *w = (aar_word *)out, *const end = w + count / 2; w != end; in += 2 * stride) {
        int32_t pair = aar_low_halves(in[0], in[stride]);
        SATURATE_PAIR(pair, AAR_SAMPLE_BITS);
        *w++ = pair;
    }
}

void aar_rows_centre(int16_t *x, int32_t centre, int32_t count) {
    const int32_t centres = aar_pair(centre, centre);
    for (aar_word *w = (aar_word *)x, *const end = w + count / 2; w != end;) {
        int32_t pair = PAIRWISE("ssub16", *w, centres);
        SATURATE_PAIR(pair, AAR_MOVEMENT_BITS);
        *w++ = pair;
    }
}

// clang-format off
/* r0 to r2 walk the signals, and r4 and r5 are two rows' x and y. `words` is the matrix, in pairs, and the count. */
#define AXIS(signal, place)                                                                         \
    "ldrd r7, r8, [r3, #" place "]\n smlad r9, r4, r7, lr\n smlad r7, r5, r7, lr\n"                 \
    "smlabb r9, r6, r8, r9\n smlatb r7, r6, r8, r7\n lsls r7, #7\n pkhtb r7, r7, r9, asr #9\n stm " signal "!, {r7}\n"
AAR_NAKED static void turn(U int16_t *x, U int16_t *y, U int16_t *z, U const int32_t *words) {
    __asm__("push {r4-r10, lr}\n mov lr, #256\n ldr r10, [r3, #24]\n"
            "1: ldr r5, [r0]\n ldr r7, [r1]\n ldr r6, [r2]\n pkhbt r4, r5, r7, lsl #16\n pkhtb r5, r7, r5, asr #16\n"
            AXIS("r0", "0") AXIS("r1", "8") AXIS("r2", "16") "subs r10, #2\n bgt 1b\n pop {r4-r10, pc}\n");
}
// clang-format on

void aar_rows_turn(int16_t *const *xyz, int32_t (*matrix)[3], int32_t count) {
    int32_t words[7];
    words[6] = count;
    for (int axis = 0; axis < 3; axis++) {
        words[2 * axis] = aar_low_halves(matrix[axis][0], matrix[axis][1]), words[2 * axis + 1] = matrix[axis][2];
    }
    turn(xyz[0], xyz[1], xyz[2], words);
}

#else

#if AAR_THUMB1
/* From the end, by one offset in r2 for both signals. r4 and r5 point at their odd rows. */
AAR_NAKED int32_t aar_rows_dot(AAR_UNUSED const int16_t *a, AAR_UNUSED const int16_t *b, AAR_UNUSED int32_t count) {
    __asm__(".syntax unified\n push {r4-r7, lr}\n adds r4, r0, #2\n adds r5, r1, #2\n movs r3, #0\n"
            "subs r2, #1\n lsrs r2, #1\n lsls r2, #2\n"
            "1: ldrsh r6, [r0, r2]\n ldrsh r7, [r1, r2]\n muls r6, r7\n adds r3, r6\n"
            "ldrsh r6, [r4, r2]\n ldrsh r7, [r5, r2]\n muls r6, r7\n adds r3, r6\n"
            "subs r2, #4\n bge 1b\n movs r0, r3\n pop {r4-r7, pc}\n");
}
#else
int32_t aar_rows_dot(const int16_t *a, const int16_t *b, int32_t count) {
    int32_t sum = 0;
    for (const int16_t *const end = a + count; a < end; a += 8, b += 8) {
        AAR_UNROLL(8)
        for (int i = 0; i < 8; i++) {
            sum += a[i] * b[i];
        }
    }
    return sum;
}
#endif

int32_t aar_rows_sum(const int16_t *x, int32_t count) {
    int32_t sum = 0;
    for (int32_t i = 0; i < count; i += 2) {
        sum += x[i] + x[i + 1];
    }
    return sum;
}

int32_t aar_rows_peak(const int16_t *x, int32_t count) {
    int32_t peak = 0;
    for (int32_t i = 0; i < count; i++) {
        peak = aar_max(peak, x[i] < 0 ? -x[i] : x[i]);
    }
    return peak;
}

void aar_rows_detail(int16_t *out, const int16_t *x, int32_t gap, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        out[i] = (int16_t)((x[i] - ((x[i - gap] + x[i + gap]) >> 1)) >> 1);
    }
}

void aar_rows_subtract(int16_t *x, const int16_t *other, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        x[i] = (int16_t)(x[i] - other[i]);
    }
}

void aar_rows_scale(int16_t *x, int32_t gain, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        x[i] = (int16_t)((x[i] * gain + 0x8000) >> 16);
    }
}

void aar_rows_magnitude(int16_t *out, const int16_t *x, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        out[i] = (int16_t)(x[i] < 0 ? -x[i] : x[i]);
    }
}

void aar_rows_energy(int16_t *out, const int16_t *a, const int16_t *b, const int16_t *c, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        const int32_t two = a[i] * a[i] + b[i] * b[i];
        out[i] = (int16_t)(c ? (two + c[i] * c[i] + 256) >> 9 : (two + 128) >> 8);
    }
}

void aar_rows_gather(int16_t *out, const int16_t *in, int32_t stride, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        out[i] = (int16_t)AAR_SATURATE((int32_t)in[i * stride], AAR_SAMPLE_BITS);
    }
}

void aar_rows_centre(int16_t *x, int32_t centre, int32_t count) {
    for (const int16_t *const end = x + count; x != end; x += 2) {
        x[0] = (int16_t)AAR_SATURATE(x[0] - centre, AAR_MOVEMENT_BITS);
        x[1] = (int16_t)AAR_SATURATE(x[1] - centre, AAR_MOVEMENT_BITS);
    }
}

void aar_rows_turn(int16_t *const *xyz, int32_t (*matrix)[3], int32_t count) {
    int16_t *const signals[3] = {xyz[0], xyz[1], xyz[2]};
    for (int32_t i = 0; i < count; i++) {
        const int32_t x = signals[0][i], y = signals[1][i], z = signals[2][i];
        AAR_UNROLL(3)
        for (int axis = 0; axis < 3; axis++) {
            signals[axis][i] = (int16_t)((x * matrix[axis][0] + y * matrix[axis][1] + z * matrix[axis][2] + 256) >> 9);
        }
    }
}

void aar_rows_products(int16_t *const *xyz, int32_t count, int32_t *sums) {
    for (int i = 0; i < 3; i++) {
        sums[i] = aar_rows_dot(xyz[i], xyz[i], count);
        sums[3 + i] = aar_rows_dot(xyz[i], xyz[i == 2 ? 0 : i + 1], count);
    }
}
#endif
