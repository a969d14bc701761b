//! Buffers, and the way from an address back to its buffer.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use ash::{khr, vk};
use gpu_allocator::vulkan::{self as pooled, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc};
use gpu_allocator::{AllocationSizes, AllocatorDebugSettings, MemoryLocation};
use weft_device::{Allocation, Error, ErrorKind, ExitGuard, Place, Result};
use weft_os::sync::{Mutex, RwLock};

use crate::arena::{self, Arenas, Part};
use crate::gpu::{Gpu, failed};
use crate::physical::Physical;

pub const ALIGNMENT: u64 = 128;

/// The most that a buffer takes beyond its size. Vulkan does not promise aligned addresses.
const PADDING: u64 = 2 * ALIGNMENT;

/// The pieces in which memory is asked of Vulkan.
pub const DEVICE_BLOCK_SIZE: u64 = 64 << 20;
pub const HOST_BLOCK_SIZE: u64 = 16 << 20;

/// The most bytes that Vulkan's limits allow a [`Buffer`].
pub fn largest_buffer(physical: &Physical) -> u64 {
    let whole = physical.properties11.max_memory_allocation_size.min(physical.max_buffer_size.unwrap_or(u64::MAX));
    let bound = arena::LARGEST.min(physical.properties.limits.max_storage_buffer_range.into()) / ALIGNMENT * ALIGNMENT;
    (whole - PADDING).min(physical.storage_buffers().map_or(u64::MAX, |_| bound))
}

/// A byte of a buffer, as transfer commands name it.
#[derive(Clone, Copy, Debug)]
pub struct Spot {
    pub buffer: vk::Buffer,
    pub offset: u64,
}

/// By start address, each with its size.
type Index = RwLock<BTreeMap<u64, (u64, Spot)>>;

/// Where addresses come from.
enum Addressing {
    Core,
    Extension(khr::buffer_device_address::Device),
    Arenas(Arenas),
}

pub struct Heap {
    addressing: Addressing,
    /// For the bindings of null arguments, which must be valid too.
    placeholder: OnceLock<Buffer>,
    allocator: Mutex<Allocator>,
    on_device: Index,
    on_host: Index,
}

impl Heap {
    pub fn new(physical: &Physical, device: &ash::Device) -> Result<Self> {
        let addressing = match physical.storage_buffers() {
            Some(_) => Addressing::Arenas(Arenas::default()),
            None if physical.version >= vk::API_VERSION_1_2 => Addressing::Core,
            None => Addressing::Extension(khr::buffer_device_address::Device::new(physical.instance, device)),
        };
        let description = AllocatorCreateDesc {
            instance: physical.instance.clone(),
            device: device.clone(),
            physical_device: physical.handle,
            debug_settings: AllocatorDebugSettings::default(),
            buffer_device_address: physical.storage_buffers().is_none(),
            allocation_sizes: AllocationSizes::new(DEVICE_BLOCK_SIZE, HOST_BLOCK_SIZE),
        };
        let allocator =
            Allocator::new(&description).map_err(|error| Error::new(ErrorKind::Resources, error.to_string()));
        Ok(Self {
            addressing,
            placeholder: OnceLock::new(),
            allocator: Mutex::new(allocator?),
            on_device: Index::default(),
            on_host: Index::default(),
        })
    }

    /// `None` for host memory that the GPU cannot reach.
    pub fn find(&self, place: Place) -> Option<Spot> {
        let index = if matches!(place, Place::Host(_)) { &self.on_host } else { &self.on_device };
        let (&start, &(size, spot)) = index.read().range(..=place.address()).next_back()?;
        let distance = place.address() - start;
        (distance < size).then_some(Spot { offset: spot.offset + distance, ..spot })
    }

    /// The arena that an address lies in, or else any.
    pub fn buffer_to_bind(&self, gpu: &'static Gpu, address: u64) -> Result<vk::Buffer> {
        if let Addressing::Arenas(arenas) = &self.addressing
            && let Some(buffer) = arenas.buffer_at(address)
        {
            return Ok(buffer);
        }
        if let Some(placeholder) = self.placeholder.get() {
            return Ok(placeholder.start.buffer);
        }
        let made = Buffer::new(gpu, ALIGNMENT, MemoryLocation::GpuOnly)?;
        Ok(self.placeholder.get_or_init(|| made).start.buffer)
    }
}

/// A Vulkan buffer with its memory.
pub struct Backing {
    gpu: &'static Gpu,
    pub raw: vk::Buffer,
    memory: Option<pooled::Allocation>,
    location: MemoryLocation,
}

impl Backing {
    pub fn new(gpu: &'static Gpu, size: u64, location: MemoryLocation) -> Result<Self> {
        use vk::BufferUsageFlags as Usage;
        let mut usage = Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        if gpu.physical.storage_buffers().is_none() {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
        }
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        // SAFETY: the description is valid.
        let raw = unsafe { gpu.raw.create_buffer(&info, None) }.map_err(failed("make a buffer"))?;
        let mut made = Self { gpu, raw, memory: None, location };
        let description = AllocationCreateDesc {
            name: "",
            // SAFETY: the buffer is live.
            requirements: unsafe { gpu.raw.get_buffer_memory_requirements(raw) },
            location,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let refused = |error| Error::new(ErrorKind::Allocation, format!("Vulkan refused {size} bytes: {error}"));
        let memory = made.memory.insert(gpu.heap.allocator.lock().allocate(&description).map_err(refused)?);
        // SAFETY: the memory meets the buffer's requirements.
        unsafe { gpu.raw.bind_buffer_memory(raw, memory.memory(), memory.offset()) }
            .map_err(failed("place a buffer"))?;
        Ok(made)
    }

    /// 0 unless it is mapped.
    pub fn host_address(&self, offset: u64) -> u64 {
        let mapped = self.memory.as_ref().and_then(pooled::Allocation::mapped_ptr);
        mapped.filter(|_| self.location != MemoryLocation::GpuOnly).map_or(0, |start| start.as_ptr() as u64 + offset)
    }

    /// Its first byte whose device address is aligned.
    fn first_aligned(&self) -> Placed {
        let info = vk::BufferDeviceAddressInfo::default().buffer(self.raw);
        // SAFETY: the buffer has its memory, and the usage for this.
        let base = unsafe {
            match &self.gpu.heap.addressing {
                Addressing::Extension(extension) => extension.get_buffer_device_address(&info),
                _ => self.gpu.raw.get_buffer_device_address(&info),
            }
        };
        let address = base.next_multiple_of(ALIGNMENT);
        let offset = address - base;
        Placed { start: Spot { buffer: self.raw, offset }, address, host: self.host_address(offset) }
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        let Some(_guard) = ExitGuard::unless_exiting() else { return };
        // SAFETY: whoever gave a buffer to a command keeps it until that has ended.
        unsafe { self.gpu.raw.destroy_buffer(self.raw, None) };
        if let Some(Err(error)) = self.memory.take().map(|memory| self.gpu.heap.allocator.lock().free(memory)) {
            tracing::warn!("Vulkan memory was not freed: {error}");
        }
    }
}

/// The first byte of a [`Buffer`].
pub struct Placed {
    pub start: Spot,
    pub address: u64,
    pub host: u64,
}

pub struct Buffer {
    gpu: &'static Gpu,
    /// A [`Backing`] of its own, or a [`Part`] of an arena.
    _memory: Box<dyn Send + Sync>,
    pub start: Spot,
    pub address: u64,
    /// 0 unless it is mapped.
    pub host: u64,
}

impl Buffer {
    /// Anywhere but in `GpuOnly` it is mapped, and coherent with the host.
    pub fn new(gpu: &'static Gpu, size: u64, location: MemoryLocation) -> Result<Self> {
        gpu.check()?;
        let _guard = ExitGuard::new()?;
        let heap = &gpu.heap;
        let (memory, Placed { start, address, host }): (Box<dyn Send + Sync>, _) = match &heap.addressing {
            Addressing::Arenas(arenas) => {
                let (part, placed) = Part::new(gpu, arenas, size, location)?;
                (Box::new(part), placed)
            }
            _ => {
                let backing = Backing::new(gpu, size.next_multiple_of(ALIGNMENT) + ALIGNMENT, location)?;
                let placed = backing.first_aligned();
                (Box::new(backing), placed)
            }
        };
        heap.on_device.write().insert(address, (size, start));
        if host != 0 {
            heap.on_host.write().insert(host, (size, start));
        }
        Ok(Self { gpu, _memory: memory, start, address, host })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let heap = &self.gpu.heap;
        heap.on_device.write().remove(&self.address);
        heap.on_host.write().remove(&self.host);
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
