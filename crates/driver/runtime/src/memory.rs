//! Memory objects, and the making of buffers and sub-buffers.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_int, cl_mem_flags};
use weft_device::{Place, Side};
use weft_os::sync::Mutex;

use crate::region::Region;
use crate::storage::Storage;
use crate::{Context, Destructors, Direction, Header, Image, Object, Result, ensure, fail, limits};

pub(crate) const KERNEL_ACCESS: cl_mem_flags = cl::CL_MEM_READ_WRITE | cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = cl::CL_MEM_HOST_WRITE_ONLY | cl::CL_MEM_HOST_READ_ONLY | cl::CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags = cl::CL_MEM_USE_HOST_PTR | cl::CL_MEM_ALLOC_HOST_PTR | cl::CL_MEM_COPY_HOST_PTR;

/// Other vendors' flags that only say where memory should lie, or how it is cached. Those that change what the host
/// pointer means are not among them.
const VENDOR_HINTS: cl_mem_flags = {
    const USE_PERSISTENT_MEM_AMD: cl_mem_flags = 1 << 6;
    /// The memory banks of an FPGA, and uncached memory.
    const PLACEMENT_INTEL: cl_mem_flags = 0xf << 16;
    const FORCE_HOST_MEMORY_INTEL: cl_mem_flags = 1 << 20;
    const ALLOW_UNRESTRICTED_SIZE_INTEL: cl_mem_flags = 1 << 23;
    const ACCESS_INTEL: cl_mem_flags = 3 << 24;
    const CACHING_IMG: cl_mem_flags = 3 << 26;
    USE_PERSISTENT_MEM_AMD
        | PLACEMENT_INTEL
        | FORCE_HOST_MEMORY_INTEL
        | ALLOW_UNRESTRICTED_SIZE_INTEL
        | ACCESS_INTEL
        | CACHING_IMG
};

#[repr(C)]
pub struct Memory {
    header: Header,
    pub context: Arc<Context>,
    /// With those inherited from the parent.
    pub flags: cl_mem_flags,
    pub size: u64,
    /// Where it starts in its storage.
    pub(crate) offset: u64,
    pub(crate) storage: Arc<Storage>,
    /// The object whose bytes it shares.
    pub parent: Option<Arc<Memory>>,
    pub image: Option<Image>,
    /// As the application gave them.
    pub properties: Vec<u64>,
    pub destructors: Destructors,
    /// A buffer with CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, or a part of one.
    has_device_address: bool,
    pub(crate) mappings: Mutex<Vec<Mapping>>,
}

pub(crate) struct Mapping {
    pub address: u64,
    pub region: Region,
    pub writes: bool,
}

/// What an object's bytes are.
pub(crate) enum Backing<'a> {
    Own(Arc<Storage>),
    /// Those of another object, from an offset on.
    Parent(&'a Arc<Memory>, u64),
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for Memory {
    const NAME: &'static str = "memory object";
    const INVALID: cl_int = cl::CL_INVALID_MEM_OBJECT;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

pub(crate) fn check_flags(flags: cl_mem_flags) -> Result<()> {
    let unknown = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER | VENDOR_HINTS);
    ensure!(unknown == 0, CL_INVALID_VALUE, "{unknown:#x} are no memory flags");
    if flags & VENDOR_HINTS != 0 {
        tracing::warn!("the memory flags {:#x} are another vendor's, and are ignored", flags & VENDOR_HINTS);
    }
    let uses_host_memory = flags & cl::CL_MEM_USE_HOST_PTR != 0;
    let agree = (flags & KERNEL_ACCESS).count_ones() <= 1
        && (flags & HOST_ACCESS).count_ones() <= 1
        && (!uses_host_memory || flags & HOST_POINTER == cl::CL_MEM_USE_HOST_PTR);
    ensure!(agree, CL_INVALID_VALUE, "the memory flags {flags:#x} exclude each other");
    Ok(())
}

pub(crate) fn check_host_pointer(flags: cl_mem_flags, pointer: u64) -> Result<()> {
    let wants_pointer = flags & (cl::CL_MEM_USE_HOST_PTR | cl::CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(pointer != 0 || !wants_pointer, CL_INVALID_HOST_PTR, "the flags {flags:#x} need a host pointer");
    ensure!(pointer == 0 || wants_pointer, CL_INVALID_HOST_PTR, "the flags {flags:#x} take no host pointer");
    Ok(())
}

/// Storage for a new object, with the contents that the flags ask for: `region` of it comes from `host`.
///
/// # Safety
/// Under CL_MEM_COPY_HOST_PTR, a box of the region's extent must lie at `host`. Under CL_MEM_USE_HOST_PTR, `size` bytes
/// must, for as long as the storage lives. Otherwise the region must be all of `size`.
pub(crate) unsafe fn create_storage(
    context: &Context,
    flags: cl_mem_flags,
    size: u64,
    host: Side,
    region: &Region,
) -> Result<Arc<Storage>> {
    let user_memory = (flags & cl::CL_MEM_USE_HOST_PTR != 0).then(|| host.start.address());
    let is_for_host = flags & (cl::CL_MEM_ALLOC_HOST_PTR | cl::CL_MEM_HOST_NO_ACCESS) == cl::CL_MEM_ALLOC_HOST_PTR;
    // SAFETY: the caller vouches for the memory under that flag.
    let storage = unsafe { Storage::new(context, size, user_memory, is_for_host) }?;
    if flags & cl::CL_MEM_COPY_HOST_PTR != 0 {
        // SAFETY: and for the box under this one. The storage is new.
        unsafe { storage.initialize(host, region) }?;
    } else if user_memory.is_none() && storage.is_quick_to_clear() {
        // SAFETY: the storage is new, and has no contents.
        unsafe { storage.clear() }?;
    }
    Ok(storage)
}

/// Whether the properties ask for a device address.
fn wants_address(properties: &[u64]) -> Result<bool> {
    const ADDRESS: u64 = cl::CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT;
    match *properties {
        [] | [0] | [ADDRESS, 0, 0] => Ok(false),
        [ADDRESS, _, 0] => Ok(true),
        _ => fail!(CL_INVALID_PROPERTY, "the buffer properties {properties:#x?} are unknown or repeated"),
    }
}

impl Memory {
    pub(crate) fn new(context: &Arc<Context>, flags: cl_mem_flags, size: u64, backing: Backing<'_>) -> Self {
        let (storage, offset, parent) = match backing {
            Backing::Own(storage) => (storage, 0, None),
            Backing::Parent(parent, origin) => (parent.storage.clone(), parent.offset + origin, Some(parent.clone())),
        };
        Self {
            header: Header::new::<Self>(),
            context: context.clone(),
            flags,
            size,
            offset,
            storage,
            has_device_address: parent.as_ref().is_some_and(|parent| parent.has_device_address),
            parent,
            image: None,
            properties: Vec::new(),
            destructors: Destructors::default(),
            mappings: Mutex::default(),
        }
    }

    /// # Safety
    /// Unless it is null, `host_pointer` must point to `size` bytes: under CL_MEM_USE_HOST_PTR, until the buffer's
    /// destructor callbacks have run.
    pub unsafe fn create_buffer(
        context: &Arc<Context>,
        properties: Vec<u64>,
        flags: cl_mem_flags,
        size: u64,
        host_pointer: u64,
    ) -> Result<Arc<Self>> {
        let has_device_address = wants_address(&properties)?;
        if has_device_address {
            context.check_addresses()?;
        }
        check_flags(flags)?;
        let limit = context.max_allocation_size();
        ensure!((1..=limit).contains(&size), CL_INVALID_BUFFER_SIZE, "the size {size} is not from 1 to {limit}");
        check_host_pointer(flags, host_pointer)?;
        if let Some(allocation) = context.svm.find(host_pointer) {
            ensure!(allocation.is_on_host(), CL_INVALID_HOST_PTR, "the host pointer is in a device allocation");
            let room = allocation.bounds.end - host_pointer;
            ensure!(size <= room, CL_INVALID_BUFFER_SIZE, "{size} bytes are wanted of an SVM allocation's {room}");
        }
        let host = Side::linear(Place::Host(host_pointer), size);
        // SAFETY: the caller vouches for the bytes, and the pointer is not null under either flag.
        let storage = unsafe { create_storage(context, flags, size, host, &Region::linear(0, size)) }?;
        // A kernel may reach it with no command that says so.
        if has_device_address && host_pointer == 0 {
            // SAFETY: the storage is new, and without a host pointer it has no contents.
            unsafe { storage.clear() }?;
            storage.count_as_written();
        }
        let mut buffer = Self::new(context, flags, size, Backing::Own(storage));
        buffer.properties = properties;
        buffer.has_device_address = has_device_address;
        let buffer = Arc::new(buffer);
        if has_device_address {
            for domain in 0..context.domains.len() {
                let address = buffer.storage.device_address(domain)?;
                context.by_device_address.write().insert((domain, address), Arc::downgrade(&buffer));
            }
        }
        Ok(buffer)
    }

    pub fn create_sub_buffer(self: &Arc<Self>, flags: cl_mem_flags, origin: u64, size: u64) -> Result<Arc<Self>> {
        self.check_buffer()?;
        ensure!(self.parent.is_none(), CL_INVALID_MEM_OBJECT, "a sub-buffer cannot have sub-buffers");
        let flags = self.flags_for_child(flags)?;
        ensure!(size != 0, CL_INVALID_BUFFER_SIZE, "a sub-buffer cannot be empty");
        self.range(origin, size)?;
        let is_aligned = origin.is_multiple_of(limits::BASE_ALIGNMENT);
        ensure!(
            is_aligned,
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
            "the origin {origin} is not a multiple of {}",
            limits::BASE_ALIGNMENT
        );
        Ok(Arc::new(Self::new(&self.context, flags, size, Backing::Parent(self, origin))))
    }

    /// The flags of an object made over this one, which may narrow its access but not widen it.
    pub(crate) fn flags_for_child(&self, asked: cl_mem_flags) -> Result<cl_mem_flags> {
        check_flags(asked)?;
        ensure!(asked & HOST_POINTER == 0, CL_INVALID_VALUE, "an object over another takes no host pointer flags");
        let kernel = asked & KERNEL_ACCESS;
        let host = asked & HOST_ACCESS;
        let our_kernel = self.flags & KERNEL_ACCESS;
        let our_host = self.flags & HOST_ACCESS;
        let narrows = (kernel == 0 || kernel == our_kernel || matches!(our_kernel, 0 | cl::CL_MEM_READ_WRITE))
            && (matches!(host, 0 | cl::CL_MEM_HOST_NO_ACCESS) || host == our_host || our_host == 0);
        ensure!(narrows, CL_INVALID_VALUE, "the flags {asked:#x} allow more than the parent's {:#x}", self.flags);
        let kernel = if kernel == 0 { our_kernel } else { kernel };
        let host = if host == 0 { our_host } else { host };
        Ok(kernel | host | self.flags & HOST_POINTER)
    }

    pub(crate) fn check_buffer(&self) -> Result<()> {
        ensure!(self.image.is_none(), CL_INVALID_MEM_OBJECT, "an image was given where a buffer is needed");
        Ok(())
    }

    pub fn as_image(&self) -> Result<&Image> {
        let Some(image) = &self.image else {
            fail!(CL_INVALID_MEM_OBJECT, "a buffer was given where an image is needed");
        };
        Ok(image)
    }

    pub(crate) fn range(&self, offset: u64, size: u64) -> Result<Region> {
        let fits = offset.checked_add(size).is_some_and(|end| end <= self.size);
        ensure!(fits, CL_INVALID_VALUE, "{size} bytes at offset {offset} pass the buffer's size of {}", self.size);
        Ok(Region::linear(offset, size))
    }

    pub(crate) fn check_host_access(&self, direction: Direction) -> Result<()> {
        let (forbidding, accesses) = match direction {
            Direction::Read => (cl::CL_MEM_HOST_WRITE_ONLY, "reads"),
            Direction::Write => (cl::CL_MEM_HOST_READ_ONLY, "writes"),
        };
        let is_allowed = self.flags & (forbidding | cl::CL_MEM_HOST_NO_ACCESS) == 0;
        ensure!(is_allowed, CL_INVALID_OPERATION, "the object's flags forbid host {accesses}");
        Ok(())
    }

    /// The application's memory under CL_MEM_USE_HOST_PTR, or else 0.
    pub fn host_pointer(&self) -> Result<u64> {
        Ok(if self.flags & cl::CL_MEM_USE_HOST_PTR == 0 { 0 } else { self.storage.host_address()? + self.offset })
    }

    /// Where a domain's kernels see it.
    #[inline]
    pub(crate) fn device_address(&self, domain: usize) -> Result<u64> {
        Ok(self.storage.device_address(domain)? + self.offset)
    }

    pub fn uses_svm_pointer(&self) -> Result<bool> {
        Ok(self.context.svm.find(self.host_pointer()?).is_some())
    }

    /// Where a sub-buffer starts in its parent, or else 0.
    pub fn origin(&self) -> u64 {
        if self.image.is_none() { self.offset } else { 0 }
    }

    pub fn map_count(&self) -> usize {
        self.mappings.lock().len()
    }

    /// Its address on each of the context's devices.
    pub fn device_addresses(&self) -> Result<Vec<u64>> {
        let has_device_address = self.has_device_address && self.image.is_none();
        ensure!(
            has_device_address,
            CL_INVALID_OPERATION,
            "the buffer was made without CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT"
        );
        let address = |device| self.device_address(self.context.domain_of(device)?);
        self.context.devices.iter().map(address).collect()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.destructors.run();
        if self.has_device_address && self.parent.is_none() {
            for domain in 0..self.context.domains.len() {
                if let Ok(address) = self.storage.device_address(domain) {
                    self.context.by_device_address.write().remove(&(domain, address));
                }
            }
        }
    }
}
