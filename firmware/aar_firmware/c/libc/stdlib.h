/* See string.h. */
#ifndef STDLIB_H
#define STDLIB_H

#include <stddef.h>

#define abs(x) __builtin_abs(x)

#endif
