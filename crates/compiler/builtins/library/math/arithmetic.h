// Bit fields of a `real`, and arithmetic that keeps its rounding errors. A `real2` is the sum of its `hi` and a far
// smaller `lo`.

INNER bits to_bits(real x) { return __builtin_astype(x, bits); }
INNER real from_bits(bits x) { return __builtin_astype(x, real); }
INNER bool has_sign(real x) { return (signed_bits)to_bits(x) < 0; }
INNER real flip_sign(real x, bits sign) { return from_bits(to_bits(x) ^ (sign & SIGN_BIT)); }

// Each gives `x` where that is a NaN, and is one instruction on x86.
INNER real at_most(real x, real limit) { return limit < x ? limit : x; }
INNER real at_least(real x, real limit) { return limit > x ? limit : x; }

// 2^n, for a normal result.
#define two_to(n) from_bits((bits)((n) + BIAS) << MANTISSA)

// 2^60 x, for a positive subnormal x. Where products flush, a test for zero need not: LLVM may have made it one of bits.
INNER real lift_subnormal(real x) {
    const real lead = MIN_NORMAL * R(0x1p60);
    return __weft_flush_denormals() ? from_bits(to_bits(lead) | to_bits(x)) - lead : x * R(0x1p60);
}

// The m in [least, 2 least) for which x = m 2^exponent, given a positive finite x.
INNER real decompose(real x, real least, private int *exponent) {
    bool tiny = x < MIN_NORMAL;
    bits offset = to_bits(tiny ? lift_subnormal(x) : x) - to_bits(least);
    int e = (signed_bits)offset >> MANTISSA;
    *exponent = tiny ? e - 60 : e;
    return from_bits((offset & MANTISSA_MASK) + to_bits(least));
}

// The integer m in [2^MANTISSA, 2^(MANTISSA + 1)) for which |x| = m 2^exponent, given a finite x other than zero.
INNER ulong integer_mantissa(real x, private int *exponent) {
    real m = decompose(magnitude(x), 1, exponent);
    *exponent -= MANTISSA;
    return (to_bits(m) & MANTISSA_MASK) + (MANTISSA_MASK + 1);
}

// x 2^n with one rounding. A step downwards stops short of the subnormals unless the result is going to be zero.
INNER real scale(real x, int n) {
#pragma unroll
    for (int i = 0; i < 2; i++) {
        int step = n > BIAS ? BIAS : n < 1 - BIAS ? MANTISSA + 2 - BIAS : 0;
        x *= two_to(step);
        n -= step;
    }
    return x * two_to(__builtin_elementwise_min(__builtin_elementwise_max(n, 1 - BIAS), BIAS));
}

INNER real2 pair(real hi, real lo) { return (real2)(lo, hi); }

INNER real2 exact_sum(real a, real b) {
    real sum = a + b, b_part = sum - a;
    return pair(sum, (a - (sum - b_part)) + (b - b_part));
}

// For an `a` that is zero or no smaller than `b`.
INNER real2 exact_ordered_sum(real a, real b) {
    real sum = a + b;
    return pair(sum, (a - sum) + b);
}

// Half the digits of x, so that products of such values, and of what they leave, are exact. An odd number needs rounding.
INNER real upper_digits(real x) {
    const bits unit = (bits)1 << (MANTISSA / 2 + 1);
    return from_bits((to_bits(x) + EITHER(0, unit / 2)) & -unit);
}

// For an exact product, so that it does not matter whether it is rounded. A GPU has that as one instruction.
INNER real add_product(real a, real b, real c) { return __weft_is_gpu() ? __builtin_elementwise_fma(a, b, c) : a * b + c; }

// Exact unless it overflows or its error underflows.
INNER real2 exact_product(real a, real b) {
    real product = a * b;
    if (__weft_has_fma()) return pair(product, __builtin_elementwise_fma(a, b, -product));
    real a1 = upper_digits(a), a2 = a - a1, b1 = upper_digits(b), b2 = b - b1;
    return pair(product, add_product(a2, b2, add_product(a2, b1, add_product(a1, b2, add_product(a1, b1, -product)))));
}

// c - a b, accurate although the two nearly cancel.
INNER real residual(real a, real b, real c) {
    if (__weft_has_fma()) return __builtin_elementwise_fma(-a, b, c);
    real2 product = exact_product(a, b);
    return (c - product.hi) - product.lo;
}

INNER real2 extended_product(real2 a, real b) {
    real2 product = exact_product(a.hi, b);
    return pair(product.hi, fused(a.lo, b, product.lo));
}
