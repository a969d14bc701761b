//! Hides some operands from NVIDIA's driver (580), whose optimiser makes of them what its code generator gets wrong.
//!
//! | The optimiser turns | Into | Which then |
//! |---|---|---|
//! | `(x & 1) * y` | A choice by `x`, cut from 64 bits to one | Is taken where `x` is even too |
//! | A test whether a product overflows, or a comparison that gives -1, 0 or 1 | An intrinsic | Fails to compile |

use weft_abi::vulkan::Field;
use weft_ir::BinaryOp::{Add, And, LShr, Mul, SDiv, Sub, UDiv, URem, Xor};
use weft_ir::{CastOp, Flags, Op, Value, Values};

use super::function::Lowerer;

impl Lowerer<'_, '_> {
    /// The same value, of which the driver knows nothing.
    pub(super) fn make_opaque(&mut self, value: Value) -> Value {
        let dimensions = self.field(Field::Dimensions);
        let zero = self.builder.immediate(LShr, dimensions, 16);
        let zero = self.builder.resize(zero, self.bits_in(value), false);
        self.builder.binary(Xor, value, zero)
    }

    /// Whether it chooses between two of the integers -1, 0 and 1, as an extended `bool` does.
    fn is_choice_of_signs(&self, value: Value) -> bool {
        let function = &self.builder.function;
        let is_sign = |&arm: &Value| function.type_of(arm).is_int() && matches!(function.signed_of(arm), Some(-1..=1));
        function.defining_inst(value).is_some_and(|inst| inst.op == Op::Select && inst.args[1..].iter().all(is_sign))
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
        let hidden = match op {
            Op::Binary(URem, _) if is(args[1], 2) => {
                args[1] = self.builder.int(self.builder.type_of(args[0]), 1);
                return self.avoid_errata(&Op::Binary(And, Flags::NONE), &args);
            }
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
