//! clGetDeviceInfo, in groups by subject.

use std::ffi::CStr;
use std::sync::Arc;

use weft_device::{MemoryModel, PciAddress, Svm};
use weft_runtime::cl::{self, cl_uint};
use weft_runtime::{CommandBuffer, Device, Queue, Result, limits};
use weft_spirv_reader::environment;

use crate::answer::{Answer, only_if, query, unknown, version};
use crate::device::partition_properties;
use crate::handle::{Handle, RawHandle, reference_count};
use crate::platform::the_platform;
use crate::{extensions, unified_svm, usm};

const DRIVER_VERSION: &str = env!("CARGO_PKG_VERSION");

const LANGUAGE_VERSIONS: [u32; 5] = [100, 110, 120, 300, 310];
const SPIRV_MINOR_VERSIONS: [u32; 5] = [0, 1, 2, 3, 4];

const UUID_SIZE: usize = 16;
const LUID_SIZE: usize = 8;

// Only a device that binds its memory has such limits. Others report these, which are at least what the specification demands.
const MAX_GLOBAL_VARIABLE_SIZE: u32 = 1 << 20;
const MAX_CONSTANT_ARGUMENTS: cl_uint = 64;
const MAX_READ_IMAGE_ARGUMENTS: cl_uint = 128;
const MAX_WRITE_IMAGE_ARGUMENTS: cl_uint = 64;
const MAX_SAMPLERS: cl_uint = 32;

// The queries of cl_ext_float_atomics.
const SINGLE_ATOMIC_CAPABILITIES: cl_uint = 0x4231;
const DOUBLE_ATOMIC_CAPABILITIES: cl_uint = 0x4232;
const HALF_ATOMIC_CAPABILITIES: cl_uint = 0x4233;

// NVIDIA's driver answers these beside those of cl_nv_device_attribute_query.
const ASYNC_ENGINE_COUNT_NV: cl_uint = 0x4007;
const PCI_BUS_ID_NV: cl_uint = 0x4008;
const PCI_SLOT_ID_NV: cl_uint = 0x4009;
const PCI_DOMAIN_ID_NV: cl_uint = 0x400A;

/// Intel's architecture 12.0.0. For a later one oneMKL takes kernels that only Intel's own compiler can build.
const CLAIMED_INTEL_ARCHITECTURE: cl_uint = 12 << 22;

/// Answers the queries of one subject, and no others.
type Subject = fn(&Arc<Device>, cl_uint, Answer) -> Option<Result<()>>;

query!("clGetDeviceInfo", info = answer_info(device: Handle<Device>, name: cl_uint));

fn answer_info(device: Handle<Device>, name: cl_uint, answer: Answer) -> Result<()> {
    const SUBJECTS: &[Subject] = &[
        identity,
        nvidia,
        language,
        execution,
        arithmetic,
        memory,
        usm::device_info,
        unified_svm::device_info,
        images,
        absent,
    ];
    let device = device.get()?;
    SUBJECTS.iter().find_map(|subject| subject(&device, name, answer)).unwrap_or_else(|| Err(unknown(name)))
}

/// The major and minor parts of a version as `__OPENCL_VERSION__` has it, such as 310.
fn split_version(number: u32) -> (u32, u32) {
    (number / 100, number / 10 % 10)
}

fn identity(device: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    let capabilities = device.capabilities();
    let (major, minor) = split_version(capabilities.language.version);
    let (vendor, vendor_id) = device.vendor();
    Some(match name {
        cl::CL_DEVICE_TYPE => answer.ulong(device.device_type()),
        cl::CL_DEVICE_NAME => answer.text(device.name()),
        cl::CL_DEVICE_VENDOR => answer.text(vendor),
        cl::CL_DEVICE_VENDOR_ID => answer.uint(vendor_id),
        cl::CL_DEVICE_PLATFORM => answer.value(RawHandle::of(the_platform())),
        cl::CL_DEVICE_PROFILE if capabilities.language.is_embedded() => answer.text("EMBEDDED_PROFILE"),
        cl::CL_DEVICE_PROFILE => answer.text("FULL_PROFILE"),
        cl::CL_DEVICE_VERSION => answer.text(format!("OpenCL {major}.{minor} Weft")),
        cl::CL_DEVICE_NUMERIC_VERSION => answer.uint(version(major, minor, 0)),
        // Applications keep binaries under this text, and those from other runs lack the source.
        cl::CL_DRIVER_VERSION if weft_settings::get().wants_lines() => answer.text(format!("{DRIVER_VERSION}+source")),
        cl::CL_DRIVER_VERSION => answer.text(DRIVER_VERSION),
        // The query has a fixed form, and this date says that no version has been passed.
        cl::CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => answer.text("v0000-01-01-00"),
        cl::CL_DEVICE_UUID => answer.value(capabilities.uuid),
        cl::CL_DRIVER_UUID => {
            let name = format!("Weft {DRIVER_VERSION}");
            answer.list(format!("{name:\0<UUID_SIZE$.UUID_SIZE$}").as_bytes())
        }
        cl::CL_DEVICE_PCI_BUS_INFO_KHR => {
            let PciAddress { domain, bus, device, function } = capabilities.pci?;
            answer.value([domain, bus, device, function])
        }
        cl::CL_DEVICE_IP_VERSION_INTEL if weft_settings::get().as_intel => answer.uint(CLAIMED_INTEL_ARCHITECTURE),
        cl::CL_DEVICE_LUID_VALID => answer.boolean(false),
        cl::CL_DEVICE_LUID => answer.value([0u8; LUID_SIZE]),
        cl::CL_DEVICE_NODE_MASK => answer.uint(0),
        cl::CL_DEVICE_AVAILABLE => answer.boolean(device.is_available()),
        cl::CL_DEVICE_ENDIAN_LITTLE => answer.boolean(true),
        cl::CL_DEVICE_EXTENSIONS => answer.names(extensions::of_device(device)),
        cl::CL_DEVICE_EXTENSIONS_WITH_VERSION => answer.versioned_names(extensions::of_device(device)),
        cl::CL_DEVICE_PARENT_DEVICE => answer.value(RawHandle::of_optional(device.parent.as_ref())),
        cl::CL_DEVICE_REFERENCE_COUNT => answer.uint(reference_count(device)),
        cl::CL_DEVICE_PARTITION_TYPE => answer.list(&device.partition.as_ref().map_or(vec![0], partition_properties)),
        cl::CL_DEVICE_PARTITION_MAX_SUB_DEVICES => {
            answer.uint(only_if(device.can_partition(), capabilities.compute_units))
        }
        cl::CL_DEVICE_PARTITION_PROPERTIES if device.can_partition() => {
            answer.list(&[cl::CL_DEVICE_PARTITION_EQUALLY, cl::CL_DEVICE_PARTITION_BY_COUNTS])
        }
        cl::CL_DEVICE_PARTITION_PROPERTIES => answer.size(0u32),
        cl::CL_DEVICE_PARTITION_AFFINITY_DOMAIN => answer.ulong(0),
        _ => return None,
    })
}

fn nvidia(device: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    const FUNCTION_BITS: u32 = 3;
    let capabilities = device.capabilities();
    let attributes = capabilities.nvidia?;
    // Programs ask for these three whether or not the GPU is on a bus.
    let pci = capabilities.pci.unwrap_or_default();
    Some(match name {
        cl::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV => answer.uint(attributes.major),
        cl::CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV => answer.uint(attributes.minor),
        cl::CL_DEVICE_REGISTERS_PER_BLOCK_NV => answer.uint(attributes.registers_per_block),
        cl::CL_DEVICE_WARP_SIZE_NV => answer.uint(capabilities.preferred_group_multiple),
        cl::CL_DEVICE_GPU_OVERLAP_NV => answer.boolean(attributes.copy_engines > 0),
        cl::CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV => answer.boolean(attributes.has_watchdog),
        cl::CL_DEVICE_INTEGRATED_MEMORY_NV => answer.boolean(attributes.is_integrated),
        ASYNC_ENGINE_COUNT_NV => answer.uint(attributes.copy_engines),
        PCI_BUS_ID_NV => answer.uint(pci.bus),
        PCI_SLOT_ID_NV => answer.uint(pci.device << FUNCTION_BITS | pci.function),
        PCI_DOMAIN_ID_NV => answer.uint(pci.domain),
        _ => return None,
    })
}

fn language(device: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    let offered = &device.capabilities().language;
    let pointers = |names: &[&CStr]| answer.list(&names.iter().map(|name| name.as_ptr()).collect::<Vec<_>>());
    let orders = cl::CL_DEVICE_ATOMIC_ORDER_RELAXED
        | only_if(device.has("__opencl_c_atomic_order_acq_rel"), cl::CL_DEVICE_ATOMIC_ORDER_ACQ_REL)
        | only_if(device.has("__opencl_c_atomic_order_seq_cst"), cl::CL_DEVICE_ATOMIC_ORDER_SEQ_CST);
    let scopes = cl::CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | only_if(device.has("__opencl_c_atomic_scope_device"), cl::CL_DEVICE_ATOMIC_SCOPE_DEVICE)
        | only_if(device.has("__opencl_c_atomic_scope_all_devices"), cl::CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES);
    let built_in_names = device.capabilities().built_in_kernels.iter().map(|kernel| kernel.name.as_str());
    let has_globals = device.has("__opencl_c_program_scope_global_variables");
    Some(match name {
        cl::CL_DEVICE_COMPILER_AVAILABLE | cl::CL_DEVICE_LINKER_AVAILABLE => answer.boolean(device.has_compiler()),
        cl::CL_DEVICE_BUILT_IN_KERNELS => answer.text(built_in_names.collect::<Vec<_>>().join(";")),
        cl::CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => {
            answer.versioned_names(built_in_names.map(|name| (name, version(1, 0, 0))))
        }
        cl::CL_DEVICE_IL_VERSION if !device.has_compiler() => answer.text(""),
        cl::CL_DEVICE_ILS_WITH_VERSION if !device.has_compiler() => answer.versioned_names([]),
        // The newest version that holds all the older ones, and OpenCL C 2.0 has pipes.
        cl::CL_DEVICE_OPENCL_C_VERSION => answer.text("OpenCL C 1.2 Weft"),
        cl::CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => answer.uint(version(1, 2, 0)),
        cl::CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            let known = LANGUAGE_VERSIONS.into_iter().filter(|&number| number <= offered.version).map(split_version);
            answer.versioned_names(known.map(|(major, minor)| ("OpenCL C", version(major, minor, 0))))
        }
        cl::CL_DEVICE_OPENCL_C_FEATURES => {
            answer.versioned_names(offered.features.iter().map(|feature| (feature.as_str(), version(3, 0, 0))))
        }
        // The version that a plain `-cl-std=CLC++` gives.
        cl::CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT if offered.takes_cxx() => answer.uint(version(1, 0, 0)),
        cl::CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR if device.has("cl_khr_kernel_clock") => {
            let scope = |name, bit| only_if(device.has(&format!("__opencl_c_kernel_clock_scope_{name}")), bit);
            answer.ulong(
                scope("device", cl::CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR)
                    | scope("work_group", cl::CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR)
                    | scope("sub_group", cl::CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR),
            )
        }
        cl::CL_DEVICE_IL_VERSION => {
            answer.text(SPIRV_MINOR_VERSIONS.map(|minor| format!("SPIR-V_1.{minor}")).join(" "))
        }
        cl::CL_DEVICE_ILS_WITH_VERSION => {
            answer.versioned_names(SPIRV_MINOR_VERSIONS.map(|minor| ("SPIR-V", version(1, minor, 0))))
        }
        cl::CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => pointers(&[c"OpenCL.std"]),
        cl::CL_DEVICE_SPIRV_EXTENSIONS => pointers(environment::EXTENSIONS),
        cl::CL_DEVICE_SPIRV_CAPABILITIES => answer.list(&environment::capabilities(&|name| device.has(name))),
        cl::CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => answer.ulong(orders | scopes),
        cl::CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            answer.ulong(orders | scopes | cl::CL_DEVICE_ATOMIC_ORDER_ACQ_REL | cl::CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
        }
        cl::CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | cl::CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | cl::CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => answer.uint(0),
        cl::CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => answer.boolean(device.has("__opencl_c_generic_address_space")),
        cl::CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            answer.boolean(device.has("__opencl_c_work_group_collective_functions"))
        }
        cl::CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | cl::CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            answer.size(only_if(has_globals, MAX_GLOBAL_VARIABLE_SIZE))
        }
        cl::CL_DEVICE_PRINTF_BUFFER_SIZE => answer.size(device.printf_buffer_size()),
        _ => return None,
    })
}

fn execution(device: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    let capabilities = device.capabilities();
    let sub_group_sizes = &capabilities.sub_group_sizes;
    Some(match name {
        cl::CL_DEVICE_MAX_COMPUTE_UNITS => answer.uint(capabilities.compute_units),
        cl::CL_DEVICE_MAX_CLOCK_FREQUENCY => answer.uint(capabilities.clock_mhz),
        cl::CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => answer.uint(3),
        cl::CL_DEVICE_MAX_WORK_ITEM_SIZES => answer.value(capabilities.max_group_extent.map(|size| size as usize)),
        cl::CL_DEVICE_MAX_WORK_GROUP_SIZE => answer.size(capabilities.max_group_size),
        cl::CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => answer.size(capabilities.preferred_group_multiple),
        cl::CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => answer.boolean(true),
        cl::CL_DEVICE_MAX_NUM_SUB_GROUPS => {
            answer.uint(sub_group_sizes.first().map_or(0, |&least| capabilities.max_group_size.div_ceil(least)))
        }
        cl::CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => answer.boolean(!sub_group_sizes.is_empty()),
        cl::CL_DEVICE_SUB_GROUP_SIZES_INTEL if device.has("cl_intel_required_subgroup_size") => {
            answer.list(&sub_group_sizes.iter().map(|&size| size as usize).collect::<Vec<_>>())
        }
        cl::CL_DEVICE_MAX_PARAMETER_SIZE => answer.size(capabilities.max_argument_size),
        cl::CL_DEVICE_EXECUTION_CAPABILITIES => {
            answer.ulong(cl::CL_EXEC_KERNEL | only_if(device.is_host(), cl::CL_EXEC_NATIVE_KERNEL))
        }
        cl::CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => answer.ulong(
            cl::CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR | cl::CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR,
        ),
        cl::CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => answer.ulong(Queue::PROPERTIES),
        cl::CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => answer.ulong(0),
        cl::CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR => answer.ulong(CommandBuffer::MUTABLE_FIELDS),
        cl::CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => answer.ulong(Queue::PROPERTIES),
        cl::CL_DEVICE_PROFILING_TIMER_RESOLUTION => answer.size(capabilities.timer_resolution),
        cl::CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => answer.boolean(true),
        _ => return None,
    })
}

/// cl_ext_float_atomics's bits for one type: each stands for a feature macro.
fn float_atomics(device: &Device, bits: u32) -> u64 {
    const FIRST_LOCAL_BIT: u32 = 16;
    let of_space = |space| {
        let operations = ["load_store", "add", "min_max"].into_iter().enumerate();
        let offered =
            operations.filter(|(_, name)| device.has(&format!("__opencl_c_ext_fp{bits}_{space}_atomic_{name}")));
        offered.map(|(bit, _)| 1 << bit).sum::<u64>()
    };
    of_space("global") | of_space("local") << FIRST_LOCAL_BIT
}

fn arithmetic(device: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    const ROUNDED: u64 = cl::CL_FP_INF_NAN | cl::CL_FP_ROUND_TO_NEAREST | cl::CL_FP_FMA;
    let capabilities = device.capabilities();
    let widths = capabilities.vector_widths;
    let has_half = device.has("cl_khr_fp16");
    let has_double = device.has("cl_khr_fp64");
    let has_atomics = device.has("cl_ext_float_atomics");
    let has_dot = device.has("cl_khr_integer_dot_product");
    Some(match name {
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR => answer.uint(widths.char),
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT => {
            answer.uint(widths.short)
        }
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_INT => answer.uint(widths.int),
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG => answer.uint(widths.long),
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => {
            answer.uint(widths.float)
        }
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => {
            answer.uint(only_if(has_half, widths.half))
        }
        cl::CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | cl::CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            answer.uint(only_if(has_double, widths.double))
        }
        cl::CL_DEVICE_HALF_FP_CONFIG => {
            answer.ulong(only_if(has_half, ROUNDED | only_if(capabilities.half_denormals, cl::CL_FP_DENORM)))
        }
        cl::CL_DEVICE_SINGLE_FP_CONFIG => answer.ulong(
            ROUNDED
                | only_if(capabilities.denormals, cl::CL_FP_DENORM)
                | only_if(capabilities.correctly_rounded_divide, cl::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        ),
        cl::CL_DEVICE_DOUBLE_FP_CONFIG => answer
            .ulong(only_if(has_double, ROUNDED | cl::CL_FP_DENORM | cl::CL_FP_ROUND_TO_ZERO | cl::CL_FP_ROUND_TO_INF)),
        HALF_ATOMIC_CAPABILITIES if has_atomics => answer.ulong(float_atomics(device, 16)),
        SINGLE_ATOMIC_CAPABILITIES if has_atomics => answer.ulong(float_atomics(device, 32)),
        DOUBLE_ATOMIC_CAPABILITIES if has_atomics => answer.ulong(float_atomics(device, 64)),
        cl::CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => answer.ulong(only_if(
            has_dot,
            cl::CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT | cl::CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
        )),
        cl::CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | cl::CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => {
            // The last three fields are for the saturating forms, which are a plain one and an `add_sat`.
            answer.value([capabilities.fast_dot_products, [false; 3]].map(|fields| fields.map(cl::cl_bool::from)))
        }
        _ => return None,
    })
}

/// How many arguments, up to `most`, fit the device's bindings whatever their sizes.
fn bound_arguments(device: &Device, most: cl_uint, allocations_of_each: u32) -> cl_uint {
    device.capabilities().bound_allocations.map_or(most, |count| most.min(count / allocations_of_each))
}

fn memory(device: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    let capabilities = device.capabilities();
    Some(match name {
        cl::CL_DEVICE_ADDRESS_BITS => answer.uint(u64::BITS),
        cl::CL_DEVICE_GLOBAL_MEM_SIZE => answer.ulong(capabilities.global_memory_size),
        cl::CL_DEVICE_MAX_MEM_ALLOC_SIZE => answer.ulong(capabilities.max_allocation_size),
        cl::CL_DEVICE_MEM_BASE_ADDR_ALIGN => answer.uint(limits::BASE_ALIGNMENT as cl_uint * u8::BITS),
        cl::CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => answer.uint(limits::BASE_ALIGNMENT as cl_uint),
        cl::CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => {
            answer.uint(only_if(capabilities.cache_size != 0, cl::CL_READ_WRITE_CACHE))
        }
        cl::CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => answer.ulong(capabilities.cache_size),
        cl::CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => answer.uint(capabilities.cache_line_size),
        cl::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => answer.ulong(capabilities.max_constant_size),
        cl::CL_DEVICE_MAX_CONSTANT_ARGS => answer.uint(bound_arguments(device, MAX_CONSTANT_ARGUMENTS, 1)),
        cl::CL_DEVICE_LOCAL_MEM_TYPE => {
            answer.uint(if capabilities.dedicated_local_memory { cl::CL_LOCAL } else { cl::CL_GLOBAL })
        }
        cl::CL_DEVICE_LOCAL_MEM_SIZE => answer.ulong(capabilities.local_memory_size),
        cl::CL_DEVICE_ERROR_CORRECTION_SUPPORT => answer.boolean(false),
        cl::CL_DEVICE_HOST_UNIFIED_MEMORY => answer.boolean(capabilities.memory_model != MemoryModel::Separate),
        cl::CL_DEVICE_SVM_CAPABILITIES => answer.ulong(match capabilities.svm {
            Svm::None => 0,
            Svm::Coarse => cl::CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
            Svm::System => {
                cl::CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
                    | cl::CL_DEVICE_SVM_FINE_GRAIN_BUFFER
                    | cl::CL_DEVICE_SVM_FINE_GRAIN_SYSTEM
                    | cl::CL_DEVICE_SVM_ATOMICS
            }
        }),
        _ => return None,
    })
}

fn images(device: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    let count = |count| answer.uint(only_if(device.has_images(), count));
    // The descriptor, and the pixels.
    let arguments = |most| bound_arguments(device, most, 2);
    let size = |size: u64| answer.size(only_if(device.has_images(), size));
    Some(match name {
        cl::CL_DEVICE_IMAGE_SUPPORT => answer.boolean(device.has_images()),
        cl::CL_DEVICE_MAX_READ_IMAGE_ARGS => count(arguments(MAX_READ_IMAGE_ARGUMENTS)),
        cl::CL_DEVICE_MAX_WRITE_IMAGE_ARGS => count(arguments(MAX_WRITE_IMAGE_ARGUMENTS)),
        cl::CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => {
            count(only_if(device.has("__opencl_c_read_write_images"), arguments(MAX_WRITE_IMAGE_ARGUMENTS)))
        }
        cl::CL_DEVICE_MAX_SAMPLERS => count(MAX_SAMPLERS),
        cl::CL_DEVICE_IMAGE2D_MAX_WIDTH | cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT => size(limits::IMAGE_2D),
        cl::CL_DEVICE_IMAGE3D_MAX_WIDTH | cl::CL_DEVICE_IMAGE3D_MAX_HEIGHT | cl::CL_DEVICE_IMAGE3D_MAX_DEPTH => {
            size(limits::IMAGE_3D)
        }
        cl::CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => size(limits::IMAGE_ARRAY),
        cl::CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => size(device.max_image_buffer_size()),
        cl::CL_DEVICE_IMAGE_PITCH_ALIGNMENT | cl::CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => count(1),
        _ => return None,
    })
}

/// Pipes, and queues on the device.
fn absent(_: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    Some(match name {
        cl::CL_DEVICE_PIPE_SUPPORT
        | cl::CL_DEVICE_MAX_PIPE_ARGS
        | cl::CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS
        | cl::CL_DEVICE_PIPE_MAX_PACKET_SIZE
        | cl::CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | cl::CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | cl::CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | cl::CL_DEVICE_MAX_ON_DEVICE_EVENTS => answer.uint(0),
        cl::CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES | cl::CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => answer.ulong(0),
        _ => return None,
    })
}
