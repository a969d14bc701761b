//! Updates and queries of the launches in a command buffer.

use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{CommandBuffer, Dispatch, MutableCommand, NdRange, Result, Update, Value, ensure};

use crate::answer::{Answer, only_if, query, unknown};
use crate::entry::call;
use crate::handle::{Handle, RawHandle};
use crate::kernel::{apply_argument, apply_execution_info};
use crate::launch::nd_range;
use crate::pointer::{In, InArray};

/// A `cl_mutable_dispatch_arg_khr` or a `cl_mutable_dispatch_exec_info_khr`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Setting {
    /// An argument's index, or the name of some information.
    key: cl_uint,
    size: usize,
    value: InArray<u8>,
}

/// A `cl_mutable_dispatch_config_khr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    command: Handle<MutableCommand>,
    argument_count: cl_uint,
    svm_argument_count: cl_uint,
    info_count: cl_uint,
    dimensions: cl_uint,
    arguments: InArray<Setting>,
    svm_arguments: InArray<Setting>,
    infos: InArray<Setting>,
    offset: InArray<usize>,
    global: InArray<usize>,
    local: InArray<usize>,
}

impl Config {
    /// Those that it changes.
    fn fields(&self) -> u64 {
        let has_arguments = self.argument_count != 0 || self.svm_argument_count != 0;
        only_if(has_arguments, cl::CL_MUTABLE_DISPATCH_ARGUMENTS_KHR)
            | only_if(self.info_count != 0, cl::CL_MUTABLE_DISPATCH_EXEC_INFO_KHR)
            | only_if(!self.offset.is_null(), cl::CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR)
            | only_if(!self.global.is_null(), cl::CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR)
            | only_if(!self.local.is_null(), cl::CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR)
    }

    /// # Safety
    /// Each list must have as many settings as its count says, each value as many bytes as its size says, and each array
    /// of sizes one for each of the launch's dimensions. Any may be null instead.
    unsafe fn apply(&self, update: &mut Update<'_>) -> Result<()> {
        let Dispatch { kernel, range } = update.dispatch(&*self.command.get()?, self.fields())?;
        let recorded = range.dimensions;
        let given = self.dimensions;
        ensure!(
            given == 0 || given == recorded,
            CL_INVALID_OPERATION,
            "the launch has {recorded} dimensions, not {given}"
        );
        // SAFETY: the caller vouches for all that is read here.
        let new = unsafe {
            for &Setting { key, size, value } in self.arguments.list(self.argument_count, "the list of arguments")? {
                apply_argument(kernel, key, size, value)?;
            }
            for setting in self.svm_arguments.list(self.svm_argument_count, "the list of SVM arguments")? {
                kernel.set_argument(setting.key, Value::SvmPointer(setting.value.address() as u64))?;
            }
            for &Setting { key, size, value } in self.infos.list(self.info_count, "the list of information")? {
                apply_execution_info(kernel, key, size, value)?;
            }
            nd_range(recorded, self.offset, self.global, Some(self.local))?
        };
        *range = NdRange {
            offset: if self.offset.is_null() { range.offset } else { new.offset },
            global: if self.global.is_null() { range.global } else { new.global },
            local: new.local.or(range.local),
            ..new
        };
        Ok(())
    }
}

pub unsafe extern "C" fn update(
    buffer: Handle<CommandBuffer>,
    count: cl_uint,
    types: InArray<cl_uint>,
    configs: InArray<In<Config>>,
) -> cl_int {
    call("clUpdateMutableCommandsKHR", buffer, || {
        buffer.get()?.update(|update| {
            // SAFETY: the application passes `count` types.
            let types = unsafe { types.list(count, "the list of types") }?;
            // SAFETY: and as many configurations.
            let configs = unsafe { configs.list(count, "the list of configurations") }?;
            types.iter().zip(configs).try_for_each(|(&kind, config)| {
                let is_known = kind == cl::CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR;
                ensure!(is_known, CL_INVALID_VALUE, "{kind:#x} is no type of configuration");
                // SAFETY: the specification asks just that of a configuration.
                unsafe { config.require("a configuration")?.apply(update) }
            })
        })
    })
}

query!("clGetMutableCommandInfoKHR", info = answer_info(command: Handle<MutableCommand>, name: cl_uint));

fn answer_info(command: Handle<MutableCommand>, name: cl_uint, answer: Answer) -> Result<()> {
    let command = command.get()?;
    let range = command.range()?;
    let sizes = |sizes: [u64; 3]| answer.list(&sizes.map(|size| size as usize)[..range.dimensions as usize]);
    match name {
        cl::CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => answer.value(RawHandle::of(&command.queue)),
        cl::CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => answer.value(RawHandle::of(&command.buffer()?)),
        cl::CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => answer.uint(cl::CL_COMMAND_NDRANGE_KERNEL),
        cl::CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => answer.list(&command.property_list),
        cl::CL_MUTABLE_DISPATCH_KERNEL_KHR => answer.value(RawHandle::of(&command.kernel)),
        cl::CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => answer.uint(range.dimensions),
        cl::CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => sizes(range.offset),
        cl::CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => sizes(range.global),
        cl::CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => sizes(range.local.unwrap_or_default()),
        _ => Err(unknown(name)),
    }
}
