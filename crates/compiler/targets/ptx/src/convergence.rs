//! Gives each sub-group operation the mask of the lanes that take part in it.
//!
//! From sm_70 on, the threads of a warp are scheduled one by one, and need not meet again after a branch or a loop.
//! `activemask` then names whichever happen to be there. So the mask follows from the control flow instead: it is the
//! whole sub-group at the entry, a vote parts it at a branch, and it is whole again where the paths join. A function
//! that all of a sub-group must reach thus names all of it, since [`super::meetings`] has seen to it that they do so in
//! one round. Each instruction waits for the lanes that it names.
//!
//! ```text
//! if (odd) x = shuffle(x, 1);        m = ballot.sync(all, odd); if (odd) x = shfl.sync(m, x, 1);
//! y = reduce(x);                     y = reduce(all, x);
//! ```
//!
//! As the masks are then plain values, no later change to the control flow can make them wrong.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_abi::Variant;
use weft_ir::Block;
use weft_llvm::{Builder, Module, Opcode, Value};
use weft_optimizations::Optimization;
use weft_prepare::{Primitive, Shape};

use super::{primitives, uniformity::Uniformity};

/// Gives each loop a preheader and one latch.
const SIMPLIFY_LOOPS: &str = "function(loop-simplify)";
/// Leaves only branches that skip one region, and loops that are left at their latch.
const STRUCTURIZE: &str =
    "function(lower-switch,mergereturn,fix-irreducible,unify-loop-exits,structurizecfg,loop-simplify)";

/// The lanes that go from one block toward another.
#[derive(Clone, Copy)]
struct Flow {
    from: Block,
    /// The value of the branch's condition in those lanes, unless all go that way.
    condition: Option<bool>,
}

/// Where a block's mask comes from.
#[derive(Clone, Copy)]
enum Source {
    Entry,
    Dominator(Flow),
    Loop { preheader: Flow, latch: Flow },
}

fn is_sub_group_operation(instruction: &Value) -> bool {
    matches!(Primitive::called_by(*instruction), Some(Primitive::SubGroup(_)))
}

/// Afterwards each such operation calls [`primitives::among`], with its mask as the last argument.
pub fn pass_masks<'c>(module: &Module<'c>, body: Value<'c>, variant: &Variant, size: u32) -> Result<(), String> {
    if !body.instructions().any(|instruction| is_sub_group_operation(&instruction)) {
        return Ok(());
    }
    for pipeline in [SIMPLIFY_LOOPS, STRUCTURIZE] {
        if pipeline == STRUCTURIZE {
            let_all_paths_return(module, body);
        }
        module.run_passes(pipeline, None)?;
        let calls: Vec<_> = body.instructions().filter(is_sub_group_operation).collect();
        let shape = Shape::of(body);
        let tracer = Tracer { shape: &shape, uniformity: Uniformity::of(&shape) };
        let Some(sources) = tracer.trace(&calls) else { continue };

        let builder = Builder::new(module.context());
        builder.at_entry(body);
        let members = primitives::members(module, &builder, variant, size);
        let masks = build_masks(module, &shape, &sources, members);
        for call in calls {
            // No lane comes to a block that has no mask.
            let mask = masks.get(&shape.ids[&call.block()]).copied().unwrap_or(members);
            let arguments: Vec<_> = call.arguments().chain([mask]).collect();
            builder.before(call);
            call.replace_uses_with(builder.call(primitives::among(module, call), &arguments));
            call.erase();
        }
        return Ok(());
    }
    Err("the control flow around a sub-group function cannot be structured".into())
}

/// LLVM structures only a function in which a return can be reached from every block.
fn let_all_paths_return<'c>(module: &Module<'c>, body: Value<'c>) {
    let shape = Shape::of(body);
    let builder = Builder::new(module.context());
    let exit = builder.add_block(body);
    builder.at_end(exit);
    builder.leave(None);
    for block in shape.blocks.iter().filter(|block| block.terminator().opcode() == Some(Opcode::LLVMUnreachable)) {
        block.terminator().erase();
        builder.at_end(*block);
        builder.jump(exit);
    }
    let mut has_exit = FxHashSet::default();
    for &block in &shape.cfg.order {
        for &next in &shape.cfg.successors[block] {
            has_exit.extend(shape.loops.around(block).filter(|&around| !shape.loops.contains(around, next)));
        }
    }
    for (_, endless) in shape.loops.loops.iter().filter(|(id, _)| !has_exit.contains(id)) {
        let header = shape.block(endless.header);
        header.terminator().split_block();
        let rest = header.successors().next().expect("a block that was split jumps to its rest");
        header.terminator().erase();
        builder.at_end(header);
        builder.branch(module.context().integer(1).all_ones(), rest, exit);
    }
}

struct Tracer<'a, 'c> {
    shape: &'a Shape<'c>,
    uniformity: Uniformity<'a, 'c>,
}

impl<'c> Tracer<'_, 'c> {
    /// The sources of these calls' masks, and of all that those come from. `None` if more than one branch decides
    /// which lanes come to some block.
    fn trace(&self, calls: &[Value<'c>]) -> Option<FxHashMap<Block, Source>> {
        let blocks = calls.iter().map(|call| self.shape.ids[&call.block()]);
        let mut pending: Vec<_> = blocks.filter(|&block| self.shape.cfg.is_reachable(block)).collect();
        let mut sources = FxHashMap::default();
        while let Some(block) = pending.pop() {
            if sources.contains_key(&block) {
                continue;
            }
            let source = self.source(block)?;
            match source {
                Source::Entry => {}
                Source::Dominator(flow) => pending.push(flow.from),
                Source::Loop { preheader, latch } => pending.extend([preheader.from, latch.from]),
            }
            sources.insert(block, source);
        }
        self.shape.loops.reducible.then_some(sources)
    }

    fn source(&self, block: Block) -> Option<Source> {
        let Shape { cfg, loops, dominators, .. } = self.shape;
        let Some(mut dominator) = dominators.parent(block) else { return Some(Source::Entry) };
        if let Some(headed) = loops.headed_by(block) {
            let &[latch] = &loops.loops[headed].latches[..] else { return None };
            let enters = |next| next == block;
            // A latch in an inner loop would be reached by its lanes at different times.
            let is_simple = cfg.predecessors[block].len() == 2 && loops.of(latch) == Some(headed);
            let source = Source::Loop { preheader: self.flow(dominator, enters)?, latch: self.flow(latch, enters)? };
            return (is_simple && loops.of(dominator) == loops.loops[headed].parent).then_some(source);
        }
        // The lanes that enter an inner loop together come out of it together.
        while loops.of(dominator) != loops.of(block) {
            dominator = dominators.parent(dominator)?;
        }

        let mut on_the_way = FxHashSet::from_iter([block]);
        let mut pending = vec![block];
        while let Some(later) = pending.pop() {
            let earlier = cfg.predecessors[later].iter().copied();
            pending.extend(earlier.filter(|&earlier| earlier != dominator && on_the_way.insert(earlier)));
        }
        let stays = |next: Block| on_the_way.contains(&next);
        let never_strays =
            |between: &Block| *between == block || cfg.successors[*between].iter().all(|&next| stays(next));
        if on_the_way.iter().all(never_strays) { self.flow(dominator, stays).map(Source::Dominator) } else { None }
    }

    /// The lanes that leave `from` for one of the `wanted` blocks.
    fn flow(&self, from: Block, wanted: impl Fn(Block) -> bool) -> Option<Flow> {
        let block = self.shape.block(from);
        let taken: Vec<_> = block.successors().map(|next| wanted(self.shape.ids[&next])).collect();
        if !taken.contains(&false) || self.uniformity.of_branch(block) && Optimization::UniformVotes.fires() {
            return Some(Flow { from, condition: None });
        }
        (block.terminator().opcode() == Some(Opcode::LLVMBr)).then_some(Flow { from, condition: Some(taken[0]) })
    }
}

fn build_masks<'c>(
    module: &Module<'c>,
    shape: &Shape<'c>,
    sources: &FxHashMap<Block, Source>,
    members: Value<'c>,
) -> FxHashMap<Block, Value<'c>> {
    let builder = Builder::new(module.context());
    let mut votes = FxHashMap::default();
    let mut lanes = |flow: Flow, mask: Value<'c>| {
        let Some(condition) = flow.condition else { return mask };
        let branch = shape.block(flow.from).terminator();
        builder.before(branch);
        let vote = || builder.intrinsic(module, "llvm.nvvm.vote.ballot.sync", &[], &[mask, branch.operand(0)]);
        let votes = *votes.entry(flow.from).or_insert_with(vote);
        let agreeing = if condition { votes } else { builder.binary(Opcode::LLVMXor, votes, mask) };
        builder.binary(Opcode::LLVMAnd, agreeing, mask)
    };

    let mut masks = FxHashMap::default();
    for &block in &shape.cfg.order {
        let mask = match sources.get(&block) {
            None => continue,
            Some(Source::Entry) => members,
            Some(&Source::Dominator(flow)) => lanes(flow, masks[&flow.from]),
            Some(Source::Loop { .. }) => {
                builder.before(shape.block(block).instructions().next().expect("a block has a terminator"));
                builder.phi(members.type_of())
            }
        };
        masks.insert(block, mask);
    }
    for block in &shape.cfg.order {
        if let Some(&Source::Loop { preheader, latch }) = sources.get(block) {
            for flow in [preheader, latch] {
                masks[block].add_incoming(lanes(flow, masks[&flow.from]), shape.block(flow.from));
            }
        }
    }
    masks
}
