//! Conversions between numbers, and casts of bits and pointers.

use spirv::{FPRoundingMode, MemorySemantics, Op, StorageClass};

use super::{Body, Definition, Translate, emit};
use crate::{
    error::{Result, refuse},
    fold::pointer_cast,
    mangle::Argument,
    types::{Space, Type},
    value::{Known, Value},
};

pub fn translator(op: Op) -> Option<Translate> {
    use Op::*;
    Some(match op {
        ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | UConvert | SConvert | FConvert | SatConvertSToU
        | SatConvertUToS => convert,
        Bitcast | ConvertPtrToU | ConvertUToPtr | PtrCastToGeneric | GenericCastToPtr => {
            |body, Definition { ty, operands, .. }| {
                let value = body.next(operands)?;
                body.cast(value, &ty)
            }
        }
        GenericCastToPtrExplicit | GenericPtrMemSemantics => inspect_generic,
        _ => return None,
    })
}

/// As in `convert_int_rte`.
pub fn rounding_suffix(mode: FPRoundingMode) -> &'static str {
    match mode {
        FPRoundingMode::RTE => "_rte",
        FPRoundingMode::RTZ => "_rtz",
        FPRoundingMode::RTP => "_rtp",
        FPRoundingMode::RTN => "_rtn",
    }
}

fn convert(body: &mut Body<'_, '_>, Definition { op, ty, decorations, operands }: Definition<'_, '_>) -> Result<Value> {
    use Op::*;
    let value = body.next(operands)?;
    let from_float = matches!(op, ConvertFToU | ConvertFToS | FConvert);
    let to_float = matches!(op, ConvertSToF | ConvertUToF | FConvert);
    let fits = |ty: &Type, float: bool| if float { ty.is_float() } else { ty.is_int() };
    if !fits(&value.ty, from_float) || !fits(&ty, to_float) || value.ty.lanes() != ty.lanes() {
        refuse!("it cannot convert {} to {ty}", value.ty);
    }
    let from_signed = matches!(op, ConvertSToF | SConvert | SatConvertSToU);
    let saturated = !to_float && (decorations.saturated || matches!(op, SatConvertSToU | SatConvertUToS));
    let rounding = decorations.rounding.filter(|_| from_float || to_float);
    if saturated || rounding.is_some() {
        let to = ty.number_name(matches!(op, ConvertFToS | SConvert | SatConvertUToS))?;
        let saturation = if saturated { "_sat" } else { "" };
        let rounding = rounding.map_or("", rounding_suffix);
        let name = format!("convert_{to}{saturation}{rounding}");
        return body.call(&name, &ty, &[Argument::new(value, from_signed)]);
    }
    let opcode = match op {
        ConvertFToU => "fptoui",
        ConvertFToS => "fptosi",
        ConvertSToF => "sitofp",
        ConvertUToF => "uitofp",
        FConvert if value.ty == ty => return Ok(value),
        FConvert if value.ty.bits() < ty.bits() => "fpext",
        FConvert => "fptrunc",
        _ => return body.resize(value, &ty, from_signed),
    };
    Ok(emit!(body, &ty, "{opcode} {value} to {ty}"))
}

fn inspect_generic(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let pointer = body.next_as(operands, &Type::pointer(Space::Generic))?;
    if op == Op::GenericPtrMemSemantics {
        let fences = body.call("get_fence", &Type::int(32), &[Argument::pointer(pointer, &Type::void(), false)])?;
        // CLK_LOCAL_MEM_FENCE and CLK_GLOBAL_MEM_FENCE become WorkgroupMemory and CrossWorkgroupMemory.
        let shift = MemorySemantics::WORKGROUP_MEMORY.bits().trailing_zeros();
        return Ok(body.binary("shl", &fences, &Value::int(32, shift)));
    }
    let space = Space::of(operands.enumerant(StorageClass::from_u32)?)?;
    let name = match space {
        Space::Global => "__to_global",
        Space::Local => "__to_local",
        Space::Private => "__to_private",
        _ => refuse!("a generic pointer cannot point to {space:?} memory"),
    };
    Ok(body.call_unmangled(name, &Type::pointer(space), &[pointer]))
}

impl Body<'_, '_> {
    /// Changes the width of integers.
    pub(super) fn resize(&mut self, value: Value, ty: &Type, signed: bool) -> Result<Value> {
        if !value.ty.is_int() || !ty.is_int() || value.ty.lanes() != ty.lanes() {
            refuse!("an operand has type {}, where {ty} is needed", value.ty);
        }
        let opcode = match (value.ty.bits().cmp(&ty.bits()), &value.known) {
            (std::cmp::Ordering::Equal, _) => return Ok(value),
            (_, Known::Bits(bits)) if !signed => return Ok(Value::splat(ty, *bits)),
            (std::cmp::Ordering::Greater, _) => "trunc",
            _ if signed => "sext",
            _ => "zext",
        };
        Ok(emit!(self, ty, "{opcode} {value} to {ty}"))
    }

    /// Keeps the bits of a number or a vector, or the address that a pointer holds.
    pub(super) fn cast(&mut self, value: Value, ty: &Type) -> Result<Value> {
        let width = |ty: &Type| ty.bits() * ty.lanes();
        let opcode = match (width(&value.ty), width(ty)) {
            _ if value.ty == *ty => return Ok(value),
            (0, 0) if matches!(value.known, Known::Zero) && ty.space().is_ok() => return Ok(Value::zero(ty)),
            (0, _) | (_, 0) => pointer_cast(&value.ty, ty)?,
            (from, to) if from == to => "bitcast",
            _ => refuse!("{} cannot be cast to {ty}", value.ty),
        };
        Ok(emit!(self, ty, "{opcode} {value} to {ty}"))
    }
}
