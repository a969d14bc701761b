//! Run-ahead prefetching. In a launch of few warps nothing hides a miss, and each round of a loop waits for its own.
//! So a copy of the loop goes first, with only its counters and addresses, and the misses of all those rounds overlap.
//!
//! ```text
//! do { s += f(a[i]); i += step; }          j = i; do { prefetch &a[j]; j += step; } while (j < n && ++rounds < 16);
//! while (i < n);                     =>    do { s += f(a[i]); i += step; } while (i < n);
//! ```
//!
//! Only outermost loops get one, so that a thread pays for it once.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_abi::Occupancy;
use weft_ir::cfg::Loop;
use weft_llvm::{Block, Builder, ControlFlow, IntPredicate, Module, Opcode, Value};
use weft_optimizations::Optimization;
use weft_target_gpu::linear::{Form, Forms};

use crate::{Lowered, prefetch};

const MOST_ROUNDS: u64 = 16;
const MOST_LOOPS: usize = 8;
/// Of one loop: the sectors that are prefetched for a round, and the instructions that are copied.
const MOST_SECTORS: usize = 32;
const LARGEST_SLICE: usize = 256;

/// The part of a loop that decides its addresses and its end.
struct Slice<'c> {
    before: Block<'c>,
    header: Block<'c>,
    latch: Block<'c>,
    /// Each but a phi comes after its operands.
    instructions: Vec<Value<'c>>,
    addresses: Vec<Value<'c>>,
}

pub fn prefetch_rounds(&mut Lowered { ref module, kernel, variant, target, .. }: &mut Lowered) {
    if variant.occupancy == Occupancy::Any || target.sm < prefetch::FIRST_SM {
        return;
    }
    let flow = ControlFlow::of(kernel);
    let outermost = flow.loops.loops.iter().filter(|(_, data)| data.parent.is_none());
    let headers = outermost.filter_map(|(id, _)| Some(slice(module, &flow, id)?.header));
    // A copy changes the edges and phis around it, so each slice is taken anew.
    for header in headers.take(MOST_LOOPS).collect::<Vec<_>>() {
        let flow = ControlFlow::of(kernel);
        let found = flow.loops.headed_by(flow.id(header)).and_then(|id| slice(module, &flow, id));
        if let Some(slice) = found.filter(|_| Optimization::RunAhead.fires()) {
            copy_ahead(module, &slice);
        }
    }
}

fn slice<'c>(module: &Module<'c>, flow: &ControlFlow<'c>, id: Loop) -> Option<Slice<'c>> {
    let &[latch] = flow.latches(id) else { return None };
    let header = flow.block(flow.header(id));
    let branch = flow.block(latch).terminator();
    let entries: Vec<_> = header.predecessors().filter(|&block| block != flow.block(latch)).collect();
    let &[before] = &entries[..] else { return None };
    if !flow.exiting_blocks(id).eq([latch]) || !branch.is(Opcode::LLVMBr) {
        return None;
    }
    let mut members = closure(flow, id, branch.operand(0), FxHashSet::default())?;

    let mut forms = Forms::new(module);
    let mut sectors: Vec<Form> = Vec::new();
    let mut addresses = Vec::new();
    let is_in_each_round = |load: &Value<'c>| flow.runs_each_round(id, flow.block_of(*load));
    for load in flow.instructions(id).filter(prefetch::is_plain_load).filter(is_in_each_round) {
        let address = load.operand(0);
        let form = forms.of(address);
        if flow.is_inside(id, address)
            && !sectors.iter().any(|known| prefetch::are_near(known, &form))
            && let Some(more) = closure(flow, id, address, members.clone())
        {
            members = more;
            sectors.push(form);
            addresses.push(address);
        }
        if addresses.len() == MOST_SECTORS {
            break;
        }
    }
    let mut instructions: Vec<_> = flow.instructions(id).filter(|instruction| members.contains(instruction)).collect();
    instructions.sort_by_key(|&instruction| flow.cfg.position(flow.block_of(instruction)));
    (!addresses.is_empty()).then(|| Slice { before, header, latch: flow.block(latch), instructions, addresses })
}

/// Adds the loop's instructions on which a value depends. `None` unless they are few, and all counters or arithmetic.
fn closure<'c>(
    flow: &ControlFlow<'c>,
    id: Loop,
    value: Value<'c>,
    mut members: FxHashSet<Value<'c>>,
) -> Option<FxHashSet<Value<'c>>> {
    use Opcode::*;
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        if !flow.is_inside(id, value) || !members.insert(value) {
            continue;
        }
        let can_copy = match value.opcode()? {
            LLVMPHI => flow.block_of(value) == flow.header(id),
            LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor => true,
            LLVMICmp | LLVMSelect | LLVMTrunc | LLVMZExt | LLVMSExt | LLVMFreeze | LLVMGetElementPtr => true,
            _ => false,
        };
        if !can_copy || members.len() > LARGEST_SLICE {
            return None;
        }
        pending.extend(value.operands());
    }
    Some(members)
}

fn copy_ahead<'c>(module: &Module<'c>, slice: &Slice<'c>) {
    let &Slice { before, header, latch, .. } = slice;
    let context = module.context();
    let int = context.integer(32);
    let builder = Builder::new(context);
    let ahead = builder.add_block(header.function());
    builder.at_end(ahead);
    let round = builder.phi(int);

    let mut copies = FxHashMap::default();
    let copy_of = |copies: &FxHashMap<_, _>, value: Value<'c>| copies.get(&value).copied().unwrap_or(value);
    let (phis, others): (Vec<Value>, Vec<Value>) = slice.instructions.iter().partition(|it| it.is(Opcode::LLVMPHI));
    for &phi in &phis {
        copies.insert(phi, builder.phi(phi.type_of()));
    }
    for instruction in others {
        let copy = builder.duplicate(instruction);
        instruction.operands().zip(0..).for_each(|(operand, at)| copy.set_operand(at, copy_of(&copies, operand)));
        copies.insert(instruction, copy);
    }
    for phi in phis {
        for (value, from) in phi.incoming() {
            copies[&phi].add_incoming(copy_of(&copies, value), if from == latch { ahead } else { before });
        }
    }
    slice.addresses.iter().for_each(|address| prefetch::emit(module, &builder, copies[address]));

    let next_round = builder.binary(Opcode::LLVMAdd, round, int.constant(1));
    round.add_incoming(int.zero(), before);
    round.add_incoming(next_round, ahead);
    let test = copy_of(&copies, latch.terminator().operand(0));
    let repeats_if = test.type_of().constant((latch.successors().next() == Some(header)).into());
    let repeats = builder.compare(IntPredicate::LLVMIntEQ, test, repeats_if);
    let has_rounds_left = builder.compare(IntPredicate::LLVMIntULT, next_round, int.constant(MOST_ROUNDS));
    let goes_on = builder.binary(Opcode::LLVMAnd, repeats, has_rounds_left);

    let after = builder.split_edge(before, header);
    let edge = before.successors().position(|next| next == after).expect("the edge has just been split");
    before.set_successor(edge as u32, ahead);
    builder.at_end(ahead);
    let branch = builder.branch(goes_on, ahead, after);
    context.set_loop_hint(&[branch], "llvm.loop.unroll.disable", &[]);
}
