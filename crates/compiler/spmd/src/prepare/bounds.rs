//! Makes the strides of the offsets that checked code tests show, as [`super::address`] does for addresses.
//!
//! An `int` index that wraps between two lanes is so large that its offset is outside every small object, whether it
//! wraps or not. So the test may take it not to. An unsigned index is taken as signed, and is tested for that as well.
//!
//! ```text
//! any_lane (uge (shl (sext i), 2), size)    =>    any_lane (uge (shl (extend_offset i), 2), size)
//! ```

use weft_ir::{BinaryOp, Builder, CastOp, Flags, Function, Op, Predicate, Type, Value};

use super::simplify::DEPTH;
use crate::{
    analysis::{EXTEND_OFFSET, extends_without_wrap},
    rewrite::{instructions, one, rewrite},
};

/// All the function's objects must be small.
pub fn narrow_tests(function: &mut Function) {
    if !instructions(function).any(|inst| inst.op == Op::AnyLane) {
        return;
    }
    rewrite(function, |out, inst| {
        if inst.op != Op::AnyLane {
            return None;
        }
        let mut failures = Vec::new();
        add_failures(out, inst.args[0], &mut failures);
        let any = failures.into_iter().reduce(|any, failure| out.binary(BinaryOp::Or, any, failure))?;
        one(out.value(Op::AnyLane, &[any], Type::BOOL))
    });
}

/// Adds conditions of which one holds wherever this one does.
fn add_failures(out: &mut Builder, condition: Value, failures: &mut Vec<Value>) {
    let Some(inst) = out.function.defining_inst(condition).cloned() else { return failures.push(condition) };
    match inst.op {
        Op::Binary(BinaryOp::Or, _) => inst.args.iter().for_each(|&arg| add_failures(out, arg, failures)),
        Op::Compare(predicate, _) if out.type_of(inst.args[0]) == Type::I64 => {
            let left = without_wrap(out, inst.args[0], DEPTH, failures);
            let right = without_wrap(out, inst.args[1], DEPTH, failures);
            failures.push(out.compare(predicate, left, right));
        }
        _ => failures.push(condition),
    }
}

fn without_wrap(out: &mut Builder, value: Value, depth: u32, failures: &mut Vec<Value>) -> Value {
    use BinaryOp::*;
    let Some(inst) = out.function.defining_inst(value).filter(|_| depth > 0).cloned() else { return value };
    match inst.op {
        _ if extends_without_wrap(&inst.op) => value,
        Op::Cast(op @ (CastOp::SExt | CastOp::ZExt), flags) if out.type_of(inst.args[0]) == Type::I32 => {
            if op == CastOp::ZExt && !flags.has(Flags::NON_NEGATIVE) {
                failures.push(out.compare_immediate(Predicate::Slt, inst.args[0], 0));
            }
            out.value(EXTEND_OFFSET, &inst.args, Type::I64)
        }
        Op::Binary(op @ (Add | Sub | Mul | Shl), _) => {
            let left = without_wrap(out, inst.args[0], depth - 1, failures);
            let right = without_wrap(out, inst.args[1], depth - 1, failures);
            out.binary(op, left, right)
        }
        _ => value,
    }
}
