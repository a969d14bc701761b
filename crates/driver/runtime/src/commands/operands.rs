//! Turns the arguments that the application has set into an argument block, and finds the memory that they name.

use std::{any::Any, ops::Range, sync::Arc};

use opencl_sys as cl;
use smallvec::SmallVec;
use weft_abi::{SMALL_LIMIT, image::sampler::FILTER_LINEAR};
use weft_device::{Arguments, Svm};
use weft_program::{Argument, ArgumentKind, ImageType};

use crate::kernel::{Binding, next_local_offset};
use crate::residency::Access;
use crate::svm::SvmUse;
use crate::{Kernel, Memory, Queue, Result, fail};

/// A kernel's arguments, as they stood at one moment.
#[derive(Default)]
pub(super) struct Operands {
    pub block: Arguments,
    pub local_size: u64,
    /// Some pointer may reach further than [`SMALL_LIMIT`].
    pub large: bool,
    /// Some pointer is not the start of a buffer or an allocation, or two of those share a byte.
    pub may_alias: bool,
    /// The formats of the images and the bits of the samplers.
    pub constants: SmallVec<[(u32, u64); 4]>,
    pub memory: NamedMemory,
    /// The buffers so far, while they cannot alias.
    extents: SmallVec<[Range<u64>; 8]>,
}

/// The memory that a launch can reach.
#[derive(Default)]
pub(super) struct NamedMemory {
    /// Those that may have to move to the device first.
    pub objects: SmallVec<[(Arc<Memory>, Access); 4]>,
    /// The owners of memory that stays where it is.
    pub pinned: Vec<Arc<dyn Any + Send + Sync>>,
    pub svm_use: SvmUse,
}

/// `const` can be cast away, so it proves nothing.
#[inline]
pub(crate) fn only_reads(memory: &Memory, argument: &Argument) -> bool {
    memory.flags & cl::CL_MEM_READ_ONLY != 0
        || matches!(argument.kind, ArgumentKind::Constant | ArgumentKind::Image(_, weft_program::Access::ReadOnly))
}

fn is_linear_sampler(binding: &Binding) -> bool {
    matches!(binding, Binding::Sampler(bits) if bits & u64::from(FILTER_LINEAR) != 0)
}

impl Operands {
    /// Fills in a value that is still empty. It is large, and moving it would show in a launch's cost.
    #[inline]
    pub fn gather(&mut self, queue: &Queue, kernel: &Kernel) -> Result<()> {
        let description = kernel.description();
        let bound = kernel.bound.lock();
        kernel.block.read_into(&mut self.block);
        for (index, (binding, argument)) in (0..).zip(bound.bindings.iter().zip(&description.arguments)) {
            let word = match binding {
                Binding::Plain => continue,
                Binding::Unset => {
                    fail!(CL_INVALID_KERNEL_ARGS, "argument {index} of '{}' is not set", description.name)
                }
                Binding::Memory(memory) => {
                    let Some(memory) = memory.upgrade() else {
                        fail!(CL_INVALID_KERNEL_ARGS, "argument {index} of '{}' has been released", description.name);
                    };
                    self.pass_memory(queue, memory, index, argument)?
                }
                &Binding::Local(size) => {
                    let offset = next_local_offset(self.local_size);
                    self.local_size = offset.saturating_add(size);
                    offset
                }
                &Binding::Sampler(bits) => {
                    self.constants.push((index, bits));
                    continue;
                }
                &Binding::SvmPointer(address) => self.pass_svm(queue, address)?,
                &Binding::DevicePointer(address) => self.pass_device_pointer(queue, address),
            };
            self.block[argument.offset as usize..][..size_of::<u64>()].copy_from_slice(&word.to_ne_bytes());
        }
        for &address in bound.svm_pointers.iter().chain(&bound.usm_pointers).filter(|&&address| address != 0) {
            self.may_alias = true;
            self.pass_svm(queue, address)?;
        }
        if description.uses.indirect_pointers && bound.indirect_types.contains(&true) {
            self.memory.svm_use = SvmUse::Any;
        }
        for &address in &bound.device_pointers {
            self.pass_device_pointer(queue, address);
        }
        if description.uses.images && (description.uses.linear_samplers || bound.bindings.iter().any(is_linear_sampler))
        {
            self.pass_textures(queue, &description.arguments, &bound.bindings)?;
        }
        Ok(())
    }

    /// Gives the texture units each 2D image that they can take. Their cache does not see a launch's own stores, so
    /// no argument may write the pixels.
    fn pass_textures(&mut self, queue: &Queue, arguments: &[Argument], bindings: &[Binding]) -> Result<()> {
        for (index, constant) in &mut self.constants {
            let argument = &arguments[*index as usize];
            let Binding::Memory(memory) = &bindings[*index as usize] else { continue };
            let Some(memory) = memory.upgrade() else { continue };
            let Some(image) = memory.image.as_ref().filter(|image| image.kind == ImageType::Image2d) else { continue };
            let writes_it = |(other, access): &(Arc<Memory>, Access)| {
                *access != Access::Read && Arc::ptr_eq(&other.storage, &memory.storage)
            };
            if self.memory.objects.iter().any(writes_it) {
                continue;
            }
            let descriptor = image.describe(memory.device_address(queue.domain)?);
            if let Some(textured) = image.textured_descriptor(&queue.context.domains, queue.domain, &descriptor)? {
                *constant = descriptor.with_textures().constant();
                let word = textured.address().to_ne_bytes();
                self.block[argument.offset as usize..][..word.len()].copy_from_slice(&word);
            }
        }
        Ok(())
    }

    #[inline]
    fn pass_memory(&mut self, queue: &Queue, memory: Arc<Memory>, index: u32, argument: &Argument) -> Result<u64> {
        let address = memory.device_address(queue.domain)?;
        self.large |= memory.size >= SMALL_LIMIT;
        let word = match &memory.image {
            None => {
                self.note_extent(address..address.saturating_add(memory.size));
                address
            }
            Some(image) => {
                self.may_alias = true;
                let descriptor = image.describe(address);
                self.constants.push((index, descriptor.constant()));
                if !queue.device.has_addresses() {
                    self.block.resize(self.block.len().next_multiple_of(size_of::<u64>()), 0);
                    self.block.extend_from_slice(&address.to_ne_bytes());
                }
                image.descriptor_address(&queue.context.domains, queue.domain, &descriptor)?
            }
        };
        let access = if only_reads(&memory, argument) { Access::Read } else { Access::Modify };
        self.memory.objects.push((memory, access));
        Ok(word)
    }

    #[inline]
    fn note_extent(&mut self, extent: Range<u64>) {
        let overlaps = |other: &Range<u64>| other.start < extent.end && extent.start < other.end;
        self.may_alias = self.may_alias || self.extents.iter().any(overlaps);
        if !self.may_alias {
            self.extents.push(extent);
        }
    }

    /// Any pointer may be passed, since the kernel need not follow it.
    fn pass_svm(&mut self, queue: &Queue, address: u64) -> Result<u64> {
        queue.check_pointers()?;
        self.memory.svm_use = self.memory.svm_use.max(SvmUse::Named);
        let Some(allocation) = queue.context.svm.find_pointee(address) else {
            if queue.device.capabilities().svm != Svm::System {
                tracing::warn!("a kernel is given {address:#x}, which is in no allocation of its context");
            }
            self.may_alias = true;
            self.large = true;
            return Ok(address);
        };
        self.large |= allocation.request.size >= SMALL_LIMIT;
        self.may_alias |= address != allocation.bounds.start;
        self.note_extent(allocation.bounds.clone());
        self.memory.pinned.push(allocation);
        Ok(address)
    }

    /// An address in no buffer is passed as it is: it may be meant for another of the context's devices.
    fn pass_device_pointer(&mut self, queue: &Queue, address: u64) -> u64 {
        self.may_alias = true;
        let buffer = queue.context.buffer_at(queue.domain, address);
        self.large |= buffer.as_ref().is_none_or(|buffer| buffer.size >= SMALL_LIMIT);
        if let Some(buffer) = buffer {
            let access = if buffer.flags & cl::CL_MEM_READ_ONLY != 0 { Access::Read } else { Access::Modify };
            self.memory.objects.push((buffer, access));
        }
        address
    }
}
