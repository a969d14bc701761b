//! Recognises the reads of a scan, which moves on in each round and so waits for nothing.
//!
//! ```c
//! while (volatile_table[at] < wanted) at++;
//! ```

use weft_ir::{Flags, cfg::Loop};
use weft_llvm::{Opcode, Value};

use crate::ControlFlow;

/// How deep an address is searched.
const DEPTH: u32 = 8;
/// A counter of 32 bits with no larger step passes the end of any array before it comes round.
const LARGEST_STEP: u128 = 256;

/// Whether it is a load whose address moves the same way in each round of the loop.
pub fn moves_on(flow: &ControlFlow, id: Loop, read: Value) -> bool {
    read.is(Opcode::LLVMLoad) && follows_counter(flow, id, read.operand(0), DEPTH)
}

fn follows_counter(flow: &ControlFlow, id: Loop, value: Value, depth: u32) -> bool {
    use Opcode::*;
    match value.opcode().filter(|_| depth > 0 && flow.is_inside(id, value)) {
        Some(LLVMPHI) => flow.block_of(value) == flow.header(id) && is_counter(flow, id, value),
        Some(LLVMOr) if !value.flags().has(Flags::DISJOINT) => false,
        Some(LLVMSExt | LLVMZExt | LLVMAdd | LLVMOr | LLVMGetElementPtr) => {
            let mut changing = value.operands().filter(|&operand| flow.is_inside(id, operand));
            changing.next().is_some_and(|only| changing.next().is_none() && follows_counter(flow, id, only, depth - 1))
        }
        _ => false,
    }
}

fn is_counter(flow: &ControlFlow, id: Loop, phi: Value) -> bool {
    let mut latches = phi.incoming().filter(|&(_, from)| flow.loops.contains(id, flow.id(from)));
    let (Some((next, _)), None) = (latches.next(), latches.next()) else { return false };
    let Some(bits) = phi.type_of().bits().filter(|bits| (32..=64).contains(bits)) else { return false };
    let step =
        Some(next).filter(|it| it.is(Opcode::LLVMAdd) && it.operand(0) == phi).and_then(|it| it.operand(1).as_bits());
    step.is_some_and(|step| (1..=LARGEST_STEP).contains(&step.min((1 << bits) - step)))
}
