//! The part of CUDA's driver API that Weft uses, loaded at run time. All that it needs is in CUDA 10.0.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    ptr,
};

use weft_device::{Error, ErrorKind, Result};
use weft_os::library::{self, Library};

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub struct Status(c_int);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NO_DEVICE: Self = Self(100);
    pub const NOT_READY: Self = Self(600);
    pub const NOT_SUPPORTED: Self = Self(801);

    /// A kernel's fault, after which CUDA refuses all work on that GPU until the process ends.
    fn is_fatal(self) -> bool {
        matches!(self.0, 700 | 702 | 710 | 714..=719)
    }
}

/// A context, a module, a function, a stream, an event or a graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(usize);

/// One side of a `CUDA_MEMCPY3D`, at a unified address.
#[repr(C)]
pub struct CopySide {
    origin: [usize; 4],
    memory_type: c_uint,
    host: usize,
    address: u64,
    array: [usize; 2],
    pitch: usize,
    height: usize,
}

impl CopySide {
    pub fn new(address: u64, pitch: u64, height: u64) -> Self {
        const UNIFIED: c_uint = 4;
        let pitch = pitch as usize;
        let height = height as usize;
        Self { origin: [0; 4], memory_type: UNIFIED, host: 0, address, array: [0; 2], pitch, height }
    }
}

/// A `CUDA_MEMCPY3D`.
#[repr(C)]
pub struct Copy3d {
    pub source: CopySide,
    pub target: CopySide,
    pub extent: [usize; 3],
}

/// A `CUarray_format`.
#[repr(C)]
pub enum ArrayFormat {
    Unsigned8 = 1,
    Unsigned16 = 2,
    Signed8 = 8,
    Signed16 = 9,
    Half = 0x10,
    Float = 0x20,
}

/// A `CUDA_RESOURCE_DESC` of rows in linear memory.
#[repr(C)]
pub struct PitchedResource {
    kind: c_uint,
    address: u64,
    format: ArrayFormat,
    channels: c_uint,
    extent: [usize; 2],
    pitch: usize,
    /// The rest of a union, and the flags.
    zeros: [c_uint; 24],
}

impl PitchedResource {
    pub fn new(address: u64, format: ArrayFormat, channels: usize, extent: [u32; 2], pitch: u64) -> Self {
        const PITCH_2D: c_uint = 3;
        let extent = extent.map(|size| size as usize);
        Self {
            kind: PITCH_2D,
            address,
            format,
            channels: channels as c_uint,
            extent,
            pitch: pitch as usize,
            zeros: [0; 24],
        }
    }
}

/// A `CUaddress_mode`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub enum AddressMode {
    Wrap = 0,
    Clamp = 1,
    Border = 3,
}

/// A `CUDA_TEXTURE_DESC`.
#[repr(C)]
pub struct TextureSettings {
    address_modes: [AddressMode; 3],
    filter: c_uint,
    flags: c_uint,
    /// The mipmaps, the border's colour, and what is reserved.
    zeros: [c_uint; 21],
}

impl TextureSettings {
    /// Integers are read as normalized. So are coordinates, where they wrap.
    pub fn linear(mode: AddressMode) -> Self {
        const LINEAR: c_uint = 1;
        const NORMALIZED_COORDINATES: c_uint = 2;
        let flags = if mode == AddressMode::Wrap { NORMALIZED_COORDINATES } else { 0 };
        Self { address_modes: [mode; 3], filter: LINEAR, flags, zeros: [0; 21] }
    }
}

/// One grid of a launch, as a `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub blocks: [c_uint; 3],
    pub threads: [c_uint; 3],
    pub shared_size: c_uint,
    pub parameters: *const *const c_void,
    pub extra: *const *const c_void,
}

/// A `CUgraphEdgeData`.
#[repr(C)]
pub struct Edge([u8; 8]);

impl Edge {
    /// From the first kernel's port for it to the whole of the second, which may start once the first allows it.
    pub const PROGRAMMATIC: Self = Self([1, 0, 1, 0, 0, 0, 0, 0]);
}

/// The functions for graphs, which are there from CUDA 11.4 on.
pub struct GraphApi {
    pub create: unsafe extern "C" fn(*mut Handle, c_uint) -> Status,
    pub add_kernel: unsafe extern "C" fn(*mut Handle, Handle, *const Handle, usize, *const KernelNode) -> Status,
    /// From CUDA 12.3 on.
    pub add_edges: Option<unsafe extern "C" fn(Handle, *const Handle, *const Handle, *const Edge, usize) -> Status>,
    pub instantiate: unsafe extern "C" fn(*mut Handle, Handle, u64) -> Status,
    pub set_kernel: unsafe extern "C" fn(Handle, Handle, *const KernelNode) -> Status,
    pub destroy: unsafe extern "C" fn(Handle) -> Status,
    pub launch: unsafe extern "C" fn(Handle, Handle) -> Status,
    pub destroy_executable: unsafe extern "C" fn(Handle) -> Status,
}

impl GraphApi {
    /// # Safety
    /// The library is libcuda.
    unsafe fn load(library: &Library) -> std::result::Result<Self, library::Error> {
        // SAFETY: each function has the stated type.
        unsafe {
            Ok(Self {
                create: library.function("cuGraphCreate")?,
                add_kernel: library.function("cuGraphAddKernelNode")?,
                add_edges: library.function("cuGraphAddDependencies_v2").ok(),
                instantiate: library.function("cuGraphInstantiateWithFlags")?,
                set_kernel: library.function("cuGraphExecKernelNodeSetParams")?,
                destroy: library.function("cuGraphDestroy")?,
                launch: library.function("cuGraphLaunch")?,
                destroy_executable: library.function("cuGraphExecDestroy")?,
            })
        }
    }
}

/// A `CUdevice_attribute`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Attribute {
    MaxThreadsPerBlock = 1,
    MaxBlockX = 2,
    MaxBlockY = 3,
    MaxBlockZ = 4,
    MaxSharedMemory = 8,
    MaxRegistersPerBlock = 12,
    ClockKilohertz = 13,
    TextureAlignment = 14,
    Multiprocessors = 16,
    HasWatchdog = 17,
    Integrated = 18,
    PciBus = 33,
    PciDevice = 34,
    CacheSize = 38,
    MaxThreadsPerMultiprocessor = 39,
    CopyEngines = 40,
    UnifiedAddressing = 41,
    PciDomain = 50,
    TexturePitchAlignment = 51,
    MaxLinearTextureWidth = 70,
    MaxLinearTextureHeight = 71,
    MaxLinearTexturePitch = 72,
    Major = 75,
    Minor = 76,
    ConcurrentManagedAccess = 89,
    MaxSharedMemoryOnRequest = 97,
}

/// A `CUfunction_attribute`.
#[repr(C)]
pub enum FunctionAttribute {
    MaxThreadsPerBlock = 0,
    StaticSharedMemory = 1,
    StackSize = 3,
    Registers = 4,
    MaxDynamicSharedMemory = 8,
}

/// A `CUjit_option`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum JitOption {
    MaxRegisters = 0,
    ErrorLog = 5,
    ErrorLogSize = 6,
    OptimizationLevel = 7,
}

macro_rules! functions {
    ($($field:ident = $symbol:ident($($parameter:ty),*);)*) => {
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> Status,)*
            /// From CUDA 11.7 on.
            pub write_word: Option<unsafe extern "C" fn(Handle, u64, u32, c_uint) -> Status>,
            pub graphs: Option<GraphApi>,
        }

        impl Api {
            /// The library stays loaded for good, as its own threads need.
            pub fn load() -> std::result::Result<Self, library::Error> {
                // SAFETY: libcuda's initialisers ask nothing of the caller, and each function has the stated type.
                unsafe {
                    let library = Library::open(weft_os::gpu::CUDA_LIBRARY)?;
                    let write_word = library.function("cuStreamWriteValue32_v2").ok();
                    let graphs = GraphApi::load(&library).ok();
                    Ok(Self { write_word, graphs, $($field: library.function(stringify!($symbol))?,)* })
                }
            }
        }
    };
}

functions! {
    init = cuInit(c_uint);
    driver_version = cuDriverGetVersion(*mut c_int);
    error_text = cuGetErrorString(Status, *mut *const c_char);
    device_count = cuDeviceGetCount(*mut c_int);
    device = cuDeviceGet(*mut c_int, c_int);
    device_attribute = cuDeviceGetAttribute(*mut c_int, Attribute, c_int);
    device_memory = cuDeviceTotalMem_v2(*mut usize, c_int);
    device_name = cuDeviceGetName(*mut c_char, c_int, c_int);
    device_uuid = cuDeviceGetUuid(*mut [u8; 16], c_int);
    retain_context = cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    push_context = cuCtxPushCurrent_v2(Handle);
    pop_context = cuCtxPopCurrent_v2(*mut Handle);

    memory_info = cuMemGetInfo_v2(*mut usize, *mut usize);
    allocate = cuMemAlloc_v2(*mut u64, usize);
    allocate_managed = cuMemAllocManaged(*mut u64, usize, c_uint);
    allocate_pinned = cuMemHostAlloc(*mut u64, usize, c_uint);
    free = cuMemFree_v2(u64);
    free_pinned = cuMemFreeHost(u64);
    copy = cuMemcpyAsync(u64, u64, usize, Handle);
    copy_box = cuMemcpy3DAsync_v2(*const Copy3d, Handle);
    set_bytes = cuMemsetD8Async(u64, u8, usize, Handle);
    set_words = cuMemsetD32Async(u64, u32, usize, Handle);
    create_texture = cuTexObjectCreate(*mut u64, *const PitchedResource, *const TextureSettings, usize);
    destroy_texture = cuTexObjectDestroy(u64);

    load_module = cuModuleLoadDataEx(*mut Handle, *const c_char, c_uint, *const JitOption, *mut usize);
    unload_module = cuModuleUnload(Handle);
    function = cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    function_attribute = cuFuncGetAttribute(*mut c_int, FunctionAttribute, Handle);
    set_function_attribute = cuFuncSetAttribute(Handle, FunctionAttribute, c_int);
    launch = cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const c_void, *const *const c_void
    );

    create_stream = cuStreamCreate(*mut Handle, c_uint);
    create_urgent_stream = cuStreamCreateWithPriority(*mut Handle, c_uint, c_int);
    destroy_stream = cuStreamDestroy_v2(Handle);
    query_stream = cuStreamQuery(Handle);
    wait_for_stream = cuStreamSynchronize(Handle);
    create_event = cuEventCreate(*mut Handle, c_uint);
    destroy_event = cuEventDestroy_v2(Handle);
    record_event = cuEventRecord(Handle, Handle);
    wait_for_event = cuStreamWaitEvent(Handle, Handle, c_uint);
    query_event = cuEventQuery(Handle);
    elapsed_time = cuEventElapsedTime(*mut f32, Handle, Handle);
}

impl Api {
    /// `attempt` is what was tried, as in "launch the kernel".
    pub fn check(&self, status: Status, attempt: &str) -> Result<()> {
        if status == Status::SUCCESS { Ok(()) } else { Err(self.error(status, attempt)) }
    }

    #[cold]
    pub fn error(&self, status: Status, attempt: &str) -> Error {
        let mut text = ptr::null();
        // SAFETY: on success the text is a static string.
        let text = match unsafe { (self.error_text)(status, &mut text) } {
            // SAFETY: as above.
            Status::SUCCESS => unsafe { CStr::from_ptr(text) }.to_string_lossy(),
            _ => "an unknown error".into(),
        };
        let cause = format!("{text} (CUDA error {})", status.0);
        if status.is_fatal() {
            let reason = format!("a kernel faulted, and this process can use the GPU no more: {cause}");
            return Error::new(ErrorKind::Resources, reason);
        }
        Error::new(ErrorKind::Resources, format!("CUDA could not {attempt}: {cause}"))
    }

    /// Makes a call that gives its answer through a pointer.
    pub fn get<T: Default>(&self, attempt: &str, call: impl FnOnce(*mut T) -> Status) -> Result<T> {
        let mut answer = T::default();
        self.check(call(&mut answer), attempt).map(|()| answer)
    }
}
