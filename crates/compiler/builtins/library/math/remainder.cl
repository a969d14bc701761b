// Exact remainders.
#ifndef real
#define SOURCE "remainder.cl"
#include "each_precision.h"
#else

#define TINY_DIVISOR EITHER(0x1p-60f, 0x1p-900)

// What is left of a after division by b, neither negative, with the low bits of the quotient as `lo`. The rest
// comes multiplied by 2^lift.
RARE real2 long_division(real a, real b, int lift) {
    if (!(a < INFINITY && b > 0)) return pair((real)NAN, 0);
    if (a < b) return pair(lift ? scale(a, lift) : a, 0);
    int exponent, divisor_exponent;
    ulong rest = integer_mantissa(a, &exponent), divisor = integer_mantissa(b, &divisor_exponent), quotient = 0;
    int gap = exponent - divisor_exponent;
    do {
        int step = __builtin_elementwise_min(gap, 63 - MANTISSA);
        ulong digit = (rest << step) / divisor;
        rest = (rest << step) - digit * divisor;
        quotient = (quotient << step) + digit;
        gap -= step;
    } while (gap > 0);
    return pair(scale((real)(long)rest, divisor_exponent + lift), (real)(int)(quotient & 127));
}

// The same, but that a small quotient comes whole. The estimate can be off by one, as a device may not round division
// correctly. Only a b of at most TINY_DIVISOR may have a lift, and only where subnormals are flushed.
INNER real2 divide(real a, real b, int lift) {
    real estimate = __builtin_elementwise_trunc(a / b);
    bool simple = (estimate < R(0x1p20)) & (b < EITHER(0x1p120f, 0x1p1000));
    real rest = residual(estimate, b, a), quotient = estimate + (rest < 0 ? -1 : rest >= b ? 1 : 0);
    real2 result = pair(residual(quotient, b, a), quotient);
    // Without fma the residual is exact only while its partial products are. Where subnormals are flushed, a tiny
    // residual loses the sign that corrects the estimate.
    if (!__weft_has_fma() || __weft_flush_denormals()) simple &= (b > TINY_DIVISOR) & (a < EITHER(0x1p120f, 0x1p1000));
    if (UNLIKELY(!simple)) result = long_division(a, b, lift);
    return result;
}

OVERLOAD real fmod(real x, real y) { return with_sign(divide(magnitude(x), magnitude(y), 0).hi, x); }

INNER real nearest_remainder(real x, real y, private int *quotient) {
    real b = magnitude(y);
    // A subnormal rest decides the rounding too, so it is lifted out of reach of a flush.
    bool is_lifted = __weft_flush_denormals() && b <= TINY_DIVISOR;
    real2 division = divide(magnitude(x), b, is_lifted ? 64 : 0);
    b = is_lifted ? b * R(0x1p64) : b;
    real rest = division.hi;
    int count = division.lo;
    bool up = (2 * rest > b) | ((2 * rest == b) & (b < INFINITY) & count);
    count = (count + up) & 127;
    *quotient = has_sign(x) != has_sign(y) ? -count : count;
    real nearest = up ? rest - b : rest;
    return flip_sign(is_lifted ? nearest * R(0x1p-64) : nearest, to_bits(x));
}

OVERLOAD real remainder(real x, real y) {
    int quotient;
    return nearest_remainder(x, y, &quotient);
}

OVERLOAD real remquo(real x, real y, private int *quotient) {
    int count;
    real rest = nearest_remainder(x, y, &count);
    *quotient = count;
    return rest;
}

#endif
