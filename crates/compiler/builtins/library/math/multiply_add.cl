// An fma that is rounded once whether or not the device can do that itself.
#ifndef real
#define SOURCE "multiply_add.cl"
#include "each_precision.h"
#else

// The sum in a form that rounds rightly once more: an inexact one gets an odd last digit.
INNER real odd_sum(real a, real b) {
    real2 sum = exact_sum(a, b);
    bits digits = to_bits(sum.hi);
    bool inexact = (sum.lo < 0) | (sum.lo > 0);
    return from_bits(inexact ? (digits - (has_sign(sum.hi) != has_sign(sum.lo))) | 1 : digits);
}

RARE real integer_fma(real a, real b, real c) {
    if (!(magnitude(a) < INFINITY && magnitude(b) < INFINITY) || a == 0 || b == 0) return a * b + c;
    if (!(magnitude(c) < INFINITY)) return c;
    if (c == 0) return a * b;
    // Both terms get their leading digit near bit 124, and then the exponent of the larger.
    int a_exponent, b_exponent, c_exponent;
    wide product = wide_product(integer_mantissa(a, &a_exponent), integer_mantissa(b, &b_exponent));
    wide addend = wide_left((wide)(integer_mantissa(c, &c_exponent), 0), 124 - MANTISSA);
    product = wide_left(product, 124 - 2 * MANTISSA);
    int product_exponent = a_exponent + b_exponent - (124 - 2 * MANTISSA);
    c_exponent -= 124 - MANTISSA;
    int exponent = __builtin_elementwise_max(product_exponent, c_exponent);
    product = wide_right_sticky(product, exponent - product_exponent);
    addend = wide_right_sticky(addend, exponent - c_exponent);

    wide sum = wide_sum(has_sign(a) != has_sign(b) ? wide_negative(product) : product, c < 0 ? wide_negative(addend) : addend);
    if ((sum.lo | sum.hi) == 0) return 0;
    bool negative = (long)sum.hi < 0;
    if (negative) sum = wide_negative(sum);
    int zeros = wide_leading_zeros(sum), field = exponent + 127 - zeros + BIAS;
    if (field > 2 * BIAS) return negative ? -INFINITY : INFINITY;
    // Two bits stay beyond the last place. The leading digit adds one to the exponent's field, as may a carry.
    int below = __builtin_elementwise_max(1 - field, 0);
    bits digits = wide_right_sticky(wide_left(sum, zeros), 125 - MANTISSA + below).lo;
    digits = ((digits + 1 + (digits >> 2 & 1)) >> 2) + ((bits)(field + below - 1) << MANTISSA);
    return from_bits(negative ? digits | SIGN_BIT : digits);
}

OVERLOAD real fma(real a, real b, real c) {
    if (__weft_has_fma()) return __builtin_elementwise_fma(a, b, c);
    // Boldo and Melquiond's emulation, which holds while nothing overflows or underflows.
    real2 product = exact_product(a, b), sum = exact_sum(c, product.hi);
    real correction = odd_sum(sum.lo, product.lo), result = correction == 0 ? sum.hi : sum.hi + correction;
    bool exact = (magnitude(product.hi) > EITHER(0x1p-70f, 0x1p-900)) | (a == 0) | (b == 0);
    if (UNLIKELY(!(exact & (magnitude(result) < INFINITY)))) result = integer_fma(a, b, c);
    return result;
}

#if SINGLE
// The product of two halves is exact in float.
OVERLOAD half fma(half a, half b, half c) { return odd_sum((float)a * (float)b, (float)c); }
#endif

#endif
