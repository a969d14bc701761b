//! Optimises a function with very many loops in pieces.
//!
//! When LLVM changes a loop, it updates the dominators and the scalar evolution of all that follows. So its loop passes
//! take time in the square of a function's loops, unless they see only some at a time.
//!
//! ```text
//! k() { loop 1; ...; loop 400; }    =>    k() { piece1(); ...; piece10(); }    =>    optimise, and inline the pieces
//! ```

use weft_ir::cfg::Loop;
use weft_llvm::{Module, Value};
use weft_optimizations::Optimization;

use crate::{ControlFlow, unroll};

/// Up to this many loops in a function, the square is less than the rest of a build. Those that are to be unrolled do
/// not count: they are often many, and gain most from being optimised together.
const MOST_LOOPS: usize = 100;

const PIECE_BLOCKS: usize = 128;

/// The attribute by which pieces are found again, since passes may replace a function.
const PIECE: &str = "weft-piece";

/// Runs `optimize` while each function with too many loops is in pieces. Returns whether there was one. Its values then
/// pass through memory at the seams, until SROA has run.
pub fn optimize_in_pieces<'c>(
    module: &Module<'c>,
    kernel: Value<'c>,
    optimize: impl FnOnce() -> Result<(), String>,
) -> Result<bool, String> {
    for function in module.definitions().collect::<Vec<_>>() {
        outline_pieces(module, function);
    }
    optimize()?;
    let pieces: Vec<_> = module.definitions().filter(|function| function.text_attribute(PIECE).is_some()).collect();
    for piece in &pieces {
        piece.remove_attribute("noinline");
        piece.add_attribute("alwaysinline");
    }
    if !pieces.is_empty() {
        module.inline_marked(kernel);
    }
    Ok(!pieces.is_empty())
}

fn outline_pieces<'c>(module: &Module<'c>, function: Value<'c>) {
    if function.blocks().nth(MOST_LOOPS).is_none() {
        return;
    }
    let flow = ControlFlow::of(function);
    let stays = |&id: &Loop| unroll::request(module, &flow, id) != Some(true);
    if flow.loops.loops.keys().filter(stays).count() <= MOST_LOOPS || !Optimization::OptimizeInPieces.fires() {
        return;
    }
    for region in weft_spmd::single_entry_regions(&flow.copy, PIECE_BLOCKS, |_| 1) {
        let blocks: Vec<_> = region.into_iter().map(|id| flow.block(id)).collect();
        let Some(piece) = module.outline(&blocks) else { continue };
        piece.set_text_attribute(PIECE, "");
        piece.remove_attribute("alwaysinline");
        piece.add_attribute("noinline");
        // It may hold a barrier.
        piece.add_attribute("convergent");
    }
}
