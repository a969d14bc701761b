//! Speculates on the strides of addresses that are usually regular, as clamped, wrapped and extended indices are. The
//! kernel tests the guess when it runs.
//!
//! ```text
//! x = in[(id + 1) % n]    =>    i = (ids + 1) % n
//!                               if i == i[0] + [0, 1, 2, 3]: x = load in + i[0]  else: x = gather in, i
//! ```

use weft_ir::{BinaryOp, CastOp, Function, Intrinsic, Op, Predicate, Type, Value, Values};
use weft_optimizations::Optimization;

use super::{
    Widener,
    access::{Addresses, PartAccess},
    arithmetic::without_poison_flags,
    pattern::AccessGroup,
};
use crate::analysis::{Analysis, Shape, can_have_strides, extends_without_wrap};
use crate::lanes::Lanes;

/// The largest stride, in bytes, that is worth a test.
const LARGEST_STRIDE: u64 = 64;

/// How deep an address is searched for its likely stride.
const DEPTH: u32 = 10;

/// A clamped index's stride stays so small that its rise over a part cannot wrap all the way round.
const LARGEST_CLAMPED_STRIDE: i64 = (1 << 20) - 1;

/// A guess for one part of an [`irregular_term`].
struct Guess {
    /// The term's value in the first lane, if the guess holds.
    first: Value,
    /// Whether it does.
    holds: Value,
    /// The lane whose place each lane takes, where they are not in order.
    permutation: Option<Value>,
}

/// The difference that neighbouring lanes most likely have.
fn likely_stride(function: &Function, analysis: &Analysis, lanes: Lanes, value: Value, depth: u32) -> Option<i64> {
    use {BinaryOp::*, Intrinsic::*};
    let shape = analysis.shape(function, value);
    if shape.is_affine(lanes) {
        let stride = shape.displacement(1);
        return (0..lanes.vector_bits).all(|bit| shape.displacement(1 << bit) == stride << bit).then_some(stride);
    }
    let inst = function.defining_inst(value).filter(|_| depth > 0 && can_have_strides(function.type_of(value)))?;
    let arg = |index: usize| likely_stride(function, analysis, lanes, inst.args[index], depth - 1);
    let constant = inst.args.get(1).and_then(|&operand| function.signed_of(operand));
    let either = |a: i64, b: i64| (a == b || a == 0 || b == 0).then_some(if a == 0 { b } else { a });
    // Most parts then have one quotient.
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
        (Op::Binary(URem | SRem | And, _), _)
            if constant.is_none_or(|by| by as u64 >= u64::from(lanes.within_part())) =>
        {
            either(arg(0)?, arg(1)?)
        }
        (Op::Binary(UDiv | SDiv, _), _) if constant.is_none_or(|by| is_long(by as u64)) => {
            arg(0).and(arg(1)).filter(|&stride| stride == 0)
        }
        (Op::Binary(LShr | AShr, _), _) if constant.is_none_or(|count| is_long(1 << (count & 63))) => {
            arg(0).and(arg(1)).filter(|&stride| stride == 0)
        }
        (Op::Binary(Or | Xor, _) | Op::Intrinsic(SMin | SMax | UMin | UMax, _), _) => either(arg(0)?, arg(1)?),
        (Op::Select, _) if super::is_predictable(function, analysis, inst.args[0]) => either(arg(1)?, arg(2)?),
        _ => None,
    }
}

/// [`likely_stride`] for an address, where a test would pay.
pub fn likely_address_stride(function: &Function, analysis: &Analysis, lanes: Lanes, address: Value) -> Option<i64> {
    let stride =
        likely_stride(function, analysis, lanes, address, DEPTH).or_else(|| analysis.described_stride(address));
    stride.filter(|stride| stride.unsigned_abs() <= LARGEST_STRIDE)
}

/// The innermost value whose regularity gives the address's: all else that is added is the same across a part.
pub fn irregular_term(function: &Function, analysis: &Analysis, lanes: Lanes, mut value: Value) -> Value {
    let is_uniform_in_part = |value: Value| analysis.shape(function, value).is_uniform_in_part(lanes);
    while let Some(inst) = function.defining_inst(value) {
        let adds = matches!(inst.op, Op::Offset { .. } | Op::Binary(BinaryOp::Add, _));
        value = match inst.args[..] {
            [only] if extends_without_wrap(&inst.op) => only,
            [a, b] if adds && is_uniform_in_part(b) => a,
            [a, b] if adds && is_uniform_in_part(a) => b,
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
    fn first_lane(&mut self, value: Value, part: u32, term: Value, term_value: Value) -> Value {
        match self.source.defining_inst(value) {
            _ if value == term => term_value,
            Some(inst) if !self.is_uniform_in_part(value) => {
                let args: Values = inst.args.iter().map(|&arg| self.first_lane(arg, part, term, term_value)).collect();
                self.out.value(without_poison_flags(&inst.op), &args, self.source.type_of(value))
            }
            _ => self.scalar(value, part),
        }
    }

    /// Guesses that the active lanes follow the first by `step`.
    fn test_lanes(&mut self, term: Value, part: u32, step: i64) -> Guess {
        let vector = self.vector(term, part);
        let mask = self.mask_for(part, self.shape(term).varies());
        let vector = self.out.freeze(vector);
        let start = self.out.extract(vector, 0);
        let ty = self.out.type_of(vector);
        let steps = (0..ty.lanes()).map(|lane| step.wrapping_mul(lane.into()));
        let steps = self.out.lanes(if ty.is_int() { ty.element() } else { Type::I64 }, steps);
        let expected = self.out.splat(start, ty.lanes());
        let expected = self.add(expected, steps);
        let differs = self.out.compare(Predicate::Ne, vector, expected);
        let differs = self.out.binary(BinaryOp::And, differs, mask);
        let differs = self.any(&[differs]);
        Guess { first: start, holds: self.out.not(differs), permutation: None }
    }

    /// For a rising value between bounds: its first and last lanes in a part without the bounds, and whether those
    /// lanes, and so all between, are within them. Scalar tests suffice for that.
    fn unclamped(&mut self, value: Value, part: u32) -> Option<(Value, Value, Value)> {
        let inst = self.source.defining_inst(value).filter(|_| self.source.type_of(value) == Type::I32)?;
        let Op::Intrinsic(limit @ (Intrinsic::SMin | Intrinsic::SMax), _) = inst.op else { return None };
        let side = inst.args.iter().position(|&arg| self.is_uniform_in_part(arg))?;
        let inner = inst.args[1 - side];
        let (first, last, within) = if self.is_affine(self.shape(inner)) {
            let rise = likely_stride(self.source, self.analysis, self.lanes, inner, 0)
                .filter(|stride| (1..=LARGEST_CLAMPED_STRIDE).contains(stride))?;
            let first = self.scalar(inner, part);
            let first = self.out.freeze(first);
            let last = self.out.immediate(BinaryOp::Add, first, rise * i64::from(self.lanes.within_part()));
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

    /// For `id ^ key`, as butterflies and sorting networks have it: guesses that the ids of a part are an aligned block,
    /// which the key then maps to another block, permuted.
    fn exchange(&mut self, term: Value, part: u32) -> Option<Guess> {
        let inst = self.source.defining_inst(term).filter(|inst| matches!(inst.op, Op::Binary(BinaryOp::Xor, _)))?;
        let side = inst.args.iter().position(|&arg| self.is_uniform_in_part(arg))?;
        if likely_stride(self.source, self.analysis, self.lanes, inst.args[1 - side], 0) != Some(1) {
            return None;
        }
        let [key, first_id] = [side, 1 - side].map(|at| {
            let scalar = self.scalar(inst.args[at], part);
            self.out.freeze(scalar)
        });
        let lane_bits = i64::from(self.lanes.within_part());
        let count = self.lanes.vector();
        let high_key = self.out.immediate(BinaryOp::And, key, !lane_bits);
        let misalignment = self.out.immediate(BinaryOp::And, first_id, lane_bits);
        let low_key = self.out.resize(key, 32, false);
        let low_key = self.out.immediate(BinaryOp::And, low_key, lane_bits);
        let low_key = self.out.splat(low_key, count);
        let lanes = self.out.lanes(Type::I32, 0..count.into());
        let permutation = self.out.binary(BinaryOp::Xor, lanes, low_key);
        let first = self.out.binary(BinaryOp::Xor, first_id, high_key);
        let holds = self.out.compare_immediate(Predicate::Eq, misalignment, 0);
        Some(Guess { first, holds, permutation: Some(permutation) })
    }

    /// Permutes a vector's lanes, if there is a permutation.
    fn permute_by(&mut self, value: Value, permutation: Option<Value>) -> Value {
        let Some(permutation) = permutation.filter(|_| !self.out.is_ones(value)) else { return value };
        let ty = self.out.type_of(value);
        if !ty.is_bool() {
            return self.out.value(Op::Permute, &[value, permutation], ty);
        }
        let words = self.out.resize(value, 32, true);
        let words = self.permute_by(words, Some(permutation));
        self.out.compare_immediate(Predicate::Slt, words, 0)
    }

    /// The cheapest test that suits the term.
    fn guess(&mut self, group: &AccessGroup, term: Value, part: u32, step: i64) -> Guess {
        let machine = self.context.machine;
        let fills_register = group.size() == 4 && self.lanes.vector() * 32 == machine.register_bits;
        let exchange = if machine.permuted_registers > 0 && !group.stores && fills_register {
            self.exchange(term, part)
        } else {
            None
        };
        let clamp = self.unclamped(term, part);
        if let Some(guess) = exchange
            && Optimization::GuessExchange.fires()
        {
            return guess;
        }
        if let Some((first, _, holds)) = clamp
            && Optimization::GuessClamp.fires()
        {
            return Guess { first, holds, permutation: None };
        }
        Optimization::GuessStride.record();
        self.test_lanes(term, part, step)
    }

    /// [`Self::access_parts`] for lanes that are likely `stride` bytes apart.
    pub fn access_guessing(&mut self, group: &AccessGroup, stride: i64, parts: &[PartAccess]) -> Vec<Value> {
        let lanes = self.lanes;
        let term = irregular_term(self.source, self.analysis, lanes, group.base);
        // The term's step must come from where the address's stride did.
        let is_described = likely_stride(self.source, self.analysis, lanes, group.base, DEPTH).is_none();
        let step = match is_described {
            true => self.analysis.described_stride(term),
            false => likely_stride(self.source, self.analysis, lanes, term, DEPTH),
        };
        let Some(step) = step.filter(|_| Optimization::GuessStride.is_enabled()) else {
            return self.access_parts(group, self.shape(group.base), parts);
        };
        if is_described {
            Optimization::GuessDescriptor.record();
        }
        let bits = self.shape(term).varies();
        let mut loaded = vec![Vec::new(); parts.len()];
        // Parts with the same term share a test.
        for first in lanes.distinct_parts(bits) {
            let is_alike =
                |(_, part): &(usize, PartAccess)| lanes.parts_like(first, bits).any(|other| other == part.index);
            let (positions, alike): (Vec<_>, Vec<_>) = parts.iter().copied().enumerate().filter(is_alike).unzip();
            let guess = self.guess(group, term, first, step);
            let values = self.if_likely(
                guess.holds,
                |this| this.access_as_guessed(group, stride, &alike, term, &guess),
                |this| match is_described && !group.stores {
                    true => this.load_if_broadcast(group, &alike, term, first),
                    false => this.access_irregular(group, &alike),
                },
            );
            for (position, values) in positions.into_iter().zip(values.chunks(group.offsets.len())) {
                loaded[position] = values.to_vec();
            }
        }
        loaded.concat()
    }

    fn access_as_guessed(
        &mut self,
        group: &AccessGroup,
        stride: i64,
        parts: &[PartAccess],
        term: Value,
        guess: &Guess,
    ) -> Vec<Value> {
        let restate = |part: &PartAccess| {
            let address = self.first_lane(group.base, part.index, term, guess.first);
            let addresses = Addresses::Strided(self.out.offset_by(address, group.first));
            let mask = self.permute_by(part.mask, guess.permutation);
            PartAccess { index: part.index, mask, addresses, permuted: guess.permutation.is_some() }
        };
        let parts: Vec<PartAccess> = parts.iter().map(restate).collect();
        let shape = Shape::linear(0, self.lanes.vector_bits, stride as i32, 0);
        let loaded = self.access_parts(group, shape, &parts);
        loaded.into_iter().map(|value| self.permute_by(value, guess.permutation)).collect()
    }

    /// A described array that is not dense most often has a stride of 0: it is a scalar, or is broadcast along a row.
    fn load_if_broadcast(&mut self, group: &AccessGroup, parts: &[PartAccess], term: Value, first: u32) -> Vec<Value> {
        let guess = self.test_lanes(term, first, 0);
        self.if_likely(
            guess.holds,
            |this| this.without_remarks(|this| this.access_as_guessed(group, 0, parts, term, &guess)),
            |this| this.access_irregular(group, parts),
        )
    }

    fn access_irregular(&mut self, group: &AccessGroup, parts: &[PartAccess]) -> Vec<Value> {
        let restate =
            |part: &PartAccess| PartAccess { addresses: self.addresses(group.base, group.first, part.index), ..*part };
        let parts: Vec<PartAccess> = parts.iter().map(restate).collect();
        let shape = Shape::varying(self.lanes.all());
        self.without_remarks(|this| this.access_parts(group, shape, &parts))
    }
}
