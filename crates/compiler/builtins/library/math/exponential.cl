// Exponentials and the hyperbolic functions.
#ifndef real
#define SOURCE "exponential.cl"
#include "each_precision.h"
#else

#if SINGLE
// x 2^n by an addition to the exponent, for n up to 128. It is zero unless `normal`.
INNER float quick_scale(float x, float rounded, bool normal) {
    return normal ? from_bits(to_bits(x) + (to_bits(rounded) << MANTISSA)) : 0;
}

// 128 reaches the bits of infinity exactly.
INNER float quick_exp2(float x) {
    float limited = at_most(x, 128), rounded = limited + ROUNDER, r = limited - (rounded - ROUNDER);
    return quick_scale(fused(exp2_tail(r), r, 1.0f), rounded, x >= -126);
}

OVERLOAD float native_exp2(float x) { return quick_exp2(x); }
OVERLOAD float native_exp(float x) { return quick_exp2(x * LOG2_E); }
OVERLOAD float native_exp10(float x) { return quick_exp2(x * 3.321928095f); }
#endif

OVERLOAD real exp(real x) {
#if SINGLE
    if (RELAXED) return quick_exp2(x * LOG2_E);
#endif
    real rounded, r = exp_reduce(exp_clamp(x), &rounded);
    return times_two_to(fused(exp_tail(r), r, R(1.0)), rounded);
}

OVERLOAD real exp2(real x) {
#if SINGLE
    if (RELAXED) return quick_exp2(x);
#endif
    x = at_least(at_most(x, R(1.5) * BIAS), -R(1.5) * BIAS);
    real rounded = x + EXP_ROUNDER, r = x - (rounded - EXP_ROUNDER);
    return times_two_to(fused(exp2_tail(r), r, R(1.0)), rounded);
}

OVERLOAD real exp10(real x) {
    x = at_least(at_most(x, R(0.5) * BIAS), -R(0.5) * BIAS);
    real rounded = fused(x, R(3.321928094887362), EXP_ROUNDER), n = rounded - EXP_ROUNDER;
    real r = fused(n, -LOG10_2_HIGH, x);
    r = fused(n, -LOG10_2_LOW, r) * R(2.302585092994046);
    return times_two_to(1 + fused(r * r, expm1_tail(r), r), rounded);
}

// 2^(n + offset), given n + EXP_ROUNDER.
INNER real rounded_power(real rounded, int offset) { return from_bits((to_bits(rounded) + offset - BIAS) << MANTISSA); }

// exp(x) rounds to nothing beside 1 below the negative of this.
#define NEGLIGIBLE EITHER(20.0f, 40.0)

OVERLOAD real expm1(real x) {
    real rounded, r = exp_reduce(at_least(at_most(x, (BIAS + R(1.25)) * LN2), -NEGLIGIBLE), &rounded);
    // Half of 2^n stays finite for every finite result.
    real half_power = rounded_power(rounded, -1), square = r * r, tail = expm1_tail(r);
    real whole = 2 * fused(half_power * square, tail, fused(half_power, r, half_power - R(0.5)));
    return with_sign(magnitude(x) < R(0x1p-60) ? x : whole, x);
}

OVERLOAD real tanh(real x) {
    real rounded, r = exp_reduce(at_most(2 * magnitude(x), NEGLIGIBLE), &rounded), power = rounded_power(rounded, 0);
    real t = fused(power, fused(r * r, expm1_tail(r), r), power - 1);
    return with_sign(t / (t + 2), x);
}

// Both come from the addition theorem for |x| = r + n ln(2), worked at half size so as not to overflow early.
INNER real hyperbolic(real x, bool sine) {
    real rounded, r = exp_reduce(at_most(magnitude(x), (BIAS + R(2.25)) * LN2), &rounded), z = r * r;
    real odd = fused(r * z, sinh_tail(z), r), even = z * cosh_tail(z);
    real up = rounded_power(rounded, -2);
    real down = rounded_power(EXP_ROUNDER - at_most(rounded - EXP_ROUNDER, 60), -2);
    real same = sine ? up - down : up + down, other = sine ? up + down : up - down;
    return 2 * (same + fused(other, odd, same * even));
}

OVERLOAD real sinh(real x) { return magnitude(x) < R(0x1p-60) ? x : with_sign(hyperbolic(x, true), x); }
OVERLOAD real cosh(real x) { return hyperbolic(x, false); }

#endif
