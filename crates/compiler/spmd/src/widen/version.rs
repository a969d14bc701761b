//! Chooses the regions that get a second copy, without masks, for when all lanes are active.

use weft_ir::{Block, Function, Op, Value};
use weft_optimizations::Optimization;

use super::{Widener, control::State};
use crate::analysis::Analysis;

/// The most instructions, over all parts, that are worth compiling twice.
const LARGEST_REGION: usize = 6000;

/// Whether a condition only compares ids with bounds, so that neighbouring lanes nearly always agree.
pub fn is_predictable(function: &Function, analysis: &Analysis, value: Value, depth: u32) -> bool {
    let follows = |args: &[Value]| args.iter().all(|&arg| is_predictable(function, analysis, arg, depth - 1));
    match function.source(value) {
        _ if analysis.shape(function, value).unknown == 0 => true,
        Some(inst) => depth > 0 && inst.op.is_pure() && !function.type_of(value).is_float() && follows(&inst.args),
        None => false,
    }
}

impl Widener<'_> {
    /// The end of the region to copy, if this block starts one.
    pub fn versioned_region(&self, block: Block, state: &State) -> Option<u32> {
        if self.flow.versions_left == 0 || self.is_full(&state.mask) || self.source.blocks[block].cold {
            return None;
        }
        let (schedule, source) = (self.schedule, self.source);
        let mut region = schedule.region(block);
        let deciding: Vec<Block> = match schedule.loops.headed_by(block) {
            Some(this) => {
                region = &region[..region.iter().take_while(|&&inner| schedule.loops.contains(this, inner)).count()];
                let exits = self.analysis.carried[block].iter().map(|&exit| schedule.order[exit as usize]);
                exits.flat_map(|exit| &schedule.cfg.predecessors[exit]).copied().collect()
            }
            None => schedule.parent[block].into_iter().collect(),
        };
        let predictable = |&from: &Block| {
            source.blocks[from].terminator.operands().iter().all(|&it| is_predictable(source, self.analysis, it, 6))
        };
        let divergent = deciding.iter().any(|&from| self.analysis.diverges(source, from));
        if block != Function::ENTRY && !(divergent && deciding.iter().all(predictable)) {
            return None;
        }
        let ops = region.iter().flat_map(|&inner| &source.blocks[inner].insts).map(|&inst| &source.insts[inst].op);
        // Steps that took different copies would wait at different barriers.
        let fits =
            ops.clone().count() << self.lanes.part_bits <= LARGEST_REGION && ops.clone().all(|op| *op != Op::Barrier);
        let pays = fits && ops.clone().any(|op| !op.is_pure());
        (pays && Optimization::UnmaskedRegion.fires()).then_some(schedule.position[block] + region.len() as u32)
    }
}
