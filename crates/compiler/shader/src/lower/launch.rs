//! What a kernel learns from its launch: arguments, ids and sizes.
//!
//! ```text
//! id = query global_id 0    =>    id = (group_id + first group) * enqueued_local_size + local_id + global offset
//! ```

use weft_abi::vulkan::Field;
use weft_ir::BinaryOp::{Add, Mul, UDiv, URem};
use weft_ir::{Access, Block, Op, Predicate, Query, Space, Type, Value, Values};

use super::pointer::{Address, BASE};
use super::{
    Array,
    function::{Lowerer, one},
};
use crate::{Parameter, provenance::Origins};

/// The alignment of the parameters in a buffer, and of the first `local` argument.
const ALIGNMENT: u32 = 128;

impl Lowerer<'_, '_> {
    pub(super) fn parameter_address(&mut self, offset: Value) -> Address {
        let mut start = Address::In(Array::PushConstants, self.builder.int(Type::I32, BASE));
        if self.context.shader.indirect {
            start = Address::Global(self.load(start, Type::I64, Access::aligned(8))[0], Origins::PARAMETERS);
        }
        self.advance(start, offset)
    }

    fn parameter(&mut self, offset: u32, ty: Type) -> Values {
        let bytes = self.builder.int(Type::I32, offset.into());
        let place = self.parameter_address(bytes);
        self.load(place, ty, Access::aligned(1 << (offset | ALIGNMENT).trailing_zeros()))
    }

    pub(super) fn field(&mut self, field: Field) -> Value {
        let offset = self.context.field(field);
        self.parameter(offset, Type::I64)[0]
    }

    pub(super) fn read_parameters(&mut self, parameters: &[Parameter]) {
        for (&value, &parameter) in self.source.params().iter().zip(parameters) {
            let ty = self.source.type_of(value);
            match parameter {
                Parameter::Value { offset } if ty.space() == Some(Space::Local) => {
                    let used = &mut self.context.shader.local_size;
                    *used = used.next_multiple_of(ALIGNMENT.into());
                    let start = BASE + *used as i64;
                    let within = self.parameter(offset, ty)[0];
                    self.parts[value] = one(self.builder.immediate(Add, within, start));
                }
                Parameter::Value { offset } | Parameter::Image { offset } => {
                    self.parts[value] = self.parameter(offset, ty)
                }
                Parameter::Copy { .. } if self.own_arrays.get(&value) == Some(&Array::PushConstants) => {}
                Parameter::Copy { offset, size, align } => {
                    let copy = self.address(value);
                    let unit = align.min(4);
                    for at in (0..size).step_by(unit as usize) {
                        let ty = Type::int(unit * 8);
                        let place = self.advance_by(copy, at);
                        let piece = self.parameter(offset + at, ty);
                        self.store(place, &piece, ty, Access::aligned(unit));
                    }
                }
            }
        }
    }

    /// What the shader itself knows, which fits 32 bits.
    pub(super) fn built_in(&mut self, query: Query) -> Value {
        let value = self.builder.value(Op::Query(query), &[], Type::I64);
        self.builder.resize(value, 32, false)
    }

    /// Ids and sizes are computed in 32 bits, unless the launch is large.
    fn resize_id(&mut self, value: Value) -> Value {
        self.builder.resize(value, if self.context.request.variant.large { 64 } else { 32 }, false)
    }

    /// A field that is 0 in a regular launch.
    fn field_unless_regular(&mut self, field: Field) -> Value {
        let value =
            if self.context.request.variant.regular { self.builder.int(Type::I64, 0) } else { self.field(field) };
        self.resize_id(value)
    }

    fn local_id(&mut self, axis: u8) -> Value {
        if !self.context.flat_group {
            return self.built_in(Query::LocalId(axis));
        }
        let mut id = self.built_in(Query::LocalId(0));
        for earlier in 0..=axis {
            let size = self.built_in(Query::LocalSize(earlier));
            id = self.builder.binary(if earlier == axis { URem } else { UDiv }, id, size);
        }
        id
    }

    /// lavapipe lets the lanes beyond a row's end branch on what they did not load, and so meet more barriers than the
    /// rest of the group. Returns the block in which only real work-items go on.
    pub(super) fn retire_padding_lanes(&mut self) -> Block {
        let mut size = self.built_in(Query::LocalSize(0));
        for axis in 1..if self.context.flat_group { 3 } else { 1 } {
            let factor = self.built_in(Query::LocalSize(axis));
            size = self.builder.binary(Mul, size, factor);
        }
        let id = self.built_in(Query::LocalId(0));
        let is_real = self.builder.compare(Predicate::Ult, id, size);
        let real = self.builder.function.add_block();
        let idle = self.builder.function.add_block();
        self.builder.branch(is_real, real, idle);
        self.builder.block = real;
        real
    }

    fn group_id(&mut self, axis: u8) -> Value {
        let id = self.built_in(Query::GroupId(axis));
        let first = self.field(Field::FirstGroup(axis));
        let first = self.resize_id(first);
        let id = self.resize_id(id);
        self.builder.binary(Add, id, first)
    }

    pub(super) fn query(&mut self, query: Query) -> Value {
        let value = match query {
            Query::Printf => return self.field(Field::Printf),
            Query::Globals => return self.field(Field::Globals),
            Query::Checker => unreachable!("only CPU code is checked"),
            Query::GlobalId(axis) => {
                let size = self.built_in(Query::EnqueuedLocalSize(axis));
                let id = self.local_id(axis);
                let size = self.resize_id(size);
                let id = self.resize_id(id);
                let group = self.group_id(axis);
                let start = self.builder.binary(Mul, group, size);
                let within = self.builder.binary(Add, start, id);
                let offset = self.field_unless_regular(Field::GlobalOffset(axis));
                self.builder.binary(Add, within, offset)
            }
            Query::LocalId(axis) => self.local_id(axis),
            Query::GroupId(axis) => self.group_id(axis),
            Query::GlobalOffset(axis) => self.field_unless_regular(Field::GlobalOffset(axis)),
            Query::GlobalSize(axis) => self.field(Field::GlobalSize(axis)),
            Query::GroupCount(axis) => self.field(Field::GroupCount(axis)),
            Query::Dimensions => self.field(Field::Dimensions),
            Query::SubGroupId => self.sub_group_id(),
            Query::SubGroupLocalId => self.sub_group_local_id(),
            Query::LocalSize(_) | Query::EnqueuedLocalSize(_) => self.built_in(query),
        };
        let value = self.resize_id(value);
        self.builder.resize(value, 64, false)
    }
}
