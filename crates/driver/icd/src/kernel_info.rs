//! The queries about a kernel.

use weft_program::{Access, Argument, ArgumentKind};
use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{Device, Kernel, ensure};

use crate::answer::{Answer, unknown};
use crate::entry::call;
use crate::handle::Handle;
use crate::pointer::{In, Out};

pub extern "C" fn info(handle: Handle<Kernel>, name: cl_uint, room: usize, value: Out<u8>, size: Out<usize>) -> cl_int {
    call("clGetKernelInfo", handle, || {
        let (kernel, answer) = (handle.get()?, Answer::new(room, value, size));
        match name {
            cl::CL_KERNEL_FUNCTION_NAME => answer.text(&kernel.description().name),
            cl::CL_KERNEL_NUM_ARGS => answer.uint(kernel.description().arguments.len() as cl_uint),
            cl::CL_KERNEL_REFERENCE_COUNT => answer.uint(handle.references()?),
            cl::CL_KERNEL_CONTEXT => answer.value(Handle::of(&kernel.program().context)),
            cl::CL_KERNEL_PROGRAM => answer.value(Handle::of(kernel.program())),
            cl::CL_KERNEL_ATTRIBUTES => answer.text(&kernel.description().attributes),
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn argument_info(
    kernel: Handle<Kernel>,
    index: cl_uint,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    call("clGetKernelArgInfo", kernel, || {
        let (kernel, answer) = (kernel.get()?, Answer::new(room, value, size));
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
            cl::CL_KERNEL_ARG_TYPE_QUALIFIER => answer.ulong(u64::from(
                (u32::from(qualifiers.is_const) * cl::CL_KERNEL_ARG_TYPE_CONST)
                    | (u32::from(qualifiers.is_restrict) * cl::CL_KERNEL_ARG_TYPE_RESTRICT)
                    | (u32::from(qualifiers.is_volatile) * cl::CL_KERNEL_ARG_TYPE_VOLATILE),
            )),
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    call("clGetKernelWorkGroupInfo", kernel, || {
        let (kernel, answer) = (kernel.get()?, Answer::new(room, value, size));
        let (description, limits) = kernel.on(device.get_optional()?.as_deref())?;
        match name {
            cl::CL_KERNEL_WORK_GROUP_SIZE => {
                let required =
                    description.required_group_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
                answer.size(limits.max_group_size.min(required.unwrap_or(u32::MAX)))
            }
            cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
                answer.value(description.required_group_size.unwrap_or_default().map(|size| size as usize))
            }
            cl::CL_KERNEL_LOCAL_MEM_SIZE => {
                answer.ulong(description.local_size.saturating_add(kernel.local_arguments_size()))
            }
            cl::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => answer.size(limits.preferred_group_multiple),
            cl::CL_KERNEL_PRIVATE_MEM_SIZE => answer.ulong(limits.private_size),
            // No back end keeps spilled registers apart from private memory.
            cl::CL_KERNEL_SPILL_MEM_SIZE_INTEL => answer.ulong(0),
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn sub_group_info(
    kernel: Handle<Kernel>,
    device: Handle<Device>,
    name: cl_uint,
    input_size: usize,
    input: In<usize>,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    const WORD: usize = size_of::<usize>();
    call("clGetKernelSubGroupInfo", kernel, || {
        let (kernel, device, answer) = (kernel.get()?, device.get_optional()?, Answer::new(room, value, size));
        let (description, limits) = kernel.on(device.as_deref())?;
        let capabilities = device.as_deref().unwrap_or(&kernel.program().devices[0]).capabilities();
        ensure!(!capabilities.sub_group_sizes.is_empty(), CL_INVALID_OPERATION, "the device has no sub-groups");
        let (lanes, most) = (limits.sub_group_size as usize, limits.max_group_size as usize);
        let product_of_inputs = |most_words: usize| {
            let is_valid =
                !input.is_null() && input_size.is_multiple_of(WORD) && (1..=most_words).contains(&(input_size / WORD));
            ensure!(
                is_valid,
                CL_INVALID_VALUE,
                "the input is null, or its size of {input_size} does not suit the query"
            );
            Ok(input.endless().take(input_size / WORD).fold(1, usize::saturating_mul))
        };
        match name {
            cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => product_of_inputs(3).and_then(|_| answer.value(lanes)),
            cl::CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => answer.value(product_of_inputs(3)?.div_ceil(lanes)),
            cl::CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
                let (count, dimensions) =
                    (product_of_inputs(1)?, if value.is_null() { 3 } else { (room / WORD).clamp(1, 3) });
                let group = match description.required_group_size {
                    Some(required) => required.map(|size| size as usize),
                    None => [count.saturating_mul(lanes), 1, 1],
                };
                let items = group[..dimensions].iter().product::<usize>();
                let is_possible = count != 0 && items <= most && items.div_ceil(lanes) == count;
                answer.list(&if is_possible { group } else { [0; 3] }[..dimensions])
            }
            cl::CL_KERNEL_MAX_NUM_SUB_GROUPS => answer.value(most.div_ceil(lanes)),
            cl::CL_KERNEL_COMPILE_NUM_SUB_GROUPS => answer.size(0u32),
            cl::CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => answer.size(description.required_sub_group_size.unwrap_or(0)),
            _ => Err(unknown(name)),
        }
    })
}
