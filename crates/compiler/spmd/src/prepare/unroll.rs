//! Unrolls loops in which each work-item walks a row of its own.
//!
//! One iteration of such a loop is a gather. Several together read a short vector for each lane, and transpose.
//!
//! ```text
//! do {                              while (n - k >= 8) {
//!     s += a[id * n + k];     =>        s += a[id * n + k]; ...; s += a[id * n + k + 7];
//! } while (++k < n);                    k += 8;
//!                                   }
//!                                   the loop as it was, for the remainder
//! ```

use rustc_hash::FxHashMap;
use weft_ir::{BinaryOp, Block, Builder, CastOp, Edge, Function, Op, Predicate, Terminator, Type, Value, ValueDef};
use weft_optimizations::Optimization;

use super::Prepared;
use crate::{analysis::Analysis, widen::pattern::AccessGroup};

/// The bytes that a lane should read in one unrolled iteration.
const ROW_BYTES: i64 = 32;
const LARGEST_FACTOR: i64 = 16;
/// In instructions, after unrolling.
const LARGEST_BODY: usize = 1200;
/// A counter's step stays so far below overflow that it can be multiplied by the factor.
const LARGEST_STEP: u64 = (1 << 20) - 1;
/// How deep an address is searched for induction variables.
const DEPTH: u32 = 8;

/// A loop of one block, with its latch, that goes on while `counter + ahead` and `bound` compare as `predicate` says.
pub struct CountedLoop {
    pub header: Block,
    pub factor: u32,
    /// The index of the edge that stays in the loop.
    staying_edge: usize,
    /// A parameter of the header, which gains `step` in each iteration.
    counter: Value,
    step: i64,
    ahead: i64,
    predicate: Predicate,
    bound: Value,
}

/// A loop whose header branches straight to its latch or out.
struct SingleBlockLoop<'a> {
    function: &'a Function,
    header: Block,
    staying_edge: usize,
}

impl<'a> SingleBlockLoop<'a> {
    fn at(prepared: &'a Prepared, header: Block) -> Option<Self> {
        let Prepared { function, schedule, .. } = prepared;
        let Terminator::Branch(_, edges) = &function.blocks[header].terminator else { return None };
        let staying_edge = edges.iter().position(|edge| schedule.header_of_latch(edge.block) == Some(header))?;
        let other_stays = schedule.loops.contains(schedule.loops.of(header)?, edges[1 - staying_edge].block);
        (!other_stays).then_some(Self { function, header, staying_edge })
    }

    fn condition(&self) -> Value {
        self.function.blocks[self.header].terminator.operands()[0]
    }

    fn is_invariant(&self, value: Value) -> bool {
        match *self.function.def(value) {
            ValueDef::Constant(_) => true,
            ValueDef::Parameter(block) => block != self.header,
            ValueDef::Result(inst) => !self.function.blocks[self.header].insts.contains(&inst),
        }
    }

    /// Splits a value into another plus a constant.
    fn split_constant(&self, value: Value) -> (Value, i64) {
        let split = self.function.defining_inst(value).and_then(|inst| {
            let constant = self.function.signed_of(*inst.args.get(1)?)?;
            match inst.op {
                Op::Binary(BinaryOp::Add, _) => Some((inst.args[0], constant)),
                Op::Offset { scale, .. } => Some((inst.args[0], constant.checked_mul(scale)?)),
                _ => None,
            }
        });
        split.filter(|_| !self.is_invariant(value)).unwrap_or((value, 0))
    }

    /// The constant that an induction variable gains in each iteration. With a `depth` of 0, it must be a basic one.
    fn step(&self, value: Value, depth: u32) -> Option<i64> {
        if self.is_invariant(value) {
            return Some(0);
        }
        let Some(inst) = self.function.defining_inst(value) else {
            let data = &self.function.blocks[self.header];
            let index = data.params.iter().position(|&param| param == value)?;
            let next = data.terminator.edges()[self.staying_edge].args[index];
            let (previous, step) = self.split_constant(next);
            return (previous == value).then_some(step);
        };
        let arg = |index: usize| self.step(inst.args[index], depth.checked_sub(1)?);
        let constant = inst.args.get(1).and_then(|&operand| self.function.signed_of(operand));
        match (&inst.op, constant) {
            (Op::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc, _), _) => arg(0),
            (Op::Binary(BinaryOp::Add, _), _) => arg(0)?.checked_add(arg(1)?),
            (Op::Binary(BinaryOp::Sub, _), _) => arg(0)?.checked_sub(arg(1)?),
            (Op::Binary(BinaryOp::Mul, _), Some(factor)) => arg(0)?.checked_mul(factor),
            (Op::Binary(BinaryOp::Shl, _), Some(count @ 0..32)) => arg(0)?.checked_mul(1 << count),
            (&Op::Offset { scale, .. }, _) => arg(0)?.checked_add(arg(1)?.checked_mul(scale)?),
            _ => None,
        }
    }

    /// The loop's test as `tested predicate bound`, which holds while it goes on.
    fn test(&self) -> Option<(Value, Predicate, Value)> {
        let compare = self.function.defining_inst(self.condition())?;
        let Op::Compare(mut predicate, _) = compare.op else { return None };
        let bound_side = compare.args.iter().position(|&arg| self.is_invariant(arg))?;
        if bound_side == 0 {
            predicate = predicate.swapped()?;
        }
        if self.staying_edge == 1 {
            predicate = predicate.inverse()?;
        }
        Some((compare.args[1 - bound_side], predicate, compare.args[bound_side]))
    }

    /// Appends a copy of the block that takes these values for its parameters. Returns the copy's terminator.
    fn copy(&self, out: &mut Builder, params: &[Value]) -> Terminator {
        let data = &self.function.blocks[self.header];
        let mut copies: FxHashMap<Value, Value> = data.params.iter().copied().zip(params.iter().copied()).collect();
        for inst in self.function.insts_in(self.header) {
            let args: Vec<Value> = inst.args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
            let results = out.emit_like(self.function, inst, &args);
            copies.extend(inst.results.iter().copied().zip(results));
        }
        out.location = data.terminator_location;
        let mut terminator = data.terminator.clone();
        terminator.map_uses(|value| *copies.get(&value).unwrap_or(&value));
        terminator
    }
}

/// The size of the largest element, if the loop only streams through rows, in iterations that do not depend on each
/// other. LLVM can run such a loop across lanes within one work-item.
pub fn streamed_size(prepared: &Prepared, header: Block) -> Option<i64> {
    let body = SingleBlockLoop::at(prepared, header)?;
    let function = &prepared.function;
    let data = &function.blocks[header];
    let mut largest = 0;
    for &inst in data.insts.iter().filter(|&&inst| !function.insts[inst].op.is_pure()) {
        let access = AccessGroup::starting(function, &[inst])?;
        let step = body.step(function.insts[inst].args[0], DEPTH)?;
        let is_invariant_load = step == 0 && !access.stores;
        if access.volatile || access.element.is_vector() || step != access.size() && !is_invariant_load {
            return None;
        }
        largest = largest.max(step);
    }
    let compared = &function.defining_inst(body.condition())?.args;
    let only_counts = data.params.iter().chain(compared).all(|&value| body.step(value, DEPTH).is_some());
    (largest > 0 && only_counts).then_some(largest)
}

/// The loop at this header, if it counts and reads rows.
pub fn find(prepared: &Prepared, analysis: &Analysis, header: Block) -> Option<CountedLoop> {
    use Predicate::*;
    let Prepared { function, lanes, .. } = prepared;
    let body = SingleBlockLoop::at(prepared, header)?;
    let insts = &function.blocks[header].insts;
    // The bytes by which a load moves along its row.
    let row_step = |&inst| {
        let access = AccessGroup::starting(function, &[inst]).filter(|access| !access.stores && !access.volatile)?;
        let shape = analysis.shape(function, access.base);
        let is_gather = !shape.is_uniform_in_part(*lanes) && !access.is_contiguous(shape, *lanes);
        let bytes = body.step(access.base, DEPTH)?.checked_abs()?;
        (is_gather && (1..=ROW_BYTES / 2).contains(&bytes)).then_some(bytes)
    };
    let least_step = insts.iter().filter_map(row_step).min()?;
    let factor = (ROW_BYTES / least_step).min(LARGEST_FACTOR).min((LARGEST_BODY / insts.len()) as i64);

    let (tested, predicate, bound) = body.test()?;
    let (counter, ahead) = body.split_constant(tested);
    let step = body.step(counter, 0).filter(|step| (1..=LARGEST_STEP).contains(&step.unsigned_abs()))?;
    let towards_bound = if step > 0 { [Ne, Ult, Ule, Slt, Sle] } else { [Ne, Ugt, Uge, Sgt, Sge] };
    let is_counted = towards_bound.contains(&predicate) && matches!(function.type_of(counter).lane_bits(), 32 | 64);
    let is_convergent = function.insts_in(header).any(|inst| matches!(inst.op, Op::Barrier | Op::SubGroup(_)));
    if factor < 2 || !is_counted || is_convergent || !Optimization::UnrollRows.fires() {
        return None;
    }
    let factor = 1 << factor.ilog2();
    Some(CountedLoop { header, factor, staying_edge: body.staying_edge, counter, step, ahead, predicate, bound })
}

fn advance(out: &mut Builder, value: Value, by: i64) -> Value {
    if out.type_of(value).is_int() { out.immediate(BinaryOp::Add, value, by) } else { out.offset_by(value, by) }
}

/// Whether a whole unrolled iteration is left. All but the last of its copies' tests pass if the first does and the
/// bound is far enough.
fn has_whole_iteration(out: &mut Builder, counted: &CountedLoop) -> Value {
    let CountedLoop { counter, step, ahead, predicate, bound, factor, .. } = *counted;
    let tested = advance(out, counter, ahead);
    let first_passes = out.compare(predicate, tested, bound);
    let integer = Type::int(out.type_of(counter).lane_bits());
    let ends = if step > 0 { [bound, tested] } else { [tested, bound] };
    let [high, low] = ends.map(|end| out.cast(CastOp::PtrToInt, end, integer));
    let distance = out.binary(BinaryOp::Sub, high, low);
    let is_far = out.compare_immediate(Predicate::Ugt, distance, step.abs() * i64::from(factor - 2));
    out.binary(BinaryOp::And, first_passes, is_far)
}

/// The header comes to choose between the unrolled body and the epilogue, a copy of the loop. Returns the epilogue.
pub fn unroll(function: &mut Function, counted: &CountedLoop) -> Block {
    let CountedLoop { header, staying_edge, .. } = *counted;
    let body = SingleBlockLoop { function, header, staying_edge };
    let params = &function.blocks[header].params;
    let mut out = Builder::new(function.clone());
    let unrolled = out.function.add_block();
    let (epilogue, epilogue_params) = out.add_block(&function.types_of(params));

    out.block = header;
    out.location = function.blocks[header].terminator_location;
    out.function.blocks[header].insts.clear();
    let is_whole = has_whole_iteration(&mut out, counted);
    out.terminate(Terminator::Branch(is_whole, [Edge::to(unrolled), Edge { block: epilogue, args: params.clone() }]));

    out.block = epilogue;
    let mut terminator = body.copy(&mut out, &epilogue_params);
    terminator.edges_mut()[staying_edge].block = epilogue;
    out.terminate(terminator);

    out.block = unrolled;
    let mut current = params.clone();
    for copies in 1..=counted.factor {
        let terminator = body.copy(&mut out, &current);
        // Counting from the header's own parameters keeps the constants easy to see.
        let next = |(&param, &next): (&Value, &Value)| match body.step(param, 0) {
            Some(step) => advance(&mut out, param, step.wrapping_mul(copies.into())),
            None => next,
        };
        current = params.iter().zip(&terminator.edges()[staying_edge].args).map(next).collect();
        // Only the last copy's stays.
        out.terminate(terminator);
    }
    *function = out.function;
    epilogue
}
