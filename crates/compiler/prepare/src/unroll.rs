//! Chooses the loops to unroll, by hints that LLVM's unroller reads.
//!
//! ```text
//! float sums[4];                                  float sums[4];
//! for (i = 0; i < 4; i++) sums[i] = 0;      =>    #pragma unroll
//!                                                 for (i = 0; i < 4; i++) sums[i] = 0;
//! ```

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use weft_ir::cfg::Loop;
use weft_llvm::{Module, Opcode, Value, space};
use weft_optimizations::Optimization;

use crate::{ControlFlow, Level, Prepared};

/// A larger array would not fit in registers anyway.
const LARGEST_ARRAY: u64 = 1024;
/// The same for a loop that may end early, each of whose copies keeps a branch.
const LARGEST_SEARCHED_ARRAY: u64 = 128;

/// The bytes that a GPU's thread loads at once.
const WIDEST_LOAD: u64 = 16;
/// About a thread's share of a GPU's first cache.
const CACHE_SHARE: u64 = 128;

/// Instructions beside which a loop's counter and branch cost little.
const LONG_BODY: usize = 16;

/// The operations that may lie between a loop's counter and an index.
const INDEX_DEPTH: u32 = 6;

const DISABLE: &str = "llvm.loop.unroll.disable";

/// Adds the headers of the loops whose counters `value` is computed from.
fn find_counters<'c>(flow: &ControlFlow<'c>, value: Value<'c>, depth: u32, headers: &mut FxHashSet<weft_ir::Block>) {
    let follows_operands = match value.opcode() {
        Some(Opcode::LLVMPHI) => {
            let block = flow.block_of(value);
            flow.loops.headed_by(block).is_some() && headers.insert(block)
        }
        None | Some(Opcode::LLVMLoad | Opcode::LLVMCall) => false,
        Some(_) => depth > 0,
    };
    if follows_operands {
        value.operands().for_each(|operand| find_counters(flow, operand, depth.saturating_sub(1), headers));
    }
}

/// The headers of the loops whose counters index a private array of at most so many bytes.
fn indexing_private_arrays<'c>(module: &Module<'c>, flow: &ControlFlow<'c>, largest: u64) -> FxHashSet<weft_ir::Block> {
    let is_small_array = |slot: &Value| slot.is(Opcode::LLVMAlloca) && module.size_of(slot.allocated_type()) <= largest;
    let mut addresses: Vec<_> = flow.blocks[0].instructions().filter(is_small_array).collect();
    let mut headers = FxHashSet::default();
    while let Some(address) = addresses.pop() {
        for user in address.users().filter(|user| user.is(Opcode::LLVMGetElementPtr)) {
            user.operands().skip(1).for_each(|index| find_counters(flow, index, INDEX_DEPTH, &mut headers));
            addresses.push(user);
        }
    }
    headers
}

/// Whether a round of a loop loads many vectors that a GPU takes in parts. Were the loop unrolled, the assembler would
/// save registers by loading the first part of each, then the second, and so fetch every cache line several times.
pub fn streams_wide_vectors<'c>(module: &Module, body: impl Iterator<Item = Value<'c>>) -> bool {
    let loads = body.filter(|instruction| {
        instruction.is(Opcode::LLVMLoad) && instruction.operand(0).type_of().space() == Some(space::GLOBAL)
    });
    let sizes = loads.map(|load| module.size_of(load.type_of()));
    let wide_bytes: u64 = sizes.filter(|&size| size > WIDEST_LOAD).sum();
    wide_bytes >= CACHE_SHARE
}

/// Whether a loop is a long run of arithmetic that makes no use of its counter. Unrolling that folds nothing, and in one
/// long block a CPU's scheduler would run the chains one after another to save registers.
fn only_repeats<'c>(body: impl Iterator<Item = Value<'c>>) -> bool {
    use Opcode::*;
    let body: Vec<Value> = body.collect();
    let is_counter = |phi: &&Value| phi.is(LLVMPHI) && phi.operands().any(|it| it.as_integer().is_some());
    let only_counts = |&phi: &Value| {
        let ends = |user: Value| user == phi || user.is(LLVMICmp);
        phi.users().all(|user| ends(user) || user.users().all(ends))
    };
    body.len() >= LONG_BODY
        && !body.iter().any(|instruction| matches!(instruction.opcode(), Some(LLVMLoad | LLVMStore)))
        && body.iter().filter(is_counter).all(only_counts)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Found {
    NoLoop,
    Loops,
    LoopsToUnroll,
}

/// Asks for the unrolling of each loop whose counter indexes a small private array, so that the array can live in
/// registers. The source's own hints stand. Other loops are left to LLVM's judgement, or rolled for a quick build.
pub fn choose(prepared: &Prepared) -> Found {
    let module = &prepared.module;
    let context = module.context();
    let mut found = Found::NoLoop;
    for function in module.definitions() {
        let flow = ControlFlow::of(function);
        if flow.loops.loops.is_empty() {
            continue;
        }
        found = found.max(Found::Loops);
        let [indexing, searching] =
            [LARGEST_ARRAY, LARGEST_SEARCHED_ARRAY].map(|largest| indexing_private_arrays(module, &flow, largest));
        let would_lose = |id| match prepared.assumptions.is_gpu {
            true => streams_wide_vectors(module, flow.instructions(id)),
            false => only_repeats(flow.instructions(id)),
        };
        for id in flow.loops.loops.keys() {
            let latches = latch_branches(&flow, id);
            let indexing = if prepared.assumptions.is_gpu || has_one_test(&flow, id) { &indexing } else { &searching };
            if let Some(is_wanted) = request(module, &flow, id) {
                if is_wanted {
                    found = Found::LoopsToUnroll;
                }
            } else if indexing.contains(&flow.header(id)) && Optimization::UnrollPrivateLoops.fires() {
                context.set_loop_hint(&latches, "llvm.loop.unroll.enable", &[]);
                found = Found::LoopsToUnroll;
            } else if prepared.level() == Level::Quick || would_lose(id) {
                context.set_loop_hint(&latches, DISABLE, &[]);
            }
        }
    }
    found
}

/// Whether a single comparison ends the loop.
fn has_one_test(flow: &ControlFlow, id: Loop) -> bool {
    let mut conditions = flow.exiting_blocks(id).map(|block| flow.block(block).terminator().operand(0));
    conditions.next().is_some_and(|condition| condition.is(Opcode::LLVMICmp)) && conditions.next().is_none()
}

fn latch_branches<'c>(flow: &ControlFlow<'c>, id: Loop) -> Vec<Value<'c>> {
    flow.latches(id).iter().map(|&latch| flow.block(latch).terminator()).collect()
}

/// Whether a loop asks to be unrolled or to stay rolled, if it has such a hint.
pub fn request(module: &Module, flow: &ControlFlow, id: Loop) -> Option<bool> {
    let mut hints = latch_branches(flow, id).into_iter().flat_map(|latch| module.context().loop_hints(latch));
    hints.find(|hint| hint.starts_with("llvm.loop.unroll")).map(|hint| hint != DISABLE)
}

/// Of each function's loops that have no hint, leaves so many to LLVM's judgement, the deepest first. The rest stay
/// rolled.
pub fn limit_unrolling(module: &Module, most_loops: usize) {
    for function in module.definitions() {
        let flow = ControlFlow::of(function);
        let mut free: Vec<Loop> = flow.loops.loops.keys().filter(|&id| request(module, &flow, id).is_none()).collect();
        free.sort_by_key(|&id| Reverse(flow.loops.loops[id].depth));
        for id in free.into_iter().skip(most_loops) {
            module.context().set_loop_hint(&latch_branches(&flow, id), DISABLE, &[]);
        }
    }
}
