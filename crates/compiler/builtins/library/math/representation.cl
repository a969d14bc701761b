// Functions that take a number apart, put one together, round it or choose between two.
#ifndef real
#define SOURCE "representation.cl"
#include "each_precision.h"
#else

// These order bits, since a device that flushes subnormals compares them as zeros: by magnitude, and along the number
// line, where both zeros have the place `sign`.
#define RANK(a, U) ((U)((a) << 1))
#define PLACE(a, sign) ((a) & (sign) ? -(a) : (a) | (sign))

// These are the same for half.
#define ANY_PRECISION(T, U, below_one) \
    OVERLOAD T fdim(T x, T y) { return x <= y ? (T)0 : x - y; } \
    OVERLOAD T maxmag(T x, T y) { \
        U a = __builtin_astype(x, U), b = __builtin_astype(y, U); \
        U larger = RANK(a, U) > RANK(b, U) ? a : RANK(b, U) > RANK(a, U) ? b : a & b; \
        return x != x ? y : y != y ? x : __builtin_astype(larger, T); \
    } \
    OVERLOAD T minmag(T x, T y) { \
        U a = __builtin_astype(x, U), b = __builtin_astype(y, U); \
        U smaller = RANK(a, U) < RANK(b, U) ? a : RANK(b, U) < RANK(a, U) ? b : a | b; \
        return x != x ? y : y != y ? x : __builtin_astype(smaller, T); \
    } \
    OVERLOAD T nan(U code) { return __builtin_astype((U)(code | __builtin_astype((T)NAN, U)), T); } \
    OVERLOAD T nextafter(T x, T y) { \
        U a = __builtin_astype(x, U), b = __builtin_astype(y, U), sign = __builtin_astype((T)-0.0f, U); \
        U from = PLACE(a, sign), to = PLACE(b, sign), place = from + (to > from ? 1 : -1); \
        U next = place > sign ? place ^ sign : place < sign ? -place : a & sign; \
        return (x != x) | (y != y) ? (T)NAN : __builtin_astype((U)(from == to ? b : next), T); \
    } \
    OVERLOAD T modf(T x, private T *whole) { \
        *whole = trunc(x); \
        return with_sign(fabs(x) == (T)INFINITY ? (T)0 : x - trunc(x), x); \
    } \
    OVERLOAD T fract(T x, private T *whole) { \
        *whole = floor(x); \
        T part = x - floor(x); \
        return (fabs(x) == (T)INFINITY) | (x == (T)0) ? with_sign((T)0, x) : below_one < part ? below_one : part; \
    }

ANY_PRECISION(real, bits, EITHER(0x1.fffffep-1f, 0x1.fffffffffffffp-1))
#if SINGLE
ANY_PRECISION(half, ushort, 0x1.ffcp-1h)
#endif

OVERLOAD real ldexp(real x, int n) { return scale(x, n); }

OVERLOAD real frexp(real x, private int *exponent) {
    int e;
    real a = magnitude(x), m = decompose(a, R(0.5), &e);
    bool ordinary = (a > 0) & (a < INFINITY);
    *exponent = ordinary ? e : 0;
    return ordinary ? with_sign(m, x) : x;
}

OVERLOAD int ilogb(real x) {
    int exponent;
    decompose(magnitude(x), 1, &exponent);
    return x == 0 ? FP_ILOGB0 : magnitude(x) < INFINITY ? exponent : x == x ? INT_MAX : FP_ILOGBNAN;
}

OVERLOAD real logb(real x) { return x == 0 ? -INFINITY : magnitude(x) < INFINITY ? (real)ilogb(x) : magnitude(x); }

#endif
