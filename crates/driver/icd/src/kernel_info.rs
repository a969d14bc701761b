//! The queries about a kernel.

use weft_os::float::in_default_environment;
use weft_program::{Access, Argument, ArgumentKind};
use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{Device, Kernel, Origin, Result, ensure};

use crate::answer::{Answer, only_if, query, unknown};
use crate::entry::call;
use crate::handle::{Handle, RawHandle, reference_count};
use crate::pointer::{InArray, Out, OutArray};

const DIMENSIONS: usize = 3;

/// Kernels with sub-groups come from GPUs, and many that take the largest group they are offered sum one value from each
/// sub-group in a single sub-group of 32.
const MOST_OFFERED_WITH_SUB_GROUPS: u32 = 1024;

/// The largest group that the queries offer. A launch may still take the whole `limit`, since other programs read only
/// the device's.
fn offered_group_size(kernel: &weft_program::Kernel, limit: u32) -> u32 {
    let may_count_on_few = kernel.uses.sub_groups && kernel.required_group_size.is_none();
    if may_count_on_few { limit.min(MOST_OFFERED_WITH_SUB_GROUPS) } else { limit }
}

query!("clGetKernelInfo", info = answer_info(kernel: Handle<Kernel>, name: cl_uint));

fn answer_info(kernel: Handle<Kernel>, name: cl_uint, answer: Answer) -> Result<()> {
    let kernel = kernel.get()?;
    match name {
        cl::CL_KERNEL_FUNCTION_NAME => answer.text(&kernel.description().name),
        cl::CL_KERNEL_NUM_ARGS => answer.uint(kernel.description().arguments.len() as cl_uint),
        cl::CL_KERNEL_REFERENCE_COUNT => answer.uint(reference_count(&kernel)),
        cl::CL_KERNEL_CONTEXT => answer.value(RawHandle::of(&kernel.program().context)),
        cl::CL_KERNEL_PROGRAM => answer.value(RawHandle::of(kernel.program())),
        cl::CL_KERNEL_ATTRIBUTES => answer.text(&kernel.description().attributes),
        _ => Err(unknown(name)),
    }
}

query!("clGetKernelArgInfo", argument_info = answer_argument_info(kernel: Handle<Kernel>, index: cl_uint, name: cl_uint));

fn answer_argument_info(kernel: Handle<Kernel>, index: cl_uint, name: cl_uint, answer: Answer) -> Result<()> {
    let kernel = kernel.get()?;
    let argument @ Argument { kind, qualifiers, .. } = kernel.argument(index)?;
    let is_known = !argument.name.is_empty() || !argument.type_name.is_empty();
    ensure!(is_known, CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the program does not describe argument {index}");
    match name {
        cl::CL_KERNEL_ARG_NAME => answer.text(&argument.name),
        cl::CL_KERNEL_ARG_TYPE_NAME => answer.text(&argument.type_name),
        cl::CL_KERNEL_ARG_ADDRESS_QUALIFIER => answer.uint(match kind {
            ArgumentKind::Global | ArgumentKind::Image(..) => cl::CL_KERNEL_ARG_ADDRESS_GLOBAL,
            ArgumentKind::Constant => cl::CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ArgumentKind::Local => cl::CL_KERNEL_ARG_ADDRESS_LOCAL,
            ArgumentKind::Sampler | ArgumentKind::Value => cl::CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        cl::CL_KERNEL_ARG_ACCESS_QUALIFIER => answer.uint(match kind {
            ArgumentKind::Image(_, Access::ReadOnly) => cl::CL_KERNEL_ARG_ACCESS_READ_ONLY,
            ArgumentKind::Image(_, Access::WriteOnly) => cl::CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            ArgumentKind::Image(_, Access::ReadWrite) => cl::CL_KERNEL_ARG_ACCESS_READ_WRITE,
            _ => cl::CL_KERNEL_ARG_ACCESS_NONE,
        }),
        cl::CL_KERNEL_ARG_TYPE_QUALIFIER => {
            let bits = only_if(qualifiers.is_const, cl::CL_KERNEL_ARG_TYPE_CONST)
                | only_if(qualifiers.is_restrict, cl::CL_KERNEL_ARG_TYPE_RESTRICT)
                | only_if(qualifiers.is_volatile, cl::CL_KERNEL_ARG_TYPE_VOLATILE);
            answer.ulong(bits.into())
        }
        _ => Err(unknown(name)),
    }
}

query!(
    "clGetKernelWorkGroupInfo",
    group_info = answer_group_info(kernel: Handle<Kernel>, device: Handle<Device>, name: cl_uint)
);

fn answer_group_info(kernel: Handle<Kernel>, device: Handle<Device>, name: cl_uint, answer: Answer) -> Result<()> {
    let kernel = kernel.get()?;
    let device = device.get_optional()?;
    let (description, limits) = in_default_environment(|| kernel.on_device(device.as_deref()))?;
    match name {
        cl::CL_KERNEL_WORK_GROUP_SIZE => {
            let required = description.required_group_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
            answer.size(offered_group_size(description, limits.max_group_size).min(required.unwrap_or(u32::MAX)))
        }
        cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            answer.value(description.required_group_size.unwrap_or_default().map(|size| size as usize))
        }
        cl::CL_KERNEL_LOCAL_MEM_SIZE => {
            answer.ulong(description.local_size.saturating_add(kernel.local_arguments_size()))
        }
        cl::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => answer.size(limits.preferred_group_multiple),
        cl::CL_KERNEL_PRIVATE_MEM_SIZE => answer.ulong(limits.private_size),
        // Only the count of all work-items has a limit.
        cl::CL_KERNEL_GLOBAL_WORK_SIZE if matches!(kernel.program().origin, Origin::BuiltInKernels) => {
            answer.value([usize::MAX; 3])
        }
        // No back end keeps spilled registers apart from private memory.
        cl::CL_KERNEL_SPILL_MEM_SIZE_INTEL => answer.ulong(0),
        _ => Err(unknown(name)),
    }
}

pub unsafe extern "C" fn sub_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_uint,
    input_size: usize,
    input: InArray<u8>,
    capacity: usize,
    value: OutArray<u8>,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application has room for `capacity` bytes.
    let answer = unsafe { Answer::new(capacity, value, size) };
    // SAFETY: and passes `input_size` bytes.
    let input = unsafe { input.slice(input_size) };
    call("clGetKernelSubGroupInfo", kernel, || answer_sub_group_info(kernel, device, name, input, answer))
}

/// The product of the sizes in a query's input, of which there may be up to `most`.
fn product_of_sizes(input: &[u8], most: usize) -> Result<usize> {
    let (sizes, rest) = input.as_chunks();
    let is_valid = rest.is_empty() && (1..=most).contains(&sizes.len());
    ensure!(is_valid, CL_INVALID_VALUE, "the input is null, or its size of {} does not suit the query", input.len());
    Ok(sizes.iter().copied().map(usize::from_ne_bytes).fold(1, usize::saturating_mul))
}

fn answer_sub_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_uint,
    input: &[u8],
    answer: Answer,
) -> Result<()> {
    let kernel = kernel.get()?;
    let device = device.get_optional()?;
    let (description, limits) = in_default_environment(|| kernel.on_device(device.as_deref()))?;
    let capabilities = device.as_deref().unwrap_or(&kernel.program().devices[0]).capabilities();
    ensure!(!capabilities.sub_group_sizes.is_empty(), CL_INVALID_OPERATION, "the device has no sub-groups");
    let sub_group_size = limits.sub_group_size as usize;
    let max_group_size = offered_group_size(description, limits.max_group_size) as usize;
    match name {
        cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => {
            product_of_sizes(input, DIMENSIONS)?;
            answer.value(sub_group_size)
        }
        cl::CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => {
            let items = product_of_sizes(input, DIMENSIONS)?;
            answer.value(items.div_ceil(sub_group_size))
        }
        cl::CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let count = product_of_sizes(input, 1)?;
            // The room for the answer says how many dimensions are wanted.
            let dimensions = answer.capacity().map_or(DIMENSIONS, |bytes| bytes / size_of::<usize>());
            let dimensions = dimensions.clamp(1, DIMENSIONS);
            let group = match description.required_group_size {
                Some(required) => required.map(|size| size as usize),
                None => [count.saturating_mul(sub_group_size), 1, 1],
            };
            let items = group[..dimensions].iter().product::<usize>();
            let is_possible = count != 0 && items <= max_group_size && items.div_ceil(sub_group_size) == count;
            answer.list(&only_if(is_possible, group)[..dimensions])
        }
        cl::CL_KERNEL_MAX_NUM_SUB_GROUPS => answer.value(max_group_size.div_ceil(sub_group_size)),
        cl::CL_KERNEL_COMPILE_NUM_SUB_GROUPS => answer.size(0u32),
        cl::CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => answer.size(description.required_sub_group_size.unwrap_or(0)),
        _ => Err(unknown(name)),
    }
}
