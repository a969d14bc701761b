//! Buffers, and the way from an address back to its buffer.

use std::collections::BTreeMap;

use ash::vk;
use gpu_allocator::vulkan::{self as pooled, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc};
use gpu_allocator::{AllocationSizes, AllocatorDebugSettings, MemoryLocation};
use weft_device::{Allocation, Error, ErrorKind, Place, Result};
use weft_os::sync::{Mutex, RwLock};

use crate::gpu::{Gpu, failed};
use crate::physical::Physical;

pub const ALIGNMENT: u64 = 128;

/// The most that a buffer takes beyond its size. Vulkan does not promise aligned addresses.
pub const PADDING: u64 = 2 * ALIGNMENT;

/// A byte of a buffer, as transfer commands name it.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    pub buffer: vk::Buffer,
    pub offset: u64,
}

/// By start address, each with its size.
type Index = RwLock<BTreeMap<u64, (u64, Spot)>>;

pub struct Heap {
    allocator: Mutex<Allocator>,
    on_device: Index,
    on_host: Index,
}

impl Heap {
    pub fn new(physical: &Physical, device: &ash::Device) -> Result<Self> {
        let description = AllocatorCreateDesc {
            instance: physical.instance.clone(),
            device: device.clone(),
            physical_device: physical.handle,
            debug_settings: AllocatorDebugSettings::default(),
            buffer_device_address: true,
            allocation_sizes: AllocationSizes::new(64 << 20, 16 << 20),
        };
        let allocator =
            Allocator::new(&description).map_err(|error| Error::new(ErrorKind::Resources, error.to_string()));
        Ok(Self { allocator: Mutex::new(allocator?), on_device: Index::default(), on_host: Index::default() })
    }

    /// `None` for host memory that the GPU cannot reach.
    pub fn find(&self, place: Place) -> Option<Spot> {
        let index = if matches!(place, Place::Host(_)) { &self.on_host } else { &self.on_device };
        let (&start, &(size, spot)) = index.read().range(..=place.address()).next_back()?;
        let distance = place.address() - start;
        (distance < size).then_some(Spot { offset: spot.offset + distance, ..spot })
    }
}

pub struct Buffer {
    gpu: &'static Gpu,
    memory: Option<pooled::Allocation>,
    pub start: Spot,
    pub address: u64,
    /// 0 unless it is mapped.
    pub host: u64,
}

impl Buffer {
    /// Anywhere but in `GpuOnly` it is mapped, and coherent with the host.
    pub fn new(gpu: &'static Gpu, size: u64, location: MemoryLocation) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        gpu.check()?;
        let usage = Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size.next_multiple_of(ALIGNMENT) + ALIGNMENT).usage(usage);
        // SAFETY: the description is valid.
        let buffer = unsafe { gpu.raw.create_buffer(&info, None) }.map_err(failed("make a buffer"))?;
        let mut made = Self { gpu, memory: None, start: Spot { buffer, offset: 0 }, address: 0, host: 0 };
        let description = AllocationCreateDesc {
            name: "",
            // SAFETY: the buffer is live.
            requirements: unsafe { gpu.raw.get_buffer_memory_requirements(buffer) },
            location,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let refused = |error| Error::new(ErrorKind::Allocation, format!("Vulkan refused {size} bytes: {error}"));
        let memory = made.memory.insert(gpu.heap.allocator.lock().allocate(&description).map_err(refused)?);
        // SAFETY: the memory meets the buffer's requirements.
        let base = unsafe {
            gpu.raw.bind_buffer_memory(buffer, memory.memory(), memory.offset()).map_err(failed("place a buffer"))?;
            gpu.raw.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer))
        };
        made.address = base.next_multiple_of(ALIGNMENT);
        made.start.offset = made.address - base;
        gpu.heap.on_device.write().insert(made.address, (size, made.start));
        if let Some(mapped) = memory.mapped_ptr().filter(|_| location != MemoryLocation::GpuOnly) {
            made.host = mapped.as_ptr() as u64 + made.start.offset;
            gpu.heap.on_host.write().insert(made.host, (size, made.start));
        }
        Ok(made)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let heap = &self.gpu.heap;
        heap.on_device.write().remove(&self.address);
        heap.on_host.write().remove(&self.host);
        // SAFETY: whoever gave the buffer to a command keeps it until that has ended.
        unsafe { self.gpu.raw.destroy_buffer(self.start.buffer, None) };
        if let Some(Err(error)) = self.memory.take().map(|memory| heap.allocator.lock().free(memory)) {
            tracing::warn!("Vulkan memory was not freed: {error}");
        }
    }
}

// SAFETY: it owns its memory, and that memory's mapping.
unsafe impl Allocation for Buffer {
    fn address(&self) -> u64 {
        self.address
    }

    fn host_address(&self) -> u64 {
        self.host
    }
}

/// Host memory that the GPU copies from and to directly.
pub struct Pinned(pub Buffer);

// SAFETY: as for the buffer, which is mapped.
unsafe impl Allocation for Pinned {
    #[expect(clippy::misnamed_getters, reason = "the application needs the host's address, not the GPU's")]
    fn address(&self) -> u64 {
        self.0.host
    }

    fn host_address(&self) -> u64 {
        self.address()
    }
}
