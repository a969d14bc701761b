// What the math built-ins share that is the same in every precision.
#pragma once
#include "primitives.h"

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// Error-free sums and products rely on each operation being rounded as written. `fused` alone may contract.
#pragma OPENCL FP_CONTRACT OFF

// Conditions are joined with & and |, which leave no branch.
#pragma clang diagnostic ignored "-Wbitwise-conditional-parentheses"
#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"

#define INNER INLINE OVERLOAD
#define RARE static COLD PURE OVERLOAD
#define UNLIKELY(condition) __builtin_expect(condition, 0)

#define magnitude __builtin_elementwise_abs
#define with_sign __builtin_elementwise_copysign
#define nearest __builtin_elementwise_roundeven
#define square_root __builtin_elementwise_sqrt

// As powr has it. A GPU's driver may take y - y for 0.
#define power_of_one(y) (magnitude(y) < INFINITY ? 1 : NAN)

// a * b + c, in one rounding where that is fast and in two elsewhere.
#define FUSED(T) \
    INNER T fused(T a, T b, T c) { \
        _Pragma("OPENCL FP_CONTRACT ON") return a * b + c; \
    }
FUSED(float)
FUSED(double)

#define POLYNOMIAL(T, name, ...) \
    INNER T name(T x) { \
        const T coefficients[] = {__VA_ARGS__}; \
        const int degree = sizeof coefficients / sizeof(T) - 1; \
        T sum = coefficients[degree]; \
        _Pragma("unroll") for (int i = degree - 1; i >= 0; i--) sum = fused(sum, x, coefficients[i]); \
        return sum; \
    }

// A 128-bit integer, low word first.
typedef ulong2 wide;

INNER wide wide_product(ulong a, ulong b) {
    ulong low = (ulong)(uint)a * (uint)b;
    ulong middle = (a >> 32) * (uint)b + (low >> 32);
    ulong other = (b >> 32) * (uint)a + (uint)middle;
    return (wide)(other << 32 | (uint)low, (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32));
}

INNER wide wide_sum(wide a, wide b) {
    ulong low = a.lo + b.lo;
    return (wide)(low, a.hi + b.hi + (low < a.lo));
}

INNER wide wide_negative(wide a) { return (wide)(-a.lo, ~a.hi + (a.lo == 0)); }

// For a count from 0 to 127.
INNER wide wide_left(wide a, int count) {
    return count < 64 ? (wide)(a.lo << count, a.hi << count | a.lo >> 1 >> (63 - count)) : (wide)(0, a.lo << count);
}

// For a value other than zero.
INNER int wide_leading_zeros(wide a) { return a.hi ? __builtin_clzl(a.hi) : 64 + __builtin_clzl(a.lo); }
