//! Operations without side effects.

use weft_ir::{BinaryOp, CastOp, Flags, InstData, Intrinsic, Op, Predicate, Type, Value, Values};

use super::Widener;
use crate::{
    RemarkKind,
    analysis::{EXTEND_WITHOUT_WRAP, divides},
};

/// The operation without the promises that would make its result poison.
pub fn without_promises(op: &Op) -> Op {
    match *op {
        Op::Binary(op, flags) => Op::Binary(op, flags.without_poison()),
        Op::Cast(op, flags) => Op::Cast(op, flags.without_poison()),
        Op::Offset { scale, .. } => Op::Offset { scale, in_bounds: false },
        _ => op.clone(),
    }
}

impl Widener<'_> {
    pub fn compute(&mut self, inst: &InstData) {
        let result = inst.results[0];
        let (shape, ty) = (self.shape(result), self.kept_type(result));
        // A value with strides is computed for one lane, which may be idle, on behalf of others.
        let borrowed = shape.strided() != 0 || self.lanes.width() > 1 && matches!(inst.op, Op::Offset { .. });
        let op = if borrowed || inst.op == EXTEND_WITHOUT_WRAP { without_promises(&inst.op) } else { inst.op.clone() };
        let scalar = self.is_scalar(shape);
        let parts = self.lanes.distinct_parts(shape.unknown);
        let emit = |part: u32| {
            if let Op::Binary(division, _) = op
                && divides(division)
                && !shape.is_uniform()
                && !self.source.is_constant(inst.args[1])
            {
                return self.divide(division, inst, part);
            }
            if !scalar && let Some(narrow) = self.compare_narrowly(inst, part) {
                return narrow;
            }
            // A scalar condition between vectors would become a branch.
            let takes_scalar = matches!(op, Op::Offset { .. }) && self.is_level(inst.args[0]);
            let form = |(index, &arg): (usize, &Value)| match scalar || index == 0 && takes_scalar {
                true => self.scalar(arg, part),
                false => self.vector(arg, part),
            };
            let args: Values = inst.args.iter().enumerate().map(form).collect();
            self.out.value(op.clone(), &args, ty)
        };
        self.values[result] = parts.map(emit).collect();
    }

    /// Compares an id with a 64-bit bound in 32 bits, once the bound is clamped.
    fn compare_narrowly(&mut self, inst: &InstData, part: u32) -> Option<Value> {
        let Op::Compare(predicate, _) = inst.op else { return None };
        let bound = inst.args.iter().position(|&arg| self.is_level(arg))?;
        let id = self.source.source(inst.args[1 - bound]).filter(|id| id.op == EXTEND_WITHOUT_WRAP)?.args[0];
        let (wide, most) = (self.scalar(inst.args[bound], part), self.out.int(Type::I64, i32::MAX.into()));
        let clamped = if matches!(predicate, Predicate::Slt | Predicate::Sle | Predicate::Sgt | Predicate::Sge) {
            let (least, capped) = (self.out.int(Type::I64, -1), self.out.intrinsic(Intrinsic::SMin, &[wide, most]));
            self.out.intrinsic(Intrinsic::SMax, &[capped, least])
        } else {
            self.out.intrinsic(Intrinsic::UMin, &[wide, most])
        };
        let (clamped, mut sides) = (self.out.resize(clamped, 32, true), [self.vector(id, part); 2]);
        sides[bound] = self.out.splat(clamped, self.lanes.vector());
        Some(self.out.compare(predicate, sides[0], sides[1]))
    }

    fn divide(&mut self, op: BinaryOp, inst: &InstData, part: u32) -> Value {
        let (shape, ty) = (self.shape(inst.results[0]), self.kept_type(inst.results[0]));
        let scalar = self.is_scalar(shape);
        if !scalar && ty.lane_bits() <= 32 {
            return self.divide_as_doubles(op, inst, part);
        }
        let mut mask = self.mask_for(part, shape.unknown);
        let [a, b] =
            [0, 1].map(|at| if scalar { self.scalar(inst.args[at], part) } else { self.vector(inst.args[at], part) });
        if scalar {
            mask = self.any(&[mask]);
        } else {
            self.remark(RemarkKind::Scalar, "there is no vector instruction for 64-bit division");
        }
        let one = self.out.int(ty, 1);
        let b = self.out.select(mask, b, one);
        self.out.binary(op, a, b)
    }

    /// A double holds the quotient of two 32-bit integers closely enough to truncate it, and nothing traps.
    fn divide_as_doubles(&mut self, op: BinaryOp, inst: &InstData, part: u32) -> Value {
        let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let (to, from) = if signed { (CastOp::SiToFp, CastOp::FpToSi) } else { (CastOp::UiToFp, CastOp::FpToUi) };
        let (a, b, wide) = (self.vector(inst.args[0], part), self.vector(inst.args[1], part), self.wide(Type::F64));
        let dividend = self.out.cast(to, a, wide);
        let quotient = if self.is_level(inst.args[1]) {
            // Half a unit away from zero keeps an exact multiple clear of the reciprocal's rounding error.
            let (one, divisor) = (self.out.int(Type::F64, 1f64.to_bits() as i64), self.scalar(inst.args[1], part));
            let divisor = self.out.cast(to, divisor, Type::F64);
            let reciprocal = self.out.binary(BinaryOp::FDiv, one, divisor);
            let reciprocal = self.out.splat(reciprocal, wide.lanes());
            let half = self.out.int(wide, 0.5f64.to_bits() as i64);
            let half = if signed { self.out.intrinsic(Intrinsic::CopySign, &[half, dividend]) } else { half };
            let nudged = self.out.binary(BinaryOp::FAdd, dividend, half);
            self.out.binary_with(BinaryOp::FMul, Flags::NONE, nudged, reciprocal)
        } else {
            let divisor = self.out.cast(to, b, wide);
            self.out.binary(BinaryOp::FDiv, dividend, divisor)
        };
        let quotient = self.out.cast(from, quotient, self.out.type_of(a));
        if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) {
            return quotient;
        }
        let product = self.out.binary(BinaryOp::Mul, quotient, b);
        self.out.binary(BinaryOp::Sub, a, product)
    }
}
