//! Recognises lock-free retries, which end without anyone's help.
//!
//! ```c
//! do { seen = found; found = atomic_cmpxchg(p, seen, f(seen)); } while (found != seen);
//! ```
//!
//! Such a loop goes round only if its exchange fails, and expects what it has just read. So each failure is another
//! work-item's success. A lock differs in that it expects a value of its own choosing.

use weft_ir::cfg::Loop;
use weft_llvm::{AtomicOperation, IntPredicate, Opcode, RealPredicate, Value};

use crate::{
    ControlFlow,
    exchange::{OLD_VALUE, SUCCESS, exchange_of, without_casts},
};

/// How deep a condition is searched.
const DEPTH: u32 = 6;

pub fn is_lock_free(flow: &ControlFlow, id: Loop) -> bool {
    flow.exiting_blocks(id).filter(|&block| flow.runs_each_round(id, block)).any(|block| {
        let block = flow.block(block);
        let branch = block.terminator();
        let stays_if = block.successors().next().is_some_and(|first| flow.loops.contains(id, flow.id(first)));
        branch.is(Opcode::LLVMBr)
            && failed_exchange(branch.operand(0), stays_if, DEPTH)
                .is_some_and(|exchange| flow.is_inside(id, exchange) && expects_latest(flow, id, exchange))
    })
}

/// A compare-and-exchange that must have failed if the condition has this outcome.
fn failed_exchange(condition: Value, outcome: bool, depth: u32) -> Option<Value> {
    let depth = depth.checked_sub(1)?;
    let operand = |index| failed_exchange(condition.operand(index), outcome, depth);
    let is_true = |index| condition.operand(index).as_integer() == Some(1);
    match (condition.opcode()?, outcome) {
        (Opcode::LLVMExtractValue, false) => exchange_of(condition, SUCCESS),
        (Opcode::LLVMXor, _) if is_true(1) => failed_exchange(condition.operand(0), !outcome, depth),
        (Opcode::LLVMAnd, true) | (Opcode::LLVMOr, false) => operand(0).or_else(|| operand(1)),
        (Opcode::LLVMSelect, true) if condition.operand(2).is_zero() => operand(0).or_else(|| operand(1)),
        (Opcode::LLVMSelect, false) if is_true(1) => operand(0).or_else(|| operand(2)),
        _ if says_unequal(condition, outcome) => (0..2).find_map(|side| {
            let exchange = exchange_of(condition.operand(side), OLD_VALUE)?;
            (without_casts(condition.operand(1 - side)) == without_casts(exchange.operand(1))).then_some(exchange)
        }),
        _ => None,
    }
}

/// Whether a comparison with this outcome says that its operands differ.
fn says_unequal(condition: Value, outcome: bool) -> bool {
    let integers = if outcome { IntPredicate::LLVMIntNE } else { IntPredicate::LLVMIntEQ };
    let floats = if outcome { RealPredicate::LLVMRealUNE } else { RealPredicate::LLVMRealOEQ };
    match condition.opcode() {
        Some(Opcode::LLVMICmp) => condition.integer_predicate() == integers,
        Some(Opcode::LLVMFCmp) => condition.float_predicate() == floats,
        _ => false,
    }
}

/// OpenCL 1.x has no atomic load, so programs add 0.
fn only_reads(value: Value) -> bool {
    use AtomicOperation::{LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpOr};
    match value.opcode() {
        Some(Opcode::LLVMAtomicRMW) => {
            matches!(value.atomic_operation(), LLVMAtomicRMWBinOpAdd | LLVMAtomicRMWBinOpOr)
                && value.operand(1).is_zero()
        }
        opcode => opcode == Some(Opcode::LLVMLoad),
    }
}

/// Whether the expected value was read from the same address in this round or the last.
fn expects_latest<'c>(flow: &ControlFlow<'c>, id: Loop, exchange: Value<'c>) -> bool {
    let address = without_casts(exchange.operand(0));
    let expected = without_casts(exchange.operand(1));
    let is_reload =
        |value: Value<'c>| only_reads(value) && flow.is_inside(id, value) && without_casts(value.operand(0)) == address;
    let is_carried =
        expected.is(Opcode::LLVMPHI) && flow.block_of(expected) == flow.header(id) && !flow.is_inside(id, address);
    if !is_carried {
        return is_reload(expected);
    }
    let mut from_last_round = expected.incoming().filter(|(_, from)| flow.loops.contains(id, flow.id(*from)));
    from_last_round.all(|(value, _)| exchange_of(value, OLD_VALUE) == Some(exchange) || is_reload(without_casts(value)))
}
