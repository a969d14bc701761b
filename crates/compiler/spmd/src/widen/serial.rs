//! Runs an instruction for one active lane after another.
//!
//! ```text
//! y = call f(x)    =>    store the lanes of x in an array
//!                        for each set bit of the mask: ys[lane] = call f(xs[lane])
//!                        y = load ys
//! ```

use weft_ir::{
    Access, BinaryOp, Builder, CastOp, Edge, InstData, Intrinsic, Op, Predicate, Terminator, Type, Value, Values,
};

use super::{Parts, Widener};
use crate::{RemarkKind, lanes::Inner};

/// The type in which a lane's value waits in memory.
fn stored_type(ty: Type) -> Type {
    let bits = ty.lane_bits().next_power_of_two().max(8);
    if ty.is_int() { Type::int(bits).with_lanes(ty.lanes()) } else { ty }
}

/// An array with a value for each lane.
#[derive(Clone, Copy)]
pub struct Array {
    pub address: Value,
    ty: Type,
}

impl Array {
    pub fn stride(self) -> u32 {
        stored_type(self.ty).size().next_power_of_two()
    }

    /// That of every element. RISC-V would move a less aligned one byte by byte.
    fn align(self) -> u32 {
        self.stride().min(8)
    }

    /// Reads one lane's value, or, with a vector type, consecutive ones.
    pub fn read(self, out: &mut Builder, lane: Value, ty: Type) -> Value {
        let address = out.offset(self.address, lane, self.stride().into());
        let value = out.load(stored_type(ty), address, self.align());
        out.cast(CastOp::Trunc, value, ty)
    }

    pub fn read_volatile(self, out: &mut Builder, lane: Value, ty: Type) -> Value {
        let address = out.offset(self.address, lane, self.stride().into());
        let access = Access { volatile: true, ..Access::aligned(self.align()) };
        let value = out.value(Op::Load(access), &[address], stored_type(ty));
        out.cast(CastOp::Trunc, value, ty)
    }

    fn write(self, out: &mut Builder, lane: Value, value: Value) {
        let address = out.offset(self.address, lane, self.stride().into());
        let value = out.cast(CastOp::ZExt, value, stored_type(out.type_of(value)));
        out.store(address, value, self.align());
    }
}

enum Operand {
    Uniform(Value),
    Spilled(Array),
}

impl Widener<'_> {
    fn add_array(&mut self, ty: Type) -> Array {
        let size = stored_type(ty).size().next_power_of_two() * self.lanes.width();
        let slot = self.add_slot(size.into(), size.min(64));
        Array { address: self.slot_address(slot), ty }
    }

    fn first_lane_index(&mut self, part: u32) -> Value {
        self.out.int(Type::I64, (part * self.lanes.vector()).into())
    }

    /// Puts the lanes of a source value in memory.
    pub fn spill(&mut self, value: Value) -> Array {
        let array = self.add_array(self.source.type_of(value));
        for part in 0..self.lanes.parts() {
            let lane = self.first_lane_index(part);
            let vector = self.vector(value, part);
            array.write(&mut self.out, lane, vector);
        }
        array
    }

    /// Whether all the lanes are one work-item's, and do this alike.
    pub fn is_done_once(&self, inst: &InstData) -> bool {
        self.lanes.inner == Inner::Iterations && inst.args.iter().all(|&arg| self.shape(arg).is_uniform())
    }

    pub fn each_lane(&mut self, inst: &InstData, reason: &str) {
        let types = self.result_types(inst);
        self.each_lane_with(inst, reason, |out, args| out.emit(inst.op.clone(), args, &types));
    }

    /// `body` builds one lane's work from its arguments, and gives its results.
    pub fn each_lane_with(&mut self, inst: &InstData, reason: &str, body: impl Fn(&mut Builder, &[Value]) -> Values) {
        if self.is_done_once(inst) {
            let args: Values = inst.args.iter().map(|&arg| self.scalar(arg, 0)).collect();
            let values = body(&mut self.out, &args);
            return inst
                .results
                .iter()
                .zip(values)
                .for_each(|(&it, value)| self.values[it] = Parts::from_elem(value, 1));
        }
        let mut results = vec![Parts::new(); inst.results.len()];
        if self.lanes.vector() == 1 && self.is_full(&self.mask) {
            for part in 0..self.lanes.parts() {
                let args: Values = inst.args.iter().map(|&arg| self.scalar(arg, part)).collect();
                results.iter_mut().zip(body(&mut self.out, &args)).for_each(|(parts, value)| parts.push(value));
            }
        } else {
            self.remark(RemarkKind::Scalar, reason);
            for (parts, array) in results.iter_mut().zip(self.loop_over_lanes(inst, body)) {
                for part in 0..self.lanes.parts() {
                    let lane = self.first_lane_index(part);
                    let ty = self.part_type(array.ty);
                    parts.push(array.read(&mut self.out, lane, ty));
                }
            }
        }
        for (&result, parts) in inst.results.iter().zip(results) {
            // A load may be known to give some parts the same values. It then takes them from a part that ran.
            let bits = self.shape(result).unknown;
            let pick = |first: u32| {
                let like = self.lanes.parts_like(first, bits).map(|part| part as usize);
                like.fold(parts[first as usize], |so_far, part| self.out.select(self.mask[part], parts[part], so_far))
            };
            self.values[result] = self.lanes.distinct_parts(bits).map(pick).collect();
        }
    }

    fn loop_over_lanes(&mut self, inst: &InstData, body: impl Fn(&mut Builder, &[Value]) -> Values) -> Vec<Array> {
        let operand = |&arg: &Value| match self.shape(arg).is_uniform() {
            true => Operand::Uniform(self.scalar(arg, 0)),
            false => Operand::Spilled(self.spill(arg)),
        };
        let operands: Vec<Operand> = inst.args.iter().map(operand).collect();
        let outputs: Vec<Array> = self.result_types(inst).into_iter().map(|ty| self.add_array(ty)).collect();
        let mask = self.mask.clone();
        for (first, parts) in (0..).step_by(64).zip(mask.chunks(64 >> self.lanes.vector_bits)) {
            let bits = self.mask_bits(parts);
            let out = &mut self.out;
            let (head, remaining) = out.add_block(&[Type::I64]);
            let after = out.function.add_block();
            let repeat = |out: &mut Builder, bits: Value| {
                let more = out.compare_immediate(Predicate::Ne, bits, 0);
                out.terminate(Terminator::Branch(more, [Edge { block: head, args: vec![bits] }, Edge::to(after)]));
            };
            repeat(out, bits);
            out.block = head;
            let lane = out.intrinsic(Intrinsic::Cttz, &remaining);
            let lane = out.immediate(BinaryOp::Add, lane, first);
            let read = |operand: &Operand| match *operand {
                Operand::Uniform(value) => value,
                Operand::Spilled(array) => array.read(out, lane, array.ty),
            };
            let args: Values = operands.iter().map(read).collect();
            outputs.iter().zip(body(out, &args)).for_each(|(array, value)| array.write(out, lane, value));
            let below = out.immediate(BinaryOp::Add, remaining[0], -1);
            let rest = out.binary(BinaryOp::And, remaining[0], below);
            repeat(out, rest);
            out.block = after;
        }
        outputs
    }
}
