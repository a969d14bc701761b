//! Finds the indices that an array's descriptor gives: a position times a stride that is read from memory.
//!
//! ```text
//! i = id * view->stride;  x = in[view->offset + i]        i most likely rises by 1, and the address by 4 bytes
//! ```
//!
//! Array libraries pass such descriptors, and most of their arrays are dense. No tier learns those strides as it does
//! integer arguments. What is found here is only ever a guess, which the kernel tests.

use cranelift_entity::SecondaryMap;
use weft_ir::{BinaryOp, Function, InstData, Op, Value};

use super::{Analysis, Schedule};
use crate::lanes::Lanes;

/// What a value follows from. Where paths meet, the later of two kinds prevails.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// It is the same across a part.
    #[default]
    Arguments,
    /// It is the same across a part too, and a loop changes it.
    Counter,
    /// It is the same across a part too, and some of it was read from memory.
    Descriptor,
    Ids,
    /// A position in a described array, with the difference between neighbouring lanes if that is dense.
    Described(i64),
    /// What each lane has read for itself.
    Data,
}

impl Origin {
    fn scaled(self, factor: i64) -> Self {
        match self {
            Self::Described(stride) => stride.checked_mul(factor).map_or(Self::Ids, Self::Described),
            other => other,
        }
    }
}

fn uniform_origin(inst: &InstData, origins: &SecondaryMap<Value, Origin>) -> Origin {
    let of_args = inst.args.iter().map(|&arg| origins[arg]).filter(|&origin| origin <= Origin::Descriptor);
    if matches!(inst.op, Op::Load(_)) { Origin::Descriptor } else { of_args.max().unwrap_or_default() }
}

/// For an instruction whose result differs within a part.
fn varying_origin(function: &Function, inst: &InstData, origins: &SecondaryMap<Value, Origin>) -> Origin {
    let arg = |index: usize| origins[inst.args[index]];
    let constant = inst.args.get(1).and_then(|&operand| function.signed_of(operand));
    let is_data = inst.args.iter().any(|&arg| origins[arg] == Origin::Data);
    let is_counted = inst.args.iter().any(|&arg| origins[arg] == Origin::Counter);
    let origin = match (&inst.op, constant) {
        _ if is_data => Origin::Data,
        // A loop that adds its counter walks along a row of each work-item's own, so the stride is that row's length.
        (Op::Offset { .. } | Op::Binary(BinaryOp::Add, _), _) if is_counted => Origin::Ids,
        (Op::Cast(..) | Op::Freeze, _) => arg(0),
        (&Op::Offset { scale, .. }, _) => arg(0).max(arg(1).scaled(scale)),
        (Op::Binary(BinaryOp::Add, _), _) => arg(0).max(arg(1)),
        (Op::Binary(BinaryOp::Mul, _), Some(factor)) => arg(0).scaled(factor),
        (Op::Binary(BinaryOp::Shl, _), Some(count @ 0..32)) => arg(0).scaled(1 << count),
        (Op::Binary(BinaryOp::Mul, _), _) if arg(0).min(arg(1)) == Origin::Descriptor => Origin::Described(1),
        (Op::Binary(..) | Op::Compare(..) | Op::Select | Op::Intrinsic(..), _) => Origin::Ids,
        _ => Origin::Data,
    };
    origin.max(Origin::Ids)
}

/// One pass in the schedule's order, so a loop's header knows only what enters the loop.
pub fn origins(
    function: &Function,
    schedule: &Schedule,
    analysis: &Analysis,
    lanes: Lanes,
) -> SecondaryMap<Value, Origin> {
    let mut origins = SecondaryMap::<Value, Origin>::new();
    let varies = |value: Value| !analysis.shape(function, value).is_uniform_in_part(lanes);
    for &block in &schedule.order {
        let is_header = schedule.entries(block).count() < schedule.cfg.predecessors[block].len();
        for &param in &function.blocks[block].params {
            let entering = if is_header { origins[param].max(Origin::Counter) } else { origins[param] };
            origins[param] = if varies(param) { entering.max(Origin::Ids) } else { entering.min(Origin::Descriptor) };
        }
        for inst in function.insts_in(block) {
            for &result in &inst.results {
                origins[result] = match varies(result) {
                    true => varying_origin(function, inst, &origins),
                    false => uniform_origin(inst, &origins),
                };
            }
        }
        let edges = function.blocks[block].terminator.edges().iter();
        for edge in edges.filter(|edge| schedule.position[edge.block] > schedule.position[block]) {
            for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
                origins[param] = origins[param].max(origins[arg]);
            }
        }
    }
    origins
}
