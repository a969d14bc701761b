//! Checks what a plug-in says of a device, and fills in the defaults.

use weft_device::{BuiltInKernel, Capabilities, Kind, MemoryModel, Svm, Usm, VectorWidths};
use weft_program::{Architecture, CpuTarget, Feature};

use crate::{
    calls::Calls,
    header::{self, text},
    kernel::SUB_GROUP_SIZE,
};

const DEFAULT_GROUP_SIZE: u32 = 1024;
/// The largest that the vectorizer's code is tested for.
const MAX_GROUP_SIZE: u32 = 4096;

/// The least that OpenCL's full profile allows.
const FULL_LOCAL_MEMORY: u64 = 32 << 10;
const FULL_ALLOCATION: u64 = 32 << 20;

/// What the CPU's code needs no help from the driver for.
const FEATURES: &[Feature] = &[
    Feature::Integers,
    Feature::AtomicOrders,
    Feature::GenericAddressSpace,
    Feature::ProgramScopeVariables,
    Feature::Half,
    Feature::Double,
    Feature::LongAtomics,
    Feature::FloatAtomics,
    Feature::DoubleAtomics,
    Feature::SubGroups,
    Feature::IntelSubGroups,
    Feature::WorkGroupFunctions,
];

pub struct Description {
    pub capabilities: Capabilities,
    /// `None` for built-in kernels.
    pub target: Option<CpuTarget>,
    pub calls: Calls,
}

impl Description {
    /// `place` tells the device from others of its name. An error is the end of a sentence about the device.
    ///
    /// # Safety
    /// Each pointer is null, or as the header says.
    pub unsafe fn read(raw: &header::Device, place: &str) -> Result<Self, String> {
        if raw.version != header::VERSION {
            return Err(format!("has version {}, unlike the first", raw.version));
        }
        // SAFETY: the caller's promise.
        let [name, vendor, architecture, features] =
            [raw.name, raw.vendor, raw.architecture, raw.features].map(|field| unsafe { text(field) });
        let name = name.filter(|name| !name.is_empty()).ok_or("has no `name`")?;
        let mut built_in_kernels = Vec::new();
        let target = match raw.takes {
            header::BUILT_IN_KERNELS => {
                // SAFETY: the caller's promise.
                built_in_kernels = unsafe { read_kernels(raw.built_in_kernels) }?;
                None
            }
            header::IMAGES => Some(processor(architecture.as_deref(), features.as_deref(), raw.vector_bits)?),
            header::LLVM_BITCODE => Some(CpuTarget::llvm()),
            other => return Err(format!("has {other} in `takes`, which weft_plugin.h does not define")),
        };
        if raw.memory_size == 0 {
            return Err("has no `memory_size`".into());
        }
        if raw.max_group_size > MAX_GROUP_SIZE {
            return Err(format!("has a `max_group_size` of {}, and {MAX_GROUP_SIZE} is the most", raw.max_group_size));
        }
        let calls = Calls::new(raw, &name)?;
        let mut capabilities = capabilities(raw, name, built_in_kernels);
        capabilities.vendor = vendor.unwrap_or_else(|| "Unknown".into());
        blake3::Hasher::new().update(place.as_bytes()).finalize_xof().fill(&mut capabilities.uuid);
        Ok(Self { capabilities, target, calls })
    }

    pub fn summary(&self) -> String {
        let takes = match &self.target {
            None => "its built-in kernels".into(),
            Some(target) if target.stops_at_llvm => "LLVM's bitcode".into(),
            Some(target) => format!("images for {}", format!("{:?}", target.architecture).to_lowercase()),
        };
        format!("{} takes {takes}", self.capabilities.name)
    }
}

fn processor(architecture: Option<&str>, features: Option<&str>, vector_bits: u32) -> Result<CpuTarget, String> {
    let (architecture, longest) = match architecture.unwrap_or_default() {
        "riscv64" => (Architecture::Riscv64, 1 << 16),
        "aarch64" => (Architecture::Aarch64, 2048),
        "x86_64" => (Architecture::X86_64, u32::MAX),
        other => return Err(format!("has the `architecture` '{other}', and Weft knows riscv64, aarch64 and x86_64")),
    };
    if vector_bits != 0 && !(vector_bits.is_power_of_two() && (128..=longest).contains(&vector_bits)) {
        return Err(format!("has {vector_bits} in `vector_bits`, which is no length of such a register"));
    }
    let features = features.unwrap_or_default().split(',').map(str::trim).filter(|feature| !feature.is_empty());
    if let Some(bare) = features.clone().find(|feature| !feature.starts_with(['+', '-'])) {
        return Err(format!("has '{bare}' among its `features`, where '+{bare}' is expected"));
    }
    Ok(CpuTarget { vector_bits, ..CpuTarget::with_features(architecture, features) })
}

/// # Safety
/// The list is null, or ends with a null name.
unsafe fn read_kernels(list: *const header::BuiltInKernel) -> Result<Vec<BuiltInKernel>, String> {
    let mut kernels = Vec::new();
    // SAFETY: the end has not been read, so another entry follows, whose name is null or a string.
    while let Some(name) = unsafe { list.wrapping_add(kernels.len()).as_ref().and_then(|entry| text(entry.name)) } {
        if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
            return Err(format!("has a built-in kernel named '{name}', which is no name in C"));
        }
        // SAFETY: the same entry.
        let parameters = unsafe { text((*list.add(kernels.len())).parameters) }.unwrap_or_default();
        kernels.push(BuiltInKernel { name, parameters });
    }
    if kernels.is_empty() { Err("has no `built_in_kernels`".into()) } else { Ok(kernels) }
}

fn capabilities(raw: &header::Device, name: String, built_in_kernels: Vec<BuiltInKernel>) -> Capabilities {
    let compiles = built_in_kernels.is_empty();
    let max_group_size = if raw.max_group_size == 0 { DEFAULT_GROUP_SIZE } else { raw.max_group_size };
    let local_memory_size = if raw.local_memory_size == 0 { FULL_LOCAL_MEMORY } else { raw.local_memory_size };
    // The rest is left for code, stacks and the runtime's own buffers.
    let max_allocation_size = raw.memory_size.div_ceil(2);
    let mut features = if compiles { FEATURES.to_vec() } else { Vec::new() };
    if local_memory_size < FULL_LOCAL_MEMORY || max_allocation_size < FULL_ALLOCATION {
        features.push(Feature::EmbeddedProfile);
    }
    Capabilities {
        kind: if compiles { Kind::Accelerator } else { Kind::Custom },
        name,
        vendor: String::new(),
        vendor_id: raw.vendor_id,
        uuid: [0; 16],
        pci: None,
        nvidia: None,
        compute_units: raw.compute_units.max(1),
        clock_mhz: raw.clock_mhz,
        partitions: false,
        timer_resolution: weft_os::clock::resolution(),
        memory_model: MemoryModel::Separate,
        svm: Svm::None,
        usm: Usm::None,
        global_memory_size: raw.memory_size,
        max_allocation_size,
        max_constant_size: max_allocation_size.min(16 << 20),
        cache_size: 0,
        cache_line_size: 0,
        local_memory_size,
        dedicated_local_memory: false,
        max_argument_size: 4096,
        bound_allocations: None,
        max_group_size,
        max_group_extent: [max_group_size; 3],
        preferred_group_multiple: SUB_GROUP_SIZE.min(max_group_size),
        vector_widths: VectorWidths::SCALAR,
        sub_group_sizes: if compiles { vec![8, 16, 32, 64] } else { Vec::new() },
        denormals: compiles,
        half_denormals: compiles,
        correctly_rounded_divide: compiles,
        fast_dot_products: [false; 3],
        language: weft_program::Capabilities::new(&features),
        built_in_kernels,
    }
}
