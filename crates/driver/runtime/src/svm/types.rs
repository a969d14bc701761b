//! The types of allocation, and what each device can do with them.

use std::fmt;

use weft_device::{Svm, Usm};

use crate::Device;

/// In the order of their indices in cl_khr_unified_svm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SvmType {
    /// In one device's memory. The host reaches it only by copies.
    Device,
    /// In the host's memory, for every device.
    Host,
    /// For the host and one device, between which it may migrate.
    Shared,
    CoarseGrained,
    FineGrained,
    /// Any memory of the process.
    System,
}

bitflags::bitflags! {
    /// `cl_svm_capabilities_khr`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct SvmCapabilities: u64 {
        const SINGLE_ADDRESS_SPACE = 1 << 0;
        const SYSTEM_ALLOCATED = 1 << 1;
        const DEVICE_OWNED = 1 << 2;
        const DEVICE_UNASSOCIATED = 1 << 3;
        const CONTEXT_ACCESS = 1 << 4;
        const HOST_OWNED = 1 << 5;
        const HOST_READ = 1 << 6;
        const HOST_WRITE = 1 << 7;
        const HOST_MAP = 1 << 8;
        const DEVICE_READ = 1 << 9;
        const DEVICE_WRITE = 1 << 10;
        const DEVICE_ATOMIC_ACCESS = 1 << 11;
        const CONCURRENT_ACCESS = 1 << 12;
        const CONCURRENT_ATOMIC_ACCESS = 1 << 13;
        const INDIRECT_ACCESS = 1 << 14;
    }
}

impl SvmType {
    pub const ALL: [Self; 6] =
        [Self::Device, Self::Host, Self::Shared, Self::CoarseGrained, Self::FineGrained, Self::System];

    pub fn is_offered_by(self, device: &Device) -> bool {
        let capabilities = device.capabilities();
        match self {
            Self::Device => capabilities.usm != Usm::None,
            Self::Host | Self::Shared => capabilities.usm == Usm::Unified,
            Self::CoarseGrained => capabilities.svm != Svm::None,
            Self::FineGrained | Self::System => capabilities.svm == Svm::System,
        }
    }

    /// Empty where the device does not offer it.
    pub fn capabilities(self, device: &Device) -> SvmCapabilities {
        use SvmCapabilities as Can;
        if !self.is_offered_by(device) {
            return Can::empty();
        }
        let in_kernels = Can::SINGLE_ADDRESS_SPACE
            | Can::DEVICE_READ
            | Can::DEVICE_WRITE
            | Can::DEVICE_ATOMIC_ACCESS
            | Can::INDIRECT_ACCESS;
        let of_context = Can::DEVICE_UNASSOCIATED | Can::CONTEXT_ACCESS;
        let mut on_host = Can::HOST_READ | Can::HOST_WRITE | Can::HOST_MAP | Can::CONCURRENT_ACCESS;
        on_host.set(Can::CONCURRENT_ATOMIC_ACCESS, device.capabilities().svm == Svm::System);
        in_kernels
            | match self {
                Self::Device => Can::DEVICE_OWNED,
                Self::Host => of_context | on_host | Can::HOST_OWNED,
                Self::Shared => on_host,
                Self::CoarseGrained => of_context | Can::HOST_MAP,
                Self::FineGrained => of_context | on_host,
                Self::System => of_context | on_host | Can::SYSTEM_ALLOCATED,
            }
    }
}

impl fmt::Display for SvmType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Device => "device",
            Self::Host => "host",
            Self::Shared => "shared",
            Self::CoarseGrained => "coarse-grained",
            Self::FineGrained => "fine-grained",
            Self::System => "system",
        })
    }
}
