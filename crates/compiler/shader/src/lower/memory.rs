//! Loads and stores, as accesses to integers that the memory can be seen as.
//!
//! Where shared memory has only words:
//!
//! ```text
//! x: i8 = load p    =>    x = trunc (lshr shared[p / 4], 8 * (p % 4))
//! ```

use weft_ir::{Access, AtomicOp, BinaryOp, CastOp, Op, Ordering, Space, Type, Value, Values};

use super::pointer::{Address, BASE};
use super::{Array, function::Lowerer};

impl Lowerer<'_, '_> {
    /// Whether the memory can be accessed as elements of any size.
    fn has_views(&self, address: Address) -> bool {
        match address {
            Address::In(array, _) => array == Array::Shared && self.features.explicit_shared_layout,
            _ => true,
        }
    }

    /// The bytes in the element that must be accessed to reach `size` bytes, which are at most 8 and so aligned.
    pub(super) fn word_size(&self, address: Address, size: u32) -> u32 {
        match address {
            Address::Global(..) | Address::Bound(..)
                if (size == 1 && !self.features.storage8) || (size == 2 && !self.features.storage16) =>
            {
                4
            }
            _ if self.has_views(address) => size,
            Address::In(Array::Shared, _) => self.context.shared_word,
            _ => 4,
        }
    }

    /// The lowered IR's address of the element of `size` bytes that holds the byte at `address`.
    pub(super) fn element(&mut self, address: Address, size: u32) -> Value {
        let global = Type::pointer(Space::Global);
        let (start, index) = match address {
            Address::In(array, pointer) => {
                let index = self.element_index(pointer, BASE, size);
                let ty = Type::pointer(self.builder.function.slots[array.slot()].space);
                (self.builder.value(Op::Slot(array.slot()), &[], ty), index)
            }
            Address::Bound(binding, offset) => {
                let index = self.element_index(offset, 0, size);
                (self.builder.int(global, binding.into()), index)
            }
            Address::Global(bits, _) | Address::Generic(bits, _) => {
                return self.builder.cast(CastOp::IntToPtr, bits, global);
            }
        };
        let ty = self.builder.type_of(start);
        self.builder.value(Op::Offset { scale: size.into(), in_bounds: true }, &[start, index], ty)
    }

    /// The word that holds a smaller piece, and the piece's position in it, in bits.
    pub(super) fn within_word(&mut self, address: Address, word: u32) -> (Value, Value) {
        let bits = address.bits();
        let low = self.builder.resize(bits, word * 8, false);
        let byte = self.builder.immediate(BinaryOp::And, low, (word - 1).into());
        let address = match address {
            Address::Global(_, origins) => {
                Address::Global(self.builder.immediate(BinaryOp::And, bits, -i64::from(word)), origins)
            }
            _ => address,
        };
        let element = self.element(address, word);
        let position = self.builder.immediate(BinaryOp::Shl, byte, 3);
        (element, position)
    }

    /// The integer type to move a value as, and how many of them one access can take.
    fn units(&self, address: Address, ty: Type, align: u32) -> (Type, u32) {
        let largest = if ty.lane_bits() == 64 && self.features.int64 { 8 } else { 4 };
        let size = 1 << (ty.size() | align | largest).trailing_zeros();
        let size = size.min(self.word_size(address, size));
        let together = match address {
            Address::Global(..) if size >= 4 => 16 / size,
            _ if size == 4 && self.has_views(address) => (align / 4).min(4),
            _ => 1,
        };
        (Type::int(size * 8).with_lanes(ty.size() / size), together)
    }

    /// Each access's first unit and number of units.
    fn runs(units: Type, together: u32) -> impl Iterator<Item = (u32, u32)> {
        let run = move |start: u32| {
            (start < units.lanes()).then(|| (start, together.min(1 << (units.lanes() - start).ilog2())))
        };
        std::iter::successors(run(0), move |&(start, count)| run(start + count))
    }

    fn part_access(access: Access, offset: u32, address: Address, size: u32) -> Access {
        let known = 1 << (access.align | offset).trailing_zeros();
        Access { align: if matches!(address, Address::Global(..)) { known } else { size }, ..access }
    }

    pub(super) fn load(&mut self, address: Address, ty: Type, access: Access) -> Values {
        self.dispatch_on_space(address, &self.part_types(ty), |this, address| {
            let (units, together) = this.units(address, ty, access.align);
            let size = units.element().size();
            let mut loaded = Values::new();
            for (start, count) in Self::runs(units, together) {
                let place = this.advance_by(address, start * size);
                let access = Self::part_access(access, start * size, address, count * size);
                let run = this.load_run(place, units.with_lanes(count), access);
                loaded.extend((0..count).map(|lane| this.builder.extract(run, lane)));
            }
            this.bitcast(&loaded, units, ty)
        })
    }

    fn load_run(&mut self, address: Address, ty: Type, access: Access) -> Value {
        let word = self.word_size(address, ty.element().size());
        if word == ty.element().size() {
            let element = self.element(address, ty.size());
            return self.builder.value(Op::Load(access), &[element], ty);
        }
        let (element, position) = self.within_word(address, word);
        let whole = self.builder.value(Op::Load(Access { align: word, ..access }), &[element], Type::int(word * 8));
        let low = self.builder.binary(BinaryOp::LShr, whole, position);
        self.builder.resize(low, ty.lane_bits(), false)
    }

    pub(super) fn store(&mut self, address: Address, parts: &[Value], ty: Type, access: Access) {
        self.dispatch_on_space(address, &[], |this, address| {
            let (units, together) = this.units(address, ty, access.align);
            let size = units.element().size();
            let stored = this.bitcast(parts, ty, units);
            for (start, count) in Self::runs(units, together) {
                let place = this.advance_by(address, start * size);
                let run = this.builder.build_vector(&stored[start as usize..][..count as usize]);
                this.store_run(place, run, Self::part_access(access, start * size, address, count * size));
            }
            Values::new()
        });
    }

    fn store_run(&mut self, address: Address, value: Value, access: Access) {
        let ty = self.builder.type_of(value);
        let word = self.word_size(address, ty.element().size());
        if word == ty.element().size() {
            let element = self.element(address, ty.size());
            self.builder.emit(Op::Store(access), &[element, value], &[]);
            return;
        }
        let (element, position) = self.within_word(address, word);
        let (others, placed) = self.place_in_word(value, position);
        let builder = &mut self.builder;
        let word_type = builder.type_of(position);
        if address.is_private() {
            let old = builder.load(word_type, element, word);
            let kept = builder.binary(BinaryOp::And, old, others);
            let new = builder.binary(BinaryOp::Or, kept, placed);
            builder.store(element, new, word);
        } else {
            // Other work-items may be writing the rest of the word. Each step only moves bits toward the new value,
            // so work-items that all store the same value leave it whole at every moment after the first is done.
            let allowed = builder.binary(BinaryOp::Or, others, placed);
            builder.emit(Op::Atomic(AtomicOp::And, Ordering::Relaxed), &[element, allowed], &[word_type]);
            builder.emit(Op::Atomic(AtomicOp::Or, Ordering::Relaxed), &[element, placed], &[word_type]);
        }
    }

    /// The mask of a word's other bits, and the value at its position.
    pub(super) fn place_in_word(&mut self, value: Value, position: Value) -> (Value, Value) {
        let bits = self.bits_in(value);
        let word = self.builder.type_of(position);
        let builder = &mut self.builder;
        let ones = builder.int(word, (u64::MAX >> (64 - bits)) as i64);
        let wide = builder.resize(value, word.lane_bits(), false);
        let [own, placed] = [ones, wide].map(|value| builder.binary(BinaryOp::Shl, value, position));
        (builder.not(own), placed)
    }
}
