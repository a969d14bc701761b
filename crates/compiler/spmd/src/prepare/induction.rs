//! Loops that test at their end whether to go on, and their induction variables.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{BinaryOp, Block, Builder, CastOp, Edge, Function, Op, Predicate, Terminator, Value};

use super::Prepared;
use crate::analysis::extends_without_wrap;

/// How deep a value is searched for induction variables.
pub const DEPTH: u32 = 8;
/// A counter's step stays so far below overflow that it can be multiplied by any count of copies or lanes.
const LARGEST_STEP: u64 = (1 << 20) - 1;

/// A loop with one way out: the branch before its latch.
pub struct RotatedLoop<'a> {
    pub function: &'a Function,
    pub header: Block,
    /// In the order of the schedule, without the latch.
    pub blocks: Vec<Block>,
    /// The block that ends with the test.
    pub exiting: Block,
    /// The index of its edge that stays in the loop.
    pub staying_edge: usize,
    defined: FxHashSet<Value>,
}

/// A loop goes on while `counter + ahead` and `bound` compare as `predicate` says.
#[derive(Clone, Copy)]
pub struct Count {
    /// A parameter of the header, which gains `step` in each iteration, towards the bound.
    pub counter: Value,
    pub step: i64,
    pub ahead: i64,
    pub predicate: Predicate,
    pub bound: Value,
}

/// Whether an index is taken to follow its counter through every cast, although it may wrap.
#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    Guess,
    Proof,
}

impl<'a> RotatedLoop<'a> {
    pub fn at(prepared: &'a Prepared, header: Block) -> Option<Self> {
        let Prepared { function, schedule, .. } = prepared;
        let this = schedule.loops.headed_by(header)?;
        let latch = schedule.loops.loops[this].latches[0];
        let [exiting] = schedule.cfg.predecessors[latch][..] else { return None };
        let Terminator::Branch(_, edges) = &function.blocks[exiting].terminator else { return None };
        let staying_edge = edges.iter().position(|edge| edge.block == latch)?;

        let is_inside = |block: &Block| schedule.loops.contains(this, *block);
        let all = schedule.subtree(header).iter().copied().take_while(is_inside);
        let blocks: Vec<Block> = all.filter(|&block| block != latch).collect();
        let leaves = |&block: &Block| !schedule.cfg.successors[block].iter().all(is_inside);
        if schedule.loops.of(exiting) != Some(this) || !blocks.iter().copied().filter(leaves).eq([exiting]) {
            return None;
        }
        let defined = blocks.iter().flat_map(|&block| function.defined_in(block)).collect();
        Some(Self { function, header, blocks, exiting, staying_edge, defined })
    }

    pub fn is_single_block(&self) -> bool {
        self.exiting == self.header
    }

    pub fn condition(&self) -> Value {
        self.function.blocks[self.exiting].terminator.operands()[0]
    }

    /// What an iteration hands to the next, for each of the header's parameters.
    pub fn next_values(&self) -> &'a [Value] {
        &self.function.blocks[self.exiting].terminator.edges()[self.staying_edge].args
    }

    pub fn exit(&self) -> &'a Edge {
        &self.function.blocks[self.exiting].terminator.edges()[1 - self.staying_edge]
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.defined.contains(&value)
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

    /// The constant that a parameter of the header gains in each iteration.
    pub fn basic_step(&self, value: Value) -> Option<i64> {
        let index = self.function.blocks[self.header].params.iter().position(|&param| param == value)?;
        let (previous, step) = self.split_constant(self.next_values()[index]);
        (previous == value && step.unsigned_abs() <= LARGEST_STEP).then_some(step)
    }

    /// The same for a value that is computed from those.
    pub fn step(&self, value: Value, certainty: Certainty, depth: u32) -> Option<i64> {
        if self.is_invariant(value) {
            return Some(0);
        }
        let Some(inst) = self.function.defining_inst(value) else { return self.basic_step(value) };
        let arg = |index: usize| self.step(inst.args[index], certainty, depth.checked_sub(1)?);
        let constant = inst.args.get(1).and_then(|&operand| self.function.signed_of(operand));
        let step = match (&inst.op, constant) {
            (op, _) if extends_without_wrap(op) => arg(0),
            (Op::Cast(CastOp::SExt | CastOp::ZExt, _), _) if certainty == Certainty::Guess => arg(0),
            (Op::Cast(CastOp::Trunc, _), _) => arg(0),
            (Op::Binary(BinaryOp::Add, _), _) => arg(0)?.checked_add(arg(1)?),
            (Op::Binary(BinaryOp::Sub, _), _) => arg(0)?.checked_sub(arg(1)?),
            (Op::Binary(BinaryOp::Mul, _), Some(factor)) => arg(0)?.checked_mul(factor),
            (Op::Binary(BinaryOp::Shl, _), Some(count @ 0..32)) => arg(0)?.checked_mul(1 << count),
            (&Op::Offset { scale, .. }, _) => arg(0)?.checked_add(arg(1)?.checked_mul(scale)?),
            (op, _) if op.is_pure() => (0..inst.args.len()).all(|index| arg(index) == Some(0)).then_some(0),
            _ => None,
        };
        step.filter(|step| step.unsigned_abs() <= LARGEST_STEP)
    }

    /// For a single block: appends a copy that takes these values for its parameters. Returns the copy's terminator.
    pub fn copy(&self, out: &mut Builder, params: &[Value]) -> Terminator {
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

    pub fn count(&self) -> Option<Count> {
        use Predicate::*;
        let compare = self.function.defining_inst(self.condition())?;
        let Op::Compare(mut predicate, _) = compare.op else { return None };
        let bound_side = compare.args.iter().position(|&arg| self.is_invariant(arg))?;
        if bound_side == 0 {
            predicate = predicate.swapped()?;
        }
        if self.staying_edge == 1 {
            predicate = predicate.inverse()?;
        }
        let (counter, ahead) = self.split_constant(compare.args[1 - bound_side]);
        let step = self.basic_step(counter).filter(|&step| step != 0)?;
        let towards_bound = if step > 0 { [Ne, Ult, Ule, Slt, Sle] } else { [Ne, Ugt, Uge, Sgt, Sge] };
        let is_wide = matches!(self.function.type_of(counter).lane_bits(), 32 | 64);
        let bound = compare.args[bound_side];
        (towards_bound.contains(&predicate) && is_wide).then_some(Count { counter, step, ahead, predicate, bound })
    }
}

/// Adds to an integer, or bytes to a pointer.
pub fn advance(out: &mut Builder, value: Value, by: i64) -> Value {
    if out.type_of(value).is_int() { out.immediate(BinaryOp::Add, value, by) } else { out.offset_by(value, by) }
}

impl Count {
    /// With the counter at `value`: whether the next test passes, and how far its operand then is from the bound.
    pub fn distance(&self, out: &mut Builder, value: Value) -> (Value, Value) {
        let tested = advance(out, value, self.ahead);
        let passes = out.compare(self.predicate, tested, self.bound);
        let integer = weft_ir::Type::int(out.type_of(value).lane_bits());
        let ends = if self.step > 0 { [self.bound, tested] } else { [tested, self.bound] };
        let [high, low] = ends.map(|end| out.cast(CastOp::PtrToInt, end, integer));
        (passes, out.binary(BinaryOp::Sub, high, low))
    }
}
