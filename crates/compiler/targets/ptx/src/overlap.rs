//! Programmatic dependent launch: a short kernel is started while the one before it runs, and waits for that one itself.
//! Its start, its arithmetic on ids and arguments, and its first prefetches then cost no time.
//!
//! ```text
//! i = id * n; x = a[i];    =>    i = id * n; griddepcontrol.wait; griddepcontrol.launch_dependents; x = a[i];
//! ```
//!
//! Each thread waits exactly once, even one that touches no memory: the next launch takes this one's end for the end of
//! all before it.

use rustc_hash::FxHashSet;
use weft_abi::Occupancy;
use weft_llvm::{Assembly, Block, Builder, Opcode, Value};
use weft_optimizations::Optimization;
use weft_target_gpu::buffers::is_in_buffer;

use crate::{Lowered, prefetch::is_prefetch};

/// Hopper brought it.
const FIRST_SM: u32 = 90;
const WAIT: &str = "griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;";
/// How the names of some intrinsics that touch no memory begin.
const HARMLESS: [&str; 12] = [
    "llvm.nvvm.read.ptx.sreg.tid",
    "llvm.nvvm.read.ptx.sreg.ntid",
    "llvm.nvvm.read.ptx.sreg.ctaid",
    "llvm.nvvm.read.ptx.sreg.nctaid",
    "llvm.nvvm.read.ptx.sreg.laneid",
    "llvm.nvvm.vote",
    "llvm.umin",
    "llvm.umax",
    "llvm.smin",
    "llvm.smax",
    "llvm.assume",
    "llvm.lifetime",
];

pub fn wait_for_previous_launch(lowered: &mut Lowered) {
    let &mut Lowered { ref module, kernel, variant, target, ref description, .. } = lowered;
    // Nothing is known of what a texture's cache, or a program's own PTX, would see.
    let is_plain = !description.uses.images && !description.uses.assembly;
    if variant.occupancy == Occupancy::Any || target.sm < FIRST_SM || !is_plain {
        return;
    }
    // A load from an unaliased buffer becomes `ld.global.nc`, which the assembler may move over stores, and so over the
    // wait. The kernel gives that up only if it has no use for it.
    let buffers = (0..).zip(kernel.parameters()).filter(|&(_, parameter)| is_in_buffer(parameter)).map(|(at, _)| at);
    let unaliased: Vec<_> = buffers.filter(|&at| kernel.parameter_attribute(at, "noalias").is_some()).collect();
    if !unaliased.is_empty() && loads_after_store(kernel) || !Optimization::OverlapLaunches.fires() {
        return;
    }
    unaliased.into_iter().for_each(|at| kernel.drop_attribute(Some(at), "noalias"));

    let builder = Builder::new(module.context());
    let wait = Assembly { text: WAIT.into(), constraints: "~{memory}".into(), has_effects: true, is_convergent: false };
    let wait = || builder.call_assembly(&wait, module.context().void(), &[]);
    let prologue = prologue(kernel);
    for block in kernel.blocks().filter(|block| !prologue.contains(block)).collect::<Vec<_>>() {
        let (early, late): (Vec<_>, Vec<_>) = block.predecessors().partition(|from| prologue.contains(from));
        if late.is_empty() {
            builder.before(block.instructions().find(|&it| !may_precede(it)).unwrap_or(block.terminator()));
            wait();
            continue;
        }
        for from in early {
            builder.split_edge(from, block);
            wait();
        }
    }
    lowered.may_start_early = true;
}

/// The blocks that come wholly before the wait: the prefetches that can, and all that leads to them.
fn prologue<'c>(kernel: Value<'c>) -> FxHashSet<Block<'c>> {
    let late = reachable(kernel.blocks().filter(|block| !block.instructions().all(may_precede)), Block::successors);
    let early = kernel.blocks().filter(|block| !late.contains(block) && block.instructions().any(is_prefetch));
    reachable(early, Block::predecessors)
}

fn reachable<'c, Next: Iterator<Item = Block<'c>>>(
    starts: impl Iterator<Item = Block<'c>>,
    neighbours: fn(Block<'c>) -> Next,
) -> FxHashSet<Block<'c>> {
    let mut found = FxHashSet::default();
    let mut pending: Vec<_> = starts.collect();
    while let Some(block) = pending.pop() {
        if found.insert(block) {
            pending.extend(neighbours(block));
        }
    }
    found
}

fn may_precede(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMLoad | LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence) => false,
        Some(LLVMRet | LLVMUnreachable | LLVMSwitch) => false,
        // An edge can be split only if it has no twin.
        Some(LLVMBr) => instruction.block().successors().next() != instruction.block().successors().nth(1),
        Some(LLVMCall) => {
            let name = instruction.callee().filter(|callee| callee.is_function()).map(Value::name).unwrap_or_default();
            is_prefetch(instruction) || HARMLESS.iter().any(|start| name.starts_with(start))
        }
        _ => true,
    }
}

/// Whether a thread can load from a buffer after it has stored to one.
fn loads_after_store(kernel: Value) -> bool {
    let is = |opcode, access: Value| access.is(opcode) && access.accessed_address().is_some_and(is_in_buffer);
    let is_store = |access: Value| is(Opcode::LLVMStore, access);
    let is_load = |access: Value| is(Opcode::LLVMLoad, access);
    let storing = || kernel.blocks().filter(|block| block.instructions().any(is_store));
    let later = reachable(storing().flat_map(Block::successors), Block::successors);
    storing().any(|block| block.instructions().skip_while(|&it| !is_store(it)).any(is_load))
        || later.iter().any(|block| block.instructions().any(is_load))
}
