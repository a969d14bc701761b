//! What a device offers to source code.

use serde::{Deserialize, Serialize};

/// Each name here becomes a macro, and declares its built-in functions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capabilities {
    /// The device's OpenCL version, as `__OPENCL_VERSION__` has it: 300 or 310. Also its newest OpenCL C.
    pub version: u32,
    /// As in CL_DEVICE_EXTENSIONS.
    pub extensions: Vec<String>,
    /// As in CL_DEVICE_OPENCL_C_FEATURES. `__opencl_c_images` also defines `__IMAGE_SUPPORT__`.
    pub features: Vec<String>,
}

/// Something that a device can do, which brings some extensions and feature macros. A device has only those that its
/// back end names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// Bytes, 64-bit integers and 32-bit atomics, and the integer functions that the library makes of them.
    Integers,
    /// Some limit is below the full profile's. The device has 64-bit integers all the same.
    EmbeddedProfile,
    /// Atomics with every order, up to the device's scope.
    AtomicOrders,
    /// The scope of all devices that share virtual memory.
    AllDevicesScope,
    GenericAddressSpace,
    ProgramScopeVariables,
    Images,
    Half,
    Double,
    LongAtomics,
    HalfAtomics,
    FloatAtomics,
    DoubleAtomics,
    SubGroups,
    /// Intel's shuffles and block reads and writes. Programs that use them count on sub-groups of 8 being possible.
    IntelSubGroups,
    WorkGroupFunctions,
    /// The kernel clocks of the device and of a work-group.
    DeviceClock,
    SubGroupClock,
    /// What NVIDIA's driver adds, by which programs know it: its extensions, and inline PTX.
    Nvidia,
}

const EMBEDDED_INTEGERS: &str = "cles_khr_int64";

/// What each brings: extensions, and the feature macros that start with `__opencl_c_`.
const NAMES: &[(Feature, &[&str])] = &[
    (
        Feature::Integers,
        &[
            "cl_khr_byte_addressable_store",
            "cl_khr_extended_bit_ops",
            "cl_khr_global_int32_base_atomics",
            "cl_khr_global_int32_extended_atomics",
            "cl_khr_integer_dot_product",
            "cl_khr_local_int32_base_atomics",
            "cl_khr_local_int32_extended_atomics",
            "__opencl_c_int64",
            "__opencl_c_integer_dot_product_input_4x8bit",
            "__opencl_c_integer_dot_product_input_4x8bit_packed",
        ],
    ),
    (Feature::EmbeddedProfile, &[EMBEDDED_INTEGERS]),
    (
        Feature::AtomicOrders,
        &["__opencl_c_atomic_order_acq_rel", "__opencl_c_atomic_order_seq_cst", "__opencl_c_atomic_scope_device"],
    ),
    (Feature::AllDevicesScope, &["__opencl_c_atomic_scope_all_devices"]),
    (Feature::GenericAddressSpace, &["__opencl_c_generic_address_space"]),
    (Feature::ProgramScopeVariables, &["__opencl_c_program_scope_global_variables"]),
    (
        Feature::Images,
        &[
            "cl_khr_3d_image_writes",
            "cl_khr_depth_images",
            "__opencl_c_3d_image_writes",
            "__opencl_c_images",
            "__opencl_c_read_write_images",
        ],
    ),
    (Feature::Half, &["cl_khr_fp16"]),
    (Feature::Double, &["cl_khr_fp64", "__opencl_c_fp64"]),
    (Feature::LongAtomics, &["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]),
    (
        Feature::HalfAtomics,
        &[
            "__opencl_c_ext_fp16_global_atomic_add",
            "__opencl_c_ext_fp16_global_atomic_load_store",
            "__opencl_c_ext_fp16_global_atomic_min_max",
            "__opencl_c_ext_fp16_local_atomic_add",
            "__opencl_c_ext_fp16_local_atomic_load_store",
            "__opencl_c_ext_fp16_local_atomic_min_max",
        ],
    ),
    (
        Feature::FloatAtomics,
        &[
            "cl_ext_float_atomics",
            "__opencl_c_ext_fp32_global_atomic_add",
            "__opencl_c_ext_fp32_global_atomic_min_max",
            "__opencl_c_ext_fp32_local_atomic_add",
            "__opencl_c_ext_fp32_local_atomic_min_max",
        ],
    ),
    (
        Feature::DoubleAtomics,
        &[
            "__opencl_c_ext_fp64_global_atomic_add",
            "__opencl_c_ext_fp64_global_atomic_min_max",
            "__opencl_c_ext_fp64_local_atomic_add",
            "__opencl_c_ext_fp64_local_atomic_min_max",
        ],
    ),
    (
        Feature::SubGroups,
        &[
            "cl_intel_required_subgroup_size",
            "cl_khr_subgroup_ballot",
            "cl_khr_subgroup_clustered_reduce",
            "cl_khr_subgroup_extended_types",
            "cl_khr_subgroup_non_uniform_arithmetic",
            "cl_khr_subgroup_non_uniform_vote",
            "cl_khr_subgroup_rotate",
            "cl_khr_subgroup_shuffle",
            "cl_khr_subgroup_shuffle_relative",
            "cl_khr_subgroups",
            "__opencl_c_subgroups",
        ],
    ),
    (
        Feature::IntelSubGroups,
        &[
            "cl_intel_spirv_subgroups",
            "cl_intel_subgroup_local_block_io",
            "cl_intel_subgroups",
            "cl_intel_subgroups_char",
            "cl_intel_subgroups_long",
            "cl_intel_subgroups_short",
        ],
    ),
    (
        Feature::WorkGroupFunctions,
        &["cl_khr_work_group_uniform_arithmetic", "__opencl_c_work_group_collective_functions"],
    ),
    (
        Feature::DeviceClock,
        &["cl_khr_kernel_clock", "__opencl_c_kernel_clock_scope_device", "__opencl_c_kernel_clock_scope_work_group"],
    ),
    (Feature::SubGroupClock, &["cl_khr_kernel_clock", "__opencl_c_kernel_clock_scope_sub_group"]),
    (Feature::Nvidia, &["cl_nv_compiler_options", "cl_nv_device_attribute_query", "cl_nv_pragma_unroll"]),
];

impl Capabilities {
    /// OpenCL 3.1 demands sub-groups, so a device without them has 3.0.
    pub fn new(offered: &[Feature]) -> Self {
        let rows = NAMES.iter().filter(|(feature, _)| offered.contains(feature));
        let mut names: Vec<String> = rows.flat_map(|(_, names)| *names).map(|&name| name.into()).collect();
        names.sort_unstable();
        names.dedup();
        let (features, extensions) = names.into_iter().partition(|name| name.starts_with("__opencl_c_"));
        let version = if offered.contains(&Feature::SubGroups) { 310 } else { 300 };
        Self { version, extensions, features }
    }

    /// All that the compiler and its library can do for any target, for compilation without a device.
    pub fn full() -> Self {
        Self::full_with(&[])
    }

    /// The same, and what only some targets have.
    pub fn full_with(extra: &[Feature]) -> Self {
        let is_portable = |feature: &Feature| !matches!(feature, Feature::Nvidia | Feature::EmbeddedProfile);
        let portable = NAMES.iter().map(|&(feature, _)| feature).filter(is_portable);
        Self::new(&portable.chain(extra.iter().copied()).collect::<Vec<_>>())
    }

    /// Whether it has [`Feature::Nvidia`].
    pub fn takes_ptx(&self) -> bool {
        self.has("cl_nv_compiler_options")
    }

    /// Whether it has what C++ for OpenCL rests on.
    pub fn takes_cxx(&self) -> bool {
        self.has("__opencl_c_generic_address_space") && self.has("__opencl_c_program_scope_global_variables")
    }

    pub fn is_embedded(&self) -> bool {
        self.has(EMBEDDED_INTEGERS)
    }

    pub fn has(&self, name: &str) -> bool {
        self.extensions.iter().chain(&self.features).any(|offered| offered == name)
    }
}
