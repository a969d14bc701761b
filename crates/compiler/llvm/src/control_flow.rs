//! The dominators and loops of an LLVM function, which its C API does not give.

use rustc_hash::FxHashMap;
use weft_ir::cfg::{Cfg, Dominators, Loop, Loops};
use weft_ir::{Edge, Function, Terminator, Type};

use super::{Block, Value};

/// The Weft IR's analyses, on a copy of a function's edges. They name a block by an id, which is its place in the
/// function.
pub struct ControlFlow<'c> {
    pub blocks: Vec<Block<'c>>,
    ids: FxHashMap<Block<'c>, weft_ir::Block>,
    /// Has only the edges.
    pub copy: Function,
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    /// The blocks of each loop, with those of its inner loops, in the function's order.
    bodies: FxHashMap<Loop, Vec<weft_ir::Block>>,
}

impl<'c> ControlFlow<'c> {
    pub fn of(function: Value<'c>) -> Self {
        let blocks: Vec<_> = function.blocks().collect();
        let mut copy = Function::new("");
        let fresh_ids = std::iter::once(Function::ENTRY).chain(std::iter::repeat_with(|| copy.add_block()));
        let ids: FxHashMap<_, _> = blocks.iter().copied().zip(fresh_ids).collect();
        let value = copy.int(Type::I32, 0);
        for block in &blocks {
            let edges = block.successors().map(|next| Edge::to(ids[&next])).collect();
            copy.blocks[ids[block]].terminator = Terminator::Switch { value, cases: Vec::new(), edges };
        }
        let cfg = Cfg::new(&copy);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let mut bodies = FxHashMap::<_, Vec<_>>::default();
        for block in copy.blocks.keys() {
            loops.around(block).for_each(|around| bodies.entry(around).or_default().push(block));
        }
        Self { blocks, ids, copy, cfg, dominators, loops, bodies }
    }

    pub fn block(&self, id: weft_ir::Block) -> Block<'c> {
        self.blocks[id.as_u32() as usize]
    }

    pub fn id(&self, block: Block<'c>) -> weft_ir::Block {
        self.ids[&block]
    }

    /// The id of an instruction's block.
    pub fn block_of(&self, instruction: Value<'c>) -> weft_ir::Block {
        self.id(instruction.block())
    }

    pub fn header(&self, id: Loop) -> weft_ir::Block {
        self.loops.loops[id].header
    }

    pub fn latches(&self, id: Loop) -> &[weft_ir::Block] {
        &self.loops.loops[id].latches
    }

    pub fn instructions(&self, id: Loop) -> impl Iterator<Item = Value<'c>> {
        self.bodies[&id].iter().flat_map(|&block| self.block(block).instructions())
    }

    /// Whether a value is an instruction of the loop.
    pub fn is_inside(&self, id: Loop, value: Value<'c>) -> bool {
        value.opcode().is_some() && self.loops.contains(id, self.block_of(value))
    }

    /// The loop's blocks that have an edge out of it.
    pub fn exiting_blocks(&self, id: Loop) -> impl Iterator<Item = weft_ir::Block> {
        let is_outside = move |block: &weft_ir::Block| !self.loops.contains(id, *block);
        self.bodies[&id].iter().copied().filter(move |&block| self.cfg.successors[block].iter().any(is_outside))
    }

    /// Whether no work-item goes round the loop without passing this block.
    pub fn runs_each_round(&self, id: Loop, block: weft_ir::Block) -> bool {
        self.latches(id).iter().all(|&latch| self.dominators.dominates(block, latch))
    }
}
