//! Decides how far a shader's accesses must be seen.
//!
//! A GPU's first-level caches are not coherent, and a group may span several. Vulkan makes a write reach another
//! work-item only if the shader asks for it: under the Vulkan memory model by marking accesses as not private, and
//! barriers as making them available and visible; without that model by marking the memory as coherent. A shader that
//! never orders global memory and has no volatile access to it asks for none of this.

use rspirv::spirv::{MemoryAccess, MemorySemantics, Scope, StorageClass};
use weft_ir::{Access, Module, Op, Ordering, Space};
use weft_optimizations::Optimization;

use crate::Request;

#[derive(Clone, Copy)]
pub struct Coherence {
    /// The shader declares the Vulkan memory model.
    pub has_model: bool,
    /// Work-items may pass data through plain accesses to global memory.
    shares_global: bool,
    /// Of all that orders global memory. It is the device's wherever groups may hand data over, because only some GPUs
    /// let a write that a barrier made available to the group go on to the device with another work-item's release.
    pub scope: Scope,
    implicit_order: bool,
}

impl Coherence {
    pub fn of(module: &Module, request: &Request) -> Self {
        let mut hands_over = false;
        let mut shares_global = request.fences_global_memory;
        let mut has_volatile = false;
        for function in module.functions.values() {
            for inst in function.insts.values() {
                let is_global = || function.type_of(inst.args[0]).space() == Some(Space::Global);
                match inst.op {
                    Op::Atomic(_, Ordering::Relaxed) => {}
                    Op::Atomic(..) if !is_global() => shares_global = true,
                    Op::GroupFence => shares_global = true,
                    Op::Atomic(..) | Op::Fence(_) => hands_over = true,
                    Op::Load(access) | Op::Store(access) => has_volatile |= access.volatile && is_global(),
                    _ => {}
                }
            }
        }
        shares_global = shares_global || hands_over || !Optimization::PrivateAccesses.fires();
        Self {
            has_model: request.features.memory_model && (shares_global || has_volatile),
            shares_global,
            scope: if hands_over { Scope::Device } else { Scope::Workgroup },
            implicit_order: request.features.implicit_order,
        }
    }

    /// Whether an access to global memory must go through a `Coherent` member.
    pub fn needs_decoration(self, volatile: bool) -> bool {
        !self.has_model && (self.shares_global || volatile)
    }

    /// A load's or a store's operands other than its alignment, and the scope that they take.
    pub fn access(
        self,
        class: StorageClass,
        Access { volatile, invariant, .. }: Access,
        stores: bool,
    ) -> (MemoryAccess, Option<Scope>) {
        let plain = if volatile { MemoryAccess::VOLATILE } else { MemoryAccess::NONE };
        let scope = match class {
            StorageClass::Workgroup if self.has_model => Scope::Workgroup,
            StorageClass::PhysicalStorageBuffer | StorageClass::StorageBuffer
                if self.has_model && (self.shares_global && !invariant || volatile) =>
            {
                Scope::Device
            }
            _ => return (plain, None),
        };
        let shared = plain | MemoryAccess::NON_PRIVATE_POINTER;
        if !volatile || self.implicit_order {
            return (shared, None);
        }
        let at_once = if stores { MemoryAccess::MAKE_POINTER_AVAILABLE } else { MemoryAccess::MAKE_POINTER_VISIBLE };
        (shared | at_once, Some(scope))
    }

    pub fn semantics(self, acquires: bool, releases: bool, memory: MemorySemantics) -> MemorySemantics {
        let mut semantics = match (acquires, releases) {
            (false, false) => return MemorySemantics::empty(),
            (true, false) => MemorySemantics::ACQUIRE | memory,
            (false, true) => MemorySemantics::RELEASE | memory,
            (true, true) => MemorySemantics::ACQUIRE_RELEASE | memory,
        };
        semantics.set(MemorySemantics::MAKE_VISIBLE, self.has_model && acquires);
        semantics.set(MemorySemantics::MAKE_AVAILABLE, self.has_model && releases);
        semantics
    }
}
