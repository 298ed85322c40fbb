/* What the kernels ask of the compiler, so that they give the same bytes, and as quickly, whatever its options. */
#ifndef AAR_COMPILER_H
#define AAR_COMPILER_H

/* Floats must be rounded after each operation and in the order written, and the arena holds values of every type. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#pragma clang fp reassociate(off)
#if __clang_major__ >= 18
#pragma clang fp reciprocal(off)
#endif
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off", "no-unsafe-math-optimizations", "no-strict-aliasing")
#if defined(__x86_64__) || defined(__aarch64__)
#pragma GCC optimize("tree-vectorize", "vect-cost-model=dynamic") /* as Clang does at -O2 */
#endif
#endif
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "-ffast-math and -ffinite-math-only change the model's answers: compile these files without them"
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the model's constants are laid out for a little-endian core"
#endif

#include <stddef.h>
#include <stdint.h>
#if __STDC_HOSTED__ || !defined(__GNUC__)
#include <math.h>
#include <stdlib.h>
#include <string.h>
#else
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#endif

#ifdef __GNUC__
/* Most uses of these are one instruction, but -ffreestanding and -fno-builtin would make calls of them. */
#undef memcpy
#undef memset
#define memcpy __builtin_memcpy
#define memset __builtin_memset
#define abs __builtin_abs
#define copysignf __builtin_copysignf
#define fabsf __builtin_fabsf
#define sqrtf __builtin_sqrtf

#define AAR_INLINE static inline __attribute__((always_inline))
#define AAR_NOT_INLINE static __attribute__((noinline))
#define AAR_UNUSED __attribute__((unused))
#define AAR_RARELY(condition) __builtin_expect(!!(condition), 0)
#define AAR_FALL_THROUGH __attribute__((fallthrough))
#define AAR_UNREACHABLE() __builtin_unreachable()
typedef int32_t __attribute__((may_alias)) aar_word;
#else
#define AAR_INLINE static inline
#define AAR_NOT_INLINE static
#define AAR_RARELY(condition) (condition)
#define AAR_FALL_THROUGH
#define AAR_UNREACHABLE() (void)0
typedef int32_t aar_word;
#endif

/* Which assembly this core runs. It has no landing pads, so plain C takes its place where branches need them. */
#if defined(__GNUC__) && defined(__thumb__) && !defined(__ARM_FEATURE_BTI_DEFAULT)
#define AAR_THUMB 1
#else
#define AAR_THUMB 0
#endif
#if AAR_THUMB && !defined(__thumb2__)
#define AAR_THUMB1 1
#else
#define AAR_THUMB1 0
#endif
#if AAR_THUMB && defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#define AAR_DSP 1
#else
#define AAR_DSP 0
#endif
#if !AAR_THUMB || defined(__ARM_FEATURE_UNALIGNED)
#define AAR_UNALIGNED 1 /* a word may be loaded from any address */
#else
#define AAR_UNALIGNED 0
#endif
#if AAR_DSP && defined(__ARM_FEATURE_MVE)
#define AAR_HELIUM 1
#define AAR_VECTOR_REGISTERS "q0", "q1", "q2", "q3", "q4", "q5", "q6", "q7"
#else
#define AAR_HELIUM 0
#endif

#ifdef __GNUC__
#define AAR_PRAGMA(text) _Pragma(#text)
#define AAR_UNROLL_ANYWHERE(count) AAR_PRAGMA(GCC unroll count)
#else
#define AAR_UNROLL_ANYWHERE(count)
#endif

#if AAR_THUMB
#define AAR_UNROLL AAR_UNROLL_ANYWHERE /* a PC does most loops better with vectors */
/* Hides where a value came from. Else GCC makes a pointer for each row of an unrolled loop, and runs out of registers.
 */
#define AAR_OPAQUE(value) __asm__("" : "+r"(value))
#else
#define AAR_UNROLL(count)
#define AAR_OPAQUE(value) (void)0
#endif

/*
 * A function written in assembly, to which the compiler must add nothing. GCC must not look inside, or it concludes
 * that the function changes no register. ADR counts from a multiple of 4, which the assembler takes the start to be.
 */
#ifdef __clang__
#define AAR_NAKED __attribute__((naked, noinline, no_instrument_function, no_stack_protector, aligned(4)))
#elif __GNUC__ >= 11
#define AAR_NAKED __attribute__((naked, noipa, no_instrument_function, no_stack_protector, aligned(4)))
#else
#define AAR_NAKED __attribute__((naked, noipa, no_instrument_function, optimize("no-stack-protector"), aligned(4)))
#endif

/* A product that is rounded before anything is added to it. Clang's -ffp-contract=fast overrides the pragma above. */
AAR_INLINE float aar_times(float a, float b) {
    float product = a * b;
#if defined(__clang__) && defined(__arm__) && defined(__ARM_FP)
    __asm__("" : "+t"(product));
#elif defined(__clang__) && defined(__aarch64__)
    __asm__("" : "+w"(product));
#elif defined(__clang__) && defined(__FMA__)
    __asm__("" : "+x"(product));
#elif defined(__clang__) && defined(__riscv_flen)
    __asm__("" : "+f"(product));
#endif
    return product;
}

#endif
