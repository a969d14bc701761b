//! Accesses to memory, and the tags of generic pointers.

use weft_ir::{Access, AtomicOp, BinaryOp, CastOp, Op, Predicate, Space, TAG_SHIFT, Type, Value, Values};
use weft_llvm::{self as llvm, AtomicOrdering, Opcode};

use super::{Purpose, body::FunctionImporter, simple_type};
use crate::operations::{ATOMICS, ORDERINGS, from_llvm};

impl<'c> FunctionImporter<'_, '_, 'c> {
    fn bits(&mut self, pointer: Value) -> Value {
        let ty = Type::I64.with_lanes(self.builder.type_of(pointer).lanes());
        self.builder.cast(CastOp::PtrToInt, pointer, ty)
    }

    /// The address in a pointer, without any tag.
    pub(super) fn untagged(&mut self, pointer: Value) -> Value {
        let ty = self.builder.type_of(pointer);
        if !self.importer.tagged || ty.space() != Some(Space::Generic) {
            return pointer;
        }
        let bits = self.bits(pointer);
        let address = self.builder.immediate(BinaryOp::And, bits, (1 << TAG_SHIFT) - 1);
        self.builder.cast(CastOp::IntToPtr, address, ty)
    }

    pub(super) fn cast_space(&mut self, pointer: Value, to: Type) -> Value {
        let tag = self.builder.type_of(pointer).space().map_or(0, Space::tag);
        if !self.importer.tagged || tag == 0 || to.space() != Some(Space::Generic) {
            let address = self.untagged(pointer);
            return self.builder.cast(CastOp::Space, address, to);
        }
        let bits = self.bits(pointer);
        let is_null = self.builder.compare_immediate(Predicate::Eq, bits, 0);
        let tagged = self.builder.immediate(BinaryOp::Or, bits, tag << TAG_SHIFT);
        let bits = self.builder.select(is_null, bits, tagged);
        self.builder.cast(CastOp::IntToPtr, bits, to)
    }

    pub(super) fn points_into(&mut self, pointer: Value, space: Space) -> Value {
        let bits = self.bits(pointer);
        let tag = self.builder.immediate(BinaryOp::LShr, bits, TAG_SHIFT);
        self.builder.compare_immediate(Predicate::Eq, tag, space.tag())
    }

    pub(super) fn access(&mut self, opcode: Opcode, source: llvm::Value<'c>) -> Result<Values, String> {
        let ordering = match source.ordering() {
            AtomicOrdering::LLVMAtomicOrderingNotAtomic => None,
            ordering => Some(from_llvm(ORDERINGS, ordering).unwrap_or(weft_ir::Ordering::Relaxed)),
        };
        if opcode == Opcode::LLVMFence
            && let Some(ordering) = ordering
        {
            let is_for_group = self.importer.purpose == Purpose::SeparateSpaces
                && !source.has_widest_scope()
                && ordering != weft_ir::Ordering::SeqCst;
            return Ok(self.builder.emit(if is_for_group { Op::GroupFence } else { Op::Fence(ordering) }, &[], &[]));
        }
        let stores = opcode == Opcode::LLVMStore;
        let address = self.operand(source, stores.into())?;
        let address = self.untagged(address);
        let Some(ordering) = ordering else { return self.plain_access(source, address, stores) };
        let op = match opcode {
            Opcode::LLVMLoad => AtomicOp::Load,
            Opcode::LLVMStore => AtomicOp::Store,
            Opcode::LLVMAtomicCmpXchg => AtomicOp::CompareExchange,
            _ => from_llvm(ATOMICS, source.atomic_operation()).ok_or("this atomic operation is not supported")?,
        };
        let others = source.operands().enumerate().filter(|&(at, _)| at != usize::from(stores));
        let mut args = self.all(others.map(|(_, operand)| operand))?;
        args.insert(0, address);
        let results = self.types(source.type_of())?;
        Ok(self.builder.emit(Op::Atomic(op, ordering), &args, &results))
    }

    fn plain_access(&mut self, source: llvm::Value<'c>, address: Value, stores: bool) -> Result<Values, String> {
        let invariant =
            self.importer.purpose == Purpose::SeparateSpaces && self.importer.source.context().is_invariant(source);
        let whole = Access { align: source.alignment(), volatile: source.is_volatile(), invariant };
        if !stores && let Ok(ty) = simple_type(source.type_of()) {
            return Ok(self.builder.emit(Op::Load(whole), &[address], &[ty]));
        }
        let stored = if stores { Some(self.parts(source.operand(0))?) } else { None };
        let moved = if stores { source.operand(0) } else { source };
        let mut loaded = Values::new();
        for (at, (ty, offset)) in self.importer.leaves(moved.type_of())?.into_iter().enumerate() {
            let access = Access { align: 1 << (u64::from(whole.align) | offset).trailing_zeros(), ..whole };
            let place = self.builder.offset_by(address, offset as i64);
            loaded.extend(match &stored {
                Some(parts) => self.builder.emit(Op::Store(access), &[place, parts[at]], &[]),
                None => self.builder.emit(Op::Load(access), &[place], &[ty]),
            });
        }
        Ok(loaded)
    }

    /// `llvm.memcpy`, `llvm.memmove` or `llvm.memset`
    pub(super) fn bulk_access(&mut self, op: fn(Access) -> Op, call: llvm::Value<'c>) -> Result<Values, String> {
        let args = self.all(call.arguments().take(3))?;
        let pointers = if self.builder.type_of(args[1]).space().is_some() { 2 } else { 1 };
        let align = (0..pointers).map(|at| call.argument_alignment(at)).min().unwrap_or(1);
        let access = Access { volatile: !call.operand(3).is_zero(), ..Access::aligned(align) };
        let destination = self.untagged(args[0]);
        let source = self.untagged(args[1]);
        let size = self.builder.resize(args[2], 64, false);
        Ok(self.builder.emit(op(access), &[destination, source, size], &[]))
    }
}
