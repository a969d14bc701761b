//! Finds barriers and uniform collectives at which work-items would not meet.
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
    analysis::{Analysis, Schedule},
    lanes::Lanes,
    layout::{Cover, Layout},
    prepare::{Prepared, ids},
};

/// Whether work-items may be left waiting at a block, while others pass the barrier or the [`Op::Meet`] that would be
/// their next.
pub fn may_miss_a_meeting(kernel: &Function, sub_group_size: u32) -> Result<bool, String> {
    let schedule = Schedule::new(kernel);
    let is_repeated =
        |op: &Op| schedule.order.iter().any(|&it| schedule.loops.of(it).is_some() && holds(kernel, it, op));
    let (barriers, collectives) = (is_repeated(&Op::Barrier), is_repeated(&Op::Meet));
    if !barriers && !collectives {
        return Ok(false);
    }
    let lanes = Lanes { vector_bits: 0, part_bits: if collectives { sub_group_size.ilog2() } else { 1 } };
    let layout = Layout { lanes, row_bits: 0, cover: Cover::Tiles(None) };
    let (function, inputs) = ids::lower(kernel.clone(), &layout, &Variant::default());
    let prepared = count(|| Prepared::new(function, if collectives { lanes } else { Lanes::ONE }, false)).0?;
    let in_group = || prepared.analyse_group(inputs.iter().map(|input| input.is_shared()));
    let in_sub_group = || prepared.analyse(&inputs.iter().map(|input| input.shape(&layout)).collect::<Vec<_>>());
    Ok(barriers && is_missed(&prepared, &in_group(), &Op::Barrier)
        || collectives && is_missed(&prepared, &in_sub_group(), &Op::Meet))
}

fn holds(function: &Function, block: Block, op: &Op) -> bool {
    function.blocks[block].insts.iter().any(|&inst| function.insts[inst].op == *op)
}

fn is_missed(prepared: &Prepared, analysis: &Analysis, meeting: &Op) -> bool {
    let Prepared { function, schedule, .. } = prepared;
    schedule.order.iter().filter(|&&block| holds(function, block, meeting)).any(|&block| {
        let waiting = analysis.waiting_beside(block).map(|position| schedule.order[position as usize]);
        comes_next(prepared, waiting.collect(), block, meeting)
    })
}

/// Whether a path leads from one of these blocks to the target without passing another meeting or a barrier.
fn comes_next(
    Prepared { function, schedule, .. }: &Prepared,
    mut pending: Vec<Block>,
    target: Block,
    meeting: &Op,
) -> bool {
    let mut seen = FxHashSet::default();
    while let Some(block) = pending.pop() {
        if block == target {
            return true;
        }
        if seen.insert(block) && !holds(function, block, meeting) && !holds(function, block, &Op::Barrier) {
            pending.extend(&schedule.cfg.successors[block]);
        }
    }
    false
}
