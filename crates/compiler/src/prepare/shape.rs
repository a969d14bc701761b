//! The loops of an LLVM function.

use rustc_hash::FxHashMap;
use weft_ir::cfg::{Cfg, Dominators, Loops};
use weft_ir::{Edge, Function, Terminator, Type};

use crate::llvm::{Block, Value};

/// A function's loops, from a copy of its control flow in the Weft IR.
pub struct Shape<'c> {
    pub blocks: Vec<Block<'c>>,
    pub ids: FxHashMap<Block<'c>, weft_ir::Block>,
    pub loops: Loops,
    pub cfg: Cfg,
}

impl<'c> Shape<'c> {
    pub fn of(function: Value<'c>) -> Self {
        let blocks: Vec<_> = function.blocks().collect();
        let mut copy = Function::new("");
        let fresh = std::iter::once(Function::ENTRY).chain(std::iter::repeat_with(|| copy.add_block()));
        let ids: FxHashMap<_, _> = blocks.iter().copied().zip(fresh).collect();
        let value = copy.int(Type::I32, 0);
        for block in &blocks {
            let edges = block.successors().map(|next| Edge::to(ids[&next])).collect();
            copy.blocks[ids[block]].terminator = Terminator::Switch { value, cases: Vec::new(), edges };
        }
        let cfg = Cfg::new(&copy);
        Self { blocks, ids, loops: Loops::new(&cfg, &Dominators::new(&cfg)), cfg }
    }
}
