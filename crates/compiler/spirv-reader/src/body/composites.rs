//! Making vectors, arrays and structs, and taking them apart.

use spirv::Op;

use super::{Body, Definition, Translate, emit, memory::Access};
use crate::{
    error::{Result, refuse},
    fold::UNDEFINED_LANE,
    types::Type,
    value::{Value, list},
};

pub fn translator(op: Op) -> Option<Translate> {
    Some(match op {
        Op::Undef => |_, Definition { ty, .. }| Ok(Value::undefined(&ty)),
        Op::CopyObject | Op::ExpectKHR => |body, Definition { operands, .. }| body.any_value(operands.word()?),
        Op::CopyLogical => |body, Definition { ty, operands, .. }| {
            let value = body.next(operands)?;
            body.copy_logical(&value, &ty)
        },
        Op::CompositeConstruct => |body, Definition { ty, operands, .. }| {
            let parts = body.remaining(operands)?;
            body.construct(&ty, parts)
        },
        Op::CompositeExtract => |body, Definition { operands, .. }| {
            let whole = body.next(operands)?;
            operands.rest().iter().try_fold(whole, |value, &index| body.extract(&value, index))
        },
        Op::CompositeInsert => insert,
        Op::VectorExtractDynamic | Op::VectorInsertDynamic => dynamic_lane,
        Op::VectorShuffle => shuffle,
        Op::Select => select,
        _ => return None,
    })
}

fn insert(body: &mut Body<'_, '_>, Definition { ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let part = body.next(operands)?;
    let whole = body.next_as(operands, &ty)?;
    let path = operands.rest();
    let part_type = path.iter().try_fold(&ty, |ty, &index| ty.constituent(index.into()))?;
    let part = body.coerce(part, part_type)?;
    match path {
        [] => Ok(part),
        [index] if !ty.is_aggregate() => Ok(emit!(body, &ty, "insertelement {whole}, {part}, i32 {index}")),
        _ => {
            let variable = body.spill(&whole)?;
            let address = body.address_of_constituent(&ty, &variable, path);
            body.store(&address, &part, Access::UNALIGNED)?;
            Ok(Value { ty, ..variable })
        }
    }
}

fn dynamic_lane(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let vector = body.next(operands)?;
    if vector.ty.lanes() == 1 {
        refuse!("{} is not a vector", vector.ty);
    }
    if op == Op::VectorExtractDynamic {
        let index = body.next_unsigned(operands, 32)?;
        return Ok(emit!(body, vector.ty.scalar(), "extractelement {vector}, {index}"));
    }
    let lane = body.next_as(operands, vector.ty.scalar())?;
    let index = body.next_unsigned(operands, 32)?;
    Ok(emit!(body, &vector.ty, "insertelement {vector}, {lane}, {index}"))
}

fn shuffle(body: &mut Body<'_, '_>, Definition { ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let first = body.next(operands)?;
    let second = body.next(operands)?;
    if first.ty.lanes() == 1 || second.ty.lanes() == 1 {
        refuse!("its operands are not vectors");
    }
    let lane = |&index: &u32| match index.checked_sub(first.ty.lanes()) {
        _ if index == UNDEFINED_LANE => Ok(Value::undefined(ty.scalar())),
        None => body.extract(&first, index),
        Some(index) => body.extract(&second, index),
    };
    let lanes = operands.rest().iter().map(lane).collect::<Result<_>>()?;
    body.construct(&ty, lanes)
}

fn select(body: &mut Body<'_, '_>, Definition { ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let condition = body.next(operands)?;
    let yes = body.next_as(operands, &ty)?;
    let no = body.next_as(operands, &ty)?;
    if condition.ty != Type::int(1) && condition.ty != ty.as_ints(1) {
        refuse!("the condition has type {}", condition.ty);
    }
    if !ty.is_aggregate() {
        return Ok(body.select(&condition, &yes, &no));
    }
    let yes = body.spill(&yes)?;
    let no = body.spill(&no)?;
    Ok(Value { ty, ..body.select(&condition, &yes, &no) })
}

impl Body<'_, '_> {
    pub(super) fn select(&mut self, condition: &Value, yes: &Value, no: &Value) -> Value {
        emit!(self, &yes.ty, "select {condition}, {yes}, {no}")
    }

    pub(super) fn extract(&mut self, whole: &Value, index: u32) -> Result<Value> {
        let ty = whole.ty.constituent(index.into())?;
        if let Ok(part) = whole.constituent(index.into()) {
            return Ok(part);
        }
        if !whole.ty.is_aggregate() {
            return Ok(emit!(self, ty, "extractelement {whole}, i32 {index}"));
        }
        let variable = self.address_of(whole)?;
        let address = self.address_of_constituent(&whole.ty, &variable, &[index]);
        self.load(ty, &address, Access::UNALIGNED)
    }

    /// A vector's lanes, or a scalar alone.
    pub(super) fn lanes(&mut self, value: &Value) -> Result<Vec<Value>> {
        match value.ty.lanes() {
            1 => Ok(vec![value.clone()]),
            lanes => (0..lanes).map(|index| self.extract(value, index)).collect(),
        }
    }

    /// A vector may be made from smaller vectors, and a scalar from itself.
    pub(super) fn construct(&mut self, ty: &Type, mut parts: Vec<Value>) -> Result<Value> {
        if !ty.is_aggregate() {
            parts = parts.iter().map(|part| self.lanes(part)).collect::<Result<Vec<_>>>()?.concat();
            if let ([only], 1) = (&parts[..], ty.lanes()) {
                return only.clone().expect(ty);
            }
        }
        if parts.len() as u64 != ty.constituent_count() {
            refuse!("{} constituents do not make a {ty}", parts.len());
        }
        let variable = ty.is_aggregate().then(|| self.allocate(ty, ty.alignment()));
        let mut vector = Value::undefined(ty);
        for (index, part) in (0u32..).zip(parts) {
            let part = self.coerce(part, ty.constituent(index.into())?)?;
            if let Some(variable) = &variable {
                let address = self.address_of_constituent(ty, variable, &[index]);
                self.store(&address, &part, Access::UNALIGNED)?;
            } else {
                vector = emit!(self, ty, "insertelement {vector}, {part}, i32 {index}");
            }
        }
        Ok(Value { ty: ty.clone(), ..variable.unwrap_or(vector) })
    }

    /// The two types have the same constituents, but one may be packed.
    fn copy_logical(&mut self, value: &Value, ty: &Type) -> Result<Value> {
        if value.ty == *ty || !ty.is_aggregate() {
            return value.clone().expect(ty);
        }
        let mut parts = Vec::new();
        for index in 0..value.ty.constituent_count() {
            self.module.count_text(std::mem::take(&mut self.written) + size_of::<Value>())?;
            let part = self.extract(value, index as u32)?;
            parts.push(self.copy_logical(&part, ty.constituent(index)?)?);
        }
        self.construct(ty, parts)
    }

    fn address_of_constituent(&mut self, ty: &Type, variable: &Value, path: &[u32]) -> Value {
        let indices = list([&0].into_iter().chain(path).map(|&index| Value::int(32, index)));
        emit!(self, &variable.ty, "getelementptr inbounds {ty}, {variable}, {indices}")
    }
}
