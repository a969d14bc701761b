//! The OpenCL 1.0 functions that the commands call, taken from a driver's table or from a loader's symbols.

use anyhow::{Context, Result};
use opencl_sys::{cl_function_types as types, *};
use weft_os::library::Library;

use super::{Platform, list};

/// The `F` of `Option<F>`, which is how opencl-sys names its function types.
pub trait Present {
    type Function;
}

impl<F> Present for Option<F> {
    type Function = F;
}

macro_rules! api {
    ($($name:ident: $type:ident,)*) => {
        #[derive(Clone, Copy)]
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub(super) $name: <types::$type as Present>::Function,)*
        }

        impl Api {
            pub(super) fn of_driver(platform: &weft_vendors::Platform) -> Result<Self> {
                // SAFETY: the platform is live, and every table has the slots of OpenCL 1.0.
                unsafe {
                    let table = weft_vendors::dispatch_of(platform.id);
                    Ok(Self { $($name: (*table).$name.context(concat!("the driver has no ", stringify!($name)))?,)* })
                }
            }

            fn of_loader(loader: &Library) -> Result<Self> {
                // SAFETY: the symbols have the specification's types, and the library stays loaded.
                unsafe { Ok(Self { $($name: loader.function(stringify!($name))?,)* }) }
            }
        }
    };
}

api! {
    clGetPlatformInfo: clGetPlatformInfo_t,
    clGetDeviceIDs: clGetDeviceIDs_t,
    clGetDeviceInfo: clGetDeviceInfo_t,
    clCreateContext: clCreateContext_t,
    clReleaseContext: clReleaseContext_t,
    clCreateCommandQueue: clCreateCommandQueue_t,
    clReleaseCommandQueue: clReleaseCommandQueue_t,
    clCreateBuffer: clCreateBuffer_t,
    clReleaseMemObject: clReleaseMemObject_t,
    clCreateProgramWithSource: clCreateProgramWithSource_t,
    clBuildProgram: clBuildProgram_t,
    clGetProgramBuildInfo: clGetProgramBuildInfo_t,
    clReleaseProgram: clReleaseProgram_t,
    clCreateKernel: clCreateKernel_t,
    clReleaseKernel: clReleaseKernel_t,
    clSetKernelArg: clSetKernelArg_t,
    clGetKernelWorkGroupInfo: clGetKernelWorkGroupInfo_t,
    clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
    clEnqueueReadBuffer: clEnqueueReadBuffer_t,
    clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
    clEnqueueCopyBuffer: clEnqueueCopyBuffer_t,
    clFinish: clFinish_t,
}

impl Api {
    /// The platforms that a program linked with this libOpenCL sees.
    pub fn platforms_of_loader(loader: &Library) -> Result<Vec<Platform>> {
        let api = Self::of_loader(loader)?;
        type GetPlatforms = <types::clGetPlatformIDs_t as Present>::Function;
        // SAFETY: the symbol has the specification's type.
        let function = unsafe { loader.function::<GetPlatforms>("clGetPlatformIDs") }?;
        // SAFETY: `list` passes null or room for `room` handles.
        let get = |room, to, count| unsafe { function(room, to, count) };
        let ids = list("clGetPlatformIDs", CL_PLATFORM_NOT_FOUND_KHR, get)?;
        Ok(ids.into_iter().map(|id| Platform { api, id }).collect())
    }
}
