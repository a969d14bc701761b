//! Hides some operands from drivers whose optimiser makes of them what their code generator gets wrong.
//!
//! Mesa 26.2's panvk peels a loop whose first round it can compute, and then crashes on a Mali-G610 if that has left a φ of
//! 64 bits. These are the faults of NVIDIA's driver (580):
//!
//! | The optimiser turns | Into | Which then |
//! |---|---|---|
//! | `(x & 1) * y` | A choice by `x`, cut from 64 bits to one | Is taken where `x` is even too |
//! | An `or` that exchanges the two bytes of a short | An intrinsic | Leaves its result undefined |
//! | A test whether a product overflows, or a comparison that gives -1, 0 or 1 | An intrinsic | Fails to compile |
//! | A mask that clears, sets or flips the sign in a float's bits | Arithmetic, it seems | Flushes a subnormal number |

use weft_abi::vulkan::Field;
use weft_ir::BinaryOp::{AShr, Add, And, LShr, Mul, Or, SDiv, Shl, Sub, UDiv, URem, Xor};
use weft_ir::{CastOp, Flags, Op, Type, Value, Values};

use super::function::Lowerer;

/// The masks, shifts and casts through which a value is followed.
const DEPTH: usize = 8;

impl Lowerer<'_, '_> {
    /// The same value, of which the driver knows nothing.
    pub(super) fn make_opaque(&mut self, value: Value) -> Value {
        let dimensions = self.field(Field::Dimensions);
        let zero = self.builder.immediate(LShr, dimensions, 16);
        let zero = self.builder.resize(zero, self.bits_in(value), false);
        self.builder.binary(Xor, value, zero)
    }

    /// The same value, for a block's parameter.
    pub(super) fn avoid_peeling(&mut self, value: Value) -> Value {
        let is_constant_long = self.builder.function.is_constant(value) && self.builder.type_of(value) == Type::I64;
        if self.features.mispeels_longs && is_constant_long { self.make_opaque(value) } else { value }
    }

    /// Whether it chooses between two of the integers -1, 0 and 1, as an extended `bool` does.
    fn is_choice_of_signs(&self, value: Value) -> bool {
        let function = &self.builder.function;
        let is_sign = |&arm: &Value| function.type_of(arm).is_int() && matches!(function.signed_of(arm), Some(-1..=1));
        function.defining_inst(value).is_some_and(|inst| inst.op == Op::Select && inst.args[1..].iter().all(is_sign))
    }

    /// The bits by which constant shifts have moved a value up.
    fn displacement(&self, mut value: Value) -> i64 {
        let function = &self.builder.function;
        let mut total = 0;
        for _ in 0..DEPTH {
            let Some(inst) = function.defining_inst(value) else { break };
            total += match (&inst.op, inst.args.get(1).and_then(|&amount| function.signed_of(amount))) {
                (Op::Binary(Shl, _), Some(amount)) => amount,
                (Op::Binary(LShr | AShr, _), Some(amount)) => -amount,
                (Op::Binary(And, _), Some(_)) | (Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt, _), _) => 0,
                _ => break,
            };
            value = inst.args[0];
        }
        total
    }

    fn may_swap_bytes(&self, a: Value, b: Value) -> bool {
        matches!([a, b].map(|value| self.displacement(value)), [8, -8] | [-8, 8])
    }

    /// `a | b`, for pieces that lowering itself has shifted.
    pub(super) fn join(&mut self, a: Value, b: Value) -> Value {
        let a = if self.features.misfolds_idioms && self.may_swap_bytes(a, b) { self.make_opaque(a) } else { a };
        self.builder.binary(Or, a, b)
    }

    /// An integer operation that gives the same as this one, and its operands.
    pub(super) fn avoid_errata(&mut self, op: &Op, args: &[Value]) -> (Op, Values) {
        let mut args = Values::from_slice(args);
        if !self.features.misfolds_idioms || self.builder.type_of(args[args.len() - 1]).is_bool() {
            return (op.clone(), args);
        }
        let function = &self.builder.function;
        let is = |value, wanted| function.bits_of(value) == Some(wanted);
        let product = |value| function.defining_inst(value).filter(|inst| matches!(inst.op, Op::Binary(Mul, _)));
        let is_widened = |&value: &Value| {
            function
                .defining_inst(value)
                .is_some_and(|inst| matches!(inst.op, Op::Cast(CastOp::ZExt | CastOp::SExt, _)))
        };
        let is_bits_of_float = |value| {
            let cast = function.defining_inst(value).filter(|inst| matches!(inst.op, Op::Cast(CastOp::Bitcast, _)));
            cast.is_some_and(|cast| function.type_of(cast.args[0]) == Type::F32)
        };
        let hidden = match op {
            Op::Binary(And, _) if is_bits_of_float(args[0]) && is(args[1], 0x7fff_ffff) => Some(1),
            Op::Binary(Or | Xor, _) if is_bits_of_float(args[0]) && is(args[1], 0x8000_0000) => Some(1),
            Op::Binary(URem, _) if is(args[1], 2) => {
                args[1] = self.builder.int(self.builder.type_of(args[0]), 1);
                return self.avoid_errata(&Op::Binary(And, Flags::NONE), &args);
            }
            Op::Binary(Or | Xor | Add, _) if self.may_swap_bytes(args[0], args[1]) => Some(0),
            Op::Binary(Add | Sub, _) => {
                (self.is_choice_of_signs(args[1]) && (is(args[0], 0) || self.is_choice_of_signs(args[0]))).then_some(1)
            }
            Op::Select if args[1..].iter().any(|&arm| function.is_constant(arm)) => {
                (1..3).find(|&arm| self.is_choice_of_signs(args[arm]))
            }
            Op::Binary(And, _) => args.iter().position(|&value| is(value, 1)),
            Op::Binary(UDiv | SDiv, _) if !function.is_constant(args[1]) => {
                (product(args[0]).is_some() || self.builder.is_ones(args[0])).then_some(0)
            }
            Op::Compare(..) => {
                args.iter().position(|&arg| product(arg).is_some_and(|mul| mul.args.iter().all(is_widened)))
            }
            _ => None,
        };
        if let Some(at) = hidden {
            args[at] = self.make_opaque(args[at]);
        }
        (op.clone(), args)
    }
}
