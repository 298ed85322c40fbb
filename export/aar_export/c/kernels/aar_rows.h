/*
 * Passes over an int16 signal of an even `count` of rows. It starts on a word, and AAR_ROWS_MARGIN zeros follow it, so
 * that a pass may take up to eight rows at a time. They are still zeros afterwards.
 */
#ifndef AAR_ROWS_H
#define AAR_ROWS_H

#include "aar_math.h"

#define AAR_ROWS_MARGIN 8
#define AAR_SAMPLE_BITS 15
#define AAR_MOVEMENT_BITS 14

/* Every `stride`th value, saturated to AAR_SAMPLE_BITS. */
void aar_rows_gather(int16_t *out, const int16_t *in, int32_t stride, int32_t count);
/* Subtracts `centre`, and saturates to AAR_MOVEMENT_BITS. */
void aar_rows_centre(int16_t *x, int32_t centre, int32_t count);
/* Multiplies three signals by a matrix in 512ths, and rounds. */
void aar_rows_turn(int16_t *const *xyz, int32_t (*matrix)[3], int32_t count);
/* The sum of products. `b` may be the last `count` rows of a signal, odd or even, and `a` its first. */
int32_t aar_rows_dot(const int16_t *a, const int16_t *b, int32_t count);
/* The sums of six products of three signals: xx, yy, zz, xy, yz and zx. */
void aar_rows_products(int16_t *const *xyz, int32_t count, int32_t *sums);
int32_t aar_rows_sum(const int16_t *x, int32_t count);
/* The largest magnitude. */
int32_t aar_rows_peak(const int16_t *x, int32_t count);
/*
 * Half of how far each row of `x` lies above the mean of the rows `gap` before and after it. Both halvings round down.
 * Here the margins on both sides of `x` hold what lies beyond its ends, and `gap` is at most their length.
 */
void aar_rows_detail(int16_t *out, const int16_t *x, int32_t gap, int32_t count);
void aar_rows_subtract(int16_t *x, const int16_t *other, int32_t count);
/* Multiplies by gain / 2^16, and rounds. */
void aar_rows_scale(int16_t *x, int32_t gain, int32_t count);
void aar_rows_magnitude(int16_t *out, const int16_t *x, int32_t count);
/* Of values within int8, rounded: (a * a + b * b + c * c) / 512, or where `c` is NULL, (a * a + b * b) / 256. */
void aar_rows_energy(int16_t *out, const int16_t *a, const int16_t *b, const int16_t *c, int32_t count);

#endif
