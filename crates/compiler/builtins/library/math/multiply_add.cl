// An fma that is rounded once whether or not the device can do that itself.
#ifndef real
#define SOURCE "multiply_add.cl"
#include "each_precision.h"
#else

// The sum in a form that rounds rightly once more: an inexact one gets an odd last digit.
INNER real odd_sum(real a, real b) {
    real2 sum = exact_sum(a, b);
    bits digits = to_bits(sum.hi);
    bits is_too_large = (digits ^ to_bits(sum.lo)) >> (WIDTH - 1);
    return from_bits(magnitude(sum.lo) > 0 ? (digits - is_too_large) | 1 : digits);
}

// Boldo and Melquiond's emulation: the two parts add up to the right result while nothing overflows or underflows.
INNER real2 unrounded_fma(real2 product, real c) {
    real2 sum = exact_sum(c, product.hi);
    return pair(sum.hi, odd_sum(sum.lo, product.lo));
}

// A zero keeps its sign.
INNER real rounded(real2 x) { return x.lo == 0 ? x.hi : x.hi + x.lo; }

// The bits of the greatest power of two up to |x|, or 0 for a subnormal x. Its reciprocal is kept normal.
INNER bits binade(real x) {
    bits field = to_bits(x) & ~(SIGN_BIT | MANTISSA_MASK);
    return __builtin_elementwise_min(field, to_bits(1 / MIN_NORMAL));
}

INNER real reciprocal_of_power(bits power) { return from_bits(2 * to_bits(R(1.0)) - power); }

// That for all operands, and without a branch: the factors are scaled to under 4, and the addend with them.
INNER real scaled_fma(real a, real b, real c) {
    bits a_power = binade(a), b_power = binade(b);
    real2 product = exact_product(a * reciprocal_of_power(a_power), b * reciprocal_of_power(b_power));
    // The scale may be out of range, so it is two factors, of which neither undoes the other.
    bits both = __builtin_elementwise_max(a_power + b_power, 2 * to_bits(MIN_NORMAL));
    bits first = both >> 1 & ~MANTISSA_MASK, second = both - first;
    real first_inverse = reciprocal_of_power(first), second_inverse = reciprocal_of_power(second);

    // An addend below all the product's digits still breaks a tie, so it must not vanish.
    real addend = c * first_inverse * second_inverse;
    real least = __builtin_elementwise_min(magnitude(c), EITHER(0x1p-60f, 0x1p-120));
    real2 sum = unrounded_fma(product, with_sign(__builtin_elementwise_max(magnitude(addend), least), c));
    real scaled = rounded(sum), result = scaled * from_bits(first);

    if (SINGLE && __weft_flush_denormals()) {
        result *= magnitude(result) < MIN_NORMAL * second_inverse ? 0 : from_bits(second);
    } else {
        // A subnormal result is rounded a second time, which goes the wrong way only from a tie that was none at first.
        result *= from_bits(second);
        const real root_of_half_unit = EITHER(0x1p-75f, 0x1p-537);
        real half_unit = (first_inverse * root_of_half_unit) * (second_inverse * (root_of_half_unit * EITHER(1, 0.5)));
        real first_loss = (sum.hi - scaled) + sum.lo, second_loss = scaled - result * first_inverse * second_inverse;
        bool went_wrong = (magnitude(second_loss) == half_unit) & (first_loss * second_loss > 0);
        result = went_wrong ? (scaled + second_loss) * from_bits(first) * from_bits(second) : result;
    }

    // Beside an addend that is too large to scale, a finite product is nothing.
    result = magnitude(addend) < INFINITY ? result : c;
    return magnitude(product.hi) < INFINITY ? result : product.hi + c;
}

RARE real rare_fma(real a, real b, real c) { return scaled_fma(a, b, c); }

OVERLOAD real fma(real a, real b, real c) {
    if (__weft_has_fma()) return __builtin_elementwise_fma(a, b, c);
    // A GPU's driver would copy a rare path to every use.
    if (__weft_is_gpu()) return scaled_fma(a, b, c);
    real2 product = exact_product(a, b);
    real result = rounded(unrounded_fma(product, c));
    bool exact = (magnitude(product.hi) > EITHER(0x1p-70f, 0x1p-900)) | (a == 0) | (b == 0);
    if (UNLIKELY(!(exact & (magnitude(result) < INFINITY)))) result = rare_fma(a, b, c);
    return result;
}

#if SINGLE
// The product of two halves is exact in float.
OVERLOAD half fma(half a, half b, half c) { return odd_sum((float)a * (float)b, (float)c); }
#endif

#endif
