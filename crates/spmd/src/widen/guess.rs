//! Addresses that are usually regular, as clamped, wrapped and extended indices are: tested when the kernel runs.

use weft_ir::{BinaryOp, CastOp, Intrinsic, Op, Predicate, Value, Values};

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
pub fn likely_stride(
    function: &weft_ir::Function,
    analysis: &Analysis,
    lanes: Lanes,
    value: Value,
    depth: u32,
) -> Option<i64> {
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
pub fn likely_address_stride(
    function: &weft_ir::Function,
    analysis: &Analysis,
    lanes: Lanes,
    address: Value,
) -> Option<i64> {
    likely_stride(function, analysis, lanes, address, 10).filter(|stride| stride.unsigned_abs() <= LARGEST_STRIDE)
}

impl Widener<'_> {
    pub fn guess_stride(&self, address: Value) -> Option<i64> {
        likely_address_stride(self.source, self.analysis, self.lanes, address)
    }

    /// The innermost value whose regularity gives the address's: all else that is added is level.
    fn irregular_term(&self, mut value: Value) -> Value {
        while let Some(inst) = self.source.source(value) {
            let adds = matches!(inst.op, Op::Offset { .. } | Op::Binary(BinaryOp::Add, _));
            value = match inst.args[..] {
                [only] if inst.op == EXTEND_WITHOUT_WRAP => only,
                [a, b] if adds && self.is_level(b) => a,
                [a, b] if adds && self.is_level(a) => b,
                _ => break,
            };
        }
        value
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

    pub fn access_guessing(&mut self, group: &Group, stride: i64, parts: &[Part]) -> Vec<Value> {
        let (lanes, term) = (self.lanes, self.irregular_term(group.base));
        let Some(step) = likely_stride(self.source, self.analysis, lanes, term, 10) else {
            return self.access_parts(group, self.shape(group.base), parts);
        };
        let regular = Shape::counting(0, lanes.vector_bits, stride as i32, 0);
        let bits = self.shape(term).varies();
        let mut loaded = vec![Vec::new(); parts.len()];
        // Parts with the same term share a test.
        for first in lanes.distinct_parts(bits) {
            let like = |(_, part): &(usize, Part)| lanes.parts_like(first, bits).any(|other| other == part.index);
            let (slots, class): (Vec<usize>, Vec<Part>) = parts.iter().copied().enumerate().filter(like).unzip();
            let (vector, mask) = (self.vector(term, first), self.mask_for(first, bits));
            let vector = self.out.freeze(vector);
            let (start, ty) = (self.out.extract(vector, 0), self.out.type_of(vector));
            let steps = (0..lanes.vector()).map(|lane| step.wrapping_mul(lane.into()));
            let steps = self.out.lanes(if ty.is_int() { ty.element() } else { weft_ir::Type::I64 }, steps);
            let expected = self.out.splat(start, lanes.vector());
            let expected = match ty.is_int() {
                true => self.out.binary(BinaryOp::Add, expected, steps),
                false => self.out.offset(expected, steps, 1),
            };
            let differs = self.out.compare(Predicate::Ne, vector, expected);
            let differs = self.out.binary(BinaryOp::And, differs, mask);
            let differs = self.any(&[differs]);
            let agrees = self.out.not(differs);
            let strided = |this: &mut Self| {
                let restate = |part: &Part| {
                    let address = this.first_lane(group.base, part.index, (term, start));
                    Part { place: Place::Strided(this.out.offset_by(address, group.first)), ..*part }
                };
                let class: Vec<Part> = class.iter().map(restate).collect();
                this.access_parts(group, regular, &class)
            };
            let irregular = |this: &mut Self| {
                let restate = |part: &Part| Part { place: this.place(group.base, group.first, part.index), ..*part };
                let class: Vec<Part> = class.iter().map(restate).collect();
                this.quietly(|this| this.access_parts(group, Shape::opaque(lanes.all()), &class))
            };
            let values = self.choose(agrees, strided, irregular);
            slots.iter().zip(values.chunks(group.members.len())).for_each(|(&at, values)| loaded[at] = values.to_vec());
        }
        loaded.concat()
    }
}
