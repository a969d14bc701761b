//! Arithmetic, bit operations and comparisons.

use spirv::{FPFastMathMode, Op};

use super::{Body, Definition, Translate, emit};
use crate::{
    annotations::Decorations,
    error::{Step, refuse},
    mangle::Argument,
    types::Type,
    value::Value,
};

pub fn family(op: Op) -> Option<Translate> {
    use Op::*;
    Some(match op {
        _ if integer_word(op).is_some() => integer,
        _ if predicate(op).is_some() => compare,
        FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod | VectorTimesScalar => float,
        Dot => dot,
        IsNan | IsInf | IsFinite | IsNormal | SignBitSet => classify,
        Any | All => any_or_all,
        IAddCarry | ISubBorrow | UMulExtended | SMulExtended => extended_result,
        BitCount | BitReverse | BitFieldInsert | BitFieldSExtract | BitFieldUExtract => bit_function,
        SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => integer_dot,
        _ => return None,
    })
}

fn integer_word(op: Op) -> Option<&'static str> {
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

pub fn need_ints(ty: &Type) -> Step {
    if ty.is_int() { Ok(()) } else { refuse!("it needs integers, not {ty}") }
}

pub fn need_floats(ty: &Type) -> Step {
    if ty.is_float() { Ok(()) } else { refuse!("it needs floating-point numbers, not {ty}") }
}

fn integer(body: &mut Body<'_, '_>, Definition { op, ty, decorations, operands }: Definition<'_, '_>) -> Step<Value> {
    need_ints(&ty)?;
    let first = body.next_as(operands, &ty)?;
    let (a, b) = match op {
        Op::SNegate => (Value::zero(&ty), first),
        Op::Not | Op::LogicalNot => (first, Value::splat(&ty, u64::MAX)),
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
            // Too long a shift gives an unknown number in SPIR-V, but poison in LLVM.
            let count = body.next(operands)?;
            let count = body.resize(count, &ty, false)?;
            (first, body.binary("and", &count, &Value::splat(&ty, (ty.bits() - 1).into())))
        }
        _ => (first, body.next_as(operands, &ty)?),
    };
    let mut word = integer_word(op).unwrap_or_default().to_owned();
    if matches!(op, Op::IAdd | Op::ISub | Op::SNegate | Op::IMul | Op::ShiftLeftLogical) {
        word += if decorations.no_unsigned_wrap { " nuw" } else { "" };
        word += if decorations.no_signed_wrap { " nsw" } else { "" };
    }
    let result = body.binary(&word, &a, &b);
    if op != Op::SMod {
        return Ok(result);
    }
    let signs = body.binary("xor", &result, &b);
    let opposite = body.compare("icmp slt", &signs, &Value::zero(&ty));
    let inexact = body.compare("icmp ne", &result, &Value::zero(&ty));
    let (wrong, moved) = (body.binary("and", &opposite, &inexact), body.binary("add", &result, &b));
    Ok(body.select(&wrong, &moved, &result))
}

fn compare(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Step<Value> {
    let predicate = predicate(op).unwrap_or_default();
    let a = body.next(operands)?;
    let b = body.next_as(operands, &a.ty)?;
    if predicate.starts_with('f') {
        need_floats(&a.ty)?;
    } else if a.ty.space().is_err() {
        need_ints(&a.ty)?;
    }
    Ok(body.compare(predicate, &a, &b))
}

fn float(body: &mut Body<'_, '_>, Definition { op, ty, decorations, operands }: Definition<'_, '_>) -> Step<Value> {
    need_floats(&ty)?;
    let (flags, a) = (body.float_flags(decorations), body.next_as(operands, &ty)?);
    let b = match op {
        Op::FNegate => return Ok(emit!(body, &ty, "fneg{flags} {a}")),
        Op::VectorTimesScalar => {
            let scalar = body.next_as(operands, ty.scalar())?;
            body.construct(&ty, vec![scalar; ty.lanes() as usize])?
        }
        _ => body.next_as(operands, &ty)?,
    };
    let word = match op {
        Op::FAdd => "fadd",
        Op::FSub => "fsub",
        // OpenCL's error limit, which clang also states.
        Op::FDiv if ty.bits() == 32 => return Ok(emit!(body, &ty, "fdiv{flags} {a}, {b:#}, !fpmath !{{float 2.5}}")),
        Op::FDiv => "fdiv",
        Op::FRem | Op::FMod => return remainder(body, op, a, b),
        _ => "fmul",
    };
    Ok(body.binary(&format!("{word}{flags}"), &a, &b))
}

/// OpFRem takes the sign of the dividend, and OpFMod that of the divisor.
fn remainder(body: &mut Body<'_, '_>, op: Op, a: Value, b: Value) -> Step<Value> {
    let rest = body.call("fmod", &b.ty, &[a, b.clone()].map(Argument::plain))?;
    if op == Op::FRem {
        return Ok(rest);
    }
    let signed = body.call("copysign", &b.ty, &[rest.clone(), b.clone()].map(Argument::plain))?;
    let (opposite, moved) = (body.compare("fcmp one", &rest, &signed), body.binary("fadd", &rest, &b));
    Ok(body.select(&opposite, &moved, &signed))
}

fn dot(body: &mut Body<'_, '_>, Definition { decorations, operands, .. }: Definition<'_, '_>) -> Step<Value> {
    let (flags, a) = (body.float_flags(decorations), body.next(operands)?);
    let b = body.next_as(operands, &a.ty)?;
    need_floats(&a.ty)?;
    let products = body.binary(&format!("fmul{flags}"), &a, &b);
    body.reduce(&format!("fadd{flags}"), &products)
}

/// Works on the bits, which no floating-point mode can change.
fn classify(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Step<Value> {
    let value = body.next(operands)?;
    need_floats(&value.ty)?;
    let ints = value.ty.as_ints(value.ty.bits());
    let sign = 1u64 << (ints.bits() - 1);
    let smallest = match ints.bits() {
        16 => 1 << 10,
        32 => 1 << 23,
        _ => 1 << 52,
    };
    let infinity = sign - smallest;
    let bits = body.cast(value, &ints)?;
    let magnitude = body.binary("and", &bits, &Value::splat(&ints, sign - 1));
    let (predicate, tested, bound) = match op {
        Op::IsNan => ("icmp ugt", magnitude, infinity),
        Op::IsInf => ("icmp eq", magnitude, infinity),
        Op::IsFinite => ("icmp ult", magnitude, infinity),
        Op::IsNormal => {
            ("icmp ult", body.binary("sub", &magnitude, &Value::splat(&ints, smallest)), infinity - smallest)
        }
        _ => ("icmp slt", bits, 0),
    };
    Ok(body.compare(predicate, &tested, &Value::splat(&ints, bound)))
}

/// LLVM's back end gives it the integers of OpenCL C's `any` and `all`, whose signs count, as a Boolean's does.
fn any_or_all(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Step<Value> {
    let value = body.next(operands)?;
    need_ints(&value.ty)?;
    let set = body.compare("icmp slt", &value, &Value::zero(&value.ty));
    body.reduce(if op == Op::Any { "or" } else { "and" }, &set)
}

fn extended_result(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Step<Value> {
    let half = ty.part(0)?;
    need_ints(half)?;
    let (a, b) = (body.next_as(operands, half)?, body.next_as(operands, half)?);
    let (low, high) = match op {
        Op::IAddCarry => {
            let sum = body.binary("add", &a, &b);
            (sum.clone(), body.compare("icmp ult", &sum, &a))
        }
        Op::ISubBorrow => (body.binary("sub", &a, &b), body.compare("icmp ult", &a, &b)),
        _ => {
            let low = body.binary("mul", &a, &b);
            (low, body.call("mul_hi", half, &[a, b].map(|value| Argument::new(value, op == Op::SMulExtended)))?)
        }
    };
    let high = body.resize(high, half, false)?;
    body.construct(&ty, vec![low, high])
}

fn bit_function(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Step<Value> {
    let base = body.next(operands)?;
    need_ints(&base.ty)?;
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
        arguments.extend([body.next_unsigned(operands, 32)?, body.next_unsigned(operands, 32)?]);
    }
    let result = body.call(name, &base.ty, &arguments.into_iter().map(Argument::unsigned).collect::<Vec<_>>())?;
    body.resize(result, &ty, false)
}

fn integer_dot(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Step<Value> {
    need_ints(&ty)?;
    let signed = !matches!(op, Op::UDot | Op::UDotAccSat);
    let mut factor = |signed: bool| {
        let mut value = body.next(operands)?;
        if value.ty.lanes() == 1 {
            value = body.cast(value, &Type::int(8).times(4))?;
        }
        let wide = value.ty.as_ints(ty.bits());
        body.resize(value, &wide, signed)
    };
    let a = factor(signed)?;
    let b = factor(matches!(op, Op::SDot | Op::SDotAccSat))?.expect(&a.ty)?;
    let products = body.binary("mul", &a, &b);
    let sum = body.reduce("add", &products)?;
    if matches!(op, Op::SDot | Op::UDot | Op::SUDot) {
        return Ok(sum);
    }
    let accumulator = body.next_as(operands, &sum.ty)?;
    body.call("add_sat", &ty, &[sum, accumulator].map(|value| Argument::new(value, signed)))
}

impl Body<'_, '_> {
    pub(super) fn binary(&mut self, word: &str, a: &Value, b: &Value) -> Value {
        emit!(self, &a.ty, "{word} {a}, {b:#}")
    }

    pub(super) fn compare(&mut self, predicate: &str, a: &Value, b: &Value) -> Value {
        emit!(self, &a.ty.as_ints(1), "{predicate} {a}, {b:#}")
    }

    /// Combines a vector's lanes from the left.
    pub(super) fn reduce(&mut self, word: &str, vector: &Value) -> Step<Value> {
        let lanes = self.lanes(vector)?;
        Ok(lanes[1..].iter().fold(lanes[0].clone(), |sum, lane| self.binary(word, &sum, lane)))
    }

    fn float_flags(&self, decorations: &Decorations) -> String {
        let mode = decorations.fast_math.unwrap_or(FPFastMathMode::empty());
        let annotations = self.module.annotations;
        let flags = [
            (mode.contains(FPFastMathMode::NOT_NAN), " nnan"),
            (mode.contains(FPFastMathMode::NOT_INF), " ninf"),
            (mode.contains(FPFastMathMode::NSZ), " nsz"),
            (mode.contains(FPFastMathMode::ALLOW_RECIP), " arcp"),
            (mode.contains(FPFastMathMode::FAST), " fast"),
            // A library cannot know whether the kernels that call it forbid contraction.
            (!annotations.contraction_off && !annotations.entry_points.is_empty(), " contract"),
        ];
        flags.iter().filter(|(set, _)| *set).map(|(_, word)| *word).collect()
    }
}
