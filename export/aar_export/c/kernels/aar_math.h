/* Arithmetic that every kernel shares: one instruction each on a Cortex-M4 or M7, plain C elsewhere, the same bits. */
#ifndef AAR_MATH_H
#define AAR_MATH_H

#include "aar_compiler.h"

#define AAR_LOG2_E 1.442695f

AAR_INLINE int32_t aar_min(int32_t a, int32_t b) {
    return a < b ? a : b;
}

AAR_INLINE int32_t aar_max(int32_t a, int32_t b) {
    return a > b ? a : b;
}

/* Four bytes from any address, little-endian. Where a core loads only aligned words, GCC would call memcpy. */
AAR_INLINE int32_t aar_load(const void *address) {
#if !AAR_UNALIGNED
    typedef struct __attribute__((packed, may_alias)) {
        int32_t word;
    } unaligned;
    return ((const unaligned *)address)->word;
#else
    int32_t word;
    memcpy(&word, address, sizeof word);
    return word;
#endif
}

AAR_INLINE float aar_float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* An element of an int8 or int16 array. */
AAR_INLINE int32_t aar_integer_at(const void *array, int32_t index, int bytes) {
    return bytes == 1 ? ((const int8_t *)array)[index] : ((const int16_t *)array)[index];
}

AAR_INLINE void aar_store_integer(void *array, int32_t index, int32_t value, int32_t bytes) {
    if (bytes == 1) {
        ((int8_t *)array)[index] = (int8_t)value;
    } else {
        ((int16_t *)array)[index] = (int16_t)value;
    }
}

/* A pair is two int16 values in one word. */
AAR_INLINE int32_t aar_pair(int32_t low, int32_t high) {
    return (int32_t)(((uint32_t)low & 0xFFFFu) | (uint32_t)high << 16);
}

#if AAR_DSP
#define AAR_SATURATE(value, bits)                                                                                      \
    __extension__({                                                                                                    \
        int32_t saturated;                                                                                             \
        __asm__("ssat %0, %1, %2" : "=r"(saturated) : "I"(bits), "r"((int32_t)(value)));                               \
        saturated;                                                                                                     \
    })
#define AAR_EITHER(result, instruction, portable, ...) __asm__(instruction : "=r"(result) : __VA_ARGS__)
#else
#define AAR_SATURATE(value, bits) aar_max(-(1 << ((bits)-1)), aar_min(value, (1 << ((bits)-1)) - 1))
#define AAR_EITHER(result, instruction, portable, ...) result = (portable)
#endif

/* sum + the dot product of two pairs. */
AAR_INLINE int32_t aar_dot_add(int32_t a, int32_t b, int32_t sum) {
    int32_t result;
    AAR_EITHER(result, "smlad %0, %1, %2, %3", sum + (int16_t)a * (int16_t)b + (a >> 16) * (b >> 16), "r"(a), "r"(b),
               "r"(sum));
    return result;
}

AAR_INLINE int32_t aar_dot(int32_t a, int32_t b) {
    int32_t result;
    AAR_EITHER(result, "smuad %0, %1, %2", aar_dot_add(a, b, 0), "r"(a), "r"(b));
    return result;
}

/* Bytes 0 and 2 of a word as a pair. */
AAR_INLINE int32_t aar_even_bytes(int32_t word) {
    int32_t result;
    AAR_EITHER(result, "sxtb16 %0, %1", aar_pair((int8_t)word, (int8_t)(word >> 16)), "r"(word));
    return result;
}

/* Bytes 1 and 3 of a word as a pair. */
AAR_INLINE int32_t aar_odd_bytes(int32_t word) {
    int32_t result;
    AAR_EITHER(result, "sxtb16 %0, %1, ror #8", aar_even_bytes(word >> 8), "r"(word));
    return result;
}

/* A pair plus bytes 0 and 2 of a word; neither half may overflow. */
AAR_INLINE int32_t aar_add_even_bytes(int32_t pair, int32_t word) {
    int32_t result;
    AAR_EITHER(result, "sxtab16 %0, %1, %2",
               aar_pair((int16_t)pair + (int8_t)word, (pair >> 16) + (int8_t)(word >> 16)), "r"(pair), "r"(word));
    return result;
}

AAR_INLINE int32_t aar_add_odd_bytes(int32_t pair, int32_t word) {
    int32_t result;
    AAR_EITHER(result, "sxtab16 %0, %1, %2, ror #8", aar_add_even_bytes(pair, word >> 8), "r"(pair), "r"(word));
    return result;
}

/* The low halves of two words as a pair. */
AAR_INLINE int32_t aar_low_halves(int32_t a, int32_t b) {
    int32_t result;
    AAR_EITHER(result, "pkhbt %0, %1, %2, lsl #16", aar_pair(a, b), "r"(a), "r"(b));
    return result;
}

/* The high halves of two words as a pair. */
AAR_INLINE int32_t aar_high_halves(int32_t a, int32_t b) {
    int32_t result;
    AAR_EITHER(result, "pkhtb %0, %2, %1, asr #16", aar_pair(a >> 16, b >> 16), "r"(a), "r"(b));
    return result;
}

/* a * b / 2^32, rounded half up. A Cortex-M0+ multiplies only into 32 bits, so it takes four products of halves. */
AAR_INLINE int32_t aar_high(int32_t a, int32_t b) {
#if AAR_THUMB1
    const int32_t a_low = a & 0xFFFF, b_low = b & 0xFFFF;
    const int32_t first = (a >> 16) * b_low + (int32_t)((uint32_t)a_low * (uint32_t)b_low >> 16) + 0x8000;
    return (a >> 16) * (b >> 16) + (first >> 16) + ((a_low * (b >> 16) + (first & 0xFFFF)) >> 16);
#else
    int32_t result;
    AAR_EITHER(result, "smmulr %0, %1, %2", (int32_t)(((int64_t)a * b + 0x80000000) >> 32), "r"(a), "r"(b));
    return result;
#endif
}

AAR_INLINE int32_t aar_high_add(int32_t a, int32_t b, int32_t sum) {
    int32_t result;
    AAR_EITHER(result, "smmlar %0, %1, %2, %3", sum + aar_high(a, b), "r"(a), "r"(b), "r"(sum));
    return result;
}

/* The nearest integer, half to even. Far beyond 16 bits it only keeps its sign. */
AAR_INLINE int32_t aar_round(float x) {
#if AAR_DSP && defined(__ARM_FP)
    float bits;
    __asm__("vcvtr.s32.f32 %0, %1" : "=t"(bits) : "t"(x));
    return aar_load(&bits);
#else
    const int32_t bits = aar_load(&x), digits = (bits & 0x7FFFFF) | 0x800000;
    const int32_t after_point = aar_max(1, aar_min(150 - (bits >> 23 & 0xFF), 25));
    const int32_t size = (digits + (1 << (after_point - 1)) - 1 + (digits >> after_point & 1)) >> after_point;
    return bits < 0 ? -size : size;
#endif
}

/* Without the C library's test for a negative argument. */
AAR_INLINE float aar_sqrt(float x) {
#if AAR_DSP && defined(__ARM_FP)
    __asm__("vsqrt.f32 %0, %0" : "+t"(x));
    return x;
#else
    return sqrtf(x);
#endif
}

/* 2^x, with x held to [-100, 100]. */
AAR_INLINE float aar_exp2(float x) {
    if (AAR_RARELY((aar_load(&x) & INT32_MAX) > 0x42C80000)) { /* the bits of 100.0f */
        x = copysignf(100.0f, x);
    }
    const int32_t whole = aar_round(x);
    const float f = x - (float)whole;
    float power = aar_times(0.0013333558f, f) + 0.009618129f;
    power = aar_times(aar_times(power, f) + 0.05550411f, f) + 0.2402265f;
    power = aar_times(aar_times(power, f) + 0.6931472f, f) + 1;
    return aar_float_of_bits((uint32_t)aar_load(&power) + ((uint32_t)whole << 23));
}

#endif
