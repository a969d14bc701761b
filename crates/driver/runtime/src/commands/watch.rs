//! Tells the checker what a launch can reach, and which bytes of a buffer the host's commands write.

use std::ops::Range;
use std::sync::Arc;

use opencl_sys::{self as cl, cl_mem_flags};
use weft_device::{Code, Command, Grid, Place, Reach, Specialization, Watch, Written};

use super::operands::NamedMemory;
use crate::kernel::{Binding, Instance};
use crate::region::Region;
use crate::residency::Access;
use crate::{CommandBuilder, Kernel, Memory, Queue, Result, SvmAllocation};

fn reach(addresses: Range<u64>, flags: cl_mem_flags) -> Reach {
    let is_read_only = flags & cl::CL_MEM_READ_ONLY != 0;
    Reach { addresses, is_read_only, is_write_only: flags & cl::CL_MEM_WRITE_ONLY != 0, written: None }
}

impl Queue {
    /// The code for a launch while kernels are checked. This one may be left out, or be on a device without a checker.
    #[cold]
    pub(super) fn prepare_watched(
        &self,
        kernel: &Kernel,
        instance: &Instance,
        grid: &Grid,
        specialization: &Specialization,
        memory: &NamedMemory,
    ) -> Result<Code> {
        let back_end = &instance.code.back_end;
        let chosen = weft_settings::get().checked_kernels.as_ref();
        let is_chosen = chosen.is_none_or(|names| names.contains(&instance.description().name));
        let watch = is_chosen.then(|| self.watch(kernel, instance)).transpose()?;
        let checked = watch.and_then(|watch| back_end.prepare_checked(grid, specialization, watch));
        // Only checked code notes what it writes, and not in an image, which may lie over a buffer.
        for (object, access) in &memory.objects {
            if *access != Access::Read && (checked.is_none() || object.image.is_some()) {
                object.storage.count_as_written();
            }
        }
        Ok(checked.unwrap_or_else(|| back_end.prepare(grid, specialization))?)
    }

    fn watch(&self, kernel: &Kernel, instance: &Instance) -> Result<Watch> {
        let bindings = kernel.bound.lock().bindings.clone();
        let arguments = bindings.iter().map(|binding| self.reach_of(binding)).collect::<Result<_>>()?;
        let mut others = Vec::new();
        if instance.description().uses.indirect_pointers {
            let allocations = self.context.svm.all();
            others.extend(allocations.iter().filter_map(|allocation| self.reach_of_svm(allocation)));
            let buffers = self.context.by_device_address.read().clone();
            for buffer in buffers.into_iter().filter(|((domain, _), _)| *domain == self.domain) {
                others.extend(self.reach_of_buffer(buffer.1.upgrade())?);
            }
        }
        let checks = weft_settings::get().checks.in_kernels();
        Ok(Watch { checks, arguments, others, observer: crate::check::observer(kernel) })
    }

    fn reach_of(&self, binding: &Binding) -> Result<Option<Reach>> {
        match *binding {
            Binding::Memory(ref memory) => self.reach_of_buffer(memory.upgrade()),
            Binding::DevicePointer(address) => self.reach_of_buffer(self.context.buffer_at(self.domain, address)),
            Binding::Local(size) => Ok(Some(reach(0..size, 0))),
            Binding::SvmPointer(address) => {
                Ok(self.context.svm.find_pointee(address).and_then(|allocation| self.reach_of_svm(&allocation)))
            }
            Binding::Unset | Binding::Plain | Binding::Sampler(_) => Ok(None),
        }
    }

    fn reach_of_svm(&self, allocation: &SvmAllocation) -> Option<Reach> {
        allocation.is_native_to(&self.device).then(|| reach(allocation.bounds.clone(), allocation.flags()))
    }

    fn reach_of_buffer(&self, memory: Option<Arc<Memory>>) -> Result<Option<Reach>> {
        let Some(buffer) = memory.filter(|memory| memory.image.is_none()) else { return Ok(None) };
        let start = buffer.device_address(self.domain)?;
        let written = buffer.storage.written.clone().map(|written| (written, buffer.offset));
        Ok(Some(Reach { written, ..reach(start..start + buffer.size, buffer.flags) }))
    }
}

/// The bytes of an object's storage that each row of a region covers.
fn rows(memory: &Memory, region: &Region) -> impl Iterator<Item = Range<u64>> + Send + use<> {
    let extent = region.extent;
    region.side(Place::Host(memory.offset)).rows(extent).map(move |start| start..start + extent[0])
}

/// The shadow of an object, while it still has something to learn.
fn incomplete_shadow(memory: &Memory) -> Option<Arc<Written>> {
    memory.storage.written.as_ref().filter(|written| !written.is_complete()).cloned()
}

impl CommandBuilder<'_> {
    #[inline]
    pub(crate) fn note_written(&mut self, memory: &Memory, region: &Region) {
        if let Some(written) = incomplete_shadow(memory) {
            let rows = rows(memory, region);
            self.in_turn(move || rows.for_each(|row| written.note(row)));
        }
    }

    #[inline]
    pub(crate) fn note_copied(&mut self, source: &Memory, from: &Region, target: &Memory, to: &Region) {
        let is_in_turn = self.queue.device.is_host() && source.image.is_none();
        let Some(origin) = incomplete_shadow(source).filter(|_| is_in_turn) else {
            return self.note_written(target, to);
        };
        if let Some(written) = incomplete_shadow(target) {
            let pairs = rows(target, to).zip(rows(source, from));
            self.in_turn(move || pairs.for_each(|(to, from)| written.note_copy(to, &origin, from.start)));
        }
    }

    /// Makes it a step of the command. Another device takes no such step, so there it is done early.
    fn in_turn(&mut self, note: impl FnOnce() + Send + 'static) {
        if self.queue.device.is_host() { self.job.steps.push(Command::Call(Box::new(note))) } else { note() }
    }
}
