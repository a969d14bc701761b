//! The lowered IR's loads, stores, atomic operations and barriers.

use rspirv::spirv::{Capability, MemoryAccess, MemorySemantics, Op as Spirv, Scope, StorageClass};
use weft_ir::{AtomicOp, InstData, Op, Ordering, Space, Type, Value};

use super::body::{Body, Local};
use super::{
    Variable,
    operation::translate,
    writer::{Id, View},
};
use crate::lower::Array;

const LOWERED: &str = "lowering leaves no such access";

const ALL_MEMORY: MemorySemantics = MemorySemantics::UNIFORM_MEMORY.union(MemorySemantics::WORKGROUP_MEMORY);

impl Body<'_, '_> {
    /// A pointer to a value of type `ty` at a lowered address. Only global memory can have another `view`.
    fn pointer(&mut self, address: Value, ty: Type, view: View) -> (Id, StorageClass) {
        let function = self.function;
        let element = self.ty(ty);
        let is_global = function.type_of(address).space() == Some(Space::Global);
        match ty.lane_bits() {
            8 if is_global => self.emitter.writer.require(Capability::StorageBuffer8BitAccess),
            16 if is_global => self.emitter.writer.require(Capability::StorageBuffer16BitAccess),
            _ => {}
        }
        let Some(offset) = function.defining_inst(address).filter(|inst| matches!(inst.op, Op::Offset { .. })) else {
            return (self.physical_pointer(address, element, view), StorageClass::PhysicalStorageBuffer);
        };
        if let Some(binding) = function.bits_of(offset.args[0]) {
            let buffer = self.emitter.variable(Variable::Buffer {
                binding: binding as u32,
                element: ty,
                coherent: view == View::Coherent,
            });
            let chain = [buffer, self.word(0), self.value(offset.args[1])];
            let class = self.emitter.writer.buffer_class();
            let pointer = self.emitter.writer.pointer(class, element);
            return (self.typed(Spirv::AccessChain, pointer, &chain), class);
        }
        let Some(&Op::Slot(slot)) = function.defining_inst(offset.args[0]).map(|inst| &inst.op) else {
            unreachable!("{LOWERED}")
        };
        let (class, mut chain) = match Array::of(slot) {
            Array::Shared => (StorageClass::Workgroup, vec![self.emitter.variable(Variable::Shared(ty))]),
            Array::Stack => (StorageClass::Private, vec![self.emitter.variable(Variable::Stack)]),
            Array::PushConstants => (StorageClass::PushConstant, vec![self.emitter.variable(Variable::PushConstants)]),
            Array::Own(slot) => {
                let array = self.emitter.array_of_words(function.slots[slot].size);
                (StorageClass::Function, vec![self.local(Local::Array(slot), array)])
            }
        };
        if class == StorageClass::Workgroup && self.emitter.request.features.explicit_shared_layout {
            chain.push(self.word(0));
        }
        chain.push(self.value(offset.args[1]));
        let pointer = self.emitter.writer.pointer(class, element);
        (self.typed(Spirv::AccessChain, pointer, &chain), class)
    }

    fn physical_pointer(&mut self, address: Value, element: Id, view: View) -> Id {
        let has_int64 = self.emitter.request.features.int64;
        let writer = &mut self.emitter.writer;
        let pointer = writer.pointer(StorageClass::PhysicalStorageBuffer, element);
        if has_int64 && view == View::Plain {
            let bits = self.value(address);
            return self.typed(Spirv::ConvertUToPtr, pointer, &[bits]);
        }
        let to_block = writer.pointer_to_block(element, view);
        let conversion = if has_int64 { Spirv::ConvertUToPtr } else { Spirv::Bitcast };
        let bits = self.value(address);
        let chain = [self.typed(conversion, to_block, &[bits]), self.word(0)];
        self.typed(Spirv::AccessChain, pointer, &chain)
    }

    /// Returns 0 where there is no result.
    pub(super) fn access(&mut self, inst: &InstData) -> Id {
        let ty = self.function.type_of(*inst.args.get(1).unwrap_or_else(|| &inst.results[0]));
        let coherence = self.emitter.coherence;
        let view = match inst.op {
            Op::Load(access) if access.invariant => View::ReadOnly,
            Op::Load(access) | Op::Store(access) if coherence.needs_decoration(access.volatile) => View::Coherent,
            _ => View::Plain,
        };
        let (pointer, class) = self.pointer(inst.args[0], ty, view);
        let values: Vec<_> = inst.args[1..].iter().rev().map(|&value| self.value(value)).collect();
        let mut operands = vec![pointer];
        let op = match inst.op {
            Op::Load(access) | Op::Store(access) => {
                let (mask, scope) = coherence.access(class, access, !values.is_empty());
                operands.extend(&values);
                match class {
                    StorageClass::PhysicalStorageBuffer => {
                        operands.extend([(mask | MemoryAccess::ALIGNED).bits(), access.align])
                    }
                    _ => operands.push(mask.bits()),
                }
                operands.extend(scope.map(|scope| self.word(scope as u32)));
                if values.is_empty() { Spirv::Load } else { Spirv::Store }
            }
            Op::Atomic(op, ordering) => {
                let ordering = if self.emitter.request.features.implicit_order { Ordering::Relaxed } else { ordering };
                let scope = match class {
                    StorageClass::Workgroup if ordering == Ordering::Relaxed => Scope::Workgroup,
                    StorageClass::Workgroup => coherence.scope,
                    _ => Scope::Device,
                };
                operands.extend([self.word(scope as u32), self.atomic_semantics(op, ordering)]);
                if op == AtomicOp::CompareExchange {
                    operands.push(self.atomic_semantics(AtomicOp::Load, ordering));
                }
                operands.extend(&values);
                self.atomic(op, ty)
            }
            _ => unreachable!("{LOWERED}"),
        };
        if inst.results.is_empty() {
            self.put(op, &operands);
            return 0;
        }
        self.compute(op, ty, &operands)
    }

    fn atomic(&mut self, op: AtomicOp, ty: Type) -> Spirv {
        if ty == Type::I64 {
            self.emitter.writer.require(Capability::Int64Atomics);
        } else if op == AtomicOp::FAdd {
            self.emitter.writer.extend("SPV_EXT_shader_atomic_float_add", Capability::AtomicFloat32AddEXT);
        }
        translate!(op, AtomicOp => Spirv {
            Load => AtomicLoad, Store => AtomicStore, CompareExchange => AtomicCompareExchange,
            Exchange => AtomicExchange, Add => AtomicIAdd, Sub => AtomicISub, And => AtomicAnd, Or => AtomicOr,
            Xor => AtomicXor, SMin => AtomicSMin, SMax => AtomicSMax, UMin => AtomicUMin, UMax => AtomicUMax,
            FAdd => AtomicFAddEXT,
        })
    }

    fn atomic_semantics(&mut self, op: AtomicOp, ordering: Ordering) -> Id {
        let coherence = self.emitter.coherence;
        let acquires = op != AtomicOp::Store && !matches!(ordering, Ordering::Relaxed | Ordering::Release);
        let releases = op != AtomicOp::Load && !matches!(ordering, Ordering::Relaxed | Ordering::Acquire);
        let mut semantics = coherence.semantics(acquires, releases, ALL_MEMORY);
        // The model would otherwise let a driver take a loop's relaxed load out of it.
        semantics.set(MemorySemantics::VOLATILE, coherence.has_model);
        self.word(semantics.bits())
    }

    fn barrier(&mut self, waiting: Scope, scope: Scope, memory: MemorySemantics) {
        let semantics = self.emitter.coherence.semantics(true, true, memory);
        let operands = [waiting as u32, scope as u32, semantics.bits()].map(|word| self.word(word));
        self.put(Spirv::ControlBarrier, &operands);
    }

    pub(super) fn local_barrier(&mut self) {
        self.barrier(Scope::Workgroup, Scope::Workgroup, MemorySemantics::WORKGROUP_MEMORY);
    }

    pub(super) fn synchronize(&mut self, op: &Op) {
        let coherence = self.emitter.coherence;
        match op {
            Op::Barrier => self.barrier(Scope::Workgroup, coherence.scope, ALL_MEMORY),
            _ if self.emitter.request.features.implicit_order => {}
            Op::Fence(_) | Op::GroupFence => {
                let scope = if *op == Op::GroupFence { coherence.scope } else { Scope::Device };
                let semantics = coherence.semantics(true, true, ALL_MEMORY);
                let operands = [scope as u32, semantics.bits()].map(|word| self.word(word));
                self.put(Spirv::MemoryBarrier, &operands);
            }
            _ if coherence.scope == Scope::Device => self.barrier(Scope::Subgroup, Scope::Device, ALL_MEMORY),
            _ => self.barrier(Scope::Subgroup, Scope::Subgroup, ALL_MEMORY),
        }
    }
}
