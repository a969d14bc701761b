//! Narrows offsets to 32 bits, so that their strides show.
//!
//! An `int` index may wrap between two lanes, so in general its extension to 64 bits has no stride. But an offset into
//! an object of under 2 GiB is fully given by its low 32 bits. Such offsets are computed in 32 bits here, whatever the
//! source used, and extended with [`EXTEND_OFFSET`]. Constant terms move out, so that neighbouring accesses share a
//! base.
//!
//! ```text
//! j = sext (add i, 1)                  b = offset 4 inbounds p, (extend_offset i)
//! a = offset 4 inbounds p, j     =>    a = offset 1 b, 4
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use weft_ir::{BinaryOp, Builder, CastOp, Function, InstData, Op, Space, Type, Value};
use weft_optimizations::Optimization;

use super::simplify::{DEPTH, known_ids, truncate};
use crate::{
    analysis::{EXTEND_ID, EXTEND_OFFSET, NO_WRAP_SPREAD},
    rewrite::{instructions, one, rewrite},
    union_find::UnionFind,
};

/// Splits a 32-bit value into a rest and a constant term.
fn peel_constant(out: &mut Builder, value: Value, depth: u32) -> (Value, i32) {
    if let Some(constant) = out.function.signed_of(value) {
        return (out.int(Type::I32, 0), constant as i32);
    }
    let Some(InstData { op: Op::Binary(op, _), args, .. }) = out.function.defining_inst(value).cloned() else {
        return (value, 0);
    };
    let (left, right, constant) = match (op, out.function.signed_of(args[1])) {
        _ if depth == 0 => return (value, 0),
        (BinaryOp::Add | BinaryOp::Sub, _) => {
            let (left, left_term) = peel_constant(out, args[0], depth - 1);
            let (right, right_term) = peel_constant(out, args[1], depth - 1);
            let added = if op == BinaryOp::Add { right_term } else { right_term.wrapping_neg() };
            (left, right, left_term.wrapping_add(added))
        }
        (BinaryOp::Mul, Some(operand)) | (BinaryOp::Shl, Some(operand @ 0..32)) => {
            let (left, left_term) = peel_constant(out, args[0], depth - 1);
            let factor = if op == BinaryOp::Mul { operand as i32 } else { 1 << operand };
            (left, args[1], left_term.wrapping_mul(factor))
        }
        _ => return (value, 0),
    };
    if constant == 0 { (value, 0) } else { (out.binary(op, left, right), constant) }
}

/// Narrows every offset into an object that is known to be small; only those are `in_bounds` afterwards.
/// `small_parameters` says that the function's global pointer parameters point into such objects.
pub fn narrow(function: &mut Function, small_parameters: bool) {
    let mut small = small_pointers(function, small_parameters);
    let ids = known_ids(function);
    rewrite(function, |out, inst| {
        let &pointer = inst.args.first()?;
        match inst.op {
            Op::Offset { in_bounds: true, .. } if small[pointer] && Optimization::NarrowOffsets.fires() => {
                let narrowed = OffsetChain::ending_at(&out.function, inst).emit_narrowed(out, &ids);
                mark_chain(&out.function, narrowed, &mut small);
                one(narrowed)
            }
            Op::Offset { scale, in_bounds: true } => {
                one(out.value(Op::Offset { scale, in_bounds: false }, &inst.args, out.type_of(pointer)))
            }
            // An address that is accessed lies in its object, whatever its offset says.
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) if small[pointer] => {
                let offset = out.function.defining_inst(pointer)?;
                if !matches!(offset.op, Op::Offset { in_bounds: false, .. }) || !Optimization::NarrowOffsets.fires() {
                    return None;
                }
                let mut args = inst.args.clone();
                args[0] = OffsetChain::ending_at(&out.function, offset).emit_narrowed(out, &ids);
                let types = out.function.types_of(&inst.results);
                Some(out.emit(inst.op.clone(), &args, &types))
            }
            _ => None,
        }
    });
}

/// Marks a new pointer as small, and the new ones that it is an offset from.
fn mark_chain(function: &Function, mut pointer: Value, small: &mut SecondaryMap<Value, bool>) {
    while !std::mem::replace(&mut small[pointer], true) {
        let Some(source) = function.defining_inst(pointer) else { return };
        pointer = source.args[0];
    }
}

/// A pointer as `base + bytes + Σ index * scale`.
struct OffsetChain {
    base: Value,
    bytes: i64,
    /// Each index and its scale, the last offset first.
    terms: Vec<(Value, i64)>,
}

impl OffsetChain {
    /// Follows an offset that lies in its object back to the nearest pointer that is known to lie there too.
    fn ending_at(function: &Function, last: &InstData) -> Self {
        let mut chain = Self { base: last.args[0], bytes: 0, terms: Vec::new() };
        let offsets = std::iter::successors(Some(last), |offset| function.defining_inst(*offset.args.first()?));
        for (distance, inst) in offsets.enumerate() {
            let Op::Offset { scale, in_bounds } = inst.op else { break };
            match function.signed_of(inst.args[1]) {
                Some(index) => chain.bytes = chain.bytes.wrapping_add(index.wrapping_mul(scale)),
                None if in_bounds && distance > 0 => break,
                None if scale == 0 => {}
                None => chain.terms.push((inst.args[1], scale)),
            }
            chain.base = inst.args[0];
        }
        chain
    }

    /// Builds the pointer with one index of 32 bits, and then a constant offset.
    fn emit_narrowed(self, out: &mut Builder, ids: &FxHashSet<Value>) -> Value {
        let Self { base, mut bytes, terms } = self;
        if terms.is_empty() {
            return out.offset_by(base, bytes);
        }
        let mut unit = terms.iter().fold(0, |unit, (_, scale)| gcd(unit, scale.unsigned_abs())) as i64;
        // Without a large constant, the rest could lie too far from the object to be free of wrapping.
        let mut start = 0;
        if bytes.unsigned_abs() > NO_WRAP_SPREAD {
            unit = gcd(unit as u64, bytes.unsigned_abs()) as i64;
            start = bytes / unit;
            bytes = 0;
        }
        let mut sum = out.int(Type::I32, start);
        for &(index, scale) in terms.iter().rev() {
            let index = truncate(out, index, DEPTH);
            let index = out.immediate(BinaryOp::Mul, index, scale / unit);
            sum = out.binary(BinaryOp::Add, index, sum);
        }
        let (rest, constant) = peel_constant(out, sum, DEPTH);
        if u64::from(constant.unsigned_abs()).saturating_mul(unit as u64) <= NO_WRAP_SPREAD {
            sum = rest;
            bytes += i64::from(constant) * unit;
        }
        // An id keeps its own extension, which says more, so that there is only one.
        let extension = if ids.contains(&sum) { EXTEND_ID } else { EXTEND_OFFSET };
        let index = out.value(extension, &[sum], Type::I64);
        // Within the margin of the object, which is all that later offsets need of a base.
        let indexed = out.value(Op::Offset { scale: unit, in_bounds: true }, &[base, index], out.type_of(base));
        out.offset_by(indexed, bytes)
    }
}

pub fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The pointers into objects of under [`weft_abi::SMALL_LIMIT`] bytes.
fn small_pointers(function: &Function, small_parameters: bool) -> SecondaryMap<Value, bool> {
    let is_pointer = |value: Value| function.type_of(value).space().is_some();
    let mut classes = UnionFind::default();
    classes.union_parameters(function, |arg| is_pointer(arg) && !function.is_constant(arg));
    let mut pointers: Vec<Value> = function.params().iter().copied().filter(|&param| is_pointer(param)).collect();
    let mut unknown = if small_parameters { Vec::new() } else { pointers.clone() };
    for inst in instructions(function) {
        pointers.extend(inst.args.iter().chain(&inst.results).filter(|&&value| is_pointer(value)));
        for &result in inst.results.iter().filter(|&&result| is_pointer(result)) {
            match inst.op {
                Op::Offset { .. } | Op::Select | Op::Freeze | Op::Cast(CastOp::Space, _) => {
                    inst.args.iter().filter(|&&arg| is_pointer(arg)).for_each(|&arg| classes.union(result, arg));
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
        let from_integer = function.bits_of(pointer).is_some();
        small[pointer] = bounded && !from_integer || !unknown.contains(&classes.find(pointer));
    }
    small
}

/// Splits an address into a base and a constant number of bytes.
pub fn split_constant(function: &Function, mut address: Value) -> (Value, i64) {
    let mut bytes = 0i64;
    while let Some(&InstData { op: Op::Offset { scale, .. }, ref args, .. }) = function.defining_inst(address)
        && let Some(index) = function.signed_of(args[1])
    {
        address = args[0];
        bytes = bytes.wrapping_add(index.wrapping_mul(scale));
    }
    (address, bytes)
}
