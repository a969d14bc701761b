//! Kernels and their arguments.

use weft_program::ArgumentKind;
use weft_runtime::cl::{self, cl_bool, cl_int, cl_uint};
use weft_runtime::{Kernel, Memory, Object, Program, Result, Sampler, SvmType, Value, ensure, fail, headroom};

use crate::entry::{call, create};
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, InArray, Listing, Out, OutArray, Text};
use crate::unified_svm;

pub extern "C" fn create_one(program: Handle<Program>, name: Text, code: Out<cl_int>) -> RawHandle<Kernel> {
    create("clCreateKernel", program, code, || {
        let program = program.get()?;
        ensure!(!name.is_null(), CL_INVALID_VALUE, "the kernel's name is null");
        Kernel::new(&program, &String::from_utf8_lossy(name.bytes()))
    })
}

pub unsafe extern "C" fn create_all(
    program: Handle<Program>,
    capacity: cl_uint,
    kernels: OutArray<RawHandle<Kernel>>,
    count: Out<cl_uint>,
) -> cl_int {
    call("clCreateKernelsInProgram", program, || {
        let program = program.get()?;
        let all = Kernel::all_in(&program)?;
        // SAFETY: the application has room for `capacity` kernels.
        let listing = unsafe { Listing::new(capacity, kernels, count) };
        listing.write_all(all.len(), "kernels", || Ok(all.into_iter().map(RawHandle::retained).collect()))
    })
}

pub extern "C" fn clone(kernel: Handle<Kernel>, code: Out<cl_int>) -> RawHandle<Kernel> {
    create("clCloneKernel", kernel, code, || kernel.get()?.duplicate())
}

/// The handle that an argument's value holds. With no value, it is null.
///
/// # Safety
/// Unless `value` is null, it must point to `size` bytes, which hold a handle if they are as many as a handle's.
unsafe fn handle_in<T: Object>(index: cl_uint, size: usize, value: InArray<u8>) -> Result<Handle<T>> {
    let is_handle = size == size_of::<Handle<T>>();
    ensure!(is_handle, CL_INVALID_ARG_SIZE, "argument {index} is a handle, and {size} bytes were given");
    // SAFETY: the caller vouches for the bytes, and they are a handle's.
    Ok(unsafe { value.cast().get(0) }.unwrap_or(Handle::NULL))
}

pub unsafe extern "C" fn set_argument(
    kernel: Handle<Kernel>,
    index: cl_uint,
    size: usize,
    value: InArray<u8>,
) -> cl_int {
    // SAFETY: the application passes `size` bytes, which hold a handle for an argument that is an object.
    call("clSetKernelArg", kernel, || unsafe { apply_argument(&*kernel.get()?, index, size, value) })
}

/// # Safety
/// As for [`handle_in`], if the argument is an object. Otherwise `value` must be null or point to `size` bytes.
#[inline]
pub unsafe fn apply_argument(kernel: &Kernel, index: cl_uint, size: usize, value: InArray<u8>) -> Result<()> {
    // SAFETY: the application passes `size` bytes.
    if kernel.replace_value(index, unsafe { value.slice(size) }) {
        return Ok(());
    }
    // SAFETY: the caller's promise is the same.
    unsafe { bind_argument(kernel, index, size, value) }
}

/// # Safety
/// As for [`apply_argument`].
#[inline(never)]
unsafe fn bind_argument(kernel: &Kernel, index: cl_uint, size: usize, value: InArray<u8>) -> Result<()> {
    let kind = kernel.argument(index)?.kind;
    let needs_value = kind == ArgumentKind::Value;
    ensure!(!needs_value || !value.is_null(), CL_INVALID_ARG_VALUE, "the value of argument {index} is null");
    match kind {
        ArgumentKind::Value => {
            // SAFETY: the application passes `size` bytes.
            let bytes = unsafe { value.slice(size) };
            kernel.set_argument(index, Value::Bytes(bytes))
        }
        ArgumentKind::Local => {
            ensure!(value.is_null(), CL_INVALID_ARG_VALUE, "argument {index} is local, so its value must be null");
            kernel.set_argument(index, Value::Local(size as u64))
        }
        ArgumentKind::Sampler => {
            // SAFETY: the application passes `size` bytes, and for this kind of argument a handle.
            let sampler = unsafe { handle_in::<Sampler>(index, size, value) }?.get()?;
            kernel.set_argument(index, Value::Sampler(&sampler))
        }
        ArgumentKind::Global | ArgumentKind::Constant | ArgumentKind::Image(..) => {
            // SAFETY: as above.
            let memory = unsafe { handle_in::<Memory>(index, size, value) }?.get_optional()?;
            kernel.set_argument(index, Value::Memory(memory.as_deref()))
        }
    }
}

pub extern "C" fn set_svm_argument(kernel: Handle<Kernel>, index: cl_uint, pointer: Address) -> cl_int {
    call("clSetKernelArgSVMPointer", kernel, || kernel.get()?.set_argument(index, Value::SvmPointer(pointer.get())))
}

pub extern "C" fn set_device_pointer_argument(kernel: Handle<Kernel>, index: cl_uint, address: u64) -> cl_int {
    call("clSetKernelArgDevicePointerEXT", kernel, || kernel.get()?.set_argument(index, Value::DevicePointer(address)))
}

fn pointers_in(bytes: &[u8], size: usize) -> Result<Vec<u64>> {
    let (pointers, rest) = bytes.as_chunks();
    let is_list = bytes.len() == size && rest.is_empty();
    ensure!(is_list, CL_INVALID_VALUE, "the value is null, or its {size} bytes are not whole pointers");
    headroom::check_for_copy(size)?;
    Ok(pointers.iter().copied().map(u64::from_ne_bytes).collect())
}

fn flag_in(bytes: &[u8], size: usize) -> Result<bool> {
    ensure!(size == size_of::<cl_bool>(), CL_INVALID_VALUE, "{size} bytes were given for a cl_bool");
    let Some(&flag) = bytes.first_chunk() else { fail!(CL_INVALID_VALUE, "the value is null") };
    Ok(cl_bool::from_ne_bytes(flag) != cl::CL_FALSE)
}

pub unsafe extern "C" fn set_execution_info(
    kernel: Handle<Kernel>,
    name: cl_uint,
    size: usize,
    value: InArray<u8>,
) -> cl_int {
    // SAFETY: the application passes `size` bytes.
    call("clSetKernelExecInfo", kernel, || unsafe { apply_execution_info(&*kernel.get()?, name, size, value) })
}

/// # Safety
/// Unless `value` is null, it must point to `size` bytes.
pub unsafe fn apply_execution_info(kernel: &Kernel, name: cl_uint, size: usize, value: InArray<u8>) -> Result<()> {
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { value.slice(size) };
    let indirect = |types: &[SvmType]| kernel.set_indirect_access(types, flag_in(bytes, size)?);
    match name {
        cl::CL_KERNEL_EXEC_INFO_SVM_PTRS => kernel.set_svm_pointers(pointers_in(bytes, size)?),
        cl::CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => kernel.set_device_pointers(pointers_in(bytes, size)?),
        cl::CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => kernel.declare_system_svm(flag_in(bytes, size)?),
        cl::CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => kernel.set_usm_pointers(pointers_in(bytes, size)?),
        cl::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL => indirect(&[SvmType::Host]),
        cl::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => indirect(&[SvmType::Device]),
        cl::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => indirect(&[SvmType::Shared]),
        unified_svm::KERNEL_INDIRECT_ACCESS => indirect(&SvmType::ALL),
        _ => fail!(CL_INVALID_VALUE, "{name:#x} is not execution information that Weft takes"),
    }
}
