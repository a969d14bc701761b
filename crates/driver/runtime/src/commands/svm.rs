//! Commands on shared virtual memory. The host and the device see the same bytes, so maps and migrations only check.

use std::sync::Arc;

use opencl_sys::{cl_map_flags, cl_mem_migration_flags};
use weft_device::{Place, Side, Svm};

use super::buffer::{check_migration_flags, check_pattern};
use super::map::check_map_flags;
use crate::svm::{SvmAllocation, SvmUse};
use crate::{CommandBuilder, Queue, Result, SvmType, ensure, fail, headroom};

/// The application's function that frees the pointers of clEnqueueSVMFree.
pub type SvmFreeCallback = Box<dyn FnOnce(Vec<u64>) + Send>;

impl Queue {
    pub fn check_svm(&self) -> Result<()> {
        let device = &self.device;
        ensure!(device.capabilities().svm != Svm::None, CL_INVALID_OPERATION, "{} has no SVM", device.name());
        Ok(())
    }

    /// For what either SVM or unified shared memory allows.
    pub(crate) fn check_pointers(&self) -> Result<()> {
        let device = &self.device;
        let has_pointers = SvmType::ALL.iter().any(|kind| kind.is_offered_by(device));
        ensure!(has_pointers, CL_INVALID_OPERATION, "{} has neither SVM nor unified shared memory", device.name());
        Ok(())
    }
}

impl CommandBuilder<'_> {
    /// For the calls of OpenCL 2.0, which a device with only unified shared memory must refuse.
    pub fn with_svm(&mut self) -> Result<&mut Self> {
        self.queue.check_svm()?;
        Ok(self)
    }

    /// Where the device finds a range of an allocation, which the command then keeps.
    pub(crate) fn use_svm(&mut self, allocation: Arc<SvmAllocation>, address: u64, size: u64) -> Result<Place> {
        allocation.check_room(address, size)?;
        let device = &self.queue.device;
        let Some(place) = allocation.place(address, device) else {
            fail!(CL_INVALID_VALUE, "{address:#x} is in the memory of another device than {}", device.name());
        };
        self.svm_use = self.svm_use.max(SvmUse::Named);
        self.retain(allocation);
        Ok(place)
    }

    /// A range of an allocation, or of ordinary memory of the host.
    fn any_range(&mut self, address: u64, size: u64) -> Result<Place> {
        self.queue.check_pointers()?;
        ensure!(address != 0, CL_INVALID_VALUE, "the pointer is null");
        ensure!(address.checked_add(size).is_some(), CL_INVALID_VALUE, "no memory has {size} bytes at {address:#x}");
        match self.queue.context.svm.find(address) {
            Some(allocation) => self.use_svm(allocation, address, size),
            None => Ok(Place::Host(address)),
        }
    }

    /// A range that the device shares.
    fn shared_range(&mut self, address: u64, size: u64) -> Result<Place> {
        let place = self.any_range(address, size)?;
        let device = &self.queue.device;
        let is_shared = place == Place::Device(address) || device.capabilities().svm == Svm::System;
        ensure!(is_shared, CL_INVALID_VALUE, "{address:#x} is in no allocation that {} reaches", device.name());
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

    /// With no bytes to copy, any pointer will do.
    ///
    /// # Safety
    /// At each address that is neither null nor in an allocation, the command must be free to use `size` bytes until it
    /// ends.
    pub unsafe fn copy_svm(&mut self, source: u64, target: u64, size: u64) -> Result<()> {
        if size == 0 {
            return self.queue.check_pointers();
        }
        let from = self.any_range(source, size)?;
        let to = self.any_range(target, size)?;
        ensure!(source.abs_diff(target) >= size, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        self.note_host_write(target..target + size);
        let source = Side::linear(from, size);
        let target = Side::linear(to, size);
        // SAFETY: the command keeps an allocation, and the caller vouches for other memory.
        unsafe { self.upload(source, target, [size, 1, 1]) }
    }

    /// # Safety
    /// As for [`Self::copy_svm`].
    pub unsafe fn fill_svm(&mut self, address: u64, pattern: &[u8], size: u64) -> Result<()> {
        if size == 0 {
            self.queue.check_pointers()?;
            return check_pattern(pattern, address, size);
        }
        let target = self.shared_range(address, size)?;
        check_pattern(pattern, address, size)?;
        self.note_host_write(address..address + size);
        // SAFETY: the command keeps an allocation, and the caller vouches for other memory.
        unsafe { self.fill(Side::linear(target, size), [size, 1, 1], pattern) };
        Ok(())
    }

    pub fn map_svm(&mut self, flags: cl_map_flags, address: u64, size: u64) -> Result<()> {
        self.queue.check_svm()?;
        self.shared_range(address, size)?;
        ensure!(size != 0, CL_INVALID_VALUE, "a mapping cannot be empty");
        let allocation = self.queue.context.svm.find(address);
        let is_on_host = allocation.is_none_or(|allocation| allocation.is_on_host());
        ensure!(is_on_host, CL_INVALID_VALUE, "{address:#x} is in a device allocation, which the host cannot map");
        check_map_flags(flags)
    }

    pub fn unmap_svm(&mut self, address: u64) -> Result<()> {
        self.queue.check_svm()?;
        self.shared_range(address, 0).map(drop)
    }

    /// A pointer with no size in `sizes` has the size 0, and may then be null.
    pub fn migrate_svm(&mut self, pointers: &[u64], sizes: &[u64], flags: cl_mem_migration_flags) -> Result<()> {
        self.queue.check_svm()?;
        for (index, &address) in pointers.iter().enumerate() {
            let size = sizes.get(index).copied().unwrap_or(0);
            if address != 0 || size != 0 {
                self.shared_range(address, size)?;
            }
        }
        check_migration_flags(flags)
    }

    /// A hint of unified shared memory, which is ignored where it cannot apply. Advice has no flags.
    pub fn hint_usm(&mut self, address: u64, size: u64, flags: cl_mem_migration_flags) -> Result<()> {
        self.queue.check_pointers()?;
        ensure!(address != 0 || size == 0, CL_INVALID_VALUE, "the pointer is null");
        if let Some(allocation) = self.queue.context.svm.find(address) {
            allocation.check_room(address, size)?;
        }
        check_migration_flags(flags)
    }
}
