//! Commands on shared virtual memory. The host and the device see the same bytes, so maps and migrations only check.

use opencl_sys::{cl_map_flags, cl_mem_migration_flags};
use weft_device::{Place, Side, Svm};

use super::buffer::{check_migration_flags, check_pattern};
use super::map::check_map_flags;
use crate::{CommandBuilder, Queue, Result, ensure, headroom};

/// The application's function that frees the pointers of clEnqueueSVMFree.
pub type SvmFreeCallback = Box<dyn FnOnce(Vec<u64>) + Send>;

impl Queue {
    pub(super) fn check_svm(&self) -> Result<()> {
        let device = &self.device;
        ensure!(device.capabilities().svm != Svm::None, CL_INVALID_OPERATION, "{} has no SVM", device.name());
        Ok(())
    }
}

impl CommandBuilder<'_> {
    /// A range of an SVM allocation, or of ordinary memory of the host.
    fn any_range(&mut self, address: u64, size: u64) -> Result<Place> {
        self.queue.check_svm()?;
        ensure!(address != 0, CL_INVALID_VALUE, "the pointer is null");
        let Some((bounds, allocation)) = self.queue.context.svm.find(address) else {
            return Ok(Place::Host(address));
        };
        let room = bounds.end - address;
        ensure!(size <= room, CL_INVALID_VALUE, "{size} bytes are wanted at {address:#x}, where {room} are allocated");
        self.retain(allocation);
        Ok(Place::Device(address))
    }

    /// A range that the device shares.
    fn shared_range(&mut self, address: u64, size: u64) -> Result<Place> {
        let place = self.any_range(address, size)?;
        let is_shared = place == Place::Device(address) || self.queue.device.capabilities().svm == Svm::System;
        ensure!(is_shared, CL_INVALID_VALUE, "{address:#x} is not in an SVM allocation of this context");
        Ok(place)
    }

    /// Frees when the command's turn comes, through `free` if the application gave a function for it.
    pub fn free_svm(&mut self, pointers: &[u64], free: Option<SvmFreeCallback>) -> Result<()> {
        self.queue.check_svm()?;
        headroom::check_for_copy(size_of_val(pointers))?;
        let pointers = pointers.to_vec();
        let context = self.queue.context.clone();
        self.job.cleanup.epilogue = Some(Box::new(move || match free {
            Some(free) => free(pointers),
            None => pointers.into_iter().filter_map(|pointer| context.free_svm(pointer).err()).for_each(|error| {
                tracing::error!("clEnqueueSVMFree: {error}");
            }),
        }));
        Ok(())
    }

    /// # Safety
    /// At each address that is neither null nor in an SVM allocation, the command must be free to use `size` bytes
    /// until it ends.
    pub unsafe fn copy_svm(&mut self, source: u64, target: u64, size: u64) -> Result<()> {
        let from = self.any_range(source, size)?;
        let to = self.any_range(target, size)?;
        ensure!(source.abs_diff(target) >= size, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        self.note_host_write(target..target.saturating_add(size));
        let source = Side::linear(from, size);
        let target = Side::linear(to, size);
        match from {
            // SAFETY: the command keeps an SVM allocation, and the caller vouches for other memory.
            Place::Host(_) => unsafe { self.upload(source, target, [size, 1, 1]) }?,
            // SAFETY: as above.
            Place::Device(_) => unsafe { self.transfer(source, target, [size, 1, 1]) },
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::copy_svm`].
    pub unsafe fn fill_svm(&mut self, address: u64, pattern: &[u8], size: u64) -> Result<()> {
        let target = self.shared_range(address, size)?;
        check_pattern(pattern, address, size)?;
        self.note_host_write(address..address.saturating_add(size));
        // SAFETY: the command keeps an SVM allocation, and the caller vouches for other memory.
        unsafe { self.fill(Side::linear(target, size), [size, 1, 1], pattern) };
        Ok(())
    }

    pub fn map_svm(&mut self, flags: cl_map_flags, address: u64, size: u64) -> Result<()> {
        self.shared_range(address, size)?;
        ensure!(size != 0, CL_INVALID_VALUE, "a mapping cannot be empty");
        check_map_flags(flags)
    }

    pub fn unmap_svm(&mut self, address: u64) -> Result<()> {
        self.shared_range(address, 0).map(drop)
    }

    /// A pointer with no size in `sizes` has the size 0.
    pub fn migrate_svm(&mut self, pointers: &[u64], sizes: &[u64], flags: cl_mem_migration_flags) -> Result<()> {
        for (index, &address) in pointers.iter().enumerate() {
            let size = sizes.get(index).copied().unwrap_or(0);
            self.shared_range(address, size)?;
        }
        check_migration_flags(flags)
    }
}
