//! Builds a kernel's entry: loops over groups and steps, around the widened kernel.
//!
//! Barriers make a state machine. Each region has its own loop over the steps of the group, and the barrier that the
//! last step reaches names the region that runs next.

mod copy;
mod joins;
mod nest;
mod regions;

use std::mem::offset_of;

use copy::{Copier, Exit};
use cranelift_entity::SecondaryMap;
use nest::{Counter, Nest};
use regions::{Home, Regions, scratch_type};
use weft_abi::cpu::{Geometry, Launch, Range};
use weft_ir::{
    BinaryOp, Block, Builder, CastOp, Edge, Function, Intrinsic, Op, Predicate, SlotData, Space, Terminator, Type,
    Value,
};
use weft_optimizations::Optimization;

use crate::{
    Parameter, Request,
    clean::clean,
    layout::{Cover, Layout},
    plan::Plan,
    prepare::ids::{Input, id_type},
    verify::verify,
    widen::{Program, Role, widen},
};

struct Entry<'a> {
    out: Builder,
    layout: Layout,
    inputs: &'a [Input],
    regions: &'a Regions,
    copies: SecondaryMap<Value, Option<Value>>,
    scratch: Value,
    /// The bounds of the steps in a group, or in the range where there are no groups.
    steps: [Counter; 3],
    /// The first block of each region, and its parameters.
    starts: Vec<(Block, Vec<Value>)>,
    /// Where a group ends.
    done: Block,
    /// Where steps may reach different barriers: the address of the number of the next region.
    next_region: Option<Value>,
}

pub fn build(program: &mut Program, plan: Plan, request: &Request) -> Result<(Function, Geometry), String> {
    let Plan { layout, mut prepared, inputs, analysis, traits, .. } = plan;
    let shared: Vec<bool> = inputs.iter().map(|input| input.is_shared()).collect();
    let one_step = !traits.barriers || layout.steps() == Some(1) && Optimization::DropBarriers.fires();
    let group = (!one_step).then(|| prepared.analyse_group(shared.iter().copied()));
    let in_step = group.as_ref().is_none_or(|group| {
        let function = &prepared.function;
        let waits = |block: Block| function.blocks[block].insts.iter().any(|&it| function.insts[it].op == Op::Barrier);
        prepared.schedule.order.iter().all(|&block| group.is_convergent(block) || !waits(block))
            && Optimization::UniformBarriers.fires()
    });
    if let Some(group) = &group {
        joins::limit_copies(&mut prepared, group);
    }
    // A pointer into shared virtual memory may lie anywhere in its allocation, even at the end.
    let role = Role::Kernel { group: group.as_ref(), parameters_start_objects: request.variant.separate_buffers };
    let step = widen(program, &prepared, &analysis, role, layout.is_ragged())?;
    let regions = Regions::new(step, in_step.then_some(&shared), prepared.function.slots.len(), one_step);
    let geometry = match layout.cover {
        Cover::Items { whole_tiles } => Geometry::Items { tile: [layout.tile()[0], layout.tile()[1]], whole_tiles },
        _ => Geometry::Groups { row_step: layout.tile()[0], steps: layout.steps(), step_scratch: regions.step_scratch },
    };
    Ok((assemble(&regions, layout, &inputs, request, in_step), geometry))
}

fn assemble(regions: &Regions, layout: Layout, inputs: &[Input], request: &Request, in_step: bool) -> Function {
    let mut function = Function::new(&regions.function.name);
    function.slots = regions.function.slots.clone();
    function.no_alias = (0..5).collect();
    let spaces = [Space::Constant, Space::Constant, Space::Constant, Space::Private, Space::Local];
    let [arguments, launch, range, scratch, local] =
        spaces.map(|space| function.add_param(Function::ENTRY, Type::pointer(space)));
    let mut out = Builder::new(function);
    let mut copies = SecondaryMap::new();
    let params = || inputs.iter().zip(regions.function.params());
    for (&input, &param) in params() {
        let ty = regions.function.type_of(param);
        copies[param] = match input {
            Input::Argument(index) => Some(argument(&mut out, request.parameters[index], ty, arguments, local)),
            Input::Launch(offset) => Some(field(&mut out, launch, offset, ty)),
            Input::GroupId(_) | Input::Position(_) | Input::Origin(_) => None,
        };
    }
    let (tile, ids) = (layout.tile(), id_type(request.variant));
    let mut bounds = |stride: [u32; 3]| {
        std::array::from_fn(|dimension| Counter {
            start: field(&mut out, range, offset_of!(Range, start) + 8 * dimension, ids),
            end: field(&mut out, range, offset_of!(Range, end) + 8 * dimension, ids),
            stride: stride[dimension],
        })
    };
    let (steps, groups) = if let Cover::Items { .. } = layout.cover {
        (bounds(tile), None)
    } else {
        let groups = bounds([1; 3]);
        let steps = std::array::from_fn(|dimension| Counter {
            start: out.int(Type::I32, 0),
            end: match layout.extent() {
                Some(extent) => out.int(Type::I32, extent[dimension].into()),
                None => field(&mut out, launch, offset_of!(Launch, local_size) + 8 * dimension, Type::I32),
            },
            stride: tile[dimension],
        });
        let groups = Nest::open(&mut out, groups, scratch, 0);
        for (&input, &param) in params() {
            if let Input::GroupId(dimension) = input {
                copies[param] = Some(groups.positions[dimension]);
            }
        }
        (steps, Some(groups))
    };
    let next_region = (!in_step).then(|| {
        let slot = out.function.slots.push(SlotData { space: Space::Private, size: 4, align: 4 });
        out.value(Op::Slot(slot), &[], Type::pointer(Space::Private))
    });
    let start = |region: &regions::Region| {
        let shared = region.live.iter().filter(|live| live.1 == Home::Shared);
        out.add_block(&shared.map(|live| regions.function.type_of(live.0)).collect::<Vec<_>>())
    };
    let starts: Vec<_> = regions.regions.iter().map(start).collect();
    let done = out.function.add_block();
    out.jump(starts[0].0, &[]);
    let mut entry = Entry { out, layout, inputs, regions, copies, scratch, steps, starts, done, next_region };
    let dispatch = entry.dispatch();
    (0..regions.regions.len()).for_each(|index| entry.region(index, dispatch));
    let mut out = entry.out;
    out.block = done;
    groups.inspect(|groups| groups.close(&mut out));
    out.terminate(Terminator::Return(Default::default()));
    verify("entry", &out.function);
    clean(&mut out.function);
    out.function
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
        Parameter::Value(_) => out.load(ty, address, 1),
        Parameter::Address(_) => out.cast(CastOp::Space, address, ty),
        Parameter::Local(_) => {
            let offset = out.load(Type::I64, address, 8);
            let address = out.offset(local, offset, 1);
            out.cast(CastOp::Space, address, ty)
        }
    }
}

impl Entry<'_> {
    /// A block that goes on to the region whose number was last recorded, if there is need of one.
    fn dispatch(&mut self) -> Option<Block> {
        let (address, out) = (self.next_region?, &mut self.out);
        out.block = out.function.add_block();
        let value = out.load(Type::I32, address, 4);
        let edges = self.starts[1..].iter().map(|start| start.0).chain([self.done]).map(Edge::to).collect();
        out.terminate(Terminator::Switch { value, cases: (1..self.starts.len() as u64).collect(), edges });
        Some(out.block)
    }

    fn region(&mut self, index: usize, dispatch: Option<Block>) {
        let (regions, out) = (self.regions, &mut self.out);
        let region = &regions.regions[index];
        let number = |out: &mut Builder, region: usize| out.int(Type::I32, region as i64);
        out.block = self.starts[index].0;
        if let Some(address) = self.next_region {
            let none = number(out, 0);
            out.store(address, none, 4);
        }
        let nest = Nest::open(out, self.steps, self.scratch, regions.step_scratch);
        let latch = dispatch.map(|_| out.function.add_block());
        if let Some((latch, address)) = latch.zip(self.next_region).filter(|_| index > 0) {
            let awaited = out.load(Type::I32, nest.cursor, 4);
            let [run, pass] = [(); 2].map(|()| out.function.add_block());
            let waits_here = out.compare_with(Predicate::Eq, awaited, index as i64);
            out.branch(waits_here, run, pass);
            // A step that waits at another barrier keeps the group going, unless some step has named a region.
            out.block = pass;
            let named = out.load(Type::I32, address, 4);
            let is_unnamed = out.compare_with(Predicate::Eq, named, 0);
            let next = out.select(is_unnamed, awaited, named);
            out.store(address, next, 4);
            out.jump(latch, &[]);
            out.block = run;
        }
        self.bind_step(&nest);
        let (out, mut shared) = (&mut self.out, self.starts[index].1.iter());
        let mut loaded = Vec::new();
        for &(value, home) in &region.live {
            self.copies[value] = match home {
                Home::Shared => shared.next().copied(),
                Home::Scratch(offset) => {
                    let copy = restore(out, nest.cursor, offset, regions.function.type_of(value));
                    loaded.push((offset, copy));
                    Some(copy)
                }
            };
        }
        loaded.sort_unstable();
        for Exit { block, next } in
            (Copier { regions, out, copies: &mut self.copies, scratch: nest.cursor }).copy(region)
        {
            out.block = block;
            let (mut target, mut passed) = (self.done, Vec::new());
            if let Some((next, values)) = &next {
                target = self.starts[*next].0;
                for (&(_, home), &value) in regions.regions[*next].live.iter().zip(values) {
                    match home {
                        Home::Shared => passed.push(value),
                        Home::Scratch(offset) if loaded.binary_search(&(offset, value)).is_ok() => {}
                        Home::Scratch(offset) => save(out, nest.cursor, offset, value),
                    }
                }
            }
            if let Some((latch, address)) = latch.zip(self.next_region) {
                let awaited = number(out, next.as_ref().map_or(0, |next| next.0));
                out.store(nest.cursor, awaited, 4);
                next.inspect(|_| out.store(address, awaited, 4));
                out.jump(latch, &[]);
            } else {
                nest.close(out);
                out.jump(target, &passed);
            }
        }
        if let Some((latch, dispatch)) = latch.zip(dispatch) {
            out.block = latch;
            nest.close(out);
            out.jump(dispatch, &[]);
        }
    }

    /// Supplies the parameters that differ from step to step: the position, and the mask at the end of a row.
    fn bind_step(&mut self, nest: &Nest) {
        let (params, masks) = self.regions.function.params().split_at(self.inputs.len());
        for (&input, &param) in self.inputs.iter().zip(params) {
            if let Input::Position(dimension) | Input::Origin(dimension) = input {
                self.copies[param] = Some(nest.positions[dimension]);
            }
        }
        let (out, columns, vector) = (&mut self.out, self.layout.tile()[0], self.layout.lanes.vector());
        let left = out.binary(BinaryOp::Sub, self.steps[0].end, nest.positions[0]);
        let most = out.int(out.type_of(left), columns.into());
        let left = if out.type_of(left) == Type::I32 { left } else { out.intrinsic(Intrinsic::UMin, &[left, most]) };
        let left = out.resize(left, 32, false);
        let left = out.splat(left, vector);
        for (first, &mask) in (0..).step_by(vector as usize).zip(masks) {
            let lanes = out.lanes(Type::I32, (first..first + vector).map(|lane| (lane % columns).into()));
            self.copies[mask] = Some(out.compare(Predicate::Slt, lanes, left));
        }
    }
}

fn scratch_align(ty: Type) -> u32 {
    scratch_type(ty).size().next_power_of_two().min(64)
}

fn save(out: &mut Builder, scratch: Value, offset: u64, value: Value) {
    let (address, ty) = (out.offset_by(scratch, offset as i64), out.type_of(value));
    let value = out.cast(CastOp::SExt, value, scratch_type(ty));
    out.store(address, value, scratch_align(ty));
}

fn restore(out: &mut Builder, scratch: Value, offset: u64, ty: Type) -> Value {
    let address = out.offset_by(scratch, offset as i64);
    let value = out.load(scratch_type(ty), address, scratch_align(ty));
    if ty.is_bool() { out.compare_with(Predicate::Slt, value, 0) } else { value }
}
