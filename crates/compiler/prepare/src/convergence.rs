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
use weft_llvm::{Block, Builder, Module, Opcode, Value};
use weft_portable::describe::unmangled;

use super::{Primitive, shape::Shape};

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

/// Marks each call of a function that all of a sub-group must reach. The library builds those and the non-uniform ones
/// from the same primitives.
pub fn mark_uniform_calls(module: &Module) {
    let is_uniform = |function: &Value| {
        let name = function.name();
        let name = unmangled(&name);
        let word = name.strip_prefix("sub_group_").or(name.strip_prefix("work_group_")).unwrap_or_default();
        let is_listed = matches!(word, "all" | "any" | "broadcast") || name == "sub_group_barrier";
        function.is_declaration() && (is_listed || word.starts_with("reduce_") || word.starts_with("scan_"))
    };
    let builder = Builder::new(module.context());
    for call in module.functions().filter(is_uniform).flat_map(Value::users).collect::<Vec<_>>() {
        builder.before(call);
        builder.call(Primitive::Meet.declare(module, "__weft_meet", module.context().void().function(&[])), &[]);
    }
}

/// The marks of uniform functions that a work-item can go round a loop without reaching.
pub fn skippable_collectives(kernel: Value) -> Vec<Value> {
    let shape = Shape::of(kernel);
    let is_skippable = |mark: &Value| {
        let block = shape.ids[&mark.block()];
        shape.loops.around(block).any(|id| !shape.runs_each_round(id, block))
    };
    let marks = kernel.instructions().filter(|&it| Primitive::called_by(it) == Some(Primitive::Meet));
    marks.filter(is_skippable).collect()
}

/// Takes away the marks of one kind, once they have done their work.
pub fn erase_marks(module: &Module, mark: Primitive) {
    if let Some(function) = module.functions().find(|function| Primitive::named(&function.name()) == Some(mark)) {
        function.users().collect::<Vec<_>>().into_iter().for_each(Value::erase);
        function.erase();
    }
}
