// Sines, cosines and tangents.
#ifndef real
#define SOURCE "trigonometric.cl"
#include "each_precision.h"
#else

#include "two_over_pi.h"

// Whether `reduce` would lose digits.
INNER bool is_huge(real x) {
    return magnitude(x) > (__weft_has_fma() ? EITHER(0x1p20f, 0x1p40) : EITHER(0x1p14f, 0x1p22));
}

// The r for which x = r + quadrant pi / 2 (Cody and Waite). Every part of pi / 2 is positive, which keeps the sign of
// a zero. Without fma the leading parts are short, so that their products are exact.
INNER real reduce(real x, private bits *quadrant) {
    real rounded = fused(x, 2 / PI, ROUNDER), n = rounded - ROUNDER;
    *quadrant = to_bits(rounded);
    if (__weft_has_fma()) {
        x = __builtin_elementwise_fma(n, -EITHER(0x1.921fb4p+0f, 0x1.921fb54442d18p+0), x);
        x = __builtin_elementwise_fma(n, -EITHER(0x1.4442dp-24f, 0x1.1a62633145c06p-54), x);
        return __builtin_elementwise_fma(n, -EITHER(0x1.84698ap-48f, 0x1.c1cd129024e09p-107), x);
    }
    x -= n * EITHER(0x1.92p+0f, 0x1.921fb54p+0);
    if (SINGLE) x -= n * 0x1.fbp-12f;
    real2 next = exact_ordered_sum(n * EITHER(0x1.51p-22f, 0x1.10b46118p-30), n * EITHER(0x1.0bp-34f, 0x1.313198ap-61));
    return (x - next.hi) - (next.lo + n * EITHER(0x1.184698p-44f, 0x1.701b839a25204p-92));
}

#if SINGLE
// No huge float is within 2^-30 of a whole number of quadrants. So the rest's high word is not 0, and a complement will do
// for a negation.
INNER float reduce_huge(float x, private uint *quadrant) {
    int exponent = (to_bits(magnitude(x)) >> MANTISSA) - BIAS - MANTISSA;
    ulong angle = turns((to_bits(x) & MANTISSA_MASK) + (MANTISSA_MASK + 1), exponent);
    uint flip = (int)to_bits(x) >> 31;
    uint high = (uint)(angle >> 32) ^ flip, low = (uint)angle ^ flip;
    *quadrant = (high + (1u << 29)) >> 30;
    high = words_left(high, low, 2);
    uint negative = (int)high >> 31;
    int zeros = __builtin_clz(high ^ negative | 1);
    uint leading = words_left(high ^ negative, low << 2 ^ negative, zeros);
    const ulong quarter_pi = 0xc90fdaa2;
    float r = (float)(int)(leading * quarter_pi >> 33) * two_to(-30 - zeros);
    return magnitude(x) == INFINITY ? NAN : flip_sign(r, negative);
}
#else
INNER real reduce_huge(real x, private bits *quadrant) {
    int exponent;
    ulong m = integer_mantissa(x, &exponent);
    wide angle = turns(m, exponent);
    if (x < 0) angle = wide_negative(angle);
    *quadrant = (angle.hi + (1ul << 61)) >> 62;
    wide rest = wide_left(angle, 2);
    bool negative = (long)rest.hi < 0;
    if (negative) rest = wide_negative(rest);
    int zeros = wide_leading_zeros(rest);
    const ulong quarter_pi = 0xc90fdaa22168c234;
    real r = (real)(long)(wide_product(wide_left(rest, zeros).hi, quarter_pi).hi >> 1) * R(0x1p-62) * two_to(-zeros);
    return magnitude(x) == INFINITY ? NAN : negative ? -r : r;
}
#endif

INNER real quadrant_tan(real r, bits quadrant) {
    real s = sin_core(r), c = cos_core(r);
    return (quadrant & 1 ? -c : s) / (quadrant & 1 ? s : c);
}

// The usual result comes first, with no branch in it, so that sin(x) and cos(x) share it.
#define RADIANS(name) \
    RARE real huge_##name(real x) { \
        bits quadrant; \
        real r = reduce_huge(x, &quadrant); \
        return quadrant_##name(r, quadrant); \
    } \
    OVERLOAD real name(real x) { \
        bits quadrant; \
        real r = reduce(x, &quadrant), result = quadrant_##name(r, quadrant); \
        if (UNLIKELY(is_huge(x))) result = huge_##name(x); \
        return result; \
    }
RADIANS(sin)
RADIANS(cos)
RADIANS(tan)

RARE real2 huge_sincos(real x) {
    bits quadrant;
    real r = reduce_huge(x, &quadrant);
    return (real2)(quadrant_sin(r, quadrant), quadrant_cos(r, quadrant));
}

OVERLOAD real sincos(real x, private real *cosine) {
    bits quadrant;
    real r = reduce(x, &quadrant), sine = quadrant_sin(r, quadrant);
    *cosine = quadrant_cos(r, quadrant);
    if (UNLIKELY(is_huge(x))) {
        real2 both = huge_sincos(x);
        sine = both.x;
        *cosine = both.y;
    }
    return sine;
}

OVERLOAD real sinpi(real x) {
    bits quadrant;
    real r = half_turns_reduce(x, &quadrant), result = quadrant_sin(r, quadrant);
    return result == 0 ? with_sign(R(0.0), x) : result;
}

OVERLOAD real cospi(real x) {
    bits quadrant;
    real r = half_turns_reduce(x, &quadrant), result = quadrant_cos(r, quadrant);
    return result == 0 ? 0 : result;
}

OVERLOAD real tanpi(real x) {
    bits quadrant;
    real r = half_turns_reduce(magnitude(x), &quadrant);
    real exact = flip_sign(quadrant & 1 ? INFINITY : R(0.0), quadrant << (WIDTH - 2));
    return flip_sign(r == 0 ? exact : quadrant_tan(r, quadrant), to_bits(x));
}

#if SINGLE
// The r within about pi / 2 of zero for which x = r + n pi, with n's lowest bit as `sign`. The first part of pi is short,
// so that its product is exact. Where n is too large for that, the limit keeps the result bounded.
INNER float native_reduce(float x, private uint *sign) {
    const float limit = 1.6f;
    float rounded = fused(x, 1 / PI, ROUNDER);
    float n = rounded - ROUNDER;
    float r = fused(n, -9.67653590e-4f, fused(n, -3.140625f, x));
    *sign = to_bits(rounded) << (WIDTH - 1);
    return at_least(at_most(r, limit), -limit);
}

OVERLOAD float native_sin(float x) {
    uint sign;
    float r = native_reduce(x, &sign);
    return flip_sign(r * fused(r * r, native_sin_tail(r * r), 1.0f), sign);
}

OVERLOAD float native_cos(float x) {
    uint sign;
    float r = native_reduce(x, &sign);
    return flip_sign(fused(r * r, native_cos_tail(r * r), 1.0f), sign);
}

OVERLOAD float native_tan(float x) {
    uint quadrant;
    float r = half_turns_reduce(x * (1 / PI), &quadrant);
    return quadrant_tan(r, quadrant);
}
#endif

#endif
