// What LLVM's code generators call where a processor lacks an instruction. The compiler links __weft_support_NAME
// into an image as NAME. None of these may use the operation that it stands for.
#include "primitives.h"
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define SUPPORT __attribute__((no_builtin))
typedef uchar16 __attribute__((aligned(1))) chunk;

SUPPORT global uchar *__weft_support_memcpy(global uchar *to, global const uchar *from, ulong size) {
    ulong at = 0;
    for (; at + sizeof(chunk) <= size; at += sizeof(chunk)) *(global chunk *)(to + at) = *(global chunk *)(from + at);
    for (; at < size; at++) to[at] = from[at];
    return to;
}

SUPPORT global uchar *__weft_support_memmove(global uchar *to, global const uchar *from, ulong size) {
    if (to <= from) return __weft_support_memcpy(to, from, size);
    while (size--) to[size] = from[size];
    return to;
}

SUPPORT global uchar *__weft_support_memset(global uchar *to, int byte, ulong size) {
    ulong at = 0;
    for (; at + sizeof(chunk) <= size; at += sizeof(chunk)) *(global chunk *)(to + at) = (uchar)byte;
    for (; at < size; at++) to[at] = byte;
    return to;
}

float __weft_support___extendhfsf2(half x) {
    uint sign = (uint)(as_ushort(x) & 0x8000) << 16;
    uint rest = as_ushort(x) & 0x7fff;
    if (rest < 0x400) return as_float(sign | as_uint((int)rest * 0x1p-24f));
    return as_float(sign | ((rest << 13) + (rest >= 0x7c00 ? 0x70000000 : 0x38000000)));
}

half __weft_support___truncdfhf2(double x) {
    ulong rest = as_ulong(x) & LONG_MAX;
    ulong result;
    if (rest > as_ulong((double)INFINITY)) {
        result = 0x7e00 | (rest >> 42 & 0x3ff);
    } else if (rest >= as_ulong(0x1p16)) {
        result = 0x7c00;
    } else if (rest < as_ulong(0x1p-14)) {
        // The last place of 2^28 is that of a subnormal half.
        result = as_ulong(as_double(rest) + 0x1p28) & 0x7ff;
    } else {
        result = (rest - as_ulong(0x1p-15) + (1UL << 41) - 1 + (rest >> 42 & 1)) >> 42;
    }
    return as_half((ushort)((as_ulong(x) >> 48 & 0x8000) | result));
}

half __weft_support___truncsfhf2(float x) { return __weft_support___truncdfhf2(x); }

// `whole` is the power of two from which on every value is an integer.
#define ROUNDING(type, suffix, whole)                                                                                  \
    type __weft_support_roundeven##suffix(type x) {                                                                    \
        type size = __builtin_elementwise_abs(x);                                                                      \
        return size < whole ? __builtin_elementwise_copysign(size + whole - whole, x) : x;                             \
    }                                                                                                                  \
    type __weft_support_trunc##suffix(type x) {                                                                        \
        type size = __builtin_elementwise_abs(x);                                                                      \
        type nearest = __weft_support_roundeven##suffix(size);                                                         \
        return __builtin_elementwise_copysign(nearest > size ? nearest - 1 : nearest, x);                              \
    }                                                                                                                  \
    type __weft_support_floor##suffix(type x) {                                                                        \
        type nearest = __weft_support_roundeven##suffix(x);                                                            \
        return nearest > x ? nearest - 1 : nearest;                                                                    \
    }                                                                                                                  \
    type __weft_support_ceil##suffix(type x) { return -__weft_support_floor##suffix(-x); }                             \
    type __weft_support_round##suffix(type x) {                                                                        \
        type size = __builtin_elementwise_abs(x);                                                                      \
        type below = __weft_support_trunc##suffix(size);                                                               \
        return __builtin_elementwise_copysign(size - below >= 0.5f ? below + 1 : below, x);                            \
    }                                                                                                                  \
    type __weft_support_fmin##suffix(type a, type b) { return a < b || b != b ? a : b; }                               \
    type __weft_support_fmax##suffix(type a, type b) { return a > b || b != b ? a : b; }                               \
    type __weft_support_fma##suffix(type a, type b, type c) { return fma(a, b, c); }

ROUNDING(float, f, 0x1p23f)
ROUNDING(double, , 0x1p52)
