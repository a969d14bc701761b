//! Divides a large function into regions with one entry, each of which could be a function.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use weft_ir::{Block, Function, cfg::Loop};

use crate::analysis::Schedule;

/// The caller branches on the exit that a region took, and each exit has results of its own.
const MOST_EXITS: usize = 8;

/// A region of less than this part of the limit is not worth its call.
const SMALLEST_PART: usize = 8;

/// Disjoint regions that each weigh at most `limit`, with the entry first and each block after its dominators.
///
/// None holds the function's entry or a return, and none cuts a loop that is itself within the limit.
pub fn single_entry_regions(function: &Function, limit: usize, weight: impl Fn(Block) -> usize) -> Vec<Vec<Block>> {
    let schedule = Schedule::new(function);
    let weights: Vec<usize> = schedule.order.iter().map(|&block| weight(block)).collect();
    let mut loop_weights = SecondaryMap::<Loop, usize>::new();
    for (&block, weight) in schedule.order.iter().zip(&weights) {
        schedule.loops.around(block).for_each(|around| loop_weights[around] += weight);
    }
    let is_within_small_loop = |block| {
        let mut around = schedule.loops.around(block).filter(|&around| schedule.header(around) != block);
        around.next().is_some_and(|innermost| loop_weights[innermost] <= limit)
    };

    let mut regions = Vec::new();
    let mut start = 1;
    while let Some(&entry) = schedule.order.get(start) {
        let region =
            if is_within_small_loop(entry) { start..start } else { longest(&schedule, &weights, start, limit) };
        if weights[region.clone()].iter().sum::<usize>() * SMALLEST_PART >= limit {
            start = region.end;
            regions.push(schedule.order[region].to_vec());
        } else {
            start += 1;
        }
    }
    regions
}

/// The longest run of the schedule from `start` on that can be a region. It may be empty.
fn longest(schedule: &Schedule, weights: &[usize], start: usize, limit: usize) -> Range<usize> {
    let position = |block: &Block| schedule.position[*block] as usize;
    let mut end = start;
    let mut total = 0;
    // The run must reach this far, to hold every edge into it but those to its entry.
    let mut last_predecessor = start;
    let mut exits = FxHashSet::default();
    for (at, &block) in schedule.order.iter().enumerate().skip(start) {
        let predecessors = schedule.cfg.predecessors[block].iter().map(position);
        let successors = &schedule.cfg.successors[block];
        total += weights[at];
        let is_second_entry = at > start && predecessors.clone().any(|from| from < start);
        if total > limit || is_second_entry || successors.is_empty() || successors.len() > limit {
            break;
        }
        last_predecessor = predecessors.fold(last_predecessor, usize::max);
        exits.remove(&at);
        exits.extend(successors.iter().map(position).filter(|to| !(start..=at).contains(to)));
        if last_predecessor <= at && (1..=MOST_EXITS).contains(&exits.len()) {
            end = at + 1;
        }
    }
    start..end
}
