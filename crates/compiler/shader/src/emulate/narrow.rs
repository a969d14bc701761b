//! Integers of 8 or 16 bits on a GPU that lacks them. Each is held zero-extended in 32.
//!
//! ```text
//! x: i8 = add a, b    =>    x: i32 = and (add a, b), 255
//! x: i8 = load p      =>    x: i32 = zext (load p)
//! ```
//!
//! The narrow type remains only where memory is accessed, which lowering does only if the GPU can.

use weft_abi::vulkan::Features;
use weft_ir::BinaryOp::*;
use weft_ir::{Builder, CastOp, Flags, Intrinsic, Op, Type, Value, Values};

use super::{Emulation, Operation};
use crate::{Translation, pair};

const TWO_HALVES: Type = Type::F16.with_lanes(2);

pub fn widen(translation: &mut Translation) {
    super::apply(&Narrow(translation.request.features), translation.module.to_mut());
}

struct Narrow<'a>(&'a Features);

impl Narrow<'_> {
    fn lacks(&self, ty: Type) -> bool {
        ty == Type::I8 && !self.0.int8 || ty == Type::I16 && !self.0.int16
    }

    /// What holds a value of type `ty`, with its sign in all the upper bits.
    fn sign_extend(&self, builder: &mut Builder, value: Value, ty: Type) -> Value {
        if !self.lacks(ty) {
            return value;
        }
        let unused = 32 - ty.lane_bits();
        if let Some(known) = builder.function.bits_of(value) {
            return builder.int(Type::I32, ((known as i32) << unused >> unused).into());
        }
        let top = builder.immediate(Shl, value, unused.into());
        builder.immediate(AShr, top, unused.into())
    }

    /// The result may have more bits than it needs.
    fn compute(&self, builder: &mut Builder, op: &Op, args: &[Value], to: Type) -> Value {
        let (held, _) = self.parts(to);
        match *op {
            Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt), _) => {
                builder.resize(args[0], held.lane_bits(), op == CastOp::SExt)
            }
            Op::Cast(CastOp::Bitcast, _) if to == Type::F16 => {
                let both = builder.value(op.clone(), args, TWO_HALVES);
                builder.extract(both, 0)
            }
            Op::Cast(CastOp::Bitcast, _) => {
                let both = builder.build_vector(&[args[0]; 2]);
                builder.value(op.clone(), &[both], held)
            }
            _ => builder.value(op.clone(), args, held),
        }
    }
}

fn reads_signs(op: &Op) -> bool {
    match *op {
        Op::Binary(op, _) => matches!(op, SDiv | SRem | AShr),
        Op::Compare(predicate, _) => pair::unsigned(predicate) != predicate,
        Op::Cast(op, _) => matches!(op, CastOp::SExt | CastOp::SiToFp),
        Op::Intrinsic(op, _) => matches!(op, Intrinsic::Abs | Intrinsic::SMin | Intrinsic::SMax),
        _ => false,
    }
}

fn leaves_upper_bits_clear(op: &Op) -> bool {
    matches!(op, Op::Binary(And | Or | Xor | LShr | UDiv | URem, _) | Op::Cast(CastOp::ZExt, _))
}

impl Emulation for Narrow<'_> {
    fn parts(&self, ty: Type) -> (Type, u32) {
        (if self.lacks(ty) { Type::I32 } else { ty }, 1)
    }

    fn rewrite(&self, builder: &mut Builder, Operation { inst, args, from, to }: &Operation) -> Option<Values> {
        if !from.iter().chain(to).any(|&ty| self.lacks(ty)) {
            return None;
        }
        let op = &inst.op;
        let mut args: Values = args.iter().map(|parts| parts[0]).collect();
        let result = match op {
            Op::Store(_) => {
                // Not folded, since such a GPU has no narrow constants either.
                args[1] = builder.value(Op::Cast(CastOp::Trunc, Flags::NONE), &args[1..], from[1]);
                return Some(builder.emit(op.clone(), &args, &[]));
            }
            Op::Load(_) => {
                let loaded = builder.value(op.clone(), &args, (*to)?);
                builder.resize(loaded, 32, false)
            }
            Op::Binary(..) | Op::Compare(..) | Op::Cast(..) | Op::Intrinsic(..) => {
                let to = (*to)?;
                if reads_signs(op) {
                    args.iter_mut().for_each(|arg| *arg = self.sign_extend(builder, *arg, from[0]));
                }
                let result = self.compute(builder, op, &args, to);
                if self.lacks(to) && !leaves_upper_bits_clear(op) {
                    builder.immediate(And, result, (1 << to.lane_bits()) - 1)
                } else {
                    result
                }
            }
            _ => return None,
        };
        Some(Values::from_elem(result, 1))
    }
}
