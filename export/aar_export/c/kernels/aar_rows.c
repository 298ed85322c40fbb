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

/* Two rows to a word, and mostly two words at a time. */
#define PAIRWISE(instruction, a, b)                                                                                    \
    __extension__({                                                                                                    \
        int32_t both;                                                                                                  \
        __asm__(instruction " %0, %1, %2" : "=r"(both) : "r"(a), "r"(b) : "cc");                                       \
        both;                                                                                                          \
    })

AAR_INLINE int32_t larger(int32_t a, int32_t b) {
    int32_t pair;
    __asm__("ssub16 %0, %1, %2\n sel %0, %1, %2" : "=&r"(pair) : "r"(a), "r"(b) : "cc");
    return pair;
}

AAR_INLINE int32_t magnitudes(int32_t x) {
    int32_t pair;
    __asm__("ssub16 %0, %2, %1\n sel %0, %0, %1" : "=&r"(pair) : "r"(x), "r"(0) : "cc");
    return pair;
}

int32_t aar_rows_dot(const int16_t *a, const int16_t *b, int32_t count) {
    int32_t sum = 0;
    const aar_word *x = (const aar_word *)a;
    for (const void *const end = a + count; (const void *)x < end; x += 4, b += 8) {
        sum = aar_dot_add(x[1], aar_load(b + 2), aar_dot_add(x[0], aar_load(b), sum));
        sum = aar_dot_add(x[3], aar_load(b + 6), aar_dot_add(x[2], aar_load(b + 4), sum));
    }
    return sum;
}

#define EACH_TWO_WORDS(w, x) for (aar_word *w = (aar_word *)(x), *const end = w + count / 2; w < end; w += 2)

int32_t aar_rows_sum(const int16_t *x, int32_t count) {
    int32_t sum = 0;
    EACH_TWO_WORDS(w, x) {
        sum = aar_dot_add(w[1], 0x10001, aar_dot_add(w[0], 0x10001, sum));
    }
    return sum;
}

int32_t aar_rows_peak(const int16_t *x, int32_t count) {
    int32_t peaks = 0;
    EACH_TWO_WORDS(w, x) {
        peaks = larger(larger(peaks, magnitudes(w[0])), magnitudes(w[1]));
    }
    return aar_max(peaks >> 16, (int16_t)peaks);
}

void aar_rows_detail(int16_t *out, const int16_t *x, int32_t gap, int32_t count) {
    const int16_t *before = x - gap, *after = x + gap;
    for (aar_word *w = (aar_word *)out, *const end = w + count / 2; w != end; x += 2, before += 2, after += 2) {
        const int32_t around = PAIRWISE("shadd16", aar_load(before), aar_load(after));
        *w++ = PAIRWISE("shsub16", aar_load(x), around);
    }
}

void aar_rows_subtract(int16_t *x, const int16_t *other, int32_t count) {
    const aar_word *y = (const aar_word *)other;
    EACH_TWO_WORDS(w, x) {
        const int32_t first = PAIRWISE("ssub16", w[0], y[0]), second = PAIRWISE("ssub16", w[1], y[1]);
        w[0] = first, w[1] = second, y += 2;
    }
}

AAR_INLINE int32_t scaled(int32_t pair, int32_t gain) {
    return aar_high_halves((int16_t)pair * gain + 0x8000, (pair >> 16) * gain + 0x8000);
}

void aar_rows_scale(int16_t *x, int32_t gain, int32_t count) {
    EACH_TWO_WORDS(w, x) {
        w[0] = scaled(w[0], gain), w[1] = scaled(w[1], gain);
    }
}

void aar_rows_magnitude(int16_t *out, const int16_t *x, int32_t count) {
    const aar_word *y = (const aar_word *)x;
    EACH_TWO_WORDS(w, out) {
        const int32_t first = magnitudes(y[0]), second = magnitudes(y[1]);
        w[0] = first, w[1] = second, y += 2;
    }
}

/* Both rows' sums stay below 2^16, so one word holds them side by side. */
AAR_INLINE uint32_t add_squares(uint32_t sums, int32_t pair) {
    return sums + (uint32_t)PAIRWISE("smulbb", pair, pair) + ((uint32_t)PAIRWISE("smultt", pair, pair) << 16);
}

void aar_rows_energy(int16_t *out, const int16_t *a, const int16_t *b, const int16_t *c, int32_t count) {
    for (aar_word *w = (aar_word *)out, *const end = w + count / 2; w != end; a += 2, b += 2) {
        const uint32_t two = add_squares(add_squares(0x800080, aar_load(a)), aar_load(b));
        if (c) {
            *w++ = (int32_t)(add_squares(two + 0x800080, aar_load(c)) >> 9 & 0x7F007F), c += 2;
        } else {
            *w++ = (int32_t)(two >> 8 & 0xFF00FF);
        }
    }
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

int32_t aar_rows_sum(const int16_t *x, int32_t count) {
    int32_t sum = 0;
    for (int32_t i = 0; i < count; i++) {
        sum += x[i];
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

#endif

#if !AAR_HELIUM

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
