//! Takes arithmetic on bytes and shorts back out of the `int` that C promotes it to, so that a register holds twice the
//! lanes. LLVM's vectorizers call this finding minimal bit widths.
//!
//! ```text
//! x: i32 = zext a; y: i32 = zext b          x: i16 = zext a; y: i16 = zext b
//! s: i32 = lshr (add x, y), 1         =>    s: i16 = lshr (add x, y), 1
//! r: i8 = trunc s                           r: i8 = trunc s
//! ```
//!
//! The low half of each `int` that comes from narrow values is computed beside it, in 16 bits. Sums, products and logic
//! need no more of their operands. Shifts, bounds and comparisons do, so there is a range analysis too. A truncation
//! or a comparison then takes the low half, and whichever version is left unused goes.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use weft_ir::{BinaryOp, Builder, CastOp, Function, InstData, Intrinsic, Op, Predicate, Type, Value, ValueDef};
use weft_optimizations::Optimization;

use crate::{
    clean::clean,
    rewrite::{one, rewrite},
};

/// The values that an integer may have, read as signed.
type Range = RangeInclusive<i64>;

const SIGNED: Range = -0x8000..=0x7fff;
const UNSIGNED: Range = 0..=0xffff;

fn full_range(ty: Type) -> Range {
    -(1 << (ty.lane_bits() - 1))..=(1 << (ty.lane_bits() - 1)) - 1
}

fn is_within(inner: &Range, outer: &Range) -> bool {
    outer.contains(inner.start()) && outer.contains(inner.end())
}

/// The range of a function that is monotonic in each operand.
fn corners(a: &Range, b: &Range, apply: impl Fn(i64, i64) -> i64) -> Range {
    let all = [a.start(), a.end()].map(|&a| [b.start(), b.end()].map(|&b| apply(a, b)));
    let all = all.as_flattened().iter().copied();
    all.clone().fold(i64::MAX, i64::min)..=all.fold(i64::MIN, i64::max)
}

fn has_range(ty: Type) -> bool {
    [Type::I8, Type::I16, Type::I32].contains(&ty)
}

#[derive(Default)]
struct Shortener {
    ranges: FxHashMap<Value, Range>,
    low_halves: FxHashMap<Value, Value>,
}

/// The function must be scalarized.
pub fn shorten(function: &mut Function) {
    if !Optimization::ShortArithmetic.is_enabled() {
        return;
    }
    let mut this = Shortener::default();
    rewrite(function, |out, inst| {
        let &[result] = &inst.results[..] else { return None };
        let ty = out.type_of(result);
        let replacement = this.replacement(out, inst);
        if has_range(ty)
            && let Some(range) = this.range_of_result(&out.function, inst)
            && is_within(&range, &full_range(ty))
        {
            this.ranges.insert(replacement.unwrap_or(result), range);
        }
        if ty == Type::I32
            && let Some(low_half) = this.low_half_of_result(out, inst)
        {
            this.low_halves.insert(result, low_half);
        }
        let replacement = replacement?;
        Optimization::ShortArithmetic.record();
        one(replacement)
    });
    if !this.low_halves.is_empty() {
        clean(function);
    }
}

impl Shortener {
    fn range(&self, function: &Function, value: Value) -> Option<Range> {
        let ty = Some(function.type_of(value)).filter(|&ty| has_range(ty))?;
        let constant = function.signed_of(value).map(|constant| constant..=constant);
        Some(constant.or_else(|| self.ranges.get(&value).cloned()).unwrap_or(full_range(ty)))
    }

    fn range_of_result(&self, function: &Function, inst: &InstData) -> Option<Range> {
        use {BinaryOp::*, Intrinsic::*};
        let arg = |index: usize| self.range(function, inst.args[index]);
        let non_negative = |index: usize| arg(index).filter(|range| *range.start() >= 0);
        let count = || arg(1).filter(|count| is_within(count, &(0..=31)));
        Some(match inst.op {
            Op::Cast(CastOp::SExt | CastOp::Trunc, _) => arg(0)?,
            Op::Cast(CastOp::ZExt, _) => {
                non_negative(0).unwrap_or(0..=(1 << function.type_of(inst.args[0]).lane_bits()) - 1)
            }
            Op::Binary(Add, _) => corners(&arg(0)?, &arg(1)?, |a, b| a + b),
            Op::Binary(Sub, _) => corners(&arg(0)?, &arg(1)?, |a, b| a - b),
            Op::Binary(Mul, _) => corners(&arg(0)?, &arg(1)?, |a, b| a * b),
            Op::Binary(Shl, _) => corners(&arg(0)?, &count()?, |a, b| a << b),
            Op::Binary(AShr, _) => corners(&arg(0)?, &count()?, |a, b| a >> b),
            Op::Binary(LShr, _) => corners(&non_negative(0)?, &count()?, |a, b| a >> b),
            Op::Binary(UDiv | SDiv, _) => {
                corners(&non_negative(0)?, &arg(1).filter(|by| *by.start() > 0)?, |a, b| a / b)
            }
            Op::Binary(And, _) => {
                0..=[non_negative(0), non_negative(1)].into_iter().flatten().map(|range| *range.end()).min()?
            }
            Op::Binary(Or | Xor, _) => 0..=non_negative(0)?.end() + non_negative(1)?.end(),
            Op::Intrinsic(SMin, _) => corners(&arg(0)?, &arg(1)?, i64::min),
            Op::Intrinsic(SMax, _) => corners(&arg(0)?, &arg(1)?, i64::max),
            Op::Intrinsic(UMin, _) => corners(&non_negative(0)?, &non_negative(1)?, i64::min),
            Op::Intrinsic(UMax, _) => corners(&non_negative(0)?, &non_negative(1)?, i64::max),
            Op::Intrinsic(Abs, _) => 0..=arg(0).map(|range| range.start().abs().max(range.end().abs()))?,
            Op::Select => arg(1).zip(arg(2)).map(|(a, b)| *a.start().min(b.start())..=*a.end().max(b.end()))?,
            _ => return None,
        })
    }

    /// The low halves of these values, if one has come from narrow values and the rest are constants or arguments.
    fn low_halves_of<const N: usize>(&self, out: &mut Builder, values: &[Value]) -> Option<[Value; N]> {
        let is_free = |&value: &Value| match out.function.def(value) {
            ValueDef::Constant(_) => true,
            ValueDef::Parameter(block) => *block == Function::ENTRY,
            ValueDef::Result(_) => false,
        };
        let has_low_half = |value: &Value| self.low_halves.contains_key(value);
        let values: [Value; N] = values.try_into().ok()?;
        if !values.iter().any(has_low_half) || !values.iter().all(|value| has_low_half(value) || is_free(value)) {
            return None;
        }
        Some(values.map(|value| self.low_halves.get(&value).copied().unwrap_or_else(|| out.resize(value, 16, false))))
    }

    fn all_within(&self, function: &Function, values: &[Value], bounds: Range) -> bool {
        values.iter().all(|&value| self.range(function, value).is_some_and(|range| is_within(&range, &bounds)))
    }

    fn low_half_of_result(&self, out: &mut Builder, inst: &InstData) -> Option<Value> {
        use {BinaryOp::*, Intrinsic::*};
        let args = &inst.args[..];
        let [signed, unsigned] = [SIGNED, UNSIGNED].map(|bounds| self.all_within(&out.function, args, bounds));
        let constant = args.get(1).and_then(|&arg| out.function.signed_of(arg));
        let is_short_shift = matches!(constant, Some(0..16));
        match inst.op {
            Op::Cast(op @ (CastOp::SExt | CastOp::ZExt), _) => {
                has_range(out.type_of(args[0])).then(|| out.resize(args[0], 16, op == CastOp::SExt))
            }
            Op::Binary(op, _) => {
                let op = match op {
                    Add | Sub | Mul | And | Or | Xor => op,
                    Shl if is_short_shift => Shl,
                    LShr | AShr if is_short_shift && unsigned => LShr,
                    AShr if is_short_shift && signed => AShr,
                    UDiv | SDiv if unsigned && matches!(constant, Some(1..)) => UDiv,
                    _ => return None,
                };
                self.low_halves_of(out, args).map(|[a, b]| out.binary(op, a, b))
            }
            Op::Intrinsic(Abs, _) if signed => {
                self.low_halves_of::<1>(out, args).map(|low_halves| out.intrinsic(Abs, &low_halves))
            }
            Op::Intrinsic(op, _) => {
                let op = match op {
                    SMin | UMin if unsigned => UMin,
                    SMax | UMax if unsigned => UMax,
                    SMin | SMax if signed => op,
                    _ => return None,
                };
                self.low_halves_of::<2>(out, args).map(|low_halves| out.intrinsic(op, &low_halves))
            }
            Op::Select => self.low_halves_of(out, &args[1..]).map(|[a, b]| out.select(args[0], a, b)),
            _ => None,
        }
    }

    fn replacement(&self, out: &mut Builder, inst: &InstData) -> Option<Value> {
        use Predicate::*;
        let ty = out.type_of(inst.results[0]);
        match inst.op {
            Op::Cast(CastOp::Trunc, _) if has_range(ty) => {
                self.low_halves.get(&inst.args[0]).map(|&low_half| out.resize(low_half, ty.lane_bits(), false))
            }
            // Sign extension keeps both orders, and zero extension only the unsigned one.
            Op::Compare(predicate, _)
                if self.all_within(&out.function, &inst.args, SIGNED)
                    || matches!(predicate, Eq | Ne | Ult | Ule | Ugt | Uge)
                        && self.all_within(&out.function, &inst.args, UNSIGNED) =>
            {
                self.low_halves_of(out, &inst.args).map(|[a, b]| out.compare(predicate, a, b))
            }
            _ => None,
        }
    }
}
