//! Lets the threads of a warp meet at a barrier or a collective that they reach in different rounds of a loop.
//!
//! Before sm_70 no thread can wait for another of its warp. From then on one can, but NVIDIA's assembler still brings a
//! warp together where it sees fit: it may wait for the whole warp just before the store that frees a lock, or leave a
//! loop that spins without a `YIELD`. So work-items take turns as they do on a CPU, here and in every loop that waits.

use weft_import::{Tags, import};
use weft_llvm::Value;
use weft_prepare::{Prepared, Primitive, Shape};

/// `portable` prepares the kernel again without NVIDIA's instructions, which the analysis does not know.
pub fn schedule<'c>(
    prepared: &Prepared<'c>,
    portable: impl FnOnce() -> Result<Prepared<'c>, String>,
) -> Result<(), String> {
    let shape = Shape::of(prepared.kernel);
    let is_meeting = |&call: &Value| matches!(Primitive::called_by(call), Some(Primitive::Barrier | Primitive::Meet));
    let is_in_loop = |meeting: Value<'c>| shape.loops.of(shape.ids[&meeting.block()]).is_some();
    if !prepared.kernel.instructions().filter(is_meeting).any(is_in_loop) {
        return Ok(());
    }
    let is_portable = !prepared.module.functions().any(|function| function.name().starts_with("llvm.nvvm."));
    let imported = if is_portable { import(prepared, Tags::Later)? } else { import(&portable()?, Tags::Later)? };
    if weft_spmd::may_miss_a_meeting(&imported.module.functions[imported.kernel], prepared.sub_group_size)? {
        prepared.schedule_meetings()?;
    }
    Ok(())
}
