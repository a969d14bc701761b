//! Atomic operations. A group runs on one thread, so those on its local memory need no lock.
//!
//! Those on one address are combined across the lanes first, by a prefix scan:
//!
//! ```text
//! old = atomic add p, x    =>    first = atomic add p, (sum of the active lanes' x)
//!                                old = first + (sum of x in the active lanes before this one)
//! ```

use weft_ir::{AtomicOp, BinaryOp, Builder, InstData, Op, Ordering, Predicate, ReduceOp, Space, Type, Value, Values};
use weft_optimizations::Optimization;

use super::{Parts, Widener};
use crate::reduction::{combine, identity};

/// The reduction that an operation applies. A subtraction reduces its operands by adding them.
fn reduction(op: AtomicOp) -> Option<ReduceOp> {
    Some(match op {
        AtomicOp::Add | AtomicOp::Sub => ReduceOp::Add,
        AtomicOp::FAdd | AtomicOp::FSub => ReduceOp::FAdd,
        AtomicOp::And => ReduceOp::And,
        AtomicOp::Or => ReduceOp::Or,
        AtomicOp::Xor => ReduceOp::Xor,
        AtomicOp::SMin => ReduceOp::SMin,
        AtomicOp::SMax => ReduceOp::SMax,
        AtomicOp::UMin => ReduceOp::UMin,
        AtomicOp::UMax => ReduceOp::UMax,
        AtomicOp::FMin => ReduceOp::FMin,
        AtomicOp::FMax => ReduceOp::FMax,
        AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange | AtomicOp::CompareExchange => return None,
    })
}

/// What an operation leaves in place of `old`.
fn apply(out: &mut Builder, op: AtomicOp, old: Value, operand: Value) -> Value {
    match (op, reduction(op)) {
        (AtomicOp::Sub, _) => out.binary(BinaryOp::Sub, old, operand),
        (AtomicOp::FSub, _) => out.binary(BinaryOp::FSub, old, operand),
        (_, Some(reduction)) => combine(out, reduction, old, operand),
        (_, None) => operand,
    }
}

/// Builds the operation for one work-item.
fn perform(out: &mut Builder, op: AtomicOp, ordering: Ordering, args: &[Value], types: &[Type]) -> Values {
    let is_thread_local = matches!(out.type_of(args[0]).space(), Some(Space::Local | Space::Private));
    if !is_thread_local || !Optimization::PlainLocalAtomics.fires() {
        return out.emit(Op::Atomic(op, ordering), args, types);
    }
    let mut results = Values::from_iter(types.first().map(|&ty| out.load(ty, args[0], ty.size())));
    let new = match op {
        AtomicOp::Load => return results,
        AtomicOp::Store => args[1],
        AtomicOp::CompareExchange => {
            results.push(out.compare(Predicate::Eq, results[0], args[1]));
            out.select(results[1], args[2], results[0])
        }
        _ => apply(out, op, results[0], args[1]),
    };
    out.store(args[0], new, out.type_of(new).size());
    results
}

impl Widener<'_> {
    pub fn atomic(&mut self, inst: &InstData) {
        let Op::Atomic(op, ordering) = inst.op else { return };
        let types = self.result_types(inst);
        let one_address = self.lanes.vector() > 1 && self.shape(inst.args[0]).is_uniform() && !self.is_done_once(inst);
        // Floating-point sums round at each step, so they go lane by lane.
        if let Some(reduction) = reduction(op).filter(|_| one_address && types[0].is_int())
            && Optimization::CombineAtomics.fires()
        {
            let (before, total) = self.scan(reduction, inst.args[1]);
            let address = self.scalar(inst.args[0], 0);
            let old = perform(&mut self.out, op, ordering, &[address, total], &types)[0];
            let old = self.out.splat(old, self.lanes.vector());
            self.values[inst.results[0]] = before.iter().map(|&part| apply(&mut self.out, op, old, part)).collect();
        } else if op == AtomicOp::Load && self.is_uniform_in_part(inst.args[0]) {
            self.atomic_loads(inst);
        } else {
            let body = |out: &mut Builder, args: &[Value]| perform(out, op, ordering, args, &types);
            self.each_lane_with(inst, "an atomic operation is done for each work-item in turn", body);
        }
    }

    fn atomic_loads(&mut self, inst: &InstData) {
        let result = inst.results[0];
        let bits = self.shape(inst.results[0]).unknown;
        let parts = self.lanes.distinct_parts(bits);
        let load = |part: u32| {
            let mask = self.mask_for(part, bits);
            let address = self.scalar(inst.args[0], part);
            let any = self.any(&[mask]);
            let address = self.or_sink(any, address);
            self.out.value(inst.op.clone(), &[address], self.source.type_of(result))
        };
        self.values[result] = parts.map(load).collect();
    }

    /// An exclusive scan: for each lane, the combined value of the active lanes before it; and that of all of them.
    fn scan(&mut self, op: ReduceOp, value: Value) -> (Parts, Value) {
        let ty = self.source.type_of(value);
        let lanes = self.lanes.vector() as i32;
        let neutral = identity(&mut self.out, op, ty.with_lanes(lanes as u32));
        let mut total = identity(&mut self.out, op, ty);
        let mut before = Parts::new();
        for part in 0..self.lanes.parts() {
            let vector = self.vector(value, part);
            let out = &mut self.out;
            let active = out.select(self.mask[part as usize], vector, neutral);
            let shift = |out: &mut Builder, vector, by: i32| out.shuffle(neutral, vector, lanes - by..2 * lanes - by);
            let mut sums = shift(out, active, 1);
            for step in 0..self.lanes.vector_bits {
                let shifted = shift(out, sums, 1 << step);
                sums = combine(out, op, sums, shifted);
            }
            let earlier = out.splat(total, lanes as u32);
            before.push(combine(out, op, earlier, sums));
            let own = out.value(Op::Reduce(op), &[active], ty);
            total = combine(out, op, total, own);
        }
        (before, total)
    }
}
