//! Keeps the copying of regions in proportion to the kernel.
//!
//! Each region is a copy of all that it can reach, so conditional barriers in a row would make code that grows with
//! their square. A barrier is harmless wherever the whole group comes together, and one there ends the sharing.
//!
//! ```text
//! if (a) barrier;  if (b) barrier;  if (c) barrier;  rest                 `rest` is in four regions
//! if (a) barrier;  if (b) barrier;  if (c) barrier;  barrier;  rest       and now in one
//! ```

use cranelift_entity::SecondaryMap;
use weft_ir::{Block, Location, Op};
use weft_optimizations::Optimization;

use crate::{analysis::Analysis, prepare::Prepared};

/// The most regions that may run through one join.
const MOST_COPIES: usize = 3;

pub fn limit_copies(prepared: &mut Prepared, group: &Analysis) {
    let Prepared { function, schedule, .. } = prepared;
    // The blocks whose last barrier starts a region that is open at the end of each block. Back edges would add a
    // constant factor for each level of loops.
    let mut open = SecondaryMap::<Block, Vec<Block>>::new();
    for &block in &schedule.order {
        let mut regions: Vec<Block> =
            schedule.cfg.predecessors[block].iter().flat_map(|&from| &open[from]).copied().collect();
        regions.sort_unstable();
        regions.dedup();
        if regions.len() > MOST_COPIES && group.is_convergent(block) && Optimization::BarriersAtJoins.fires() {
            function.append(block, Op::Barrier, &[], &[], Location::default());
            function.blocks[block].insts.rotate_right(1);
        }
        let has_barrier = function.has_op(block, &Op::Barrier);
        open[block] = if has_barrier || regions.is_empty() { vec![block] } else { regions };
    }
}
