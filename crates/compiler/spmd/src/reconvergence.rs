//! Finds barriers and uniform collectives at which work-items would fail to reconverge.
//!
//! Lanes that diverge come together again at the next join, at the header of their loop, or after it. That is not
//! enough where they reach one barrier in different iterations:
//!
//! ```c
//! for (;;) {
//!     if (!ready(id)) continue;    // These lanes wait for the iteration to end,
//!     barrier();                   // while the others pass the barrier without them.
//! }
//! ```

use rustc_hash::FxHashSet;
use weft_abi::Variant;
use weft_ir::{Block, Function, InstData, Op, SubGroupOp};
use weft_optimizations::count;

use crate::{
    analysis::{Analysis, Schedule},
    lanes::Lanes,
    layout::{Layout, Tiling},
    prepare::{Prepared, ids},
};

/// Whether work-items may be left waiting at a block, while others pass the barrier or the [`Op::Meet`] that would be
/// their next.
pub fn may_miss_reconvergence(kernel: &Function, sub_group_size: u32) -> Result<bool, String> {
    let schedule = Schedule::new(kernel);
    let in_loops = || schedule.order.iter().filter(|&&block| schedule.loops.of(block).is_some());
    let barriers = in_loops().any(|&block| kernel.has_op(block, &Op::Barrier));
    let collectives = in_loops().any(|&block| kernel.has_op(block, &Op::Meet));
    if !barriers && !collectives {
        return Ok(false);
    }

    let lanes = Lanes::new(0, if collectives { sub_group_size.ilog2() } else { 1 });
    let layout = Layout { lanes, row_bits: 0, tiling: Tiling::Group(None) };
    let mut function = kernel.clone();
    let mut inputs = Vec::new();
    ids::lower(&mut function, &mut inputs, &layout, &Variant::default());
    // What fires here is no part of the code.
    let (prepared, _) = count(|| Prepared::new(function, if collectives { lanes } else { Lanes::ONE }, false));
    let prepared = prepared?;

    let misses_barrier = barriers && is_missed(&prepared, &prepared.analyse_group(&inputs), &Op::Barrier);
    Ok(misses_barrier || collectives && is_missed(&prepared, &prepared.analyse_kernel(&inputs, &layout), &Op::Meet))
}

/// `point` is the operation at which lanes must reconverge.
fn is_missed(prepared: &Prepared, analysis: &Analysis, point: &Op) -> bool {
    let Prepared { function, schedule, .. } = prepared;
    let points = schedule.order.iter().filter(|&&block| function.has_op(block, point));
    points.filter(|&&block| *point == Op::Barrier || !is_broadcast_to_some(prepared, analysis, block)).any(|&block| {
        let waiting = || analysis.waiting_beside(block).map(|position| schedule.block_at(position));
        let have_met_nobody = |&other: &Block| part_without_meeting(prepared, other, block, point);
        comes_next(prepared, waiting().collect(), block, point)
            && comes_next(prepared, waiting().filter(have_met_nobody).collect(), block, point)
    })
}

/// Whether work-items can go from one branch to both blocks in the same round, and pass no such point or barrier on
/// either way. Otherwise the two could only be at different ones, as in the arms of an `if` that each have their own.
fn part_without_meeting(prepared: &Prepared, waiting: Block, target: Block, point: &Op) -> bool {
    let Prepared { function, schedule, .. } = prepared;
    let loops = &schedule.loops;
    let starts_round =
        |block| loops.headed_by(block).is_some_and(|id| loops.contains(id, waiting) && loops.contains(id, target));
    let origins = |end: Block| {
        let mut found = FxHashSet::default();
        let mut pending = schedule.cfg.predecessors[end].to_vec();
        while let Some(block) = pending.pop() {
            if found.insert(block) && !meets(function, block, point) && !starts_round(block) {
                pending.extend(&schedule.cfg.predecessors[block]);
            }
        }
        found
    };
    starts_round(target) || !origins(waiting).is_disjoint(&origins(target))
}

fn meets(function: &Function, block: Block, point: &Op) -> bool {
    function.has_op(block, point) || function.has_op(block, &Op::Barrier)
}

/// Whether the block's meetings are all broadcasts, in loops that all lanes leave together. Lanes that skip one get no
/// extra iteration to make up for it, so the program means to leave them out, as a GPU does. Were they to run on to
/// their next broadcast, the others would read the values of a later iteration from them.
fn is_broadcast_to_some(prepared: &Prepared, analysis: &Analysis, block: Block) -> bool {
    let Prepared { function, schedule, .. } = prepared;
    let collectives: Vec<_> =
        function.insts_in(block).filter(|inst| matches!(inst.op, Op::Meet | Op::SubGroup(_))).collect();
    let is_broadcast = |inst: &&InstData| {
        inst.op == Op::SubGroup(SubGroupOp::Shuffle) && analysis.shape(function, inst.args[1]).is_uniform()
    };
    let mut meetings = (0..collectives.len()).filter(|&at| collectives[at].op == Op::Meet);
    let mut headers = schedule.loops.around(block).map(|around| schedule.loops.loops[around].header);
    meetings.all(|at| collectives.get(at + 1).is_some_and(is_broadcast))
        && headers.all(|header| analysis.divergent_exits[header].is_empty())
}

/// Whether a path leads from one of these blocks to the target without passing another such point or a barrier.
fn comes_next(prepared: &Prepared, mut pending: Vec<Block>, target: Block, point: &Op) -> bool {
    let Prepared { function, schedule, .. } = prepared;
    let mut seen = FxHashSet::default();
    while let Some(block) = pending.pop() {
        if block == target {
            return true;
        }
        if seen.insert(block) && !meets(function, block, point) {
            pending.extend(&schedule.cfg.successors[block]);
        }
    }
    false
}
