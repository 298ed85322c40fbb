#include "aar_rows.h"

#if AAR_HELIUM
#include <arm_mve.h>

/* Eight rows at a time. Where zeros past the end would not stay zeros, LANES masks them. */
#define EACH_VECTOR(i) for (int32_t i = 0; i < count; i += 8)
#define LANES(i) vctp16q((uint32_t)(count - (i)))

void aar_rows_gather(int16_t *out, const int16_t *in, int32_t stride, int32_t count) {
    const uint16x8_t places = vmulq_n_u16(vidupq_n_u16(0, 1), (uint16_t)stride);
    EACH_VECTOR(i) {
        const int16x8_t values = vldrhq_gather_shifted_offset_z_s16(in + i * stride, places, LANES(i));
        vst1q_s16(out + i, vshrq_n_s16(vqshlq_n_s16(values, 16 - AAR_SAMPLE_BITS), 16 - AAR_SAMPLE_BITS));
    }
}

void aar_rows_centre(int16_t *x, int32_t centre, int32_t count) {
    EACH_VECTOR(i) {
        const int16x8_t high = vqshlq_n_s16(vsubq_n_s16(vld1q_s16(x + i), (int16_t)centre), 16 - AAR_MOVEMENT_BITS);
        vstrhq_p_s16(x + i, vshrq_n_s16(high, 16 - AAR_MOVEMENT_BITS), LANES(i));
    }
}

void aar_rows_turn(int16_t *const *xyz, int32_t (*matrix)[3], int32_t count) {
    for (int32_t i = 0; i < count; i += 4) {
        const int32x4_t x = vldrhq_s32(xyz[0] + i), y = vldrhq_s32(xyz[1] + i), z = vldrhq_s32(xyz[2] + i);
        AAR_UNROLL(3)
        for (int axis = 0; axis < 3; axis++) {
            const int32_t *const row = matrix[axis];
            const int32x4_t sum = vmlaq_n_s32(vmlaq_n_s32(vmulq_n_s32(x, row[0]), y, row[1]), z, row[2]);
            vstrhq_s32(xyz[axis] + i, vrshrq_n_s32(sum, 9));
        }
    }
}

int32_t aar_rows_dot(const int16_t *a, const int16_t *b, int32_t count) {
    int32_t sum = 0;
    for (const int16_t *const end = a + count; a < end; a += 8, b += 8) {
        sum = vmladavaq_s16(sum, vld1q_s16(a), vld1q_s16(b));
    }
    return sum;
}

int32_t aar_rows_sum(const int16_t *x, int32_t count) {
    int32_t sum = 0;
    EACH_VECTOR(i) {
        sum = vaddvaq_s16(sum, vld1q_s16(x + i));
    }
    return sum;
}

int32_t aar_rows_peak(const int16_t *x, int32_t count) {
    uint16x8_t peaks = vdupq_n_u16(0);
    for (const int16_t *const end = x + count; x < end; x += 8) {
        peaks = vmaxaq_s16(peaks, vld1q_s16(x));
    }
    return vmaxvq_u16(0, peaks);
}

void aar_rows_detail(int16_t *out, const int16_t *x, int32_t gap, int32_t count) {
    EACH_VECTOR(i) {
        const int16x8_t around = vhaddq_s16(vld1q_s16(x + i - gap), vld1q_s16(x + i + gap));
        vstrhq_p_s16(out + i, vhsubq_s16(vld1q_s16(x + i), around), LANES(i));
    }
}

void aar_rows_subtract(int16_t *x, const int16_t *other, int32_t count) {
    for (const int16_t *const end = x + count; x < end; x += 8, other += 8) {
        vst1q_s16(x, vsubq_s16(vld1q_s16(x), vld1q_s16(other)));
    }
}

void aar_rows_scale(int16_t *x, int32_t gain, int32_t count) {
    for (const int16_t *const end = x + count; x < end; x += 8) {
        const int16x8_t in = vld1q_s16(x);
        const int16x8_t even = vrshrnbq_n_s32(in, vmulq_n_s32(vmovlbq_s16(in), gain), 16);
        vst1q_s16(x, vrshrntq_n_s32(even, vmulq_n_s32(vmovltq_s16(in), gain), 16));
    }
}

void aar_rows_magnitude(int16_t *out, const int16_t *x, int32_t count) {
    EACH_VECTOR(i) {
        vst1q_s16(out + i, vabsq_s16(vld1q_s16(x + i)));
    }
}

AAR_INLINE uint16x8_t squares(const int16_t *x) {
    const uint16x8_t values = vreinterpretq_u16_s16(vld1q_s16(x));
    return vmulq_u16(values, values);
}

void aar_rows_energy(int16_t *out, const int16_t *a, const int16_t *b, const int16_t *c, int32_t count) {
    EACH_VECTOR(i) {
        const uint16x8_t two = vaddq_u16(squares(a + i), squares(b + i));
        const uint16x8_t energy = c ? vrshrq_n_u16(vaddq_u16(two, squares(c + i)), 9) : vrshrq_n_u16(two, 8);
        vst1q_s16(out + i, vreinterpretq_s16_u16(energy));
    }
}

#elif AAR_DSP

// clang-format off
/* Two rows to a word. Most passes take four words at a time, into r4 to r7, and count their rows down. */
#define PASS(start, body, count, finish) \
    __asm__("push {r4-r10, lr}\n" start "1:" body "subs " count ", #8\n bgt 1b\n" finish "pop {r4-r10, pc}\n")
#define EACH(text) ".irp x, r4, r5, r6, r7\n" text ".endr\n"
#define U AAR_UNUSED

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

#endif

#if AAR_HELIUM || !AAR_DSP
void aar_rows_products(int16_t *const *xyz, int32_t count, int32_t *sums) {
    for (int i = 0; i < 3; i++) {
        sums[i] = aar_rows_dot(xyz[i], xyz[i], count);
        sums[3 + i] = aar_rows_dot(xyz[i], xyz[i == 2 ? 0 : i + 1], count);
    }
}
#endif
