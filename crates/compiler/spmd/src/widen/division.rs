//! Integer division. No vector unit has it, so vectors divide as doubles, which also cannot trap in inactive lanes.
//!
//! ```text
//! q = udiv a, b    =>    q = fptoui (fdiv (uitofp a), (uitofp b))
//! ```

use weft_ir::{BinaryOp, CastOp, InstData, Intrinsic, Predicate, Type, Value};
use weft_optimizations::Optimization;

use super::Widener;
use crate::RemarkKind;

fn is_signed(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::SDiv | BinaryOp::SRem)
}

fn is_remainder(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::SRem | BinaryOp::URem)
}

impl Widener<'_> {
    /// One part of a division that differs between lanes, unless LLVM does well with it as it is.
    pub fn divide(&mut self, op: BinaryOp, inst: &InstData, part: u32) -> Option<Value> {
        let shape = self.shape(inst.results[0]);
        let bits = self.source.type_of(inst.results[0]).lane_bits();
        let is_affine = self.is_affine(shape);
        // AVX-512, which has the mask registers, also converts between 64-bit integers and doubles.
        let by_estimates =
            !is_affine && bits == 64 && self.context.machine.mask_registers && Optimization::DivideLong.is_enabled();
        // LLVM divides by a constant with a high product, which no vector unit has for 64 bits.
        let constant = self.source.signed_of(inst.args[1]);
        let needs_high_product = constant.is_some_and(|divisor| !divisor.unsigned_abs().is_power_of_two());
        if self.source.is_constant(inst.args[1]) && !(by_estimates && needs_high_product) {
            return None;
        }
        let mask = self.mask_for(part, shape.unknown);
        if is_affine {
            let a = self.scalar(inst.args[0], part);
            let b = self.scalar(inst.args[1], part);
            let any = self.any(&[mask]);
            return Some(self.divide_under(op, a, b, any));
        }
        let a = self.vector(inst.args[0], part);
        let b = self.vector(inst.args[1], part);
        let uniform_b = self.is_uniform_in_part(inst.args[1]).then(|| self.scalar(inst.args[1], part));
        Some(if by_estimates {
            Optimization::DivideLong.record();
            self.divide_long(op, a, b, uniform_b)
        } else if !Optimization::DivideAsDoubles.fires() {
            self.divide_under(op, a, b, mask)
        } else if bits <= 32 {
            self.divide_words(op, a, b, uniform_b)
        } else {
            self.divide_words_if_small(op, a, b, uniform_b, mask)
        })
    }

    /// Most values of `size_t` fit a word.
    fn divide_words_if_small(
        &mut self,
        op: BinaryOp,
        a: Value,
        b: Value,
        uniform_b: Option<Value>,
        mask: Value,
    ) -> Value {
        self.remark(RemarkKind::Scalar, "64-bit numbers past 2^31 are divided one at a time");
        let bits = self.out.type_of(a).lane_bits();
        let both = self.out.binary(BinaryOp::Or, a, b);
        let is_large = self.out.compare_immediate(Predicate::Ugt, both, i32::MAX.into());
        let none = self.out.int(self.part_type(Type::BOOL), 0);
        let active_and_large = self.out.select(mask, is_large, none);
        let any_large = self.any(&[active_and_large]);
        let all_small = self.out.not(any_large);
        let in_words = |this: &mut Self| {
            let [a, b] = [a, b].map(|wide| this.out.resize(wide, 32, false));
            let uniform_b = uniform_b.map(|wide| this.out.resize(wide, 32, false));
            let signed = if is_remainder(op) { BinaryOp::SRem } else { BinaryOp::SDiv };
            let result = this.divide_words(signed, a, b, uniform_b);
            vec![this.out.resize(result, bits, false)]
        };
        self.if_likely(all_small, in_words, |this| vec![this.divide_under(op, a, b, mask)])[0]
    }

    /// Inactive lanes divide by 1.
    fn divide_under(&mut self, op: BinaryOp, a: Value, b: Value, mask: Value) -> Value {
        let one = self.out.int(self.out.type_of(b), 1);
        // LLVM may divide a constant by each side of the selection, and one zero there would void all the lanes.
        let b = self.out.freeze(b);
        let b = self.out.intrinsic(Intrinsic::UMax, &[b, one]);
        let b = self.out.select(mask, b, one);
        self.out.binary(op, a, b)
    }

    fn double(&mut self, value: f64, lanes: u32) -> Value {
        self.out.int(Type::F64.with_lanes(lanes), value.to_bits() as i64)
    }

    /// `numerator / divisor` in each lane, for a divisor that is a scalar or a vector.
    fn reciprocal(&mut self, numerator: f64, divisor: Value, convert: CastOp) -> Value {
        let lanes = self.out.type_of(divisor).lanes();
        let numerator = self.double(numerator, lanes);
        let divisor = self.out.cast(convert, divisor, Type::F64.with_lanes(lanes));
        let reciprocal = self.out.binary(BinaryOp::FDiv, numerator, divisor);
        if lanes == 1 { self.out.splat(reciprocal, self.lanes.vector()) } else { reciprocal }
    }

    fn remainder(&mut self, a: Value, b: Value, quotient: Value) -> Value {
        let product = self.out.binary(BinaryOp::Mul, quotient, b);
        self.out.binary(BinaryOp::Sub, a, product)
    }

    /// A double holds the quotient of two 32-bit integers closely enough to truncate it. `uniform_b` is the divisor as a
    /// scalar, if all lanes have the same.
    fn divide_words(&mut self, op: BinaryOp, a: Value, b: Value, uniform_b: Option<Value>) -> Value {
        let (to_double, from_double) =
            if is_signed(op) { (CastOp::SiToFp, CastOp::FpToSi) } else { (CastOp::UiToFp, CastOp::FpToUi) };
        let wide = self.part_type(Type::F64);
        let dividend = self.out.cast(to_double, a, wide);
        let quotient = if let Some(divisor) = uniform_b {
            // Half a unit away from zero keeps an exact multiple clear of the reciprocal's rounding error.
            let reciprocal = self.reciprocal(1.0, divisor, to_double);
            let half = self.double(0.5, wide.lanes());
            let half = if is_signed(op) { self.out.intrinsic(Intrinsic::CopySign, &[half, dividend]) } else { half };
            let nudged = self.out.binary(BinaryOp::FAdd, dividend, half);
            self.out.binary(BinaryOp::FMul, nudged, reciprocal)
        } else {
            let divisor = self.out.cast(to_double, b, wide);
            self.out.binary(BinaryOp::FDiv, dividend, divisor)
        };
        let quotient = self.out.cast(from_double, quotient, self.out.type_of(a));
        if is_remainder(op) { self.remainder(a, b, quotient) } else { quotient }
    }

    /// Two estimates that are never too high each give 49 bits, which leaves the quotient at most 1 short.
    fn divide_long(&mut self, op: BinaryOp, a: Value, b: Value, uniform_b: Option<Value>) -> Value {
        let mut magnitude =
            |value: Value| if is_signed(op) { self.out.intrinsic(Intrinsic::Abs, &[value]) } else { value };
        let mut rest = magnitude(a);
        let divisor = magnitude(b);
        let uniform_b = uniform_b.map(magnitude);
        let ty = self.out.type_of(a);
        let wide = self.part_type(Type::F64);
        let reciprocal = self.reciprocal(1.0 - 4.0 * f64::EPSILON, uniform_b.unwrap_or(divisor), CastOp::UiToFp);
        let mut quotient = self.out.int(ty, 0);
        for _ in 0..2 {
            let estimate = self.out.cast(CastOp::UiToFp, rest, wide);
            let estimate = self.out.binary(BinaryOp::FMul, estimate, reciprocal);
            let estimate = self.out.cast(CastOp::FpToUi, estimate, ty);
            quotient = self.out.binary(BinaryOp::Add, quotient, estimate);
            rest = self.remainder(rest, divisor, estimate);
        }
        let is_short = self.out.compare(Predicate::Uge, rest, divisor);
        let (value, corrected, sign) = match is_remainder(op) {
            true => (rest, self.out.binary(BinaryOp::Sub, rest, divisor), a),
            false => (quotient, self.out.immediate(BinaryOp::Add, quotient, 1), self.out.binary(BinaryOp::Xor, a, b)),
        };
        let value = self.out.select(is_short, corrected, value);
        if !is_signed(op) {
            return value;
        }
        let negative = self.out.compare_immediate(Predicate::Slt, sign, 0);
        let zero = self.out.int(ty, 0);
        let negated = self.out.binary(BinaryOp::Sub, zero, value);
        self.out.select(negative, negated, value)
    }
}
