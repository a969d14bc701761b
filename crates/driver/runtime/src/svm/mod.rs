//! Shared virtual memory, of the types of cl_khr_unified_svm. OpenCL 2.0's calls and Intel's unified shared memory are
//! two more ways to the same allocations.

mod allocate;
mod in_flight;
mod reservation;
mod types;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys::{self as cl, cl_svm_mem_flags};
use weft_device::{Allocation, Place, Svm};
use weft_os::sync::{Mutex, RwLock};

pub use self::allocate::SvmRequest;
use self::in_flight::InFlight;
pub(crate) use self::in_flight::SvmUse;
pub use self::types::{SvmCapabilities, SvmType};
use crate::{Context, Device, Result, check, ensure, fail};

/// Commands hold it too, so that memory freed while in use outlives them.
pub struct SvmAllocation {
    pub bounds: Range<u64>,
    pub request: SvmRequest,
    /// The device in whose domain it was made.
    owner: Arc<Device>,
    _memory: Box<dyn Allocation>,
    _reservation: Option<reservation::Reservation>,
}

/// A context's allocations.
#[derive(Default)]
pub(crate) struct SvmAllocations {
    by_address: RwLock<BTreeMap<u64, Arc<SvmAllocation>>>,
    pub in_flight: InFlight,
    /// Device memory whose addresses mean something else on the host. It is held so that it is not offered again.
    ambiguous: Mutex<Vec<Box<dyn Allocation>>>,
}

impl SvmAllocation {
    /// What kernels may do with it.
    pub(crate) fn flags(&self) -> cl_svm_mem_flags {
        self.request.flags
    }

    pub(crate) fn is_on_host(&self) -> bool {
        self.request.kind != SvmType::Device || self.owner.is_host()
    }

    /// Whether a device's commands take its addresses for their own.
    pub(crate) fn is_native_to(&self, device: &Arc<Device>) -> bool {
        if Arc::ptr_eq(&self.owner, device.root()) {
            return true;
        }
        match device.capabilities().svm {
            Svm::System => self.is_on_host(),
            Svm::Coarse => self.is_on_host() && self.owner.capabilities().svm == Svm::Coarse,
            Svm::None => false,
        }
    }

    /// One of its addresses, for a transfer on a device. `None` if only another device reaches it.
    pub(crate) fn place(&self, address: u64, device: &Arc<Device>) -> Option<Place> {
        if self.is_native_to(device) {
            return Some(Place::Device(address));
        }
        self.is_on_host().then_some(Place::Host(address))
    }

    pub(crate) fn check_room(&self, address: u64, size: u64) -> Result<()> {
        let room = self.bounds.end - address;
        ensure!(size <= room, CL_INVALID_VALUE, "{size} bytes are wanted at {address:#x}, where {room} are allocated");
        Ok(())
    }
}

impl SvmAllocations {
    /// The allocation that an address lies in.
    pub fn find(&self, address: u64) -> Option<Arc<SvmAllocation>> {
        self.find_pointee(address).filter(|allocation| address < allocation.bounds.end)
    }

    /// The same for a pointer, which may rest just past the end of its allocation.
    pub fn find_pointee(&self, address: u64) -> Option<Arc<SvmAllocation>> {
        let allocations = self.by_address.read();
        let (_, allocation) = allocations.range(..=address).next_back()?;
        (address <= allocation.bounds.end).then(|| allocation.clone())
    }

    pub fn all(&self) -> Vec<Arc<SvmAllocation>> {
        self.by_address.read().values().cloned().collect()
    }

    /// Whether an address lies in an allocation that was made with CL_MEM_SVM_ATOMICS.
    pub fn has_atomics(&self, address: u64) -> bool {
        self.find(address).is_some_and(|allocation| allocation.flags() & cl::CL_MEM_SVM_ATOMICS != 0)
    }
}

impl Context {
    /// The best level that some device has.
    pub(crate) fn svm_level(&self) -> Svm {
        self.devices.iter().map(|device| device.capabilities().svm).max().unwrap_or(Svm::None)
    }

    pub fn check_svm(&self) -> Result<()> {
        ensure!(self.svm_level() != Svm::None, CL_INVALID_OPERATION, "no device in the context has SVM");
        Ok(())
    }

    pub fn check_svm_type(&self, kind: SvmType) -> Result<()> {
        let is_offered = self.devices.iter().any(|device| kind.is_offered_by(device));
        ensure!(is_offered, CL_INVALID_OPERATION, "no device in the context has {kind} allocations");
        Ok(())
    }

    /// The allocation that an address lies in.
    pub fn svm_at(&self, address: u64) -> Option<Arc<SvmAllocation>> {
        self.svm.find(address)
    }

    /// The memory lives on until the commands that name it have ended.
    pub fn free_svm(&self, address: u64) -> Result<()> {
        self.remove_svm(address).map(drop)
    }

    /// Also waits for the commands that may use it.
    pub fn free_svm_when_idle(&self, address: u64) -> Result<()> {
        if let Some(allocation) = self.remove_svm(address)? {
            self.svm.in_flight.wait_for_users(&allocation);
        }
        Ok(())
    }

    /// `None` for null.
    fn remove_svm(&self, address: u64) -> Result<Option<Arc<SvmAllocation>>> {
        let removed = self.svm.by_address.write().remove(&address);
        if removed.is_none() && address != 0 {
            let Some(around) = self.svm.find(address) else {
                fail!(CL_INVALID_VALUE, "{address:#x} was not allocated in this context, or has been freed");
            };
            let offset = address - around.bounds.start;
            fail!(CL_INVALID_VALUE, "{address:#x} is {offset} bytes past the start of its allocation");
        }
        if check::watches_host() {
            check::note_free(address);
        }
        Ok(removed)
    }
}
