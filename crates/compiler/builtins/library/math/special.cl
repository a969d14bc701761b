// The error and gamma functions.
#ifndef real
#define SOURCE "special.cl"
#include "each_precision.h"
#else

// For an `a` that is not negative.
INNER real erfc_core(real a) {
    a = at_most(a, EITHER(10.5f, 28.0));
    real2 square = exact_product(a, -a);
    real rounded, r = exp_reduce(square.hi, &rounded) + square.lo;
    return times_two_to(erfcx_numerator(a) / erfcx_denominator(a) * fused(exp_tail(r), r, R(1.0)), rounded);
}

OVERLOAD real erfc(real x) {
    real tail = erfc_core(magnitude(x));
    return x < 0 ? 2 - tail : tail;
}

OVERLOAD real erf(real x) {
    real a = magnitude(x), z = x * x;
#if SINGLE
    return with_sign(a > 3.87f ? 1 : at_most(a * erf_ratio_numerator(z) / erf_ratio_denominator(z), 1), x);
#else
    return with_sign(a < 1 ? a * erf_ratio(z) : 1 - erfc_core(a), x);
#endif
}

// Stirling's series serves from here on, and the recurrence below.
#define STIRLING_FROM 14

// lgamma(a) for a large a.
INNER real2 stirling(real a) {
    real2 product = extended_product(extended_log(a), a - R(0.5)), sum = exact_ordered_sum(product.hi, -a);
    real inverse = 1 / a, rest = fused(inverse, stirling_tail(inverse * inverse), product.lo + sum.lo);
    sum = exact_ordered_sum(sum.hi, R(0.9189385332046728));
    return exact_ordered_sum(sum.hi, sum.lo + rest);
}

// With f the distance of x from the nearest integer, gamma(x) is gamma(1 + f) times this for x above 1/2, and divided
// by it otherwise. Each factor is exact.
INNER real recurrence(real x) {
    real n = nearest(x), f = x - n, product = 1;
    for (real k = n > 0 ? 1 : n; k < (n > 0 ? n : 1); k++) product *= f + k;
    return product;
}

// gamma(-a) gamma(a), which is -pi / (a sinpi(a)).
INNER real reflection(real a) {
    bits quadrant;
    real r = half_turns_reduce(a, &quadrant);
    return -PI / (a * quadrant_sin(r, quadrant));
}

INNER bool is_pole(real x) { return (x <= 0) & (nearest(x) == x); }

OVERLOAD real tgamma(real x) {
    if (is_pole(x)) return x == 0 ? with_sign((real)INFINITY, x) : NAN;
    real a = magnitude(x);
    if (a < STIRLING_FROM) {
        real f = x - nearest(x), inverse = fused(f, gamma_tail(f), R(1.0)), product = recurrence(x);
        return x > R(0.5) ? product / inverse : 1 / (product * inverse);
    }
    real2 logarithm = stirling(at_most(a, 256));
    return times_exp(x < 0 ? reflection(a) : 1, x < 0 ? -logarithm : logarithm);
}

INNER real plain_log(real x) { return extended_log(x).hi; }

INNER real log_gamma(real x) {
    real a = magnitude(x);
    if (is_pole(x) | (a == INFINITY)) return INFINITY;
    if (a < STIRLING_FROM) {
        real f = x - nearest(x), logarithm = plain_log(magnitude(recurrence(x)));
        return (x > R(0.5) ? logarithm : -logarithm) - log1p_core(f * gamma_tail(f), 0);
    }
    if (!(a < R(0x1p60))) return a * (plain_log(a) - 1);
    real logarithm = stirling(a).hi;
    return x < 0 ? plain_log(magnitude(reflection(a))) - logarithm : logarithm;
}

OVERLOAD real lgamma(real x) { return log_gamma(x); }

INNER int gamma_sign(real x) {
    real half_floor = __builtin_elementwise_floor(x) * R(0.5);
    return is_pole(x) | (x != x) ? 0 : (x < 0) & (nearest(half_floor) != half_floor) ? -1 : 1;
}

OVERLOAD real lgamma_r(real x, private int *sign) {
    *sign = gamma_sign(x);
    return lgamma(x);
}

#endif
