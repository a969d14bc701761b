//! LLVM's full optimiser, within limits that keep its time in proportion to the kernel.

use weft_llvm::{Block, Builder, Module, Opcode, Value};
use weft_optimizations::Optimization;
use weft_prepare::{limit_unrolling, optimize_in_pieces};

use crate::{Lowered, vectors};

/// A loop's counter and branch take issue slots from its work, and its loads overlap only within one round.
const UNROLLED_SIZE: i32 = 512;

/// So many loops of that size already fill a multiprocessor's instruction caches.
const MOST_UNROLLED_LOOPS: usize = 64;

/// The SLP vectorizer, which finds pairs of halves, compares each store of a block with every other.
const MOST_STORES_FOR_SLP: usize = 128;
/// The attribute that keeps it out of a function.
const NO_VECTORIZERS: &str = "noimplicitfloat";

/// The propagation of ranges goes through all the cases of a switch for each edge on which it asks about the selector.
const MOST_CASES: usize = 256;
const IDENTITY: &str = "__weft_identity.";

pub fn optimize(lowered: &mut Lowered) -> Result<(), String> {
    if !Optimization::PtxPasses.fires() {
        return Ok(());
    }
    let Lowered { module, kernel, machine, .. } = &*lowered;
    module.run_passes("function(early-cse,instcombine<no-verify-fixpoint>)", Some(machine))?;
    let has_long_switches = hide_long_selectors(module);
    limit_unrolling(module, MOST_UNROLLED_LOOPS);
    let was_in_pieces = optimize_in_pieces(module, *kernel, || {
        module.unroll_loops(Some(machine), UNROLLED_SIZE);
        for function in module.definitions().filter(|function| function.blocks().any(has_many_stores)) {
            function.add_attribute(NO_VECTORIZERS);
        }
        module.run_passes("default<O3>", Some(machine))
    })?;
    reveal_selectors(module);
    if was_in_pieces {
        let passes = "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,infer-alignment)";
        module.run_passes(passes, Some(machine))?;
    }
    if has_long_switches {
        // The code generator would make the same trees, more slowly.
        module.run_passes("function(lower-switch)", Some(machine))?;
    }
    // LLVM's vectorizers have made new vectors.
    vectors::scalarize(lowered)
}

fn has_many_stores(block: Block) -> bool {
    block.instructions().filter(|instruction| instruction.is(Opcode::LLVMStore)).count() > MOST_STORES_FOR_SLP
}

/// Passes the selector of each long switch through a function that LLVM knows nothing of, so that no other value is
/// related to it. Returns whether there is one.
fn hide_long_selectors(module: &Module) -> bool {
    let builder = Builder::new(module.context());
    let is_long = |block: &Block| block.successors().count() > MOST_CASES;
    let blocks: Vec<_> = module.functions().flat_map(Value::blocks).filter(is_long).collect();
    for block in &blocks {
        let switch = block.terminator();
        let selector = switch.operand(0);
        let ty = selector.type_of();
        let identity = module.declare_function(&format!("{IDENTITY}{ty:?}"), ty.function(&[ty]));
        // With no argument, `memory` says that it touches none.
        ["memory", "nounwind", "willreturn"].into_iter().for_each(|attribute| identity.add_attribute(attribute));
        builder.before(switch);
        switch.set_operand(0, builder.call(identity, &[selector]));
    }
    !blocks.is_empty()
}

fn reveal_selectors(module: &Module) {
    for identity in module.declarations().filter(|it| it.name().starts_with(IDENTITY)).collect::<Vec<_>>() {
        for call in identity.users().collect::<Vec<_>>() {
            call.replace_with(call.operand(0));
        }
        identity.erase();
    }
}
