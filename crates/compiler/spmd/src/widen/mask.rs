//! Masks: which lanes are active. A mask is never poison, whatever inactive lanes hold.

use weft_ir::{BinaryOp, Block, CastOp, Op, ReduceOp, Slot, SlotData, Space, Type, Value};

use super::{Parts, Widener};

/// The sink is a private slot that inactive lanes access in place of their own addresses. They touch at most this much.
pub const SINK_SIZE: u64 = 512;

impl Widener<'_> {
    pub fn constant_mask(&mut self, active: bool) -> Parts {
        let value = self.out.int(self.part_type(Type::BOOL), active.into());
        std::iter::repeat_n(value, self.lanes.parts() as usize).collect()
    }

    pub fn add_mask_parameters(&mut self, block: Block) -> Parts {
        let ty = self.part_type(Type::BOOL);
        (0..self.lanes.parts()).map(|_| self.out.function.add_param(block, ty)).collect()
    }

    pub fn is_full(&self, mask: &[Value]) -> bool {
        mask.iter().all(|&part| self.out.is_ones(part))
    }

    /// The active lanes of a part in which a condition holds.
    pub fn restrict(&mut self, part: u32, condition: Value) -> Value {
        let mask = self.mask[part as usize];
        let none = self.out.int(self.part_type(Type::BOOL), 0);
        if self.out.is_ones(condition) { mask } else { self.out.select(mask, condition, none) }
    }

    /// The lanes that are active in any of the parts that `part` stands for.
    pub fn mask_for(&mut self, part: u32, bits: u32) -> Value {
        let parts: Parts = self.lanes.parts_like(part, bits).map(|part| self.mask[part as usize]).collect();
        self.fold_masks(BinaryOp::Or, &parts)
    }

    fn fold_masks(&mut self, op: BinaryOp, parts: &[Value]) -> Value {
        if let [only] = parts {
            return *only;
        }
        let (left, right) = parts.split_at(parts.len() / 2);
        let left = self.fold_masks(op, left);
        let right = self.fold_masks(op, right);
        self.out.binary(op, left, right)
    }

    fn reduce_masks(&mut self, op: BinaryOp, reduction: ReduceOp, parts: &[Value]) -> Value {
        let mask = self.fold_masks(op, parts);
        let is_splat = self.out.function.defining_inst(mask).is_some_and(|inst| inst.op == Op::Splat);
        if is_splat || self.lanes.vector() == 1 || self.out.function.bits_of(mask).is_some() {
            return self.out.extract(mask, 0);
        }
        self.out.value(Op::Reduce(reduction), &[mask], Type::BOOL)
    }

    pub fn any(&mut self, parts: &[Value]) -> Value {
        self.reduce_masks(BinaryOp::Or, ReduceOp::Or, parts)
    }

    pub fn all(&mut self, parts: &[Value]) -> Value {
        self.reduce_masks(BinaryOp::And, ReduceOp::And, parts)
    }

    /// An `i64` with a bit for each lane of these parts, which have at most 64.
    pub fn mask_bits(&mut self, parts: &[Value]) -> Value {
        let lanes = self.lanes.vector();
        (0..).zip(parts).fold(self.out.int(Type::I64, 0), |bits, (index, &part)| {
            let own = match self.out.is_ones(part) {
                true => self.out.int(Type::int(lanes), -1),
                false => self.out.cast(CastOp::Bitcast, part, Type::int(lanes)),
            };
            let own = self.out.resize(own, 64, false);
            let own = self.out.immediate(BinaryOp::Shl, own, i64::from(index * lanes));
            self.out.binary(BinaryOp::Or, bits, own)
        })
    }

    pub fn add_slot(&mut self, size: u64, align: u32) -> Slot {
        self.out.function.slots.push(SlotData { space: Space::Private, size, align })
    }

    pub fn slot_address(&mut self, slot: Slot) -> Value {
        self.out.value(Op::Slot(slot), &[], Type::pointer(Space::Private))
    }

    /// The addresses where the mask is set, and a harmless one elsewhere.
    pub fn or_sink(&mut self, mask: Value, addresses: Value) -> Value {
        if self.out.is_ones(mask) {
            return addresses;
        }
        let slot = self.sink.unwrap_or_else(|| self.add_slot(SINK_SIZE, 128));
        self.sink = Some(slot);
        let ty = self.out.type_of(addresses);
        let sink = self.slot_address(slot);
        let sink = self.out.cast(CastOp::Space, sink, ty.element());
        let sink = self.out.splat(sink, ty.lanes());
        self.out.select(mask, addresses, sink)
    }
}
