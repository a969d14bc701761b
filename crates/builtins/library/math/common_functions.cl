// The specification's "common functions" of floating-point numbers.
#include "definitions.h"

// Half is worked in float, its `Wide`, where a rounding in between would show.
#define DEFINE(T, Wide) \
    OVERLOAD T clamp(T x, T low, T high) { return __builtin_elementwise_min(__builtin_elementwise_max(x, low), high); } \
    OVERLOAD T max(T x, T y) { return x < y ? y : x; } \
    OVERLOAD T min(T x, T y) { return y < x ? y : x; } \
    OVERLOAD T degrees(T x) { return (Wide)x * (Wide)57.29577951308232; } \
    OVERLOAD T radians(T x) { return (Wide)x * (Wide)0.017453292519943295; } \
    OVERLOAD T mix(T x, T y, T a) { return fused((Wide)y - (Wide)x, (Wide)a, (Wide)x); } \
    OVERLOAD T step(T edge, T x) { return x < edge ? (T)0 : (T)1; } \
    OVERLOAD T sign(T x) { return x != x ? (T)0 : x == (T)0 ? x : with_sign((T)1, x); } \
    OVERLOAD T smoothstep(T low, T high, T x) { \
        Wide t = clamp(((Wide)x - (Wide)low) / ((Wide)high - (Wide)low), (Wide)0, (Wide)1); \
        return t * t * fused(t, (Wide)-2, (Wide)3); \
    }
DEFINE(float, float)
DEFINE(double, double)
DEFINE(half, float)
