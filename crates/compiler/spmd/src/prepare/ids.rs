//! Turns a kernel's queries into arithmetic on parameters, which the entry's loops supply.
//!
//! ```text
//! kernel(p):                        kernel(p, group, size, position):
//!     id = query global_id 0   =>       first = mul group, size
//!                                       id = extend_id (add first, position)
//! ```

use std::mem::offset_of;

use weft_abi::{Variant, cpu::Launch};
use weft_ir::{BinaryOp, Builder, Function, Op, Query, Space, Type, Value};

use crate::{
    analysis::{EXTEND_ID, Shape},
    layout::{Layout, Tiling},
    rewrite::{one, rewrite},
};

/// Where a parameter of a step comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The kernel's own parameter.
    Argument(usize),
    /// The start of the field at this offset of the [`Launch`].
    Launch(usize),
    GroupId(usize),
    /// The lanes' ids in this dimension, within what the layout tiles.
    Position(usize),
    /// The position of the step's first lane, in all its lanes.
    Origin(usize),
}

impl Input {
    pub fn shape(self, layout: &Layout) -> Shape {
        match self {
            Self::Position(dimension) => layout.position_shape(dimension),
            _ => Shape::UNIFORM,
        }
    }

    /// The kernel's parameter that comes from here, if it has one.
    pub fn parameter(self, inputs: &[Self], kernel: &Function) -> Option<Value> {
        inputs.iter().position(|&known| known == self).map(|index| kernel.params()[index])
    }

    /// Whether all the steps of a group get the same value.
    pub fn is_group_uniform(self) -> bool {
        !matches!(self, Self::Position(_) | Self::Origin(_))
    }
}

/// The type of sizes and global ids.
pub fn id_type(variant: &Variant) -> Type {
    if variant.large { Type::I64 } else { Type::I32 }
}

struct Lowering<'a> {
    layout: &'a Layout,
    variant: &'a Variant,
    inputs: &'a mut Vec<Input>,
}

/// Fills `inputs` with where each of the kernel's parameters then comes from.
pub fn lower(kernel: &mut Function, inputs: &mut Vec<Input>, layout: &Layout, variant: &Variant) {
    *inputs = (0..kernel.params().len()).map(Input::Argument).collect();
    let mut lowering = Lowering { layout, variant, inputs };
    rewrite(kernel, |out, inst| {
        let Op::Query(query) = inst.op else { return None };
        let value = lowering.query(out, query);
        one(if out.type_of(value) == Type::I32 { extend(out, value) } else { value })
    });
}

fn extend(out: &mut Builder, value: Value) -> Value {
    match out.function.signed_of(value) {
        Some(constant) => out.int(Type::I64, constant),
        None => out.value(EXTEND_ID, &[value], Type::I64),
    }
}

impl Lowering<'_> {
    fn input(&mut self, out: &mut Builder, input: Input, ty: Type) -> Value {
        if let Some(known) = input.parameter(self.inputs, &out.function) {
            return known;
        }
        self.inputs.push(input);
        out.function.add_param(Function::ENTRY, ty)
    }

    fn field(&mut self, out: &mut Builder, array: usize, dimension: u8) -> Value {
        self.input(out, Input::Launch(array + 8 * usize::from(dimension)), id_type(self.variant))
    }

    fn position(&mut self, out: &mut Builder, dimension: u8) -> Value {
        let ty = if matches!(self.layout.tiling, Tiling::Launch { .. }) { id_type(self.variant) } else { Type::I32 };
        match self.layout.extent() {
            Some(extent) if extent[usize::from(dimension)] == 1 => out.int(ty, 0),
            _ => self.input(out, Input::Position(dimension.into()), ty),
        }
    }

    fn local_id(&mut self, out: &mut Builder, dimension: u8) -> Value {
        let Tiling::Linear(group) = self.layout.tiling else { return self.position(out, dimension) };
        // The id is a digit of the linear position, whose radices are the sizes.
        let (below, rest) = group.split_at(dimension.into());
        if rest[0] == 1 {
            return out.int(Type::I32, 0);
        }
        let linear = self.position(out, 0);
        let stride = below.iter().product::<u32>();
        let row = match stride.is_power_of_two() {
            true => out.immediate(BinaryOp::LShr, linear, stride.ilog2().into()),
            false => out.immediate(BinaryOp::UDiv, linear, stride.into()),
        };
        match rest[0] {
            _ if rest[1..].iter().all(|&size| size == 1) => row,
            size if size.is_power_of_two() => out.immediate(BinaryOp::And, row, (size - 1).into()),
            size => out.immediate(BinaryOp::URem, row, size.into()),
        }
    }

    fn local_size(&mut self, out: &mut Builder, dimension: u8) -> Value {
        match self.variant.group {
            Some(group) => out.int(id_type(self.variant), group[usize::from(dimension)].into()),
            None => self.field(out, offset_of!(Launch, local_size), dimension),
        }
    }

    /// A step holds whole sub-groups, and so does a row unless there is only one.
    fn sub_group_id(&mut self, out: &mut Builder) -> Value {
        let bits = self.layout.lanes.sub_group_size().ilog2().into();
        let x = self.position(out, 0);
        let in_row = out.immediate(BinaryOp::LShr, x, bits);
        let [columns, rows] = [0, 1].map(|dimension| {
            let size = self.local_size(out, dimension);
            out.resize(size, 32, false)
        });
        let y = self.position(out, 1);
        let z = self.position(out, 2);
        let plane = out.binary(BinaryOp::Mul, z, rows);
        let row = out.binary(BinaryOp::Add, plane, y);
        let per_row = out.immediate(BinaryOp::LShr, columns, bits);
        let before = out.binary(BinaryOp::Mul, row, per_row);
        out.binary(BinaryOp::Add, before, in_row)
    }

    fn query(&mut self, out: &mut Builder, query: Query) -> Value {
        let ty = id_type(self.variant);
        let pointer = Type::pointer(Space::Global);
        match query {
            Query::GlobalId(dimension) => {
                let mut first = self.query(out, Query::GlobalOffset(dimension));
                if !matches!(self.layout.tiling, Tiling::Launch { .. }) {
                    let group = self.query(out, Query::GroupId(dimension));
                    let size = self.query(out, Query::EnqueuedLocalSize(dimension));
                    let start = out.binary(BinaryOp::Mul, group, size);
                    first = out.binary(BinaryOp::Add, start, first);
                }
                let id = self.local_id(out, dimension);
                let id = if out.type_of(id) == ty { id } else { extend(out, id) };
                out.binary(BinaryOp::Add, first, id)
            }
            Query::LocalId(dimension) => self.local_id(out, dimension),
            Query::GroupId(dimension) => self.input(out, Input::GroupId(dimension.into()), ty),
            Query::GlobalSize(dimension) => self.field(out, offset_of!(Launch, global_size), dimension),
            Query::LocalSize(dimension) => self.local_size(out, dimension),
            Query::EnqueuedLocalSize(dimension) if self.variant.regular && self.variant.group.is_some() => {
                self.local_size(out, dimension)
            }
            Query::EnqueuedLocalSize(dimension) => self.field(out, offset_of!(Launch, enqueued_local_size), dimension),
            Query::GroupCount(dimension) => self.field(out, offset_of!(Launch, group_count), dimension),
            Query::GlobalOffset(_) if self.variant.regular => out.int(ty, 0),
            Query::GlobalOffset(dimension) => self.field(out, offset_of!(Launch, global_offset), dimension),
            Query::Dimensions => self.field(out, offset_of!(Launch, dimensions), 0),
            Query::SubGroupLocalId => {
                let id = self.position(out, 0);
                out.immediate(BinaryOp::And, id, (self.layout.lanes.sub_group_size() - 1).into())
            }
            Query::SubGroupId => self.sub_group_id(out),
            Query::Printf => self.input(out, Input::Launch(offset_of!(Launch, printf)), pointer),
            Query::Globals => self.input(out, Input::Launch(offset_of!(Launch, globals)), pointer),
            Query::Checker => self.input(out, Input::Launch(offset_of!(Launch, checker)), pointer),
        }
    }
}
