// Dot and cross products, lengths and directions.
#ifndef real
#define SOURCE "geometric.cl"
#include "each_precision.h"
#else

#define real3 EITHER(float3, double3)
#define real4 EITHER(float4, double4)

OVERLOAD real dot(real a, real b) { return a * b; }
OVERLOAD real dot(real2 a, real2 b) { return fused(a.y, b.y, a.x * b.x); }
OVERLOAD real dot(real3 a, real3 b) { return fused(a.z, b.z, dot(a.xy, b.xy)); }
OVERLOAD real dot(real4 a, real4 b) { return fused(a.w, b.w, dot(a.xyz, b.xyz)); }

// Nothing is fused, so that the product of a vector with itself is zero.
OVERLOAD real3 cross(real3 a, real3 b) { return a.yzx * b.zxy - a.zxy * b.yzx; }
OVERLOAD real4 cross(real4 a, real4 b) { return (real4)(cross(a.xyz, b.xyz), 0); }

OVERLOAD real length(real p) { return magnitude(p); }
OVERLOAD real distance(real a, real b) { return magnitude(a - b); }
OVERLOAD real normalize(real p) { return (p < 0) | (p > 0) ? with_sign(R(1.0), p) : p; }

// Whether a sum of squares has overflowed or may have lost digits to underflow.
INNER bool out_of_range(real square) { return !RELAXED && (square < EITHER(0x1p-100f, 0x1p-960)) | (square == INFINITY); }

// The factor that brings such a vector into range, and its reciprocal.
INNER real inwards(real square) { return square < 1 ? EITHER(0x1p100f, 0x1p600) : EITHER(0x1p-66f, 0x1p-600); }
INNER real outwards(real square) { return square < 1 ? EITHER(0x1p-100f, 0x1p-600) : EITHER(0x1p66f, 0x1p600); }

#define LENGTHS(V) \
    OVERLOAD real length(V p) { \
        real square = dot(p, p), result = square_root(square); \
        if (UNLIKELY(out_of_range(square))) { \
            p *= inwards(square); \
            result = square_root(dot(p, p)) * outwards(square); \
        } \
        return result; \
    } \
    OVERLOAD real distance(V a, V b) { return length(a - b); } \
    OVERLOAD V normalize(V p) { \
        real square = dot(p, p); \
        V result = p * rsqrt(square); \
        if (UNLIKELY(out_of_range(square) | (square == 0))) { \
            V scaled = p * inwards(square); \
            real in_range = dot(scaled, scaled), factor = in_range == 0 ? 1 : rsqrt(in_range); \
            /* A small element of a huge vector would be subnormal if it were scaled first. */ \
            result = square < 1 ? scaled * factor : p * factor * inwards(square); \
            if (in_range == INFINITY) { \
                V axes = with_sign(magnitude(p) == (V)INFINITY ? (V)1 : (V)0, p); \
                result = axes * rsqrt(dot(axes, axes)); \
            } \
        } \
        return result; \
    }
LENGTHS(real2)
LENGTHS(real3)
LENGTHS(real4)

#if SINGLE
#define FAST(V) \
    OVERLOAD float fast_length(V p) { return square_root(dot(p, p)); } \
    OVERLOAD float fast_distance(V a, V b) { return fast_length(a - b); } \
    OVERLOAD V fast_normalize(V p) { return p * (dot(p, p) < MIN_NORMAL ? 1 : __weft_rsqrt(dot(p, p))); }
FAST(float)
FAST(float2)
FAST(float3)
FAST(float4)

// No square of a half leaves the range of float.
#define HALVES(H, F, convert) \
    OVERLOAD half dot(H a, H b) { return dot(convert(a, F), convert(b, F)); } \
    OVERLOAD half length(H p) { return fast_length(convert(p, F)); } \
    OVERLOAD half distance(H a, H b) { return fast_distance(convert(a, F), convert(b, F)); } \
    OVERLOAD H normalize(H p) { return convert(normalize(convert(p, F)), H); }
#define CAST(x, T) (T)(x)
#define CONVERT __builtin_convertvector
HALVES(half, float, CAST)
HALVES(half2, float2, CONVERT)
HALVES(half3, float3, CONVERT)
HALVES(half4, float4, CONVERT)

OVERLOAD half3 cross(half3 a, half3 b) { return CONVERT(cross(CONVERT(a, float3), CONVERT(b, float3)), half3); }
OVERLOAD half4 cross(half4 a, half4 b) { return (half4)(cross(a.xyz, b.xyz), 0); }
#endif

#endif
