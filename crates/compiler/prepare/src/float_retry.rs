//! Makes one atomic addition of the loop that programs write in its place, since OpenCL C long had none for floats.
//!
//! ```text
//! do { old = found; found = cmpxchg(p, old, old + x); } while (found != old);    =>    old = atomic fadd p, x
//! ```
//!
//! The loop's lanes would all try at once, and those that share an address would go round once for each of them.

use weft_llvm::{AtomicOperation, Builder, Opcode, Value};
use weft_optimizations::Optimization;

use crate::{
    Prepared,
    exchange::{Attempt, OLD_VALUE, SUCCESS, incoming_from, is_pure, without_casts},
};

/// What a loop of one block adds, if that is all that it does.
fn addend<'c>(round: Attempt<'c>) -> Option<Value<'c>> {
    let is_outside = |value: Value<'c>| value.opcode().is_none() || value.block() != round.block;
    let address = round.exchange.operand(0);
    let expected = round.expected();
    if round.on_failure != round.block || !is_outside(address) || is_outside(expected) {
        return None;
    }
    let is_latest = match expected.opcode()? {
        Opcode::LLVMPHI => round.yields(incoming_from(expected, round.block)?),
        Opcode::LLVMLoad => expected.operand(0) == address,
        _ => false,
    };
    let sum = without_casts(round.exchange.operand(2));
    let is_sum = sum.is(Opcode::LLVMFAdd)
        && sum.type_of().lanes().is_none()
        && matches!(round.exchange.operand(2).type_of().bits(), Some(32 | 64));
    if !is_latest || !is_sum || !round.before_exchange().all(|it| it == expected || is_pure(it)) {
        return None;
    }
    let side = (0..2).find(|&side| without_casts(sum.operand(side)) == expected)?;
    Some(sum.operand(1 - side)).filter(|&addend| is_outside(addend))
}

pub fn make_additions(Prepared { module, .. }: &mut Prepared) -> Result<(), String> {
    let exchanges = module.instructions().filter(|it| it.is(Opcode::LLVMAtomicCmpXchg));
    let rounds: Vec<_> =
        exchanges.filter_map(|it| Attempt::ending(it.block()).filter(|at| at.exchange == it)).collect();
    let builder = Builder::new(module.context());
    let truth = |is_true: bool| module.context().integer(1).constant(is_true.into());
    let mut has_changed = false;
    for round in rounds {
        let Some(addend) = addend(round).filter(|_| Optimization::FloatRetries.fires()) else { continue };
        let Attempt { block, exchange, succeeds_if, .. } = round;
        let expected = round.expected();
        builder.before(block.instructions().find(|it| !it.is(Opcode::LLVMPHI)).unwrap_or(exchange));
        let old =
            builder.atomic(AtomicOperation::LLVMAtomicRMWBinOpFAdd, exchange.operand(0), addend, exchange.ordering());
        let old_as = |of| builder.cast(Opcode::LLVMBitCast, old, of);
        // What is left of the round finds that it expected the right value.
        let result = builder.insert_field(exchange.type_of().zero(), old_as(exchange.operand(1).type_of()), OLD_VALUE);
        let result = builder.insert_field(result, truth(true), SUCCESS);
        expected.replace_with(old_as(expected.type_of()));
        exchange.replace_with(result);
        block.terminator().set_operand(0, truth(succeeds_if));
        has_changed = true;
    }
    if has_changed { module.run_passes("function(simplifycfg,early-cse,adce)", None) } else { Ok(()) }
}
