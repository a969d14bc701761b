//! The bytes behind a memory object: a copy on the host, and one on each device that has memory of its own.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use weft_device::{Allocation, Command, HostMemory, MemoryModel, Place, Placement, Side, Svm, Transfer};

use crate::domain::MemoryDomain;
use crate::region::Region;
use crate::residency::Residency;
use crate::{Context, Result, ensure};

pub(crate) struct Storage {
    pub size: u64,
    pub domains: Arc<[MemoryDomain]>,
    /// By domain.
    locations: Vec<Location>,
    /// By domain. Each is allocated when first needed, as is the host's.
    copies: Vec<OnceLock<Box<dyn Allocation>>>,
    host: OnceLock<Box<dyn Allocation>>,
    /// `None` where all devices use one copy, and it always has the contents.
    pub residency: Option<Mutex<Residency>>,
}

/// Names a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Host,
    /// In the memory of the domain with this index.
    Device(usize),
}

/// Memory that the application lends, with the SVM allocation that it lies in, if any.
struct UserMemory {
    address: u64,
    _owner: Option<Arc<Box<dyn Allocation>>>,
}

// SAFETY: the application lends the memory for as long as the buffer lives.
unsafe impl Allocation for UserMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn host_address(&self) -> u64 {
        self.address()
    }
}

/// The value in a cell, made now if there is none. Two threads may both make one, and then one is dropped.
pub(crate) fn get_or_try<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl Storage {
    /// `user_memory` is the application's memory, under CL_MEM_USE_HOST_PTR.
    ///
    /// # Safety
    /// That memory must have `size` bytes, and outlive the storage.
    pub unsafe fn new(context: &Context, size: u64, user_memory: Option<u64>) -> Result<Arc<Self>> {
        let domains = context.domains.clone();
        let svm = user_memory.and_then(|address| context.svm.find(address)).map(|(_, allocation)| allocation);
        // The host's copy can be the memory of only one device that shares its memory with the host.
        let sharer = domains.iter().position(|domain| domain.device.capabilities().memory_model == MemoryModel::Shared);
        let locate = |(index, domain): (usize, &MemoryDomain)| {
            let reaches_host_copy = match user_memory {
                Some(_) => svm.is_some() && domain.device.capabilities().svm != Svm::None,
                None => sharer == Some(index),
            };
            if domain.device.is_host() || reaches_host_copy { Location::Host } else { Location::Device(index) }
        };
        let locations: Vec<_> = domains.iter().enumerate().map(locate).collect();
        let first = if user_memory.is_some() { Location::Host } else { locations[0] };
        let is_single = locations.iter().all(|&location| location == first);

        let host = match user_memory {
            Some(address) => OnceLock::from(Box::new(UserMemory { address, _owner: svm }) as Box<dyn Allocation>),
            None => OnceLock::new(),
        };
        let storage = Self {
            size,
            copies: domains.iter().map(|_| OnceLock::new()).collect(),
            domains,
            locations,
            host,
            residency: (!is_single).then(|| Mutex::new(Residency::new(size, user_memory.map(|_| Location::Host)))),
        };
        if is_single {
            storage.device_address(0)?;
        }
        Ok(Arc::new(storage))
    }

    /// Gives a new object its contents, under CL_MEM_COPY_HOST_PTR.
    ///
    /// # Safety
    /// A box of the region's extent must lie at `source`, and the region in the storage, which no command uses yet.
    pub unsafe fn initialize(&self, source: Side, region: &Region) -> Result<()> {
        let location = if self.residency.is_some() { Location::Host } else { self.locations[0] };
        let transfer = Transfer::new(source, region.side(self.place(location)?), region.extent);
        match location {
            // SAFETY: the caller vouches for both boxes.
            Location::Host => unsafe { transfer.run_on_host() },
            // SAFETY: as above, and the transfer has ended when this returns.
            Location::Device(domain) => unsafe { self.domains[domain].run([Command::Transfer(transfer)]) }?,
        }
        if let Some(residency) = &self.residency {
            *residency.lock() = Residency::new(self.size, Some(location));
        }
        Ok(())
    }

    pub fn location(&self, domain: usize) -> Location {
        self.locations[domain]
    }

    /// The start of a copy, for a transfer.
    pub fn place(&self, location: Location) -> Result<Place> {
        match location {
            Location::Host => self.host_address().map(Place::Host),
            Location::Device(domain) => self.device_address(domain).map(Place::Device),
        }
    }

    pub fn host_address(&self) -> Result<u64> {
        Ok(self.host_copy()?.host_address())
    }

    /// Where a domain's kernels see the contents.
    #[inline]
    pub fn device_address(&self, domain: usize) -> Result<u64> {
        let device = &self.domains[domain].device;
        if self.locations[domain] == Location::Host {
            let copy = self.host_copy()?;
            return Ok(if device.is_host() { copy.host_address() } else { copy.address() });
        }
        let copy = get_or_try(&self.copies[domain], || {
            let size = self.size;
            let limit = device.capabilities().max_allocation_size;
            ensure!(
                size <= limit,
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
                "{size} bytes are wanted, and the limit is {limit}"
            );
            device.allocate(size, Placement::Device)
        });
        Ok(copy?.address())
    }

    #[inline]
    fn host_copy(&self) -> Result<&dyn Allocation> {
        get_or_try(&self.host, || self.allocate_host_copy()).map(|copy| &**copy)
    }

    fn allocate_host_copy(&self) -> Result<Box<dyn Allocation>> {
        let devices = || self.domains.iter().map(|domain| &domain.device).zip(&self.locations);
        if let Some((sharer, _)) = devices().find(|(device, at)| !device.is_host() && **at == Location::Host) {
            return sharer.allocate(self.size, Placement::Shared);
        }
        if let Some((host, _)) = devices().find(|(device, _)| device.is_host()) {
            return host.allocate(self.size, Placement::Host);
        }
        // Memory that a device has pinned is quicker, but there is less of it.
        let pinned = self.domains[0].device.allocate(self.size, Placement::Host);
        pinned.or_else(|_| Ok(Box::new(HostMemory::new(self.size)?) as _))
    }
}
