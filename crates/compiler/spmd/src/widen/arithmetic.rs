//! Widens operations without effects.
//!
//! ```text
//! j = add id, n         j = add first_id, n            affine, so it stays a scalar
//! k = mul j, j    =>    js = add (splat j), [0, 1, 2, 3];  k = mul js, js
//! ```

use weft_ir::{BinaryOp, InstData, Intrinsic, Op, Predicate, Type, Value, Values};
use weft_optimizations::Optimization;

use super::Widener;
use crate::analysis::{EXTEND_ID, extends_without_wrap, is_division};

/// The operation without the flags that would make its result poison.
pub fn without_poison_flags(op: &Op) -> Op {
    match *op {
        Op::Binary(op, flags) => Op::Binary(op, flags.without_poison()),
        Op::Cast(op, flags) => Op::Cast(op, flags.without_poison()),
        Op::Offset { scale, .. } => Op::Offset { scale, in_bounds: false },
        _ => op.clone(),
    }
}

fn uses_low_bits(op: &Op) -> bool {
    use BinaryOp::*;
    matches!(op, Op::Compare(..) | Op::Binary(And | Or | Xor | LShr | AShr, _))
        && Optimization::LowBitShapes.is_enabled()
}

impl Widener<'_> {
    pub fn compute(&mut self, inst: &InstData) {
        let result = inst.results[0];
        let shape = self.shape(result);
        let ty = self.kept_type(result);
        let strided_arguments = inst.args.iter().fold(0, |bits, &arg| bits | self.shape(arg).strided());
        if uses_low_bits(&inst.op) && strided_arguments & !shape.unknown != 0 {
            Optimization::LowBitShapes.record();
        }
        // What follows from strides is computed for one lane, which may be inactive, on behalf of others.
        let stands_for_others = (shape.strided() | strided_arguments) & !shape.unknown != 0
            || self.lanes.width() > 1 && matches!(inst.op, Op::Offset { .. });
        let op = if stands_for_others || extends_without_wrap(&inst.op) {
            without_poison_flags(&inst.op)
        } else {
            inst.op.clone()
        };
        let is_affine = self.is_affine(shape);
        let parts = self.lanes.distinct_parts(shape.unknown);
        let emit = |part: u32| {
            if let Op::Binary(division, _) = op
                && is_division(division)
                && !shape.is_uniform()
                && let Some(result) = self.divide(division, inst, part)
            {
                return result;
            }
            if !is_affine && let Some(narrow) = self.compare_in_32_bits(inst, part) {
                return narrow;
            }
            // A scalar condition between vectors would become a branch.
            let takes_scalar = matches!(op, Op::Offset { .. }) && self.is_uniform_in_part(inst.args[0]);
            let form = |(index, &arg): (usize, &Value)| match is_affine || index == 0 && takes_scalar {
                true => self.scalar(arg, part),
                false => self.vector(arg, part),
            };
            let args: Values = inst.args.iter().enumerate().map(form).collect();
            self.out.value(op.clone(), &args, ty)
        };
        self.values[result] = parts.map(emit).collect();
    }

    /// Compares an id with a 64-bit bound in 32 bits, once the bound is clamped.
    fn compare_in_32_bits(&mut self, inst: &InstData, part: u32) -> Option<Value> {
        let Op::Compare(predicate, _) = inst.op else { return None };
        let bound = inst.args.iter().position(|&arg| self.is_uniform_in_part(arg))?;
        let id = self.source.defining_inst(inst.args[1 - bound]).filter(|id| id.op == EXTEND_ID)?.args[0];
        if !Optimization::NarrowComparisons.fires() {
            return None;
        }
        let wide = self.scalar(inst.args[bound], part);
        let most = self.out.int(Type::I64, i32::MAX.into());
        let clamped = if matches!(predicate, Predicate::Slt | Predicate::Sle | Predicate::Sgt | Predicate::Sge) {
            let least = self.out.int(Type::I64, -1);
            let capped = self.out.intrinsic(Intrinsic::SMin, &[wide, most]);
            self.out.intrinsic(Intrinsic::SMax, &[capped, least])
        } else {
            self.out.intrinsic(Intrinsic::UMin, &[wide, most])
        };
        let clamped = self.out.resize(clamped, 32, true);
        let mut sides = [self.vector(id, part); 2];
        sides[bound] = self.out.splat(clamped, self.lanes.vector());
        Some(self.out.compare(predicate, sides[0], sides[1]))
    }
}
