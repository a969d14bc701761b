// Powers and roots.
#ifndef real
#define SOURCE "power.cl"
#include "each_precision.h"
#else

// a^y for an `a` that is not negative. Zero times infinity in the exponent gives a NaN.
INNER real power_core(real a, real y, real y_low) {
    real2 logarithm = extended_log(a);
    logarithm.hi = a == 0 ? -INFINITY : a < INFINITY ? logarithm.hi : a;
    real2 product = extended_product(logarithm, y);
    return times_exp(1, pair(product.hi, y_low == 0 ? product.lo : fused(logarithm.hi, y_low, product.lo)));
}

OVERLOAD real pow(real x, real y) {
    // The usual constant exponents fold to products.
    if (y == 2) return x * x;
    if (y == 3) return x * x * x;
    real a = magnitude(x), result = power_core(a, y, 0);
    bool integer = nearest(y) == y, odd = integer & (nearest(y * R(0.5)) != y * R(0.5));
    result = (a == 1) & (y == y) ? 1 : result;
    result = odd ? with_sign(result, x) : result;
    result = !integer & (x < 0) & (a < INFINITY) ? NAN : result;
    return (y == 0) | (x == 1) ? 1 : result;
}

OVERLOAD real powr(real x, real y) {
    real result = x == 1 ? power_of_one(y) : power_core(x, y, 0);
    return x < 0 ? NAN : result;
}

OVERLOAD real pown(real x, int n) {
    if (n == 2) return x * x;
    if (n == 3) return x * x * x;
    real2 y = SINGLE ? exact_ordered_sum((real)(n & -256), (real)(n & 255)) : pair((real)n, 0);
    real result = power_core(magnitude(x), y.hi, y.lo);
    return n == 0 ? 1 : n & 1 ? with_sign(result, x) : result;
}

OVERLOAD real rootn(real x, int n) {
    real count = n, y = 1 / count, result = power_core(magnitude(x), y, residual(y, count, 1) * y);
    return n & 1 ? with_sign(result, x) : (n == 0) | (x < 0) ? NAN : result;
}

OVERLOAD real rsqrt(real x) { return EITHER(__weft_rsqrt(x), 1 / square_root(x)); }

OVERLOAD real cbrt(real x) {
    int exponent;
    real a = magnitude(x), m = decompose(a, 1, &exponent);
    int third = (uint)(exponent + 1200) * 21846 >> 16, rest = exponent + 1200 - 3 * third;
    real y = cbrt_guess(m) * (rest == 0 ? 1 : rest == 1 ? R(1.259921) : R(1.587401));
    m *= two_to(rest);
#pragma unroll
    for (int step = 0; step < EITHER(1, 2); step++) {
        // Only the correction is divided, so a GPU's inexact division does not keep a cube's root from being exact.
        real square = y * y;
        y = fused(fused(-square, y, m) / square, R(1.0) / 3, y);
    }
    return (a > 0) & (a < INFINITY) ? with_sign(y * two_to(third - 400), x) : x;
}

OVERLOAD real hypot(real x, real y) {
    const real big = EITHER(0x1p60f, 0x1p500), factor = EITHER(0x1p90f, 0x1p600);
    real a = magnitude(x), b = magnitude(y), larger = at_least(a, b);
    // Above the lower bound, a square that is flushed would not have shown in the sum.
    real inwards = larger > big ? 1 / factor : larger < 1 / big * 0x10000 ? factor : 1;
    real outwards = from_bits(2 * to_bits(R(1.0)) - to_bits(inwards));
    x *= inwards;
    y *= inwards;
    return (a == INFINITY) | (b == INFINITY) ? INFINITY : square_root(fused(x, x, y * y)) * outwards;
}

#endif
