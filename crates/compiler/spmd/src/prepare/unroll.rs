//! Unrolls loops in which each work-item walks a row of its own.
//!
//! One round of such a loop is a gather. Several rounds together read a short vector for each lane, and transpose.

use rustc_hash::FxHashMap;
use weft_ir::{BinaryOp, Block, Builder, CastOp, Edge, Function, Op, Predicate, Terminator, Type, Value, ValueDef};
use weft_optimizations::Optimization;

use super::Prepared;
use crate::{analysis::Analysis, widen::pattern::Group};

/// The bytes that a lane should read in one unrolled round.
const ROW_BYTES: i64 = 32;
const MOST_COPIES: i64 = 16;
const LARGEST_BODY: usize = 1200;

/// A loop of one block, with its latch, that counts towards a bound.
pub struct Counted {
    pub header: Block,
    pub copies: u32,
    /// The index of the edge that stays in the loop.
    stay: usize,
    /// The parameter that counts, what is added to it before the test, and what in each round.
    counter: (Value, i64, i64),
    /// The loop goes on while the counter and the bound compare so.
    test: (Predicate, Value),
}

struct Body<'a> {
    function: &'a Function,
    header: Block,
    /// What the loop passes for the header's parameters.
    next: &'a [Value],
}

impl Body<'_> {
    fn is_invariant(&self, value: Value) -> bool {
        match *self.function.def(value) {
            ValueDef::Constant(_) => true,
            ValueDef::Parameter(block) => block != self.header,
            ValueDef::Result(inst) => !self.function.blocks[self.header].insts.contains(&inst),
        }
    }

    /// Splits a value into another plus a constant.
    fn split(&self, value: Value) -> (Value, i64) {
        let added = self.function.source(value).and_then(|inst| match inst.op {
            Op::Binary(BinaryOp::Add, _) => Some((inst.args[0], self.function.signed_of(inst.args[1])?)),
            Op::Offset { scale, .. } => {
                Some((inst.args[0], self.function.signed_of(inst.args[1])?.checked_mul(scale)?))
            }
            _ => None,
        });
        added.filter(|_| !self.is_invariant(value)).unwrap_or((value, 0))
    }

    /// How much a value grows in each round.
    fn growth(&self, value: Value, depth: u32) -> Option<i64> {
        if self.is_invariant(value) {
            return Some(0);
        }
        let Some(inst) = self.function.source(value) else {
            let index = self.function.blocks[self.header].params.iter().position(|&param| param == value)?;
            return Some(self.split(self.next[index])).filter(|split| split.0 == value).map(|split| split.1);
        };
        let arg = |index: usize| self.growth(inst.args[index], depth.checked_sub(1)?);
        match (&inst.op, inst.args.get(1).and_then(|&operand| self.function.signed_of(operand))) {
            (Op::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc, _), _) => arg(0),
            (Op::Binary(BinaryOp::Add, _), _) => arg(0)?.checked_add(arg(1)?),
            (Op::Binary(BinaryOp::Sub, _), _) => arg(0)?.checked_sub(arg(1)?),
            (Op::Binary(BinaryOp::Mul, _), Some(factor)) => arg(0)?.checked_mul(factor),
            (Op::Binary(BinaryOp::Shl, _), Some(count @ 0..32)) => arg(0)?.checked_mul(1 << count),
            (&Op::Offset { scale, .. }, _) => arg(0)?.checked_add(arg(1)?.checked_mul(scale)?),
            _ => None,
        }
    }
}

/// The predicate with its sides swapped, and negated.
fn mirror(predicate: Predicate) -> Option<(Predicate, Predicate)> {
    use Predicate::*;
    Some(match predicate {
        Eq => (Eq, Ne),
        Ne => (Ne, Eq),
        Ult => (Ugt, Uge),
        Ule => (Uge, Ugt),
        Ugt => (Ult, Ule),
        Uge => (Ule, Ult),
        Slt => (Sgt, Sge),
        Sle => (Sge, Sgt),
        Sgt => (Slt, Sle),
        Sge => (Sle, Slt),
        _ => return None,
    })
}

/// The loop at this header if it has one block, with its condition and the index of the edge that stays in it.
fn single_block(Prepared { function, schedule, .. }: &Prepared, header: Block) -> Option<(Body<'_>, Value, usize)> {
    let Terminator::Branch(condition, edges) = &function.blocks[header].terminator else { return None };
    let stay = edges.iter().position(|edge| schedule.closes(edge.block) == Some(header))?;
    schedule.loops.of(header).filter(|&this| !schedule.loops.contains(this, edges[1 - stay].block))?;
    Some((Body { function, header, next: &edges[stay].args }, *condition, stay))
}

/// The size of the largest element, if the loop only streams through rows, with rounds that do not wait for each other.
/// LLVM can run such a loop across lanes within one work-item.
pub fn streamed_size(prepared: &Prepared, header: Block) -> Option<i64> {
    let ((body, condition, _), function) = (single_block(prepared, header)?, &prepared.function);
    let data = &function.blocks[header];
    let counts = |&value: &Value| body.growth(value, 8).is_some();
    let mut largest = None;
    for at in (0..data.insts.len()).filter(|&at| !function.insts[data.insts[at]].op.is_pure()) {
        let group = Group::starting(function, &data.insts[at..=at])?;
        let growth = body.growth(function.insts[data.insts[at]].args[0], 8)?;
        if group.volatile || group.element.is_vector() || growth != group.size() && (growth != 0 || group.stores) {
            return None;
        }
        largest = largest.max(Some(growth));
    }
    let only_counts = data.params.iter().chain(&function.source(condition)?.args).all(counts);
    largest.filter(|&size| size > 0 && only_counts)
}

/// The loop at this header, if it counts and reads rows.
pub fn find(prepared: &Prepared, analysis: &Analysis, header: Block) -> Option<Counted> {
    use Predicate::*;
    let (function, lanes) = (&prepared.function, prepared.lanes);
    let (data, (body, condition, stay)) = (&function.blocks[header], single_block(prepared, header)?);
    let row_growth = |at: usize| {
        let group = Group::starting(function, &data.insts[at..=at]).filter(|group| !group.stores && !group.volatile)?;
        let shape = analysis.shape(function, group.base);
        let scattered = shape.varies() & lanes.inner() != 0 && !group.is_contiguous(shape, lanes);
        body.growth(group.base, 8)
            .filter(|growth| scattered && (1..=ROW_BYTES / 2).contains(&growth.unsigned_abs().cast_signed()))
    };
    let growth = (0..data.insts.len()).filter_map(row_growth).map(i64::abs).min()?;
    let copies = (ROW_BYTES / growth).min(MOST_COPIES).min((LARGEST_BODY / data.insts.len()) as i64);
    let compare = function.source(condition)?;
    let Op::Compare(mut predicate, _) = compare.op else { return None };
    let side = compare.args.iter().position(|&arg| body.is_invariant(arg))?;
    predicate = if side == 0 { mirror(predicate)?.0 } else { predicate };
    predicate = if stay == 1 { mirror(predicate)?.1 } else { predicate };
    let (counter, ahead) = body.split(compare.args[1 - side]);
    let step = body.growth(counter, 0).filter(|step| (1..1 << 20).contains(&step.unsigned_abs()))?;
    let towards = if step > 0 { [Ne, Ult, Ule, Slt, Sle] } else { [Ne, Ugt, Uge, Sgt, Sge] };
    let barrier = data.insts.iter().any(|&inst| matches!(function.insts[inst].op, Op::Barrier | Op::SubGroup(_)));
    let fits = copies >= 2 && towards.contains(&predicate) && matches!(function.type_of(counter).lane_bits(), 32 | 64);
    let test = (predicate, compare.args[side]);
    (fits && !barrier && Optimization::UnrollRows.fires()).then(|| Counted {
        header,
        copies: 1 << copies.ilog2(),
        stay,
        counter: (counter, ahead, step),
        test,
    })
}

fn advance(out: &mut Builder, value: Value, by: i64) -> Value {
    if out.type_of(value).is_int() { out.immediate(BinaryOp::Add, value, by) } else { out.offset_by(value, by) }
}

/// The header comes to choose between the unrolled body and a copy of the loop for the last rounds, which is returned.
pub fn unroll(function: Function, counted: &Counted) -> (Function, Block) {
    let source = function.clone();
    let data = &source.blocks[counted.header];
    let body = Body { function: &source, header: counted.header, next: &data.terminator.edges()[counted.stay].args };
    let mut out = Builder::new(function);
    let types: Vec<Type> = data.params.iter().map(|&param| source.type_of(param)).collect();
    let ((unrolled, _), (rest, rest_params)) = (out.add_block(&[]), out.add_block(&types));

    // All but the last of the copies' tests pass if the first does and the bound is far enough.
    out.block = counted.header;
    out.function.blocks[counted.header].insts.clear();
    let ((counter, ahead, step), (predicate, bound)) = (counted.counter, counted.test);
    let tested = advance(&mut out, counter, ahead);
    let first = out.compare(predicate, tested, bound);
    let integer = Type::int(source.type_of(counter).lane_bits());
    let ends =
        if step > 0 { [bound, tested] } else { [tested, bound] }.map(|it| out.cast(CastOp::PtrToInt, it, integer));
    let distance = out.binary(BinaryOp::Sub, ends[0], ends[1]);
    let far = out.compare_with(Predicate::Ugt, distance, step.abs() * i64::from(counted.copies - 2));
    let whole = out.binary(BinaryOp::And, first, far);
    out.terminate(Terminator::Branch(whole, [Edge::to(unrolled), Edge { block: rest, args: data.params.clone() }]));

    let copy_body = |out: &mut Builder, params: &[Value]| {
        let mut copies: FxHashMap<Value, Value> = data.params.iter().copied().zip(params.iter().copied()).collect();
        for inst in data.insts.iter().map(|&inst| &source.insts[inst]) {
            let args: Vec<Value> = inst.args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
            let types: Vec<Type> = inst.results.iter().map(|&result| source.type_of(result)).collect();
            out.location = inst.location;
            copies.extend(inst.results.iter().copied().zip(out.emit(inst.op.clone(), &args, &types)));
        }
        let mut terminator = data.terminator.clone();
        terminator.map_uses(|value| *copies.get(&value).unwrap_or(&value));
        terminator
    };
    out.block = rest;
    let mut terminator = copy_body(&mut out, &rest_params);
    terminator.edges_mut()[counted.stay].block = rest;
    out.terminate(terminator);
    out.block = unrolled;
    let mut params = data.params.clone();
    for copy in 1..=counted.copies {
        let terminator = copy_body(&mut out, &params);
        // Counting from the header's own parameters keeps the constants easy to see.
        let next = |(&param, &next): (&Value, &Value)| match body.growth(param, 0) {
            Some(growth) => advance(&mut out, param, growth.wrapping_mul(copy.into())),
            None => next,
        };
        params = data.params.iter().zip(&terminator.edges()[counted.stay].args).map(next).collect();
        out.terminate(terminator);
    }
    (out.function, rest)
}
