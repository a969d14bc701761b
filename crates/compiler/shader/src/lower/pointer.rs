//! Pointers as integers.
//!
//! A global or constant pointer is a device address, or what [`super::binding`] has in its place. A local or private one is [`BASE`] plus a byte offset into its
//! array. A generic one is either, with a tag for the last two.
//!
//! ```text
//! x = load generic p    =>    if tag(p) is local's:         x = shared[index of p]
//!                             else if tag(p) is private's:  x = stack[index of p]
//!                             else:                         x = load (inttoptr p)
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{BinaryOp, Block, Op, Predicate, SlotData, Space, TAG_SHIFT, Type, Value, Values};
use weft_optimizations::Optimization;

use super::{
    Array,
    function::{Lowerer, one},
};
use crate::{Parameter, provenance::Origins};

/// Keeps every variable away from the null pointer, and as aligned as its offset.
pub(super) const BASE: i64 = 4096;

/// Where an access goes.
#[derive(Clone, Copy)]
pub(super) enum Address {
    Global(Value, Origins),
    /// A binding, and an offset in its buffer.
    Bound(u32, Value),
    In(Array, Value),
    Generic(Value, Origins),
}

impl Address {
    /// Whether no other work-item can reach it.
    pub(super) fn is_private(self) -> bool {
        matches!(self, Self::In(array, _) if array != Array::Shared)
    }

    pub(super) fn bits(self) -> Value {
        let (Self::Global(bits, _) | Self::Bound(_, bits) | Self::In(_, bits) | Self::Generic(bits, _)) = self;
        bits
    }
}

impl Lowerer<'_, '_> {
    /// Gives each slot, and each struct that is passed by value, its place.
    pub(super) fn place_variables(&mut self, order: &[Block], parameters: &[Parameter]) {
        let source = self.source;
        let mut variables = Vec::new();
        let mut in_buffer = FxHashMap::default();
        for (&value, parameter) in source.params().iter().zip(parameters) {
            if let Parameter::Copy { offset, size, align } = *parameter {
                if self.context.shader.indirect {
                    in_buffer.insert(value, offset);
                }
                variables.push((value, SlotData { space: Space::Private, size: size.into(), align }));
            }
        }
        // Escape analysis. A root is the variable that a pointer is a plain offset from.
        let mut roots: FxHashMap<_, _> = variables.iter().map(|&(value, _)| (value, value)).collect();
        let mut escaped = FxHashSet::default();
        for block in order.iter().map(|&block| &source.blocks[block]) {
            for inst in block.insts.iter().map(|&inst| &source.insts[inst]) {
                // So many of the first arguments are only used as addresses.
                let addresses = match inst.op {
                    Op::Slot(slot) => {
                        variables.push((inst.results[0], source.slots[slot]));
                        roots.insert(inst.results[0], inst.results[0]);
                        0
                    }
                    Op::Offset { .. } => {
                        roots.extend(roots.get(&inst.args[0]).map(|&root| (inst.results[0], root)));
                        1
                    }
                    Op::Load(_) | Op::Store(_) | Op::Fill(_) => 1,
                    Op::Copy(_) | Op::Move(_) => 2,
                    _ => 0,
                };
                escaped.extend(inst.args[addresses..].iter().filter_map(|value| roots.get(value).copied()));
            }
            escaped.extend(block.terminator.uses().filter_map(|value| roots.get(&value).copied()));
        }

        // The most aligned go first, to leave no gaps.
        variables.sort_by_key(|(_, data)| std::cmp::Reverse(data.align));
        let mut arrays = FxHashMap::default();
        for (value, data) in variables {
            if let Some(&offset) = in_buffer.get(&value).filter(|_| !escaped.contains(&value)) {
                arrays.insert(value, Array::PushConstants);
                self.parts[value] = one(self.builder.int(Type::I32, offset.into()));
                continue;
            }
            let context = &mut *self.context;
            let size = data.size.next_multiple_of(4);
            let mut own_size = 0u64;
            let used = match data.space {
                Space::Local => &mut context.shader.local_size,
                _ if escaped.contains(&value) || !Optimization::OwnArrays.fires() => &mut context.stack_size,
                _ => {
                    let slot = self.builder.function.slots.push(SlotData { size, ..data });
                    arrays.insert(value, Array::Own(slot));
                    &mut own_size
                }
            };
            let offset = used.next_multiple_of(data.align.into());
            *used = offset + size;
            context.shader.private_size += if data.space == Space::Private { size } else { 0 };
            self.parts[value] = one(self.builder.int(Type::I32, BASE + offset as i64));
        }
        self.own_arrays = roots.into_iter().filter_map(|(value, root)| Some((value, *arrays.get(&root)?))).collect();
    }

    pub(super) fn address(&mut self, pointer: Value) -> Address {
        let bits = self.scalar(pointer);
        let origins = self.context.provenance.of(self.id, self.source, pointer);
        match self.source.type_of(pointer).space() {
            Some(Space::Local) => Address::In(Array::Shared, bits),
            Some(Space::Private) => match self.own_arrays.get(&pointer) {
                Some(Array::PushConstants) => self.parameter_address(bits),
                home => Address::In(home.copied().unwrap_or(Array::Stack), bits),
            },
            Some(Space::Generic) => Address::Generic(bits, origins),
            _ => Address::Global(bits, origins),
        }
    }

    /// `bytes` is an unsigned integer of 32 or 64 bits.
    pub(super) fn advance(&mut self, address: Address, bytes: Value) -> Address {
        let mut add = |base| {
            let bytes = self.builder.resize(bytes, self.bits_in(base), false);
            self.builder.binary(BinaryOp::Add, base, bytes)
        };
        match address {
            Address::Global(base, origins) => Address::Global(add(base), origins),
            Address::Bound(binding, base) => Address::Bound(binding, add(base)),
            Address::In(array, base) => Address::In(array, add(base)),
            Address::Generic(base, origins) => Address::Generic(add(base), origins),
        }
    }

    pub(super) fn advance_by(&mut self, address: Address, bytes: u32) -> Address {
        let bytes = self.builder.int(Type::I32, bytes.into());
        self.advance(address, bytes)
    }

    pub(super) fn offset(&mut self, base: Value, index: Value, index_bits: u32, scale: i64) -> Value {
        let width = self.bits_in(base);
        // An index is often a 32-bit one made wide, which an offset of 32 bits can take as it was.
        let narrow = self.builder.function.defining_inst(index).filter(|inst| matches!(inst.op, Op::Cast(..)));
        let narrow = narrow.map(|inst| inst.args[0]).filter(|&value| self.builder.type_of(value) == Type::I32);
        let index = match narrow {
            Some(narrow) if width == 32 && index_bits == 64 => narrow,
            _ => self.extend(index, index_bits, true, width),
        };
        let bytes = self.builder.immediate(BinaryOp::Mul, index, scale);
        self.builder.binary(BinaryOp::Add, base, bytes)
    }

    pub(super) fn cast_pointer(&mut self, value: Value, from: Type, to: Type) -> Value {
        let bits = if from.is_int() { from.lane_bits() } else { self.bits_in(value) };
        let whole = self.extend(value, bits, false, 64);
        let tag = from.space().map_or(0, Space::tag);
        if tag != 0 && to.space() == Some(Space::Generic) {
            let is_null = self.builder.compare_immediate(Predicate::Eq, value, 0);
            let tagged = self.builder.immediate(BinaryOp::Or, whole, tag << TAG_SHIFT);
            return self.builder.select(is_null, whole, tagged);
        }
        self.narrow(whole, if to.is_int() { to.lane_bits() } else { self.legal_type(to).lane_bits() })
    }

    /// Runs `access` on the address; for a generic one, once in a branch for each space.
    pub(super) fn dispatch_on_space(
        &mut self,
        address: Address,
        results: &[Type],
        mut access: impl FnMut(&mut Self, Address) -> Values,
    ) -> Values {
        let (pointer, origins) = match address {
            Address::Generic(pointer, origins) => (pointer, origins),
            Address::Global(pointer, origins) => return self.dispatch_on_binding(pointer, origins, results, access),
            _ => return access(self, address),
        };
        let (join, joined) = self.builder.add_block(results);
        let tag = self.builder.immediate(BinaryOp::LShr, pointer, TAG_SHIFT);
        let offset = self.builder.resize(pointer, 32, false);
        for (space, array) in [(Space::Local, Array::Shared), (Space::Private, Array::Stack)] {
            let is_there = self.builder.compare_immediate(Predicate::Eq, tag, space.tag());
            self.branch_to(join, is_there, |this| access(this, Address::In(array, offset)));
        }
        let values = self.dispatch_on_binding(pointer, origins, results, access);
        self.builder.jump(join, &values);
        self.builder.block = join;
        joined.into()
    }

    /// If the condition holds, runs `arm` and goes to `join` with its values. What follows runs otherwise.
    pub(super) fn branch_to(&mut self, join: Block, condition: Value, arm: impl FnOnce(&mut Self) -> Values) {
        let then = self.builder.function.add_block();
        let otherwise = self.builder.function.add_block();
        self.builder.branch(condition, then, otherwise);
        self.builder.block = then;
        let values = arm(self);
        self.builder.jump(join, &values);
        self.builder.block = otherwise;
    }

    /// The index of the element of `size` bytes at a pointer, in an array that starts at `start`. It takes sums apart,
    /// so that the driver sees constant distances between accesses.
    pub(super) fn element_index(&mut self, mut pointer: Value, start: i64, size: u32) -> Value {
        let size = i64::from(size);
        let mut constant = -start;
        let mut index = self.builder.int(Type::I32, 0);
        while Optimization::SplitIndices.is_enabled() {
            let function = &self.builder.function;
            let split = |value, wanted| match function.defining_inst(value) {
                Some(inst) if matches!(inst.op, Op::Binary(op, _) if op == wanted) => {
                    Some((inst.args[0], inst.args[1]))
                }
                _ => None,
            };
            let multiple = |value| function.signed_of(value).filter(|known| known % size == 0);
            let Some((rest, term)) = split(pointer, BinaryOp::Add) else { break };
            if let Some(known) = multiple(term) {
                constant += known;
            } else if let Some((factor, scale)) = split(term, BinaryOp::Mul)
                && let Some(scale) = multiple(scale)
            {
                let scaled = self.builder.immediate(BinaryOp::Mul, factor, scale / size);
                index = self.builder.binary(BinaryOp::Add, index, scaled);
            } else {
                break;
            }
            pointer = rest;
            Optimization::SplitIndices.record();
        }
        let rest = match self.builder.function.signed_of(pointer) {
            Some(known) => self.builder.int(Type::I32, known.div_euclid(size)),
            None => self.builder.immediate(BinaryOp::AShr, pointer, size.ilog2().into()),
        };
        let mut elements = constant / size;
        match self.builder.function.signed_of(rest) {
            Some(known) => elements += known,
            None => index = self.builder.binary(BinaryOp::Add, index, rest),
        }
        self.builder.immediate(BinaryOp::Add, index, elements)
    }
}
