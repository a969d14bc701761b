//! A context and a queue on one device, with its buffers and kernels.

use std::{
    ffi::{CString, c_void},
    ptr::{null, null_mut},
};

use opencl_sys::{
    CL_KERNEL_WORK_GROUP_SIZE, CL_MEM_READ_WRITE, CL_PROGRAM_BUILD_LOG, CL_SUCCESS, CL_TRUE, cl_device_id, cl_int,
};

use super::{Api, Device, Error, Result, check, decode, query};

/// A handle that is released on drop.
struct Owned {
    raw: *mut c_void,
    release: unsafe extern "C" fn(*mut c_void) -> cl_int,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this is the one reference that creation gave.
        unsafe { (self.release)(self.raw) };
    }
}

/// Calls a function that creates an object; its last argument is added here.
macro_rules! create {
    ($api:expr, $function:ident($($argument:expr),*), $release:ident) => {{
        let mut code = CL_SUCCESS;
        let raw = ($api.$function)($($argument,)* &mut code);
        check(stringify!($function), code).map(|()| Owned { raw, release: $api.$release })
    }};
}

macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        check(stringify!($function), ($api.$function)($($argument),*))
    };
}

pub struct Session {
    api: Api,
    device: cl_device_id,
    queue: Owned,
    context: Owned,
}

pub struct Buffer(Owned);

pub struct Kernel(Owned);

pub enum Argument<'a> {
    Buffer(&'a Buffer),
    Int(i32),
}

impl Session {
    pub fn new(device: &Device) -> Result<Self> {
        let Device { api, id } = *device;
        // SAFETY: the device is live.
        unsafe {
            let context = create!(api, clCreateContext(null(), 1, &id, None, null_mut()), clReleaseContext)?;
            let queue = create!(api, clCreateCommandQueue(context.raw, id, 0), clReleaseCommandQueue)?;
            Ok(Self { api, device: id, queue, context })
        }
    }

    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        // SAFETY: the context is live.
        unsafe {
            create!(
                self.api,
                clCreateBuffer(self.context.raw, CL_MEM_READ_WRITE, bytes, null_mut()),
                clReleaseMemObject
            )
        }
        .map(Buffer)
    }

    /// Builds `source` and takes the kernel `name` from it.
    pub fn build(&self, source: &str, name: &str) -> Result<Kernel> {
        let api = self.api;
        let name = CString::new(name).unwrap_or_default();
        let mut text = source.as_ptr().cast();
        let length = source.len();
        let context = self.context.raw;
        // SAFETY: the context is live, and the source has `length` bytes.
        let program =
            unsafe { create!(api, clCreateProgramWithSource(context, 1, &mut text, &length), clReleaseProgram) }?;
        // SAFETY: the handles are live, and the options are a C string.
        let built =
            unsafe { call!(api, clBuildProgram(program.raw, 1, &self.device, c"-w".as_ptr(), None, null_mut())) };
        built.map_err(|error| Error { log: self.build_log(&program).ok(), ..error })?;
        // SAFETY: the program is live, and the name is a C string.
        unsafe { create!(api, clCreateKernel(program.raw, name.as_ptr()), clReleaseKernel) }.map(Kernel)
    }

    fn build_log(&self, program: &Owned) -> Result<String> {
        // SAFETY: the handles are live, and `query` passes room for `size` bytes.
        let bytes = query("clGetProgramBuildInfo", |size, to, used| unsafe {
            (self.api.clGetProgramBuildInfo)(program.raw, self.device, CL_PROGRAM_BUILD_LOG, size, to, used)
        })?;
        Ok(decode::text(&bytes).trim().into())
    }

    pub fn largest_group(&self, kernel: &Kernel) -> Result<usize> {
        // SAFETY: the handles are live, and `query` passes room for `size` bytes.
        let bytes = query("clGetKernelWorkGroupInfo", |size, to, used| unsafe {
            (self.api.clGetKernelWorkGroupInfo)(kernel.0.raw, self.device, CL_KERNEL_WORK_GROUP_SIZE, size, to, used)
        })?;
        Ok(decode::number(&bytes).max(1) as usize)
    }

    pub fn set_arguments(&self, kernel: &Kernel, arguments: &[Argument]) -> Result<()> {
        arguments.iter().zip(0..).try_for_each(|(argument, index)| {
            let (size, value) = match argument {
                Argument::Buffer(buffer) => (size_of::<usize>(), (&raw const buffer.0.raw).cast()),
                Argument::Int(value) => (size_of::<i32>(), (&raw const *value).cast()),
            };
            // SAFETY: the value has `size` bytes.
            unsafe { call!(self.api, clSetKernelArg(kernel.0.raw, index, size, value)) }
        })
    }

    /// Enqueues a launch of `items` work-items, without waiting.
    pub fn launch(&self, kernel: &Kernel, items: usize, group: Option<usize>) -> Result<()> {
        let queue = self.queue.raw;
        let group = group.as_ref().map_or(null(), |size| size);
        // SAFETY: the handles are live, and the sizes have one dimension.
        unsafe {
            call!(
                self.api,
                clEnqueueNDRangeKernel(queue, kernel.0.raw, 1, null(), &items, group, 0, null(), null_mut())
            )
        }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(self.api, clFinish(self.queue.raw)) }
    }

    pub fn write(&self, buffer: &Buffer, words: &[u32]) -> Result<()> {
        let queue = self.queue.raw;
        let size = size_of_val(words);
        let from = words.as_ptr().cast();
        // SAFETY: the call blocks, so the slice outlives it.
        unsafe {
            call!(self.api, clEnqueueWriteBuffer(queue, buffer.0.raw, CL_TRUE, 0, size, from, 0, null(), null_mut()))
        }
    }

    pub fn read(&self, buffer: &Buffer, words: &mut [u32]) -> Result<()> {
        let queue = self.queue.raw;
        let size = size_of_val(words);
        let to = words.as_mut_ptr().cast();
        // SAFETY: the call blocks, and any bits make a word.
        unsafe {
            call!(self.api, clEnqueueReadBuffer(queue, buffer.0.raw, CL_TRUE, 0, size, to, 0, null(), null_mut()))
        }
    }

    /// Enqueues a copy of the first `bytes`, without waiting.
    pub fn copy(&self, from: &Buffer, to: &Buffer, bytes: usize) -> Result<()> {
        let queue = self.queue.raw;
        // SAFETY: the handles are live.
        unsafe { call!(self.api, clEnqueueCopyBuffer(queue, from.0.raw, to.0.raw, 0, 0, bytes, 0, null(), null_mut())) }
    }
}
