//! Shared virtual memory.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use opencl_sys::{self as cl, cl_svm_mem_flags};
use weft_device::{Allocation, Placement, Svm};
use weft_os::sync::RwLock;

use crate::domain::MemoryDomain;
use crate::memory::KERNEL_ACCESS;
use crate::{Context, Result, check, ensure, error, headroom, limits};

/// Commands hold it too, so that memory freed while in use outlives them.
type Shared = Arc<Box<dyn Allocation>>;

/// A context's allocations, by address.
#[derive(Default)]
pub(crate) struct SvmAllocations(RwLock<BTreeMap<u64, Entry>>);

struct Entry {
    size: u64,
    flags: cl_svm_mem_flags,
    allocation: Shared,
}

impl SvmAllocations {
    /// The allocation that an address lies in, with its bounds.
    pub fn find(&self, address: u64) -> Option<(Range<u64>, Shared)> {
        let allocations = self.0.read();
        let (&start, Entry { size, allocation, .. }) = allocations.range(..=address).next_back()?;
        (address - start < *size).then(|| (start..start + size, allocation.clone()))
    }

    /// The same for a pointer that is not null, which may rest just past the end of its allocation.
    pub fn find_pointee(&self, address: u64) -> Option<(Range<u64>, Shared)> {
        self.find(address).or_else(|| self.find(address - 1))
    }

    /// The bounds and the flags of those that start at these addresses.
    pub fn starting_in(&self, addresses: RangeInclusive<u64>) -> Vec<(Range<u64>, cl_svm_mem_flags)> {
        self.0.read().range(addresses).map(|(&start, entry)| (start..start + entry.size, entry.flags)).collect()
    }

    /// Whether an address lies in an allocation that was made with CL_MEM_SVM_ATOMICS.
    pub fn has_atomics(&self, address: u64) -> bool {
        let allocations = self.0.read();
        let nearest = allocations.range(..=address).next_back();
        nearest.is_some_and(|(&start, entry)| entry.flags & cl::CL_MEM_SVM_ATOMICS != 0 && address - start < entry.size)
    }
}

impl Context {
    /// The best level that some device has.
    pub(crate) fn svm_level(&self) -> Svm {
        self.devices.iter().map(|device| device.capabilities().svm).max().unwrap_or(Svm::None)
    }

    pub(crate) fn check_svm(&self) -> Result<()> {
        ensure!(self.svm_level() != Svm::None, CL_INVALID_OPERATION, "no device in the context has SVM");
        Ok(())
    }

    pub fn allocate_svm(&self, flags: cl_svm_mem_flags, size: u64, alignment: u32) -> Result<u64> {
        const FINE: cl_svm_mem_flags = cl::CL_MEM_SVM_FINE_GRAIN_BUFFER | cl::CL_MEM_SVM_ATOMICS;
        let are_valid = flags & !(KERNEL_ACCESS | FINE) == 0
            && (flags & KERNEL_ACCESS).count_ones() <= 1
            && flags & FINE != cl::CL_MEM_SVM_ATOMICS;
        ensure!(are_valid, CL_INVALID_VALUE, "{flags:#x} are not valid flags for SVM");
        let limit = self.max_allocation_size();
        ensure!((1..=limit).contains(&size), CL_INVALID_VALUE, "the size {size} is not from 1 to {limit}");
        let is_aligned =
            alignment == 0 || (alignment.is_power_of_two() && u64::from(alignment) <= limits::BASE_ALIGNMENT);
        ensure!(
            is_aligned,
            CL_INVALID_VALUE,
            "the alignment {alignment} is not a power of two up to {}",
            limits::BASE_ALIGNMENT
        );

        // The device that demands most allocates, and the others can use what it gives.
        let level = |domain: &&MemoryDomain| domain.device.capabilities().svm;
        let domain = self.domains.iter().filter(|domain| level(domain) != Svm::None).min_by_key(level);
        let domain = domain.ok_or_else(|| error!(CL_INVALID_OPERATION, "no device in the context has SVM"))?;
        let device = &domain.device;
        let is_offered = flags & FINE == 0 || device.capabilities().svm == Svm::System;
        ensure!(is_offered, CL_INVALID_VALUE, "{} has only coarse-grained SVM", device.name());
        headroom::check_for_new_work()?;
        let allocation = device.allocate(size, Placement::Shared)?;
        let address = allocation.address();
        // The host and kernels reach it with no command that says so, so its first use cannot be waited for.
        if !allocation.is_zeroed() {
            // SAFETY: the allocation is new, and has that size.
            unsafe { domain.clear(address, size) }?;
        }
        self.svm.0.write().insert(address, Entry { size, flags, allocation: Arc::new(allocation) });
        if check::watches_host() {
            check::note_allocation(address);
        }
        Ok(address)
    }

    pub fn free_svm(&self, address: u64) -> Result<()> {
        if check::watches_host() {
            check::note_free(address);
        }
        let freed = self.svm.0.write().remove(&address);
        ensure!(
            freed.is_some() || address == 0,
            CL_INVALID_VALUE,
            "{address:#x} is not from clSVMAlloc in this context"
        );
        Ok(())
    }
}
