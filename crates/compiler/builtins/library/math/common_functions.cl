// The "common functions" that are more than an operation or two. The rest are generated.
#include "definitions.h"

// Half is worked in float, its `Wide`, where a rounding in between would show.
#define DEFINE(T, Wide) \
    OVERLOAD T degrees(T x) { return (Wide)x * (Wide)57.29577951308232; } \
    OVERLOAD T radians(T x) { return (Wide)x * (Wide)0.017453292519943295; } \
    OVERLOAD T sign(T x) { return x != x ? (T)0 : x == (T)0 ? x : with_sign((T)1, x); } \
    OVERLOAD T smoothstep(T low, T high, T x) { \
        Wide t = clamp(((Wide)x - (Wide)low) / ((Wide)high - (Wide)low), (Wide)0, (Wide)1); \
        return t * t * fused(t, (Wide)-2, (Wide)3); \
    }
DEFINE(float, float)
DEFINE(double, double)
DEFINE(half, float)

OVERLOAD half mix(half x, half y, half a) { return fused((float)y - (float)x, (float)a, (float)x); }
