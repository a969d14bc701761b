//! Addresses that are usually regular, as clamped, wrapped and extended indices are: tested when the kernel runs.

use weft_ir::{BinaryOp, CastOp, Function, Intrinsic, Op, Predicate, Type, Value, Values};
use weft_optimizations::Optimization;

use super::{
    Widener,
    access::{Part, Place},
    arithmetic::without_promises,
    pattern::Group,
};
use crate::analysis::{Analysis, EXTEND_WITHOUT_WRAP, Shape, counts};
use crate::lanes::Lanes;

/// The largest stride, in bytes, that is worth a test.
const LARGEST_STRIDE: u64 = 64;

/// The difference that neighbouring lanes most likely have.
pub fn likely_stride(function: &Function, analysis: &Analysis, lanes: Lanes, value: Value, depth: u32) -> Option<i64> {
    use {BinaryOp::*, Intrinsic::*};
    let shape = analysis.shape(function, value);
    if shape.unknown & lanes.inner() == 0 {
        let stride = shape.displacement(1);
        return (0..lanes.vector_bits).all(|bit| shape.displacement(1 << bit) == stride << bit).then_some(stride);
    }
    let inst = function.source(value).filter(|_| depth > 0 && counts(function.type_of(value)))?;
    let arg = |index: usize| likely_stride(function, analysis, lanes, inst.args[index], depth - 1);
    let constant = inst.args.get(1).and_then(|&operand| function.signed_of(operand));
    let either = |a: i64, b: i64| (a == b || a == 0 || b == 0).then_some(if a == 0 { b } else { a });
    let is_long = |by: u64| by >= 2 * u64::from(lanes.vector());
    match (&inst.op, constant) {
        (Op::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc | CastOp::Space, _) | Op::Freeze, _) => arg(0),
        (Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr, _) | Op::Intrinsic(Abs, _), _) => arg(0),
        (&Op::Offset { scale, .. }, _) => arg(0)?.checked_add(arg(1)?.checked_mul(scale)?),
        (Op::Binary(Add, _), _) => arg(0)?.checked_add(arg(1)?),
        (Op::Binary(Sub, _), _) => arg(0)?.checked_sub(arg(1)?),
        (Op::Binary(Mul, _), Some(factor)) => arg(0)?.checked_mul(factor),
        (Op::Binary(Shl, _), Some(count @ 0..32)) => arg(0)?.checked_mul(1 << count),
        (Op::Binary(Mul | Shl, _), _) => (arg(0)? == 0 && arg(1)? == 0).then_some(0),
        (Op::Binary(URem | SRem | And, _), _) if constant.is_none_or(|by| by as u64 >= u64::from(lanes.inner())) => {
            either(arg(0)?, arg(1)?)
        }
        (Op::Binary(UDiv | SDiv, _), _) if constant.is_none_or(|by| is_long(by as u64)) => {
            arg(0).and(arg(1)).filter(|&stride| stride == 0)
        }
        (Op::Binary(LShr | AShr, _), _) if constant.is_none_or(|count| is_long(1 << (count & 63))) => {
            arg(0).and(arg(1)).filter(|&stride| stride == 0)
        }
        (Op::Binary(Or | Xor, _) | Op::Intrinsic(SMin | SMax | UMin | UMax, _), _) => either(arg(0)?, arg(1)?),
        (Op::Select, _) if super::is_predictable(function, analysis, inst.args[0], 6) => either(arg(1)?, arg(2)?),
        _ => None,
    }
}

/// [`likely_stride`] for an address, where a test would pay.
pub fn likely_address_stride(function: &Function, analysis: &Analysis, lanes: Lanes, address: Value) -> Option<i64> {
    likely_stride(function, analysis, lanes, address, 10).filter(|stride| stride.unsigned_abs() <= LARGEST_STRIDE)
}

/// The innermost value whose regularity gives the address's: all else that is added is the same across a part.
pub fn irregular_term(function: &Function, analysis: &Analysis, lanes: Lanes, mut value: Value) -> Value {
    let is_level = |value: Value| analysis.shape(function, value).varies() & lanes.inner() == 0;
    while let Some(inst) = function.source(value) {
        let adds = matches!(inst.op, Op::Offset { .. } | Op::Binary(BinaryOp::Add, _));
        value = match inst.args[..] {
            [only] if inst.op == EXTEND_WITHOUT_WRAP => only,
            [a, b] if adds && is_level(b) => a,
            [a, b] if adds && is_level(a) => b,
            _ => break,
        };
    }
    value
}

impl Widener<'_> {
    pub fn guess_stride(&self, address: Value) -> Option<i64> {
        likely_address_stride(self.source, self.analysis, self.lanes, address)
    }

    /// Computes `value` for the first lane of a part, given the term's value there.
    fn first_lane(&mut self, value: Value, part: u32, term: (Value, Value)) -> Value {
        match self.source.source(value) {
            _ if value == term.0 => term.1,
            Some(inst) if !self.is_level(value) => {
                let args: Values = inst.args.iter().map(|&arg| self.first_lane(arg, part, term)).collect();
                self.out.value(without_promises(&inst.op), &args, self.source.type_of(value))
            }
            _ => self.scalar(value, part),
        }
    }

    /// The term's first lane in a part, and whether the active lanes follow it by `step`.
    fn test_lanes(&mut self, term: Value, part: u32, step: i64) -> (Value, Value) {
        let (vector, mask) = (self.vector(term, part), self.mask_for(part, self.shape(term).varies()));
        let vector = self.out.freeze(vector);
        let (start, ty) = (self.out.extract(vector, 0), self.out.type_of(vector));
        let steps = (0..ty.lanes()).map(|lane| step.wrapping_mul(lane.into()));
        let steps = self.out.lanes(if ty.is_int() { ty.element() } else { Type::I64 }, steps);
        let expected = self.out.splat(start, ty.lanes());
        let expected = self.add(expected, steps);
        let differs = self.out.compare(Predicate::Ne, vector, expected);
        let differs = self.out.binary(BinaryOp::And, differs, mask);
        let differs = self.any(&[differs]);
        (start, self.out.not(differs))
    }

    /// For a rising value between bounds: its first and last lanes in a part without the bounds, and whether those
    /// lanes, and so all between, are within them. Scalar tests suffice for that.
    fn unclamped(&mut self, value: Value, part: u32) -> Option<(Value, Value, Value)> {
        let inst = self.source.source(value).filter(|_| self.source.type_of(value) == Type::I32)?;
        let Op::Intrinsic(limit @ (Intrinsic::SMin | Intrinsic::SMax), _) = inst.op else { return None };
        let side = inst.args.iter().position(|&arg| self.is_level(arg))?;
        let inner = inst.args[1 - side];
        let (first, last, within) = if self.is_scalar(self.shape(inner)) {
            let rise =
                likely_stride(self.source, self.analysis, self.lanes, inner, 0).filter(|&it| it > 0 && it < 1 << 20)?;
            let first = self.scalar(inner, part);
            let first = self.out.freeze(first);
            let last = self.out.immediate(BinaryOp::Add, first, rise * i64::from(self.lanes.inner()));
            (first, last, self.out.compare(Predicate::Slt, first, last))
        } else {
            self.unclamped(inner, part)?
        };
        let bound = self.scalar(inst.args[side], part);
        let bound = self.out.freeze(bound);
        let (low, high) = if limit == Intrinsic::SMax { (bound, first) } else { (last, bound) };
        let holds = self.out.compare(Predicate::Sle, low, high);
        Some((first, last, self.out.binary(BinaryOp::And, within, holds)))
    }

    /// For `id ^ key`, as butterflies and sorting networks have it: the lanes of a part trade places within an aligned
    /// block. Returns the block's first id, whether the ids were aligned, and the lane that each one trades with.
    fn exchange(&mut self, term: Value, part: u32) -> Option<(Value, Value, Value)> {
        let inst = self.source.source(term).filter(|inst| matches!(inst.op, Op::Binary(BinaryOp::Xor, _)))?;
        let side = inst.args.iter().position(|&arg| self.is_level(arg))?;
        likely_stride(self.source, self.analysis, self.lanes, inst.args[1 - side], 0).filter(|&stride| stride == 1)?;
        let [key, first] = [side, 1 - side].map(|at| {
            let scalar = self.scalar(inst.args[at], part);
            self.out.freeze(scalar)
        });
        let (inner, count) = (i64::from(self.lanes.inner()), self.lanes.vector());
        let (far, skew) =
            (self.out.immediate(BinaryOp::And, key, !inner), self.out.immediate(BinaryOp::And, first, inner));
        let near = self.out.resize(key, 32, false);
        let near = self.out.immediate(BinaryOp::And, near, inner);
        let (near, lanes) = (self.out.splat(near, count), self.out.lanes(Type::I32, 0..count.into()));
        let partners = self.out.binary(BinaryOp::Xor, lanes, near);
        Some((self.out.binary(BinaryOp::Xor, first, far), self.out.compare_with(Predicate::Eq, skew, 0), partners))
    }

    /// Gives each lane what its partner has, if they trade.
    fn trade(&mut self, value: Value, partners: Option<Value>) -> Value {
        let Some(partners) = partners.filter(|_| !self.out.is_ones(value)) else { return value };
        let ty = self.out.type_of(value);
        if !ty.is_bool() {
            return self.out.value(Op::Permute, &[value, partners], ty);
        }
        let words = self.out.resize(value, 32, true);
        let words = self.trade(words, Some(partners));
        self.out.compare_with(Predicate::Slt, words, 0)
    }

    pub fn access_guessing(&mut self, group: &Group, stride: i64, parts: &[Part]) -> Vec<Value> {
        let (lanes, term) = (self.lanes, irregular_term(self.source, self.analysis, self.lanes, group.base));
        let step = likely_stride(self.source, self.analysis, lanes, term, 10);
        let Some(step) = step.filter(|_| Optimization::GuessStride.is_enabled()) else {
            return self.access_parts(group, self.shape(group.base), parts);
        };
        let regular = Shape::counting(0, lanes.vector_bits, stride as i32, 0);
        let (bits, machine) = (self.shape(term).varies(), self.program.machine);
        let can_trade =
            machine.permute && !group.stores && group.size() == 4 && lanes.vector() * 32 == machine.register_bits;
        let mut loaded = vec![Vec::new(); parts.len()];
        // Parts with the same term share a test.
        for first in lanes.distinct_parts(bits) {
            let like = |(_, part): &(usize, Part)| lanes.parts_like(first, bits).any(|other| other == part.index);
            let (slots, class): (Vec<usize>, Vec<Part>) = parts.iter().copied().enumerate().filter(like).unzip();
            let exchange = can_trade.then(|| self.exchange(term, first)).flatten();
            let exchange = exchange.filter(|_| Optimization::GuessExchange.fires());
            let partners = exchange.map(|(.., partners)| partners);
            let (start, agrees) = match (exchange, self.unclamped(term, first)) {
                (Some((start, agrees, _)), _) => (start, agrees),
                (_, Some((start, _, agrees))) if Optimization::GuessClamp.fires() => (start, agrees),
                _ => {
                    Optimization::GuessStride.record();
                    self.test_lanes(term, first, step)
                }
            };
            let strided = |this: &mut Self| {
                let restate = |part: &Part| {
                    let address = this.first_lane(group.base, part.index, (term, start));
                    let place = Place::Strided(this.out.offset_by(address, group.first));
                    Part { place, mask: this.trade(part.mask, partners), permuted: partners.is_some(), ..*part }
                };
                let class: Vec<Part> = class.iter().map(restate).collect();
                this.access_parts(group, regular, &class).into_iter().map(|it| this.trade(it, partners)).collect()
            };
            let irregular = |this: &mut Self| {
                let restate = |part: &Part| Part { place: this.place(group.base, group.first, part.index), ..*part };
                let class: Vec<Part> = class.iter().map(restate).collect();
                this.quietly(|this| this.access_parts(group, Shape::opaque(lanes.all()), &class))
            };
            let values = self.choose(agrees, strided, irregular);
            slots.iter().zip(values.chunks(group.offsets.len())).for_each(|(&at, values)| loaded[at] = values.to_vec());
        }
        loaded.concat()
    }
}
