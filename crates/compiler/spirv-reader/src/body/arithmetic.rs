//! Arithmetic, bit operations and comparisons.

use spirv::{FPFastMathMode, Op};

use super::{Body, Definition, Translate, emit};
use crate::{
    annotations::Decorations,
    error::{Result, refuse},
    mangle::Argument,
    types::Type,
    value::Value,
};

pub fn translator(op: Op) -> Option<Translate> {
    use Op::*;
    Some(match op {
        _ if integer_opcode(op).is_some() => integer,
        _ if predicate(op).is_some() => compare,
        FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod | VectorTimesScalar => float,
        Dot => dot,
        IsNan | IsInf | IsFinite | IsNormal | SignBitSet => classify,
        Any | All => any_or_all,
        IAddCarry | ISubBorrow | UMulExtended | SMulExtended => wide_result,
        BitCount | BitReverse | BitFieldInsert | BitFieldSExtract | BitFieldUExtract => bit_function,
        SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => integer_dot,
        _ => return None,
    })
}

fn integer_opcode(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::IAdd => "add",
        Op::ISub | Op::SNegate => "sub",
        Op::IMul => "mul",
        Op::UDiv => "udiv",
        Op::SDiv => "sdiv",
        Op::UMod => "urem",
        Op::SRem | Op::SMod => "srem",
        Op::ShiftLeftLogical => "shl",
        Op::ShiftRightLogical => "lshr",
        Op::ShiftRightArithmetic => "ashr",
        Op::BitwiseOr | Op::LogicalOr => "or",
        Op::BitwiseAnd | Op::LogicalAnd => "and",
        Op::BitwiseXor | Op::Not | Op::LogicalNot => "xor",
        _ => return None,
    })
}

fn predicate(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::IEqual | Op::LogicalEqual => "icmp eq",
        Op::INotEqual | Op::LogicalNotEqual => "icmp ne",
        Op::UGreaterThan => "icmp ugt",
        Op::SGreaterThan => "icmp sgt",
        Op::UGreaterThanEqual => "icmp uge",
        Op::SGreaterThanEqual => "icmp sge",
        Op::ULessThan => "icmp ult",
        Op::SLessThan => "icmp slt",
        Op::ULessThanEqual => "icmp ule",
        Op::SLessThanEqual => "icmp sle",
        Op::FOrdEqual => "fcmp oeq",
        Op::FUnordEqual => "fcmp ueq",
        Op::FOrdNotEqual | Op::LessOrGreater => "fcmp one",
        Op::FUnordNotEqual => "fcmp une",
        Op::FOrdLessThan => "fcmp olt",
        Op::FUnordLessThan => "fcmp ult",
        Op::FOrdGreaterThan => "fcmp ogt",
        Op::FUnordGreaterThan => "fcmp ugt",
        Op::FOrdLessThanEqual => "fcmp ole",
        Op::FUnordLessThanEqual => "fcmp ule",
        Op::FOrdGreaterThanEqual => "fcmp oge",
        Op::FUnordGreaterThanEqual => "fcmp uge",
        Op::Ordered => "fcmp ord",
        Op::Unordered => "fcmp uno",
        _ => return None,
    })
}

pub fn require_ints(ty: &Type) -> Result {
    if ty.is_int() { Ok(()) } else { refuse!("it needs integers, not {ty}") }
}

pub fn require_floats(ty: &Type) -> Result {
    if ty.is_float() { Ok(()) } else { refuse!("it needs floating-point numbers, not {ty}") }
}

fn integer(body: &mut Body<'_, '_>, Definition { op, ty, decorations, operands }: Definition<'_, '_>) -> Result<Value> {
    require_ints(&ty)?;
    let first = body.next_as(operands, &ty)?;
    let (a, b) = match op {
        Op::SNegate => (Value::zero(&ty), first),
        Op::Not | Op::LogicalNot => (first, Value::splat(&ty, u64::MAX)),
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
            // Too long a shift gives an unknown number in SPIR-V, but poison in LLVM.
            let count = body.next(operands)?;
            let count = body.resize(count, &ty, false)?;
            let mask = Value::splat(&ty, (ty.bits() - 1).into());
            (first, body.binary("and", &count, &mask))
        }
        _ => (first, body.next_as(operands, &ty)?),
    };
    let mut opcode = integer_opcode(op).unwrap_or_default().to_owned();
    if matches!(op, Op::IAdd | Op::ISub | Op::SNegate | Op::IMul | Op::ShiftLeftLogical) {
        opcode += if decorations.no_unsigned_wrap { " nuw" } else { "" };
        opcode += if decorations.no_signed_wrap { " nsw" } else { "" };
    }
    let result = body.binary(&opcode, &a, &b);
    if op != Op::SMod {
        return Ok(result);
    }
    // OpSMod takes the sign of the divisor, where `srem` gave that of the dividend.
    let signs = body.binary("xor", &result, &b);
    let opposite = body.compare("icmp slt", &signs, &Value::zero(&ty));
    let inexact = body.compare("icmp ne", &result, &Value::zero(&ty));
    let wrong = body.binary("and", &opposite, &inexact);
    let adjusted = body.binary("add", &result, &b);
    Ok(body.select(&wrong, &adjusted, &result))
}

fn compare(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let predicate = predicate(op).unwrap_or_default();
    let a = body.next(operands)?;
    let b = body.next_as(operands, &a.ty)?;
    if predicate.starts_with('f') {
        require_floats(&a.ty)?;
    } else if a.ty.space().is_err() {
        require_ints(&a.ty)?;
    }
    Ok(body.compare(predicate, &a, &b))
}

fn float(body: &mut Body<'_, '_>, Definition { op, ty, decorations, operands }: Definition<'_, '_>) -> Result<Value> {
    require_floats(&ty)?;
    let flags = body.float_flags(decorations);
    let a = body.next_as(operands, &ty)?;
    let b = match op {
        Op::FNegate => return Ok(emit!(body, &ty, "fneg{flags} {a}")),
        Op::VectorTimesScalar => {
            let scalar = body.next_as(operands, ty.scalar())?;
            body.construct(&ty, vec![scalar; ty.lanes() as usize])?
        }
        _ => body.next_as(operands, &ty)?,
    };
    let opcode = match op {
        Op::FAdd => "fadd",
        Op::FSub => "fsub",
        // OpenCL's error limit, which clang also states.
        Op::FDiv if ty.bits() == 32 => return Ok(emit!(body, &ty, "fdiv{flags} {a}, {b:#}, !fpmath !{{float 2.5}}")),
        Op::FDiv => "fdiv",
        Op::FRem | Op::FMod => return remainder(body, op, a, b),
        _ => "fmul",
    };
    Ok(body.binary(&format!("{opcode}{flags}"), &a, &b))
}

/// OpFRem takes the sign of the dividend, and OpFMod that of the divisor.
fn remainder(body: &mut Body<'_, '_>, op: Op, a: Value, b: Value) -> Result<Value> {
    let rest = body.call("fmod", &b.ty, &[a, b.clone()].map(Argument::plain))?;
    if op == Op::FRem {
        return Ok(rest);
    }
    let signed = body.call("copysign", &b.ty, &[rest.clone(), b.clone()].map(Argument::plain))?;
    let opposite = body.compare("fcmp one", &rest, &signed);
    let adjusted = body.binary("fadd", &rest, &b);
    Ok(body.select(&opposite, &adjusted, &signed))
}

fn dot(body: &mut Body<'_, '_>, Definition { decorations, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let flags = body.float_flags(decorations);
    let a = body.next(operands)?;
    let b = body.next_as(operands, &a.ty)?;
    require_floats(&a.ty)?;
    let products = body.binary(&format!("fmul{flags}"), &a, &b);
    body.reduce(&format!("fadd{flags}"), &products)
}

/// Works on the bits, which no floating-point mode can change.
fn classify(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let value = body.next(operands)?;
    require_floats(&value.ty)?;
    let ints = value.ty.as_ints(value.ty.bits());
    let sign = 1u64 << (ints.bits() - 1);
    let significand_bits = match ints.bits() {
        16 => half::f16::MANTISSA_DIGITS,
        32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    let smallest_normal = 1 << (significand_bits - 1);
    let infinity = sign - smallest_normal;
    let bits = body.cast(value, &ints)?;
    let magnitude = body.binary("and", &bits, &Value::splat(&ints, sign - 1));
    let (predicate, tested, bound) = match op {
        Op::IsNan => ("icmp ugt", magnitude, infinity),
        Op::IsInf => ("icmp eq", magnitude, infinity),
        Op::IsFinite => ("icmp ult", magnitude, infinity),
        Op::IsNormal => {
            let excess = body.binary("sub", &magnitude, &Value::splat(&ints, smallest_normal));
            ("icmp ult", excess, infinity - smallest_normal)
        }
        _ => ("icmp slt", bits, 0),
    };
    Ok(body.compare(predicate, &tested, &Value::splat(&ints, bound)))
}

/// LLVM's back end gives it the integers of OpenCL C's `any` and `all`, whose signs count, as a Boolean's does.
fn any_or_all(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let value = body.next(operands)?;
    require_ints(&value.ty)?;
    let set = body.compare("icmp slt", &value, &Value::zero(&value.ty));
    body.reduce(if op == Op::Any { "or" } else { "and" }, &set)
}

fn wide_result(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let half = ty.constituent(0)?;
    require_ints(half)?;
    let a = body.next_as(operands, half)?;
    let b = body.next_as(operands, half)?;
    let (low, high) = match op {
        Op::IAddCarry => {
            let sum = body.binary("add", &a, &b);
            let carry = body.compare("icmp ult", &sum, &a);
            (sum, carry)
        }
        Op::ISubBorrow => {
            let difference = body.binary("sub", &a, &b);
            let borrow = body.compare("icmp ult", &a, &b);
            (difference, borrow)
        }
        _ => {
            let low = body.binary("mul", &a, &b);
            let factors = [a, b].map(|value| Argument::new(value, op == Op::SMulExtended));
            let high = body.call("mul_hi", half, &factors)?;
            (low, high)
        }
    };
    let high = body.resize(high, half, false)?;
    body.construct(&ty, vec![low, high])
}

fn bit_function(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let base = body.next(operands)?;
    require_ints(&base.ty)?;
    let mut arguments = vec![base.clone()];
    let name = match op {
        Op::BitCount => "popcount",
        Op::BitReverse => "bit_reverse",
        Op::BitFieldSExtract => "bitfield_extract_signed",
        Op::BitFieldUExtract => "bitfield_extract_unsigned",
        _ => {
            arguments.push(body.next_as(operands, &base.ty)?);
            "bitfield_insert"
        }
    };
    if name.starts_with("bitfield") {
        let offset = body.next_unsigned(operands, 32)?;
        let count = body.next_unsigned(operands, 32)?;
        arguments.extend([offset, count]);
    }
    let arguments: Vec<_> = arguments.into_iter().map(Argument::unsigned).collect();
    let result = body.call(name, &base.ty, &arguments)?;
    body.resize(result, &ty, false)
}

fn integer_dot(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    require_ints(&ty)?;
    let signed = !matches!(op, Op::UDot | Op::UDotAccSat);
    let bytes = Type::int(8).with_lanes(4);
    let mut factor = || {
        let value = body.next(operands)?;
        if value.ty.lanes() == 1 { body.cast(value, &bytes) } else { Ok(value) }
    };
    let a = factor()?;
    let b = factor()?.expect(&a.ty)?;
    let is_b_signed = matches!(op, Op::SDot | Op::SDotAccSat);
    let sum = if a.ty == bytes {
        let word = body.call("dot", &Type::int(32), &[Argument::new(a, signed), Argument::new(b, is_b_signed)])?;
        body.resize(word, &ty, signed)?
    } else {
        let wide = a.ty.as_ints(ty.bits());
        let a = body.resize(a, &wide, signed)?;
        let b = body.resize(b, &wide, is_b_signed)?;
        let products = body.binary("mul", &a, &b);
        body.reduce("add", &products)?
    };
    if matches!(op, Op::SDot | Op::UDot | Op::SUDot) {
        return Ok(sum);
    }
    let accumulator = body.next_as(operands, &sum.ty)?;
    body.call("add_sat", &ty, &[sum, accumulator].map(|value| Argument::new(value, signed)))
}

impl Body<'_, '_> {
    pub(super) fn binary(&mut self, opcode: &str, a: &Value, b: &Value) -> Value {
        emit!(self, &a.ty, "{opcode} {a}, {b:#}")
    }

    pub(super) fn compare(&mut self, predicate: &str, a: &Value, b: &Value) -> Value {
        emit!(self, &a.ty.as_ints(1), "{predicate} {a}, {b:#}")
    }

    /// Combines a vector's lanes from the left.
    pub(super) fn reduce(&mut self, opcode: &str, vector: &Value) -> Result<Value> {
        let lanes = self.lanes(vector)?;
        Ok(lanes[1..].iter().fold(lanes[0].clone(), |sum, lane| self.binary(opcode, &sum, lane)))
    }

    fn float_flags(&self, decorations: &Decorations) -> String {
        let mode = decorations.fast_math.unwrap_or(FPFastMathMode::empty());
        let annotations = self.module.annotations;
        // A library cannot know whether the kernels that call it forbid contraction.
        let contracts_by_default = !annotations.contraction_off && !annotations.entry_points.is_empty();
        let flags = [
            (mode.contains(FPFastMathMode::NOT_NAN), " nnan"),
            (mode.contains(FPFastMathMode::NOT_INF), " ninf"),
            (mode.contains(FPFastMathMode::NSZ), " nsz"),
            (mode.contains(FPFastMathMode::ALLOW_RECIP), " arcp"),
            (mode.contains(FPFastMathMode::FAST), " fast"),
            (mode.contains(FPFastMathMode::ALLOW_CONTRACT) || contracts_by_default, " contract"),
        ];
        flags.iter().filter(|(set, _)| *set).map(|(_, flag)| *flag).collect()
    }
}
