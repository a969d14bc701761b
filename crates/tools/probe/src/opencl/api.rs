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

/// The name of a code that these functions are likely to return.
pub fn error_name(code: cl_int) -> String {
    macro_rules! names {
        ($($name:ident)*) => {
            match code {
                $($name => format!("{} ({code})", stringify!($name)),)*
                _ => code.to_string(),
            }
        };
    }
    names! {
        CL_DEVICE_NOT_FOUND CL_DEVICE_NOT_AVAILABLE CL_COMPILER_NOT_AVAILABLE CL_MEM_OBJECT_ALLOCATION_FAILURE
        CL_OUT_OF_RESOURCES CL_OUT_OF_HOST_MEMORY CL_BUILD_PROGRAM_FAILURE CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        CL_INVALID_VALUE CL_INVALID_PLATFORM CL_INVALID_DEVICE CL_INVALID_CONTEXT CL_INVALID_COMMAND_QUEUE
        CL_INVALID_BINARY CL_INVALID_BUILD_OPTIONS CL_INVALID_PROGRAM_EXECUTABLE CL_INVALID_KERNEL_NAME
        CL_INVALID_WORK_GROUP_SIZE CL_INVALID_OPERATION CL_INVALID_BUFFER_SIZE CL_INVALID_WORK_ITEM_SIZE
        CL_IMAGE_FORMAT_NOT_SUPPORTED CL_MAP_FAILURE CL_INVALID_ARG_SIZE CL_INVALID_KERNEL_ARGS
    }
}
