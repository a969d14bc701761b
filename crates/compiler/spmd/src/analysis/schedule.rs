//! The order in which blocks run when lanes disagree.

use cranelift_entity::SecondaryMap;
use weft_ir::{
    Block, Function,
    cfg::{Cfg, Dominators, Loops},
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
    pub end: SecondaryMap<Block, u32>,
}

impl Schedule {
    pub fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let mut parent = SecondaryMap::<Block, Option<Block>>::new();
        let mut children = SecondaryMap::<Block, Vec<(bool, u32, Block)>>::new();
        for &block in &cfg.order {
            let Some(dominator) = dominators.parent(block) else { continue };
            let left = loops.around(dominator).take_while(|&around| !loops.contains(around, block)).last();
            let above = left.map_or(dominator, |left| loops.loops[left].header);
            parent[block] = Some(above);
            children[above].push((left.is_some(), cfg.position(block), block));
        }
        let (mut order, mut position) = (Vec::new(), SecondaryMap::new());
        let mut stack = vec![Function::ENTRY];
        while let Some(block) = stack.pop() {
            position[block] = order.len() as u32;
            order.push(block);
            children[block].sort_unstable();
            stack.extend(children[block].iter().rev().map(|child| child.2));
        }
        let mut end = SecondaryMap::new();
        for &block in order.iter().rev() {
            end[block] = children[block].last().map_or(position[block] + 1, |child| end[child.2]);
        }
        Self { cfg, loops, order, position, parent, end }
    }

    /// The blocks of its subtree, itself first.
    pub fn region(&self, block: Block) -> &[Block] {
        &self.order[self.position[block] as usize..self.end[block] as usize]
    }

    /// The header that this block jumps back to, if it is a latch.
    pub fn closes(&self, block: Block) -> Option<Block> {
        let data = &self.loops.loops[self.loops.of(block)?];
        data.latches.contains(&block).then_some(data.header)
    }
}
