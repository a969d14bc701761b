//! Finds the loops in which a work-item may wait for another.
//!
//! That is any loop whose exit depends on an atomic or volatile read, unless each round has a barrier or the loop is
//! shown to be a scan or a lock-free retry (ElTantawy and Aamodt, "MIMD Synchronization on SIMT Architectures", MICRO 2016).

use rustc_hash::{FxHashMap, FxHashSet};
use weft_import::Primitive;
use weft_ir::{Block, cfg::Loop};
use weft_llvm::{self as llvm, AtomicOrdering, Opcode, Value, space};
use weft_optimizations::Optimization;

use super::{retry, scan};
use crate::{ControlFlow, Prepared};

/// Whether each function holds a poll: a read whose result another work-item may be changing, or a fence that
/// makes plain loads into such reads.
#[derive(Default)]
struct Polls<'c>(FxHashMap<Value<'c>, bool>);

impl<'c> Polls<'c> {
    fn is_poll(&mut self, instruction: Value<'c>) -> bool {
        let is_used = || instruction.users().next().is_some();
        match instruction.opcode() {
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => is_used(),
            Some(Opcode::LLVMFence) => true,
            Some(Opcode::LLVMLoad) => {
                let is_atomic = instruction.ordering() != AtomicOrdering::LLVMAtomicOrderingNotAtomic;
                let is_shared = instruction.operand(0).type_of().space() != Some(space::PRIVATE);
                (is_atomic || instruction.is_volatile()) && is_shared && is_used()
            }
            _ => instruction.callee().is_some_and(|callee| callee.is_function() && self.is_held_by(callee)),
        }
    }

    fn is_held_by(&mut self, function: Value<'c>) -> bool {
        if let Some(&known) = self.0.get(&function) {
            return known;
        }
        // The front end refuses recursion, but a damaged binary must not overflow the stack.
        self.0.insert(function, false);
        let holds = function.instructions().any(|instruction| self.is_poll(instruction));
        self.0.insert(function, holds);
        holds
    }

    /// The headers of a function's waiting loops. All its loops must be reducible.
    fn waiting_loops(&mut self, function: Value<'c>) -> Vec<llvm::Block<'c>> {
        if !self.is_held_by(function) {
            return Vec::new();
        }
        let flow = ControlFlow::of(function);
        let polls: FxHashSet<_> = function.instructions().filter(|&instruction| self.is_poll(instruction)).collect();
        let polling: FxHashSet<_> = polls.iter().flat_map(|&poll| flow.loops.around(flow.block_of(poll))).collect();
        let only_scans =
            |id| flow.instructions(id).filter(|it| polls.contains(it)).all(|it| scan::moves_on(&flow, id, it));
        let waits = |&id: &Loop| {
            polling.contains(&id)
                && !has_barrier_in_each_round(&flow, id)
                && Slice::of_exits(&flow, id).reaches(&polls)
                && !(only_scans(id) && Optimization::ScansDoNotWait.fires())
                && !(retry::is_lock_free(&flow, id) && Optimization::LockFreeRetry.fires())
        };
        flow.loops.loops.keys().filter(waits).map(|id| flow.block(flow.header(id))).collect()
    }
}

/// The headers of a function's waiting loops.
pub fn headers(function: Value<'_>) -> Vec<llvm::Block<'_>> {
    Polls::default().waiting_loops(function)
}

/// Inlines every waiting loop into the kernel, which alone can be suspended.
pub fn inline_waiting_loops(&mut Prepared { ref module, kernel, .. }: &mut Prepared) -> Result<(), String> {
    let mut polls = Polls::default();
    let others = module.definitions().filter(|&function| function != kernel);
    let mut pending: Vec<_> = others.filter(|&function| !polls.waiting_loops(function).is_empty()).collect();
    if pending.is_empty() {
        return Ok(());
    }
    while let Some(function) = pending.pop() {
        if function != kernel && !function.has_attribute("alwaysinline") {
            function.remove_attribute("noinline");
            function.add_attribute("alwaysinline");
            pending.extend(function.users().map(|call| call.block().function()));
        }
    }
    module.inline_marked(kernel);
    module.run_passes("function(sroa)", None)
}

fn has_barrier_in_each_round(flow: &ControlFlow, id: Loop) -> bool {
    let mut barriers = flow.instructions(id).filter(|&it| Primitive::Barrier.is_called_by(it));
    barriers.any(|barrier| flow.runs_each_round(id, flow.block_of(barrier)))
}

/// The backward slice of a loop's exits: the instructions in it that decide when it ends, by data or control dependence.
struct Slice<'s, 'c> {
    flow: &'s ControlFlow<'c>,
    id: Loop,
    pending: Vec<Value<'c>>,
}

impl<'s, 'c> Slice<'s, 'c> {
    fn of_exits(flow: &'s ControlFlow<'c>, id: Loop) -> Self {
        let mut slice = Self { flow, id, pending: Vec::new() };
        for exiting in flow.exiting_blocks(id) {
            slice.pending.push(flow.block(exiting).terminator());
            if !flow.runs_each_round(id, exiting) {
                slice.add_branches(flow.header(id), exiting);
            }
        }
        slice
    }

    /// Adds the loop's branches on the way from a block to one that it dominates, or round to itself.
    fn add_branches(&mut self, from: Block, to: Block) {
        let ControlFlow { cfg, loops, .. } = self.flow;
        let mut seen = FxHashSet::default();
        let mut blocks = cfg.predecessors[to].to_vec();
        while let Some(block) = blocks.pop() {
            if loops.contains(self.id, block) && seen.insert(block) {
                self.pending.push(self.flow.block(block).terminator());
                blocks.extend(cfg.predecessors[block].iter().filter(|_| block != from));
            }
        }
    }

    fn reaches(mut self, polls: &FxHashSet<Value<'c>>) -> bool {
        let Self { flow, id, .. } = self;
        let stores = flow.instructions(id).filter(|it| it.is(Opcode::LLVMStore));
        let written: FxHashSet<_> = stores.map(|store| store.operand(1).base_pointer()).collect();
        // OpenCL 1.x programs spin on a plain load, with a fence to keep it in the loop.
        let only_reads = written.iter().all(|&address| crate::variables::is_kept(address));
        let spins_on_loads = only_reads && flow.instructions(id).any(|it| it.is(Opcode::LLVMFence));
        let mut seen = FxHashSet::default();
        while let Some(instruction) = self.pending.pop() {
            if !flow.is_inside(id, instruction) || !seen.insert(instruction) {
                continue;
            }
            let is_fenced_load = spins_on_loads && instruction.is(Opcode::LLVMLoad);
            if polls.contains(&instruction) || is_fenced_load || may_read_back(instruction, &written) {
                return true;
            }
            if instruction.is(Opcode::LLVMPHI) {
                self.add_choosing_branches(flow.block_of(instruction));
            }
            self.pending.extend(instruction.operands());
        }
        false
    }

    /// Adds the branches that choose among the edges into a block.
    fn add_choosing_branches(&mut self, block: Block) {
        match self.flow.loops.headed_by(block) {
            Some(headed) if self.flow.latches(headed).len() == 1 => {
                // What an inner loop leaves depends on its number of rounds.
                self.pending.extend(self.flow.exiting_blocks(headed).map(|it| self.flow.block(it).terminator()));
            }
            Some(headed) if headed == self.id => self.add_branches(block, block),
            _ => self.add_branches(self.flow.dominators.parent(block).unwrap_or(block), block),
        }
    }
}

/// Whether it may read what the loop has made of a poll's result and put in memory.
fn may_read_back<'c>(instruction: Value<'c>, written: &FxHashSet<Value<'c>>) -> bool {
    if !instruction.is(Opcode::LLVMLoad) {
        return instruction.callee().is_some_and(|callee| callee.is_function() && !callee.is_declaration());
    }
    let address = instruction.operand(0);
    matches!(address.type_of().space(), Some(space::PRIVATE | space::GENERIC))
        || written.contains(&address.base_pointer())
}
