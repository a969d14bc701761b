//! Makes a long divergent switch into a binary search.
//!
//! A divergent switch computes a mask for each case, and all stay live until their cases have run. That is quadratic for
//! the compiler, and tests every case at run time. In a tree only the masks on one path are live, and a half that no
//! lane takes is skipped. A uniform switch stays as it is, and becomes a jump table.
//!
//! ```text
//! switch x, [0: a, ..., 255: z], other   =>    branch x < 128, low, high
//!                                              low:  branch x < 64, ...
//!                                              ...:  switch x, [0: a, ..., 63: h], other
//! ```

use weft_ir::{Block, Builder, Edge, Function, Predicate, Terminator, Value};

/// A switch with more cases than this is long.
const LONG: usize = 128;
/// The most cases in a leaf of the tree. With 8, the mispredicted branches of scattered lanes doubled the time of a
/// switch whose cases are short enough to run without a test.
pub const LEAF_CASES: usize = 64;

/// The value that a block's terminator selects by, if that is a long switch.
pub fn long_switch(function: &Function, block: Block) -> Option<Value> {
    match &function.blocks[block].terminator {
        Terminator::Switch { value, cases, .. } if cases.len() > LONG => Some(*value),
        _ => None,
    }
}

/// A copy of the function, in which the switch that ends each of these blocks is a tree.
pub fn split(function: &Function, blocks: &[Block], leaf_cases: usize) -> Function {
    let mut out = Builder::new(function.clone());
    for &block in blocks {
        let Terminator::Switch { value, cases, edges } = &function.blocks[block].terminator else { continue };
        let mut sorted: Vec<(u64, &Edge)> = cases.iter().copied().zip(edges).collect();
        sorted.sort_by_key(|&(case, _)| case);
        out.block = block;
        out.location = function.blocks[block].terminator_location;
        search(&mut out, *value, &sorted, &edges[cases.len()], leaf_cases);
    }
    out.function
}

/// Ends the current block with a search among these cases, which ascend.
fn search(out: &mut Builder, value: Value, cases: &[(u64, &Edge)], default: &Edge, leaf_cases: usize) {
    if cases.len() <= leaf_cases {
        let edges = cases.iter().map(|&(_, edge)| edge).chain([default]).cloned().collect();
        let cases = cases.iter().map(|&(case, _)| case).collect();
        return out.terminate(Terminator::Switch { value, cases, edges });
    }
    let (low, high) = cases.split_at(cases.len() / 2);
    let (pivot, _) = high[0];
    let is_low = out.compare_immediate(Predicate::Ult, value, pivot as i64);
    let cold = out.function.blocks[out.block].cold;
    let halves = [low, high].map(|half| (half, out.function.add_block()));
    out.branch(is_low, halves[0].1, halves[1].1);
    for (half, block) in halves {
        out.function.blocks[block].cold = cold;
        out.block = block;
        search(out, value, half, default, leaf_cases);
    }
}
