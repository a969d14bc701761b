//! Gives the tiles inside a launch a copy of the kernel without its tests for the borders.
//!
//! Clamped and wrapped coordinates, and comparisons of a global id with a bound, all come out the same way away from
//! the borders. Together they bound the ids on each side, so one scalar test chooses the copy for a whole tile.
//!
//! This is index-set splitting, of the loops over the ids.
//!
//! ```text
//! x = max(id - 1, 0)                   if (first id of the tile >= 1 && last id <= n - 1)
//! if (id < n) out[id] = in[x]    =>        out[id] = in[id - 1]
//!                                      else
//!                                          the kernel as it was
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use weft_ir::{
    BinaryOp, Block, Builder, CastOp, Edge, Function, InstData, Intrinsic, Location, Op, Predicate, Terminator, Type,
    Value, ValueDef, Values, cfg::Cfg,
};
use weft_optimizations::Optimization;

use super::ids::Input;
use crate::{
    analysis::{EXTEND_ID, is_division},
    rewrite::instructions,
};

/// A constant bound on an id up to this is taken for the border at 0, and any other bound for the far one.
const NEAR_BORDER: i64 = 16;
/// In instructions. A larger one is not worth compiling twice.
const LARGEST_KERNEL: usize = 4000;
/// An id plus this much stays within the margin that [`weft_abi::SMALL_LIMIT`] leaves.
const LARGEST_SHIFT: i64 = 1 << 22;
/// Bounds are clamped to this, which is beyond every id and far from overflow.
const LARGEST_BOUND: i64 = 1 << 40;
/// How many operations deep a bound may be computed from the arguments.
const BOUND_DEPTH: u32 = 4;

/// Which way a limit holds an id.
#[derive(Clone, Copy)]
enum Side {
    AtLeast,
    AtMost,
}

/// The id in a dimension, plus a constant.
#[derive(Clone, Copy)]
struct Coordinate {
    dimension: usize,
    shift: i64,
}

struct Splitter<'a> {
    source: &'a Function,
    out: Builder,
    copies: SecondaryMap<Value, Option<Value>>,
    coordinates: SecondaryMap<Value, Option<Coordinate>>,
    ids: [Option<Value>; 3],
    /// What the ids of the interior must keep to, by dimension and [`Side`], as values in the entry block.
    limits: [[Vec<Value>; 2]; 3],
    /// The dimensions and periods of the coordinates that are seen to wrap around.
    periods: FxHashSet<(usize, i64)>,
}

/// The positions among `inputs` must be the global ids, in 32 bits. The copy for the borders is marked cold.
pub fn split(kernel: &mut Function, inputs: &mut Vec<Input>, tile: [u32; 3]) {
    if instructions(kernel).count() > LARGEST_KERNEL {
        return;
    }
    let border = empty_entry(kernel);
    let position = |dimension| inputs.iter().position(|&input| input == Input::Position(dimension));
    let ids = [0, 1, 2].map(|dimension| position(dimension).map(|index| kernel.params()[index]));
    let mut splitter = Splitter {
        source: kernel,
        out: Builder::new(kernel.clone()),
        copies: SecondaryMap::new(),
        coordinates: SecondaryMap::new(),
        ids,
        limits: Default::default(),
        periods: FxHashSet::default(),
    };
    for (dimension, id) in ids.into_iter().enumerate() {
        if let Some(id) = id {
            splitter.coordinates[id] = Some(Coordinate { dimension, shift: 0 });
        }
    }
    let body = &Cfg::new(kernel).order[1..];
    let interior = splitter.copy(body);
    let Splitter { mut out, limits, .. } = splitter;
    if limits.iter().flatten().all(Vec::is_empty) || !Optimization::InteriorTiles.fires() {
        return;
    }
    out.block = Function::ENTRY;
    out.location = Location::default();
    let is_inside = test_tile(&mut out, &limits, inputs, tile);
    out.branch(is_inside, interior, border);
    body.iter().for_each(|&block| out.function.blocks[block].cold = true);
    *kernel = out.function;
}

/// Moves the entry block's code to a new block, which it returns. That leaves the entry for the test alone.
fn empty_entry(function: &mut Function) -> Block {
    let start = function.add_block();
    let entry = &mut function.blocks[Function::ENTRY];
    let insts = std::mem::take(&mut entry.insts);
    let terminator = std::mem::replace(&mut entry.terminator, Terminator::Jump(Edge::to(start)));
    let location = std::mem::take(&mut entry.terminator_location);
    function.blocks[start].insts = insts;
    function.blocks[start].terminator = terminator;
    function.blocks[start].terminator_location = location;
    start
}

/// Whether all the ids of the tile keep to the limits.
fn test_tile(out: &mut Builder, limits: &[[Vec<Value>; 2]; 3], inputs: &mut Vec<Input>, tile: [u32; 3]) -> Value {
    let mut is_inside = out.int(Type::BOOL, 1);
    for (dimension, [lows, highs]) in limits.iter().enumerate() {
        if lows.is_empty() && highs.is_empty() {
            continue;
        }
        inputs.push(Input::Origin(dimension));
        let first = out.function.add_param(Function::ENTRY, Type::I32);
        let first = out.resize(first, 64, false);
        let last = out.immediate(BinaryOp::Add, first, (tile[dimension] - 1).into());
        let mut require = |id, predicate, tightest, bounds: &[Value]| {
            let Some(bound) = bounds.iter().copied().reduce(|a, b| out.intrinsic(tightest, &[a, b])) else { return };
            let holds = out.compare(predicate, id, bound);
            is_inside = out.binary(BinaryOp::And, is_inside, holds);
        };
        require(first, Predicate::Sge, Intrinsic::SMax, lows);
        require(last, Predicate::Sle, Intrinsic::SMin, highs);
    }
    out.freeze(is_inside)
}

impl Splitter<'_> {
    /// Returns the copy of the first block.
    fn copy(&mut self, order: &[Block]) -> Block {
        let mut blocks = SecondaryMap::<Block, Block>::with_default(Function::ENTRY);
        for &block in order {
            blocks[block] = self.out.function.add_block();
            self.out.function.blocks[blocks[block]].cold = self.source.blocks[block].cold;
            for &param in &self.source.blocks[block].params {
                self.copies[param] = Some(self.out.function.add_param(blocks[block], self.source.type_of(param)));
            }
        }
        // What only the borders reach must set no limits.
        let mut reached: FxHashSet<Block> = order[..1].iter().map(|&block| blocks[block]).collect();
        for &block in order {
            if !reached.contains(&blocks[block]) {
                continue;
            }
            self.out.block = blocks[block];
            for inst in self.source.insts_in(block) {
                self.out.location = inst.location;
                let results = match self.assume(inst) {
                    Some(value) => Values::from_elem(value, 1),
                    None => self.copy_folding(inst),
                };
                inst.results.iter().zip(results).for_each(|(&result, copy)| self.copies[result] = Some(copy));
            }
            let mut terminator = self.source.blocks[block].terminator.clone();
            terminator.map_uses(|value| self.copies[value].unwrap_or(value));
            terminator.edges_mut().iter_mut().for_each(|edge| edge.block = blocks[edge.block]);
            if let Terminator::Branch(condition, edges) = &terminator
                && let Some(holds) = self.out.function.bits_of(*condition)
            {
                terminator = Terminator::Jump(edges[usize::from(holds == 0)].clone());
            }
            reached.extend(terminator.edges().iter().map(|edge| edge.block));
            self.out.location = self.source.blocks[block].terminator_location;
            self.out.terminate(terminator);
        }
        blocks[order[0]]
    }

    fn copy_folding(&mut self, inst: &InstData) -> Values {
        let args: Values = inst.args.iter().map(|&arg| self.copies[arg].unwrap_or(arg)).collect();
        let types = self.source.types_of(&inst.results);
        let folded = match inst.op {
            Op::Select => self.out.select(args[0], args[1], args[2]),
            Op::Freeze => self.out.freeze(args[0]),
            Op::Binary(op, flags) => self.out.binary_with_flags(op, flags, args[0], args[1]),
            Op::Cast(op @ (CastOp::ZExt | CastOp::SExt), _) if self.out.function.is_constant(args[0]) => {
                self.out.cast(op, args[0], types[0])
            }
            _ => return self.out.emit(inst.op.clone(), &args, &types),
        };
        Values::from_elem(folded, 1)
    }

    /// The result of an instruction in the interior, if it is one of those that the borders change.
    fn assume(&mut self, inst: &InstData) -> Option<Value> {
        let side = inst.args.iter().position(|&arg| self.coordinates[arg].is_some())?;
        let at = self.coordinates[inst.args[side]]?;
        let result = *inst.results.first()?;
        let ty = self.source.type_of(result);
        let other = inst.args.get(side ^ 1).copied();
        let constant = other.and_then(|other| self.source.signed_of(other));
        let shift = match (&inst.op, constant) {
            (&Op::Compare(predicate, _), _) => return self.assume_comparison(predicate, at, other?, side),
            (Op::Binary(BinaryOp::Add, _), Some(by)) => at.shift.checked_add(by)?,
            (Op::Cast(CastOp::SExt | CastOp::Trunc, _) | Op::Freeze, _) if ty == Type::I32 || ty == Type::I64 => {
                at.shift
            }
            (Op::Cast(CastOp::ZExt, _), _) if at.shift >= 0 && ty == Type::I64 => at.shift,
            (&Op::Intrinsic(limit @ (Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax), _), _) => {
                let signed = matches!(limit, Intrinsic::SMin | Intrinsic::SMax);
                let bound = self.bound(other?, signed)?;
                let is_minimum = matches!(limit, Intrinsic::SMin | Intrinsic::UMin);
                self.limit(at, if is_minimum { Side::AtMost } else { Side::AtLeast }, bound, 0);
                if !signed {
                    self.limit_to_non_negative(at);
                }
                at.shift
            }
            (Op::Binary(BinaryOp::SRem | BinaryOp::URem, _), Some(period)) if side == 0 => {
                self.assume_period(at, period)?
            }
            (Op::Binary(BinaryOp::And, _), Some(mask @ 0..LARGEST_SHIFT)) if (mask + 1).count_ones() == 1 => {
                self.assume_period(at, mask + 1)?
            }
            _ => return None,
        };
        if shift.unsigned_abs() > LARGEST_SHIFT as u64 {
            return None;
        }
        self.coordinates[result] = Some(Coordinate { shift, ..at });
        let id = self.ids[at.dimension]?;
        let id = if ty == Type::I32 { id } else { self.out.value(EXTEND_ID, &[id], ty) };
        Some(self.out.immediate(BinaryOp::Add, id, shift))
    }

    /// A neighbour's coordinate that wraps around does not, in the interior. An id by itself is more often being split
    /// into a row and a column.
    fn assume_period(&mut self, at: Coordinate, period: i64) -> Option<i64> {
        if !(4 * NEAR_BORDER..LARGEST_SHIFT).contains(&period) {
            return None;
        }
        // The shift nearest to 0 that is the same modulo the period.
        let shift = (at.shift + period / 2).rem_euclid(period) - period / 2;
        if shift.abs() > NEAR_BORDER || shift == 0 && !self.periods.contains(&(at.dimension, period)) {
            return None;
        }
        self.periods.insert((at.dimension, period));
        let within = Coordinate { shift, ..at };
        let end = self.out.int(Type::I64, period);
        self.limit(within, Side::AtMost, end, -1);
        self.limit_to_non_negative(within);
        self.limit_to_non_negative(at);
        Some(shift)
    }

    /// `side` is the coordinate's position among the comparison's arguments.
    fn assume_comparison(&mut self, predicate: Predicate, at: Coordinate, other: Value, side: usize) -> Option<Value> {
        use Predicate::*;
        let predicate = if side == 0 { predicate } else { predicate.swapped()? };
        let signed = !matches!(predicate, Ult | Ule | Ugt | Uge);
        let bound = self.bound(other, signed)?;
        let constant = self.out.function.signed_of(bound);
        let is_far_border = constant.is_none_or(|bound| bound.saturating_sub(at.shift) > NEAR_BORDER);
        let holds_inside = match predicate {
            Eq | Ne => predicate == Ne,
            _ => matches!(predicate, Ult | Ule | Slt | Sle) == is_far_border,
        };
        // The bound itself is inside if it gives the same answer.
        let holds_at_bound = matches!(predicate, Eq | Ule | Sle | Uge | Sge);
        let margin = i64::from(holds_inside != holds_at_bound);
        if is_far_border {
            self.limit(at, Side::AtMost, bound, -margin);
        } else {
            self.limit(at, Side::AtLeast, bound, margin);
        }
        if !signed {
            self.limit_to_non_negative(at);
        }
        Some(self.out.int(Type::BOOL, holds_inside.into()))
    }

    fn limit_to_non_negative(&mut self, at: Coordinate) {
        if at.shift < 0 {
            let zero = self.out.int(Type::I64, 0);
            self.limit(at, Side::AtLeast, zero, 0);
        }
    }

    /// Keeps a coordinate at most, or at least, at `bound + margin`.
    fn limit(&mut self, at: Coordinate, side: Side, bound: Value, margin: i64) {
        let limit = self.in_entry(|this| this.out.immediate(BinaryOp::Add, bound, margin - at.shift));
        self.limits[at.dimension][side as usize].push(limit);
    }

    fn in_entry<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let block = std::mem::replace(&mut self.out.block, Function::ENTRY);
        let built = build(self);
        self.out.block = block;
        built
    }

    /// A value that is the same in all work-items, as an `i64` in the entry block that is far from overflow.
    fn bound(&mut self, value: Value, signed: bool) -> Option<Value> {
        self.in_entry(|this| {
            let value = this.hoist(value, BOUND_DEPTH)?;
            if this.out.type_of(value) == Type::I32 {
                return Some(this.out.resize(value, 64, signed));
            }
            if this.out.function.signed_of(value).is_some_and(|constant| (0..LARGEST_BOUND).contains(&constant)) {
                return Some(value);
            }
            let [least, most] = [-LARGEST_BOUND, LARGEST_BOUND].map(|end| this.out.int(Type::I64, end));
            let capped = this.out.intrinsic(if signed { Intrinsic::SMin } else { Intrinsic::UMin }, &[value, most]);
            Some(this.out.intrinsic(Intrinsic::SMax, &[capped, least]))
        })
    }

    /// Computes a value again in the current block, if it follows from constants and uniform arguments alone.
    fn hoist(&mut self, value: Value, depth: u32) -> Option<Value> {
        match *self.source.def(value) {
            ValueDef::Constant(_) => Some(value),
            ValueDef::Parameter(block) => {
                (block == Function::ENTRY && !self.ids.contains(&Some(value))).then_some(value)
            }
            ValueDef::Result(inst) => {
                let inst = &self.source.insts[inst];
                let traps = matches!(inst.op, Op::Binary(op, _) if is_division(op));
                if depth == 0 || !inst.op.is_pure() || traps || matches!(inst.op, Op::Slot(_)) {
                    return None;
                }
                let args = inst.args.iter().map(|&arg| self.hoist(arg, depth - 1)).collect::<Option<Values>>()?;
                let hoisted = self.out.value(inst.op.clone(), &args, self.source.type_of(value));
                Some(self.out.freeze(hoisted))
            }
        }
    }
}
