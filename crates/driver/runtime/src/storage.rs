//! The bytes behind a memory object: a copy on the host, and one on each device that has memory of its own.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use weft_abi::check::Check;
use weft_device::{Allocation, Command, HostMemory, MemoryModel, Place, Placement, Side, Transfer, Written};
use weft_os::sync::Mutex;

use crate::domain::{MemoryDomain, QUICK_TO_CLEAR};
use crate::region::Region;
use crate::residency::Residency;
use crate::{Context, Result, SvmAllocation, ensure};

pub(crate) struct Storage {
    pub size: u64,
    pub domains: Arc<[MemoryDomain]>,
    /// The copy that each domain uses.
    locations: Vec<Location>,
    /// By domain. Each is allocated when first needed, as is the host's.
    copies: Vec<OnceLock<Box<dyn Allocation>>>,
    host: OnceLock<Box<dyn Allocation>>,
    /// What [`Self::device_address`] has answered for each domain, or 0. Every launch asks.
    addresses: SmallVec<[AtomicU64; 2]>,
    /// All devices use one copy, and no other is ever current.
    has_one_copy: bool,
    pub residency: Mutex<Residency>,
    /// Commands need no residency once there is one copy, and every byte of it has been written.
    is_tracked: AtomicBool,
    /// The devices' copies were cleared before any command could use them.
    is_cleared: AtomicBool,
    /// The application has an address in the host's copy.
    is_exposed: AtomicBool,
    /// Bytes of the host's copy that are known to hold nothing of a released object's.
    clean_on_host: Mutex<Range<u64>>,
    /// What the application has written, while reads of the rest are looked for.
    pub written: Option<Arc<Written>>,
}

/// Names a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Location {
    Host,
    /// In the memory of the domain with this index.
    Device(usize),
}

/// The application's memory, with the SVM allocation that it lies in, if any.
struct UserMemory {
    address: u64,
    _owner: Option<Arc<SvmAllocation>>,
}

// SAFETY: the application lends the memory for as long as the storage lives.
unsafe impl Allocation for UserMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn host_address(&self) -> u64 {
        self.address
    }
}

/// The value in a cell, made now if there is none. Two threads may both make one, and then one is dropped.
pub(crate) fn get_or_try<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// The one domain, other than the host's own, whose kernels use the host's copy.
fn find_sharer(domains: &[MemoryDomain], is_for_host: bool) -> Option<usize> {
    // The CPU may not cache such memory either, and its kernels' atomic operations need a cache.
    let has_cpu = domains.iter().any(|domain| domain.device.is_host());
    domains.iter().position(|domain| match domain.device.capabilities().memory_model {
        MemoryModel::Shared => true,
        MemoryModel::SharedUncached => is_for_host && !has_cpu,
        MemoryModel::Host | MemoryModel::Separate => false,
    })
}

impl Storage {
    /// `user_memory` is the application's, under CL_MEM_USE_HOST_PTR. `is_for_host` says that it asks for memory which
    /// it can reach.
    ///
    /// # Safety
    /// That memory must have `size` bytes, and outlive the storage.
    pub unsafe fn new(context: &Context, size: u64, user_memory: Option<u64>, is_for_host: bool) -> Result<Arc<Self>> {
        let domains = context.domains.clone();
        let svm = user_memory.and_then(|address| context.svm.find(address));
        let sharer = find_sharer(&domains, is_for_host);
        let locate = |(index, domain): (usize, &MemoryDomain)| {
            let reaches_host_copy = match user_memory {
                Some(_) => svm.as_ref().is_some_and(|allocation| allocation.is_native_to(&domain.device)),
                None => sharer == Some(index),
            };
            if domain.device.is_host() || reaches_host_copy { Location::Host } else { Location::Device(index) }
        };
        let locations: Vec<_> = domains.iter().enumerate().map(locate).collect();
        let first = if user_memory.is_some() { Location::Host } else { locations[0] };
        let host = match user_memory {
            Some(address) => OnceLock::from(Box::new(UserMemory { address, _owner: svm }) as Box<dyn Allocation>),
            None => OnceLock::new(),
        };
        let has_shadow = weft_settings::get().checks.has(Check::Uninitialized) && user_memory.is_none();
        let storage = Self {
            size,
            copies: domains.iter().map(|_| OnceLock::new()).collect(),
            addresses: domains.iter().map(|_| AtomicU64::new(0)).collect(),
            domains,
            has_one_copy: locations.iter().all(|&location| location == first),
            locations,
            host,
            residency: Mutex::new(Residency::new(size, None)),
            is_tracked: true.into(),
            is_cleared: false.into(),
            is_exposed: user_memory.is_some().into(),
            clean_on_host: Mutex::new(0..0),
            written: has_shadow.then(|| Written::new(size)).flatten().map(Arc::new),
        };
        if user_memory.is_some() || storage.has_one_copy && storage.starts_as_zeros(first)? {
            storage.set_contents(&mut storage.residency.lock(), first);
        }
        Ok(Arc::new(storage))
    }

    /// Gives a new object its contents, under CL_MEM_COPY_HOST_PTR.
    ///
    /// # Safety
    /// A box of the region's extent must lie at `source`. The region must be all of the storage, which no command uses.
    pub unsafe fn initialize(&self, source: Side, region: &Region) -> Result<()> {
        let location = if self.has_one_copy { self.locations[0] } else { Location::Host };
        let transfer = Transfer::new(source, region.side(self.place(location)?), region.extent);
        match location {
            // SAFETY: the caller vouches for both boxes.
            Location::Host => unsafe { transfer.run_on_host() },
            // SAFETY: as above, and the transfer has ended when this returns.
            Location::Device(domain) => unsafe { self.domains[domain].run([Command::Transfer(transfer)]) }?,
        }
        self.set_contents(&mut self.residency.lock(), location);
        self.count_as_written();
        Ok(())
    }

    /// For one that is written whole, or in ways that the checker cannot follow.
    pub fn count_as_written(&self) {
        if let Some(written) = &self.written {
            written.note(0..self.size);
        }
    }

    /// Whether clearing a new object costs less than keeping account of what commands write to it.
    pub fn is_quick_to_clear(&self) -> bool {
        self.has_one_copy && self.domains[0].device.is_host() && self.size <= QUICK_TO_CLEAR
    }

    /// Clears each device's copy now, in place of whatever commands would find to need it.
    ///
    /// # Safety
    /// The storage must be new, and have no contents.
    pub unsafe fn clear(&self) -> Result<()> {
        for (index, domain) in self.domains.iter().enumerate() {
            if !self.starts_as_zeros(self.locations[index])? {
                // SAFETY: the copy has that size, and no command uses it.
                unsafe { domain.clear(self.device_address(index)?, self.size) }?;
            }
        }
        self.is_cleared.store(true, Ordering::Relaxed);
        if self.has_one_copy {
            self.set_contents(&mut self.residency.lock(), self.locations[0]);
        }
        Ok(())
    }

    /// Notes that one copy has all the contents. `residency` is this storage's, locked.
    pub fn set_contents(&self, residency: &mut Residency, location: Location) {
        *residency = Residency::new(self.size, Some(location));
        if location == Location::Host {
            *self.clean_on_host.lock() = 0..self.size;
        }
        self.is_tracked.store(!self.has_one_copy, Ordering::Release);
    }

    pub fn has_one_copy(&self) -> bool {
        self.has_one_copy
    }

    #[inline]
    pub fn is_tracked(&self) -> bool {
        self.is_tracked.load(Ordering::Acquire)
    }

    /// Whether the bytes of a device's copy are zero until they are first written.
    pub fn starts_as_zeros(&self, location: Location) -> Result<bool> {
        Ok(self.is_cleared.load(Ordering::Relaxed) || self.copy(location)?.is_zeroed())
    }

    /// Whether a command in this domain uses memory that the application has an address of.
    #[inline]
    pub fn is_exposed_in(&self, domain: usize) -> bool {
        self.is_exposed.load(Ordering::Relaxed) && self.locations[domain] == Location::Host
    }

    /// Notes that a region of the host's copy is being mapped, which leaves it clean. Says whether it was so already.
    pub fn expose(&self, region: &Region) -> Result<bool> {
        self.is_exposed.store(true, Ordering::Relaxed);
        let is_zeroed = self.host_copy()?.is_zeroed();
        let bytes = region.bytes();
        let mut clean = self.clean_on_host.lock();
        let was_clean = is_zeroed || clean.start <= bytes.start && bytes.end <= clean.end;
        if region.is_dense() && clean.is_empty() {
            *clean = bytes;
        } else if region.is_dense() && bytes.start <= clean.end && clean.start <= bytes.end {
            *clean = clean.start.min(bytes.start)..clean.end.max(bytes.end);
        }
        Ok(was_clean)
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
        match self.addresses[domain].load(Ordering::Acquire) {
            0 => self.find_device_address(domain),
            address => Ok(address),
        }
    }

    #[cold]
    fn find_device_address(&self, domain: usize) -> Result<u64> {
        let location = self.locations[domain];
        let copy = self.copy(location)?;
        let is_host = location == Location::Host && self.domains[domain].device.is_host();
        let address = if is_host { copy.host_address() } else { copy.address() };
        self.addresses[domain].store(address, Ordering::Release);
        Ok(address)
    }

    #[inline]
    fn copy(&self, location: Location) -> Result<&dyn Allocation> {
        match location {
            Location::Host => self.host_copy(),
            Location::Device(domain) => {
                get_or_try(&self.copies[domain], || self.allocate_device_copy(domain)).map(|copy| &**copy)
            }
        }
    }

    #[inline]
    fn host_copy(&self) -> Result<&dyn Allocation> {
        get_or_try(&self.host, || self.allocate_host_copy()).map(|copy| &**copy)
    }

    fn allocate_device_copy(&self, domain: usize) -> Result<Box<dyn Allocation>> {
        let device = &self.domains[domain].device;
        let size = self.size;
        let limit = device.capabilities().max_allocation_size;
        ensure!(size <= limit, CL_MEM_OBJECT_ALLOCATION_FAILURE, "{size} bytes are wanted, and the limit is {limit}");
        device.allocate(size, Placement::Device)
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
