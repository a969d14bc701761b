//! A GPU's properties, as OpenCL has them.

use ash::vk;
use weft_abi::vulkan::Features;
use weft_device::{Capabilities, Kind, MemoryModel, Svm, Usm, VectorWidths};
use weft_program::Feature;

use crate::{memory::largest_buffer, physical::Physical};

/// The sizes of sub-group that source code can ask for.
const REQUIRED_SIZES: [u32; 4] = [8, 16, 32, 64];

/// The least that OpenCL's full profile allows: bytes of local memory, and 128 images of two allocations each.
const FULL_LOCAL_MEMORY: u32 = 32 << 10;
const FULL_ALLOCATIONS: u32 = 256;

/// Programs take a maker's name as leave to use its own driver's assembly and extensions. The device's name and the
/// vendor's id still tell the maker.
const VENDOR: &str = "Weft (Vulkan)";

const QUALCOMM: u32 = 0x5143;
const MESA: u32 = 0x10005;

pub fn describe(physical: &Physical) -> Capabilities {
    let properties = &physical.properties;
    let limits = &physical.properties.limits;
    let features = physical.features(false);
    let heaps = physical.memory.memory_heaps_as_slice().iter();
    let own = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let memory = own.map(|heap| heap.size).max().unwrap_or(0);
    let max_allocation_size = (memory / 2).min(largest_buffer(physical));
    // OpenCL promises buffers of a quarter of the memory, or of 1 GiB, and programs count on it.
    let memory = if max_allocation_size < 1 << 30 { memory.min(4 * max_allocation_size) } else { memory };
    // One binding may go to the launch's parameters.
    let bound_allocations = features.storage_buffers.map(|count| count - 1);
    let is_embedded = limits.max_compute_shared_memory_size < FULL_LOCAL_MEMORY
        || bound_allocations.is_some_and(|count| count < FULL_ALLOCATIONS);
    let language = language(&features, is_embedded);
    Capabilities {
        kind: if physical.is_software() { Kind::Cpu } else { Kind::Gpu },
        name: format!("{} (Vulkan)", physical.name()),
        vendor: VENDOR.into(),
        vendor_id: properties.vendor_id,
        uuid: physical.uuid(),
        pci: None,
        nvidia: None,
        compute_units: physical.compute_units.unwrap_or(1),
        clock_mhz: 0,
        partitions: false,
        timer_resolution: (limits.timestamp_period as u64).max(1),
        memory_model: if shares_memory(physical) { MemoryModel::Shared } else { MemoryModel::Separate },
        svm: Svm::None,
        usm: match bound_allocations {
            Some(_) => Usm::None,
            // A software driver's addresses are this process's.
            None if physical.is_software() || properties.vendor_id == MESA => Usm::Unified,
            None => Usm::Device,
        },
        global_memory_size: memory,
        max_allocation_size,
        max_constant_size: max_allocation_size.min(16 << 20),
        cache_size: 0,
        cache_line_size: 0,
        local_memory_size: limits.max_compute_shared_memory_size.into(),
        dedicated_local_memory: !physical.is_software(),
        max_argument_size: 4096,
        built_in_kernels: Vec::new(),
        bound_allocations,
        max_group_size: physical.max_group_size(),
        max_group_extent: limits.max_compute_work_group_size.map(|extent| extent.min(physical.max_group_size())),
        preferred_group_multiple: physical.properties11.subgroup_size.max(1),
        vector_widths: VectorWidths::SCALAR,
        sub_group_sizes: sub_group_sizes(&features),
        denormals: features.preserves_denormals[1],
        half_denormals: !features.flushes_halves(),
        correctly_rounded_divide: false,
        fast_dot_products: physical.fast_dot_products(),
        language: if properties.vendor_id == QUALCOMM { for_adreno(language) } else { language },
    }
}

/// Without the host's caches, reading a shared buffer would be slower than copying it.
fn shares_memory(physical: &Physical) -> bool {
    use vk::MemoryPropertyFlags as Flags;
    let wanted = Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
    physical.properties.device_type == vk::PhysicalDeviceType::INTEGRATED_GPU
        && physical.memory.memory_types_as_slice().iter().any(|kind| kind.property_flags.contains(wanted))
}

/// A subgroup can hold several sub-groups.
fn sub_group_sizes(features: &Features) -> Vec<u32> {
    let default = features.default_sub_group_size();
    let smaller = REQUIRED_SIZES.into_iter().filter(|&size| size < default);
    smaller.chain((default > 0).then_some(default)).collect()
}

fn language(features: &Features, is_embedded: bool) -> weft_program::Capabilities {
    let sub_groups = features.sub_group_size > 0;
    let conditions = [
        (Feature::Integers, true),
        (Feature::EmbeddedProfile, is_embedded),
        (Feature::AtomicOrders, true),
        (Feature::GenericAddressSpace, true),
        (Feature::ProgramScopeVariables, true),
        (Feature::Images, true),
        (Feature::Half, features.float16),
        (Feature::Double, features.float64),
        (Feature::LongAtomics, features.atomics64),
        (Feature::FloatAtomics, true),
        (Feature::DoubleAtomics, features.float64 && features.atomics64),
        (Feature::SubGroups, sub_groups),
        (Feature::IntelSubGroups, features.sub_group_size >= REQUIRED_SIZES[0]),
        (Feature::WorkGroupFunctions, sub_groups),
        (Feature::DeviceClock, features.device_clock),
        (Feature::SubGroupClock, sub_groups && features.sub_group_clock),
    ];
    let offered: Vec<_> = conditions.into_iter().filter_map(|(feature, holds)| holds.then_some(feature)).collect();
    let mut language = weft_program::Capabilities::new(&offered);
    if features.sub_group_size < REQUIRED_SIZES[0] {
        language.extensions.retain(|name| name != "cl_intel_required_subgroup_size");
    }
    language
}

/// Programs tell an Adreno by its name on the host, but by this extension in their kernels, where they would take Intel's
/// for the sign of an Intel GPU. The two must agree, since each assumes a size of sub-groups.
fn for_adreno(mut language: weft_program::Capabilities) -> weft_program::Capabilities {
    if let Some(name) = language.extensions.iter_mut().find(|name| *name == "cl_intel_required_subgroup_size") {
        *name = "cl_qcom_reqd_sub_group_size".into();
    }
    language.extensions.retain(|name| !name.starts_with("cl_intel_"));
    language.extensions.sort_unstable();
    language
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_modest_gpu_offers_only_what_it_has() {
        let modest =
            language(&Features { float64: false, atomics64: false, sub_group_size: 0, ..Features::TYPICAL }, false);
        for name in ["cl_khr_fp64", "__opencl_c_fp64", "cl_khr_int64_base_atomics", "cl_khr_subgroups"] {
            assert!(language(&Features::TYPICAL, false).has(name) && !modest.has(name), "{name}");
        }
        assert!(modest.has("cl_khr_fp16") && modest.has("__opencl_c_int64") && modest.has("__opencl_c_images"));
        assert_eq!(modest.version, 300);
    }
}
