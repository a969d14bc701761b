//! Cuts a step at its barriers, and decides how each value gets across them.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use weft_abi::cpu::ALIGNMENT;
use weft_ir::{
    BinaryOp, Block, Edge, Function, Intrinsic, Op, Slot, Space, Terminator, Type, Value, ValueDef, cfg::Cfg,
};
use weft_optimizations::Optimization;

use crate::{analysis::divides, classes::Classes, rewrite::instructions, widen::Widened};

/// The most operations that are repeated in place of a store and a load.
const RECOMPUTED: u32 = 14;

/// Where a value waits while the other steps run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    /// All steps have the same, so it is a parameter of the next region.
    Shared,
    /// At this offset of the step's scratch memory.
    Scratch(u64),
}

/// A region runs from the start, or from a barrier, to the next barriers.
pub struct Region {
    pub start: Block,
    pub live: Vec<(Value, Home)>,
}

pub struct Regions {
    pub function: Function,
    pub regions: Vec<Region>,
    /// The region that follows a block, if a barrier ends it.
    pub next: SecondaryMap<Block, Option<usize>>,
    /// Ascending. Recomputed values are left out.
    pub live_in: SecondaryMap<Block, Vec<Value>>,
    /// The cost of each value that follows cheaply from the parameters, and is computed where it is used.
    pub recomputed: SecondaryMap<Value, Option<u32>>,
    /// The offsets of the private variables, which each step keeps in its scratch memory.
    pub variables: SecondaryMap<Slot, Option<u64>>,
    pub step_scratch: u64,
}

/// The type in which a value lies in scratch memory.
pub fn scratch_type(ty: Type) -> Type {
    if ty.is_bool() { Type::I32.with_lanes(ty.lanes()) } else { ty }
}

/// Ends a block at each barrier, or drops the barriers. Returns the blocks that follow them.
fn split(function: &mut Function, keep: bool, next: &mut SecondaryMap<Block, Option<usize>>) -> Vec<Block> {
    let mut starts = vec![Function::ENTRY];
    for mut block in Cfg::new(function).order {
        let terminator = std::mem::take(&mut function.blocks[block].terminator);
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            if function.insts[inst].op != Op::Barrier {
                function.blocks[block].insts.push(inst);
            } else if keep {
                let rest = function.add_block();
                function.blocks[block].terminator = Terminator::Jump(Edge::to(rest));
                next[block] = Some(starts.len());
                starts.push(rest);
                block = rest;
            }
        }
        function.blocks[block].terminator = terminator;
    }
    starts
}

impl Regions {
    /// `shared_parameters` is `None` where steps may disagree on the barriers that they reach: then nothing is shared,
    /// and each step's scratch memory starts with the number of the region that it waits for. The first `variables`
    /// slots are the source's. With one step, barriers mean nothing.
    pub fn new(step: Widened, shared_parameters: Option<&[bool]>, variables: usize, one_step: bool) -> Self {
        let Widened { mut function, mut shared } = step;
        let mut next = SecondaryMap::new();
        let starts = split(&mut function, !one_step, &mut next);
        let mut this = Self {
            function,
            regions: Vec::new(),
            next,
            live_in: SecondaryMap::new(),
            recomputed: SecondaryMap::new(),
            variables: SecondaryMap::new(),
            step_scratch: 0,
        };
        if starts.len() > 1 {
            this.find_recomputed();
            this.find_live();
            match shared_parameters {
                Some(parameters) => this.spread_shared(&mut shared, parameters),
                None => {
                    shared.clear();
                    this.step_scratch = 4;
                }
            }
            let used = instructions(&this.function)
                .filter_map(|it| if let Op::Slot(slot) = it.op { Some(slot) } else { None });
            let used: FxHashSet<Slot> = used.collect();
            for (slot, data) in this.function.slots.clone().iter().take(variables) {
                if data.space == Space::Private && used.contains(&slot) {
                    // A variable that needs more alignment than scratch memory has is moved up when the kernel runs.
                    let align = data.align.min(ALIGNMENT as u32);
                    this.variables[slot] = Some(this.reserve(data.size + u64::from(data.align - align), align));
                }
            }
        }
        this.assign_homes(starts, &shared);
        this.step_scratch = this.step_scratch.next_multiple_of(ALIGNMENT as u64);
        this
    }

    fn reserve(&mut self, size: u64, align: u32) -> u64 {
        let offset = self.step_scratch.next_multiple_of(align.into());
        self.step_scratch = offset + size;
        offset
    }

    fn find_recomputed(&mut self) {
        let function = &self.function;
        function.params().iter().for_each(|&param| self.recomputed[param] = Some(0));
        let is_enabled = Optimization::Rematerialize.is_enabled();
        for inst in instructions(function).filter(|inst| inst.op.is_pure() && is_enabled) {
            let own = match inst.op {
                Op::Binary(op, _) if divides(op) || op == BinaryOp::FDiv => RECOMPUTED - 3,
                Op::Intrinsic(Intrinsic::Sqrt, _) => RECOMPUTED,
                _ => 1,
            };
            let costs =
                inst.args.iter().map(|&arg| if function.is_constant(arg) { Some(0) } else { self.recomputed[arg] });
            let total = costs.sum::<Option<u32>>().map(|total| total + own);
            self.recomputed[inst.results[0]] = total.filter(|&total| total <= RECOMPUTED);
            if self.recomputed[inst.results[0]].is_some() {
                Optimization::Rematerialize.record();
            }
        }
    }

    fn spread_shared(&self, shared: &mut FxHashSet<Value>, parameters: &[bool]) {
        let function = &self.function;
        shared.extend(function.params().iter().zip(parameters).filter(|pair| *pair.1).map(|pair| *pair.0));
        for inst in instructions(function).filter(|inst| inst.op.is_pure()) {
            let private = matches!(inst.op, Op::Slot(slot) if function.slots[slot].space == Space::Private);
            if !private && inst.args.iter().all(|&arg| function.is_constant(arg) || shared.contains(&arg)) {
                shared.insert(inst.results[0]);
            }
        }
    }

    fn find_live(&mut self) {
        let (function, cfg) = (&self.function, Cfg::new(&self.function));
        let mut home = SecondaryMap::<Value, Option<Block>>::new();
        let mut uses = Vec::new();
        for &block in &cfg.order {
            let data = &function.blocks[block];
            let insts = data.insts.iter().map(|&inst| &function.insts[inst]);
            data.params
                .iter()
                .chain(insts.clone().flat_map(|inst| &inst.results))
                .for_each(|&it| home[it] = Some(block));
            let used = insts.flat_map(|inst| inst.args.iter().copied()).chain(data.terminator.uses());
            let travels = |&value: &Value| !function.is_constant(value) && self.recomputed[value].is_none();
            uses.extend(used.filter(travels).map(|value| (value, block)));
        }
        uses.sort_unstable();
        for (value, block) in uses {
            let mut work = vec![block];
            while let Some(block) = work.pop() {
                if home[value] != Some(block) && self.live_in[block].last() != Some(&value) {
                    self.live_in[block].push(value);
                    work.extend(&cfg.predecessors[block]);
                }
            }
        }
    }

    /// A variable of the source keeps one place, so that a region which leaves it alone neither loads nor stores it.
    /// A region loads before it stores, so a place is free for another variable after the last region that needs it.
    fn assign_homes(&mut self, starts: Vec<Block>, shared: &FxHashSet<Value>) {
        let mut variables = Classes::default();
        if starts.len() > 1 {
            variables.join_parameters(&self.function, |arg| !matches!(self.function.def(arg), ValueDef::Constant(_)));
        }
        let mut last = FxHashMap::<Value, Block>::default();
        for &start in &starts {
            last.extend(self.live_in[start].iter().map(|&value| (variables.find(value), start)));
        }
        let mut places = FxHashMap::<(Value, u32), u64>::default();
        // By size.
        let mut free = FxHashMap::<u32, Vec<u64>>::default();
        for start in starts {
            let mut released = Vec::new();
            let mut taken = FxHashMap::<Value, u32>::default();
            let mut live = Vec::new();
            for value in self.live_in[start].clone() {
                let mut home = Home::Shared;
                if !(shared.contains(&value) && Optimization::ShareValues.fires()) {
                    let variable = variables.find(value);
                    let copy = *taken.entry(variable).and_modify(|count| *count += 1).or_insert(0);
                    let size = scratch_type(self.function.type_of(value)).size().next_power_of_two();
                    let place = *places.entry((variable, copy)).or_insert_with(|| {
                        let reused = free.entry(size).or_default().pop_if(|_| Optimization::ReuseScratch.fires());
                        reused.unwrap_or_else(|| self.reserve(size.into(), size.min(64)))
                    });
                    released.extend((last[&variable] == start).then_some((size, place)));
                    home = Home::Scratch(place);
                }
                live.push((value, home));
            }
            released.into_iter().for_each(|(size, place)| free.entry(size).or_default().push(place));
            self.regions.push(Region { start, live });
        }
    }
}
