//! Atomic operations. What the GPU has no instruction for is a loop that compares and exchanges a whole word.
//!
//! ```text
//! old = atomic fmax p, x    =>    do old = found; found = atomic cmpxchg p, old, (maxnum old, x)
//!                                 while found != old
//! ```

use weft_ir::{Access, AtomicOp, BinaryOp, Edge, InstData, Op, Ordering, Predicate, Terminator, Type, Value, Values};

use super::function::{Lowerer, combining_op, one};
use super::pointer::Address;

/// An atomic operation, with its operands in their legal types.
struct Update {
    op: AtomicOp,
    ordering: Ordering,
    ty: Type,
    operands: Values,
}

impl Lowerer<'_, '_> {
    pub(super) fn atomic(&mut self, inst: &InstData, op: AtomicOp, ordering: Ordering) -> Result<Values, String> {
        let ty = self.source.type_of(*inst.args.get(1).unwrap_or_else(|| &inst.results[0]));
        if ty.size() > 4 && !self.features.atomics64 {
            return Err("this GPU has no 64-bit atomic operations".into());
        }
        let operands = inst.args[1..].iter().map(|&value| self.scalar(value)).collect();
        let (lowered_op, ordering) = self.without_total_order(op, ordering);
        let mut update = Update { op: lowered_op, ordering, ty, operands };
        if op == AtomicOp::Load && update.op != op {
            update.operands.push(self.builder.int(self.legal_type(ty), 0));
        }
        let address = self.address(inst.args[0]);
        let old = self
            .dispatch_on_space(address, &[self.legal_type(ty)], |this, address| one(this.update(address, &update)))[0];
        Ok(match op {
            AtomicOp::Store => Values::new(),
            AtomicOp::CompareExchange => {
                let succeeded = self.builder.compare(Predicate::Eq, old, update.operands[0]);
                Values::from_slice(&[old, succeeded])
            }
            _ => one(old),
        })
    }

    /// Returns the old value.
    fn update(&mut self, address: Address, update: &Update) -> Value {
        let Update { op, ordering, ty, ref operands } = *update;
        let size = ty.size();
        let bits = Type::int(ty.size() * 8);
        if address.is_private() {
            let old = self.load(address, ty, Access::aligned(size))[0];
            let new = self.updated(old, update);
            self.store(address, &[new], ty, Access::aligned(size));
            return old;
        }
        let word = self.word_size(address, size).max(4);
        let is_arithmetic = matches!(op, AtomicOp::FAdd | AtomicOp::FSub | AtomicOp::FMin | AtomicOp::FMax);
        let has_floats = !matches!(address, Address::In(..)) || self.features.explicit_shared_layout;
        if op == AtomicOp::FAdd && ty == Type::F32 && self.features.atomic_float_add && has_floats {
            let element = self.element(address, size);
            return self.builder.value(Op::Atomic(op, ordering), &[element, operands[0]], ty);
        }
        if word != size || is_arithmetic {
            return self.update_in_loop(address, word, update);
        }
        let mut args = vec![self.element(address, size)];
        args.extend(operands.iter().map(|&operand| self.bitcast(&[operand], ty, bits)[0]));
        let results = match op {
            AtomicOp::Store => &[][..],
            AtomicOp::CompareExchange => &[bits, Type::BOOL],
            _ => &[bits],
        };
        match self.builder.emit(Op::Atomic(op, ordering), &args, results).first() {
            Some(&old) => self.bitcast(&[old], bits, ty)[0],
            None => operands[0],
        }
    }

    fn updated(&mut self, old: Value, update: &Update) -> Value {
        match (update.op, combining_op(update.op.name())) {
            (_, Some(op)) => self.compute(&op, &[old, update.operands[0]], update.ty, update.ty),
            (AtomicOp::Load, _) => old,
            (AtomicOp::CompareExchange, _) => {
                let matches = self.builder.compare(Predicate::Eq, old, update.operands[0]);
                self.builder.select(matches, update.operands[1], old)
            }
            _ => update.operands[0],
        }
    }

    fn update_in_loop(&mut self, address: Address, word: u32, update: &Update) -> Value {
        let word_type = Type::int(word * 8);
        let bits = Type::int(update.ty.size() * 8);
        let (element, position) = self.within_word(address, word);
        let first = self.builder.value(Op::Atomic(AtomicOp::Load, Ordering::Relaxed), &[element], word_type);
        let (header, expected) = self.builder.add_block(&[word_type]);
        let exit = self.builder.function.add_block();
        self.builder.jump(header, &[first]);

        self.builder.block = header;
        let low = self.builder.binary(BinaryOp::LShr, expected[0], position);
        let old = self.bitcast(&[low], word_type, update.ty)[0];
        let new = self.updated(old, update);
        let new = self.bitcast(&[new], update.ty, bits)[0];
        let (others, placed) = self.place_in_word(new, position);
        let builder = &mut self.builder;
        let kept = builder.binary(BinaryOp::And, expected[0], others);
        let desired = builder.binary(BinaryOp::Or, kept, placed);
        let args = [element, expected[0], desired];
        let found =
            builder.emit(Op::Atomic(AtomicOp::CompareExchange, update.ordering), &args, &[word_type, Type::BOOL])[0];
        let done = builder.compare(Predicate::Eq, found, expected[0]);
        builder.terminate(Terminator::Branch(done, [Edge::to(exit), Edge { block: header, args: vec![found] }]));
        builder.block = exit;
        old
    }
}
