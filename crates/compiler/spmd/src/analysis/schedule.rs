//! The order in which blocks run when lanes diverge.

use cranelift_entity::SecondaryMap;
use weft_ir::{
    Block, Function,
    cfg::{Cfg, Dominators, Loop, Loops},
};

/// A topological order in which each loop, and all that a block dominates, is contiguous (Moll and Hack, "Partial
/// control-flow linearization", 2018). It is a preorder of the dominator tree, where a block that follows a loop hangs
/// from the loop's header.
pub struct Schedule {
    pub cfg: Cfg,
    pub loops: Loops,
    pub order: Vec<Block>,
    pub position: SecondaryMap<Block, u32>,
    pub parent: SecondaryMap<Block, Option<Block>>,
    /// The position after the last block of its subtree.
    end: SecondaryMap<Block, u32>,
}

impl Schedule {
    pub fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let mut parent = SecondaryMap::<Block, Option<Block>>::new();
        let mut children = SecondaryMap::<Block, Vec<Block>>::new();
        let mut follows_loop = SecondaryMap::<Block, bool>::new();
        for &block in &cfg.order {
            let Some(dominator) = dominators.parent(block) else { continue };
            let outermost_exited = loops.around(dominator).take_while(|&around| !loops.contains(around, block)).last();
            let above = outermost_exited.map_or(dominator, |exited| loops.loops[exited].header);
            parent[block] = Some(above);
            children[above].push(block);
            follows_loop[block] = outermost_exited.is_some();
        }
        let mut order = Vec::new();
        let mut position = SecondaryMap::new();
        let mut stack = vec![Function::ENTRY];
        while let Some(block) = stack.pop() {
            position[block] = order.len() as u32;
            order.push(block);
            children[block].sort_unstable_by_key(|&child| (follows_loop[child], cfg.position(child)));
            stack.extend(children[block].iter().rev());
        }
        let mut end = SecondaryMap::new();
        for &block in order.iter().rev() {
            end[block] = children[block].last().map_or(position[block] + 1, |&child| end[child]);
        }
        Self { cfg, loops, order, position, parent, end }
    }

    pub fn block_at(&self, position: u32) -> Block {
        self.order[position as usize]
    }

    pub fn header(&self, of: Loop) -> Block {
        self.loops.loops[of].header
    }

    /// The blocks of its subtree, itself first.
    pub fn subtree(&self, block: Block) -> &[Block] {
        &self.order[self.position[block] as usize..self.end[block] as usize]
    }

    /// The blocks outside a header's loop that lead to it.
    pub fn entries(&self, header: Block) -> impl Iterator<Item = Block> {
        self.cfg.predecessors[header].iter().copied().filter(move |&block| self.header_of_latch(block) != Some(header))
    }

    /// The header that this block jumps back to, if it is a latch.
    pub fn header_of_latch(&self, block: Block) -> Option<Block> {
        let data = &self.loops.loops[self.loops.of(block)?];
        data.latches.contains(&block).then_some(data.header)
    }
}
