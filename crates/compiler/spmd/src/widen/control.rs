//! Control flow: runs the blocks in the schedule's order, keeping uniform branches and masking divergent ones.
//!
//! Each edge of the output carries the blocks that wait, with their masks and arguments. Where output edges join,
//! whatever differs becomes a block parameter, so the result is in SSA form as it is built.

use std::{collections::BTreeMap, rc::Rc};

use cranelift_entity::SecondaryMap;
use weft_ir::{BinaryOp, Block, Edge, Function, Intrinsic, Op, Predicate, Terminator, Type, Value};
use weft_optimizations::Optimization;

use super::{Parts, Widener};
use crate::analysis::divides;

/// Operations, over all parts, that are cheaper to run for no lane than to skip.
const CHEAP_REGION: usize = 12;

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
    live: bool,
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
    /// How many more times a region may be split into a copy with all lanes and one with some.
    pub versions_left: u32,
}

impl Widener<'_> {
    pub fn emit_function(&mut self, args: Vec<Parts>, mask: Parts) -> Result<(), String> {
        self.flow.entry_mask = mask.clone();
        self.flow.versions_left = if self.is_tuned() { 2 } else { 0 };
        self.go_on(Waiting::from([(0, Rc::new(Pending { mask, args }))]));
        self.emit_range(0, self.schedule.order.len() as u32)
    }

    fn emit_range(&mut self, mut at: u32, end: u32) -> Result<(), String> {
        while at < end {
            let block = self.schedule.order[at as usize];
            at = match self.enter(block) {
                Some(state) => self.emit_versions(block, state)?,
                None => at + 1,
            };
        }
        Ok(())
    }

    /// Emits a block, or its whole region twice. Returns the position to go on from.
    fn emit_versions(&mut self, block: Block, state: State) -> Result<u32, String> {
        let next = self.schedule.position[block] + 1;
        let Some(end) = self.versioned_region(block, &state) else {
            return self.emit_block(block, state).map(|()| next);
        };
        let all = self.all(&state.mask);
        let (full, partial) = (self.out.function.add_block(), self.out.function.add_block());
        self.out.branch(all, full, partial);
        let left = self.flow.versions_left;
        let unmasked = State { mask: self.constant_mask(true), live: true, ..state.clone() };
        for (start, state, left) in [(full, unmasked, left - 1), (partial, state, 0)] {
            (self.out.block, self.flow.versions_left) = (start, left);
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
        let mut state = State { waiting, mask: own.mask.clone(), live: false };
        self.recover_mask(block, &mut state);
        if self.schedule.loops.headed_by(block).is_some() {
            self.skip_if_idle(&mut state);
            self.flow.before_loop[block] = state.clone();
            let head = self.out.function.add_block();
            self.flow.heads[block] = Some(head);
            self.jump_to_head(block, &args, &state);
            args = self.source.blocks[block].params.iter().map(|&param| self.add_parameters(head, param)).collect();
            if !self.analysis.carried[block].is_empty() {
                state.mask = self.add_mask_parameters(head);
            }
            for &exit in &self.analysis.carried[block] {
                let mask = self.add_mask_parameters(head);
                let params = &self.source.blocks[self.schedule.order[exit as usize]].params;
                let args = params.iter().map(|&param| self.add_parameters(head, param)).collect();
                state.waiting.insert(exit, Rc::new(Pending { mask, args }));
            }
            self.out.block = head;
        }
        self.source.blocks[block].params.iter().zip(args).for_each(|(&param, parts)| self.values[param] = parts);
        Some(state)
    }

    /// No lane is lost, so a block has the mask of its dominator if the same lanes wait elsewhere.
    fn recover_mask(&mut self, block: Block, state: &mut State) {
        if state.waiting.is_empty() && !self.is_full(&state.mask) {
            state.mask = self.flow.entry_mask.clone();
        }
        state.live = state.waiting.is_empty();
        let Some(parent) = self.schedule.parent[block] else { return };
        let after_loop =
            self.schedule.loops.headed_by(parent).is_some_and(|it| !self.schedule.loops.contains(it, block));
        let earlier = if after_loop { &self.flow.before_loop[parent] } else { &self.flow.states[parent] };
        let masks = |waiting: &Waiting| waiting.iter().map(|(&at, it)| (at, it.mask.clone())).collect::<Vec<_>>();
        if masks(&earlier.waiting) == masks(&state.waiting) {
            state.mask = earlier.mask.clone();
            state.live |= earlier.live;
        }
        state.live |= state.mask.iter().any(|&part| self.out.is_ones(part));
    }

    fn skip_if_idle(&mut self, state: &mut State) {
        if !std::mem::replace(&mut state.live, true) {
            let any = self.any(&state.mask);
            let (run, skip) = (self.out.function.add_block(), self.out.function.add_block());
            self.out.branch(any, run, skip);
            self.out.block = skip;
            self.go_on(state.waiting.clone());
            self.out.block = run;
        }
    }

    /// Whether a block must not run for no lane, or is better skipped.
    fn wants_lanes(&self, block: Block) -> bool {
        let data = &self.source.blocks[block];
        let costly = |op: &Op| match *op {
            Op::Binary(op, _) => divides(op) || op == BinaryOp::FDiv,
            _ => !op.is_pure() || matches!(op, Op::Intrinsic(Intrinsic::Sqrt, _)),
        };
        let mut sizes = self.schedule.region(block).iter().scan(0, |total, &inner| {
            *total += self.source.blocks[inner].insts.len() << self.lanes.part_bits;
            Some(*total)
        });
        self.schedule.closes(block).is_some()
            || data.terminator.edges().len() > 1 && !self.analysis.diverges(self.source, block)
            || data.insts.iter().any(|&inst| costly(&self.source.insts[inst].op))
            || sizes.any(|size| size > CHEAP_REGION)
    }

    fn emit_block(&mut self, block: Block, mut state: State) -> Result<(), String> {
        if !state.live && (self.wants_lanes(block) || !Optimization::SpeculateBlocks.fires()) {
            self.skip_if_idle(&mut state);
        }
        let data = &self.source.blocks[block];
        let current = &mut self.out.function.blocks[self.out.block];
        current.cold |= data.cold && state.live && current.insts.is_empty() && block != Function::ENTRY;
        self.mask = state.mask.clone();
        self.flow.states[block] = state.clone();
        self.emit_instructions(block)?;
        match &data.terminator {
            Terminator::Return(values) => {
                let pairs = values.iter().flat_map(|&value| (0..self.lanes.parts()).map(move |part| (value, part)));
                let values = pairs.collect::<Vec<_>>().iter().map(|&(value, part)| self.vector(value, part)).collect();
                self.out.terminate(Terminator::Return(values));
            }
            Terminator::Jump(edge) if self.schedule.closes(block).is_some() => {
                let args = self.arguments(edge);
                self.jump_to_head(edge.block, &args, &state);
            }
            Terminator::Jump(edge) => self.take_edge(edge, state.waiting),
            terminator if self.analysis.diverges(self.source, block) => self.diverge(terminator, state.waiting),
            terminator => self.branch(terminator, &state.waiting),
        }
        Ok(())
    }

    fn branch(&mut self, source: &Terminator, waiting: &Waiting) {
        let (from, mut terminator) = (self.out.block, source.clone());
        if let Terminator::Branch(value, _) | Terminator::Switch { value, .. } = &mut terminator {
            *value = self.scalar(*value, 0);
        }
        let mut arms = BTreeMap::new();
        for edge in terminator.edges_mut() {
            *edge = Edge::to(*arms.entry(edge.block).or_insert_with(|| {
                let arm = self.out.function.add_block();
                self.out.block = arm;
                self.take_edge(edge, waiting.clone());
                arm
            }));
        }
        self.out.function.blocks[from].terminator = terminator;
    }

    fn diverge(&mut self, terminator: &Terminator, mut waiting: Waiting) {
        let edges = terminator.edges();
        let mut masks = BTreeMap::<Block, (&Edge, Parts)>::new();
        let mut rest = self.mask.clone();
        for (index, edge) in edges.iter().enumerate() {
            let (_, mask) = masks.entry(edge.block).or_insert_with(|| (edge, self.constant_mask(false)));
            for (part, (mask, rest)) in (0..).zip(mask.iter_mut().zip(&mut rest)) {
                let mut taken = *rest;
                if index + 1 < edges.len() {
                    let mut condition = self.vector(terminator.operands()[0], part);
                    if let Terminator::Switch { cases, .. } = terminator {
                        condition = self.out.compare_with(Predicate::Eq, condition, cases[index] as i64);
                    }
                    taken = self.restrict(part, condition);
                    *rest = match terminator {
                        Terminator::Branch(..) => {
                            let opposite = self.out.not(condition);
                            self.restrict(part, opposite)
                        }
                        _ => self.out.binary(BinaryOp::Xor, *rest, taken),
                    };
                }
                *mask = self.out.binary(BinaryOp::Or, *mask, taken);
            }
        }
        masks.into_values().for_each(|(edge, mask)| self.wait(&mut waiting, edge, mask));
        self.go_on(waiting);
    }

    fn take_edge(&mut self, edge: &Edge, mut waiting: Waiting) {
        self.wait(&mut waiting, edge, self.mask.clone());
        self.go_on(waiting);
    }

    fn arguments(&mut self, edge: &Edge) -> Vec<Parts> {
        let pairs = edge.args.iter().zip(&self.source.blocks[edge.block].params);
        pairs.map(|(&arg, &param)| self.in_form(arg, self.shape(param))).collect()
    }

    fn wait(&mut self, waiting: &mut Waiting, edge: &Edge, mask: Parts) {
        let position = self.schedule.position[edge.block];
        let mut new = Pending { mask, args: self.arguments(edge) };
        if let Some(old) = waiting.get(&position) {
            assert!(self.analysis.blended[edge.block], "the analysis did not foresee a blend");
            new.mask.iter_mut().zip(&old.mask).for_each(|(new, &old)| *new = self.out.binary(BinaryOp::Or, old, *new));
            // The block's own mask serves as well as the edge's: its other lanes write again when they do arrive.
            for (new, old) in new.args.iter_mut().zip(&old.args) {
                for ((new, &old), &mask) in new.iter_mut().zip(old).zip(&self.mask) {
                    *new = match () {
                        () if self.out.is_undefined(*new) => old,
                        () if self.out.is_undefined(old) => *new,
                        () => self.out.select(mask, *new, old),
                    };
                }
            }
        }
        waiting.insert(position, Rc::new(new));
    }

    fn go_on(&mut self, waiting: Waiting) {
        if let Some(&next) = waiting.keys().next() {
            self.flow.arrivals[self.schedule.order[next as usize]].push((self.out.block, waiting));
        }
    }

    /// What waits for a block when no lane does.
    fn nobody(&mut self, position: u32) -> Rc<Pending> {
        let params = &self.source.blocks[self.schedule.order[position as usize]].params;
        let undefined = |&param: &Value| {
            let value = self.out.undefined(self.kept_type(param));
            self.lanes.distinct_parts(self.shape(param).unknown).map(|_| value).collect()
        };
        let args = params.iter().map(undefined).collect();
        Rc::new(Pending { mask: self.constant_mask(false), args })
    }

    fn jump_to_head(&mut self, header: Block, args: &[Parts], state: &State) {
        let mut values: Vec<Value> = args.iter().flatten().copied().collect();
        if !self.analysis.carried[header].is_empty() {
            values.extend(&state.mask);
        }
        for &exit in &self.analysis.carried[header] {
            let pending = state.waiting.get(&exit).cloned().unwrap_or_else(|| self.nobody(exit));
            values.extend(pending.mask.iter().chain(pending.args.iter().flatten()));
        }
        self.out.jump(self.flow.heads[header].expect("a header comes before its latch"), &values);
    }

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
            let sides: Vec<Rc<Pending>> = sides.map(|side| side.unwrap_or_else(|| self.nobody(position))).collect();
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
                    let ty: Type = self.out.type_of(first);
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
