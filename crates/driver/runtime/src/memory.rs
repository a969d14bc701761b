//! Memory objects, and the making of buffers and sub-buffers.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_int, cl_mem_flags};
use parking_lot::Mutex;
use weft_device::{Place, Side};

use crate::region::Region;
use crate::storage::Storage;
use crate::{Context, Destructors, Header, Image, Object, Result, ensure, fail, limits};

pub(crate) const KERNEL_ACCESS: cl_mem_flags = cl::CL_MEM_READ_WRITE | cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = cl::CL_MEM_HOST_WRITE_ONLY | cl::CL_MEM_HOST_READ_ONLY | cl::CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags = cl::CL_MEM_USE_HOST_PTR | cl::CL_MEM_ALLOC_HOST_PTR | cl::CL_MEM_COPY_HOST_PTR;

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
    is_addressed: bool,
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

impl Object for Memory {
    const NAME: &'static str = "memory object";
    const INVALID: cl_int = cl::CL_INVALID_MEM_OBJECT;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

pub(crate) fn check_flags(flags: cl_mem_flags) -> Result<()> {
    let unknown = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER);
    ensure!(unknown == 0, CL_INVALID_VALUE, "{unknown:#x} are no memory flags");
    let lends = flags & cl::CL_MEM_USE_HOST_PTR != 0;
    let agree = (flags & KERNEL_ACCESS).count_ones() <= 1
        && (flags & HOST_ACCESS).count_ones() <= 1
        && (!lends || flags & HOST_POINTER == cl::CL_MEM_USE_HOST_PTR);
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
pub(crate) fn create_storage(
    context: &Context,
    flags: cl_mem_flags,
    size: u64,
    host: Side,
    region: &Region,
) -> Result<Arc<Storage>> {
    let storage = Storage::new(context, size, (flags & cl::CL_MEM_USE_HOST_PTR != 0).then(|| host.start.address()))?;
    if flags & cl::CL_MEM_COPY_HOST_PTR != 0 {
        storage.initialize(host, region)?;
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
            is_addressed: parent.as_ref().is_some_and(|parent| parent.is_addressed),
            parent,
            image: None,
            properties: Vec::new(),
            destructors: Destructors::default(),
            mappings: Mutex::default(),
        }
    }

    pub fn create_buffer(
        context: &Arc<Context>,
        properties: Vec<u64>,
        flags: cl_mem_flags,
        size: u64,
        host_pointer: u64,
    ) -> Result<Arc<Self>> {
        let is_addressed = wants_address(&properties)?;
        check_flags(flags)?;
        let limit = context.max_allocation_size();
        ensure!((1..=limit).contains(&size), CL_INVALID_BUFFER_SIZE, "the size {size} is not from 1 to {limit}");
        check_host_pointer(flags, host_pointer)?;
        if let Some((bounds, _)) = context.svm.find(host_pointer).filter(|_| flags & cl::CL_MEM_USE_HOST_PTR != 0) {
            let room = bounds.end - host_pointer;
            ensure!(size <= room, CL_INVALID_BUFFER_SIZE, "{size} bytes are wanted of an SVM allocation's {room}");
        }
        let host = Side::linear(Place::Host(host_pointer), size);
        let storage = create_storage(context, flags, size, host, &Region::linear(0, size))?;
        let mut buffer = Self::new(context, flags, size, Backing::Own(storage));
        (buffer.properties, buffer.is_addressed) = (properties, is_addressed);
        let buffer = Arc::new(buffer);
        if is_addressed {
            for home in 0..context.homes.len() {
                let address = buffer.storage.device_address(home)?;
                context.addressed.write().insert((home, address), Arc::downgrade(&buffer));
            }
        }
        Ok(buffer)
    }

    pub fn create_sub_buffer(self: &Arc<Self>, flags: cl_mem_flags, origin: u64, size: u64) -> Result<Arc<Self>> {
        self.check_buffer()?;
        ensure!(self.parent.is_none(), CL_INVALID_MEM_OBJECT, "a sub-buffer cannot have sub-buffers");
        let flags = self.bequeath(flags)?;
        ensure!(size != 0, CL_INVALID_BUFFER_SIZE, "a sub-buffer cannot be empty");
        self.range(origin, size)?;
        let is_aligned = origin.is_multiple_of(limits::BASE_ALIGNMENT);
        ensure!(is_aligned, CL_MISALIGNED_SUB_BUFFER_OFFSET, "the origin {origin} is not a multiple of 128");
        Ok(Arc::new(Self::new(&self.context, flags, size, Backing::Parent(self, origin))))
    }

    /// The flags of an object made over this one, which may narrow its access but not widen it.
    pub(crate) fn bequeath(&self, asked: cl_mem_flags) -> Result<cl_mem_flags> {
        check_flags(asked)?;
        ensure!(asked & HOST_POINTER == 0, CL_INVALID_VALUE, "an object over another takes no host pointer flags");
        let (kernel, host) = (asked & KERNEL_ACCESS, asked & HOST_ACCESS);
        let (our_kernel, our_host) = (self.flags & KERNEL_ACCESS, self.flags & HOST_ACCESS);
        let narrows = (kernel == 0 || kernel == our_kernel || matches!(our_kernel, 0 | cl::CL_MEM_READ_WRITE))
            && (matches!(host, 0 | cl::CL_MEM_HOST_NO_ACCESS) || host == our_host || our_host == 0);
        ensure!(narrows, CL_INVALID_VALUE, "the flags {asked:#x} allow more than the parent's {:#x}", self.flags);
        let or = |asked, ours| if asked == 0 { ours } else { asked };
        Ok(or(kernel, our_kernel) | or(host, our_host) | self.flags & HOST_POINTER)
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

    pub(crate) fn check_host_access(&self, reads: bool, writes: bool) -> Result<()> {
        let has = |flag| self.flags & (flag | cl::CL_MEM_HOST_NO_ACCESS) != 0;
        ensure!(
            !(reads && has(cl::CL_MEM_HOST_WRITE_ONLY)),
            CL_INVALID_OPERATION,
            "the object's flags forbid host reads"
        );
        ensure!(
            !(writes && has(cl::CL_MEM_HOST_READ_ONLY)),
            CL_INVALID_OPERATION,
            "the object's flags forbid host writes"
        );
        Ok(())
    }

    /// The application's memory under CL_MEM_USE_HOST_PTR, or else 0.
    pub fn host_pointer(&self) -> Result<u64> {
        Ok(if self.flags & cl::CL_MEM_USE_HOST_PTR == 0 { 0 } else { self.storage.host_address()? + self.offset })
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
        let is_addressed = self.is_addressed && self.image.is_none();
        ensure!(is_addressed, CL_INVALID_OPERATION, "the buffer was made without CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT");
        let address = |device| Ok(self.storage.device_address(self.context.home_of(device)?)? + self.offset);
        self.context.devices.iter().map(address).collect()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.destructors.run();
        if self.is_addressed && self.parent.is_none() {
            for home in 0..self.context.homes.len() {
                if let Ok(address) = self.storage.device_address(home) {
                    self.context.addressed.write().remove(&(home, address));
                }
            }
        }
    }
}
