//! What a device is and can do, as plain data. The runtime derives every `clGetDeviceInfo` answer from it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities {
    pub kind: Kind,
    pub name: String,
    pub vendor: String,
    /// A PCI vendor id where there is one.
    pub vendor_id: u32,
    /// The same in every process of one machine.
    pub uuid: [u8; 16],
    pub pci: Option<PciAddress>,
    /// Where the language has `Feature::Nvidia`.
    pub nvidia: Option<NvidiaAttributes>,
    pub compute_units: u32,
    pub clock_mhz: u32,
    /// [`crate::Device::partition`] works.
    pub partitions: bool,
    /// Of [`crate::Times`], in nanoseconds.
    pub timer_resolution: u64,

    pub memory_model: MemoryModel,
    pub svm: Svm,
    pub usm: Usm,
    pub global_memory_size: u64,
    pub max_allocation_size: u64,
    pub max_constant_size: u64,
    pub cache_size: u64,
    pub cache_line_size: u32,
    pub local_memory_size: u64,
    /// Local memory is a store of its own, and no part of global memory.
    pub dedicated_local_memory: bool,
    /// Bytes of the argument block, at least 1024.
    pub max_argument_size: u64,
    /// Set if a kernel reaches only the allocations that its launch names. So many of those fit whatever their sizes.
    /// The argument block is then followed, from a multiple of 8, by the address of each image's pixels.
    pub bound_allocations: Option<u32>,

    pub max_group_size: u32,
    pub max_group_extent: [u32; 3],
    pub preferred_group_multiple: u32,
    pub vector_widths: VectorWidths,
    /// The sizes that a kernel may require, ascending. Empty where there are no sub-groups.
    pub sub_group_sizes: Vec<u32>,
    /// Single precision keeps denormals.
    pub denormals: bool,
    pub half_denormals: bool,
    /// Division and square root in single precision can be correctly rounded.
    pub correctly_rounded_divide: bool,
    /// Instructions serve the dot products of bytes that are signed, unsigned, and of both kinds.
    pub fast_dot_products: [bool; 3],
    /// What kernels may use. It gives the compiler its macros, and the device its version and, with those that the
    /// runtime provides, its extensions. `__opencl_c_images` turns on images.
    pub language: weft_program::Capabilities,
    /// All that a [`Kind::Custom`] device runs. It is given them as a program whose kernels have empty bodies.
    pub built_in_kernels: Vec<BuiltInKernel>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BuiltInKernel {
    pub name: String,
    /// In OpenCL C, as between a function's parentheses.
    pub parameters: String,
}

/// A place on this machine's bus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub function: u32,
}

/// What cl_nv_device_attribute_query asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NvidiaAttributes {
    /// The compute capability.
    pub major: u32,
    pub minor: u32,
    pub registers_per_block: u32,
    /// Those that copy while kernels run.
    pub copy_engines: u32,
    pub has_watchdog: bool,
    pub is_integrated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Cpu,
    Gpu,
    Accelerator,
    /// It has no compiler.
    Custom,
}

/// How a device reaches the memory of this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemoryModel {
    /// Every host address is a device address, so nothing is ever copied.
    Host,
    /// The device shares the host's physical memory, through [`crate::Placement::Shared`] allocations.
    Shared,
    /// It shares that memory too, but those allocations pass its caches by. So only a buffer that asks for the host's
    /// memory is one, and the others are copied as for [`Self::Separate`].
    SharedUncached,
    /// The device has memory of its own, and buffers are copied there.
    Separate,
}

/// Shared virtual memory. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Svm {
    None,
    /// The host touches a [`crate::Placement::Shared`] allocation only between commands that use it.
    Coarse,
    /// Any host memory, at any time, with atomics.
    System,
}

/// Unified shared memory. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Usm {
    None,
    /// A kernel reaches every [`crate::Placement::Device`] allocation by its address, which may also be one of the host's.
    Device,
    /// The host and the device have one space of addresses, and may use shared and pinned allocations at the same time.
    Unified,
}

/// Elements in the vector that a kernel should prefer, by scalar type. The runtime reports 0 for an absent type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VectorWidths {
    pub char: u32,
    pub short: u32,
    pub int: u32,
    pub long: u32,
    pub half: u32,
    pub float: u32,
    pub double: u32,
}

impl VectorWidths {
    pub const SCALAR: Self = Self { char: 1, short: 1, int: 1, long: 1, half: 1, float: 1, double: 1 };
}
