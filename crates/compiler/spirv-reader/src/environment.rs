//! The capabilities, extensions and memory model that a module may declare.

use std::ffi::CStr;

use spirv::{AddressingModel, Capability, MemoryModel, Op};

use crate::{
    binary::{self, Instruction},
    error::{Error, Result, refuse},
};

pub const EXTENSIONS: &[&CStr] = &[
    c"SPV_EXT_optnone",
    c"SPV_EXT_relaxed_printf_string_address_space",
    c"SPV_EXT_shader_atomic_float16_add",
    c"SPV_EXT_shader_atomic_float_add",
    c"SPV_EXT_shader_atomic_float_min_max",
    c"SPV_INTEL_cache_controls",
    c"SPV_INTEL_fp_fast_math_mode",
    c"SPV_INTEL_global_variable_decorations",
    c"SPV_INTEL_global_variable_host_access",
    c"SPV_INTEL_memory_access_aliasing",
    c"SPV_INTEL_optnone",
    c"SPV_INTEL_subgroups",
    c"SPV_INTEL_unstructured_loop_controls",
    c"SPV_KHR_bit_instructions",
    c"SPV_KHR_expect_assume",
    c"SPV_KHR_integer_dot_product",
    c"SPV_KHR_linkonce_odr",
    c"SPV_KHR_no_integer_wrap_decoration",
    c"SPV_KHR_non_semantic_info",
    c"SPV_KHR_shader_clock",
    c"SPV_KHR_subgroup_rotate",
    c"SPV_KHR_uniform_group_instructions",
];

/// GlobalVariableDecorationsINTEL, which Intel's compiler declares and Khronos's grammar has dropped for its successor.
const GLOBAL_VARIABLE_DECORATIONS: u32 = 6146;

fn capability_of(word: u32) -> Option<Capability> {
    match word {
        GLOBAL_VARIABLE_DECORATIONS => Some(Capability::GlobalVariableHostAccessINTEL),
        _ => Capability::from_u32(word),
    }
}

/// This comes before all else, since an unknown extension explains the unknown capabilities and instructions.
pub(crate) fn check_extensions(words: &[u32]) -> Result<(), Error> {
    let readable = binary::split(words).map_while(Result::ok);
    readable.filter(|instruction| instruction.op == Op::Extension).try_for_each(|instruction| {
        instruction.read(|operands| match operands.string()? {
            name if EXTENSIONS.iter().any(|known| known.to_bytes() == name.as_bytes()) => Ok(()),
            name => refuse!("extension {name} is not supported"),
        })
    })
}

pub(crate) fn check(instructions: &[Instruction<'_>], offers: &dyn Fn(&str) -> bool) -> Result<(), Error> {
    instructions.iter().try_for_each(|instruction| {
        instruction.read(|operands| match instruction.op {
            Op::Capability => {
                let capability = operands.enumerant(capability_of)?;
                match requirement(capability)? {
                    Some(name) if !offers(name) => {
                        refuse!("capability {capability:?} needs {name}, which the device lacks")
                    }
                    _ => Ok(()),
                }
            }
            Op::MemoryModel => {
                let addressing = operands.enumerant(AddressingModel::from_u32)?;
                let model = operands.enumerant(MemoryModel::from_u32)?;
                if addressing != AddressingModel::Physical64 || model != MemoryModel::OpenCL {
                    refuse!("the models are {addressing:?} {model:?}, not Physical64 OpenCL");
                }
                Ok(())
            }
            _ => Ok(()),
        })
    })
}

/// The numbers of the capabilities that a module may declare.
pub fn capabilities(offers: &dyn Fn(&str) -> bool) -> Vec<u32> {
    let all = (0..=u16::MAX.into()).filter_map(Capability::from_u32);
    let accepted = all.filter(|&capability| requirement(capability).is_ok_and(|name| name.is_none_or(offers)));
    accepted.map(|capability| capability as u32).collect()
}

/// The OpenCL extension or feature that a device needs for a capability.
fn requirement(capability: Capability) -> Result<Option<&'static str>> {
    use Capability::*;
    Ok(Some(match capability {
        Addresses
        | Kernel
        | Linkage
        | Int8
        | Int16
        | Int64
        | Vector16
        | Float16Buffer
        | Groups
        | GroupNonUniform
        | ExpectAssumeKHR
        | OptNoneEXT
        | BitInstructions
        | DotProduct
        | DotProductInputAll
        | DotProductInput4x8Bit
        | DotProductInput4x8BitPacked => return Ok(None),
        // These only allow optimisations.
        CacheControlsINTEL | FPFastMathModeINTEL | MemoryAccessAliasingINTEL | UnstructuredLoopControlsINTEL => {
            return Ok(None);
        }
        Float16 => "cl_khr_fp16",
        Float64 => "cl_khr_fp64",
        Int64Atomics => "cl_khr_int64_base_atomics",
        GenericPointer => "__opencl_c_generic_address_space",
        GlobalVariableHostAccessINTEL => "__opencl_c_program_scope_global_variables",
        ImageBasic | LiteralSampler | Sampled1D | Image1D | SampledBuffer | ImageBuffer => "__opencl_c_images",
        ImageReadWrite => "__opencl_c_read_write_images",
        SubgroupDispatch | SubgroupShuffleINTEL | SubgroupBufferBlockIOINTEL | SubgroupImageBlockIOINTEL => {
            "__opencl_c_subgroups"
        }
        ShaderClockKHR => "cl_khr_kernel_clock",
        GroupUniformArithmeticKHR => "cl_khr_work_group_uniform_arithmetic",
        GroupNonUniformVote => "cl_khr_subgroup_non_uniform_vote",
        GroupNonUniformArithmetic => "cl_khr_subgroup_non_uniform_arithmetic",
        GroupNonUniformBallot => "cl_khr_subgroup_ballot",
        GroupNonUniformShuffle => "cl_khr_subgroup_shuffle",
        GroupNonUniformShuffleRelative => "cl_khr_subgroup_shuffle_relative",
        GroupNonUniformClustered => "cl_khr_subgroup_clustered_reduce",
        GroupNonUniformRotateKHR => "cl_khr_subgroup_rotate",
        AtomicFloat16AddEXT
        | AtomicFloat32AddEXT
        | AtomicFloat64AddEXT
        | AtomicFloat16MinMaxEXT
        | AtomicFloat32MinMaxEXT
        | AtomicFloat64MinMaxEXT => "cl_ext_float_atomics",
        _ => refuse!("capability {capability:?} is not supported"),
    }))
}
