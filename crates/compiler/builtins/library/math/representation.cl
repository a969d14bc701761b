// Functions that take a number apart, put one together, round it or choose between two.
#ifndef real
#define SOURCE "representation.cl"
#include "each_precision.h"
#else

// These are the same for half.
#define ANY_PRECISION(T, U, below_one) \
    OVERLOAD T fdim(T x, T y) { return x <= y ? (T)0 : x - y; } \
    OVERLOAD T maxmag(T x, T y) { return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y); } \
    OVERLOAD T minmag(T x, T y) { return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y); } \
    OVERLOAD T nan(U code) { return __builtin_astype((U)(code | __builtin_astype((T)NAN, U)), T); } \
    OVERLOAD T nextafter(T x, T y) { \
        U next = __builtin_astype(x, U) + ((x < y) == (x > (T)0) ? 1 : -1); \
        T result = x == (T)0 ? with_sign(__builtin_astype((U)1, T), y) : __builtin_astype(next, T); \
        return x == y ? y : (x != x) | (y != y) ? (T)NAN : result; \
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
