//! Lets the sub-groups of a group wait for each other on atomics, though they may share one thread.
//!
//! The kernel is cut into pieces, and each work-item keeps the number of its next piece. A sub-group runs its lowest
//! piece, which brings its work-items together again after a branch, until it reaches a barrier or goes round a loop
//! that polls. Then the group meets, and lets all that only gave way go on, or else opens the barrier.

use rustc_hash::FxHashMap;

use super::Primitive;
use super::shape::Shape;
use crate::llvm::{AtomicOperation, AtomicOrdering, Block, Builder, IntPredicate, Module, Opcode, Value};

/// What a sub-group does before a piece. It is the low two bits of the piece's number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Gather,
    GiveWay,
    Barrier,
    End,
}

/// Whether its result could be what a loop waits for. Counters and lock-free retries end without anyone's help.
fn polls(instruction: Value) -> bool {
    let polls = match instruction.opcode() {
        Some(Opcode::LLVMLoad) => instruction.ordering() != AtomicOrdering::LLVMAtomicOrderingNotAtomic,
        Some(Opcode::LLVMAtomicCmpXchg) => instruction.operand(1).is_constant(),
        Some(Opcode::LLVMAtomicRMW) => {
            use AtomicOperation::{LLVMAtomicRMWBinOpOr, LLVMAtomicRMWBinOpXchg};
            matches!(instruction.atomic_operation(), LLVMAtomicRMWBinOpXchg | LLVMAtomicRMWBinOpOr)
                || instruction.operand(1).as_integer() == Some(0)
        }
        _ => false,
    };
    polls && instruction.users().next().is_some()
}

fn stop_before(instruction: Value) -> Option<Stop> {
    match Primitive::named(&instruction.callee()?.name())? {
        Primitive::Barrier => Some(Stop::Barrier),
        Primitive::SubGroup(_) => Some(Stop::Gather),
        _ => None,
    }
}

pub fn may_wait(kernel: Value) -> bool {
    let polling: Vec<_> = kernel.instructions().filter(|&instruction| polls(instruction)).collect();
    !polling.is_empty() && {
        let shape = Shape::of(kernel);
        !shape.loops.reducible || polling.iter().any(|poll| shape.loops.of(shape.ids[&poll.block()]).is_some())
    }
}

/// The blocks that start pieces, with their numbers. Numbers rise along every edge but a loop's back edge, and a loop's
/// are consecutive, so that work-items which have left it wait for the rest.
fn pieces<'c>(shape: &Shape<'c>) -> Vec<(Block<'c>, u64)> {
    let mut stops = FxHashMap::default();
    let mut add = |block, stop: Stop| {
        let known = stops.entry(block).or_insert(stop);
        *known = stop.max(*known);
    };
    shape.blocks[0].successors().for_each(|first| add(shape.ids[&first], Stop::Gather));
    for &block in &shape.blocks {
        let (id, stop) = (shape.ids[&block], block.instructions().find_map(stop_before));
        stop.inspect(|&stop| add(id, stop));
        let at_latches =
            if block.instructions().any(polls) { Some(Stop::GiveWay) } else { stop.and(Some(Stop::Gather)) };
        for around in shape.loops.around(id) {
            for &latch in &shape.loops.loops[around].latches {
                at_latches.inspect(|&stop| add(latch, stop));
            }
        }
    }
    let mut stops: Vec<_> = stops.into_iter().collect();
    stops.sort_by_cached_key(|&(block, _)| {
        let headers = shape.loops.around(block).map(|around| shape.loops.loops[around].header);
        let inside_out: Vec<_> = [block].into_iter().chain(headers).map(|block| shape.cfg.position(block)).collect();
        inside_out.into_iter().rev().collect::<Vec<_>>()
    });
    let number = |((id, stop), index): ((weft_ir::Block, _), u64)| {
        (shape.blocks[id.as_u32() as usize], index << 2 | stop as u64)
    };
    stops.into_iter().zip(0..).map(number).collect()
}

/// The kernel then calls built-ins again, and keeps its values in private variables.
pub fn take_turns<'c>(module: &Module<'c>, kernel: Value<'c>) -> Result<(), String> {
    module.run_passes("function(lower-switch,fix-irreducible,loop-simplify)", None)?;
    let stops: Vec<_> = kernel.instructions().filter(|&instruction| stop_before(instruction).is_some()).collect();
    stops.iter().for_each(|stop| stop.split_block());
    module.run_passes("function(reg2mem)", None)?;
    let shape = Shape::of(kernel);
    let pieces = pieces(&shape);
    stops.into_iter().filter(|&stop| stop_before(stop) == Some(Stop::Barrier)).for_each(Value::erase);

    let (builder, word) = (Builder::new(module.context()), module.context().integer(32));
    builder.at_entry(kernel);
    let state = builder.allocate(word, 4);
    let [meet, admit, turn, dispatch, after, end] = [(); 6].map(|()| builder.add_block(kernel));
    for (index, &block) in shape.blocks.iter().enumerate() {
        let suspend = |number| {
            builder.store(state, word.constant(number), 4);
            builder.jump(if index == 0 { meet } else { after });
        };
        if block.terminator().opcode() == Some(Opcode::LLVMRet) {
            block.terminator().erase();
            builder.at_end(block);
            suspend(u32::MAX.into());
            continue;
        }
        for (next, edge) in block.successors().zip(0..) {
            if let Some(&(_, number)) = pieces.iter().find(|piece| piece.0 == next) {
                builder.at_end(builder.add_block(kernel));
                block.set_successor(edge, builder.block());
                suspend(number);
            }
        }
    }

    let least = |symbol, value| builder.call(module.declare_function(symbol, word.function(&[word])), &[value]);
    let own = || builder.load(word, state, 4);
    let lowest = || least("_Z20sub_group_reduce_minj", own());
    let next_stop = || builder.binary(Opcode::LLVMAnd, lowest(), word.constant(3));
    let on_equal =
        |a, b, then, otherwise| builder.branch(builder.compare(IntPredicate::LLVMIntEQ, a, b), then, otherwise);
    builder.at_end(meet);
    let stop = next_stop();
    let weakest = least("_Z21work_group_reduce_minj", stop);
    on_equal(weakest, word.constant(Stop::End as u64), end, admit);
    builder.at_end(admit);
    on_equal(stop, weakest, turn, meet);
    builder.at_end(turn);
    on_equal(own(), lowest(), dispatch, after);
    builder.at_end(dispatch);
    builder.switch(own(), &pieces.iter().map(|&(block, number)| (number, block)).collect::<Vec<_>>(), after);
    builder.at_end(after);
    on_equal(next_stop(), word.constant(Stop::Gather as u64), turn, meet);
    builder.at_end(end);
    builder.leave(None);
    Ok(())
}
