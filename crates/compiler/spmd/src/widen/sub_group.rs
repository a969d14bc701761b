//! Sub-group operations. The logical vector is the sub-group, or several if there are only shuffles.
//!
//! ```text
//! sub_group_reduce add x    =>    reduce add (select mask, x, 0)
//! sub_group_shuffle x, i    =>    permute x, i
//! ```

use weft_ir::{BinaryOp, CastOp, InstData, Op, ReduceOp, SubGroupOp, Type, Value};
use weft_optimizations::Optimization;

use super::{Parts, Widener};
use crate::reduction::{combine, identity};

impl Widener<'_> {
    pub fn sub_group(&mut self, op: SubGroupOp, inst: &InstData) {
        let values = match op {
            SubGroupOp::Barrier => return,
            SubGroupOp::Ballot => Parts::from_elem(self.ballot(inst.args[0]), 1),
            SubGroupOp::Reduce(op) => Parts::from_elem(self.reduce(op, inst.args[0]), 1),
            SubGroupOp::Shuffle => self.shuffle(inst),
        };
        self.values[inst.results[0]] = values;
    }

    fn ballot(&mut self, condition: Value) -> Value {
        let parts = 0..self.lanes.parts();
        let vote = |part: u32| {
            let condition = self.vector(condition, part);
            self.restrict(part, condition)
        };
        let votes: Parts = parts.map(vote).collect();
        self.mask_bits(&votes)
    }

    fn reduce(&mut self, op: ReduceOp, value: Value) -> Value {
        let ty = self.source.type_of(value);
        let neutral = identity(&mut self.out, op, ty.with_lanes(self.lanes.vector()));
        let mut total = None;
        for part in 0..self.lanes.parts() {
            let vector = self.vector(value, part);
            let active = self.out.select(self.mask[part as usize], vector, neutral);
            total = Some(total.map_or(active, |total| combine(&mut self.out, op, total, active)));
        }
        let mut total = total.unwrap_or(neutral);
        // The order of float operations is spelt out, so that every version of the kernel rounds alike.
        while ty.is_float() && self.out.type_of(total).is_vector() {
            let half = self.out.type_of(total).lanes() as i32 / 2;
            let low = self.out.swizzle(total, 0..half);
            let high = self.out.swizzle(total, half..2 * half);
            total = combine(&mut self.out, op, low, high);
        }
        if self.out.type_of(total).is_vector() { self.out.value(Op::Reduce(op), &[total], ty) } else { total }
    }

    /// The lane that a shuffle's index names. A work-item with a lane for each component has its scalars in them all.
    fn lane_of(&mut self, index: Value) -> Value {
        let first = self.out.immediate(BinaryOp::Shl, index, self.lanes.component_bits().into());
        self.out.immediate(BinaryOp::And, first, self.lanes.within_sub_group().into())
    }

    fn shuffle(&mut self, inst: &InstData) -> Parts {
        let [value, index] = [inst.args[0], inst.args[1]];
        let ty = self.source.type_of(value);
        let lanes = self.lanes;
        if let Some(loaded) = self.load_known_lane(inst.results[0]) {
            return Parts::from_elem(loaded, 1);
        }
        if self.shape(inst.results[0]).is_uniform() {
            let index = self.scalar(index, 0);
            let index = self.lane_of(index);
            let picked = match self.out.function.bits_of(index).map(|lane| lane as u32) {
                Some(lane) if lane & lanes.within_part() == 0 => self.scalar(value, lane >> lanes.vector_bits),
                Some(lane) => {
                    let vector = self.vector(value, lane >> lanes.vector_bits);
                    self.out.extract(vector, lane & lanes.within_part())
                }
                None => self.spill(value).read(&mut self.out, index, ty),
            };
            return Parts::from_elem(self.out.freeze(picked), 1);
        }
        // For each lane of a part, the first lane of its sub-group.
        let firsts = (0..lanes.vector()).map(|lane| lane & !lanes.within_sub_group());
        if let Some(known) = self.source.bits_of(index) {
            let vector = self.vector(value, 0);
            let own = known as u32 & lanes.within_sub_group();
            let picked = self.out.swizzle(vector, firsts.map(|first| (first | own) as i32));
            return Parts::from_elem(self.out.freeze(picked), 1);
        }
        let wanted = |part: u32| {
            let index = self.vector(index, part);
            let index = self.out.freeze(index);
            let own = self.lane_of(index);
            if lanes.sub_group_bits == 0 {
                return own;
            }
            let firsts = self.out.lanes(Type::I32, firsts.clone().map(i64::from));
            self.out.binary(BinaryOp::Or, firsts, own)
        };
        let indices: Parts = (0..lanes.parts()).map(wanted).collect();
        if self.context.machine.permuted_registers > 0
            && lanes.vector() > 1
            && ty.space().is_none()
            && Optimization::PermuteShuffles.fires()
        {
            return self.permute(value, &indices);
        }
        let array = self.spill(value);
        let fetch = |&index: &Value| {
            let read = |lane: u32| {
                let lane = self.out.extract(index, lane);
                array.read(&mut self.out, lane, ty)
            };
            let scalars: Vec<Value> = (0..lanes.vector()).map(read).collect();
            self.out.build_vector(&scalars)
        };
        indices.iter().map(fetch).collect()
    }

    /// Shuffles in registers, 32 bits at a time.
    fn permute(&mut self, value: Value, indices: &[Value]) -> Parts {
        let ty = self.source.type_of(value);
        let bits = ty.lane_bits();
        let integers = self.part_type(Type::int(ty.lane_bits()));
        let mut results = Parts::from_elem(self.out.int(integers, 0), indices.len());
        for shift in (0..i64::from(bits)).step_by(32) {
            let word = |part: u32| {
                let vector = self.vector(value, part);
                let vector = self.out.freeze(vector);
                let vector = self.out.cast(CastOp::Bitcast, vector, integers);
                let vector = self.out.immediate(BinaryOp::LShr, vector, shift);
                self.out.resize(vector, 32, false)
            };
            let tables: Parts = (0..indices.len() as u32).map(word).collect();
            for (result, &index) in results.iter_mut().zip(indices) {
                let word = self.look_up(&tables, index);
                let word = self.out.resize(word, bits, false);
                let word = self.out.immediate(BinaryOp::Shl, word, shift);
                *result = self.out.binary(BinaryOp::Or, *result, word);
            }
        }
        let ty = self.part_type(ty);
        results.iter().map(|&result| self.out.cast(CastOp::Bitcast, result, ty)).collect()
    }
}
