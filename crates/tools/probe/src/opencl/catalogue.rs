//! Every property of a platform or a device: its code, its name and its type.

use Condition::{Extension, Since};

use super::decode::{
    Kind::{self, Bool, Bytes, Choice, Choices, Fields, Flags, NameVersions, Number, Sizes, Strings, Text, Uints},
    Names,
};

/// When a driver may be asked. Some answer an unknown code with a crash, or with another vendor's meaning.
pub enum Condition {
    Since(u32, u32),
    Extension(&'static str),
}

pub type Group = (Condition, &'static [(u32, &'static str, Kind)]);

const fn names(prefix: &'static str, suffix: &'static str, words: &'static [(u64, &'static str)]) -> Names {
    Names { prefix, suffix, words }
}

const TYPE: Names =
    names("CL_DEVICE_TYPE_", "", &[(1, "DEFAULT"), (2, "CPU"), (4, "GPU"), (8, "ACCELERATOR"), (0x10, "CUSTOM")]);
const FP: Names = names(
    "CL_FP_",
    "",
    &[
        (1, "DENORM"),
        (2, "INF_NAN"),
        (4, "ROUND_TO_NEAREST"),
        (8, "ROUND_TO_ZERO"),
        (0x10, "ROUND_TO_INF"),
        (0x20, "FMA"),
        (0x40, "SOFT_FLOAT"),
        (0x80, "CORRECTLY_ROUNDED_DIVIDE_SQRT"),
    ],
);
const CACHE: Names = names("CL_", "", &[(0, "NONE"), (1, "READ_ONLY_CACHE"), (2, "READ_WRITE_CACHE")]);
const LOCAL: Names = names("CL_", "", &[(0, "NONE"), (1, "LOCAL"), (2, "GLOBAL")]);
const QUEUE: Names = names(
    "CL_QUEUE_",
    "",
    &[(1, "OUT_OF_ORDER_EXEC_MODE_ENABLE"), (2, "PROFILING_ENABLE"), (4, "ON_DEVICE"), (8, "ON_DEVICE_DEFAULT")],
);
const EXECUTION: Names = names("CL_EXEC_", "", &[(1, "KERNEL"), (2, "NATIVE_KERNEL")]);
const PARTITION: Names = names(
    "CL_DEVICE_PARTITION_",
    "",
    &[(0x1086, "EQUALLY"), (0x1087, "BY_COUNTS"), (0x1088, "BY_AFFINITY_DOMAIN"), (0x4052, "BY_NAMES_INTEL")],
);
const AFFINITY: Names = names(
    "CL_DEVICE_AFFINITY_DOMAIN_",
    "",
    &[(1, "NUMA"), (2, "L4_CACHE"), (4, "L3_CACHE"), (8, "L2_CACHE"), (0x10, "L1_CACHE"), (0x20, "NEXT_PARTITIONABLE")],
);
const SVM: Names = names(
    "CL_DEVICE_SVM_",
    "",
    &[(1, "COARSE_GRAIN_BUFFER"), (2, "FINE_GRAIN_BUFFER"), (4, "FINE_GRAIN_SYSTEM"), (8, "ATOMICS")],
);
const ATOMIC: Names = names(
    "CL_DEVICE_ATOMIC_",
    "",
    &[
        (1, "ORDER_RELAXED"),
        (2, "ORDER_ACQ_REL"),
        (4, "ORDER_SEQ_CST"),
        (8, "SCOPE_WORK_ITEM"),
        (0x10, "SCOPE_WORK_GROUP"),
        (0x20, "SCOPE_DEVICE"),
        (0x40, "SCOPE_ALL_DEVICES"),
    ],
);
const ENQUEUE: Names = names("CL_DEVICE_QUEUE_", "", &[(1, "SUPPORTED"), (2, "REPLACEABLE_DEFAULT")]);
const DOT: Names = names("CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_", "_KHR", &[(1, "4x8BIT_PACKED"), (2, "4x8BIT")]);
const COMMAND_BUFFER: Names = names(
    "CL_COMMAND_BUFFER_CAPABILITY_",
    "_KHR",
    &[
        (1, "KERNEL_PRINTF"),
        (2, "DEVICE_SIDE_ENQUEUE"),
        (4, "SIMULTANEOUS_USE"),
        (8, "OUT_OF_ORDER"),
        (0x10, "MULTIPLE_QUEUE"),
    ],
);
const MUTABLE: Names = names(
    "CL_MUTABLE_DISPATCH_",
    "_KHR",
    &[(1, "GLOBAL_OFFSET"), (2, "GLOBAL_SIZE"), (4, "LOCAL_SIZE"), (8, "ARGUMENTS"), (0x10, "EXEC_INFO")],
);
const UNIFIED: Names = names(
    "CL_UNIFIED_SHARED_MEMORY_",
    "_INTEL",
    &[(1, "ACCESS"), (2, "ATOMIC_ACCESS"), (4, "CONCURRENT_ACCESS"), (8, "CONCURRENT_ATOMIC_ACCESS")],
);
const FLOAT_ATOMIC: Names = names(
    "CL_DEVICE_",
    "_EXT",
    &[
        (1, "GLOBAL_FP_ATOMIC_LOAD_STORE"),
        (2, "GLOBAL_FP_ATOMIC_ADD"),
        (4, "GLOBAL_FP_ATOMIC_MIN_MAX"),
        (0x10000, "LOCAL_FP_ATOMIC_LOAD_STORE"),
        (0x20000, "LOCAL_FP_ATOMIC_ADD"),
        (0x40000, "LOCAL_FP_ATOMIC_MIN_MAX"),
    ],
);
const PCI: &[&str] = &["domain", "bus", "device", "function"];
const ACCELERATION: &[&str] =
    &["signed", "unsigned", "mixed", "saturating_signed", "saturating_unsigned", "saturating_mixed"];

#[rustfmt::skip]
pub const PLATFORM: &[Group] = &[
    (Since(1, 0), &[
        (0x0902, "CL_PLATFORM_NAME", Text),
        (0x0903, "CL_PLATFORM_VENDOR", Text),
        (0x0901, "CL_PLATFORM_VERSION", Text),
        (0x0900, "CL_PLATFORM_PROFILE", Text),
        (0x0904, "CL_PLATFORM_EXTENSIONS", Text),
        (0x0920, "CL_PLATFORM_ICD_SUFFIX_KHR", Text),
    ]),
    (Since(2, 1), &[
        (0x0905, "CL_PLATFORM_HOST_TIMER_RESOLUTION", Number),
    ]),
    (Since(3, 0), &[
        (0x0906, "CL_PLATFORM_NUMERIC_VERSION", Number),
        (0x0907, "CL_PLATFORM_EXTENSIONS_WITH_VERSION", NameVersions),
    ]),
];

/// The first group is what the short listings need, and decides which of the others apply.
#[rustfmt::skip]
pub const DEVICE: &[Group] = &[
    (Since(1, 0), &[
        (0x102B, "CL_DEVICE_NAME", Text),
        (0x102C, "CL_DEVICE_VENDOR", Text),
        (0x1001, "CL_DEVICE_VENDOR_ID", Number),
        (0x102F, "CL_DEVICE_VERSION", Text),
        (0x102D, "CL_DRIVER_VERSION", Text),
        (0x1000, "CL_DEVICE_TYPE", Flags(&TYPE)),
        (0x1027, "CL_DEVICE_AVAILABLE", Bool),
        (0x1002, "CL_DEVICE_MAX_COMPUTE_UNITS", Number),
        (0x101F, "CL_DEVICE_GLOBAL_MEM_SIZE", Number),
        (0x101E, "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE", Number),
        (0x1010, "CL_DEVICE_MAX_MEM_ALLOC_SIZE", Number),
        (0x1030, "CL_DEVICE_EXTENSIONS", Text),
    ]),
    (Since(1, 0), &[
        (0x102E, "CL_DEVICE_PROFILE", Text),
        (0x1028, "CL_DEVICE_COMPILER_AVAILABLE", Bool),
        (0x100C, "CL_DEVICE_MAX_CLOCK_FREQUENCY", Number),
        (0x1003, "CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS", Number),
        (0x1005, "CL_DEVICE_MAX_WORK_ITEM_SIZES", Sizes),
        (0x1004, "CL_DEVICE_MAX_WORK_GROUP_SIZE", Number),
        (0x1006, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR", Number),
        (0x1007, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT", Number),
        (0x1008, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT", Number),
        (0x1009, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG", Number),
        (0x1034, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF", Number),
        (0x100A, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT", Number),
        (0x100B, "CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE", Number),
        (0x101B, "CL_DEVICE_SINGLE_FP_CONFIG", Flags(&FP)),
        (0x1032, "CL_DEVICE_DOUBLE_FP_CONFIG", Flags(&FP)),
        (0x100D, "CL_DEVICE_ADDRESS_BITS", Number),
        (0x1026, "CL_DEVICE_ENDIAN_LITTLE", Bool),
        (0x1024, "CL_DEVICE_ERROR_CORRECTION_SUPPORT", Bool),
        (0x101A, "CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE", Number),
        (0x1019, "CL_DEVICE_MEM_BASE_ADDR_ALIGN", Number),
        (0x101C, "CL_DEVICE_GLOBAL_MEM_CACHE_TYPE", Choice(&CACHE)),
        (0x101D, "CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE", Number),
        (0x1022, "CL_DEVICE_LOCAL_MEM_TYPE", Choice(&LOCAL)),
        (0x1023, "CL_DEVICE_LOCAL_MEM_SIZE", Number),
        (0x1021, "CL_DEVICE_MAX_CONSTANT_ARGS", Number),
        (0x1020, "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE", Number),
        (0x1017, "CL_DEVICE_MAX_PARAMETER_SIZE", Number),
        (0x1016, "CL_DEVICE_IMAGE_SUPPORT", Bool),
        (0x1018, "CL_DEVICE_MAX_SAMPLERS", Number),
        (0x1011, "CL_DEVICE_IMAGE2D_MAX_WIDTH", Number),
        (0x1012, "CL_DEVICE_IMAGE2D_MAX_HEIGHT", Number),
        (0x1013, "CL_DEVICE_IMAGE3D_MAX_WIDTH", Number),
        (0x1014, "CL_DEVICE_IMAGE3D_MAX_HEIGHT", Number),
        (0x1015, "CL_DEVICE_IMAGE3D_MAX_DEPTH", Number),
        (0x100E, "CL_DEVICE_MAX_READ_IMAGE_ARGS", Number),
        (0x100F, "CL_DEVICE_MAX_WRITE_IMAGE_ARGS", Number),
        (0x102A, "CL_DEVICE_QUEUE_ON_HOST_PROPERTIES", Flags(&QUEUE)),
        (0x1025, "CL_DEVICE_PROFILING_TIMER_RESOLUTION", Number),
        (0x1029, "CL_DEVICE_EXECUTION_CAPABILITIES", Flags(&EXECUTION)),
    ]),
    (Since(1, 1), &[
        (0x103D, "CL_DEVICE_OPENCL_C_VERSION", Text),
        (0x1035, "CL_DEVICE_HOST_UNIFIED_MEMORY", Bool),
        (0x1036, "CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR", Number),
        (0x1037, "CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT", Number),
        (0x1038, "CL_DEVICE_NATIVE_VECTOR_WIDTH_INT", Number),
        (0x1039, "CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG", Number),
        (0x103C, "CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF", Number),
        (0x103A, "CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT", Number),
        (0x103B, "CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE", Number),
    ]),
    (Since(1, 2), &[
        (0x103E, "CL_DEVICE_LINKER_AVAILABLE", Bool),
        (0x103F, "CL_DEVICE_BUILT_IN_KERNELS", Text),
        (0x1040, "CL_DEVICE_IMAGE_MAX_BUFFER_SIZE", Number),
        (0x1041, "CL_DEVICE_IMAGE_MAX_ARRAY_SIZE", Number),
        (0x104A, "CL_DEVICE_IMAGE_PITCH_ALIGNMENT", Number),
        (0x104B, "CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT", Number),
        (0x1043, "CL_DEVICE_PARTITION_MAX_SUB_DEVICES", Number),
        (0x1044, "CL_DEVICE_PARTITION_PROPERTIES", Choices(&PARTITION)),
        (0x1045, "CL_DEVICE_PARTITION_AFFINITY_DOMAIN", Flags(&AFFINITY)),
        (0x1046, "CL_DEVICE_PARTITION_TYPE", Choices(&PARTITION)),
        (0x1047, "CL_DEVICE_REFERENCE_COUNT", Number),
        (0x1048, "CL_DEVICE_PREFERRED_INTEROP_USER_SYNC", Bool),
        (0x1049, "CL_DEVICE_PRINTF_BUFFER_SIZE", Number),
    ]),
    (Since(2, 0), &[
        (0x1053, "CL_DEVICE_SVM_CAPABILITIES", Flags(&SVM)),
        (0x104C, "CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS", Number),
        (0x104D, "CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE", Number),
        (0x1054, "CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE", Number),
        (0x104E, "CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES", Flags(&QUEUE)),
        (0x104F, "CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE", Number),
        (0x1050, "CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE", Number),
        (0x1051, "CL_DEVICE_MAX_ON_DEVICE_QUEUES", Number),
        (0x1052, "CL_DEVICE_MAX_ON_DEVICE_EVENTS", Number),
        (0x1055, "CL_DEVICE_MAX_PIPE_ARGS", Number),
        (0x1056, "CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS", Number),
        (0x1057, "CL_DEVICE_PIPE_MAX_PACKET_SIZE", Number),
        (0x1058, "CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT", Number),
        (0x1059, "CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT", Number),
        (0x105A, "CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT", Number),
    ]),
    (Since(2, 1), &[
        (0x105B, "CL_DEVICE_IL_VERSION", Text),
        (0x105C, "CL_DEVICE_MAX_NUM_SUB_GROUPS", Number),
        (0x105D, "CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS", Bool),
    ]),
    (Since(3, 0), &[
        (0x105E, "CL_DEVICE_NUMERIC_VERSION", Number),
        (0x1072, "CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED", Text),
        (0x1066, "CL_DEVICE_OPENCL_C_ALL_VERSIONS", NameVersions),
        (0x106F, "CL_DEVICE_OPENCL_C_FEATURES", NameVersions),
        (0x1060, "CL_DEVICE_EXTENSIONS_WITH_VERSION", NameVersions),
        (0x1061, "CL_DEVICE_ILS_WITH_VERSION", NameVersions),
        (0x1062, "CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION", NameVersions),
        (0x1063, "CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES", Flags(&ATOMIC)),
        (0x1064, "CL_DEVICE_ATOMIC_FENCE_CAPABILITIES", Flags(&ATOMIC)),
        (0x1065, "CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT", Bool),
        (0x1067, "CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE", Number),
        (0x1068, "CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT", Bool),
        (0x1069, "CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT", Bool),
        (0x1070, "CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES", Flags(&ENQUEUE)),
        (0x1071, "CL_DEVICE_PIPE_SUPPORT", Bool),
    ]),
    (Extension("cl_khr_fp16"), &[
        (0x1033, "CL_DEVICE_HALF_FP_CONFIG", Flags(&FP)),
    ]),
    (Extension("cl_khr_device_uuid"), &[
        (0x106A, "CL_DEVICE_UUID_KHR", Bytes),
        (0x106B, "CL_DRIVER_UUID_KHR", Bytes),
        (0x106C, "CL_DEVICE_LUID_VALID_KHR", Bool),
        (0x106D, "CL_DEVICE_LUID_KHR", Bytes),
        (0x106E, "CL_DEVICE_NODE_MASK_KHR", Number),
    ]),
    (Extension("cl_khr_extended_versioning"), &[
        (0x105F, "CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR", Number),
    ]),
    (Extension("cl_khr_pci_bus_info"), &[
        (0x410F, "CL_DEVICE_PCI_BUS_INFO_KHR", Fields(PCI)),
    ]),
    (Extension("cl_khr_spir"), &[
        (0x40E0, "CL_DEVICE_SPIR_VERSIONS", Text),
    ]),
    (Extension("cl_khr_spirv_queries"), &[
        (0x12B9, "CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS_KHR", Strings),
        (0x12BA, "CL_DEVICE_SPIRV_EXTENSIONS_KHR", Strings),
        (0x12BB, "CL_DEVICE_SPIRV_CAPABILITIES_KHR", Uints),
    ]),
    (Extension("cl_khr_integer_dot_product"), &[
        (0x1073, "CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR", Flags(&DOT)),
        (0x1074, "CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR", Fields(ACCELERATION)),
        (0x1075, "CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR", Fields(ACCELERATION)),
    ]),
    (Extension("cl_khr_command_buffer"), &[
        (0x12A9, "CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR", Flags(&COMMAND_BUFFER)),
        (0x129A, "CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR", Flags(&QUEUE)),
        (0x12AA, "CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR", Flags(&QUEUE)),
    ]),
    (Extension("cl_khr_command_buffer_mutable_dispatch"), &[
        (0x12B0, "CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR", Flags(&MUTABLE)),
    ]),
    (Extension("cl_khr_kernel_clock"), &[
        (0x1076, "CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR", Number),
    ]),
    (Extension("cl_khr_subgroup_named_barrier"), &[
        (0x2035, "CL_DEVICE_MAX_NAMED_BARRIER_COUNT_KHR", Number),
    ]),
    (Extension("cl_khr_external_memory"), &[
        (0x204F, "CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR", Uints),
    ]),
    (Extension("cl_khr_semaphore"), &[
        (0x204C, "CL_DEVICE_SEMAPHORE_TYPES_KHR", Uints),
    ]),
    (Extension("cl_khr_external_semaphore"), &[
        (0x204D, "CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR", Uints),
        (0x204E, "CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR", Uints),
    ]),
    (Extension("cl_ext_float_atomics"), &[
        (0x4233, "CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT", Flags(&FLOAT_ATOMIC)),
        (0x4231, "CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT", Flags(&FLOAT_ATOMIC)),
        (0x4232, "CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT", Flags(&FLOAT_ATOMIC)),
    ]),
    (Extension("cl_ext_cxx_for_opencl"), &[
        (0x4230, "CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT", Number),
    ]),
    (Extension("cl_intel_required_subgroup_size"), &[
        (0x4108, "CL_DEVICE_SUB_GROUP_SIZES_INTEL", Sizes),
    ]),
    (Extension("cl_intel_unified_shared_memory"), &[
        (0x4190, "CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL", Flags(&UNIFIED)),
        (0x4191, "CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL", Flags(&UNIFIED)),
        (0x4192, "CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL", Flags(&UNIFIED)),
        (0x4193, "CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL", Flags(&UNIFIED)),
        (0x4194, "CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL", Flags(&UNIFIED)),
    ]),
    (Extension("cl_intel_device_attribute_query"), &[
        (0x4250, "CL_DEVICE_IP_VERSION_INTEL", Number),
        (0x4251, "CL_DEVICE_ID_INTEL", Number),
        (0x4252, "CL_DEVICE_NUM_SLICES_INTEL", Number),
        (0x4253, "CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL", Number),
        (0x4254, "CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL", Number),
        (0x4255, "CL_DEVICE_NUM_THREADS_PER_EU_INTEL", Number),
        (0x4256, "CL_DEVICE_FEATURE_CAPABILITIES_INTEL", Number),
    ]),
    (Extension("cl_nv_device_attribute_query"), &[
        (0x4000, "CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV", Number),
        (0x4001, "CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", Number),
        (0x4002, "CL_DEVICE_REGISTERS_PER_BLOCK_NV", Number),
        (0x4003, "CL_DEVICE_WARP_SIZE_NV", Number),
        (0x4004, "CL_DEVICE_GPU_OVERLAP_NV", Bool),
        (0x4005, "CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV", Bool),
        (0x4006, "CL_DEVICE_INTEGRATED_MEMORY_NV", Bool),
    ]),
    (Extension("cl_amd_device_attribute_query"), &[
        (0x4038, "CL_DEVICE_BOARD_NAME_AMD", Text),
        (0x4039, "CL_DEVICE_GLOBAL_FREE_MEMORY_AMD", Sizes),
        (0x4040, "CL_DEVICE_SIMD_PER_COMPUTE_UNIT_AMD", Number),
        (0x4041, "CL_DEVICE_SIMD_WIDTH_AMD", Number),
        (0x4043, "CL_DEVICE_WAVEFRONT_WIDTH_AMD", Number),
        (0x4044, "CL_DEVICE_GLOBAL_MEM_CHANNELS_AMD", Number),
        (0x4047, "CL_DEVICE_LOCAL_MEM_SIZE_PER_COMPUTE_UNIT_AMD", Number),
        (0x4048, "CL_DEVICE_LOCAL_MEM_BANKS_AMD", Number),
        (0x404A, "CL_DEVICE_GFXIP_MAJOR_AMD", Number),
        (0x404B, "CL_DEVICE_GFXIP_MINOR_AMD", Number),
        (0x4030, "CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_AMD", Number),
        (0x4031, "CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD", Number),
    ]),
    (Extension("cl_qcom_ext_host_ptr"), &[
        (0x40A0, "CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM", Number),
        (0x40A1, "CL_DEVICE_PAGE_SIZE_QCOM", Number),
    ]),
    (Extension("cl_arm_core_id"), &[
        (0x40BF, "CL_DEVICE_COMPUTE_UNITS_BITFIELD_ARM", Number),
    ]),
];
