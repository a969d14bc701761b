// Includes SOURCE twice, with `real` standing for float and then for double.
#include "definitions.h"
#include "fitted.h"

// The integers as wide as `real`, its fields, and its limits.
#define bits EITHER(uint, ulong)
#define signed_bits EITHER(int, long)
#define real2 EITHER(float2, double2)
#define WIDTH EITHER(32, 64)
#define MANTISSA EITHER(23, 52)
#define BIAS EITHER(127, 1023)
#define SIGN_BIT ((bits)1 << (WIDTH - 1))
#define MANTISSA_MASK (((bits)1 << MANTISSA) - 1)
#define MIN_NORMAL EITHER(0x1p-126f, 0x1p-1022)

// A constant in the current precision.
#define R(constant) EITHER(constant##f, constant)
#define PI R(3.141592653589793)
#define LN2 R(0.6931471805599453)
#define LOG2_E R(1.4426950408889634)
// The product of a high part and any exponent is exact.
#define LN2_HIGH EITHER(0x1.62e4p-1f, 0x1.62e42fefa3p-1)
#define LN2_LOW EITHER(0x1.7f7d1cp-20f, 0x1.3de6af278ece6p-42)
#define LOG10_2_HIGH EITHER(0x1.344p-2f, 0x1.34413509f7p-2)
#define LOG10_2_LOW EITHER(0x1.3509f6p-18f, 0x1.3fde623e2566bp-43)
// Adding this rounds a small value to an integer, which then lies in the low bits of the sum.
#define ROUNDER EITHER(0x1.8p23f, 0x1.8p52)

// Whether the program has waived accuracy and non-finite values, which the specification allows for float alone.
#define RELAXED (SINGLE && __weft_relaxed_math())

#define real float
#define SINGLE 1
#define EITHER(single, double_) single
#include "arithmetic.h"
#include "cores.h"
#include SOURCE
#undef real
#undef SINGLE
#undef EITHER

#define real double
#define SINGLE 0
#define EITHER(single, double_) double_
#include "arithmetic.h"
#include "cores.h"
#include SOURCE
