//! Finds the branches that the source gives no hint for, but which are seldom taken all the same.

use weft_ir::{BinaryOp, Function, Op, Predicate, Terminator, Value};

/// How deep a condition is searched.
const DEPTH: u32 = 8;
/// One word may well equal another, but so many seldom do.
const UNLIKELY_MATCHES: u32 = 2;

/// The position of the edge that is taken only when several words match their counterparts, as when a search ends.
pub fn edge(function: &Function, terminator: &Terminator) -> Option<usize> {
    let &Terminator::Branch(condition, _) = terminator else { return None };
    [true, false].into_iter().position(|outcome| matches(function, condition, outcome, DEPTH) >= UNLIKELY_MATCHES)
}

/// The pairs of words, neither a constant, that must be equal for the condition to have this outcome.
fn matches(function: &Function, condition: Value, outcome: bool, depth: u32) -> u32 {
    let Some(inst) = function.defining_inst(condition).filter(|_| depth > 0) else { return 0 };
    let both = |a: usize, b: usize| [a, b].map(|at| matches(function, inst.args[at], outcome, depth - 1)).iter().sum();
    let is_word = |&value: &Value| function.type_of(value).lane_bits() >= 32 && !function.is_constant(value);
    match (&inst.op, outcome) {
        (Op::Compare(Predicate::Eq, _), true) | (Op::Compare(Predicate::Ne, _), false) => {
            inst.args.iter().all(is_word).into()
        }
        (Op::Binary(BinaryOp::And, _), true) | (Op::Binary(BinaryOp::Or, _), false) => both(0, 1),
        (Op::Select, true) if function.bits_of(inst.args[2]) == Some(0) => both(0, 1),
        (Op::Select, false) if function.bits_of(inst.args[1]) == Some(1) => both(0, 2),
        _ => 0,
    }
}
