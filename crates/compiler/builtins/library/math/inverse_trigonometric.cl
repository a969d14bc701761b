// Arcsines, arccosines and arctangents, in radians and in half turns.
#ifndef real
#define SOURCE "inverse_trigonometric.cl"
#include "each_precision.h"
#else

// quarters * pi / 2 + angle, for up to 2 quarters.
INNER real in_radians(real quarters, real angle) {
    return fused(quarters, PI / 2, fused(quarters, EITHER(-4.371139e-8f, 6.123233995736766e-17), angle));
}

INNER real in_half_turns(real quarters, real angle) { return fused(angle, R(0.3183098861837907), quarters * R(0.5)); }

// asin(a) up to a = 1/2, and acos(a) above it.
INNER real arc_core(real a) {
    bool far = a > R(0.5);
    real z = far ? fused(a, R(-0.5), R(0.5)) : a * a, s = far ? 2 * square_root(z) : a;
    return fused(s * z, asin_tail(z), s);
}

INNER real atan_core(real t) { return fused(t * t * t, atan_tail(t * t), t); }

#define INVERSES(suffix, in_unit) \
    OVERLOAD real asin##suffix(real x) { \
        real a = magnitude(x), angle = arc_core(a); \
        return with_sign(in_unit(a > R(0.5) ? R(1.0) : 0, a > R(0.5) ? -angle : angle), x); \
    } \
    OVERLOAD real acos##suffix(real x) { \
        real angle = with_sign(arc_core(magnitude(x)), x); \
        bool far = magnitude(x) > R(0.5); \
        return in_unit(far ? (x < 0 ? R(2.0) : 0) : 1, far ? angle : -angle); \
    } \
    OVERLOAD real atan##suffix(real x) { \
        real a = magnitude(x); \
        return with_sign(in_unit(a > 1 ? R(1.0) : 0, atan_core(a > 1 ? -1 / a : a)), x); \
    } \
    OVERLOAD real atan2##suffix(real y, real x) { \
        real a = magnitude(y), b = magnitude(x); \
        bool steep = a > b; \
        real t = (steep ? b : a) / (steep ? a : b); \
        t = a == b ? (a == 0 ? 0 : 1) : t; \
        real angle = t == 1 ? 0 : atan_core(t), quarters = t == 1 ? R(0.5) : steep ? 1 : 0; \
        angle = steep != has_sign(x) ? -angle : angle; \
        return with_sign(in_unit(has_sign(x) ? 2 - quarters : quarters, angle), y); \
    }
INVERSES(, in_radians)
INVERSES(pi, in_half_turns)

#endif
