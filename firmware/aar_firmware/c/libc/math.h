/* See string.h. */
#ifndef MATH_H
#define MATH_H

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define copysignf(x, sign) __builtin_copysignf(x, sign)
#define isnan(x) __builtin_isnan(x)
#define isfinite(x) __builtin_isfinite(x)

float fabsf(float x), sqrtf(float x), floorf(float x), roundf(float x), expf(float x), logf(float x);
double fabs(double x), sqrt(double x), floor(double x), round(double x), exp(double x), log(double x);

#endif
