//! Correctly rounded division and square root of doubles, where Vulkan promises only a float's precision.
//!
//! The GPU's own result, refined by Newton's method, is an estimate of the significand and one more bit. It is near
//! enough for the remainder to fit 64 bits, so wrapping integer arithmetic gives that exactly, and with it the true
//! bits. This needs no fused multiply-add, and computes with no subnormal number.

use weft_ir::BinaryOp::*;
use weft_ir::{CastOp, Flags, Intrinsic, Op, Predicate, Type, Value};

use super::function::Lowerer;

const FRACTION_BITS: i64 = 52;
const FRACTION: i64 = (1 << FRACTION_BITS) - 1;
const BIAS: i64 = 1023;
const INFINITY: i64 = 0x7ff << FRACTION_BITS;
/// Each doubles the bits that are right, of which there are at least 21 at first.
const NEWTON_STEPS: usize = 2;

/// A double's magnitude as `significand * 2^(exponent - BIAS - 52)`, both `i64`.
struct Unpacked {
    /// From 2^52 up to 2^53.
    significand: Value,
    exponent: Value,
    /// It is not zero, infinite or NaN. Otherwise the fields above mean nothing.
    is_ordinary: Value,
    /// The number if it is special, and otherwise 1 with its sign: the GPU's own operation is exact on that.
    stand_in: Value,
}

impl Lowerer<'_, '_> {
    pub(super) fn divide_doubles(&mut self, x: Value, y: Value) -> Value {
        let x = self.unpack(x);
        let y = self.unpack(y);
        let builder = &mut self.builder;
        let is_less = builder.compare(Predicate::Ult, x.significand, y.significand);
        let doubled = self.extend(is_less, 1, false, 64);
        let builder = &mut self.builder;
        let dividend = builder.binary(Shl, x.significand, doubled);
        let divisor = y.significand;
        let difference = builder.binary(Sub, x.exponent, y.exponent);
        let difference = builder.binary(Sub, difference, doubled);
        let exponent = builder.immediate(Add, difference, BIAS);

        let undoubled = builder.int(Type::I64, 0);
        let float_divisor = self.significand_as_double(divisor, undoubled);
        let [one, two] = [1.0, 2.0].map(|value| self.float_constant(Type::F64, value));
        let mut reciprocal = self.builder.binary(FDiv, one, float_divisor);
        for _ in 0..NEWTON_STEPS {
            let near_one = self.builder.binary(FMul, float_divisor, reciprocal);
            let factor = self.builder.binary(FSub, two, near_one);
            reciprocal = self.builder.binary(FMul, reciprocal, factor);
        }
        let float_dividend = self.significand_as_double(x.significand, doubled);
        let ratio = self.builder.binary(FMul, float_dividend, reciprocal);
        let estimate = self.twice_the_significand(ratio, 0);

        let whole = self.builder.immediate(Shl, dividend, FRACTION_BITS + 1);
        let remainder = |this: &mut Self, quotient| {
            let product = this.builder.binary(Mul, quotient, divisor);
            this.builder.binary(Sub, whole, product)
        };
        let quotient = self.correct(estimate, reciprocal, remainder);
        let rest = remainder(self, quotient);
        let is_inexact = self.builder.compare_immediate(Predicate::Ne, rest, 0);
        let magnitude = self.pack(quotient, is_inexact, exponent);

        let special = self.builder.binary(FDiv, x.stand_in, y.stand_in);
        let ordinary = self.copy_sign(magnitude, special);
        let is_ordinary = self.builder.binary(And, x.is_ordinary, y.is_ordinary);
        self.builder.select(is_ordinary, ordinary, special)
    }

    pub(super) fn square_root_of_double(&mut self, x: Value) -> Value {
        let x = self.unpack(x);
        let builder = &mut self.builder;
        let biased_twice = builder.immediate(Add, x.exponent, BIAS);
        let odd = builder.immediate(And, biased_twice, 1);
        let exponent = builder.immediate(AShr, biased_twice, 1);
        let square = builder.binary(Shl, x.significand, odd);

        let float_square = self.significand_as_double(x.significand, odd);
        let [one, three_halves] = [1.0, 1.5].map(|value| self.float_constant(Type::F64, value));
        let half_square = self.scale(float_square, -1);
        let first = self.builder.intrinsic(Intrinsic::Sqrt, &[float_square]);
        let mut reciprocal = self.builder.binary(FDiv, one, first);
        for _ in 0..NEWTON_STEPS {
            let half_root = self.builder.binary(FMul, half_square, reciprocal);
            let near_half = self.builder.binary(FMul, half_root, reciprocal);
            let factor = self.builder.binary(FSub, three_halves, near_half);
            reciprocal = self.builder.binary(FMul, reciprocal, factor);
        }
        const ROOT_SHIFT: i64 = FRACTION_BITS / 2 + 1;
        let float_root = self.builder.binary(FMul, float_square, reciprocal);
        let estimate = self.twice_the_significand(float_root, FRACTION_BITS / 2);

        let whole = self.builder.immediate(Shl, square, 2 * ROOT_SHIFT);
        let slope = self.scale(reciprocal, -ROOT_SHIFT - 1);
        let root = self.correct(estimate, slope, |this, root| {
            let product = this.builder.binary(Mul, root, root);
            this.builder.binary(Sub, whole, product)
        });
        // No square root lies halfway between two doubles.
        let is_inexact = self.builder.int(Type::BOOL, 1);
        let magnitude = self.pack(root, is_inexact, exponent);

        let special = self.builder.intrinsic(Intrinsic::Sqrt, &[x.stand_in]);
        let is_positive = self.builder.compare(Predicate::FOeq, x.stand_in, one);
        self.builder.select(is_positive, magnitude, special)
    }

    /// The greatest integer whose remainder is not negative. `slope` is what a unit of remainder adds to the estimate.
    fn correct(&mut self, estimate: Value, slope: Value, remainder: impl Fn(&mut Self, Value) -> Value) -> Value {
        let rest = remainder(self, estimate);
        let half = self.float_constant(Type::F64, 0.5);
        // The remainder's low word changes the error by about 2^-20.
        let slope = self.scale(slope, 32);
        let builder = &mut self.builder;
        let high = builder.immediate(LShr, rest, 32);
        let high = builder.resize(high, 32, false);
        let float_high = builder.cast(CastOp::SiToFp, high, Type::F64);
        let error = builder.binary(FMul, float_high, slope);
        let raised = builder.binary(FAdd, error, half);
        let nearest = builder.intrinsic(Intrinsic::Floor, &[raised]);
        let step = builder.cast(CastOp::FpToSi, nearest, Type::I32);
        let step = builder.resize(step, 64, true);
        // This is right, or one too high.
        let candidate = builder.binary(Add, estimate, step);
        let rest = remainder(self, candidate);
        let borrow = self.builder.immediate(AShr, rest, 63);
        self.builder.binary(Add, candidate, borrow)
    }

    /// `significand << doubled`. GPUs convert between `i64` and `f64` in some 40 instructions, so this sets the bits.
    fn significand_as_double(&mut self, significand: Value, doubled: Value) -> Value {
        // The significand's first bit adds 1 to the exponent.
        let field = self.builder.immediate(Add, doubled, BIAS + FRACTION_BITS - 1);
        let high = self.builder.immediate(Shl, field, FRACTION_BITS);
        let bits = self.builder.binary(Add, high, significand);
        self.builder.cast(CastOp::Bitcast, bits, Type::F64)
    }

    /// For an `x` from `2^exponent` to twice that. One that is a few units outside gives an integer a few units off.
    fn twice_the_significand(&mut self, x: Value, exponent: i64) -> Value {
        let bits = self.as_integer(x);
        let significand = self.builder.immediate(Sub, bits, (BIAS + exponent - 1) << FRACTION_BITS);
        self.builder.immediate(Shl, significand, 1)
    }

    fn scale(&mut self, x: Value, power: i64) -> Value {
        let factor = self.float_constant(Type::F64, 2f64.powi(power as i32));
        self.builder.binary(FMul, x, factor)
    }

    fn unpack(&mut self, x: Value) -> Unpacked {
        let bits = self.as_integer(x);
        let one = self.float_constant(Type::F64, 1.0);
        let builder = &mut self.builder;
        let magnitude = builder.immediate(And, bits, i64::MAX);
        let below = builder.immediate(Sub, magnitude, 1);
        let is_ordinary = builder.compare_immediate(Predicate::Ult, below, INFINITY - 1);
        let zeros = self.integer_operation(&Op::Intrinsic(Intrinsic::Ctlz, Flags::NONE), &[magnitude], 64, Type::I64);

        // A subnormal number moves up until its first bit is the least of the exponent.
        let builder = &mut self.builder;
        let excess = builder.immediate(Sub, zeros, 63 - FRACTION_BITS);
        let none = builder.int(Type::I64, 0);
        let shift = builder.intrinsic(Intrinsic::SMax, &[excess, none]);
        let normal = builder.binary(Shl, magnitude, shift);
        let field = builder.immediate(LShr, normal, FRACTION_BITS);
        let exponent = builder.binary(Sub, field, shift);
        let fraction = builder.immediate(And, normal, FRACTION);
        let significand = builder.immediate(Or, fraction, FRACTION + 1);

        let unit = self.copy_sign(one, x);
        Unpacked { significand, exponent, is_ordinary, stand_in: self.builder.select(is_ordinary, unit, x) }
    }

    /// Rounds a significand that has one more bit to the nearest double, with ties to even.
    fn pack(&mut self, significand: Value, is_inexact: Value, exponent: Value) -> Value {
        let builder = &mut self.builder;
        let [one, all_lost] = [1, FRACTION_BITS + 2].map(|value| builder.int(Type::I64, value));
        let kept_exponent = builder.intrinsic(Intrinsic::SMax, &[exponent, one]);
        let underflow = builder.binary(Sub, kept_exponent, exponent);
        let shift = builder.intrinsic(Intrinsic::SMin, &[underflow, all_lost]);
        let kept = builder.binary(LShr, significand, shift);
        let restored = builder.binary(Shl, kept, shift);
        let has_lost_bits = builder.compare(Predicate::Ne, restored, significand);
        let is_past_tie = builder.binary(Or, is_inexact, has_lost_bits);

        let truncated = builder.immediate(LShr, kept, 1);
        let tips = builder.select(is_past_tie, one, truncated);
        let halfway = builder.immediate(And, kept, 1);
        let increment = builder.binary(And, halfway, tips);
        let rounded = builder.binary(Add, truncated, increment);
        // The significand's first bit adds 1 to the exponent, as does a carry out of it.
        let field = builder.immediate(Sub, kept_exponent, 1);
        let high = builder.immediate(Shl, field, FRACTION_BITS);
        let bits = builder.binary(Add, high, rounded);
        let infinity = builder.int(Type::I64, INFINITY);
        let limited = builder.intrinsic(Intrinsic::UMin, &[bits, infinity]);
        builder.cast(CastOp::Bitcast, limited, Type::F64)
    }
}
