//! One GPU: its properties, and its context.

use std::{
    ffi::{CStr, c_int},
    ops::Deref,
    sync::{OnceLock, atomic::AtomicU64},
};

use weft_device::{
    Capabilities, Error, ErrorKind, Kind, MemoryModel, NvidiaAttributes, PciAddress, Result, Svm, Usm, VectorWidths,
};
use weft_os::float::DefaultEnvironment;
use weft_program::{CudaTarget, Feature};

use crate::{
    api::{Api, Attribute, Handle},
    clock::Clock,
    memory::Blocks,
    texture::TextureLimits,
};

pub const WARP_SIZE: u32 = 32;
/// Of shared memory, for the gaps that alignment leaves.
const LOCAL_MARGIN: u32 = 1024;
/// CUDA takes 4,096 bytes of parameters, of which some are hidden.
const MAX_ARGUMENT_SIZE: u64 = 3072;
/// Xavier's compute capability.
const FIRST_COHERENT_TEGRA: u32 = 72;
/// A wave is as many threads as the GPU holds at once. So many of 4 ms each stay under the shortest watchdog, of 2 s,
/// and the last one's idle threads cost under 1%.
const WAVES_PER_GRID: u64 = 256;

const FEATURES: &[Feature] = &[
    Feature::Integers,
    Feature::AtomicOrders,
    Feature::AllDevicesScope,
    Feature::GenericAddressSpace,
    Feature::ProgramScopeVariables,
    Feature::Images,
    Feature::Half,
    Feature::Double,
    Feature::LongAtomics,
    Feature::HalfAtomics,
    Feature::FloatAtomics,
    Feature::DoubleAtomics,
    Feature::SubGroups,
    Feature::IntelSubGroups,
    Feature::WorkGroupFunctions,
    Feature::DeviceClock,
    Feature::SubGroupClock,
    Feature::Nvidia,
];

/// It lives as long as the process.
pub struct Gpu {
    pub api: &'static Api,
    device: c_int,
    /// The primary context, which is shared with any other use of CUDA in the process. It is slow to make.
    context: OnceLock<Handle>,
    pub capabilities: Capabilities,
    pub target: CudaTarget,
    /// It is a Tegra's, and shares memory and power with the CPU.
    pub is_integrated: bool,
    /// The CPU caches pinned memory. That takes a GPU which sees into its caches.
    pub has_coherent_io: bool,
    /// Where a watchdog ends long kernels, the most work-items in one grid.
    pub max_grid_items: Option<u64>,
    /// Static and dynamic together.
    pub shared_memory_size: u32,
    /// The host may touch managed memory while kernels run.
    pub has_managed_memory: bool,
    pub texture_limits: TextureLimits,
    /// The commands that its streams have been given.
    pub submissions: AtomicU64,
    pub blocks: Blocks,
    pub clock: Clock,
}

/// The API, while the GPU's context is this thread's. Dropping it gives the thread back its own.
pub struct Entered {
    pub gpu: &'static Gpu,
    /// libcuda computes in floating point, even for a launch.
    _environment: DefaultEnvironment,
}

impl Gpu {
    pub fn open(api: &'static Api, ordinal: c_int) -> Result<Self> {
        const ATTEMPT: &str = "describe the GPU";
        let mut name = [0u8; 256];
        // SAFETY: each answer's place is valid and has the stated size.
        let (device, driver, memory, uuid) = unsafe {
            let device = api.get(ATTEMPT, |device| (api.device)(device, ordinal))?;
            api.check((api.device_name)(name.as_mut_ptr().cast(), 255, device), ATTEMPT)?;
            let driver = api.get(ATTEMPT, |version| (api.driver_version)(version))?;
            let memory = api.get(ATTEMPT, |bytes| (api.device_memory)(bytes, device))?;
            (device, driver as u32, memory as u64, api.get(ATTEMPT, |uuid| (api.device_uuid)(uuid, device))?)
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let ask = |what| {
            // SAFETY: the answer's place is valid.
            api.get(ATTEMPT, |value| unsafe { (api.device_attribute)(value, what, device) })
                .map_or(0, |value| value as u32)
        };

        let capability = 10 * ask(Attribute::Major) + ask(Attribute::Minor);
        let Some(target) = CudaTarget::fitting(capability, driver).filter(|_| ask(Attribute::UnifiedAddressing) != 0)
        else {
            let driver = format!("{}.{}", driver / 1000, driver % 1000 / 10);
            let reason =
                format!("{name} is sm_{capability} under CUDA {driver}; Weft needs sm_53 and CUDA 10.0 or later");
            return Err(Error::new(ErrorKind::Resources, reason));
        };
        let target = CudaTarget { registers_per_block: ask(Attribute::MaxRegistersPerBlock), ..target };
        let is_integrated = ask(Attribute::Integrated) != 0;
        let has_watchdog = ask(Attribute::HasWatchdog) != 0;
        let resident_threads = u64::from(ask(Attribute::Multiprocessors) * ask(Attribute::MaxThreadsPerMultiprocessor));
        let shared_memory_size = ask(Attribute::MaxSharedMemory).max(ask(Attribute::MaxSharedMemoryOnRequest));
        let capabilities = Capabilities {
            kind: Kind::Gpu,
            name,
            vendor: "NVIDIA Corporation".into(),
            vendor_id: 0x10de,
            uuid,
            pci: (!is_integrated).then(|| PciAddress {
                domain: ask(Attribute::PciDomain),
                bus: ask(Attribute::PciBus),
                device: ask(Attribute::PciDevice),
                function: 0,
            }),
            nvidia: Some(NvidiaAttributes {
                major: capability / 10,
                minor: capability % 10,
                registers_per_block: target.registers_per_block,
                copy_engines: ask(Attribute::CopyEngines),
                has_watchdog,
                is_integrated,
            }),
            compute_units: ask(Attribute::Multiprocessors),
            clock_mhz: ask(Attribute::ClockKilohertz) / 1000,
            partitions: false,
            timer_resolution: 500,
            memory_model: if is_integrated { MemoryModel::SharedUncached } else { MemoryModel::Separate },
            svm: Svm::Coarse,
            usm: Usm::Unified,
            global_memory_size: memory,
            max_allocation_size: (memory / 4).next_multiple_of(1 << 20),
            max_constant_size: 16 << 20,
            cache_size: ask(Attribute::CacheSize).into(),
            cache_line_size: 128,
            local_memory_size: shared_memory_size.saturating_sub(LOCAL_MARGIN).into(),
            dedicated_local_memory: true,
            max_argument_size: MAX_ARGUMENT_SIZE,
            built_in_kernels: Vec::new(),
            bound_allocations: None,
            max_group_size: ask(Attribute::MaxThreadsPerBlock),
            max_group_extent: [Attribute::MaxBlockX, Attribute::MaxBlockY, Attribute::MaxBlockZ].map(ask),
            preferred_group_multiple: WARP_SIZE,
            vector_widths: VectorWidths { half: 2, ..VectorWidths::SCALAR },
            sub_group_sizes: vec![8, 16, WARP_SIZE],
            denormals: true,
            half_denormals: true,
            correctly_rounded_divide: true,
            fast_dot_products: [target.has_dot(); 3],
            language: weft_program::Capabilities::new(FEATURES),
        };
        Ok(Self {
            api,
            device,
            context: OnceLock::new(),
            capabilities,
            target,
            is_integrated,
            has_coherent_io: !is_integrated || capability >= FIRST_COHERENT_TEGRA,
            max_grid_items: has_watchdog.then_some(resident_threads * WAVES_PER_GRID),
            shared_memory_size,
            has_managed_memory: !is_integrated && ask(Attribute::ConcurrentManagedAccess) != 0,
            texture_limits: TextureLimits::new(ask),
            submissions: AtomicU64::new(0),
            blocks: Blocks::default(),
            clock: Clock::default(),
        })
    }

    pub fn enter(&'static self) -> Result<Entered> {
        let environment = DefaultEnvironment::enter();
        let api = self.api;
        let context = match self.context.get() {
            Some(&context) => context,
            None => {
                // SAFETY: the answer's place is valid. Two threads may both come here, and get the same context.
                let context =
                    api.get("make a context", |context| unsafe { (api.retain_context)(context, self.device) })?;
                *self.context.get_or_init(|| context)
            }
        };
        // SAFETY: the context is never released.
        api.check(unsafe { (api.push_context)(context) }, "use its context")?;
        Ok(Entered { gpu: self, _environment: environment })
    }
}

impl Deref for Entered {
    type Target = Api;

    fn deref(&self) -> &Api {
        self.gpu.api
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: `enter` pushed a context on this thread.
        let _ = unsafe { (self.pop_context)(&mut Handle::default()) };
    }
}
