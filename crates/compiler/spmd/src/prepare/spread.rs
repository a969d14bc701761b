//! Chooses the loops of a kernel whose iterations are spread over the lanes.

use cranelift_entity::SecondaryMap;
use weft_ir::{Block, Builder, cfg::Loop};
use weft_optimizations::Optimization;

use super::{Prepared, iterations::ParallelLoop};
use crate::{
    cost::weights::{ASSUMED_TRIP_COUNT, SPREADING_THRESHOLD},
    pipeline::{self, FunctionUnit, Functions, verify_after},
};

/// A loop with more levels of loops than this inside it is not tried.
const MOST_HEIGHT: u32 = 1;

impl Prepared {
    /// The function with those loops spread that gain by it, if any does. Of two that nest, only one can be.
    /// `loop_cycles` estimates the time of each loop of a function, by its header.
    pub fn spread(
        &self,
        functions: &Functions,
        mut loop_cycles: impl FnMut(&Self) -> SecondaryMap<Block, f64>,
    ) -> Option<Self> {
        let loops = &self.schedule.loops;
        let mut heights = vec![0; loops.loops.len()];
        for (this, data) in &loops.loops {
            if let Some(parent) = data.parent {
                heights[index(parent)] = heights[index(parent)].max(heights[index(this)] + 1);
            }
        }
        let mut chosen: Vec<ParallelLoop> = Vec::new();
        let mut best = None;
        for height in 0..=MOST_HEIGHT {
            let level = loops.loops.iter().filter(|&(this, _)| heights[index(this)] == height);
            let mut trial: Vec<_> =
                level.filter_map(|(_, data)| ParallelLoop::at(self, data.header, functions)).collect();
            if trial.is_empty() {
                continue;
            }
            let before = loop_cycles(best.as_ref().unwrap_or(self));
            let after = loop_cycles(&self.with_spread(&trial)?);
            let gains = |header: Block| after[header] < before[header] * SPREADING_THRESHOLD;
            trial.retain(|it| gains(it.body.header) || !Optimization::WeighRewrites.is_enabled());
            if trial.is_empty() {
                continue;
            }
            chosen.retain(|inner| !trial.iter().any(|outer| outer.body.blocks.contains(&inner.body.header)));
            chosen.extend(trial);
            best = self.with_spread(&chosen);
        }
        best.filter(|_| Optimization::SpreadIterations.fires())
    }

    pub fn with_spread(&self, loops: &[ParallelLoop]) -> Option<Self> {
        let width = self.lanes.width();
        let mut out = Builder::new(self.without_latches());
        let mut trip_count_share = self.trip_count_share.clone();
        for parallel in loops {
            parallel.spread(&mut out, width);
            let share = match parallel.trip_count {
                Some(count) => count.div_ceil(width.into()) as f64 / count as f64,
                None => 1.0 / f64::from(width) + 0.5 / ASSUMED_TRIP_COUNT,
            };
            trip_count_share[parallel.body.header] = share;
        }
        verify_after("spread", &out.function);
        let mut unit = self.unit(out.function);
        pipeline::run(&FunctionUnit::AFTER_RESHAPING, &mut unit).ok()?;
        Some(self.rescheduled(unit, trip_count_share))
    }
}

fn index(of: Loop) -> usize {
    of.as_u32() as usize
}
