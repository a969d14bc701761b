// The reductions and approximations of exp, log, sin and cos, on which several families of functions are built.

// Past this, exp gives zero or infinity even after a correction by a modest factor.
#define EXP_LIMIT EITHER(150.0f, 1200.0)
// Rounds like ROUNDER, and leaves the sum of two biased exponents in the low bits.
#define EXP_ROUNDER (ROUNDER + 2 * BIAS)

// x 2^n, given n + EXP_ROUNDER. Two factors reach the subnormals and infinity.
INNER real times_two_to(real x, real rounded) {
    bits both = to_bits(rounded), first = both >> 1 << MANTISSA;
    return x * from_bits(first) * from_bits((both << MANTISSA) - first);
}

// The r within ln(2) / 2 of zero for which x = r + n ln(2). `rounded` becomes n + EXP_ROUNDER.
INNER real exp_reduce(real x, private real *rounded) {
    *rounded = fused(x, LOG2_E, EXP_ROUNDER);
    real n = *rounded - EXP_ROUNDER;
    return fused(n, -LN2_LOW, fused(n, -LN2_HIGH, x));
}

INNER real exp_clamp(real x) { return at_least(at_most(x, EXP_LIMIT), -EXP_LIMIT); }

// factor * exp(x), which overflows and underflows only if the whole does. The exact part of the reduced argument is
// added late, so the error before the last rounding is under half an ulp, and a result that fits the type is exact.
INNER real times_exp(real factor, real2 x) {
    real clamped = exp_clamp(x.hi);
    real rounded = fused(clamped, LOG2_E, EXP_ROUNDER);
    real n = rounded - EXP_ROUNDER;
    real high = fused(n, -LN2_HIGH, clamped);
    real low = fused(n, -LN2_LOW, magnitude(x.hi) < EXP_LIMIT ? x.lo : 0);
    real r = high + low;
    real rest = fused(r * r, expm1_tail(r), low);
    return times_two_to(factor * (1 + (high + rest)), rounded);
}

#define SQRT_HALF R(0.7071067811865476)

// log(1 + f) - f, for 1 + f between sqrt(1/2) and sqrt(2).
INNER real log_correction(real f) {
#if SINGLE
    return f * f * log1p_tail(f);
#else
    real s = f / (2 + f), z = s * s;
    return s * fused(2 * z, atanh_tail(z), -f);
#endif
}

// Replaces what was computed for log(x) where x is not positive and finite.
INNER real log_special(real x, real result) {
    result = x < INFINITY ? result : x;
    result = x == 0 ? -INFINITY : result;
    return x < 0 ? NAN : result;
}

// log(2^extra (1 + x)), for a finite x above -1.
INNER real log1p_core(real x, int extra) {
    int exponent;
    real sum = 1 + x, f = decompose(sum, SQRT_HALF, &exponent) - 1, e = exponent + extra;
    // Where there is nothing to reduce, x itself serves and nothing is lost.
    real lost = exponent == 0 ? 0 : (x - (sum - 1)) / sum;
    f = exponent == 0 ? x : f;
    return fused(e, LN2_HIGH, f + (log_correction(f) + fused(e, LN2_LOW, lost)));
}

// log(x) for a positive finite x, with enough extra digits to be multiplied up to EXP_LIMIT. It sums 2 atanh(s).
INNER real2 extended_log(real x) {
    int exponent;
    real f = decompose(x, SQRT_HALF, &exponent) - 1, e = exponent;
    real inverse = 1 / (2 + f), s = f * inverse, s_low = residual(s, f, f - 2 * s) * inverse, z = s * s;
    real2 head = exact_ordered_sum(e * LN2_HIGH, 2 * s);
    real low = fused(e, LN2_LOW, fused(2 * s_low, 1 + z, head.lo));
#if SINGLE
    return exact_ordered_sum(head.hi, fused(2 * s * z, atanh_tail(z), low));
#else
    real2 cube = extended_product(exact_product(s, s), s), term = extended_product(cube, 2.0 / 3);
    const real two_thirds_low = 3.700743415417188e-17;
    low += fused(cube.hi, fused(2 * z, atanh_far_tail(z), two_thirds_low), term.lo);
    head = exact_ordered_sum(head.hi, term.hi);
    return exact_ordered_sum(head.hi, head.lo + low);
#endif
}

// Both are for an r within about pi / 4 of zero. The product keeps the sign of a zero.
INNER real sin_core(real r) { return r * fused(r * r, sin_tail(r * r), R(1.0)); }
INNER real cos_core(real r) { return fused(r * r, cos_tail(r * r), R(1.0)); }

// The sine and cosine of r + quadrant pi / 2. Whatever the two have in common is computed once when both are used.
INNER real quadrant_sin(real r, bits quadrant) {
    real s = sin_core(r), c = cos_core(r);
    return flip_sign(quadrant & 1 ? c : s, quadrant << (WIDTH - 2));
}

INNER real quadrant_cos(real r, bits quadrant) {
    real s = sin_core(r), c = cos_core(r);
    return flip_sign(quadrant & 1 ? s : c, (quadrant + 1) << (WIDTH - 2));
}

// The r within pi / 4 of zero for which pi x = r + quadrant pi / 2, modulo a whole turn.
INNER real half_turns_reduce(real x, private bits *quadrant) {
    x -= 2 * nearest(x * R(0.5));
    real rounded = fused(x, R(2.0), ROUNDER);
    *quadrant = to_bits(rounded);
    return fused(rounded - ROUNDER, R(-0.5), x) * PI;
}
