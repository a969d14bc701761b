//! Takes arithmetic on bytes and shorts back out of the `int` that C promotes it to, so a register holds twice the lanes.
//!
//! Each `int` that comes from narrow values gets a twin with its low 16 bits. Sums, products and logic need no more of
//! their operands. Shifts, bounds and comparisons do, so the range of each value is followed too. A truncation or a
//! comparison then takes the twin, and whichever version is left unused goes.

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

fn whole(ty: Type) -> Range {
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

fn is_followed(ty: Type) -> bool {
    [Type::I8, Type::I16, Type::I32].contains(&ty)
}

#[derive(Default)]
struct Shortener {
    ranges: FxHashMap<Value, Range>,
    twins: FxHashMap<Value, Value>,
}

/// The function must be scalarized.
pub fn shorten(function: Function) -> Function {
    if !Optimization::ShortArithmetic.is_enabled() {
        return function;
    }
    let mut this = Shortener::default();
    let mut function = rewrite(function, |out, inst| {
        let &[result] = &inst.results[..] else { return None };
        let (ty, replacement) = (out.type_of(result), this.replacement(out, inst));
        if is_followed(ty) {
            let range = this.range_of_result(&out.function, inst).filter(|range| is_within(range, &whole(ty)));
            this.ranges.extend(range.map(|range| (replacement.unwrap_or(result), range)));
        }
        if ty == Type::I32 {
            let twin = this.twin_of_result(out, inst);
            this.twins.extend(twin.map(|twin| (result, twin)));
        }
        one(replacement.inspect(|_| Optimization::ShortArithmetic.record())?)
    });
    if !this.twins.is_empty() {
        clean(&mut function);
    }
    function
}

impl Shortener {
    fn range(&self, function: &Function, value: Value) -> Option<Range> {
        let ty = Some(function.type_of(value)).filter(|&ty| is_followed(ty))?;
        let constant = function.signed_of(value).map(|constant| constant..=constant);
        Some(constant.or_else(|| self.ranges.get(&value).cloned()).unwrap_or(whole(ty)))
    }

    fn range_of_result(&self, function: &Function, inst: &InstData) -> Option<Range> {
        use {BinaryOp::*, Intrinsic::*};
        let arg = |index: usize| self.range(function, inst.args[index]);
        let natural = |index: usize| arg(index).filter(|range| *range.start() >= 0);
        let count = || arg(1).filter(|count| is_within(count, &(0..=31)));
        Some(match inst.op {
            Op::Cast(CastOp::SExt | CastOp::Trunc, _) => arg(0)?,
            Op::Cast(CastOp::ZExt, _) => {
                natural(0).unwrap_or(0..=(1 << function.type_of(inst.args[0]).lane_bits()) - 1)
            }
            Op::Binary(Add, _) => corners(&arg(0)?, &arg(1)?, |a, b| a + b),
            Op::Binary(Sub, _) => corners(&arg(0)?, &arg(1)?, |a, b| a - b),
            Op::Binary(Mul, _) => corners(&arg(0)?, &arg(1)?, |a, b| a * b),
            Op::Binary(Shl, _) => corners(&arg(0)?, &count()?, |a, b| a << b),
            Op::Binary(AShr, _) => corners(&arg(0)?, &count()?, |a, b| a >> b),
            Op::Binary(LShr, _) => corners(&natural(0)?, &count()?, |a, b| a >> b),
            Op::Binary(UDiv | SDiv, _) => corners(&natural(0)?, &arg(1).filter(|by| *by.start() > 0)?, |a, b| a / b),
            Op::Binary(And, _) => 0..=[natural(0), natural(1)].into_iter().flatten().map(|it| *it.end()).min()?,
            Op::Binary(Or | Xor, _) => 0..=natural(0)?.end() + natural(1)?.end(),
            Op::Intrinsic(SMin, _) => corners(&arg(0)?, &arg(1)?, i64::min),
            Op::Intrinsic(SMax, _) => corners(&arg(0)?, &arg(1)?, i64::max),
            Op::Intrinsic(UMin, _) => corners(&natural(0)?, &natural(1)?, i64::min),
            Op::Intrinsic(UMax, _) => corners(&natural(0)?, &natural(1)?, i64::max),
            Op::Intrinsic(Abs, _) => 0..=arg(0).map(|range| range.start().abs().max(range.end().abs()))?,
            Op::Select => arg(1).zip(arg(2)).map(|(a, b)| *a.start().min(b.start())..=*a.end().max(b.end()))?,
            _ => return None,
        })
    }

    /// The twins of these values, if one has come from narrow values and the rest are constants or arguments.
    fn twins_of<const N: usize>(&self, out: &mut Builder, values: &[Value]) -> Option<[Value; N]> {
        let is_free = |&value: &Value| match out.function.def(value) {
            ValueDef::Constant(_) => true,
            ValueDef::Parameter(block) => *block == Function::ENTRY,
            ValueDef::Result(_) => false,
        };
        let has_twin = |value: &Value| self.twins.contains_key(value);
        let values: [Value; N] = values.try_into().ok()?;
        (values.iter().any(has_twin) && values.iter().all(|value| has_twin(value) || is_free(value))).then(|| {
            values.map(|value| self.twins.get(&value).copied().unwrap_or_else(|| out.resize(value, 16, false)))
        })
    }

    fn all_within(&self, function: &Function, values: &[Value], bounds: Range) -> bool {
        values.iter().all(|&value| self.range(function, value).is_some_and(|range| is_within(&range, &bounds)))
    }

    fn twin_of_result(&self, out: &mut Builder, inst: &InstData) -> Option<Value> {
        use {BinaryOp::*, Intrinsic::*};
        let args = &inst.args[..];
        let [signed, unsigned] = [SIGNED, UNSIGNED].map(|bounds| self.all_within(&out.function, args, bounds));
        let constant = args.get(1).and_then(|&arg| out.function.signed_of(arg));
        let is_short_shift = matches!(constant, Some(0..16));
        match inst.op {
            Op::Cast(op @ (CastOp::SExt | CastOp::ZExt), _) => {
                is_followed(out.type_of(args[0])).then(|| out.resize(args[0], 16, op == CastOp::SExt))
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
                self.twins_of(out, args).map(|[a, b]| out.binary(op, a, b))
            }
            Op::Intrinsic(Abs, _) if signed => self.twins_of::<1>(out, args).map(|twins| out.intrinsic(Abs, &twins)),
            Op::Intrinsic(op, _) => {
                let op = match op {
                    SMin | UMin if unsigned => UMin,
                    SMax | UMax if unsigned => UMax,
                    SMin | SMax if signed => op,
                    _ => return None,
                };
                self.twins_of::<2>(out, args).map(|twins| out.intrinsic(op, &twins))
            }
            Op::Select => self.twins_of(out, &args[1..]).map(|[a, b]| out.select(args[0], a, b)),
            _ => None,
        }
    }

    fn replacement(&self, out: &mut Builder, inst: &InstData) -> Option<Value> {
        use Predicate::*;
        let ty = out.type_of(inst.results[0]);
        match inst.op {
            Op::Cast(CastOp::Trunc, _) if is_followed(ty) => {
                self.twins.get(&inst.args[0]).map(|&twin| out.resize(twin, ty.lane_bits(), false))
            }
            // Sign extension keeps both orders, and zero extension only the unsigned one.
            Op::Compare(predicate, _)
                if self.all_within(&out.function, &inst.args, SIGNED)
                    || matches!(predicate, Eq | Ne | Ult | Ule | Ugt | Uge)
                        && self.all_within(&out.function, &inst.args, UNSIGNED) =>
            {
                self.twins_of(out, &inst.args).map(|[a, b]| out.compare(predicate, a, b))
            }
            _ => None,
        }
    }
}
