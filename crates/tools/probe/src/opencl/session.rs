//! A context and a queue on one device, with its buffers and kernels.

use std::{
    ffi::{CString, c_void},
    ptr::{null, null_mut},
};

use opencl_sys::{
    CL_KERNEL_WORK_GROUP_SIZE, CL_MEM_READ_WRITE, CL_PROGRAM_BUILD_LOG, CL_SUCCESS, CL_TRUE, cl_device_id, cl_int,
    cl_platform_id,
};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Api, Device, Error, Result, check, decode, query};

/// A handle that is released on drop.
pub(super) struct Owned {
    pub raw: *mut c_void,
    pub release: unsafe extern "C" fn(*mut c_void) -> cl_int,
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
    pub(super) api: Api,
    pub(super) platform: cl_platform_id,
    device: cl_device_id,
    pub(super) queue: Owned,
    pub(super) context: Owned,
}

/// A buffer or an image.
pub struct Buffer(pub(super) Owned);

pub struct Kernel(Owned);

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Buffer(&'a Buffer),
    Int(i32),
    Bytes(&'a [u8]),
    /// So many bytes of local memory.
    Local(usize),
}

/// A type that can go to a device and come back.
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy {}

impl<T: FromBytes + IntoBytes + Immutable + Copy> Plain for T {}

/// The work-items of a launch.
#[derive(Clone, Copy)]
pub struct Range<const DIMENSIONS: usize> {
    pub offset: Option<[usize; DIMENSIONS]>,
    pub items: [usize; DIMENSIONS],
    pub group: Option<[usize; DIMENSIONS]>,
}

impl Session {
    pub fn new(device: &Device) -> Result<Self> {
        let Device { api, platform, id } = *device;
        // SAFETY: the device is live.
        unsafe {
            let context = create!(api, clCreateContext(null(), 1, &id, None, null_mut()), clReleaseContext)?;
            let queue = create!(api, clCreateCommandQueue(context.raw, id, 0), clReleaseCommandQueue)?;
            Ok(Self { api, platform, device: id, queue, context })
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
        self.build_with(source, name, "")
    }

    pub fn build_with(&self, source: &str, name: &str, options: &str) -> Result<Kernel> {
        let api = self.api;
        let options = CString::new(format!("-w {options}")).unwrap_or_default();
        let name = CString::new(name).unwrap_or_default();
        let mut text = source.as_ptr().cast();
        let length = source.len();
        let context = self.context.raw;
        // SAFETY: the context is live, and the source has `length` bytes.
        let program =
            unsafe { create!(api, clCreateProgramWithSource(context, 1, &mut text, &length), clReleaseProgram) }?;
        // SAFETY: the handles are live, and the options are a C string.
        let built =
            unsafe { call!(api, clBuildProgram(program.raw, 1, &self.device, options.as_ptr(), None, null_mut())) };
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
                Argument::Bytes(bytes) => (bytes.len(), bytes.as_ptr().cast()),
                Argument::Local(size) => (*size, null()),
            };
            // SAFETY: the value has `size` bytes.
            unsafe { call!(self.api, clSetKernelArg(kernel.0.raw, index, size, value)) }
        })
    }

    /// Enqueues a launch of `items` work-items, without waiting.
    pub fn launch(&self, kernel: &Kernel, items: usize, group: Option<usize>) -> Result<()> {
        self.launch_range(kernel, Range { offset: None, items: [items], group: group.map(|size| [size]) })
    }

    pub fn launch_range<const DIMENSIONS: usize>(&self, kernel: &Kernel, range: Range<DIMENSIONS>) -> Result<()> {
        let queue = self.queue.raw;
        let kernel = kernel.0.raw;
        let offset = range.offset.as_ref().map_or(null(), |sizes| sizes.as_ptr());
        let items = range.items.as_ptr();
        let group = range.group.as_ref().map_or(null(), |sizes| sizes.as_ptr());
        // SAFETY: the handles are live, and each array has a size for each dimension.
        unsafe {
            call!(
                self.api,
                clEnqueueNDRangeKernel(queue, kernel, DIMENSIONS as u32, offset, items, group, 0, null(), null_mut())
            )
        }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(self.api, clFinish(self.queue.raw)) }
    }

    /// Writes `values`, from the byte `offset` on.
    pub fn write_at(&self, buffer: &Buffer, offset: usize, values: &[impl Plain]) -> Result<()> {
        let queue = self.queue.raw;
        let buffer = buffer.0.raw;
        let size = size_of_val(values);
        let from = values.as_ptr().cast();
        // SAFETY: the call blocks, so the slice outlives it.
        unsafe {
            call!(self.api, clEnqueueWriteBuffer(queue, buffer, CL_TRUE, offset, size, from, 0, null(), null_mut()))
        }
    }

    pub fn read_at(&self, buffer: &Buffer, offset: usize, values: &mut [impl Plain]) -> Result<()> {
        let queue = self.queue.raw;
        let buffer = buffer.0.raw;
        let size = size_of_val(values);
        let to = values.as_mut_ptr().cast();
        // SAFETY: the call blocks, and any bits make a value.
        unsafe { call!(self.api, clEnqueueReadBuffer(queue, buffer, CL_TRUE, offset, size, to, 0, null(), null_mut())) }
    }

    pub fn write(&self, buffer: &Buffer, words: &[u32]) -> Result<()> {
        self.write_at(buffer, 0, words)
    }

    pub fn read(&self, buffer: &Buffer, words: &mut [u32]) -> Result<()> {
        self.read_at(buffer, 0, words)
    }

    /// Enqueues a copy between two buffers, each from an offset on, without waiting.
    pub fn copy(&self, from: (&Buffer, usize), to: (&Buffer, usize), bytes: usize) -> Result<()> {
        let queue = self.queue.raw;
        let [source, target] = [from, to].map(|(buffer, _)| buffer.0.raw);
        // SAFETY: the handles are live.
        unsafe {
            call!(self.api, clEnqueueCopyBuffer(queue, source, target, from.1, to.1, bytes, 0, null(), null_mut()))
        }
    }
}
