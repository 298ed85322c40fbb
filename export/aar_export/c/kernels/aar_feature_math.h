/* The arithmetic of aar.features.arithmetic. */
#ifndef AAR_FEATURE_MATH_H
#define AAR_FEATURE_MATH_H

#include "aar_features.h"
#include "aar_math.h"

AAR_INLINE float aar_ratio(float above, float below) {
    return below != 0 ? above / below : 0;
}

/* The mean of `count` terms that add up to `sum`. */
AAR_INLINE float aar_over(float sum, int32_t count) {
    return sum / (float)count;
}

/* A number that rises with |*x|, and compares without the FPU. */
AAR_INLINE int32_t aar_size_bits(const float *x) {
    return aar_load(x) & INT32_MAX;
}

/* A sample less the signal's mean. */
AAR_INLINE float aar_centre(int32_t value, int32_t floor, float fraction) {
    return (float)(value - floor) - fraction;
}

/* 0 gives -127, so that 0 log 0 is 0. */
AAR_INLINE float aar_log2(float x) {
    const int32_t exponent = (aar_load(&x) - 0x3F3504F3) >> 23; /* the bits of sqrt(1/2) */
    const float mantissa = aar_float_of_bits((uint32_t)(aar_load(&x) - exponent * (1 << 23)));
    const float t = (mantissa - 1) / (mantissa + 1), square = t * t;
    const float series = aar_times(aar_times(0.41219857f, square) + 0.57707804f, square) + 0.9617967f;
    return (float)exponent + aar_times(aar_times(series, square) + 2.88539f, t);
}

/* One term of an entropy in bits. */
AAR_INLINE float aar_surprise(float share) {
    return -aar_times(share, aar_log2(share));
}

#endif
