//! Undoes the canonical forms in which LLVM hides additions and extensions, and uses that ids are small and not
//! negative. Both let the analysis see strides.
//!
//! ```text
//! or disjoint x, 1            add x, 1
//! sdiv id, 8            =>    lshr id, 3
//! ashr (shl x, 32), 32        sext (trunc x)
//! ```

use rustc_hash::FxHashSet;
use weft_ir::{BinaryOp, Builder, CastOp, Flags, Function, InstData, Op, Type, Value};
use weft_optimizations::Optimization;

use crate::{
    analysis::{EXTEND_ID, is_division},
    rewrite::{instructions, one, rewrite},
};

/// How deep an index expression is searched.
pub const DEPTH: u32 = 6;

/// The values that are known to be ids or sizes, in 32 bits and in 64.
pub fn known_ids(function: &Function) -> FxHashSet<Value> {
    let extensions = instructions(function).filter(|inst| inst.op == EXTEND_ID);
    extensions.flat_map(|inst| [inst.args[0], inst.results[0]]).collect()
}

struct Simplifier {
    ids: FxHashSet<Value>,
}

pub fn simplify(function: &mut Function) {
    let ids = if Optimization::IdArithmetic.is_enabled() { known_ids(function) } else { FxHashSet::default() };
    let mut simplifier = Simplifier { ids };
    rewrite(function, |out, inst| {
        let is_on_id = simplifier.ids.contains(inst.args.first()?);
        let replacement = simplifier.replacement(out, inst, is_on_id)?;
        if is_on_id {
            Optimization::IdArithmetic.record();
        }
        one(replacement)
    });
}

impl Simplifier {
    fn replacement(&mut self, out: &mut Builder, inst: &InstData, is_on_id: bool) -> Option<Value> {
        use BinaryOp::*;
        let ty = out.type_of(*inst.results.first()?);
        let operand = inst.args[0];
        let constant = inst.args.get(1).and_then(|&arg| out.function.signed_of(arg));
        Some(match (&inst.op, constant) {
            (Op::Binary(Or, flags), _) if flags.has(Flags::DISJOINT) && !ty.is_bool() => {
                out.binary(Add, operand, inst.args[1])
            }
            (Op::Binary(SDiv | UDiv, _), Some(divisor @ 1..)) if is_on_id && divisor.count_ones() == 1 => {
                out.immediate(LShr, operand, divisor.ilog2().into())
            }
            (Op::Binary(SRem | URem, _), Some(divisor @ 1..)) if is_on_id && divisor.count_ones() == 1 => {
                out.immediate(And, operand, divisor - 1)
            }
            (&Op::Binary(op, _), Some(divisor @ 1..=0x7fff_ffff)) if is_on_id && is_division(op) && ty == Type::I64 => {
                let id = truncate(out, operand, 0);
                let unsigned = if matches!(op, SDiv | UDiv) { UDiv } else { URem };
                let result = out.immediate(unsigned, id, divisor);
                self.extend_id(out, result)
            }
            (Op::Binary(And, _), Some(0xffff_ffff)) if ty == Type::I64 => self.extend_low_half(out, operand, false),
            (Op::Binary(And, _), Some(0x7fff_ffff)) if is_on_id => operand,
            (Op::Binary(AShr, _), Some(count @ 1..=32)) if ty == Type::I64 => {
                let high = high_half(out, operand, DEPTH)?;
                let extended = self.extend_low_half(out, high, true);
                out.immediate(Shl, extended, 32 - count)
            }
            (Op::Cast(CastOp::Trunc, _), _) if is_on_id && ty == Type::I32 => truncate(out, operand, 0),
            (Op::Cast(CastOp::SExt | CastOp::ZExt, _), _) if is_on_id && ty == Type::I64 => {
                self.extend_low_half(out, operand, true)
            }
            (Op::Cast(CastOp::UiToFp | CastOp::SiToFp, _), _) if is_on_id => {
                let id = truncate(out, operand, 0);
                out.cast(CastOp::SiToFp, id, ty)
            }
            (Op::Offset { .. }, _) if out.type_of(inst.args[1]).lane_bits() != 64 => {
                let index = out.resize(inst.args[1], 64, true);
                out.value(inst.op.clone(), &[operand, index], ty)
            }
            _ => return None,
        })
    }

    /// The low 32 bits of a value, extended to 64.
    fn extend_low_half(&mut self, out: &mut Builder, value: Value, signed: bool) -> Value {
        let low = truncate(out, value, 0);
        if self.ids.contains(&low) { self.extend_id(out, low) } else { out.resize(low, 64, signed) }
    }

    fn extend_id(&mut self, out: &mut Builder, id: Value) -> Value {
        let extended = out.value(EXTEND_ID, &[id], Type::I64);
        self.ids.extend([id, extended]);
        extended
    }
}

/// The high 32 bits of a value whose low ones are plainly zero. LLVM spells a sign extension as two shifts, and then
/// moves the first into the arithmetic before it.
fn high_half(out: &mut Builder, value: Value, depth: u32) -> Option<Value> {
    use BinaryOp::*;
    if let Some(constant) = out.function.signed_of(value) {
        return (constant as i32 == 0).then(|| out.int(Type::I32, constant >> 32));
    }
    let depth = depth.checked_sub(1)?;
    let InstData { op: Op::Binary(op, _), args, .. } = out.function.defining_inst(value)?.clone() else { return None };
    let (left, right) = match (op, out.function.signed_of(args[1])) {
        (Shl, Some(count @ 32..64)) => (truncate(out, args[0], DEPTH), out.int(Type::I32, count - 32)),
        (Shl, Some(count @ 0..32)) => (high_half(out, args[0], depth)?, out.int(Type::I32, count)),
        (Add | Sub | And | Or | Xor, _) => (high_half(out, args[0], depth)?, high_half(out, args[1], depth)?),
        (Mul, _) => match high_half(out, args[1], depth) {
            Some(high) => (truncate(out, args[0], DEPTH), high),
            None => (high_half(out, args[0], depth)?, truncate(out, args[1], DEPTH)),
        },
        _ => return None,
    };
    Some(out.binary(op, left, right))
}

/// The low 32 bits of a value, computed in 32 bits as far as `depth` allows.
pub fn truncate(out: &mut Builder, value: Value, depth: u32) -> Value {
    use BinaryOp::*;
    match out.function.defining_inst(value).filter(|_| out.type_of(value) == Type::I64).cloned() {
        Some(InstData { op: Op::Cast(op @ (CastOp::SExt | CastOp::ZExt), _), args, .. }) => {
            out.resize(args[0], 32, op == CastOp::SExt)
        }
        Some(InstData { op: Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor | Shl), _), args, .. })
            if depth > 0 && (op != Shl || matches!(out.function.signed_of(args[1]), Some(0..32))) =>
        {
            let left = truncate(out, args[0], depth - 1);
            let right = truncate(out, args[1], depth - 1);
            out.binary(op, left, right)
        }
        _ => out.resize(value, 32, true),
    }
}
