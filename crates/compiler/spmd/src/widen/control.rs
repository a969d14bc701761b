//! Partial linearization: runs the blocks in the schedule's order, keeping uniform branches and masking divergent ones.
//!
//! ```text
//!     branch c, then, join(0)             m = mask & c
//! then:                                   if any(m):
//!     x = load p                 =>           x = masked_load p, m
//!     jump join(x)                        y = select m, x, 0
//! join(y):
//! ```
//!
//! Each edge of the output carries the blocks that wait, with their masks and arguments. Where output edges join,
//! whatever differs becomes a block parameter, so the result is in SSA form as it is built.

use std::{collections::BTreeMap, rc::Rc};

use cranelift_entity::SecondaryMap;
use weft_ir::{BinaryOp, Block, Edge, Function, Intrinsic, Op, Predicate, Terminator, Value};
use weft_optimizations::Optimization;

use super::{Parts, Widener};
use crate::analysis::is_division;

/// Operations, over all parts, that are cheaper to run for no lane than to skip.
const CHEAP_SUBTREE: usize = 12;

/// How deep versioned subtrees may nest in tuned code.
const VERSIONING_DEPTH: u32 = 2;

/// The lanes that wait for a block, and their arguments for it.
#[derive(Clone, PartialEq)]
struct Pending {
    mask: Parts,
    args: Vec<Parts>,
}

/// By position in the schedule.
type Waiting = BTreeMap<u32, Rc<Pending>>;

/// The state in which a block runs.
#[derive(Clone, Default)]
pub struct State {
    waiting: Waiting,
    pub mask: Parts,
    /// Some lane is known to be active.
    any_active: bool,
}

#[derive(Default)]
pub struct Flow {
    /// Output blocks that go on to a source block, and have no terminator yet.
    arrivals: SecondaryMap<Block, Vec<(Block, Waiting)>>,
    /// The state of each block, and of each header before its loop.
    states: SecondaryMap<Block, State>,
    before_loop: SecondaryMap<Block, State>,
    /// The output block that a loop goes back to.
    heads: SecondaryMap<Block, Option<Block>>,
    entry_mask: Parts,
    /// How many more times a subtree may be versioned into a copy for all lanes and one for some.
    pub versions_left: u32,
}

impl Widener<'_> {
    pub fn emit_function(&mut self, args: Vec<Parts>, mask: Parts) -> Result<(), String> {
        self.flow.entry_mask = mask.clone();
        self.flow.versions_left = if self.is_tuned() { VERSIONING_DEPTH } else { 0 };
        let at_entry = Rc::new(Pending { mask, args });
        self.continue_at_earliest(Waiting::from([(0, at_entry)]));
        self.emit_range(0, self.schedule.order.len() as u32)
    }

    fn emit_range(&mut self, mut at: u32, end: u32) -> Result<(), String> {
        while at < end {
            let block = self.schedule.block_at(at);
            at = match self.enter(block) {
                Some(state) => self.emit_versions(block, state)?,
                None => at + 1,
            };
        }
        Ok(())
    }

    /// Emits a block, or its whole subtree twice. Returns the position to go on from.
    fn emit_versions(&mut self, block: Block, state: State) -> Result<u32, String> {
        let next = self.schedule.position[block] + 1;
        let Some(end) = self.versioned_subtree(block, &state) else {
            return self.emit_block(block, state).map(|()| next);
        };
        let all = self.all(&state.mask);
        let full = self.out.function.add_block();
        let partial = self.out.function.add_block();
        self.out.branch(all, full, partial);
        let left = self.flow.versions_left;
        let unmasked = State { mask: self.constant_mask(true), any_active: true, ..state.clone() };
        for (start, state, versions_left) in [(full, unmasked, left - 1), (partial, state, 0)] {
            self.out.block = start;
            self.flow.versions_left = versions_left;
            self.emit_block(block, state)?;
            self.emit_range(next, end)?;
        }
        self.flow.versions_left = left;
        Ok(end)
    }

    /// Joins the edges that lead to a block, and opens its loop if it heads one.
    fn enter(&mut self, block: Block) -> Option<State> {
        let mut waiting = self.join(block)?;
        let own = waiting.remove(&self.schedule.position[block])?;
        let mut args = own.args.clone();
        let mut state = State { waiting, mask: own.mask.clone(), any_active: false };
        self.recover_mask(block, &mut state);
        if self.schedule.loops.headed_by(block).is_some() {
            args = self.open_loop(block, &args, &mut state);
        }
        self.source.blocks[block].params.iter().zip(args).for_each(|(&param, parts)| self.values[param] = parts);
        Some(state)
    }

    /// Starts the output's loop. Besides the header's own parameters, which it returns, a divergent loop carries the
    /// mask of the lanes still in it, and for each exit the lanes that have left with their arguments.
    fn open_loop(&mut self, header: Block, args: &[Parts], state: &mut State) -> Vec<Parts> {
        self.skip_if_no_lane(state);
        self.flow.before_loop[header] = state.clone();
        let head = self.out.function.add_block();
        self.flow.heads[header] = Some(head);
        self.jump_to_head(header, args, state);
        let own = self.add_block_parameters(head, header);
        let exits = &self.analysis.divergent_exits[header];
        if !exits.is_empty() {
            state.mask = self.add_mask_parameters(head);
        }
        for &exit in exits {
            let mask = self.add_mask_parameters(head);
            let args = self.add_block_parameters(head, self.schedule.block_at(exit));
            state.waiting.insert(exit, Rc::new(Pending { mask, args }));
        }
        self.out.block = head;
        own
    }

    /// Gives an output block parameters for those of a source block.
    fn add_block_parameters(&mut self, block: Block, source: Block) -> Vec<Parts> {
        self.source.blocks[source].params.iter().map(|&param| self.add_parameters(block, param)).collect()
    }

    /// No lane is lost, so a block has the mask of its dominator if the same lanes wait elsewhere.
    fn recover_mask(&mut self, block: Block, state: &mut State) {
        if state.waiting.is_empty() && !self.is_full(&state.mask) {
            state.mask = self.flow.entry_mask.clone();
        }
        state.any_active = state.waiting.is_empty();
        let Some(parent) = self.schedule.parent[block] else { return };
        let after_loop =
            self.schedule.loops.headed_by(parent).is_some_and(|headed| !self.schedule.loops.contains(headed, block));
        let earlier = if after_loop { &self.flow.before_loop[parent] } else { &self.flow.states[parent] };
        let masks =
            |waiting: &Waiting| waiting.iter().map(|(&at, pending)| (at, pending.mask.clone())).collect::<Vec<_>>();
        if masks(&earlier.waiting) == masks(&state.waiting) {
            state.mask = earlier.mask.clone();
            state.any_active |= earlier.any_active;
        }
        state.any_active |= state.mask.iter().any(|&part| self.out.is_ones(part));
    }

    /// Branches past the block when its mask is empty: a branch on superword condition code (BOSCC).
    fn skip_if_no_lane(&mut self, state: &mut State) {
        if state.any_active {
            return;
        }
        state.any_active = true;
        let any = self.any(&state.mask);
        let run = self.out.function.add_block();
        let skip = self.out.function.add_block();
        self.out.branch(any, run, skip);
        self.out.block = skip;
        self.continue_at_earliest(state.waiting.clone());
        self.out.block = run;
    }

    /// Whether a block must not run for no lane, or is better skipped.
    fn needs_active_lane(&self, block: Block) -> bool {
        let data = &self.source.blocks[block];
        let costly = |op: &Op| match *op {
            Op::Binary(op, _) => is_division(op) || op == BinaryOp::FDiv,
            _ => !op.is_pure() || matches!(op, Op::Intrinsic(Intrinsic::Sqrt, _)),
        };
        let mut sizes = self.schedule.subtree(block).iter().scan(0, |total, &inner| {
            *total += self.source.blocks[inner].insts.len() << self.lanes.part_bits;
            Some(*total)
        });
        self.schedule.header_of_latch(block).is_some()
            || data.terminator.edges().len() > 1 && !self.analysis.diverges(self.source, block)
            || self.source.insts_in(block).any(|inst| costly(&inst.op))
            || sizes.any(|size| size > CHEAP_SUBTREE)
    }

    fn emit_block(&mut self, block: Block, mut state: State) -> Result<(), String> {
        if !state.any_active && (self.needs_active_lane(block) || !Optimization::SpeculateBlocks.fires()) {
            self.skip_if_no_lane(&mut state);
        }
        let data = &self.source.blocks[block];
        let current = &mut self.out.function.blocks[self.out.block];
        current.cold |= data.cold && state.any_active && current.insts.is_empty() && block != Function::ENTRY;
        self.mask = state.mask.clone();
        self.flow.states[block] = state.clone();
        self.emit_instructions(block)?;
        self.out.location = data.terminator_location;
        match &data.terminator {
            Terminator::Return(values) => {
                let parts = self.lanes.parts();
                let each_part = values.iter().flat_map(|&value| (0..parts).map(move |part| (value, part)));
                let values = each_part.map(|(value, part)| self.vector(value, part)).collect();
                self.out.terminate(Terminator::Return(values));
            }
            Terminator::Jump(edge) if self.schedule.header_of_latch(block).is_some() => {
                let args = self.arguments(edge);
                self.jump_to_head(edge.block, &args, &state);
            }
            Terminator::Jump(edge) => self.take_edge(edge, state.waiting),
            terminator if self.analysis.diverges(self.source, block) => {
                self.divergent_branch(terminator, state.waiting)
            }
            terminator => self.uniform_branch(terminator, &state.waiting),
        }
        Ok(())
    }

    fn uniform_branch(&mut self, source: &Terminator, waiting: &Waiting) {
        let from = self.out.block;
        let mut terminator = source.clone();
        if let Terminator::Branch(value, _) | Terminator::Switch { value, .. } = &mut terminator {
            *value = self.scalar(*value, 0);
        }
        let mut arms = BTreeMap::new();
        for edge in terminator.edges_mut() {
            let arm = arms.entry(edge.block).or_insert_with(|| {
                let arm = self.out.function.add_block();
                self.out.block = arm;
                self.take_edge(edge, waiting.clone());
                arm
            });
            *edge = Edge::to(*arm);
        }
        self.out.block = from;
        self.out.terminate(terminator);
    }

    /// Leaves every target waiting, with the lanes that take an edge to it.
    fn divergent_branch(&mut self, terminator: &Terminator, mut waiting: Waiting) {
        let edges = terminator.edges();
        let mut targets = BTreeMap::<Block, (&Edge, Parts)>::new();
        let mut remaining = self.mask.clone();
        for (index, edge) in edges.iter().enumerate() {
            let (_, mask) = targets.entry(edge.block).or_insert_with(|| (edge, self.constant_mask(false)));
            for (part, (mask, remaining)) in (0..).zip(mask.iter_mut().zip(&mut remaining)) {
                let is_last = index + 1 == edges.len();
                let taken = if is_last { *remaining } else { self.take_lanes(terminator, index, part, remaining) };
                *mask = self.out.binary(BinaryOp::Or, *mask, taken);
            }
        }
        targets.into_values().for_each(|(edge, mask)| self.wait(&mut waiting, edge, mask));
        self.continue_at_earliest(waiting);
    }

    /// Returns the lanes of a part that take the edge at `index`, and removes them from `remaining`.
    fn take_lanes(&mut self, terminator: &Terminator, index: usize, part: u32, remaining: &mut Value) -> Value {
        let operand = self.vector(terminator.operands()[0], part);
        if let Terminator::Switch { cases, .. } = terminator {
            let matches = self.out.compare_immediate(Predicate::Eq, operand, cases[index] as i64);
            let taken = self.restrict(part, matches);
            *remaining = self.out.binary(BinaryOp::Xor, *remaining, taken);
            return taken;
        }
        let taken = self.restrict(part, operand);
        let opposite = self.out.not(operand);
        *remaining = self.restrict(part, opposite);
        taken
    }

    fn take_edge(&mut self, edge: &Edge, mut waiting: Waiting) {
        self.wait(&mut waiting, edge, self.mask.clone());
        self.continue_at_earliest(waiting);
    }

    fn arguments(&mut self, edge: &Edge) -> Vec<Parts> {
        let pairs = edge.args.iter().zip(&self.source.blocks[edge.block].params);
        pairs.map(|(&arg, &param)| self.in_form(arg, self.shape(param))).collect()
    }

    /// Adds these lanes to those that wait for the edge's target, and blends its arguments.
    fn wait(&mut self, waiting: &mut Waiting, edge: &Edge, mask: Parts) {
        let position = self.schedule.position[edge.block];
        let mut new = Pending { mask, args: self.arguments(edge) };
        if let Some(old) = waiting.get(&position) {
            assert!(self.analysis.blended[edge.block], "the analysis did not foresee a blend");
            new.mask.iter_mut().zip(&old.mask).for_each(|(new, &old)| *new = self.out.binary(BinaryOp::Or, old, *new));
            // The block's own mask serves as well as the edge's: its other lanes write again when they do arrive.
            for (new, old) in new.args.iter_mut().zip(&old.args) {
                for ((new, &old), &mask) in new.iter_mut().zip(old).zip(&self.mask) {
                    if self.out.is_undefined(*new) {
                        *new = old;
                    } else if !self.out.is_undefined(old) {
                        *new = self.out.select(mask, *new, old);
                    }
                }
            }
        }
        waiting.insert(position, Rc::new(new));
    }

    /// Leaves the current output block to be joined to the earliest block that waits.
    fn continue_at_earliest(&mut self, waiting: Waiting) {
        if let Some(&next) = waiting.keys().next() {
            self.out.function.blocks[self.out.block].terminator_location = self.out.location;
            self.flow.arrivals[self.schedule.block_at(next)].push((self.out.block, waiting));
        }
    }

    /// What waits for a block when no lane does.
    fn no_lanes(&mut self, position: u32) -> Rc<Pending> {
        let params = &self.source.blocks[self.schedule.block_at(position)].params;
        let undefined = |&param: &Value| {
            let value = self.out.undefined(self.kept_type(param));
            self.lanes.distinct_parts(self.shape(param).unknown).map(|_| value).collect()
        };
        let args = params.iter().map(undefined).collect();
        Rc::new(Pending { mask: self.constant_mask(false), args })
    }

    fn jump_to_head(&mut self, header: Block, args: &[Parts], state: &State) {
        let mut values: Vec<Value> = args.iter().flatten().copied().collect();
        if !self.analysis.divergent_exits[header].is_empty() {
            values.extend(&state.mask);
        }
        for &exit in &self.analysis.divergent_exits[header] {
            let pending = state.waiting.get(&exit).cloned().unwrap_or_else(|| self.no_lanes(exit));
            values.extend(pending.mask.iter().chain(pending.args.iter().flatten()));
        }
        self.out.jump(self.flow.heads[header].expect("a header comes before its latch"), &values);
    }

    /// Continues in an output block that all arrivals lead to. Returns what waits there, unless nothing arrives.
    fn join(&mut self, block: Block) -> Option<Waiting> {
        let mut arrivals = std::mem::take(&mut self.flow.arrivals[block]);
        if arrivals.len() <= 1 {
            let (from, waiting) = arrivals.pop()?;
            self.out.block = from;
            return Some(waiting);
        }
        let joined = self.out.function.add_block();
        let mut passed = vec![Vec::new(); arrivals.len()];
        let mut waiting: Waiting = arrivals.iter().flat_map(|(_, waiting)| waiting.clone()).collect();
        for (&position, merged) in &mut waiting {
            let sides = arrivals.iter().map(|(_, waiting)| waiting.get(&position).cloned());
            let sides: Vec<Rc<Pending>> = sides.map(|side| side.unwrap_or_else(|| self.no_lanes(position))).collect();
            if sides.iter().all(|side| Rc::ptr_eq(side, merged)) {
                continue;
            }
            let mut merge = |pick: &dyn Fn(&Pending) -> &Parts| -> Parts {
                let merge_part = |part: usize| {
                    let first = pick(&sides[0])[part];
                    if sides.iter().all(|side| pick(side)[part] == first) {
                        return first;
                    }
                    passed.iter_mut().zip(&sides).for_each(|(args, side)| args.push(pick(side)[part]));
                    let ty = self.out.type_of(first);
                    self.out.function.add_param(joined, ty)
                };
                (0..pick(&sides[0]).len()).map(merge_part).collect()
            };
            let mask = merge(&|side| &side.mask);
            let args = (0..merged.args.len()).map(|index| merge(&|side| &side.args[index])).collect();
            *merged = Rc::new(Pending { mask, args });
        }
        for ((from, _), args) in arrivals.iter().zip(passed) {
            self.out.function.blocks[*from].terminator = Terminator::Jump(Edge { block: joined, args });
        }
        self.out.block = joined;
        Some(waiting)
    }
}
