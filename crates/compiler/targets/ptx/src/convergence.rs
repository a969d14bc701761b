//! Gives each sub-group operation the mask of the lanes that take part in it.
//!
//! From sm_70 on, the threads of a warp are scheduled one by one, and need not meet again after a branch or a loop.
//! `activemask` then names whichever happen to be there. So the mask follows from the control flow instead: it is the
//! whole sub-group at the entry, a vote splits it at a branch, and it is whole again where the paths join. A function
//! that all of a sub-group must reach thus names all of it, since the pass `coroutine` has seen to it that they do so in
//! one round. Each instruction waits for the lanes that it names.
//!
//! ```text
//! if (odd) x = shuffle(x, 1);        m = ballot.sync(all, odd); if (odd) x = shfl.sync(m, x, 1);
//! y = reduce(x);                     y = reduce(all, x);
//! ```
//!
//! As the masks are then plain values, no later change to the control flow can make them wrong.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_import::Primitive;
use weft_ir::Block;
use weft_llvm::{Builder, ControlFlow, Module, Opcode, Value};
use weft_optimizations::Optimization;

use crate::{Lowered, primitives, uniformity::Uniformity};

/// Gives each loop a preheader and one latch.
const SIMPLIFY_LOOPS: &str = "function(loop-simplify)";
/// Leaves only branches that skip one region, and loops that are left at their latch.
const STRUCTURIZE: &str =
    "function(lower-switch,mergereturn,fix-irreducible,unify-loop-exits,structurizecfg,loop-simplify)";

/// The lanes that go from one block toward another.
#[derive(Clone, Copy)]
struct Lanes {
    from: Block,
    /// The value of the branch's condition in those lanes, unless all go that way.
    condition: Option<bool>,
}

/// Where a block's mask comes from.
#[derive(Clone, Copy)]
enum MaskSource {
    Entry,
    Dominator(Lanes),
    Loop { preheader: Lanes, latch: Lanes },
}

fn is_sub_group_operation(instruction: &Value) -> bool {
    matches!(Primitive::called_by(*instruction), Some(Primitive::SubGroup(_)))
}

/// Afterwards each such operation calls [`primitives::among`], with its mask as the last argument.
pub fn pass_masks(
    &mut Lowered { ref module, kernel: body, variant, sub_group_size, .. }: &mut Lowered,
) -> Result<(), String> {
    if !body.instructions().any(|instruction| is_sub_group_operation(&instruction)) {
        return Ok(());
    }
    for pipeline in [SIMPLIFY_LOOPS, STRUCTURIZE] {
        if pipeline == STRUCTURIZE {
            let_all_paths_return(module, body);
        }
        module.run_passes(pipeline, None)?;
        let calls: Vec<_> = body.instructions().filter(is_sub_group_operation).collect();
        let flow = ControlFlow::of(body);
        let tracer = Tracer { flow: &flow, uniformity: Uniformity::of(&flow) };
        let Some(sources) = tracer.trace(&calls) else { continue };

        let builder = Builder::new(module.context());
        builder.at_entry(body);
        let members = primitives::members(module, &builder, variant, sub_group_size);
        let masks = build_masks(module, &flow, &sources, members);
        for call in calls {
            // No lane comes to a block that has no mask.
            let mask = masks.get(&flow.block_of(call)).copied().unwrap_or(members);
            let arguments: Vec<_> = call.arguments().chain([mask]).collect();
            builder.before(call);
            call.replace_with(builder.call(primitives::among(module, call), &arguments));
        }
        return Ok(());
    }
    Err("the control flow around a sub-group function cannot be structured".into())
}

/// LLVM structures only a function in which a return can be reached from every block.
fn let_all_paths_return<'c>(module: &Module<'c>, body: Value<'c>) {
    let flow = ControlFlow::of(body);
    let builder = Builder::new(module.context());
    let exit = builder.add_block(body);
    builder.at_end(exit);
    builder.ret(None);
    for block in flow.blocks.iter().filter(|block| block.terminator().is(Opcode::LLVMUnreachable)) {
        block.terminator().erase();
        builder.at_end(*block);
        builder.jump(exit);
    }
    let mut has_exit = FxHashSet::default();
    for &block in &flow.cfg.order {
        for &next in &flow.cfg.successors[block] {
            has_exit.extend(flow.loops.around(block).filter(|&around| !flow.loops.contains(around, next)));
        }
    }
    for (_, endless) in flow.loops.loops.iter().filter(|(id, _)| !has_exit.contains(id)) {
        let header = flow.block(endless.header);
        header.terminator().split_block();
        let rest = header.successors().next().expect("a block that was split jumps to its rest");
        header.terminator().erase();
        builder.at_end(header);
        builder.branch(module.context().integer(1).all_ones(), rest, exit);
    }
}

struct Tracer<'a, 'c> {
    flow: &'a ControlFlow<'c>,
    uniformity: Uniformity<'a, 'c>,
}

impl<'c> Tracer<'_, 'c> {
    /// The sources of these calls' masks, and of all that those come from. `None` if more than one branch decides
    /// which lanes come to some block.
    fn trace(&self, calls: &[Value<'c>]) -> Option<FxHashMap<Block, MaskSource>> {
        let blocks = calls.iter().map(|&call| self.flow.block_of(call));
        let mut pending: Vec<_> = blocks.filter(|&block| self.flow.cfg.is_reachable(block)).collect();
        let mut sources = FxHashMap::default();
        while let Some(block) = pending.pop() {
            if sources.contains_key(&block) {
                continue;
            }
            let source = self.source(block)?;
            match source {
                MaskSource::Entry => {}
                MaskSource::Dominator(lanes) => pending.push(lanes.from),
                MaskSource::Loop { preheader, latch } => pending.extend([preheader.from, latch.from]),
            }
            sources.insert(block, source);
        }
        self.flow.loops.reducible.then_some(sources)
    }

    fn source(&self, block: Block) -> Option<MaskSource> {
        let ControlFlow { cfg, loops, dominators, .. } = self.flow;
        let Some(mut dominator) = dominators.parent(block) else { return Some(MaskSource::Entry) };
        if let Some(headed) = loops.headed_by(block) {
            let &[latch] = &loops.loops[headed].latches[..] else { return None };
            let enters = |next| next == block;
            // A latch in an inner loop would be reached by its lanes at different times.
            let is_simple = cfg.predecessors[block].len() == 2 && loops.of(latch) == Some(headed);
            let source =
                MaskSource::Loop { preheader: self.lanes(dominator, enters)?, latch: self.lanes(latch, enters)? };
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
        if on_the_way.iter().all(never_strays) { self.lanes(dominator, stays).map(MaskSource::Dominator) } else { None }
    }

    /// The lanes that leave `from` for one of the `wanted` blocks.
    fn lanes(&self, from: Block, wanted: impl Fn(Block) -> bool) -> Option<Lanes> {
        let block = self.flow.block(from);
        let taken: Vec<_> = block.successors().map(|next| wanted(self.flow.id(next))).collect();
        if !taken.contains(&false) || self.uniformity.of_branch(block) && Optimization::UniformVotes.fires() {
            return Some(Lanes { from, condition: None });
        }
        (block.terminator().is(Opcode::LLVMBr)).then_some(Lanes { from, condition: Some(taken[0]) })
    }
}

fn build_masks<'c>(
    module: &Module<'c>,
    flow: &ControlFlow<'c>,
    sources: &FxHashMap<Block, MaskSource>,
    members: Value<'c>,
) -> FxHashMap<Block, Value<'c>> {
    let builder = Builder::new(module.context());
    let mut votes = FxHashMap::default();
    let mut mask_of = |lanes: Lanes, mask: Value<'c>| {
        let Some(condition) = lanes.condition else { return mask };
        let branch = flow.block(lanes.from).terminator();
        builder.before(branch);
        let vote = || builder.intrinsic(module, "llvm.nvvm.vote.ballot.sync", &[], &[mask, branch.operand(0)]);
        let votes = *votes.entry(lanes.from).or_insert_with(vote);
        let agreeing = if condition { votes } else { builder.binary(Opcode::LLVMXor, votes, mask) };
        builder.binary(Opcode::LLVMAnd, agreeing, mask)
    };

    let mut masks = FxHashMap::default();
    for &block in &flow.cfg.order {
        let mask = match sources.get(&block) {
            None => continue,
            Some(MaskSource::Entry) => members,
            Some(&MaskSource::Dominator(lanes)) => mask_of(lanes, masks[&lanes.from]),
            Some(MaskSource::Loop { .. }) => {
                builder.before(flow.block(block).instructions().next().expect("a block has a terminator"));
                builder.phi(members.type_of())
            }
        };
        masks.insert(block, mask);
    }
    for block in &flow.cfg.order {
        if let Some(&MaskSource::Loop { preheader, latch }) = sources.get(block) {
            for lanes in [preheader, latch] {
                masks[block].add_incoming(mask_of(lanes, masks[&lanes.from]), flow.block(lanes.from));
            }
        }
    }
    masks
}
