//! Sub-groups, from the GPU's subgroups. One of those may hold several, and may work on nothing but words. On a GPU
//! without any, each work-item is a sub-group.
//!
//! With sub-groups of 64 in subgroups of 128:
//!
//! ```text
//! y = shuffle x, i    =>    y = shuffle x, (or (and i, 63), (and lane, 64))
//! ```

use weft_ir::BinaryOp::*;
use weft_ir::{Constant, Op, Predicate, Query, ReduceOp, SubGroupOp, Type, Value, Values};

use super::function::{Lowerer, one};

/// The work-items that a lowered ballot has bits for: those of the subgroup's half, if it has 128.
const BALLOT_BITS: u32 = 64;

impl Lowerer<'_, '_> {
    fn sub_group_size(&self) -> u32 {
        self.context.request.sub_group_size
    }

    /// The sub-groups in one subgroup.
    fn segments(&self) -> u32 {
        self.features.sub_group_size / self.sub_group_size()
    }

    /// Which of its subgroup's sub-groups a work-item is in.
    fn segment(&mut self) -> Value {
        let lane = self.built_in(Query::SubGroupLocalId);
        self.builder.immediate(LShr, lane, self.sub_group_size().ilog2().into())
    }

    /// The lane of the sub-group's first work-item.
    fn first_lane(&mut self) -> Value {
        if self.segments() == 1 {
            return self.builder.int(Type::I32, 0);
        }
        let lane = self.built_in(Query::SubGroupLocalId);
        self.builder.immediate(And, lane, -i64::from(self.sub_group_size()))
    }

    pub(super) fn sub_group_id(&mut self) -> Value {
        match self.segments() {
            0 => self.built_in(Query::LocalId(0)),
            1 => self.built_in(Query::SubGroupId),
            segments => {
                let id = self.built_in(Query::SubGroupId);
                let first = self.builder.immediate(Mul, id, segments.into());
                let segment = self.segment();
                self.builder.binary(Add, first, segment)
            }
        }
    }

    pub(super) fn sub_group_local_id(&mut self) -> Value {
        if self.segments() == 0 {
            return self.builder.int(Type::I32, 0);
        }
        let lane = self.built_in(Query::SubGroupLocalId);
        let first = self.first_lane();
        self.builder.binary(Sub, lane, first)
    }

    pub(super) fn sub_group(&mut self, op: SubGroupOp, args: &[Value]) -> Values {
        let is_alone = self.segments() == 0;
        let Some(&first) = args.first() else {
            return if is_alone { Values::new() } else { self.builder.emit(Op::SubGroup(op), &[], &[]) };
        };
        let ty = self.source.type_of(first);
        let value = self.scalar(first);
        one(match op {
            SubGroupOp::Ballot if is_alone => self.extend(value, 1, false, 64),
            _ if is_alone => value,
            SubGroupOp::Ballot => self.ballot(value),
            SubGroupOp::Reduce(op) if ty == Type::F16 => {
                let wide = self.half_to_float(value);
                let total = self.reduce(op, wide);
                self.float_to_half(total)
            }
            SubGroupOp::Reduce(op) => self.reduce(op, value),
            _ => {
                let index = self.scalar(args[1]);
                self.shuffle(value, index)
            }
        })
    }

    fn ballot(&mut self, condition: Value) -> Value {
        let all = self.builder.value(Op::SubGroup(SubGroupOp::Ballot), &[condition], Type::I64);
        let size = self.sub_group_size();
        if self.segments() == 1 || size == BALLOT_BITS {
            return all;
        }
        let first = self.first_lane();
        let position = self.builder.immediate(And, first, (BALLOT_BITS - 1).into());
        let position = self.builder.resize(position, 64, false);
        let moved = self.builder.binary(LShr, all, position);
        self.builder.immediate(And, moved, (1 << size) - 1)
    }

    /// Whether the GPU's own operations take this type.
    fn is_exchanged_whole(&self, ty: Type) -> bool {
        self.features.sub_group_extended_types || matches!(ty, Type::I32 | Type::F32 | Type::F64)
    }

    fn shuffle(&mut self, value: Value, index: Value) -> Value {
        let within = self.builder.immediate(And, index, (self.sub_group_size() - 1).into());
        let first = self.first_lane();
        let lane = self.builder.binary(Or, within, first);
        let op = Op::SubGroup(SubGroupOp::Shuffle);
        let ty = self.builder.type_of(value);
        if self.is_exchanged_whole(ty) {
            return self.builder.value(op, &[value, lane], ty);
        }
        let words_type = Type::I32.with_lanes(ty.size().div_ceil(4));
        let mut words = self.bitcast(&[value], ty, words_type);
        words.iter_mut().for_each(|word| *word = self.builder.value(op.clone(), &[*word, lane], Type::I32));
        self.bitcast(&words, words_type, ty)[0]
    }

    fn reduce(&mut self, op: ReduceOp, value: Value) -> Value {
        match self.builder.type_of(value) {
            ty if self.is_exchanged_whole(ty) => self.reduce_whole(op, value),
            Type::I64 => self.reduce_long(op, value),
            ty => {
                let word = self.builder.resize(value, 32, matches!(op, ReduceOp::SMin | ReduceOp::SMax));
                let total = self.reduce_whole(op, word);
                self.builder.resize(total, ty.lane_bits(), false)
            }
        }
    }

    /// The whole subgroup reduces once for each of its sub-groups, to which the others add nothing.
    fn reduce_whole(&mut self, op: ReduceOp, value: Value) -> Value {
        let ty = self.builder.type_of(value);
        let reduction = Op::SubGroup(SubGroupOp::Reduce(op));
        if self.segments() == 1 {
            return self.builder.value(reduction, &[value], ty);
        }
        let identity = self.identity(op, ty);
        let own = self.segment();
        (0..self.segments()).fold(value, |result, segment| {
            let is_own = self.builder.compare_immediate(Predicate::Eq, own, segment.into());
            let offered = self.builder.select(is_own, value, identity);
            let total = self.builder.value(reduction.clone(), &[offered], ty);
            self.builder.select(is_own, total, result)
        })
    }

    fn identity(&mut self, op: ReduceOp, ty: Type) -> Value {
        let sign = 1 << (ty.lane_bits() - 1);
        let bits = match op {
            ReduceOp::Add | ReduceOp::Or | ReduceOp::Xor | ReduceOp::UMax => 0,
            ReduceOp::Mul => 1,
            ReduceOp::And | ReduceOp::UMin => u128::MAX,
            ReduceOp::SMin => sign - 1,
            // For floats that is -0.
            ReduceOp::SMax | ReduceOp::FAdd => sign,
            ReduceOp::FMul => return self.float_constant(ty, 1.0),
            ReduceOp::FMin => return self.float_constant(ty, f64::INFINITY),
            ReduceOp::FMax => return self.float_constant(ty, f64::NEG_INFINITY),
        };
        self.builder.function.constant(ty, Constant::Bits(bits))
    }

    /// Of 64 bits, by reductions of words.
    fn reduce_long(&mut self, op: ReduceOp, value: Value) -> Value {
        let words = self.regroup(&[value], 64, 32);
        let totals = match op {
            ReduceOp::Add => return self.sum_long(value),
            ReduceOp::Mul => return self.product_long(value),
            ReduceOp::And | ReduceOp::Or | ReduceOp::Xor => [0, 1].map(|at| self.reduce_whole(op, words[at])),
            _ => {
                // The low words decide among those whose high word wins.
                let of_low =
                    if matches!(op, ReduceOp::SMin | ReduceOp::UMin) { ReduceOp::UMin } else { ReduceOp::UMax };
                let high = self.reduce_whole(op, words[1]);
                let competes = self.builder.compare(Predicate::Eq, words[1], high);
                let identity = self.identity(of_low, Type::I32);
                let low = self.builder.select(competes, words[0], identity);
                [self.reduce_whole(of_low, low), high]
            }
        };
        self.regroup(&totals, 32, 64)[0]
    }

    /// In pieces whose sums fit a word.
    fn sum_long(&mut self, value: Value) -> Value {
        const PIECE_BITS: i64 = 22;
        let zero = self.builder.int(Type::I64, 0);
        (0..3).map(|piece| piece * PIECE_BITS).fold(zero, |sum, position| {
            let moved = self.builder.immediate(LShr, value, position);
            let word = self.builder.resize(moved, 32, false);
            let piece = self.builder.immediate(And, word, (1 << PIECE_BITS) - 1);
            let total = self.reduce_whole(ReduceOp::Add, piece);
            let wide = self.builder.resize(total, 64, false);
            let placed = self.builder.immediate(Shl, wide, position);
            self.builder.binary(Add, sum, placed)
        })
    }

    /// Each work-item multiplies the values of all that are active.
    fn product_long(&mut self, value: Value) -> Value {
        let always = self.builder.int(Type::BOOL, 1);
        let active = self.ballot(always);
        let one = self.builder.int(Type::I64, 1);
        (0..self.sub_group_size()).fold(one, |product, index| {
            let bit = self.builder.immediate(LShr, active, index.into());
            let is_active = self.narrow(bit, 1);
            let index = self.builder.int(Type::I32, index.into());
            let other = self.shuffle(value, index);
            let factor = self.builder.select(is_active, other, one);
            self.builder.binary(Mul, product, factor)
        })
    }
}
