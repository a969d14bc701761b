//! Thread coarsening: lets a block run several groups, one after another.
//!
//! A short kernel has too few bytes in flight to fill the memory system, and the GPU starts only one or two blocks in a
//! nanosecond. Running several is sound if:
//! - they share no sub-group or inline PTX, and a barrier between them keeps their uses of local memory apart;
//! - each work-item passes every barrier, so that none meets another group's;
//! - none can wait for another group, which takes a loop;
//! - the groups along x of each grid are a multiple of the result. The host keeps to that.

use rustc_hash::FxHashSet;
use weft_import::Primitive;
use weft_llvm::{ControlFlow, Opcode, Value, space};
use weft_optimizations::Optimization;
use weft_program::ArgumentKind;

use crate::GpuKernel;

/// A body of more instructions than this keeps the memory system busy by itself.
const SHORT_BODY: usize = 80;
/// One that waits at barriers, or for the description of an image, does so only if it is longer.
const SHORT_WITH_WAITS: usize = 200;

pub fn groups_per_block(GpuKernel { module, function: body, description, variant }: GpuKernel) -> u32 {
    let uses = description.uses;
    let has_images = description.arguments.iter().any(|argument| matches!(argument.kind, ArgumentKind::Image(..)));
    let limit = if uses.barriers || has_images { SHORT_WITH_WAITS } else { SHORT_BODY };
    let is_short = body.instructions().count() <= limit && !module.functions().any(may_loop);
    let is_alone = !uses.sub_groups && !uses.assembly;
    let is_suitable = is_alone && is_short && variant.regular && (variant.separate_buffers || has_images);
    let wanted = variant.width.unwrap_or(1);
    let optimization = if uses.barriers { Optimization::GroupsWithBarriers } else { Optimization::GroupsPerBlock };
    if wanted > 1 && is_suitable && passes_every_barrier(body) && optimization.fires() { wanted } else { 1 }
}

pub fn has_local_memory(GpuKernel { module, description, .. }: GpuKernel) -> bool {
    description.arguments.iter().any(|argument| argument.kind == ArgumentKind::Local)
        || module.variables().any(|variable| variable.type_of().space() == Some(space::LOCAL))
}

/// Programs let work-items return before a barrier, which a GPU forgives only once their threads have ended.
fn passes_every_barrier(body: Value) -> bool {
    let flow = ControlFlow::of(body);
    let blocks_with = |is_wanted: fn(Value) -> bool| -> Vec<_> {
        body.instructions().filter(|&it| is_wanted(it)).map(|it| flow.block_of(it)).collect()
    };
    let barriers = blocks_with(|it| Primitive::Barrier.is_called_by(it));
    let returns = blocks_with(|it| it.is(Opcode::LLVMRet));
    barriers.iter().all(|&barrier| returns.iter().all(|&end| flow.dominators.dominates(barrier, end)))
}

fn may_loop(function: Value) -> bool {
    let mut passed = FxHashSet::default();
    function.blocks().any(|block| {
        passed.insert(block);
        block.successors().any(|next| passed.contains(&next))
    })
}
