//! Keeps the shape of loops around barriers and collectives.
//!
//! Work-items meet again at the top of each round. LLVM's `convergent` keeps a barrier from being copied, but not its
//! loop from being split: where `dirty` is known on an edge, that edge is threaded past the test, and one loop becomes
//! two, which work-items go round at different rates. No edge is threaded through a block with a convergent call, so
//! each such loop gets one at its first branch and one at its only latch.
//!
//! ```text
//! for (;;) {                for (;;) {
//!     if (dirty) ...            converge(); if (dirty) ...
//!     barrier();       =>       barrier();
//!     dirty = ...               dirty = ...; converge();
//! }                         }
//! ```

use rustc_hash::FxHashMap;
use weft_import::Primitive;
use weft_ir::cfg::Loop;
use weft_llvm::{Block, Builder, Module, Opcode, Value};
use weft_portable::describe::unmangled;

use crate::{ControlFlow, Prepared};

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
        let is_collective = ["barrier", "wait_group_events", "work_group_", "sub_group_", "intel_sub_group_"]
            .iter()
            .any(|prefix| function.is_declaration() && unmangled(&name).starts_with(prefix));
        let reaches = is_collective || function.instructions().any(|instruction| self.is_called_by(instruction));
        self.0.insert(function, reaches);
        reaches
    }

    /// The loops around a function's barriers and collectives.
    fn loops(&mut self, flow: &ControlFlow<'c>) -> Vec<Loop> {
        let holders = flow.blocks.iter().filter(|block| block.instructions().any(|it| self.is_called_by(it)));
        let mut loops: Vec<Loop> = holders.flat_map(|block| flow.loops.around(flow.id(*block))).collect();
        loops.sort_unstable();
        loops.dedup();
        loops
    }
}

/// Marks the source's loops, before any pass has changed them.
pub fn mark_loops(Prepared { module, .. }: &mut Prepared) -> Result<(), String> {
    let mut collectives = Collectives::default();
    let holders: Vec<_> = module.definitions().filter(|&function| collectives.is_reached_by(function)).collect();
    let mut has_several_latches = false;
    for &function in &holders {
        let flow = ControlFlow::of(function);
        for id in collectives.loops(&flow) {
            mark(module, first_branch(&flow, id));
            has_several_latches |= flow.latches(id).len() > 1;
        }
    }
    if has_several_latches {
        module.run_passes("function(loop-simplify)", None)?;
    }
    for &function in &holders {
        let flow = ControlFlow::of(function);
        for id in collectives.loops(&flow) {
            flow.latches(id).iter().for_each(|&latch| mark(module, flow.block(latch)));
        }
    }
    Ok(())
}

/// The first block of a round at which work-items can diverge within the loop. The tests for leaving that come before it
/// stay unmarked, so that LLVM can move them to the end.
fn first_branch<'c>(flow: &ControlFlow<'c>, id: Loop) -> Block<'c> {
    let mut block = flow.header(id);
    loop {
        let inside: Vec<_> = flow.cfg.successors[block].iter().filter(|&&next| flow.loops.contains(id, next)).collect();
        match inside[..] {
            [&next] if flow.cfg.predecessors[next].len() == 1 => block = next,
            _ => return flow.block(block),
        }
    }
}

/// Keeps edges from being threaded through a block.
pub fn mark<'c>(module: &Module<'c>, block: Block<'c>) {
    let converge = Primitive::Converge.declare(module, "__weft_converge", module.context().void().function(&[]));
    let builder = Builder::new(module.context());
    let first = block.instructions().find(|instruction| !instruction.is(Opcode::LLVMPHI));
    builder.before(first.expect("a block has a terminator"));
    builder.call(converge, &[]);
}

/// Marks each call of a collective that all of a sub-group must reach. The library builds those and the non-uniform
/// ones from the same primitives, so they could not be told apart later.
pub fn mark_meetings(Prepared { module, .. }: &mut Prepared) {
    let builder = Builder::new(module.context());
    let signature = module.context().void().function(&[]);
    let collectives = module.declarations().filter(|function| is_uniform_collective(unmangled(&function.name())));
    for call in collectives.flat_map(Value::users).collect::<Vec<_>>() {
        let mark = Primitive::Meet.declare(module, "__weft_meet", signature);
        builder.before(call);
        builder.call(mark, &[]);
    }
}

fn is_uniform_collective(name: &str) -> bool {
    let name = name.trim_start_matches("intel_");
    let operation = name.strip_prefix("sub_group_").or(name.strip_prefix("work_group_")).unwrap_or_default();
    name == "sub_group_barrier"
        || matches!(operation, "all" | "any" | "broadcast")
        || operation.starts_with("reduce_")
        || operation.starts_with("scan_")
}

/// Takes away the marks of one kind, once they have done their work.
pub fn erase_marks(module: &Module, mark: Primitive) {
    let functions = module.functions().filter(|function| Primitive::named(&function.name()) == Some(mark));
    for function in functions.collect::<Vec<_>>() {
        function.users().collect::<Vec<_>>().into_iter().for_each(Value::erase);
        function.erase();
    }
}
