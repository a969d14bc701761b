// Every exported function, under its symbol version. build.rs and dispatch.rs each include this with their own macro.
//
// A call goes to the driver that owns its first argument, unless it is marked `= own`: those are in routing.rs.
// Arguments only pass through, so their types say no more than the calling convention needs.

functions! {
    (1, 0) {
        clGetPlatformIDs(num_entries: u32, platforms: Ptr, num_platforms: Ptr) -> i32 = own;
        clGetPlatformInfo(platform: Platform, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clGetDeviceIDs(platform: Platform, device_type: u64, num_entries: u32, devices: Ptr, num_devices: Ptr) -> i32;
        clGetDeviceInfo(device: Device, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clCreateContext(properties: Ptr, num_devices: u32, devices: Ptr, notify: Ptr, data: Ptr,
            status: Status) -> Ptr = own;
        clCreateContextFromType(properties: Ptr, device_type: u64, notify: Ptr, data: Ptr, status: Status) -> Ptr = own;
        clRetainContext(context: Context) -> i32;
        clReleaseContext(context: Context) -> i32;
        clGetContextInfo(context: Context, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clCreateCommandQueue(context: Context, device: Ptr, properties: u64, status: Status) -> Ptr;
        clRetainCommandQueue(queue: Queue) -> i32;
        clReleaseCommandQueue(queue: Queue) -> i32;
        clGetCommandQueueInfo(queue: Queue, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clSetCommandQueueProperty(queue: Queue, properties: u64, enable: u32, old_properties: Ptr) -> i32;
        clCreateBuffer(context: Context, flags: u64, size: usize, host_ptr: Ptr, status: Status) -> Ptr;
        clCreateImage2D(context: Context, flags: u64, image_format: Ptr, image_width: usize, image_height: usize,
            image_row_pitch: usize, host_ptr: Ptr, status: Status) -> Ptr;
        clCreateImage3D(context: Context, flags: u64, image_format: Ptr, image_width: usize, image_height: usize,
            image_depth: usize, image_row_pitch: usize, image_slice_pitch: usize, host_ptr: Ptr, status: Status) -> Ptr;
        clRetainMemObject(memobj: Memory) -> i32;
        clReleaseMemObject(memobj: Memory) -> i32;
        clGetSupportedImageFormats(context: Context, flags: u64, image_type: u32, num_entries: u32, image_formats: Ptr,
            num_image_formats: Ptr) -> i32;
        clGetMemObjectInfo(memobj: Memory, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clGetImageInfo(image: Memory, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clCreateSampler(context: Context, normalized_coords: u32, addressing_mode: u32, filter_mode: u32,
            status: Status) -> Ptr;
        clRetainSampler(sampler: Sampler) -> i32;
        clReleaseSampler(sampler: Sampler) -> i32;
        clGetSamplerInfo(sampler: Sampler, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clCreateProgramWithSource(context: Context, count: u32, strings: Ptr, lengths: Ptr, status: Status) -> Ptr;
        clCreateProgramWithBinary(context: Context, num_devices: u32, device_list: Ptr, lengths: Ptr, binaries: Ptr,
            binary_status: Ptr, status: Status) -> Ptr;
        clRetainProgram(program: Program) -> i32;
        clReleaseProgram(program: Program) -> i32;
        clBuildProgram(program: Program, num_devices: u32, device_list: Ptr, options: Ptr, notify: Ptr,
            data: Ptr) -> i32;
        clUnloadCompiler() -> i32 = own;
        clGetProgramInfo(program: Program, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clGetProgramBuildInfo(program: Program, device: Ptr, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clCreateKernel(program: Program, kernel_name: Ptr, status: Status) -> Ptr;
        clCreateKernelsInProgram(program: Program, num_kernels: u32, kernels: Ptr, num_kernels_ret: Ptr) -> i32;
        clRetainKernel(kernel: Kernel) -> i32;
        clReleaseKernel(kernel: Kernel) -> i32;
        clSetKernelArg(kernel: Kernel, arg_index: u32, arg_size: usize, arg_value: Ptr) -> i32;
        clGetKernelInfo(kernel: Kernel, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clGetKernelWorkGroupInfo(kernel: Kernel, device: Ptr, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clWaitForEvents(num_events: u32, event_list: Ptr) -> i32 = own;
        clGetEventInfo(event: Event, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clRetainEvent(event: Event) -> i32;
        clReleaseEvent(event: Event) -> i32;
        clGetEventProfilingInfo(event: Event, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clFlush(queue: Queue) -> i32;
        clFinish(queue: Queue) -> i32;
        clEnqueueReadBuffer(queue: Queue, buffer: Ptr, blocking_read: u32, offset: usize, size: usize, ptr: Ptr,
            waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueWriteBuffer(queue: Queue, buffer: Ptr, blocking_write: u32, offset: usize, size: usize, ptr: Ptr,
            waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueCopyBuffer(queue: Queue, src_buffer: Ptr, dst_buffer: Ptr, src_offset: usize, dst_offset: usize,
            size: usize, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueReadImage(queue: Queue, image: Ptr, blocking_read: u32, origin: Ptr, region: Ptr, row_pitch: usize,
            slice_pitch: usize, ptr: Ptr, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueWriteImage(queue: Queue, image: Ptr, blocking_write: u32, origin: Ptr, region: Ptr,
            input_row_pitch: usize, input_slice_pitch: usize, ptr: Ptr, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueCopyImage(queue: Queue, src_image: Ptr, dst_image: Ptr, src_origin: Ptr, dst_origin: Ptr, region: Ptr,
            waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueCopyImageToBuffer(queue: Queue, src_image: Ptr, dst_buffer: Ptr, src_origin: Ptr, region: Ptr,
            dst_offset: usize, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueCopyBufferToImage(queue: Queue, src_buffer: Ptr, dst_image: Ptr, src_offset: usize, dst_origin: Ptr,
            region: Ptr, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueMapBuffer(queue: Queue, buffer: Ptr, blocking_map: u32, map_flags: u64, offset: usize, size: usize,
            waits: u32, wait_list: Ptr, event: Ptr, status: Status) -> Ptr;
        clEnqueueMapImage(queue: Queue, image: Ptr, blocking_map: u32, map_flags: u64, origin: Ptr, region: Ptr,
            image_row_pitch: Ptr, image_slice_pitch: Ptr, waits: u32, wait_list: Ptr, event: Ptr,
            status: Status) -> Ptr;
        clEnqueueUnmapMemObject(queue: Queue, memobj: Ptr, mapped_ptr: Ptr, waits: u32, wait_list: Ptr,
            event: Ptr) -> i32;
        clEnqueueNDRangeKernel(queue: Queue, kernel: Ptr, work_dim: u32, global_work_offset: Ptr, global_work_size: Ptr,
            local_work_size: Ptr, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueTask(queue: Queue, kernel: Ptr, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueNativeKernel(queue: Queue, user_func: Ptr, args: Ptr, cb_args: usize, num_mem_objects: u32,
            mem_list: Ptr, args_mem_loc: Ptr, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueMarker(queue: Queue, event: Ptr) -> i32;
        clEnqueueWaitForEvents(queue: Queue, num_events: u32, event_list: Ptr) -> i32;
        clEnqueueBarrier(queue: Queue) -> i32;
        clGetExtensionFunctionAddress(func_name: Ptr) -> Ptr = own;
        clCreateFromGLBuffer(context: Context, flags: u64, bufobj: u32, status: Status) -> Ptr;
        clCreateFromGLTexture2D(context: Context, flags: u64, target: u32, miplevel: i32, texture: u32,
            status: Status) -> Ptr;
        clCreateFromGLTexture3D(context: Context, flags: u64, target: u32, miplevel: i32, texture: u32,
            status: Status) -> Ptr;
        clCreateFromGLRenderbuffer(context: Context, flags: u64, renderbuffer: u32, status: Status) -> Ptr;
        clGetGLObjectInfo(memobj: Memory, gl_object_type: Ptr, gl_object_name: Ptr) -> i32;
        clGetGLTextureInfo(memobj: Memory, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clEnqueueAcquireGLObjects(queue: Queue, num_objects: u32, mem_objects: Ptr, waits: u32, wait_list: Ptr,
            event: Ptr) -> i32;
        clEnqueueReleaseGLObjects(queue: Queue, num_objects: u32, mem_objects: Ptr, waits: u32, wait_list: Ptr,
            event: Ptr) -> i32;
        clGetGLContextInfoKHR(properties: Ptr, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32 = own;
        clCreateFromEGLImageKHR(context: Context, egldisplay: Ptr, eglimage: Ptr, flags: u64, properties: Ptr,
            status: Status) -> Ptr;
        clEnqueueAcquireEGLObjectsKHR(queue: Queue, num_objects: u32, mem_objects: Ptr, waits: u32, wait_list: Ptr,
            event: Ptr) -> i32;
        clEnqueueReleaseEGLObjectsKHR(queue: Queue, num_objects: u32, mem_objects: Ptr, waits: u32, wait_list: Ptr,
            event: Ptr) -> i32;
        clCreateEventFromEGLSyncKHR(context: Context, sync: Ptr, display: Ptr, status: Status) -> Ptr;
    }
    (1, 1) {
        clSetEventCallback(event: Event, command_exec_callback_type: i32, notify: Ptr, data: Ptr) -> i32;
        clCreateSubBuffer(buffer: Memory, flags: u64, buffer_create_type: u32, buffer_create_info: Ptr,
            status: Status) -> Ptr;
        clSetMemObjectDestructorCallback(memobj: Memory, notify: Ptr, data: Ptr) -> i32;
        clCreateUserEvent(context: Context, status: Status) -> Ptr;
        clSetUserEventStatus(event: Event, execution_status: i32) -> i32;
        clEnqueueReadBufferRect(queue: Queue, buffer: Ptr, blocking_read: u32, buffer_origin: Ptr, host_origin: Ptr,
            region: Ptr, buffer_row_pitch: usize, buffer_slice_pitch: usize, host_row_pitch: usize,
            host_slice_pitch: usize, ptr: Ptr, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueWriteBufferRect(queue: Queue, buffer: Ptr, blocking_write: u32, buffer_origin: Ptr, host_origin: Ptr,
            region: Ptr, buffer_row_pitch: usize, buffer_slice_pitch: usize, host_row_pitch: usize,
            host_slice_pitch: usize, ptr: Ptr, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueCopyBufferRect(queue: Queue, src_buffer: Ptr, dst_buffer: Ptr, src_origin: Ptr, dst_origin: Ptr,
            region: Ptr, src_row_pitch: usize, src_slice_pitch: usize, dst_row_pitch: usize, dst_slice_pitch: usize,
            waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clCreateSubDevicesEXT(in_device: Device, properties: Ptr, num_entries: u32, out_devices: Ptr,
            num_devices: Ptr) -> i32;
        clRetainDeviceEXT(device: Device) -> i32;
        clReleaseDeviceEXT(device: Device) -> i32;
        clCreateEventFromGLsyncKHR(context: Context, sync: Ptr, status: Status) -> Ptr;
    }
    (1, 2) {
        clCreateSubDevices(in_device: Device, properties: Ptr, num_devices: u32, out_devices: Ptr,
            num_devices_ret: Ptr) -> i32;
        clRetainDevice(device: Device) -> i32;
        clReleaseDevice(device: Device) -> i32;
        clCreateImage(context: Context, flags: u64, image_format: Ptr, image_desc: Ptr, host_ptr: Ptr,
            status: Status) -> Ptr;
        clCreateProgramWithBuiltInKernels(context: Context, num_devices: u32, device_list: Ptr, kernel_names: Ptr,
            status: Status) -> Ptr;
        clCompileProgram(program: Program, num_devices: u32, device_list: Ptr, options: Ptr, num_input_headers: u32,
            input_headers: Ptr, header_include_names: Ptr, notify: Ptr, data: Ptr) -> i32;
        clLinkProgram(context: Context, num_devices: u32, device_list: Ptr, options: Ptr, num_input_programs: u32,
            input_programs: Ptr, notify: Ptr, data: Ptr, status: Status) -> Ptr;
        clUnloadPlatformCompiler(platform: Platform) -> i32;
        clGetKernelArgInfo(kernel: Kernel, arg_index: u32, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clEnqueueFillBuffer(queue: Queue, buffer: Ptr, pattern: Ptr, pattern_size: usize, offset: usize, size: usize,
            waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueFillImage(queue: Queue, image: Ptr, fill_color: Ptr, origin: Ptr, region: Ptr, waits: u32,
            wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueMigrateMemObjects(queue: Queue, num_mem_objects: u32, mem_objects: Ptr, flags: u64, waits: u32,
            wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueMarkerWithWaitList(queue: Queue, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueBarrierWithWaitList(queue: Queue, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clGetExtensionFunctionAddressForPlatform(platform: Ptr, func_name: Ptr) -> Ptr = own;
        clCreateFromGLTexture(context: Context, flags: u64, target: u32, miplevel: i32, texture: u32,
            status: Status) -> Ptr;
    }
    (2, 0) {
        clCreateCommandQueueWithProperties(context: Context, device: Ptr, properties: Ptr, status: Status) -> Ptr;
        clCreatePipe(context: Context, flags: u64, pipe_packet_size: u32, pipe_max_packets: u32, properties: Ptr,
            status: Status) -> Ptr;
        clGetPipeInfo(pipe: Memory, name: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clSVMAlloc(context: Context, flags: u64, size: usize, alignment: u32) -> Ptr;
        clSVMFree(context: Context, svm_pointer: Ptr) -> ();
        clEnqueueSVMFree(queue: Queue, num_svm_pointers: u32, svm_pointers: Ptr, pfn_free_func: Ptr, data: Ptr,
            waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueSVMMemcpy(queue: Queue, blocking_copy: u32, dst_ptr: Ptr, src_ptr: Ptr, size: usize, waits: u32,
            wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueSVMMemFill(queue: Queue, svm_ptr: Ptr, pattern: Ptr, pattern_size: usize, size: usize, waits: u32,
            wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueSVMMap(queue: Queue, blocking_map: u32, flags: u64, svm_ptr: Ptr, size: usize, waits: u32,
            wait_list: Ptr, event: Ptr) -> i32;
        clEnqueueSVMUnmap(queue: Queue, svm_ptr: Ptr, waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clCreateSamplerWithProperties(context: Context, sampler_properties: Ptr, status: Status) -> Ptr;
        clSetKernelArgSVMPointer(kernel: Kernel, arg_index: u32, arg_value: Ptr) -> i32;
        clSetKernelExecInfo(kernel: Kernel, name: u32, size: usize, value: Ptr) -> i32;
        clGetKernelSubGroupInfoKHR(in_kernel: Kernel, in_device: Ptr, name: u32, input_value_size: usize,
            input_value: Ptr, size: usize, value: Ptr, size_ret: Ptr) -> i32;
    }
    (2, 1) {
        clCloneKernel(source_kernel: Kernel, status: Status) -> Ptr;
        clCreateProgramWithIL(context: Context, il: Ptr, length: usize, status: Status) -> Ptr;
        clEnqueueSVMMigrateMem(queue: Queue, num_svm_pointers: u32, svm_pointers: Ptr, sizes: Ptr, flags: u64,
            waits: u32, wait_list: Ptr, event: Ptr) -> i32;
        clGetDeviceAndHostTimer(device: Device, device_timestamp: Ptr, host_timestamp: Ptr) -> i32;
        clGetHostTimer(device: Device, host_timestamp: Ptr) -> i32;
        clGetKernelSubGroupInfo(kernel: Kernel, device: Ptr, name: u32, input_value_size: usize, input_value: Ptr,
            size: usize, value: Ptr, size_ret: Ptr) -> i32;
        clSetDefaultDeviceCommandQueue(context: Context, device: Ptr, queue: Ptr) -> i32;
    }
    (2, 2) {
        clSetProgramReleaseCallback(program: Program, notify: Ptr, data: Ptr) -> i32;
        clSetProgramSpecializationConstant(program: Program, spec_id: u32, spec_size: usize, spec_value: Ptr) -> i32;
    }
    (3, 0) {
        clCreateBufferWithProperties(context: Context, properties: Ptr, flags: u64, size: usize, host_ptr: Ptr,
            status: Status) -> Ptr;
        clCreateImageWithProperties(context: Context, properties: Ptr, flags: u64, image_format: Ptr, image_desc: Ptr,
            host_ptr: Ptr, status: Status) -> Ptr;
        clSetContextDestructorCallback(context: Context, notify: Ptr, data: Ptr) -> i32;
    }
    (3, 1) {
        clGetKernelSuggestedLocalWorkSize(queue: Queue, kernel: Ptr, work_dim: u32, global_work_offset: Ptr,
            global_work_size: Ptr, suggested_local_work_size: Ptr) -> i32;
    }
}
