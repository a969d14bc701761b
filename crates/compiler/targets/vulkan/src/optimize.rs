//! What tuned code gets of LLVM's passes, beyond the shared ones. Drivers unroll loops and merge accesses too, but they
//! know neither which sums cannot wrap nor how the buffers are aligned.

use weft_optimizations::Optimization;
use weft_prepare::{limit_unrolling, optimize_in_pieces};
use weft_target_gpu::indices::index_by_one_type;

use crate::Lowered;

/// The instructions that a loop may grow to. A small GPU pays for more in registers, and so in threads.
const UNROLLED_SIZE: i32 = 512;
const UNROLLED_SIZE_IF_SMALL: i32 = 64;
const MOST_UNROLLED_LOOPS: usize = 64;

const COMBINE: &str = "instcombine<no-verify-fixpoint>";

/// A driver takes `a || b && c` for the nested statements that it becomes, each with its cost of divergence.
pub fn flatten_branches(Lowered { module, .. }: &mut Lowered) -> Result<(), String> {
    if !Optimization::FlattenBranches.fires() {
        return Ok(());
    }
    module.run_passes("function(simplifycfg<bonus-inst-threshold=4>,speculative-execution,simplifycfg)", None)
}

pub fn unroll(Lowered { module, kernel, features, .. }: &mut Lowered) -> Result<(), String> {
    if !Optimization::UnrollShaderLoops.fires() {
        return Ok(());
    }
    limit_unrolling(module, MOST_UNROLLED_LOOPS);
    let clean_up = format!("function(simplifycfg,sroa,early-cse<memssa>,{COMBINE},simplifycfg,adce)");
    let was_in_pieces = optimize_in_pieces(module, *kernel, || {
        module.unroll_loops(None, if features.is_large { UNROLLED_SIZE } else { UNROLLED_SIZE_IF_SMALL });
        module.run_passes(&clean_up, None)
    })?;
    if was_in_pieces { module.run_passes(&clean_up, None) } else { Ok(()) }
}

/// Neighbouring accesses become one of up to 16 bytes, where their alignment is proved.
pub fn merge_accesses(Lowered { module, .. }: &mut Lowered) -> Result<(), String> {
    if !Optimization::WideAccesses.fires() {
        return Ok(());
    }
    module.run_passes("function(infer-alignment)", None)?;
    module.definitions().for_each(|function| index_by_one_type(module, function));
    module.run_passes("function(load-store-vectorizer,dce)", None)
}
