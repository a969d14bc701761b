//! Rewrites integer and address arithmetic so that its strides show.
//!
//! An `int` index may wrap between two lanes, so in general its extension to 64 bits has no stride. But an offset into
//! an object of under 2 GiB is fully given by its low 32 bits. Such offsets are computed in 32 bits here, whatever the
//! source used, and extended with [`EXTEND_WITHOUT_WRAP`]. Constant terms move out, so that neighbouring accesses
//! share a base.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use weft_ir::{BinaryOp, Builder, CastOp, Flags, Function, InstData, Op, Space, Type, Value, ValueDef};
use weft_optimizations::Optimization;

use crate::{
    analysis::{EXTEND_WITHOUT_WRAP, NO_WRAP_SPREAD, divides},
    classes::Classes,
    rewrite::{instructions, one, rewrite},
};

/// How deep an index expression is searched.
const DEPTH: u32 = 6;

/// Undoes the spellings of additions and extensions that hide them, and uses that ids are small and not negative.
pub fn simplify(function: Function) -> Function {
    let ids = instructions(&function).filter(|inst| inst.op == EXTEND_WITHOUT_WRAP);
    let ids = ids.filter(|_| Optimization::IdArithmetic.is_enabled());
    let mut ids: FxHashSet<Value> = ids.flat_map(|inst| [inst.args[0], inst.results[0]]).collect();
    rewrite(function, |out, inst| {
        let ty = out.type_of(*inst.results.first()?);
        let operand = inst.args.get(1).and_then(|&arg| out.function.signed_of(arg));
        let is_id = inst.args.first().is_some_and(|arg| ids.contains(arg));
        let mut extend = |out: &mut Builder, value: Value, signed: bool| {
            let narrow = truncate(out, value, 0);
            if !ids.contains(&narrow) {
                return one(out.resize(narrow, 64, signed));
            }
            let wide = out.value(EXTEND_WITHOUT_WRAP, &[narrow], Type::I64);
            ids.insert(wide);
            one(wide)
        };
        let replacement = match (&inst.op, operand) {
            (Op::Binary(BinaryOp::Or, flags), _) if flags.has(Flags::DISJOINT) && !ty.is_bool() => {
                one(out.binary(BinaryOp::Add, inst.args[0], inst.args[1]))
            }
            (Op::Binary(BinaryOp::SDiv | BinaryOp::UDiv, _), Some(by @ 1..)) if is_id && by.count_ones() == 1 => {
                one(out.immediate(BinaryOp::LShr, inst.args[0], by.ilog2().into()))
            }
            (Op::Binary(BinaryOp::SRem | BinaryOp::URem, _), Some(by @ 1..)) if is_id && by.count_ones() == 1 => {
                one(out.immediate(BinaryOp::And, inst.args[0], by - 1))
            }
            (&Op::Binary(op, _), Some(by @ 1..=0x7fff_ffff)) if is_id && divides(op) && ty == Type::I64 => {
                let id = truncate(out, inst.args[0], 0);
                let op = if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) { BinaryOp::UDiv } else { BinaryOp::URem };
                let narrow = out.immediate(op, id, by);
                let wide = out.value(EXTEND_WITHOUT_WRAP, &[narrow], ty);
                ids.extend([narrow, wide]);
                one(wide)
            }
            (Op::Binary(BinaryOp::And, _), Some(0xffff_ffff)) if ty == Type::I64 => extend(out, inst.args[0], false),
            (Op::Binary(BinaryOp::And, _), Some(0x7fff_ffff)) if is_id => one(inst.args[0]),
            (Op::Binary(BinaryOp::AShr, _), Some(right @ 1..=32)) if ty == Type::I64 => {
                let high = high_half(out, inst.args[0], DEPTH)?;
                let wide = extend(out, high, true)?[0];
                one(out.immediate(BinaryOp::Shl, wide, 32 - right))
            }
            (Op::Cast(CastOp::Trunc, _), _) if ty == Type::I32 && is_id => one(truncate(out, inst.args[0], 0)),
            (Op::Cast(CastOp::SExt | CastOp::ZExt, _), _) if ty == Type::I64 && is_id => {
                extend(out, inst.args[0], true)
            }
            (Op::Cast(CastOp::UiToFp | CastOp::SiToFp, _), _) if is_id => {
                let narrow = truncate(out, inst.args[0], 0);
                one(out.cast(CastOp::SiToFp, narrow, ty))
            }
            (Op::Offset { .. }, _) if out.type_of(inst.args[1]).lane_bits() != 64 => {
                let index = out.resize(inst.args[1], 64, true);
                one(out.value(inst.op.clone(), &[inst.args[0], index], ty))
            }
            _ => None,
        };
        if is_id && replacement.is_some() {
            Optimization::IdArithmetic.record();
        }
        replacement
    })
}

/// The high 32 bits of a value whose low ones are plainly zero. LLVM spells a sign extension as two shifts, and then
/// moves the first into the arithmetic before it.
fn high_half(out: &mut Builder, value: Value, depth: u32) -> Option<Value> {
    use BinaryOp::*;
    if let Some(constant) = out.function.signed_of(value) {
        return (constant as i32 == 0).then(|| out.int(Type::I32, constant >> 32));
    }
    let InstData { op: Op::Binary(op, _), args, .. } = out.function.source(value).filter(|_| depth > 0)?.clone() else {
        return None;
    };
    let (a, b) = match (op, out.function.signed_of(args[1])) {
        (Shl, Some(count @ 32..64)) => (truncate(out, args[0], DEPTH), out.int(Type::I32, count - 32)),
        (Shl, Some(count @ 0..32)) => (high_half(out, args[0], depth - 1)?, out.int(Type::I32, count)),
        (Add | Sub | And | Or | Xor, _) => (high_half(out, args[0], depth - 1)?, high_half(out, args[1], depth - 1)?),
        (Mul, _) => match high_half(out, args[1], depth - 1) {
            Some(high) => (truncate(out, args[0], DEPTH), high),
            None => (high_half(out, args[0], depth - 1)?, truncate(out, args[1], DEPTH)),
        },
        _ => return None,
    };
    Some(out.binary(op, a, b))
}

/// The low 32 bits of a value, computed in 32 bits as far as `depth` allows.
fn truncate(out: &mut Builder, value: Value, depth: u32) -> Value {
    use BinaryOp::*;
    match out.function.source(value).filter(|_| out.type_of(value) == Type::I64).cloned() {
        Some(InstData { op: Op::Cast(op @ (CastOp::SExt | CastOp::ZExt), _), args, .. }) => {
            out.resize(args[0], 32, op == CastOp::SExt)
        }
        Some(InstData { op: Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor | Shl), _), args, .. })
            if depth > 0 && (op != Shl || matches!(out.function.signed_of(args[1]), Some(0..32))) =>
        {
            let (a, b) = (truncate(out, args[0], depth - 1), truncate(out, args[1], depth - 1));
            out.binary(op, a, b)
        }
        _ => out.resize(value, 32, true),
    }
}

/// Splits a 32-bit value into a rest and a constant.
fn peel(out: &mut Builder, value: Value, depth: u32) -> (Value, i32) {
    if let Some(constant) = out.function.signed_of(value) {
        return (out.int(Type::I32, 0), constant as i32);
    }
    let Some(InstData { op: Op::Binary(op, _), args, .. }) = out.function.source(value).cloned() else {
        return (value, 0);
    };
    let (a, b, constant) = match (op, out.function.signed_of(args[1])) {
        _ if depth == 0 => return (value, 0),
        (BinaryOp::Add | BinaryOp::Sub, _) => {
            let ((a, x), (b, y)) = (peel(out, args[0], depth - 1), peel(out, args[1], depth - 1));
            (a, b, if op == BinaryOp::Add { x.wrapping_add(y) } else { x.wrapping_sub(y) })
        }
        (BinaryOp::Mul, Some(by)) | (BinaryOp::Shl, Some(by @ 0..32)) => {
            let (a, x) = peel(out, args[0], depth - 1);
            (a, args[1], x.wrapping_mul(if op == BinaryOp::Mul { by as i32 } else { 1 << by }))
        }
        _ => return (value, 0),
    };
    if constant == 0 { (value, 0) } else { (out.binary(op, a, b), constant) }
}

/// Narrows every offset into an object that is known to be small; only those are `in_bounds` afterwards.
/// `small_parameters` says that the function's global
/// pointer parameters point into such objects.
pub fn narrow(function: Function, small_parameters: bool) -> Function {
    let mut small = small_pointers(&function, small_parameters);
    rewrite(function, |out, inst| {
        let &pointer = inst.args.first()?;
        match inst.op {
            Op::Offset { in_bounds: true, .. } if small[pointer] && Optimization::NarrowOffsets.fires() => {
                let narrowed = flatten(out, inst);
                mark_chain(&out.function, narrowed, &mut small);
                one(narrowed)
            }
            Op::Offset { scale, in_bounds: true } => {
                one(out.value(Op::Offset { scale, in_bounds: false }, &inst.args, out.type_of(pointer)))
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) if small[pointer] => {
                let loose = |source: &&InstData| matches!(source.op, Op::Offset { in_bounds: false, .. });
                let source = out.function.source(pointer).filter(loose)?.clone();
                if !Optimization::NarrowOffsets.fires() {
                    return None;
                }
                let mut args = inst.args.clone();
                args[0] = flatten(out, &source);
                let types: Vec<Type> = inst.results.iter().map(|&result| out.type_of(result)).collect();
                Some(out.emit(inst.op.clone(), &args, &types))
            }
            _ => None,
        }
    })
}

fn mark_chain(function: &Function, mut pointer: Value, small: &mut SecondaryMap<Value, bool>) {
    while !std::mem::replace(&mut small[pointer], true) {
        let Some(source) = function.source(pointer) else { return };
        pointer = source.args[0];
    }
}

/// Rebuilds a pointer that lies in its object, from the nearest pointer that is known to lie there too.
fn flatten(out: &mut Builder, last: &InstData) -> Value {
    let (mut base, mut terms, mut fixed) = (last.args[0], Vec::new(), 0i64);
    let mut step = Some(last);
    while let Some(&InstData { op: Op::Offset { scale, in_bounds }, ref args, .. }) = step {
        let constant = out.function.signed_of(args[1]);
        if in_bounds && !std::ptr::eq(step.unwrap_or(last), last) && constant.is_none() {
            break;
        }
        match constant {
            Some(index) => fixed = fixed.wrapping_add(index.wrapping_mul(scale)),
            None => terms.push((args[1], scale)),
        }
        base = args[0];
        step = out.function.source(base);
    }
    terms.retain(|term| term.1 != 0);
    let mut unit = terms.iter().fold(0, |unit, term| gcd(unit, term.1.unsigned_abs())) as i64;
    if unit != 0 {
        let far = fixed.unsigned_abs() > NO_WRAP_SPREAD;
        if far {
            unit = gcd(unit as u64, fixed.unsigned_abs()) as i64;
        }
        let mut sum = out.int(Type::I32, if far { std::mem::take(&mut fixed) / unit } else { 0 });
        for &(index, scale) in terms.iter().rev() {
            let index = truncate(out, index, DEPTH);
            let index = out.immediate(BinaryOp::Mul, index, scale / unit);
            sum = out.binary(BinaryOp::Add, index, sum);
        }
        let (rest, constant) = peel(out, sum, DEPTH);
        if u64::from(constant.unsigned_abs()).saturating_mul(unit as u64) <= NO_WRAP_SPREAD {
            (sum, fixed) = (rest, fixed + i64::from(constant) * unit);
        }
        let index = out.value(EXTEND_WITHOUT_WRAP, &[sum], Type::I64);
        // Within the margin of the object, which is all that later offsets need of a base.
        base = out.value(Op::Offset { scale: unit, in_bounds: true }, &[base, index], out.type_of(base));
    }
    out.offset_by(base, fixed)
}

pub fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The pointers into objects of under [`weft_abi::SMALL_LIMIT`] bytes.
fn small_pointers(function: &Function, small_parameters: bool) -> SecondaryMap<Value, bool> {
    let is_pointer = |value: Value| function.type_of(value).space().is_some();
    let mut classes = Classes::default();
    classes.join_parameters(function, |arg| is_pointer(arg) && !function.is_constant(arg));
    let mut pointers: Vec<Value> = function.params().iter().copied().filter(|&param| is_pointer(param)).collect();
    let mut unknown = if small_parameters { Vec::new() } else { pointers.clone() };
    for inst in instructions(function) {
        pointers.extend(inst.args.iter().chain(&inst.results).filter(|&&value| is_pointer(value)));
        for &result in inst.results.iter().filter(|&&result| is_pointer(result)) {
            match inst.op {
                Op::Offset { .. } | Op::Select | Op::Freeze | Op::Cast(CastOp::Space, _) => {
                    inst.args.iter().filter(|&&arg| is_pointer(arg)).for_each(|&arg| classes.join(result, arg));
                }
                Op::Slot(_) => {}
                _ => unknown.push(result),
            }
        }
    }
    // An offset from null is an address that was made from an integer.
    unknown.extend(pointers.iter().filter(|&&pointer| function.bits_of(pointer).is_some()));
    let unknown: FxHashSet<Value> = unknown.into_iter().map(|pointer| classes.find(pointer)).collect();
    let mut small = SecondaryMap::new();
    for pointer in pointers {
        let bounded = matches!(function.type_of(pointer).space(), Some(Space::Private | Space::Local));
        let from_integer =
            matches!(function.def(pointer), ValueDef::Constant(_)) && function.bits_of(pointer).is_some();
        small[pointer] = bounded && !from_integer || !unknown.contains(&classes.find(pointer));
    }
    small
}

/// Splits an address into a base and a constant number of bytes.
pub fn split_constant(function: &Function, mut address: Value) -> (Value, i64) {
    let mut bytes = 0i64;
    while let Some(&InstData { op: Op::Offset { scale, .. }, ref args, .. }) = function.source(address)
        && let Some(index) = function.signed_of(args[1])
    {
        (address, bytes) = (args[0], bytes.wrapping_add(index.wrapping_mul(scale)));
    }
    (address, bytes)
}
