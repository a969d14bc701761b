//! Lets the work-items of a group wait for each other, though they share a thread or run in lock-step.
//!
//! From its first [waiting](waiting) loop on, the kernel becomes a coroutine: it is [split] at suspension points, and
//! each work-item keeps the state that it resumes in. A [scheduler] around it resumes them until all have ended.
//!
//! ```text
//! while (atomic_xchg(lock, 1));        for (state = SPIN; vote(state) != END;)
//! *count += 1;                    =>       if (state == SPIN && !atomic_xchg(lock, 1)) {
//! atomic_xchg(lock, 0);                        *count += 1; atomic_xchg(lock, 0); state = END;
//!                                          }
//! ```
//!
//! The same serves a kernel whose work-items may reach one meeting, which is a barrier or a uniform collective, in
//! different rounds of a loop. Every target reconverges them only at joins and at the tops of loops.
//!
//! NVIDIA's GPUs need both too. From sm_70 on a thread can wait for another of its warp, but the assembler still
//! reconverges a warp where it sees fit: it may wait for the whole warp just before the store that frees a lock, or
//! leave a loop that spins without a `YIELD`.

mod retry;
mod scan;
mod scheduler;
mod split;
mod waiting;

use weft_import::{Primitive, Purpose, import};
use weft_llvm::{Builder, Module, Opcode, Value};

pub use self::waiting::inline_waiting_loops;
use crate::{ControlFlow, Prepared};

/// Makes the kernel a coroutine, if it needs to be one.
pub fn convert(prepared: &mut Prepared) -> Result<(), String> {
    let waiting_loops = waiting::headers(prepared.kernel);
    let meetings = meetings_at_risk(prepared)?;
    if waiting_loops.is_empty() && meetings.is_empty() {
        return Ok(());
    }
    if !waiting_loops.is_empty() {
        prepared.waits = true;
        prepared.description.uses.barriers = true;
    }
    let module = &prepared.module;
    hoist_invariants(module, prepared.kernel);
    let coroutine = split::split(module, prepared.kernel, &waiting_loops, &meetings)?;
    scheduler::build(module, prepared.kernel, coroutine);
    module.run_passes("function(sroa,instsimplify,adce)", None)
}

/// All the meetings in loops, if work-items may miss any of them. Otherwise none.
fn meetings_at_risk<'c>(prepared: &Prepared<'c>) -> Result<Vec<Value<'c>>, String> {
    let is_meeting = |&call: &Value| matches!(Primitive::called_by(call), Some(Primitive::Barrier | Primitive::Meet));
    let mut meetings: Vec<_> = prepared.kernel.instructions().filter(is_meeting).collect();
    if !meetings.is_empty() {
        let flow = ControlFlow::of(prepared.kernel);
        meetings.retain(|&meeting| flow.loops.of(flow.block_of(meeting)).is_some());
    }
    // A kernel that cannot be imported cannot be shown to be safe.
    if meetings.is_empty() || crate::optimize::has_oversized_integers(&prepared.module) {
        return Ok(meetings);
    }
    let imported = import(&prepared.module, prepared.kernel, Purpose::Analysis)?;
    let kernel = &imported.module.functions[imported.kernel];
    let is_at_risk = weft_spmd::may_miss_reconvergence(kernel, prepared.sub_group_size)?;
    Ok(if is_at_risk { meetings } else { Vec::new() })
}

/// Moves integers and addresses that follow from ids and arguments to the entry. They would otherwise be saved across
/// suspensions, as values of which nothing is known.
fn hoist_invariants<'c>(module: &Module<'c>, kernel: Value<'c>) {
    use Opcode::*;
    let flow = ControlFlow::of(kernel);
    let entry = flow.blocks[0];
    let builder = Builder::new(module.context());
    builder.before(entry.terminator());
    for &block in &flow.cfg.order[1..] {
        for instruction in flow.block(block).instructions().collect::<Vec<_>>() {
            let is_arithmetic = matches!(
                instruction.opcode(),
                Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor)
                    | Some(LLVMTrunc | LLVMZExt | LLVMSExt | LLVMICmp | LLVMGetElementPtr | LLVMAddrSpaceCast)
            );
            let is_query = matches!(Primitive::called_by(instruction), Some(Primitive::Query(_)));
            let is_available = |operand: Value| operand.opcode().is_none() || operand.block() == entry;
            if (is_arithmetic || is_query) && instruction.operands().all(is_available) {
                builder.move_here(instruction);
            }
        }
    }
}
