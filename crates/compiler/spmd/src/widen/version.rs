//! Chooses the subtrees of the schedule that are versioned: given a second copy, without masks, for when all lanes are
//! active.
//!
//! ```text
//! if (id < n) body    =>    m = id < n;  if all(m): body  else: body under m
//! ```

use weft_ir::{Block, Function, Op, Value};
use weft_optimizations::Optimization;

use super::{Widener, control::State};
use crate::analysis::Analysis;

/// The most instructions, over all parts, that are worth compiling twice.
const LARGEST_SUBTREE: usize = 6000;

/// How deep a condition is searched for what it depends on.
const DEPTH: u32 = 6;

/// Whether a condition only compares ids with bounds, so that neighbouring lanes nearly always agree.
pub fn is_predictable(function: &Function, analysis: &Analysis, condition: Value) -> bool {
    follows_from_strides(function, analysis, condition, DEPTH)
}

fn follows_from_strides(function: &Function, analysis: &Analysis, value: Value, depth: u32) -> bool {
    if analysis.shape(function, value).unknown == 0 {
        return true;
    }
    let Some(inst) = function.defining_inst(value) else { return false };
    let is_integer_arithmetic = inst.op.is_pure() && !function.type_of(value).is_float();
    let follows = |&arg: &Value| follows_from_strides(function, analysis, arg, depth - 1);
    depth > 0 && is_integer_arithmetic && inst.args.iter().all(follows)
}

impl Widener<'_> {
    /// The position at which the subtree to version ends, if this block starts one. A header's is only its loop.
    pub fn versioned_subtree(&self, block: Block, state: &State) -> Option<u32> {
        if self.flow.versions_left == 0 || self.is_full(&state.mask) || self.source.blocks[block].cold {
            return None;
        }
        let Self { schedule, source, analysis, .. } = *self;
        let mut blocks = schedule.subtree(block);
        // The blocks whose branches decide which lanes run these.
        let deciding: Vec<Block> = match schedule.loops.headed_by(block) {
            Some(this) => {
                let in_loop = blocks.iter().take_while(|&&inner| schedule.loops.contains(this, inner)).count();
                blocks = &blocks[..in_loop];
                analysis.divergent_exiting_blocks(schedule, block).collect()
            }
            None => schedule.parent[block].into_iter().collect(),
        };
        let mut conditions = deciding.iter().flat_map(|&from| source.blocks[from].terminator.operands());
        let is_usually_full = deciding.iter().any(|&from| analysis.diverges(source, from))
            && conditions.all(|&condition| is_predictable(source, analysis, condition));
        if block != Function::ENTRY && !is_usually_full {
            return None;
        }
        let insts = || blocks.iter().flat_map(|&inner| source.insts_in(inner));
        let pays = insts().count() << self.lanes.part_bits <= LARGEST_SUBTREE && insts().any(|inst| !inst.op.is_pure());
        // Steps that took different copies would wait at different barriers.
        if !pays || insts().any(|inst| inst.op == Op::Barrier) || !Optimization::UnmaskedRegion.fires() {
            return None;
        }
        Some(schedule.position[block] + blocks.len() as u32)
    }
}
