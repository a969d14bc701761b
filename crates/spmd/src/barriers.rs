//! Finds barriers at which lanes would not meet.
//!
//! Lanes that part come together again at the next join, at the top of their loop, or after it. That fails where they
//! reach one barrier in different rounds:
//!
//! ```c
//! for (;;) {
//!     if (!ready(id)) continue;    // These lanes wait for the round to end,
//!     barrier();                   // while the others pass the barrier without them.
//! }
//! ```

use rustc_hash::FxHashSet;
use weft_abi::Variant;
use weft_ir::{Block, Function, Op};
use weft_optimizations::count;

use crate::{
    analysis::Schedule,
    lanes::Lanes,
    layout::{Cover, Layout},
    prepare::{Prepared, ids},
};

/// Whether work-items may be left waiting at a block, while others pass the barrier that would be their next.
pub fn may_miss_a_barrier(kernel: &Function) -> Result<bool, String> {
    let schedule = Schedule::new(kernel);
    let is_repeated = |&block: &Block| has_barrier(kernel, block) && schedule.loops.of(block).is_some();
    if !schedule.order.iter().any(is_repeated) {
        return Ok(false);
    }
    // Any layout will do in which every id differs between work-items.
    let layout = Layout { lanes: Lanes { vector_bits: 1, part_bits: 0 }, row_bits: 0, cover: Cover::Tiles(None) };
    let (function, inputs) = ids::lower(kernel.clone(), &layout, &Variant::default());
    let prepared = count(|| Prepared::new(function, Lanes::ONE, false)).0?;
    let group = prepared.analyse_group(inputs.iter().map(|input| input.is_shared()));
    let Prepared { function, schedule, .. } = &prepared;
    let is_missed = |&barrier: &Block| {
        let waiting = group.waiting_beside(barrier).map(|position| schedule.order[position as usize]);
        has_barrier(function, barrier) && is_next_barrier(&prepared, waiting.collect(), barrier)
    };
    Ok(schedule.order.iter().any(is_missed))
}

fn has_barrier(function: &Function, block: Block) -> bool {
    function.blocks[block].insts.iter().any(|&inst| function.insts[inst].op == Op::Barrier)
}

/// Whether a path leads from one of these blocks to the barrier without passing another.
fn is_next_barrier(Prepared { function, schedule, .. }: &Prepared, mut pending: Vec<Block>, barrier: Block) -> bool {
    let mut seen = FxHashSet::default();
    while let Some(block) = pending.pop() {
        if block == barrier {
            return true;
        }
        if seen.insert(block) && !has_barrier(function, block) {
            pending.extend(&schedule.cfg.successors[block]);
        }
    }
    false
}
