//! What checked code asks of the lanes together: whether any fails a test, and calls of the driver.
//!
//! ```text
//! any_lane (uge id, n)            =>    (first_id >= n or first_id + 15 >= n) and any(mask & ids >= n)
//! callback c, context, site, x    =>    if any(mask & c): rows[0] = xs; context.callback(site, mask & c, rows)
//! ```

use weft_abi::check::{LANES, Rows};
use weft_ir::{BinaryOp, CastOp, InstData, Op, Predicate, Type, Value};

use super::{Parts, Widener};

/// How deep a condition is searched for comparisons. Runs of accesses join theirs in a chain.
const DEPTH: u32 = 128;
const WORD: u32 = size_of::<u64>() as u32;

/// What is known of a condition before any vector is compared.
#[derive(Clone, Copy)]
struct Estimate {
    /// True if the condition holds in some active lane, and perhaps otherwise.
    may_hold: Value,
    is_exact: bool,
}

impl Widener<'_> {
    pub fn any_lane(&mut self, inst: &InstData) {
        let condition = inst.args[0];
        let estimate = self.estimate(condition, DEPTH);
        let mut holds = estimate.may_hold;
        if !estimate.is_exact {
            let cannot_hold = self.out.not(estimate.may_hold);
            let never = self.out.int(Type::BOOL, 0);
            holds = self.if_likely(cannot_hold, |_| vec![never], |this| vec![this.holds_anywhere(condition)])[0];
        }
        self.values[inst.results[0]] = Parts::from_elem(holds, 1);
    }

    /// The active lanes in which a condition holds.
    fn lanes_where(&mut self, condition: Value) -> Parts {
        let parts = 0..self.lanes.parts();
        let restrict = |part| {
            let holds = self.vector(condition, part);
            self.restrict(part, holds)
        };
        parts.map(restrict).collect()
    }

    fn holds_anywhere(&mut self, condition: Value) -> Value {
        let lanes = self.lanes_where(condition);
        self.any(&lanes)
    }

    fn estimate(&mut self, condition: Value, depth: u32) -> Estimate {
        let shape = self.shape(condition);
        if shape.is_uniform() {
            let holds = self.scalar(condition, 0);
            return Estimate { may_hold: self.out.freeze(holds), is_exact: true };
        }
        let source = self.source;
        let estimate = source.defining_inst(condition).filter(|_| depth > 0).and_then(|inst| match inst.op {
            Op::Binary(BinaryOp::Or, _) => Some(self.estimate_either(inst.args[0], inst.args[1], depth - 1)),
            Op::Compare(predicate, _) => (self.estimate_order(predicate, inst.args[0], inst.args[1]))
                .or_else(|| self.estimate_order(predicate.swapped()?, inst.args[1], inst.args[0])),
            _ => None,
        });
        estimate.unwrap_or_else(|| Estimate { may_hold: self.holds_anywhere(condition), is_exact: true })
    }

    fn estimate_either(&mut self, first: Value, second: Value, depth: u32) -> Estimate {
        let first = self.estimate(first, depth);
        let second = self.estimate(second, depth);
        let may_hold = self.out.binary(BinaryOp::Or, first.may_hold, second.may_hold);
        Estimate { may_hold, is_exact: first.is_exact && second.is_exact }
    }

    /// A value with strides lies between those of two lanes, unless it wraps. So only those are compared with the bound.
    fn estimate_order(&mut self, predicate: Predicate, value: Value, bound: Value) -> Option<Estimate> {
        use Predicate::*;
        let (wraps, wants_large) = match predicate {
            Ult | Ule => (Ugt, false),
            Ugt | Uge => (Ugt, true),
            Slt | Sle => (Sgt, false),
            Sgt | Sge => (Sgt, true),
            _ => return None,
        };
        let ty = self.source.type_of(value);
        let shape = self.shape(value);
        let fits = ty.is_int() && ty.lane_bits() <= 64 && shape.spread() >> (ty.lane_bits() - 1) == 0;
        if !fits || !self.is_affine(shape) || !self.shape(bound).is_uniform() {
            return None;
        }
        let strides = (0..self.lanes.bits()).map(|bit| shape.displacement(1 << bit));
        let lowest: i64 = strides.filter(|&stride| stride < 0).sum();
        let bound = self.scalar(bound, 0);
        let mut may_hold = self.out.int(Type::BOOL, 0);
        for part in self.lanes.distinct_parts(shape.unknown) {
            let first = self.scalar(value, part);
            let first = self.out.freeze(first);
            let low = self.out.immediate(BinaryOp::Add, first, lowest);
            let high = self.out.immediate(BinaryOp::Add, low, shape.spread() as i64);
            let holds = self.out.compare(predicate, if wants_large { high } else { low }, bound);
            may_hold = self.out.binary(BinaryOp::Or, may_hold, holds);
            if high != low {
                let has_wrapped = self.out.compare(wraps, low, high);
                may_hold = self.out.binary(BinaryOp::Or, may_hold, has_wrapped);
            }
        }
        Some(Estimate { may_hold: self.out.freeze(may_hold), is_exact: false })
    }

    pub fn callback(&mut self, inst: &InstData) {
        let calling = self.lanes_where(inst.args[0]);
        let after = self.out.function.add_block();
        let is_conditional = inst.results.is_empty() && self.source.bits_of(inst.args[0]) != Some(1);
        if is_conditional {
            let call = self.out.function.add_block();
            let any = self.any(&calling);
            self.out.branch(any, call, after);
            self.out.block = call;
        }
        let mut answers = Parts::new();
        let parts_at_once = LANES >> self.lanes.vector_bits;
        for (first_part, masks) in (0..).step_by(parts_at_once).zip(calling.chunks(parts_at_once)) {
            let parts = first_part..first_part + masks.len() as u32;
            let rows = self.call_driver(inst, parts.clone(), masks);
            for part in parts.filter(|_| !inst.results.is_empty()) {
                let address = self.place_in_row(rows, 0, part - first_part);
                answers.push(self.out.load(self.part_type(Type::I64), address, WORD));
            }
        }
        if let Some(&result) = inst.results.first() {
            self.values[result] = answers;
        }
        self.out.jump(after, &[]);
        self.out.block = after;
    }

    /// Makes one call, for some parts. Returns the address of the rows.
    fn call_driver(&mut self, inst: &InstData, parts: std::ops::Range<u32>, masks: &[Value]) -> Value {
        let slot = self.rows.unwrap_or_else(|| self.add_slot(size_of::<Rows>() as u64, 64));
        self.rows = Some(slot);
        let rows = self.slot_address(slot);
        let mut uniform = 0;
        for (row, &value) in inst.args[3..].iter().enumerate() {
            let is_uniform = self.shape(value).is_uniform();
            uniform |= i64::from(is_uniform) << row;
            for part in parts.clone().take(if is_uniform { 1 } else { parts.len() }) {
                let lanes = if is_uniform { self.scalar(value, part) } else { self.vector(value, part) };
                let address = self.place_in_row(rows, row, part - parts.start);
                self.out.store(address, lanes, WORD);
            }
        }
        let context = self.scalar(inst.args[1], 0);
        let callback = self.out.load(Type::I64, context, WORD);
        let callback = self.out.cast(CastOp::IntToPtr, callback, self.out.type_of(context));
        let site = self.scalar(inst.args[2], 0);
        let uniform = self.out.int(Type::I32, uniform);
        let mask = self.mask_bits(masks);
        self.out.emit(Op::CallAddress, &[callback, context, site, uniform, mask, rows], &[]);
        rows
    }

    fn place_in_row(&mut self, rows: Value, row: usize, part: u32) -> Value {
        let lane = (row * LANES) as u32 + part * self.lanes.vector();
        self.out.offset_by(rows, (lane * WORD).into())
    }
}
