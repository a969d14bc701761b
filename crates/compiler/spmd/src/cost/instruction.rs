//! What one instruction costs once it is widened, over all its parts.

use weft_ir::{BinaryOp, Block, CastOp, Function, Inst, InstData, Intrinsic, Op, Space, SubGroupOp, Value};

use super::{Model, weights::*};
use crate::{
    analysis::{Shape, is_division},
    prepare::Prepared,
    range::upper_bound,
    widen::{
        irregular_term, likely_address_stride,
        pattern::{self, AccessGroup},
        table::Table,
    },
};

/// Whether it is a vector literal, which LLVM folds.
fn is_literal(function: &Function, value: Value) -> bool {
    let blends_literals = |inst: &InstData| {
        matches!(inst.op, Op::Components(_)) && function.is_constant(inst.args[1]) && is_literal(function, inst.args[0])
    };
    function.is_constant(value) || function.defining_inst(value).is_some_and(blends_literals)
}

impl Model<'_> {
    /// An operation without effects.
    pub(super) fn arithmetic(&self, inst: &InstData) -> Timing {
        let Prepared { function, lanes, .. } = self.prepared;
        let result = inst.results[0];
        let ty = function.type_of(result);
        let widened = self.is_widened(result);
        let is_vector = widened || ty.is_vector();
        let on_floats = ty.is_float() || inst.args.first().is_some_and(|&arg| function.type_of(arg).is_float());
        let timing =
            match inst.op {
                Op::Binary(op, _) if is_division(op) && widened && ty.lane_bits() > 32 => {
                    if self.machine.mask_registers { DIVIDE_LONG_AS_DOUBLES } else { DIVIDE_LONG }
                }
                Op::Binary(op, _) if is_division(op) && function.is_constant(inst.args[1]) => DIVIDE_BY_CONSTANT,
                Op::Binary(op, _) if is_division(op) => DIVIDE,
                Op::Binary(BinaryOp::FDiv, _) | Op::Intrinsic(Intrinsic::Sqrt, _) => {
                    let bytes = if widened { ty.size() * lanes.vector() } else { ty.size() };
                    let [least, most] = DIVIDER_SHARES;
                    FLOAT_DIVIDE.times((f64::from(bytes) / DIVIDER_BYTES).clamp(least, most))
                }
                Op::Binary(BinaryOp::Mul, _) if is_vector && ty.lane_bits() == 64 => self.long_multiply(inst),
                Op::Binary(BinaryOp::Mul, _) => INTEGER_MULTIPLY,
                Op::Intrinsic(Intrinsic::SDot | Intrinsic::UDot | Intrinsic::SUDot, _) if is_vector => INTEGER_MULTIPLY,
                Op::Intrinsic(Intrinsic::SDot | Intrinsic::UDot | Intrinsic::SUDot, _) => INTEGER_MULTIPLY.times(4.0),
                Op::Intrinsic(Intrinsic::UMulHigh, _) => HIGH_MULTIPLY,
                Op::Intrinsic(Intrinsic::Rsqrt, _) => RECIPROCAL_SQUARE_ROOT,
                Op::Cast(CastOp::Bitcast | CastOp::Space | CastOp::PtrToInt | CastOp::IntToPtr, _) => FREE,
                Op::Freeze | Op::Slot(_) | Op::Offset { .. } | Op::InnerLane => FREE,
                Op::Components(_) if is_literal(function, result) => FREE,
                Op::Components(_) | Op::Shuffle(_) | Op::Extract | Op::Insert | Op::Splat => SHUFFLE,
                _ if on_floats && inst.op != Op::Select => FLOAT,
                _ => INTEGER,
            };
        let simple_operation = if is_vector || on_floats {
            let types = inst.args.iter().map(|&arg| function.type_of(arg)).chain([ty]);
            let widest = types.max_by_key(|ty| ty.size()).unwrap_or(ty);
            VECTOR_OPERATION * self.registers_per_part(widest, widened)
        } else {
            SCALAR_OPERATION
        };
        timing.times(simple_operation).times(self.parts(self.shape(result).unknown))
    }

    fn long_multiply(&self, inst: &InstData) -> Timing {
        let function = &self.prepared.function;
        let has_high_half = |&&factor: &&Value| upper_bound(function, factor) > u32::MAX.into();
        match inst.args.iter().filter(has_high_half).count() {
            0 => INTEGER_MULTIPLY.times(0.5),
            _ if self.machine.mask_registers => INTEGER_MULTIPLY,
            count => INTEGER_MULTIPLY.times(0.5).plus(count as f64 * CROSS_PRODUCT),
        }
    }

    /// An operation with effects, other than a load, a store or a call.
    pub(super) fn effect(&self, inst: &InstData) -> Timing {
        let width = f64::from(self.prepared.lanes.items());
        let is_local = || self.prepared.function.type_of(inst.args[0]).space() == Some(Space::Local);
        match inst.op {
            Op::Barrier | Op::Fence(_) if self.surroundings.several_steps => BARRIER,
            Op::Barrier | Op::Fence(_) => FREE,
            Op::AnyLane => ANY_LANE,
            Op::Callback => CALLBACK.plus(CALLBACK_LANE * width),
            Op::SubGroup(SubGroupOp::Shuffle) if self.prepared.function.is_constant(inst.args[1]) => {
                if self.is_widened(inst.results[0]) { BROADCAST_IN_SUB_GROUPS } else { EXTRACT_LANE }
            }
            Op::SubGroup(_) | Op::Clock(_) => SUB_GROUP_OPERATION,
            Op::Atomic(..) if self.shape(inst.args[0]).is_uniform() => ATOMIC.plus(COMBINING_A_LANE * width),
            Op::Atomic(..) if is_local() => LOCAL_ATOMIC.times(width),
            _ => ATOMIC.times(width),
        }
    }

    /// The load or the store that `insts` starts with, and the group of accesses that the timing covers.
    pub(super) fn access(&self, block: Block, insts: &[Inst]) -> (Timing, AccessGroup) {
        let function = &self.prepared.function;
        let lanes = self.prepared.lanes;
        let single = AccessGroup::starting(function, &insts[..1]).expect("it is a load or a store");
        let operands = function.insts[insts[0]].args.iter();
        let parts = self.parts(operands.fold(0, |bits, &operand| bits | self.shape(operand).varies()));
        let issue = if single.stores { STORE_ISSUE } else { LOAD_ISSUE };
        let mut shape = self.shape(single.base);
        if shape.is_uniform_in_part(lanes) {
            let mut timing = Timing::new(issue, SCALAR_ACCESS_LATENCY);
            timing = timing.times(self.registers_per_part(single.element, false));
            if parts > 1.0 && !self.analysis.is_convergent(block) {
                timing = timing.plus(MASKED_ADDRESS);
            }
            return (timing.times(parts), single);
        }

        let mut tests = 0.0;
        if self.is_widened(single.base)
            && let Some(stride) = likely_address_stride(function, self.analysis, lanes, single.base)
        {
            let tested = irregular_term(function, self.analysis, lanes, single.base);
            tests = STRIDE_TEST * self.parts(self.shape(tested).varies());
            shape = Shape::linear(0, lanes.vector_bits, stride as i32, 0);
        }
        if single.is_contiguous(shape, lanes) {
            let vectors = parts * self.registers_per_part(single.element, true);
            let timing = Timing::new(issue * UNALIGNED_FACTOR, VECTOR_ACCESS_LATENCY);
            return (timing.times(vectors).plus(tests), single);
        }
        if !single.is_vectorizable() {
            return (SERIAL_ACCESS.times(lanes.width().into()), single);
        }

        let mut group = AccessGroup::starting(function, insts).unwrap_or(single);
        let mut unpacking = 0.0;
        if let Some(words) = group.in_words(shape, lanes) {
            unpacking = parts * group.offsets.len() as f64 * VECTOR_OPERATION;
            group = words;
        }
        let (group, merged_bits) = group.across_parts(shape, lanes);
        let (_, operations) = pattern::choose(&group, shape, lanes, &self.machine, false);
        let table = Table::of(function, self.analysis, self.globals, &group, (lanes, &self.machine));
        let in_registers = table.map(|table| table.cost(&group, &self.machine)).filter(|&cost| cost < operations);
        if let Some(cost) = in_registers.filter(|_| !shape.is_affine(lanes)) {
            let permutations = f64::from(cost) * VECTOR_OPERATION * parts / self.parts(merged_bits);
            return (Timing::new(unpacking + permutations, TABLE_LATENCY), group);
        }
        let one_access = f64::from(operations) * ACCESS_OPERATION * self.registers_per_part(group.element, true);
        let accesses = one_access * parts / self.parts(merged_bits);
        (Timing::new(tests + unpacking + accesses, SCATTERED_ACCESS_LATENCY), group)
    }

    /// What no layout saves: the time that a step's own data takes to come from a far cache.
    pub(super) fn far_memory(&self, access: &InstData) -> f64 {
        let Prepared { function, lanes, .. } = self.prepared;
        if function.type_of(access.args[0]).space() != Some(Space::Global) {
            return 0.0;
        }
        let moved = access.results.first().or(access.args.get(1));
        let bytes =
            moved.map_or(0, |&value| function.type_of(value).size()) * (lanes.items() << lanes.component_bits());
        let slowdown = 1.0 + SLOWDOWN_PER_ROW * f64::from(self.surroundings.added_rows);
        slowdown * f64::from(bytes) / FAR_BYTES_PER_CYCLE
    }
}
