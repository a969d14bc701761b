//! Lets the threads of one warp wait for each other, and meet in different rounds of a loop.

use crate::import::{Tags, import};
use crate::llvm::{Builder, Opcode, Value, space};
use crate::prepare::{Prepared, Primitive, Shape, gather_waiting_loops};

/// From sm_70 on, a thread that spins lets the rest of its warp go on only where the assembler has put a `YIELD`. It
/// puts one in a loop that itself has a volatile load, but can overlook an atomic operation in an inner loop. So each
/// loop that may wait gets such a load.
pub fn yield_in_waiting_loops(Prepared { module, kernel, .. }: &Prepared) -> Result<(), String> {
    let headers = gather_waiting_loops(module, *kernel)?;
    if headers.is_empty() {
        return Ok(());
    }
    let (builder, word) = (Builder::new(module.context()), module.context().integer(32));
    let dummy = module.add_variable(word, space::LOCAL, 4);
    dummy.set_initializer(word.poison());
    for header in headers {
        let first = header.instructions().find(|instruction| instruction.opcode() != Some(Opcode::LLVMPHI));
        builder.before(first.expect("a block has a terminator"));
        builder.load(word, dummy, 4).with_volatile(true);
    }
    Ok(())
}

/// Before sm_70 no thread can wait for another of its warp, so they must come to a barrier or a collective together.
/// `portable` prepares the kernel again without NVIDIA's instructions, which the analysis does not know.
pub fn meet_across_rounds<'c>(
    prepared: &Prepared<'c>,
    portable: impl FnOnce() -> Result<Prepared<'c>, String>,
) -> Result<(), String> {
    let shape = Shape::of(prepared.kernel);
    let is_meeting = |&call: &Value| matches!(Primitive::called_by(call), Some(Primitive::Barrier | Primitive::Meet));
    let may_be_skipped = |meeting: Value<'c>| {
        let block = shape.ids[&meeting.block()];
        shape.loops.around(block).any(|id| !shape.runs_each_round(id, block))
    };
    if !prepared.kernel.instructions().filter(is_meeting).any(may_be_skipped) {
        return Ok(());
    }
    let imported = import(&portable()?, Tags::Later)?;
    if weft_spmd::may_miss_a_meeting(&imported.module.functions[imported.kernel], prepared.sub_group_size)? {
        prepared.schedule_meetings()?;
    }
    Ok(())
}
