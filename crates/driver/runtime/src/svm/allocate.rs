//! Makes allocations: checks the request, and chooses the device whose memory serves it.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_svm_mem_flags};
use weft_device::{Allocation, Placement, Svm, Usm};

use super::reservation::Reservation;
use super::{SvmAllocation, SvmType};
use crate::domain::MemoryDomain;
use crate::memory::KERNEL_ACCESS;
use crate::{Context, Device, Result, check, ensure, error, fail, headroom, limits};

/// The bytes of a device's memory, from the first to the last try, that are passed over where its addresses are in use
/// on the host.
const SKIPS: [u64; 9] = [1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24, 1 << 26, 1 << 28];

/// What the application asks for.
pub struct SvmRequest {
    pub kind: SvmType,
    pub size: u64,
    /// 0 for the default.
    pub alignment: u64,
    pub device: Option<Arc<Device>>,
    /// As clSVMAlloc takes them.
    pub flags: cl_svm_mem_flags,
    /// As either extension's call was given them, for its queries. The two share no name.
    pub properties: Vec<u64>,
}

impl SvmRequest {
    pub fn new(kind: SvmType, size: u64, alignment: u64) -> Self {
        Self { kind, size, alignment, device: None, flags: 0, properties: Vec::new() }
    }
}

impl Context {
    /// clSVMAlloc, whose memory starts as zeros.
    pub fn allocate_svm_buffer(&self, flags: cl_svm_mem_flags, size: u64, alignment: u32) -> Result<u64> {
        const FINE: cl_svm_mem_flags = cl::CL_MEM_SVM_FINE_GRAIN_BUFFER | cl::CL_MEM_SVM_ATOMICS;
        let are_valid = flags & !(KERNEL_ACCESS | FINE) == 0
            && (flags & KERNEL_ACCESS).count_ones() <= 1
            && flags & FINE != cl::CL_MEM_SVM_ATOMICS;
        ensure!(are_valid, CL_INVALID_VALUE, "{flags:#x} are not valid flags for SVM");
        self.check_svm()?;
        let kind = if flags & FINE == 0 { SvmType::CoarseGrained } else { SvmType::FineGrained };
        let mut with_svm = self.devices.iter().filter(|device| device.capabilities().svm != Svm::None);
        if let Some(device) = with_svm.find(|device| !kind.is_offered_by(device)) {
            fail!(CL_INVALID_VALUE, "{} has only coarse-grained SVM", device.name());
        }
        self.add_svm(SvmRequest { flags, ..SvmRequest::new(kind, size, alignment.into()) }, true)
    }

    /// The contents are unspecified, like those from `malloc`: array libraries make one for every expression.
    pub fn allocate_svm(&self, request: SvmRequest) -> Result<u64> {
        self.add_svm(request, false)
    }

    fn add_svm(&self, request: SvmRequest, clears: bool) -> Result<u64> {
        let domain = self.svm_domain(&request)?;
        let owner = domain.device.clone();
        let SvmRequest { size, alignment, .. } = request;
        let most = limits::BASE_ALIGNMENT;
        let is_aligned = alignment == 0 || (alignment.is_power_of_two() && alignment <= most);
        ensure!(is_aligned, CL_INVALID_VALUE, "the alignment {alignment} is not a power of two up to {most}");
        let limit = owner.capabilities().max_allocation_size;
        ensure!((1..=limit).contains(&size), CL_INVALID_BUFFER_SIZE, "the size {size} is not from 1 to {limit}");
        headroom::check_for_new_work()?;

        let placed = self.place_svm(&owner, request.kind, size);
        let (memory, reservation) = placed.map_err(|error| error.with_code(cl::CL_OUT_OF_RESOURCES))?;
        let address = memory.address();
        // The host and kernels reach it with no command that says so, so its first use cannot be waited for.
        if clears && !memory.is_zeroed() {
            // SAFETY: the allocation is new, and has that size.
            unsafe { domain.clear(address, size) }?;
        }
        let bounds = address..address + size;
        let allocation = SvmAllocation { bounds, request, owner, _memory: memory, _reservation: reservation };
        self.svm.by_address.write().insert(address, Arc::new(allocation));
        if check::watches_host() {
            check::note_allocation(address);
        }
        Ok(address)
    }

    fn svm_domain(&self, request: &SvmRequest) -> Result<&MemoryDomain> {
        let kind = request.kind;
        if let Some(device) = &request.device {
            let domain = self.domain_of(device)?;
            ensure!(kind.is_offered_by(device), CL_INVALID_OPERATION, "{} has no {kind} allocations", device.name());
            if matches!(kind, SvmType::Device | SvmType::Shared) {
                return Ok(&self.domains[domain]);
            }
        }
        // The device that demands most allocates, and the others can use what it gives.
        let indifference = |domain: &&MemoryDomain| match domain.device.capabilities().svm {
            Svm::Coarse => 0,
            Svm::None => 1,
            Svm::System => 2,
        };
        let offering = self.domains.iter().filter(|domain| kind.is_offered_by(&domain.device));
        let absent = || error!(CL_INVALID_OPERATION, "no device in the context has {kind} allocations");
        offering.min_by_key(indifference).ok_or_else(absent)
    }

    fn place_svm(
        &self,
        owner: &Arc<Device>,
        kind: SvmType,
        size: u64,
    ) -> Result<(Box<dyn Allocation>, Option<Reservation>)> {
        // A spare byte keeps the end of one allocation from being the start of another.
        let size = size + 1;
        let placement = match kind {
            SvmType::Device => Placement::Device,
            SvmType::Host => Placement::Pinned,
            _ => Placement::Shared,
        };
        if kind != SvmType::Device || owner.capabilities().usm == Usm::Unified {
            let memory = owner.allocate(size, placement)?;
            let is_unified = kind == SvmType::Device || memory.address() == memory.host_address();
            ensure!(is_unified, CL_OUT_OF_RESOURCES, "{} sees the host's memory at other addresses", owner.name());
            return Ok((memory, None));
        }
        for skip in SKIPS {
            let memory = owner.allocate(size, placement)?;
            let start = memory.address();
            if let Some(reservation) = Reservation::new(owner, start..start + size) {
                return Ok((memory, Some(reservation)));
            }
            let skipped = owner.allocate(skip, placement)?;
            self.svm.ambiguous.lock().extend([memory, skipped]);
        }
        fail!(CL_OUT_OF_RESOURCES, "{} gives only addresses that this process uses for other memory", owner.name())
    }
}
