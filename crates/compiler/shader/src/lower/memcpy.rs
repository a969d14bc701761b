//! Copying and filling ranges of memory.
//!
//! ```text
//! copy to, from, 8      =>    words: i32x2 = load from; store to, words
//! copy to, from, size   =>    a loop over the bytes
//! ```

use weft_ir::{Access, BinaryOp, Edge, InstData, Op, Predicate, Terminator, Type, Value, Values};

use super::{function::Lowerer, pointer::Address};

/// Up to this many pieces are moved by straight code, which lets the driver keep small arrays in registers.
const STRAIGHT_PIECES: u128 = 64;

impl Lowerer<'_, '_> {
    pub(super) fn copy_or_fill(&mut self, inst: &InstData, access: Access) -> Values {
        let to = self.address(inst.args[0]);
        let size = self.scalar(inst.args[2]);
        let known = self.builder.function.bits_of(size);
        let unit = known.map_or(1, |size| 1 << (size | u128::from(access.align) | 4).trailing_zeros());
        let piece = Type::int(unit * 8);
        let from = (!matches!(inst.op, Op::Fill(_))).then(|| self.address(inst.args[1]));
        let pattern = match from {
            None => Values::from_elem(self.scalar(inst.args[1]), unit as usize),
            Some(_) => Values::new(),
        };
        let pattern = self.regroup(&pattern, 8, unit * 8);
        let read = |this: &mut Self, from: Option<Address>, ty: Type, access| match from {
            Some(from) => this.load(from, ty, access),
            None => Values::from_elem(pattern[0], ty.lanes() as usize),
        };
        match known.map(|size| size / u128::from(unit)) {
            Some(0) => {}
            Some(count @ ..=STRAIGHT_PIECES) => {
                let all = piece.with_lanes(count as u32);
                let values = read(self, from, all, access);
                self.store(to, &values, all, access);
            }
            _ => {
                let backward = self.must_move_backward(inst, to, from);
                let last = self.builder.immediate(BinaryOp::Sub, size, unit.into());
                self.emit_loop(size, unit, |this, done| {
                    let mirrored = this.builder.binary(BinaryOp::Sub, last, done);
                    let offset = this.builder.select(backward, mirrored, done);
                    let access = Access { align: unit, ..access };
                    let to = this.advance(to, offset);
                    let from = from.map(|from| this.advance(from, offset));
                    let value = read(this, from, piece, access);
                    this.store(to, &value, piece, access);
                });
            }
        }
        Values::new()
    }

    /// Whether a move from first to last would overwrite what it has yet to read.
    fn must_move_backward(&mut self, inst: &InstData, to: Address, from: Option<Address>) -> Value {
        let (Op::Move(_), Some(from)) = (&inst.op, from) else { return self.builder.int(Type::BOOL, 0) };
        // Ranges that overlap are near each other, and a tag is not in the low bits.
        let [to, from] = [to, from].map(|address| self.builder.resize(address.bits(), 32, false));
        let distance = self.builder.binary(BinaryOp::Sub, to, from);
        self.builder.compare_immediate(Predicate::Sgt, distance, 0)
    }

    /// A loop over the multiples of `step` below `end`.
    fn emit_loop(&mut self, end: Value, step: u32, body: impl FnOnce(&mut Self, Value)) {
        let (header, counter) = self.builder.add_block(&[Type::I64]);
        let exit = self.builder.function.add_block();
        let repeat_if_below_end = |this: &mut Self, next: Value| {
            let more = this.builder.compare(Predicate::Ult, next, end);
            this.builder
                .terminate(Terminator::Branch(more, [Edge { block: header, args: vec![next] }, Edge::to(exit)]));
        };
        let zero = self.builder.int(Type::I64, 0);
        repeat_if_below_end(self, zero);
        self.builder.block = header;
        body(self, counter[0]);
        let next = self.builder.immediate(BinaryOp::Add, counter[0], step.into());
        repeat_if_below_end(self, next);
        self.builder.block = exit;
    }
}
