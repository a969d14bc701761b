//! Launches of kernels and of native functions.

use std::{ops::Range, sync::Arc};

use opencl_sys as cl;
use smallvec::SmallVec;
use weft_abi::SMALL_LIMIT;
use weft_device::{Arguments, Command, Grid, Launch, Specialization, Svm};
use weft_program::{Argument, ArgumentKind};

use crate::kernel::{Binding, Instance, next_local_offset};
use crate::residency::Access;
use crate::{Device, Kernel, Memory, Queue, Result, Work, ensure, fail};

/// A launch's sizes as the application gave them. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
}

/// A kernel's arguments for one launch.
struct Resolved {
    block: Arguments,
    local_size: u64,
    large: bool,
    /// The addresses of the buffers, for as long as they are disjoint and the only pointers.
    disjoint: Option<SmallVec<[Range<u64>; 8]>>,
    constants: SmallVec<[(u32, u64); 4]>,
}

/// `const` can be cast away, so it proves nothing.
#[inline]
pub(crate) fn only_reads(memory: &Memory, argument: &Argument) -> bool {
    memory.flags & cl::CL_MEM_READ_ONLY != 0
        || matches!(argument.kind, ArgumentKind::Constant | ArgumentKind::Image(_, weft_program::Access::ReadOnly))
}

impl NdRange {
    #[inline]
    fn grid(&self, instance: &Instance, device: &Device) -> Result<Grid> {
        let Self { dimensions, offset, global, local } = *self;
        let items = global.iter().try_fold(1u64, |items, &size| items.checked_mul(size));
        ensure!(items.is_some(), CL_INVALID_GLOBAL_WORK_SIZE, "the global size {global:?} has over 2^64 work-items");
        let ends_fit = (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some());
        ensure!(ends_fit, CL_INVALID_GLOBAL_OFFSET, "the offset {offset:?} and the size {global:?} pass 2^64");

        let description = instance.description();
        let required = description.required_group_size.map(|size| size.map(u64::from));
        let Some(group) = local.or(required) else {
            let group = instance.code.choose_group(global.map(|size| size.max(1)));
            return Ok(Grid { dimensions, offset, global, group });
        };
        if let Some(required) = required {
            ensure!(
                group == required,
                CL_INVALID_WORK_GROUP_SIZE,
                "the kernel requires groups of {required:?}, not {group:?}"
            );
        }
        let extent = device.capabilities().max_group_extent;
        let fits = (0..3).all(|axis| group[axis] <= extent[axis].into());
        ensure!(fits, CL_INVALID_WORK_ITEM_SIZE, "the group size {group:?} passes the device's limits of {extent:?}");
        let limit = instance.code.limits()?.max_group_size;
        let fits = (1..=limit.into()).contains(&group.iter().product::<u64>()) || global.contains(&0);
        ensure!(fits, CL_INVALID_WORK_GROUP_SIZE, "a group of {group:?} does not have from 1 to {limit} work-items");
        let grid = Grid { dimensions, offset, global, group: group.map(|size| size.max(1) as u32) };
        ensure!(
            !description.uniform_groups || global.contains(&0) || grid.is_uniform(),
            CL_INVALID_WORK_GROUP_SIZE,
            "the group size {group:?} does not divide the global size {global:?}, which needs -cl-std=CL2.0 or later"
        );
        Ok(grid)
    }
}

impl Queue {
    /// The group size that a launch which names none would get.
    pub fn suggest_group(&self, kernel: &Kernel, range: &NdRange) -> Result<[u32; 3]> {
        self.context.check_owns(kernel)?;
        let instance = kernel.instance(&self.device)?;
        ensure!(!range.global.contains(&0), CL_INVALID_GLOBAL_WORK_SIZE, "the global size {:?} is empty", range.global);
        Work::new(self).resolve(kernel)?;
        Ok(range.grid(instance, &self.device)?.group)
    }
}

impl Work<'_> {
    #[inline]
    pub fn launch(&mut self, kernel: &Kernel, range: &NdRange) -> Result<()> {
        let queue = self.queue;
        queue.context.check_owns(kernel)?;
        let instance = kernel.instance(&queue.device)?;
        let Resolved { block, local_size, large, disjoint, constants } = self.resolve(kernel)?;
        let grid = range.grid(instance, &queue.device)?;
        let description = instance.description();
        let (wanted, limit) =
            (local_size.saturating_add(description.local_size), queue.device.capabilities().local_memory_size);
        ensure!(wanted <= limit, CL_OUT_OF_RESOURCES, "the kernel needs {wanted} bytes of local memory, of {limit}");
        if grid.global.contains(&0) {
            return Ok(());
        }

        let large = large || (0..3).any(|axis| grid.offset[axis] + grid.global[axis] >= SMALL_LIMIT);
        let specialization = Specialization {
            large,
            disjoint: disjoint.is_some(),
            constants: &constants,
            arguments: &block,
            local_size,
        };
        let code = instance.code.back_end.prepare(&grid, &specialization)?;
        let mut launch = Launch { code, grid, arguments: block, local_size, printf: 0, globals: 0 };
        if description.uses.globals
            && let Some(globals) = instance.executable.globals(&queue.context.homes[queue.home])?
        {
            launch.globals = globals.address();
            self.keep(globals);
        }
        if weft_settings::get().compare {
            return self.launch_compared(kernel, instance, launch, &constants);
        }
        self.add_launch(description, launch)
    }

    #[inline]
    pub(crate) fn add_launch(&mut self, description: &weft_program::Kernel, launch: Launch) -> Result<()> {
        if description.uses.printf {
            return self.launch_printing(launch);
        }
        self.job.commands.push(Command::Launch(launch));
        Ok(())
    }

    #[inline]
    fn resolve(&mut self, kernel: &Kernel) -> Result<Resolved> {
        let description = kernel.description();
        let bound = kernel.bound.lock();
        let block = Arguments::from_slice(&bound.block);
        let mut resolved = Resolved {
            block,
            local_size: 0,
            large: false,
            disjoint: Some(SmallVec::new()),
            constants: SmallVec::new(),
        };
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
                    self.pass_memory(memory, index, argument, &mut resolved)?
                }
                &Binding::Local(size) => {
                    let offset = next_local_offset(resolved.local_size);
                    resolved.local_size = offset.saturating_add(size);
                    offset
                }
                &Binding::Sampler(bits) => {
                    resolved.constants.push((index, bits));
                    continue;
                }
                &Binding::SvmPointer(address) => self.pass_svm(address, &mut resolved)?,
                &Binding::DevicePointer(address) => self.pass_device_pointer(address, &mut resolved)?,
            };
            resolved.block[argument.offset as usize..][..8].copy_from_slice(&word.to_ne_bytes());
        }
        for &address in bound.svm_pointers.iter().filter(|&&address| address != 0) {
            self.pass_svm(address, &mut resolved)?;
        }
        for &address in &bound.device_pointers {
            self.pass_device_pointer(address, &mut resolved)?;
        }
        Ok(resolved)
    }

    #[inline]
    fn pass_memory(
        &mut self,
        memory: Arc<Memory>,
        index: u32,
        argument: &Argument,
        resolved: &mut Resolved,
    ) -> Result<u64> {
        let bytes = 0..memory.size;
        let access = if only_reads(&memory, argument) { Access::Read } else { Access::Modify };
        resolved.large |= memory.size >= SMALL_LIMIT;
        let Some(image) = &memory.image else {
            let address = self.touch(memory, bytes.clone(), access)?;
            let own = address..address.saturating_add(bytes.end);
            resolved
                .disjoint
                .take_if(|others| others.iter().any(|other| other.start < own.end && own.start < other.end));
            resolved.disjoint.iter_mut().for_each(|others| others.push(own.clone()));
            return Ok(address);
        };
        resolved.disjoint = None;
        let descriptor = image.describe(self.touch(memory.clone(), bytes, access)?);
        resolved.constants.push((index, descriptor.constant()));
        image.descriptor_address(&self.queue.context.homes, self.queue.home, &descriptor)
    }

    fn pass_svm(&mut self, address: u64, resolved: &mut Resolved) -> Result<u64> {
        self.check_svm()?;
        resolved.disjoint = None;
        let owner = self.queue.context.svm.find_pointee(address);
        resolved.large |= owner.as_ref().is_none_or(|(bounds, _)| bounds.end - bounds.start >= SMALL_LIMIT);
        match owner {
            Some((_, allocation)) => self.keep(allocation),
            None if self.queue.device.capabilities().svm == Svm::System => {}
            None => {
                fail!(CL_INVALID_OPERATION, "{address:#x} is not from clSVMAlloc, and the device has no system SVM")
            }
        }
        Ok(address)
    }

    /// An address in no buffer is passed as it is: it may be meant for another of the context's devices.
    fn pass_device_pointer(&mut self, address: u64, resolved: &mut Resolved) -> Result<u64> {
        resolved.disjoint = None;
        let buffer = self.queue.context.buffer_at(self.queue.home, address);
        resolved.large |= buffer.as_ref().is_none_or(|buffer| buffer.size >= SMALL_LIMIT);
        if let Some(buffer) = buffer {
            let access = if buffer.flags & cl::CL_MEM_READ_ONLY != 0 { Access::Read } else { Access::Modify };
            let bytes = 0..buffer.size;
            self.touch(buffer, bytes, access)?;
        }
        Ok(address)
    }

    /// A native kernel. It is given a copy of `arguments`, with each buffer's address at that buffer's offset.
    pub fn call(
        &mut self,
        function: impl FnOnce(*mut u8) + Send + 'static,
        arguments: &[u8],
        buffers: &[(Arc<Memory>, usize)],
    ) -> Result<()> {
        let device = &self.queue.device;
        ensure!(device.is_host(), CL_INVALID_OPERATION, "{} cannot run native kernels", device.name());
        let mut bytes = arguments.to_vec();
        for (buffer, offset) in buffers {
            self.range(buffer, 0, 0)?;
            let Some(slot) = bytes.get_mut(*offset..).and_then(|rest| rest.first_chunk_mut()) else {
                fail!(CL_INVALID_VALUE, "a buffer's place is outside the {} bytes of arguments", arguments.len());
            };
            *slot = self.touch(buffer.clone(), 0..buffer.size, Access::Modify)?.to_ne_bytes();
        }
        // As aligned as malloc's memory, since the function reads it as a struct.
        bytes.resize(bytes.len().next_multiple_of(16), 0);
        let mut words: Vec<u128> = bytes.as_chunks().0.iter().map(|&word| u128::from_ne_bytes(word)).collect();
        self.job.commands.push(Command::Call(Box::new(move || {
            function(if words.is_empty() { std::ptr::null_mut() } else { words.as_mut_ptr().cast() });
        })));
        Ok(())
    }
}
