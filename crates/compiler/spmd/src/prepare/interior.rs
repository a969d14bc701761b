//! Gives the tiles inside a launch a copy of the kernel without its tests for the borders.
//!
//! Clamped and wrapped coordinates, and comparisons of a global id with a bound, all come out the same way away from
//! the borders. Together they bound the ids on each side, so one scalar test chooses the copy for a whole tile.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use weft_ir::{
    BinaryOp, Block, Builder, CastOp, Function, InstData, Intrinsic, Op, Predicate, Terminator, Type, Value, ValueDef,
    Values, cfg::Cfg,
};
use weft_optimizations::Optimization;

use super::ids::Input;
use crate::{
    analysis::{EXTEND_WITHOUT_WRAP, divides},
    rewrite::instructions,
};

/// A constant bound on an id up to this is taken for the border at 0, and any other bound for the far one.
const NEAR_BORDER: i64 = 16;
const LARGEST_KERNEL: usize = 4000;
const LARGEST_SHIFT: i64 = 1 << 22;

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
    /// The least and the greatest id of the interior, in each dimension, as values in the entry block.
    limits: [[Vec<Value>; 2]; 3],
    /// The dimensions and periods of the coordinates that are seen to wrap around.
    periods: FxHashSet<(usize, i64)>,
}

/// The positions among `inputs` must be the global ids, in 32 bits. The copy for the borders is marked cold.
pub fn split(mut source: Function, inputs: &mut Vec<Input>, tile: [u32; 3]) -> Function {
    if instructions(&source).count() > LARGEST_KERNEL {
        return source;
    }
    // The entry block is left for the test alone.
    let start = source.add_block();
    let entry = &mut source.blocks[Function::ENTRY];
    let (insts, terminator) = (std::mem::take(&mut entry.insts), std::mem::take(&mut entry.terminator));
    entry.terminator = Terminator::Jump(weft_ir::Edge::to(start));
    (source.blocks[start].insts, source.blocks[start].terminator) = (insts, terminator);
    let position = |dimension| inputs.iter().position(|&input| input == Input::Position(dimension));
    let ids = [0, 1, 2].map(|dimension| position(dimension).map(|index| source.params()[index]));
    let mut this = Splitter {
        source: &source,
        out: Builder::new(source.clone()),
        copies: SecondaryMap::new(),
        coordinates: SecondaryMap::new(),
        ids,
        limits: Default::default(),
        periods: FxHashSet::default(),
    };
    for (dimension, id) in ids.into_iter().enumerate() {
        id.inspect(|&id| this.coordinates[id] = Some(Coordinate { dimension, shift: 0 }));
    }
    let order = Cfg::new(&source).order;
    let interior = this.copy(&order[1..]);
    let Splitter { mut out, limits, .. } = this;
    if limits.iter().flatten().all(Vec::is_empty) || !Optimization::InteriorTiles.fires() {
        return source;
    }
    out.block = Function::ENTRY;
    let mut inside = out.int(Type::BOOL, 1);
    for (dimension, [lows, highs]) in
        limits.iter().enumerate().filter(|(_, sides)| sides.iter().any(|it| !it.is_empty()))
    {
        inputs.push(Input::Origin(dimension));
        let first = out.function.add_param(Function::ENTRY, Type::I32);
        let first = out.resize(first, 64, false);
        let last = out.immediate(BinaryOp::Add, first, (tile[dimension] - 1).into());
        for (bounds, tightest, predicate, id) in
            [(lows, Intrinsic::SMax, Predicate::Sge, first), (highs, Intrinsic::SMin, Predicate::Sle, last)]
        {
            if let Some(bound) = bounds.iter().copied().reduce(|a, b| out.intrinsic(tightest, &[a, b])) {
                let holds = out.compare(predicate, id, bound);
                inside = out.binary(BinaryOp::And, inside, holds);
            }
        }
    }
    let inside = out.freeze(inside);
    out.branch(inside, interior, start);
    order[1..].iter().for_each(|&block| out.function.blocks[block].cold = true);
    out.function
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
            for inst in self.source.blocks[block].insts.iter().map(|&inst| &self.source.insts[inst]) {
                self.out.location = inst.location;
                let results = self.assume(inst).map_or_else(|| self.repeat(inst), |value| Values::from_elem(value, 1));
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
            self.out.terminate(terminator);
        }
        blocks[order[0]]
    }

    fn repeat(&mut self, inst: &InstData) -> Values {
        let args: Values = inst.args.iter().map(|&arg| self.copies[arg].unwrap_or(arg)).collect();
        let types: Vec<Type> = inst.results.iter().map(|&result| self.source.type_of(result)).collect();
        let folded = match inst.op {
            Op::Select => self.out.select(args[0], args[1], args[2]),
            Op::Freeze => self.out.freeze(args[0]),
            Op::Binary(op, flags) => self.out.binary_with(op, flags, args[0], args[1]),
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
        let (at, result) = (self.coordinates[inst.args[side]]?, *inst.results.first()?);
        let (ty, other) = (self.source.type_of(result), inst.args.get(side ^ 1).copied());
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
                self.limit(at, bound, 0, matches!(limit, Intrinsic::SMin | Intrinsic::UMin));
                self.limit_to_positive(at, !signed);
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
        let id = if ty == Type::I32 { id } else { self.out.value(EXTEND_WITHOUT_WRAP, &[id], ty) };
        Some(self.out.immediate(BinaryOp::Add, id, shift))
    }

    /// A neighbour's coordinate that wraps around does not, in the interior. An id by itself is more often being split
    /// into a row and a column.
    fn assume_period(&mut self, at: Coordinate, period: i64) -> Option<i64> {
        if !(4 * NEAR_BORDER..LARGEST_SHIFT).contains(&period) {
            return None;
        }
        let shift = (at.shift + period / 2).rem_euclid(period) - period / 2;
        if shift.abs() > NEAR_BORDER || shift == 0 && !self.periods.contains(&(at.dimension, period)) {
            return None;
        }
        self.periods.insert((at.dimension, period));
        let (within, end) = (Coordinate { shift, ..at }, self.out.int(Type::I64, period));
        self.limit(within, end, -1, true);
        self.limit_to_positive(within, true);
        self.limit_to_positive(at, true);
        Some(shift)
    }

    fn assume_comparison(&mut self, predicate: Predicate, at: Coordinate, other: Value, side: usize) -> Option<Value> {
        use Predicate::*;
        let signed = !matches!(predicate, Ult | Ule | Ugt | Uge);
        let bound = self.bound(other, signed)?;
        let below = self.out.function.signed_of(bound).is_none_or(|bound| bound.saturating_sub(at.shift) > NEAR_BORDER);
        let less = matches!(predicate, Ult | Ule | Slt | Sle) == (side == 0);
        let (holds, when_equal) = match predicate {
            Eq | Ne => (predicate == Ne, predicate == Eq),
            _ => (less == below, matches!(predicate, Ule | Sle | Uge | Sge)),
        };
        // The bound itself is inside if it gives the same answer.
        let margin = i64::from(holds != when_equal);
        self.limit(at, bound, if below { -margin } else { margin }, below);
        self.limit_to_positive(at, !signed);
        Some(self.out.int(Type::BOOL, holds.into()))
    }

    fn limit_to_positive(&mut self, at: Coordinate, wanted: bool) {
        if wanted && at.shift < 0 {
            let zero = self.out.int(Type::I64, 0);
            self.limit(at, zero, 0, false);
        }
    }

    /// Keeps a coordinate at most, or at least, at `bound + margin`.
    fn limit(&mut self, at: Coordinate, bound: Value, margin: i64, at_most: bool) {
        let limit = self.in_entry(|this| this.out.immediate(BinaryOp::Add, bound, margin - at.shift));
        self.limits[at.dimension][usize::from(at_most)].push(limit);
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
            let value = this.hoist(value, 4)?;
            if this.out.type_of(value) == Type::I32 {
                return Some(this.out.resize(value, 64, signed));
            }
            if this.out.function.signed_of(value).is_some_and(|constant| (0..1 << 40).contains(&constant)) {
                return Some(value);
            }
            let [least, most] = [-1 << 40, 1 << 40].map(|end| this.out.int(Type::I64, end));
            let capped = this.out.intrinsic(if signed { Intrinsic::SMin } else { Intrinsic::UMin }, &[value, most]);
            Some(this.out.intrinsic(Intrinsic::SMax, &[capped, least]))
        })
    }

    fn hoist(&mut self, value: Value, depth: u32) -> Option<Value> {
        match *self.source.def(value) {
            ValueDef::Constant(_) => Some(value),
            ValueDef::Parameter(block) => {
                (block == Function::ENTRY && !self.ids.contains(&Some(value))).then_some(value)
            }
            ValueDef::Result(inst) => {
                let inst = &self.source.insts[inst];
                let traps = matches!(inst.op, Op::Binary(op, _) if divides(op));
                let depth =
                    depth.checked_sub(1).filter(|_| inst.op.is_pure() && !traps && !matches!(inst.op, Op::Slot(_)))?;
                let args = inst.args.iter().map(|&arg| self.hoist(arg, depth)).collect::<Option<Values>>()?;
                let hoisted = self.out.value(inst.op.clone(), &args, self.source.type_of(value));
                Some(self.out.freeze(hoisted))
            }
        }
    }
}
