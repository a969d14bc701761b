// The math functions of half, as those of float rounded once more, and float's half_ and native_ forms that have no
// approximation of their own.
#include "definitions.h"

// Declaring one overload hides those that clang would supply, so each float form is declared first.
#define UNARY(name) \
    OVERLOAD float name(float); \
    OVERLOAD half name(half x) { return name((float)x); }
UNARY(acos) UNARY(acosh) UNARY(acospi) UNARY(asin) UNARY(asinh) UNARY(asinpi) UNARY(atan) UNARY(atanh) UNARY(atanpi)
UNARY(cos) UNARY(cosh) UNARY(cospi) UNARY(sin) UNARY(sinh) UNARY(sinpi) UNARY(tan) UNARY(tanh) UNARY(tanpi)
UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(logb)
UNARY(cbrt) UNARY(rsqrt) UNARY(erf) UNARY(erfc) UNARY(lgamma) UNARY(tgamma)

#define BINARY(name, Given, Passed) \
    OVERLOAD float name(float, Passed); \
    OVERLOAD half name(half x, Given y) { return name((float)x, (Passed)y); }
BINARY(atan2, half, float) BINARY(atan2pi, half, float) BINARY(hypot, half, float)
BINARY(fmod, half, float) BINARY(remainder, half, float) BINARY(pow, half, float) BINARY(powr, half, float)
BINARY(pown, int, int) BINARY(rootn, int, int) BINARY(ldexp, int, int)

OVERLOAD int ilogb(float);
OVERLOAD float frexp(float, private int *);
OVERLOAD float lgamma_r(float, private int *);
OVERLOAD float remquo(float, float, private int *);

OVERLOAD int ilogb(half x) { return ilogb((float)x); }

OVERLOAD half frexp(half x, private int *exponent) { return frexp((float)x, exponent); }
OVERLOAD half lgamma_r(half x, private int *sign) { return lgamma_r((float)x, sign); }
OVERLOAD half remquo(half x, half y, private int *quotient) { return remquo((float)x, (float)y, quotient); }
OVERLOAD half sincos(half x, private half *cosine) {
    *cosine = cos(x);
    return sin(x);
}

#define FULL(name) OVERLOAD float half_##name(float x) { return name(x); }
FULL(cos) FULL(sin) FULL(tan) FULL(exp) FULL(exp2) FULL(exp10) FULL(log) FULL(log2) FULL(log10) FULL(rsqrt) FULL(sqrt)

OVERLOAD float half_divide(float x, float y) { return x / y; }
OVERLOAD float half_recip(float x) { return 1 / x; }
OVERLOAD float half_powr(float x, float y) { return x == 1 ? power_of_one(y) : exp2(y * log2(x)); }

OVERLOAD float native_rsqrt(float x) { return __weft_rsqrt_estimate(x); }
OVERLOAD float native_powr(float x, float y) { return native_exp2(y * native_log2(x)); }
