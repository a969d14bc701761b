//! Analyses of control flow: order, predecessors, dominators and natural loops.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use crate::{Block, Function};

/// A short list of blocks.
pub type Blocks = SmallVec<[Block; 2]>;

/// The blocks that the entry reaches, and the edges among them. Parallel edges count once.
#[derive(Clone, Debug)]
pub struct Cfg {
    /// Reverse postorder: apart from back edges, a block follows all its predecessors.
    pub order: Vec<Block>,
    pub predecessors: SecondaryMap<Block, Blocks>,
    pub successors: SecondaryMap<Block, Blocks>,
    position: SecondaryMap<Block, Option<u32>>,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let mut successors = SecondaryMap::<Block, Blocks>::new();
        let mut predecessors = SecondaryMap::<Block, Blocks>::new();
        let mut seen = SecondaryMap::<Block, bool>::new();
        let mut order = Vec::new();
        let mut stack = vec![(Function::ENTRY, 0)];
        seen[Function::ENTRY] = true;
        while let Some((block, visited)) = stack.pop() {
            let edges = function.blocks[block].terminator.edges();
            // Later edges go first, so that the reversed order has them last.
            let Some(edge) = edges.iter().rev().nth(visited) else {
                for edge in edges {
                    if predecessors[edge.block].last() != Some(&block) {
                        predecessors[edge.block].push(block);
                        successors[block].push(edge.block);
                    }
                }
                order.push(block);
                continue;
            };
            stack.push((block, visited + 1));
            if !std::mem::replace(&mut seen[edge.block], true) {
                stack.push((edge.block, 0));
            }
        }
        order.reverse();
        let mut position = SecondaryMap::new();
        for (index, &block) in order.iter().enumerate() {
            position[block] = Some(index as u32);
            predecessors[block].reverse();
        }
        Self { order, predecessors, successors, position }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block].is_some()
    }

    /// The index of a block in [`Self::order`]; past the end if it is unreachable.
    pub fn position(&self, block: Block) -> u32 {
        self.position[block].unwrap_or(u32::MAX)
    }
}

/// The dominator tree of the reachable blocks.
#[derive(Clone, Debug)]
pub struct Dominators {
    parent: SecondaryMap<Block, Option<Block>>,
    children: SecondaryMap<Block, Blocks>,
    /// A block's number in a preorder walk of the tree.
    preorder: SecondaryMap<Block, u32>,
    /// The blocks that it dominates, itself included. It is 0 for an unreachable block.
    subtree_size: SecondaryMap<Block, u32>,
}

impl Dominators {
    /// Cooper, Harvey and Kennedy's iteration.
    pub fn new(cfg: &Cfg) -> Self {
        let mut parent = SecondaryMap::<Block, Option<Block>>::new();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &cfg.order[1..] {
                let known = |&before: &Block| before == Function::ENTRY || parent[before].is_some();
                let common_dominator = |mut a: Block, mut b: Block| {
                    while a != b {
                        let later = if cfg.position(a) > cfg.position(b) { &mut a } else { &mut b };
                        *later = parent[*later].expect("only the entry has no dominator");
                    }
                    a
                };
                let found = cfg.predecessors[block].iter().copied().filter(known).reduce(common_dominator);
                changed |= parent[block] != found;
                parent[block] = found;
            }
        }
        let mut children = SecondaryMap::<Block, Blocks>::new();
        let mut preorder = SecondaryMap::<Block, u32>::new();
        let mut subtree_size = SecondaryMap::<Block, u32>::new();
        for &block in cfg.order.iter().rev() {
            subtree_size[block] += 1;
            if let Some(above) = parent[block] {
                subtree_size[above] += subtree_size[block];
                children[above].push(block);
            }
        }
        for &block in &cfg.order {
            children[block].reverse();
            let mut next = preorder[block] + 1;
            for &child in &children[block] {
                preorder[child] = next;
                next += subtree_size[child];
            }
        }
        Self { parent, children, preorder, subtree_size }
    }

    /// The immediate dominator, which only the entry lacks.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parent[block]
    }

    /// The blocks that it immediately dominates, in reverse postorder.
    pub fn children(&self, block: Block) -> &[Block] {
        &self.children[block]
    }

    /// Whether every path to `b` passes `a`. A block dominates itself; an unreachable one has no such relations.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let subtree = self.preorder[a]..self.preorder[a] + self.subtree_size[a];
        self.subtree_size[b] > 0 && subtree.contains(&self.preorder[b])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone, Debug)]
pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The blocks with a back edge to the header.
    pub latches: Blocks,
}

/// The forest of natural loops. An inner loop has a lower index than those around it.
#[derive(Clone, Debug)]
pub struct Loops {
    pub loops: PrimaryMap<Loop, LoopData>,
    /// Every cycle has one entry, and so is a natural loop.
    pub reducible: bool,
    innermost: SecondaryMap<Block, Option<Loop>>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut loops = PrimaryMap::<Loop, LoopData>::new();
        let mut innermost = SecondaryMap::<Block, Option<Loop>>::new();
        let mut reducible = true;
        for &header in cfg.order.iter().rev() {
            let retreating = |from: &Block| cfg.position(*from) >= cfg.position(header);
            let mut latches: Blocks = cfg.predecessors[header].iter().copied().filter(retreating).collect();
            reducible &= latches.iter().all(|&latch| dominators.dominates(header, latch));
            latches.retain(|latch| dominators.dominates(header, *latch));
            if latches.is_empty() {
                continue;
            }
            let mut work = latches.to_vec();
            let this = loops.push(LoopData { header, parent: None, depth: 0, latches });
            innermost[header] = Some(this);
            while let Some(mut block) = work.pop() {
                if let Some(mut outermost) = innermost[block] {
                    while let Some(parent) = loops[outermost].parent {
                        outermost = parent;
                    }
                    if outermost == this {
                        continue;
                    }
                    loops[outermost].parent = Some(this);
                    block = loops[outermost].header;
                } else {
                    innermost[block] = Some(this);
                }
                work.extend(&cfg.predecessors[block]);
            }
        }
        for this in loops.keys().rev() {
            loops[this].depth = loops[this].parent.map_or(0, |parent| loops[parent].depth) + 1;
        }
        Self { loops, reducible, innermost }
    }

    /// The innermost loop around a block.
    pub fn of(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The loops around a block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(self.of(block), |&inner| self.loops[inner].parent)
    }

    /// The loop that this block is the header of.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.of(block).filter(|&this| self.loops[this].header == block)
    }

    pub fn contains(&self, this: Loop, block: Block) -> bool {
        self.around(block).any(|outer| outer == this)
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.of(block).map_or(0, |this| self.loops[this].depth)
    }
}

#[cfg(test)]
mod tests {
    use cranelift_entity::EntityRef;

    use super::*;
    use crate::{Edge, Terminator, Type};

    fn analyse(successors: &[&[usize]]) -> (Cfg, Dominators, Loops) {
        let mut function = Function::new("graph");
        let value = function.add_param(Function::ENTRY, Type::I32);
        (1..successors.len()).for_each(|_| _ = function.add_block());
        for (index, targets) in successors.iter().enumerate().filter(|(_, targets)| !targets.is_empty()) {
            let edges = targets.iter().map(|&target| Edge::to(Block::new(target))).collect();
            let cases = (1..targets.len() as u64).collect();
            function.blocks[Block::new(index)].terminator = Terminator::Switch { value, cases, edges };
        }
        let cfg = Cfg::new(&function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        (cfg, dominators, loops)
    }

    #[test]
    fn a_join_is_dominated_by_the_fork_alone() {
        let (cfg, dominators, _) = analyse(&[&[1, 2], &[3], &[3], &[], &[3]]);
        assert_eq!(cfg.order, [0, 1, 2, 3].map(Block::new));
        assert_eq!(dominators.parent(Block::new(3)), Some(Function::ENTRY));
        assert!(!dominators.dominates(Block::new(1), Block::new(3)));
        assert!(!dominators.dominates(Function::ENTRY, Block::new(4)));
    }

    #[test]
    fn loops_nest() {
        let (_, _, loops) = analyse(&[&[1], &[2, 4], &[2, 3], &[1], &[]]);
        assert!(loops.reducible);
        assert_eq!([0, 1, 2, 3, 4].map(|index| loops.depth(Block::new(index))), [0, 1, 2, 1, 0]);
    }

    #[test]
    fn a_cycle_with_two_entries_is_irreducible() {
        assert!(!analyse(&[&[1, 2], &[2], &[1]]).2.reducible);
    }
}
