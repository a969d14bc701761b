//! The dispatch table that every object begins with, and the functions that are found by name.

use std::ffi::c_void;

use weft_runtime::{Context, Event, Kernel, Memory, Platform, Program, Queue, Sampler};

use crate::handle::{Handle, release, retain};
use crate::pointer::Text;
use crate::{
    absent, buffer_commands, context, device, device_info, event, image, image_commands, kernel, kernel_info, launch,
    memory, platform, program, program_info, queue, sampler, svm,
};

/// The members of `cl_icd_dispatch` in OpenCL 3.1.
const SLOTS: usize = 150;

#[repr(transparent)]
struct Table([*const c_void; SLOTS]);

// SAFETY: it holds only the addresses of functions.
unsafe impl Sync for Table {}

/// The names only label the slots, whose order cl_icd.h fixes.
macro_rules! table {
    ($($name:ident => $function:expr,)*) => {
        Table([$($function as *const c_void),*])
    };
}

static TABLE: Table = table! {
    clGetPlatformIDs => platform::list,
    clGetPlatformInfo => platform::info,
    clGetDeviceIDs => platform::list_devices,
    clGetDeviceInfo => device_info::info,
    clCreateContext => context::create_from_devices,
    clCreateContextFromType => context::create_from_type,
    clRetainContext => retain::<Context>,
    clReleaseContext => release::<Context>,
    clGetContextInfo => context::info,
    clCreateCommandQueue => queue::create_with_flags,
    clRetainCommandQueue => retain::<Queue>,
    clReleaseCommandQueue => queue::release,
    clGetCommandQueueInfo => queue::info,
    clSetCommandQueueProperty => queue::set_property,
    clCreateBuffer => memory::create_buffer,
    clCreateImage2D => image::create_2d,
    clCreateImage3D => image::create_3d,
    clRetainMemObject => retain::<Memory>,
    clReleaseMemObject => release::<Memory>,
    clGetSupportedImageFormats => image::list_formats,
    clGetMemObjectInfo => memory::info,
    clGetImageInfo => image::info,
    clCreateSampler => sampler::create_with_modes,
    clRetainSampler => retain::<Sampler>,
    clReleaseSampler => release::<Sampler>,
    clGetSamplerInfo => sampler::info,
    clCreateProgramWithSource => program::create_with_source,
    clCreateProgramWithBinary => program::create_with_binary,
    clRetainProgram => retain::<Program>,
    clReleaseProgram => release::<Program>,
    clBuildProgram => program::build,
    clUnloadCompiler => platform::unload_any_compiler,
    clGetProgramInfo => program_info::info,
    clGetProgramBuildInfo => program_info::build_info,
    clCreateKernel => kernel::create_one,
    clCreateKernelsInProgram => kernel::create_all,
    clRetainKernel => retain::<Kernel>,
    clReleaseKernel => release::<Kernel>,
    clSetKernelArg => kernel::set_argument,
    clGetKernelInfo => kernel_info::info,
    clGetKernelWorkGroupInfo => kernel_info::group_info,
    clWaitForEvents => event::wait,
    clGetEventInfo => event::info,
    clRetainEvent => retain::<Event>,
    clReleaseEvent => release::<Event>,
    clGetEventProfilingInfo => event::profiling_info,
    clFlush => queue::flush,
    clFinish => queue::finish,
    clEnqueueReadBuffer => buffer_commands::read,
    clEnqueueWriteBuffer => buffer_commands::write,
    clEnqueueCopyBuffer => buffer_commands::copy,
    clEnqueueReadImage => image_commands::read,
    clEnqueueWriteImage => image_commands::write,
    clEnqueueCopyImage => image_commands::copy,
    clEnqueueCopyImageToBuffer => image_commands::copy_to_buffer,
    clEnqueueCopyBufferToImage => image_commands::copy_from_buffer,
    clEnqueueMapBuffer => buffer_commands::map,
    clEnqueueMapImage => image_commands::map,
    clEnqueueUnmapMemObject => buffer_commands::unmap,
    clEnqueueNDRangeKernel => launch::kernel,
    clEnqueueTask => launch::task,
    clEnqueueNativeKernel => launch::native,
    clEnqueueMarker => queue::plain_marker,
    clEnqueueWaitForEvents => queue::wait_for_events,
    clEnqueueBarrier => queue::plain_barrier,
    clGetExtensionFunctionAddress => function_address,
    clCreateFromGLBuffer => absent::shared_by_2,
    clCreateFromGLTexture2D => absent::shared_by_4,
    clCreateFromGLTexture3D => absent::shared_by_4,
    clCreateFromGLRenderbuffer => absent::shared_by_2,
    clGetGLObjectInfo => absent::extension,
    clGetGLTextureInfo => absent::extension,
    clEnqueueAcquireGLObjects => absent::extension,
    clEnqueueReleaseGLObjects => absent::extension,
    clGetGLContextInfoKHR => absent::extension,
    clGetDeviceIDsFromD3D10KHR => absent::extension,
    clCreateFromD3D10BufferKHR => absent::shared_by_2,
    clCreateFromD3D10Texture2DKHR => absent::shared_by_3,
    clCreateFromD3D10Texture3DKHR => absent::shared_by_3,
    clEnqueueAcquireD3D10ObjectsKHR => absent::extension,
    clEnqueueReleaseD3D10ObjectsKHR => absent::extension,
    clSetEventCallback => event::set_callback,
    clCreateSubBuffer => memory::create_sub_buffer,
    clSetMemObjectDestructorCallback => memory::set_destructor,
    clCreateUserEvent => event::create_user,
    clSetUserEventStatus => event::set_user_status,
    clEnqueueReadBufferRect => buffer_commands::read_rectangle,
    clEnqueueWriteBufferRect => buffer_commands::write_rectangle,
    clEnqueueCopyBufferRect => buffer_commands::copy_rectangle,
    clCreateSubDevicesEXT => absent::extension,
    clRetainDeviceEXT => device::retain,
    clReleaseDeviceEXT => device::release,
    clCreateEventFromGLsyncKHR => absent::shared_by_1,
    clCreateSubDevices => device::create_sub_devices,
    clRetainDevice => device::retain,
    clReleaseDevice => device::release,
    clCreateImage => image::create_image,
    clCreateProgramWithBuiltInKernels => program::create_with_built_in_kernels,
    clCompileProgram => program::compile,
    clLinkProgram => program::link,
    clUnloadPlatformCompiler => platform::unload_compiler,
    clGetKernelArgInfo => kernel_info::argument_info,
    clEnqueueFillBuffer => buffer_commands::fill,
    clEnqueueFillImage => image_commands::fill,
    clEnqueueMigrateMemObjects => buffer_commands::migrate,
    clEnqueueMarkerWithWaitList => queue::marker,
    clEnqueueBarrierWithWaitList => queue::barrier,
    clGetExtensionFunctionAddressForPlatform => platform_function_address,
    clCreateFromGLTexture => absent::shared_by_4,
    clGetDeviceIDsFromD3D11KHR => absent::extension,
    clCreateFromD3D11BufferKHR => absent::shared_by_2,
    clCreateFromD3D11Texture2DKHR => absent::shared_by_3,
    clCreateFromD3D11Texture3DKHR => absent::shared_by_3,
    clCreateFromDX9MediaSurfaceKHR => absent::shared_by_4,
    clEnqueueAcquireD3D11ObjectsKHR => absent::extension,
    clEnqueueReleaseD3D11ObjectsKHR => absent::extension,
    clGetDeviceIDsFromDX9MediaAdapterKHR => absent::extension,
    clEnqueueAcquireDX9MediaSurfacesKHR => absent::extension,
    clEnqueueReleaseDX9MediaSurfacesKHR => absent::extension,
    clCreateFromEGLImageKHR => absent::shared_by_4,
    clEnqueueAcquireEGLObjectsKHR => absent::extension,
    clEnqueueReleaseEGLObjectsKHR => absent::extension,
    clCreateEventFromEGLSyncKHR => absent::shared_by_2,
    clCreateCommandQueueWithProperties => queue::create_with_properties,
    clCreatePipe => absent::create_pipe,
    clGetPipeInfo => absent::pipe_info,
    clSVMAlloc => svm::allocate,
    clSVMFree => svm::free,
    clEnqueueSVMFree => svm::enqueue_free,
    clEnqueueSVMMemcpy => svm::copy,
    clEnqueueSVMMemFill => svm::fill,
    clEnqueueSVMMap => svm::map,
    clEnqueueSVMUnmap => svm::unmap,
    clCreateSamplerWithProperties => sampler::create_with_properties,
    clSetKernelArgSVMPointer => kernel::set_svm_argument,
    clSetKernelExecInfo => kernel::set_execution_info,
    clGetKernelSubGroupInfoKHR => kernel_info::sub_group_info,
    clCloneKernel => kernel::clone,
    clCreateProgramWithIL => program::create_with_il,
    clEnqueueSVMMigrateMem => svm::migrate,
    clGetDeviceAndHostTimer => device::both_timers,
    clGetHostTimer => device::host_timer,
    clGetKernelSubGroupInfo => kernel_info::sub_group_info,
    clSetDefaultDeviceCommandQueue => absent::set_default_device_queue,
    clSetProgramReleaseCallback => absent::set_program_release_callback,
    clSetProgramSpecializationConstant => program::set_specialization,
    clCreateBufferWithProperties => memory::create_buffer_with_properties,
    clCreateImageWithProperties => image::create_with_properties,
    clSetContextDestructorCallback => context::set_destructor,
    clGetKernelSuggestedLocalWorkSize => launch::suggest_group,
};

pub fn table_address() -> usize {
    TABLE.0.as_ptr().expose_provenance()
}

pub extern "C" fn function_address(name: Text) -> *const c_void {
    match name.bytes() {
        b"clIcdGetPlatformIDsKHR" => platform::list as _,
        b"clGetPlatformInfo" => platform::info as _,
        b"clCreateCommandQueueWithPropertiesKHR" => queue::create_with_properties as _,
        b"clCreateProgramWithILKHR" => program::create_with_il as _,
        b"clGetKernelSubGroupInfoKHR" => kernel_info::sub_group_info as _,
        b"clGetKernelSuggestedLocalWorkSizeKHR" => launch::suggest_group as _,
        b"clSetKernelArgDevicePointerEXT" => kernel::set_device_pointer_argument as _,
        name if name == weft_abi::note::FUNCTION.to_bytes() => platform::notes as _,
        _ => std::ptr::null(),
    }
}

extern "C" fn platform_function_address(platform: Handle<Platform>, name: Text) -> *const c_void {
    if platform::resolve(platform).is_ok() { function_address(name) } else { std::ptr::null() }
}
