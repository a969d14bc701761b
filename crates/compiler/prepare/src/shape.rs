//! The loops of an LLVM function.

use rustc_hash::FxHashMap;
use weft_ir::cfg::{Cfg, Dominators, Loop, Loops};
use weft_ir::{Edge, Function, Terminator, Type};
use weft_llvm::{Block, Value};

/// A function's loops, from a copy of its control flow in the Weft IR.
pub struct Shape<'c> {
    pub blocks: Vec<Block<'c>>,
    pub ids: FxHashMap<Block<'c>, weft_ir::Block>,
    pub loops: Loops,
    pub cfg: Cfg,
    pub dominators: Dominators,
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
        let dominators = Dominators::new(&cfg);
        Self { blocks, ids, loops: Loops::new(&cfg, &dominators), cfg, dominators }
    }

    pub fn block(&self, id: weft_ir::Block) -> Block<'c> {
        self.blocks[id.as_u32() as usize]
    }

    pub fn instructions(&self, id: Loop) -> impl Iterator<Item = Value<'c>> {
        let inside = self.blocks.iter().filter(move |block| self.loops.contains(id, self.ids[block]));
        inside.flat_map(|block| block.instructions())
    }

    /// Whether a value is an instruction of the loop.
    pub fn is_inside(&self, id: Loop, value: Value<'c>) -> bool {
        value.opcode().is_some() && self.loops.contains(id, self.ids[&value.block()])
    }

    /// The loop's blocks that have an edge out of it.
    pub fn exiting_blocks(&self, id: Loop) -> impl Iterator<Item = weft_ir::Block> {
        let is_inside = move |block: &weft_ir::Block| self.loops.contains(id, *block);
        self.cfg
            .order
            .iter()
            .copied()
            .filter(is_inside)
            .filter(move |&it| !self.cfg.successors[it].iter().all(is_inside))
    }

    /// Whether no work-item goes round the loop without passing this block.
    pub fn runs_each_round(&self, id: Loop, block: weft_ir::Block) -> bool {
        self.loops.loops[id].latches.iter().all(|&latch| self.dominators.dominates(block, latch))
    }
}
