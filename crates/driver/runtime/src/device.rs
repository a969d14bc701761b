//! Devices and sub-devices.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use opencl_sys::{self as cl, cl_device_type, cl_int};
use weft_device::{Allocation, Capabilities, Kind, MemoryModel, Placement};

use crate::{Context, Header, Object, Result, ensure};

/// The limits that are the runtime's, and so the same on every device.
pub mod limits {
    /// Bytes to which buffers and sub-buffers are aligned.
    pub const BASE_ALIGNMENT: u64 = weft_abi::cpu::ALIGNMENT as u64;
    /// Bytes in a fill's pattern: those of the widest type, `long16`.
    pub const PATTERN_SIZE: u64 = 128;
    pub const IMAGE_2D: u64 = 16384;
    pub const IMAGE_3D: u64 = 2048;
    pub const IMAGE_ARRAY: u64 = 2048;
    /// Pixels in a 1D image over a buffer, where that many of the widest pixels can be allocated.
    pub const IMAGE_BUFFER: u64 = 1 << 27;
}

/// Bytes: four channels of 32 bits.
const WIDEST_PIXEL: u64 = 16;

#[repr(C)]
pub struct Device {
    header: Header,
    pub(crate) back_end: Arc<dyn weft_device::Device>,
    pub parent: Option<Arc<Device>>,
    /// How a sub-device was made.
    pub partition: Option<Partition>,
    /// Bytes that buffers hold, on a CPU.
    allocated: Arc<AtomicU64>,
}

#[derive(Clone, Debug)]
pub enum Partition {
    Equally(u32),
    ByCounts(Vec<u32>),
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for Device {
    const NAME: &'static str = "device";
    const INVALID: cl_int = cl::CL_INVALID_DEVICE;

    fn context(&self) -> Option<&Context> {
        None
    }
}

impl Device {
    pub(crate) fn new_root(back_end: Arc<dyn weft_device::Device>) -> Arc<Self> {
        let header = Header::new::<Self>();
        Arc::new(Self { header, back_end, parent: None, partition: None, allocated: Arc::default() })
    }

    pub fn capabilities(&self) -> &Capabilities {
        self.back_end.capabilities()
    }

    /// A GPU's library, and a connection to a server, serve only the process that opened them.
    pub fn is_available(&self) -> bool {
        !self.header.is_inherited() || self.back_end.survives_fork()
    }

    pub(crate) fn check_available(&self) -> Result<()> {
        ensure!(
            self.is_available(),
            CL_DEVICE_NOT_AVAILABLE,
            "{} was opened before this process was forked: use the CPU, or fork before the first OpenCL call",
            self.name()
        );
        Ok(())
    }

    /// With WEFT_ALIAS.
    pub fn name(&self) -> String {
        let name = &self.capabilities().name;
        weft_settings::get().alias.as_ref().map_or_else(|| name.clone(), |alias| format!("{name} ({alias})"))
    }

    fn poses_as_gpu(&self) -> bool {
        self.capabilities().kind == Kind::Cpu && weft_settings::get().as_gpu
    }

    /// Its name and its id. A CPU that poses as a GPU hides its maker, or it would be sent kernels for that maker's GPUs.
    pub fn vendor(&self) -> (&str, u32) {
        let capabilities = self.capabilities();
        if self.poses_as_gpu() { ("Weft", 0) } else { (&capabilities.vendor, capabilities.vendor_id) }
    }

    /// With WEFT_AS_GPU.
    pub fn device_type(&self) -> cl_device_type {
        match self.capabilities().kind {
            Kind::Cpu if self.poses_as_gpu() => cl::CL_DEVICE_TYPE_GPU,
            Kind::Cpu => cl::CL_DEVICE_TYPE_CPU,
            Kind::Gpu => cl::CL_DEVICE_TYPE_GPU,
            Kind::Accelerator => cl::CL_DEVICE_TYPE_ACCELERATOR,
            Kind::Custom => cl::CL_DEVICE_TYPE_CUSTOM,
        }
    }

    /// Otherwise it runs only its built-in kernels.
    pub fn has_compiler(&self) -> bool {
        self.capabilities().kind != Kind::Custom
    }

    /// Whether kernels may use an extension or a feature.
    pub fn has(&self, name: &str) -> bool {
        self.capabilities().language.has(name)
    }

    pub fn has_images(&self) -> bool {
        self.has("__opencl_c_images")
    }

    /// Whether a kernel can reach a buffer by its address alone.
    pub fn has_addresses(&self) -> bool {
        self.capabilities().bound_allocations.is_none()
    }

    pub fn max_image_buffer_size(&self) -> u64 {
        limits::IMAGE_BUFFER.min(self.capabilities().max_allocation_size / WIDEST_PIXEL)
    }

    /// Smaller where it takes a device's own memory, all of which is in use from the start. A call that prints one
    /// character takes 20 bytes, so the specification's least of 1 MiB would hold little text.
    pub fn printf_buffer_size(&self) -> u64 {
        if self.is_host() { 16 << 20 } else { 4 << 20 }
    }

    /// The commands of one out-of-order queue that may run at once.
    pub(crate) fn max_concurrent_commands(&self) -> usize {
        // A command on a GPU seldom leaves room for many others, and each stream there has its own thread and memory.
        const ON_A_GPU: usize = 4;
        const ON_A_CPU: usize = 16;
        match self.capabilities().kind {
            Kind::Cpu => ON_A_CPU.min(self.capabilities().compute_units as usize),
            Kind::Gpu => ON_A_GPU,
            // A plug-in takes one call at a time.
            Kind::Accelerator | Kind::Custom => 1,
        }
    }

    /// Whether its memory is this process's.
    #[inline]
    pub fn is_host(&self) -> bool {
        self.capabilities().memory_model == MemoryModel::Host
    }

    /// This device, its parent, and so on.
    pub(crate) fn ancestors(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |device| device.parent.as_ref())
    }

    /// The device whose memory this one uses.
    pub(crate) fn root(self: &Arc<Self>) -> &Arc<Self> {
        self.ancestors().last().unwrap_or(self)
    }

    pub fn can_partition(&self) -> bool {
        self.capabilities().partitions && self.capabilities().compute_units > 1
    }

    /// The compute units of each sub-device that a partition makes.
    pub fn partition_sizes(&self, partition: &Partition) -> Result<Vec<u32>> {
        let units = self.capabilities().compute_units;
        ensure!(self.can_partition(), CL_INVALID_VALUE, "{} cannot be partitioned", self.name());
        match partition {
            &Partition::Equally(each) => {
                ensure!(each != 0, CL_INVALID_VALUE, "a sub-device cannot have 0 compute units");
                ensure!(each <= units, CL_INVALID_DEVICE_PARTITION_COUNT, "{each} compute units are wanted of {units}");
                ensure!(
                    each < units,
                    CL_DEVICE_PARTITION_FAILED,
                    "a part of all {units} compute units is no partition"
                );
                Ok(vec![each; (units / each) as usize])
            }
            Partition::ByCounts(counts) => {
                let total: u64 = counts.iter().copied().map(u64::from).sum();
                let fits = (1..=units.into()).contains(&total);
                ensure!(fits, CL_INVALID_DEVICE_PARTITION_COUNT, "{total} compute units are wanted of {units}");
                Ok(counts.clone())
            }
        }
    }

    pub fn create_sub_devices(self: &Arc<Self>, partition: &Partition) -> Result<Vec<Arc<Self>>> {
        let mut first = 0;
        let create = |count| {
            let back_end = self.back_end.partition(first, count)?;
            first += count;
            Ok(Arc::new(Self {
                header: Header::new::<Self>(),
                back_end,
                parent: Some(self.clone()),
                partition: Some(partition.clone()),
                allocated: self.allocated.clone(),
            }))
        };
        self.partition_sizes(partition)?.into_iter().map(create).collect()
    }

    /// The system grants address space that it cannot back, and kills the process when it is touched. So a CPU is
    /// held to the size that it reports.
    pub(crate) fn allocate(&self, size: u64, placement: Placement) -> Result<Box<dyn Allocation>> {
        let allocation = self.back_end.allocate(size, placement)?;
        if self.capabilities().kind != Kind::Cpu {
            return Ok(allocation);
        }
        let before = self.allocated.fetch_add(size, Ordering::Relaxed);
        let counted = Counted { allocation, size, allocated: self.allocated.clone() };
        let limit = self.capabilities().global_memory_size;
        ensure!(
            before + size <= limit,
            CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "{size} bytes are wanted, and {before} of the device's {limit} are in use"
        );
        Ok(Box::new(counted))
    }
}

/// An allocation that counts towards its device's total while it lives.
struct Counted {
    allocation: Box<dyn Allocation>,
    size: u64,
    allocated: Arc<AtomicU64>,
}

// SAFETY: it holds the allocation whose addresses it gives.
unsafe impl Allocation for Counted {
    fn address(&self) -> u64 {
        self.allocation.address()
    }

    fn host_address(&self) -> u64 {
        self.allocation.host_address()
    }

    fn is_zeroed(&self) -> bool {
        self.allocation.is_zeroed()
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.allocated.fetch_sub(self.size, Ordering::Relaxed);
    }
}
