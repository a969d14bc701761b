//! Kernels and their arguments.

use std::ffi::c_char;

use weft_program::ArgumentKind;
use weft_runtime::cl::{self, cl_bool, cl_int, cl_uint};
use weft_runtime::{Kernel, Memory, Program, Result, Sampler, Value, ensure, fail};

use crate::entry::{call, create};
use crate::handle::Handle;
use crate::pointer::{Address, In, Out};

pub extern "C" fn create_one(program: Handle<Program>, name: In<c_char>, code: Out<cl_int>) -> Handle<Kernel> {
    create("clCreateKernel", program, code, || {
        let program = program.get()?;
        ensure!(!name.is_null(), CL_INVALID_VALUE, "the kernel's name is null");
        Kernel::new(&program, &String::from_utf8_lossy(name.text()))
    })
}

pub extern "C" fn create_all(
    program: Handle<Program>,
    room: cl_uint,
    kernels: Out<Handle<Kernel>>,
    count: Out<cl_uint>,
) -> cl_int {
    call("clCreateKernelsInProgram", program, || {
        let all = Kernel::all_in(&*program.get()?)?;
        let total = all.len() as cl_uint;
        if !kernels.is_null() {
            ensure!(total <= room, CL_INVALID_VALUE, "there are {total} kernels, and room for {room}");
            kernels.write_all(&all.into_iter().map(Handle::give).collect::<Vec<_>>());
        }
        count.write(total);
        Ok(())
    })
}

pub extern "C" fn clone(kernel: Handle<Kernel>, code: Out<cl_int>) -> Handle<Kernel> {
    create("clCloneKernel", kernel, code, || kernel.get()?.duplicate())
}

/// The handle that an argument's value holds, if there is a value.
fn handle_in<T>(index: cl_uint, size: usize, value: In<u8>) -> Result<Option<Handle<T>>> {
    let is_handle = size == size_of::<Handle<T>>();
    ensure!(is_handle, CL_INVALID_ARG_SIZE, "argument {index} is a handle, and {size} bytes were given");
    Ok(value.cast().read())
}

pub extern "C" fn set_argument(kernel: Handle<Kernel>, index: cl_uint, size: usize, value: In<u8>) -> cl_int {
    call("clSetKernelArg", kernel, || {
        let kernel = kernel.get()?;
        let kind = kernel.argument(index)?.kind;
        let needs_value = matches!(kind, ArgumentKind::Value | ArgumentKind::Image(..));
        ensure!(!needs_value || !value.is_null(), CL_INVALID_ARG_VALUE, "the value of argument {index} is null");
        match kind {
            ArgumentKind::Value => kernel.set_argument(index, Value::Bytes(value.slice(size))),
            ArgumentKind::Local => {
                ensure!(value.is_null(), CL_INVALID_ARG_VALUE, "argument {index} is local, so its value must be null");
                kernel.set_argument(index, Value::Local(size as u64))
            }
            ArgumentKind::Sampler => {
                let sampler = handle_in::<Sampler>(index, size, value)?.unwrap_or(Handle::NULL).get()?;
                kernel.set_argument(index, Value::Sampler(&sampler))
            }
            ArgumentKind::Global | ArgumentKind::Constant | ArgumentKind::Image(..) => {
                let memory = handle_in::<Memory>(index, size, value)?.unwrap_or(Handle::NULL).get_optional()?;
                kernel.set_argument(index, Value::Memory(memory.as_deref()))
            }
        }
    })
}

pub extern "C" fn set_svm_argument(kernel: Handle<Kernel>, index: cl_uint, pointer: Address) -> cl_int {
    call("clSetKernelArgSVMPointer", kernel, || kernel.get()?.set_argument(index, Value::SvmPointer(pointer.get())))
}

pub extern "C" fn set_device_pointer_argument(kernel: Handle<Kernel>, index: cl_uint, address: u64) -> cl_int {
    call("clSetKernelArgDevicePointerEXT", kernel, || kernel.get()?.set_argument(index, Value::DevicePointer(address)))
}

pub extern "C" fn set_execution_info(kernel: Handle<Kernel>, name: cl_uint, size: usize, value: In<u64>) -> cl_int {
    call("clSetKernelExecInfo", kernel, || {
        let kernel = kernel.get()?;
        let pointers = || {
            let is_list = size.is_multiple_of(size_of::<u64>()) && (size == 0 || !value.is_null());
            ensure!(is_list, CL_INVALID_VALUE, "the value is null, or its {size} bytes are not whole pointers");
            Ok(value.endless().take(size / size_of::<u64>()).collect())
        };
        match name {
            cl::CL_KERNEL_EXEC_INFO_SVM_PTRS => kernel.set_svm_pointers(pointers()?),
            cl::CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => pointers().map(|pointers| kernel.set_device_pointers(pointers)),
            cl::CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
                ensure!(size == size_of::<cl_bool>(), CL_INVALID_VALUE, "{size} bytes were given for a cl_bool");
                kernel.declare_system_svm(value.cast::<cl_bool>().require("the value")? != cl::CL_FALSE)
            }
            _ => fail!(CL_INVALID_VALUE, "{name:#x} is not execution information that Weft takes"),
        }
    })
}
