//! Shows that no iteration of a loop touches memory which another writes.

use weft_ir::{CastOp, Function, FunctionId, InstData, Op, Space, Value};

use crate::{
    pipeline::Functions,
    prepare::{
        address::split_constant,
        induction::{Certainty, DEPTH, RotatedLoop},
    },
    rewrite::{accessed, instructions},
    widen::pattern::may_alias,
};

/// The most pairs of a store and an access that are compared.
const MOST_PAIRS: usize = 1 << 14;

/// The bytes `start..end` past a pointer.
struct Span {
    base: Value,
    start: i64,
    end: i64,
    stores: bool,
}

pub fn is_independent(body: &RotatedLoop, functions: &Functions) -> bool {
    let function = body.function;
    let mut spans = Vec::new();
    for inst in body.blocks.iter().flat_map(|&block| function.insts_in(block)) {
        match (&inst.op, accessed(function, inst)) {
            (_, Some((ty, access))) if !access.volatile => {
                let (base, start) = split_constant(function, inst.args[0]);
                let end = start.saturating_add(ty.size().into());
                spans.push(Span { base, start, end, stores: inst.results.is_empty() });
            }
            (&Op::Call(callee), _) if only_computes(functions, callee) => {}
            (op, _) if op.is_pure() => {}
            _ => return false,
        }
    }
    let stores: Vec<&Span> = spans.iter().filter(|span| span.stores).collect();
    stores.len() * spans.len() <= MOST_PAIRS
        && stores.iter().all(|store| spans.iter().all(|other| stay_apart(body, store, other)))
}

/// Whether these two never meet in different iterations: both lie in one stride of a pointer that moves by a constant.
fn stay_apart(body: &RotatedLoop, a: &Span, b: &Span) -> bool {
    if a.base != b.base {
        return !may_alias(body.function, a.base, b.base);
    }
    let extent = a.end.max(b.end).abs_diff(a.start.min(b.start));
    body.step(a.base, Certainty::Proof, DEPTH).is_some_and(|stride| extent <= stride.unsigned_abs())
}

/// Whether a function touches no memory but constants and its own variables.
fn only_computes(functions: &Functions, id: FunctionId) -> bool {
    let function = &functions[id];
    let takes_pointers = function.params().iter().any(|&param| function.type_of(param).space().is_some());
    !takes_pointers && instructions(function).all(|inst| keeps_to_itself(functions, function, inst))
}

fn keeps_to_itself(functions: &Functions, function: &Function, inst: &InstData) -> bool {
    let space = || function.type_of(inst.args[0]).space();
    match inst.op {
        Op::Cast(CastOp::IntToPtr, _) => false,
        Op::Load(_) => matches!(space(), Some(Space::Private | Space::Constant)),
        Op::Store(_) | Op::Fill(_) => space() == Some(Space::Private),
        Op::Call(callee) => only_computes(functions, callee),
        ref op => op.is_pure(),
    }
}
