// Logarithms and the inverse hyperbolic functions.
#ifndef real
#define SOURCE "logarithm.cl"
#include "each_precision.h"
#else

// The f for which x = (1 + f) 2^e. Relaxed math takes a subnormal for zero.
INNER real log_reduce(real x, bool relaxed, private real *e) {
    int exponent;
    real m = decompose(x, SQRT_HALF, &exponent);
    bits offset = to_bits(x) - to_bits(SQRT_HALF);
    *e = relaxed ? (int)((signed_bits)offset >> MANTISSA) : exponent;
    return (relaxed ? from_bits((offset & MANTISSA_MASK) + to_bits(SQRT_HALF)) : m) - 1;
}

INNER real log_finish(real x, real result) {
    if (RELAXED) return x < MIN_NORMAL ? -INFINITY : result;
    return log_special(x, result);
}

OVERLOAD real log(real x) {
    real e, f = log_reduce(x, RELAXED, &e);
    return log_finish(x, fused(e, LN2, f + log_correction(f)));
}

OVERLOAD real log2(real x) {
    real e, f = log_reduce(x, RELAXED, &e);
    return log_finish(x, e + fused(f, LOG2_E, log_correction(f) * LOG2_E));
}

OVERLOAD real log10(real x) {
    const real log10_e = R(0.4342944819032518);
    real e, f = log_reduce(x, RELAXED, &e), small = fused(log_correction(f), log10_e, e * LOG10_2_LOW);
    return log_finish(x, fused(e, LOG10_2_HIGH, fused(f, log10_e, small)));
}

#if SINGLE
OVERLOAD float native_log2(float x) {
    float e, f = log_reduce(x, true, &e);
    return x < MIN_NORMAL ? -INFINITY : fused(f, native_log2_ratio(f), e);
}

OVERLOAD float native_log(float x) { return native_log2(x) * LN2; }
OVERLOAD float native_log10(float x) { return native_log2(x) * 0.3010299957f; }
#endif

OVERLOAD real log1p(real x) { return log_special(1 + x, with_sign(log1p_core(x, 0), x)); }

// Beyond this, sqrt(x^2 + 1) and sqrt(x^2 - 1) are as good as x.
#define LARGE R(0x1p30)

OVERLOAD real asinh(real x) {
    real a = magnitude(x), square = a * a;
    bool large = a > LARGE;
    real result = log1p_core(large ? a - 1 : a + square / (1 + square_root(1 + square)), large);
    return with_sign(a < INFINITY ? result : a, x);
}

OVERLOAD real acosh(real x) {
    real t = x - 1;
    bool large = x > LARGE;
    real result = log1p_core(large ? t : t + square_root(fused(t, t, 2 * t)), large);
    return x < 1 ? NAN : x < INFINITY ? result : x;
}

OVERLOAD real atanh(real x) {
    real a = magnitude(x), result = R(0.5) * log1p_core(2 * a / (1 - a), 0);
    return with_sign(a < 1 ? result : a == 1 ? INFINITY : NAN, x);
}

#endif
