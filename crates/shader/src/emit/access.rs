//! The lowered IR's loads, stores, atomic operations and barriers.

use rspirv::spirv::{Capability, MemoryAccess, MemorySemantics, Op as Spirv, Scope, StorageClass};
use weft_ir::{AtomicOp, InstData, Op, Ordering, Type, Value};

use super::body::{Body, Local};
use super::{Variable, operation::translate, writer::Id};
use crate::lower::Array;

const LOWERED: &str = "lowering leaves no such access";

const ALL_MEMORY: MemorySemantics = MemorySemantics::UNIFORM_MEMORY.union(MemorySemantics::WORKGROUP_MEMORY);

impl Body<'_, '_> {
    /// A pointer to a value of type `ty` at a lowered address.
    fn pointer(&mut self, address: Value, ty: Type) -> (Id, StorageClass) {
        let (function, element) = (self.function, self.ty(ty));
        let Some(offset) = function.source(address).filter(|inst| matches!(inst.op, Op::Offset { .. })) else {
            let writer = &mut self.emitter.writer;
            match ty.lane_bits() {
                8 => writer.require(Capability::StorageBuffer8BitAccess),
                16 => writer.require(Capability::StorageBuffer16BitAccess),
                _ => {}
            }
            let class = StorageClass::PhysicalStorageBuffer;
            let (pointer, bits) = (writer.pointer(class, element), self.value(address));
            return (self.typed(Spirv::ConvertUToPtr, pointer, &[bits]), class);
        };
        let Some(&Op::Slot(slot)) = function.source(offset.args[0]).map(|inst| &inst.op) else {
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

    /// Returns 0 where there is no result.
    pub(super) fn access(&mut self, inst: &InstData) -> Id {
        let ty = self.function.type_of(*inst.args.get(1).unwrap_or_else(|| &inst.results[0]));
        let (pointer, class) = self.pointer(inst.args[0], ty);
        let values: Vec<_> = inst.args[1..].iter().rev().map(|&value| self.value(value)).collect();
        let mut operands = vec![pointer];
        let op = match inst.op {
            Op::Load(access) | Op::Store(access) => {
                let volatile = if access.volatile { MemoryAccess::VOLATILE } else { MemoryAccess::NONE };
                operands.extend(&values);
                match class {
                    StorageClass::PhysicalStorageBuffer => {
                        operands.extend([(volatile | MemoryAccess::ALIGNED).bits(), access.align])
                    }
                    _ => operands.push(volatile.bits()),
                }
                if values.is_empty() { Spirv::Load } else { Spirv::Store }
            }
            Op::Atomic(op, ordering) => {
                let ordering = if self.emitter.request.features.implicit_order { Ordering::Relaxed } else { ordering };
                let scope = if class == StorageClass::Workgroup { Scope::Workgroup } else { Scope::Device };
                operands.extend([self.word(scope as u32), self.semantics(op, ordering)]);
                if op == AtomicOp::CompareExchange {
                    operands.push(self.semantics(AtomicOp::Load, ordering));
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

    /// Vulkan has nothing stronger than acquire and release.
    fn semantics(&mut self, op: AtomicOp, ordering: Ordering) -> Id {
        let acquires = op != AtomicOp::Store && !matches!(ordering, Ordering::Relaxed | Ordering::Release);
        let releases = op != AtomicOp::Load && !matches!(ordering, Ordering::Relaxed | Ordering::Acquire);
        self.word(match (acquires, releases) {
            (false, false) => 0,
            (true, false) => (MemorySemantics::ACQUIRE | ALL_MEMORY).bits(),
            (false, true) => (MemorySemantics::RELEASE | ALL_MEMORY).bits(),
            (true, true) => (MemorySemantics::ACQUIRE_RELEASE | ALL_MEMORY).bits(),
        })
    }

    pub(super) fn local_barrier(&mut self) {
        let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let operands = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()].map(|word| self.word(word));
        self.put(Spirv::ControlBarrier, &operands);
    }

    pub(super) fn synchronize(&mut self, op: &Op) {
        if self.emitter.request.features.implicit_order && *op != Op::Barrier {
            return;
        }
        let semantics = self.semantics(AtomicOp::Exchange, Ordering::AcqRel);
        let scope = self.word(match op {
            Op::Fence(_) => Scope::Device,
            Op::Barrier => Scope::Workgroup,
            _ => Scope::Subgroup,
        } as u32);
        match op {
            Op::Fence(_) => self.put(Spirv::MemoryBarrier, &[scope, semantics]),
            _ => self.put(Spirv::ControlBarrier, &[scope, scope, semantics]),
        }
    }
}
