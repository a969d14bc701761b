//! Builds a kernel's entry: loops over groups and steps, around the widened kernel.
//!
//! Barriers make a state machine. Each region has its own loop over the steps of the group, and the barrier that the
//! last step reaches names the region that runs next.
//!
//! ```text
//! x = in[id]                 for each group:
//! local[id] = x                  for each step:  x = in[id]; local[id] = x; scratch[step] = x
//! barrier              =>        for each step:  x = scratch[step]; out[id] = x + local[0]
//! out[id] = x + local[0]
//! ```

mod copy;
mod joins;
mod nest;
mod regions;

use std::mem::offset_of;

use copy::{Copier, Exit};
use cranelift_entity::SecondaryMap;
use nest::{Counter, Nest};
use regions::{Barriers, Region, Regions, Storage, scratch_align, scratch_type};
use weft_abi::cpu::{Geometry, Launch, Range};
use weft_ir::{
    Access, BinaryOp, Block, Builder, CastOp, Edge, Function, Intrinsic, Location, Op, Predicate, SlotData, Space,
    Terminator, Type, Value,
};
use weft_optimizations::Optimization;

use crate::{
    BarrierFrame, Parameter, Request,
    analysis::Analysis,
    clean::clean,
    layout::{Layout, Tiling},
    pipeline::verify_after,
    plan::Plan,
    prepare::Prepared,
    prepare::ids::{Input, id_type},
    widen::{Context, Role, widen},
};

/// Among the numbers of regions, the end of the kernel. No barrier leads to the first region, whose number it is.
const NO_REGION: usize = 0;

/// The first block of a region, and its parameters: the live values that the whole group shares.
struct Start {
    block: Block,
    shared: Vec<Value>,
}

/// What picks the next region, where steps may reach different barriers. The start of each step's scratch memory then
/// holds the number of the region that it waits for.
#[derive(Clone, Copy)]
struct Dispatcher {
    /// The address of the number of the region that runs next.
    next_region: Value,
    /// Goes on to that region.
    block: Block,
}

struct Entry<'a> {
    out: Builder,
    layout: Layout,
    inputs: &'a [Input],
    regions: &'a Regions,
    /// What stands for each value of the step.
    copies: SecondaryMap<Value, Option<Value>>,
    scratch: Value,
    /// The bounds of the steps in a group, or in the range where there are no groups.
    steps: [Counter; 3],
    starts: Vec<Start>,
    /// Where a group ends.
    done: Block,
    barrier_frame: Option<BarrierFrame>,
}

/// Whether each barrier is reached by the whole group or by nobody.
fn has_uniform_barriers(prepared: &Prepared, group: &Analysis) -> bool {
    let mut with_barriers =
        prepared.schedule.order.iter().filter(|&&block| prepared.function.has_op(block, &Op::Barrier));
    with_barriers.all(|&block| group.is_convergent(block))
}

pub fn build(
    context: &mut Context,
    plan: Plan,
    request: &Request,
) -> Result<(Function, Geometry, Option<BarrierFrame>), String> {
    let Plan { layout, mut prepared, inputs, analysis, uses, .. } = plan;
    let mut barriers = Barriers::None;
    let mut group_analysis = None;
    let is_one_step = layout.steps() == Some(1);
    if uses.barriers && !(is_one_step && Optimization::DropBarriers.fires()) {
        let group = prepared.analyse_group(&inputs);
        let is_uniform = has_uniform_barriers(&prepared, &group) && Optimization::UniformBarriers.fires();
        barriers = if is_uniform { Barriers::Uniform } else { Barriers::Divergent };
        joins::limit_copies(&mut prepared, &group);
        group_analysis = Some(group);
    }
    // A pointer into shared virtual memory may lie anywhere in its allocation, even at the end.
    let parameters_start_objects = request.variant.separate_buffers;
    let group_id = Input::GroupId(0).parameter(&inputs, &prepared.function);
    let role = Role::Kernel { group_analysis: group_analysis.as_ref(), parameters_start_objects, group_id };
    let step = widen(context, &prepared, &analysis, role, layout.is_ragged())?;
    let regions = Regions::new(step, barriers, &inputs, prepared.function.slots.len(), !request.is_for_debugger);

    let [columns, rows, _] = layout.tile();
    let geometry = match layout.tiling {
        Tiling::Launch { whole_tiles } => Geometry::Items { tile: [columns, rows], whole_tiles },
        _ => Geometry::Groups { row_step: columns, steps: layout.steps(), step_scratch: regions.step_scratch },
    };
    let (mut function, barrier_frame) = assemble(&regions, layout, &inputs, request, barriers);
    verify_after("entry", &function);
    clean(&mut function);
    verify_after("clean", &function);
    Ok((function, geometry, barrier_frame))
}

/// The function has the parameters of a [`weft_abi::cpu::Entry`].
fn assemble(
    regions: &Regions,
    layout: Layout,
    inputs: &[Input],
    request: &Request,
    barriers: Barriers,
) -> (Function, Option<BarrierFrame>) {
    let step = &regions.function;
    let mut function = Function::new(&step.name);
    function.slots = step.slots.clone();
    let spaces = [Space::Constant, Space::Constant, Space::Constant, Space::Private, Space::Local];
    function.no_alias = (0..spaces.len() as u32).collect();
    let [arguments, launch, range, scratch, local] =
        spaces.map(|space| function.add_param(Function::ENTRY, Type::pointer(space)));
    let mut out = Builder::new(function);

    let mut copies = SecondaryMap::new();
    for (&input, &param) in inputs.iter().zip(step.params()) {
        let ty = step.type_of(param);
        copies[param] = match input {
            Input::Argument(index) => Some(argument(&mut out, request.parameters[index], ty, arguments, local)),
            Input::Launch(offset) => Some(field(&mut out, launch, offset, ty)),
            Input::GroupId(_) | Input::Position(_) | Input::Origin(_) => None,
        };
    }

    let ids = id_type(request.variant);
    let mut groups = None;
    let steps;
    if let Tiling::Launch { .. } = layout.tiling {
        steps = range_counters(&mut out, range, ids, layout.tile());
    } else {
        let counters = range_counters(&mut out, range, ids, [1; 3]);
        steps = group_counters(&mut out, launch, layout);
        let nest = groups.insert(Nest::open(&mut out, counters, scratch, 0));
        for (&input, &param) in inputs.iter().zip(step.params()) {
            if let Input::GroupId(dimension) = input {
                copies[param] = Some(nest.positions[dimension]);
            }
        }
    }

    let next_region = (barriers == Barriers::Divergent).then(|| {
        let slot = out.function.slots.push(SlotData { space: Space::Private, size: 4, align: 4 });
        out.value(Op::Slot(slot), &[], Type::pointer(Space::Private))
    });
    let starts: Vec<Start> = regions.regions.iter().map(|region| add_start(&mut out, step, region)).collect();
    let done = out.function.add_block();
    out.jump(starts[0].block, &[]);
    let barrier_frame = (request.is_for_debugger && starts.len() > 1).then(|| BarrierFrame {
        cursor: out.function.slots.push(SlotData { space: Space::Private, size: 8, align: 8 }),
        offsets: regions.aligned_variables(),
        regions: Vec::new(),
    });
    let mut entry = Entry { out, layout, inputs, regions, copies, scratch, steps, starts, done, barrier_frame };
    let dispatcher = next_region.map(|address| entry.add_dispatcher(address));
    for index in 0..regions.regions.len() {
        entry.add_region(index, dispatcher);
    }

    let mut out = entry.out;
    out.block = done;
    out.location = Location::default();
    if let Some(groups) = groups {
        groups.close(&mut out);
    }
    out.terminate(Terminator::Return(Default::default()));
    (out.function, entry.barrier_frame)
}

/// Counters over the [`Range`] that the entry is given.
fn range_counters(out: &mut Builder, range: Value, ty: Type, strides: [u32; 3]) -> [Counter; 3] {
    std::array::from_fn(|dimension| Counter {
        start: field(out, range, offset_of!(Range, start) + 8 * dimension, ty),
        end: field(out, range, offset_of!(Range, end) + 8 * dimension, ty),
        stride: strides[dimension],
    })
}

/// Counters over the steps of one group.
fn group_counters(out: &mut Builder, launch: Value, layout: Layout) -> [Counter; 3] {
    std::array::from_fn(|dimension| Counter {
        start: out.int(Type::I32, 0),
        end: match layout.extent() {
            Some(extent) => out.int(Type::I32, extent[dimension].into()),
            None => field(out, launch, offset_of!(Launch, local_size) + 8 * dimension, Type::I32),
        },
        stride: layout.tile()[dimension],
    })
}

fn add_start(out: &mut Builder, step: &Function, region: &Region) -> Start {
    let shared = region.live.iter().filter(|(_, storage)| *storage == Storage::Shared);
    let types: Vec<Type> = shared.map(|&(value, _)| step.type_of(value)).collect();
    let (block, shared) = out.add_block(&types);
    Start { block, shared }
}

/// The low bytes of a 64-bit field.
fn field(out: &mut Builder, record: Value, offset: usize, ty: Type) -> Value {
    let address = out.offset_by(record, offset as i64);
    out.load(ty, address, 8)
}

fn argument(out: &mut Builder, parameter: Parameter, ty: Type, arguments: Value, local: Value) -> Value {
    let (Parameter::Value(offset) | Parameter::Address(offset) | Parameter::Local(offset)) = parameter;
    let address = out.offset_by(arguments, offset.into());
    match parameter {
        // RISC-V would load a less aligned value byte by byte.
        Parameter::Value(_) => out.load(ty, address, 1 << (offset | 8).trailing_zeros()),
        Parameter::Address(_) => out.cast(CastOp::Space, address, ty),
        Parameter::Local(_) => {
            let offset = out.load(Type::I64, address, 8);
            let address = out.offset(local, offset, 1);
            out.cast(CastOp::Space, address, ty)
        }
    }
}

impl Entry<'_> {
    fn add_dispatcher(&mut self, next_region: Value) -> Dispatcher {
        let out = &mut self.out;
        out.block = out.function.add_block();
        let value = out.load(Type::I32, next_region, 4);
        let cases = (1..self.starts.len() as u64).collect();
        let targets = self.starts[1..].iter().map(|start| start.block).chain([self.done]);
        out.terminate(Terminator::Switch { value, cases, edges: targets.map(Edge::to).collect() });
        Dispatcher { next_region, block: out.block }
    }

    fn add_region(&mut self, index: usize, dispatcher: Option<Dispatcher>) {
        self.out.block = self.starts[index].block;
        self.out.location = Location::default();
        if let Some(frame) = &mut self.barrier_frame {
            frame.regions.push(self.out.function.blocks.next_key());
        }
        match dispatcher {
            Some(dispatcher) => self.add_dispatched_region(index, dispatcher),
            None => self.add_uniform_region(index),
        }
    }

    fn open_steps(&mut self) -> Nest {
        Nest::open(&mut self.out, self.steps, self.scratch, self.regions.step_scratch)
    }

    /// All steps leave the region the same way, so the last one goes straight on to the next region.
    fn add_uniform_region(&mut self, index: usize) {
        let nest = self.open_steps();
        let (exits, restored) = self.copy_region(index, &nest);
        for exit in exits {
            let shared = self.save_live_values(&exit, &nest, &restored);
            nest.close(&mut self.out);
            let target = exit.next_region.map_or(self.done, |next| self.starts[next].block);
            self.out.jump(target, &shared);
        }
    }

    /// Runs the region for the steps that wait for it, each of which then records what it waits for next.
    fn add_dispatched_region(&mut self, index: usize, dispatcher: Dispatcher) {
        let none = self.out.int(Type::I32, NO_REGION as i64);
        self.out.store(dispatcher.next_region, none, 4);
        let nest = self.open_steps();
        let latch = self.out.function.add_block();
        if index > 0 {
            self.skip_unless_awaited(index, &nest, dispatcher, latch);
        }
        let (exits, restored) = self.copy_region(index, &nest);
        for exit in exits {
            self.save_live_values(&exit, &nest, &restored);
            let awaited = self.out.int(Type::I32, exit.next_region.unwrap_or(NO_REGION) as i64);
            self.out.store(nest.cursor, awaited, 4);
            if exit.next_region.is_some() {
                self.out.store(dispatcher.next_region, awaited, 4);
            }
            self.out.jump(latch, &[]);
        }
        self.out.block = latch;
        nest.close(&mut self.out);
        self.out.jump(dispatcher.block, &[]);
    }

    fn skip_unless_awaited(&mut self, index: usize, nest: &Nest, dispatcher: Dispatcher, latch: Block) {
        let out = &mut self.out;
        let awaited = out.load(Type::I32, nest.cursor, 4);
        let run = out.function.add_block();
        let skip = out.function.add_block();
        let waits_here = out.compare_immediate(Predicate::Eq, awaited, index as i64);
        out.branch(waits_here, run, skip);

        // A step that waits at another barrier keeps the group going, unless some step has named a region.
        out.block = skip;
        let named = out.load(Type::I32, dispatcher.next_region, 4);
        let is_unnamed = out.compare_immediate(Predicate::Eq, named, NO_REGION as i64);
        let next = out.select(is_unnamed, awaited, named);
        out.store(dispatcher.next_region, next, 4);
        out.jump(latch, &[]);
        out.block = run;
    }

    /// Builds the region for one step. Also returns what it restores from each offset of the scratch memory, sorted.
    fn copy_region(&mut self, index: usize, nest: &Nest) -> (Vec<Exit>, Vec<(u64, Value)>) {
        if let Some(frame) = &self.barrier_frame {
            let holder = self.out.value(Op::Slot(frame.cursor), &[], Type::pointer(Space::Private));
            self.out.emit(Op::Store(Access { volatile: true, ..Access::aligned(8) }), &[holder, nest.cursor], &[]);
        }
        self.bind_step(nest);
        let regions = self.regions;
        let region = &regions.regions[index];
        let mut shared = self.starts[index].shared.iter();
        let mut restored = Vec::new();
        for &(value, storage) in &region.live {
            self.copies[value] = match storage {
                Storage::Shared => shared.next().copied(),
                Storage::Scratch(offset) => {
                    let copy = restore(&mut self.out, nest.cursor, offset, regions.function.type_of(value));
                    restored.push((offset, copy));
                    Some(copy)
                }
            };
        }
        restored.sort_unstable();
        let mut copier = Copier { regions, out: &mut self.out, copies: &mut self.copies, scratch: nest.cursor };
        (copier.copy(region), restored)
    }

    /// At an exit, stores the live values that the scratch memory does not hold yet. Returns the shared ones.
    fn save_live_values(&mut self, exit: &Exit, nest: &Nest, restored: &[(u64, Value)]) -> Vec<Value> {
        self.out.block = exit.block;
        self.out.location = exit.location;
        let mut shared = Vec::new();
        let Some(next) = exit.next_region else { return shared };
        for (&(_, storage), &value) in self.regions.regions[next].live.iter().zip(&exit.live) {
            match storage {
                Storage::Shared => shared.push(value),
                Storage::Scratch(offset) if restored.binary_search(&(offset, value)).is_ok() => {}
                Storage::Scratch(offset) => save(&mut self.out, nest.cursor, offset, value),
            }
        }
        shared
    }

    /// Supplies the parameters that differ from step to step: the position, and the mask at the end of a row.
    fn bind_step(&mut self, nest: &Nest) {
        let (params, masks) = self.regions.function.params().split_at(self.inputs.len());
        for (&input, &param) in self.inputs.iter().zip(params) {
            if let Input::Position(dimension) | Input::Origin(dimension) = input {
                self.copies[param] = Some(nest.positions[dimension]);
            }
        }
        let out = &mut self.out;
        let columns = self.layout.tile()[0];
        let vector = self.layout.lanes.vector();
        let remaining = out.binary(BinaryOp::Sub, self.steps[0].end, nest.positions[0]);
        let most = out.int(out.type_of(remaining), columns.into());
        let remaining = if out.type_of(remaining) == Type::I32 {
            remaining
        } else {
            out.intrinsic(Intrinsic::UMin, &[remaining, most])
        };
        let remaining = out.resize(remaining, 32, false);
        let remaining = out.splat(remaining, vector);
        for (first, &mask) in (0..).step_by(vector as usize).zip(masks) {
            let column = |lane: u32| (lane >> self.layout.lanes.inner_bits()) % columns;
            let lanes = out.lanes(Type::I32, (first..first + vector).map(|lane| column(lane).into()));
            self.copies[mask] = Some(out.compare(Predicate::Slt, lanes, remaining));
        }
    }
}

fn save(out: &mut Builder, scratch: Value, offset: u64, value: Value) {
    let address = out.offset_by(scratch, offset as i64);
    let ty = out.type_of(value);
    let value = out.cast(CastOp::SExt, value, scratch_type(ty));
    out.store(address, value, scratch_align(ty));
}

fn restore(out: &mut Builder, scratch: Value, offset: u64, ty: Type) -> Value {
    let address = out.offset_by(scratch, offset as i64);
    let value = out.load(scratch_type(ty), address, scratch_align(ty));
    if ty.is_bool() { out.compare_immediate(Predicate::Slt, value, 0) } else { value }
}
