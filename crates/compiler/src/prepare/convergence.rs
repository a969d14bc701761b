//! Keeps the shape of loops around barriers and collectives.
//!
//! Work-items meet again at the top of each round. LLVM's `convergent` keeps a barrier from being copied, but not its
//! loop from being split: where `dirty` is known on an edge, that edge is threaded past the test, and one loop becomes
//! two, which work-items go round at different rates. No edge is threaded through a block with a convergent call, so
//! each such loop gets one at its first fork and one at its only latch.
//!
//! ```text
//! for (;;) {                for (;;) {
//!     if (dirty) ...            converge(); if (dirty) ...
//!     barrier();       =>       barrier();
//!     dirty = ...               dirty = ...; converge();
//! }                         }
//! ```

use rustc_hash::FxHashMap;
use weft_ir::cfg::Loop;

use super::{Primitive, shape::Shape};
use crate::describe::unmangled;
use crate::llvm::{Block, Builder, Module, Opcode, Value};

/// Whether each function reaches a barrier or a collective.
#[derive(Default)]
struct Collectives<'c>(FxHashMap<Value<'c>, bool>);

impl<'c> Collectives<'c> {
    fn is_called_by(&mut self, instruction: Value<'c>) -> bool {
        instruction.callee().is_some_and(|callee| callee.is_function() && self.is_reached_by(callee))
    }

    fn is_reached_by(&mut self, function: Value<'c>) -> bool {
        if let Some(&known) = self.0.get(&function) {
            return known;
        }
        // The front end refuses recursion, but a damaged binary must not overflow the stack.
        self.0.insert(function, false);
        let name = function.name();
        let is_collective = ["barrier", "wait_group_events", "work_group_", "sub_group_"]
            .iter()
            .any(|prefix| function.is_declaration() && unmangled(&name).starts_with(prefix));
        let reaches = is_collective || function.instructions().any(|instruction| self.is_called_by(instruction));
        self.0.insert(function, reaches);
        reaches
    }

    fn loops(&mut self, shape: &Shape<'c>) -> Vec<Loop> {
        let holders = shape.blocks.iter().filter(|block| block.instructions().any(|it| self.is_called_by(it)));
        let mut loops: Vec<Loop> = holders.flat_map(|block| shape.loops.around(shape.ids[block])).collect();
        loops.sort_unstable();
        loops.dedup();
        loops
    }
}

/// Marks the source's loops, before any pass has changed them.
pub fn mark_loops(module: &Module) -> Result<(), String> {
    let mut collectives = Collectives::default();
    let holders: Vec<_> =
        module.functions().filter(|&it| !it.is_declaration() && collectives.is_reached_by(it)).collect();
    let mut has_several_latches = false;
    for &function in &holders {
        let shape = Shape::of(function);
        for id in collectives.loops(&shape) {
            mark(module, first_fork(&shape, id));
            has_several_latches |= shape.loops.loops[id].latches.len() > 1;
        }
    }
    if has_several_latches {
        module.run_passes("function(loop-simplify)", None)?;
    }
    for &function in &holders {
        let shape = Shape::of(function);
        for id in collectives.loops(&shape) {
            shape.loops.loops[id].latches.iter().for_each(|&latch| mark(module, shape.block(latch)));
        }
    }
    Ok(())
}

/// The first block of a round at which work-items can part within the loop. The tests for leaving that come before it
/// stay unmarked, so that LLVM can move them to the end.
fn first_fork<'c>(shape: &Shape<'c>, id: Loop) -> Block<'c> {
    let mut block = shape.loops.loops[id].header;
    loop {
        let inside: Vec<_> =
            shape.cfg.successors[block].iter().filter(|&&next| shape.loops.contains(id, next)).collect();
        match inside[..] {
            [&next] if shape.cfg.predecessors[next].len() == 1 => block = next,
            _ => return shape.block(block),
        }
    }
}

/// Keeps edges from being threaded through a block.
pub fn mark<'c>(module: &Module<'c>, block: Block<'c>) {
    let converge = Primitive::Converge.declare(module, "__weft_converge", module.context().void().function(&[]));
    let builder = Builder::new(module.context());
    let first = block.instructions().find(|instruction| instruction.opcode() != Some(Opcode::LLVMPHI));
    builder.before(first.expect("a block has a terminator"));
    builder.call(converge, &[]);
}

/// For a target that runs more of LLVM's passes, once those are done.
pub fn erase_marks(module: &Module) {
    if let Some(converge) = module.function("__weft_converge") {
        converge.users().collect::<Vec<_>>().into_iter().for_each(Value::erase);
        converge.erase();
    }
}
