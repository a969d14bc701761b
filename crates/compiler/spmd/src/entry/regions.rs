//! Cuts a step at its barriers, and decides how each value gets across them.
//!
//! A value that is live across a barrier is rematerialized if that is cheap, passed on once if it is uniform in the
//! group, and otherwise spilled to its step's scratch memory.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use weft_abi::cpu::ALIGNMENT;
use weft_ir::{
    BinaryOp, Block, Edge, Function, InstData, Intrinsic, Op, Slot, Space, Terminator, Type, Value, cfg::Cfg,
};
use weft_optimizations::Optimization;

use crate::{analysis::is_division, prepare::ids::Input, rewrite::instructions, union_find::UnionFind, widen::Widened};

/// The most simple operations that are repeated in place of a store and a load. These three are estimates.
const REMATERIALIZATION_BUDGET: u32 = 14;
const DIVISION_COST: u32 = 11;
const SQUARE_ROOT_COST: u32 = 14;

/// How the steps of a group reach the kernel's barriers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Barriers {
    /// There are none, or the group is one step and so needs none.
    None,
    /// All steps reach the same ones.
    Uniform,
    /// They may disagree. Then nothing is shared, and each step's scratch memory starts with the number of the region
    /// that it waits for.
    Divergent,
}

/// Where a value waits while the other steps run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// All steps have the same, so it is a parameter of the next region.
    Shared,
    /// At this offset of the step's scratch memory.
    Scratch(u64),
}

/// A region runs from the start, or from a barrier, to the next barriers.
pub struct Region {
    pub start: Block,
    pub live: Vec<(Value, Storage)>,
}

pub struct Regions {
    pub function: Function,
    pub regions: Vec<Region>,
    /// The region that follows a block, if a barrier ends it.
    pub next: SecondaryMap<Block, Option<usize>>,
    /// Ascending. Rematerialized values are left out.
    pub live_in: SecondaryMap<Block, Vec<Value>>,
    /// The cost of each value that follows cheaply from the parameters, and is computed where it is used.
    pub rematerialized: SecondaryMap<Value, Option<u32>>,
    /// The offsets of the private variables, which each step keeps in its scratch memory.
    pub variables: SecondaryMap<Slot, Option<u64>>,
    pub step_scratch: u64,
}

/// The type in which a value lies in scratch memory.
pub fn scratch_type(ty: Type) -> Type {
    if ty.is_bool() { Type::I32.with_lanes(ty.lanes()) } else { ty }
}

/// Its alignment there, which need not exceed the size of the widest register.
pub fn scratch_align(ty: Type) -> u32 {
    scratch_type(ty).size().next_power_of_two().min(64)
}

/// Ends a block at each barrier, or drops the barriers. Returns the blocks that follow them.
fn split(function: &mut Function, keep: bool, next: &mut SecondaryMap<Block, Option<usize>>) -> Vec<Block> {
    let mut starts = vec![Function::ENTRY];
    for mut block in Cfg::new(function).order {
        let terminator = std::mem::take(&mut function.blocks[block].terminator);
        let terminator_location = function.blocks[block].terminator_location;
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            if function.insts[inst].op != Op::Barrier {
                function.blocks[block].insts.push(inst);
            } else if keep {
                let rest = function.add_block();
                function.blocks[block].terminator = Terminator::Jump(Edge::to(rest));
                function.blocks[block].terminator_location = function.insts[inst].location;
                next[block] = Some(starts.len());
                starts.push(rest);
                block = rest;
            }
        }
        function.blocks[block].terminator = terminator;
        function.blocks[block].terminator_location = terminator_location;
    }
    starts
}

impl Regions {
    /// The step's parameters start with the `inputs`, and its first `variable_count` slots are the source's. Unless it
    /// `may_repeat` instructions, nothing is rematerialized.
    pub fn new(step: Widened, barriers: Barriers, inputs: &[Input], variable_count: usize, may_repeat: bool) -> Self {
        let Widened { mut function, mut shared } = step;
        let mut next = SecondaryMap::new();
        let starts = split(&mut function, barriers != Barriers::None, &mut next);
        let mut this = Self {
            function,
            regions: Vec::new(),
            next,
            live_in: SecondaryMap::new(),
            rematerialized: SecondaryMap::new(),
            variables: SecondaryMap::new(),
            step_scratch: 0,
        };
        if starts.len() > 1 {
            this.find_rematerialized(may_repeat);
            this.find_live();
            if barriers == Barriers::Divergent {
                shared.clear();
                this.reserve(4, 4);
            } else {
                this.propagate_shared(&mut shared, inputs);
            }
            this.place_variables(variable_count);
        }
        this.assign_storage(starts, &shared);
        this.step_scratch = this.step_scratch.next_multiple_of(ALIGNMENT as u64);
        this
    }

    fn place_variables(&mut self, count: usize) {
        let slot_of = |inst: &InstData| if let Op::Slot(slot) = inst.op { Some(slot) } else { None };
        let used: FxHashSet<Slot> = instructions(&self.function).filter_map(slot_of).collect();
        for (slot, data) in self.function.slots.clone().iter().take(count) {
            if data.space == Space::Private && used.contains(&slot) {
                // A variable that needs more alignment than scratch memory has is moved up when the kernel runs.
                let align = data.align.min(ALIGNMENT as u32);
                let padding = u64::from(data.align - align);
                self.variables[slot] = Some(self.reserve(data.size + padding, align));
            }
        }
    }

    /// The offsets of the variables that are not moved when the kernel runs.
    pub fn aligned_variables(&self) -> SecondaryMap<Slot, Option<u64>> {
        let mut offsets = self.variables.clone();
        let moved = self.function.slots.iter().filter(|(_, data)| data.align > ALIGNMENT as u32);
        moved.for_each(|(slot, _)| offsets[slot] = None);
        offsets
    }

    fn reserve(&mut self, size: u64, align: u32) -> u64 {
        let offset = self.step_scratch.next_multiple_of(align.into());
        self.step_scratch = offset + size;
        offset
    }

    fn find_rematerialized(&mut self, may_repeat: bool) {
        let function = &self.function;
        function.params().iter().for_each(|&param| self.rematerialized[param] = Some(0));
        if !may_repeat || !Optimization::Rematerialize.is_enabled() {
            return;
        }
        for inst in instructions(function).filter(|inst| inst.op.is_pure()) {
            let own = match inst.op {
                Op::Binary(op, _) if is_division(op) || op == BinaryOp::FDiv => DIVISION_COST,
                Op::Intrinsic(Intrinsic::Sqrt, _) => SQUARE_ROOT_COST,
                _ => 1,
            };
            let cost_of = |&arg: &Value| if function.is_constant(arg) { Some(0) } else { self.rematerialized[arg] };
            if let Some(arguments) = inst.args.iter().map(cost_of).sum::<Option<u32>>()
                && own + arguments <= REMATERIALIZATION_BUDGET
            {
                self.rematerialized[inst.results[0]] = Some(own + arguments);
                Optimization::Rematerialize.record();
            }
        }
    }

    /// Adds the group-uniform parameters, and all that follows from shared values alone.
    fn propagate_shared(&self, shared: &mut FxHashSet<Value>, inputs: &[Input]) {
        let function = &self.function;
        let params = function.params().iter().zip(inputs);
        shared.extend(params.filter(|(_, input)| input.is_group_uniform()).map(|(&param, _)| param));
        for inst in instructions(function).filter(|inst| inst.op.is_pure()) {
            let private = matches!(inst.op, Op::Slot(slot) if function.slots[slot].space == Space::Private);
            if !private && inst.args.iter().all(|&arg| function.is_constant(arg) || shared.contains(&arg)) {
                shared.insert(inst.results[0]);
            }
        }
    }

    /// Liveness analysis, by walking back from each use to the definition.
    fn find_live(&mut self) {
        let function = &self.function;
        let cfg = Cfg::new(function);
        let needs_storage = |&value: &Value| !function.is_constant(value) && self.rematerialized[value].is_none();
        let mut defining_block = SecondaryMap::<Value, Option<Block>>::new();
        let mut uses = Vec::new();
        for &block in &cfg.order {
            function.defined_in(block).for_each(|value| defining_block[value] = Some(block));
            uses.extend(function.used_in(block).filter(needs_storage).map(|value| (value, block)));
        }
        uses.sort_unstable();
        for (value, block) in uses {
            let mut work = vec![block];
            while let Some(block) = work.pop() {
                if defining_block[value] != Some(block) && self.live_in[block].last() != Some(&value) {
                    self.live_in[block].push(value);
                    work.extend(&cfg.predecessors[block]);
                }
            }
        }
    }

    /// Allocates spill slots by a linear scan over the regions. A block parameter is coalesced with its arguments, as
    /// they are one variable of the source, so that a region which leaves it alone neither loads nor stores it. A region
    /// loads before it stores, so a slot is free for another variable after the last region that needs it.
    fn assign_storage(&mut self, starts: Vec<Block>, shared: &FxHashSet<Value>) {
        let mut variables = UnionFind::default();
        if starts.len() > 1 {
            variables.union_parameters(&self.function, |arg| !self.function.is_constant(arg));
        }
        let mut last_region = FxHashMap::<Value, Block>::default();
        for &start in &starts {
            last_region.extend(self.live_in[start].iter().map(|&value| (variables.find(value), start)));
        }
        // Several values of a variable may be live at once. The number tells them apart.
        let mut offsets = FxHashMap::<(Value, u32), u64>::default();
        let mut free_by_size = FxHashMap::<u32, Vec<u64>>::default();
        for start in starts {
            let mut released = Vec::new();
            let mut counts = FxHashMap::<Value, u32>::default();
            let mut live = Vec::new();
            for value in self.live_in[start].clone() {
                if shared.contains(&value) && Optimization::ShareValues.fires() {
                    live.push((value, Storage::Shared));
                    continue;
                }
                let variable = variables.find(value);
                let count = counts.entry(variable).or_insert(0);
                *count += 1;
                let ty = self.function.type_of(value);
                let size = scratch_type(ty).size().next_power_of_two();
                let offset = *offsets.entry((variable, *count)).or_insert_with(|| {
                    let reused = free_by_size.entry(size).or_default().pop_if(|_| Optimization::ReuseScratch.fires());
                    reused.unwrap_or_else(|| self.reserve(size.into(), scratch_align(ty)))
                });
                if last_region[&variable] == start {
                    released.push((size, offset));
                }
                live.push((value, Storage::Scratch(offset)));
            }
            for (size, offset) in released {
                free_by_size.entry(size).or_default().push(offset);
            }
            self.regions.push(Region { start, live });
        }
    }
}
