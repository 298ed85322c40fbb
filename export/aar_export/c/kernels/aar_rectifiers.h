/* Float functions that keep a positive value, and let something of a negative one through. */
#ifndef AAR_RECTIFIERS_H
#define AAR_RECTIFIERS_H

#include <stdint.h>

/* The `count` values take the slopes in turn. */
void aar_leaky_relu(const float *in, float *out, int32_t count, const float *slopes, int32_t slope_count);

void aar_elu(const float *in, float *out, int32_t count, float alpha);

#endif
