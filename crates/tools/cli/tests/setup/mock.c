// A driver with one platform and at most one device, which can compute only the doctor's kernel. Macros choose its faults.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef NAME
#define NAME "Mock"
#endif
#ifndef VERSION
#define VERSION "3.0"
#endif
#ifndef GPU_VENDOR
#define GPU_VENDOR 0
#endif
#ifndef HAS_PLATFORM
#define HAS_PLATFORM 1
#endif
#ifndef HAS_DEVICE
#define HAS_DEVICE 1
#endif
#ifndef BUILD_LOG
#define BUILD_LOG ""
#endif
#ifndef NOTES
#define NOTES ""
#endif
#ifndef ERROR
#define ERROR 0
#endif
#ifndef ON_LOAD
#define ON_LOAD
#endif

int dependency(void);
__attribute__((constructor)) static void loaded(void) { ON_LOAD; }

static cl_icd_dispatch table;
static struct { cl_icd_dispatch *table; } object = {&table};

static cl_int answer(const void *from, size_t size, void *to, size_t *used) {
    if (to) memcpy(to, from, size);
    if (used) *used = size;
    return CL_SUCCESS;
}

#define TEXT(code, text) if (name == code) return answer(text, sizeof text, to, used)
#define VALUE(code, type, value) if (name == code) return answer(&(type){value}, sizeof(type), to, used)

static cl_int platform_info(void *platform, cl_uint name, size_t room, void *to, size_t *used) {
    TEXT(CL_PLATFORM_NAME, NAME);
    TEXT(CL_PLATFORM_VERSION, "OpenCL " VERSION " mock");
    TEXT(CL_PLATFORM_EXTENSIONS, "cl_khr_icd");
    TEXT(CL_PLATFORM_ICD_SUFFIX_KHR, "MOCK");
    return answer("", 1, to, used);
}

static cl_int device_info(void *device, cl_uint name, size_t room, void *to, size_t *used) {
    TEXT(CL_DEVICE_NAME, NAME " device");
    TEXT(CL_DEVICE_VERSION, "OpenCL " VERSION " mock");
    VALUE(CL_DEVICE_TYPE, cl_device_type, GPU_VENDOR ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
    VALUE(CL_DEVICE_VENDOR_ID, cl_uint, GPU_VENDOR);
    VALUE(CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint, 1);
    return CL_INVALID_VALUE;
}

static cl_int list(int count, void **to, cl_uint *used, cl_int none) {
    if (used) *used = count;
    if (to && count) *to = &object;
    return count ? CL_SUCCESS : none;
}

static cl_int platforms(cl_uint room, void **to, cl_uint *used) {
    return list(!!(HAS_PLATFORM), to, used, CL_PLATFORM_NOT_FOUND_KHR);
}

static cl_int devices(void *platform, cl_device_type type, cl_uint room, void **to, cl_uint *used) {
    return list((HAS_DEVICE) && type & (GPU_VENDOR ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU), to, used, CL_DEVICE_NOT_FOUND);
}

static void *create(cl_int *status) { return *status = CL_SUCCESS, &object; }
static void *create3(void *a, void *b, cl_int *status) { return create(status); }
static void *create4(void *a, void *b, void *c, cl_int *status) { return create(status); }
static void *create5(void *a, void *b, void *c, void *d, cl_int *status) { return create(status); }
static void *create6(void *a, void *b, void *c, void *d, void *e, cl_int *status) { return create(status); }
static cl_int succeed(void) { return CL_SUCCESS; }
static cl_int build(void) { return *BUILD_LOG ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS; }
static const char *notes(void) { return NOTES; }

static cl_int build_info(void *program, void *device, cl_uint name, size_t room, void *to, size_t *used) {
    return answer(BUILD_LOG, sizeof BUILD_LOG, to, used);
}

static cl_int read_buffer(void *queue, void *buffer, cl_bool blocks, size_t offset, size_t size, cl_uint *to) {
    for (cl_uint i = 0; i < size / 4; i++) to[i] = i * i + 1 + ERROR;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
#define SET(slot, function) table.slot = (void *)function
    SET(clGetPlatformInfo, platform_info), SET(clGetDeviceIDs, devices), SET(clGetDeviceInfo, device_info);
    SET(clCreateContext, create6), SET(clCreateCommandQueue, create4), SET(clCreateBuffer, create5);
    SET(clCreateProgramWithSource, create5), SET(clCreateKernel, create3), SET(clEnqueueReadBuffer, read_buffer);
    SET(clBuildProgram, build), SET(clGetProgramBuildInfo, build_info), SET(clGetKernelWorkGroupInfo, build_info);
    SET(clReleaseContext, succeed), SET(clReleaseCommandQueue, succeed), SET(clReleaseMemObject, succeed);
    SET(clReleaseProgram, succeed), SET(clReleaseKernel, succeed), SET(clSetKernelArg, succeed), SET(clFinish, succeed);
    SET(clEnqueueNDRangeKernel, succeed), SET(clEnqueueWriteBuffer, succeed), SET(clEnqueueCopyBuffer, succeed);
    // What lies past the end of an older driver's table.
    SET(clSetContextDestructorCallback, abort);
    if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return platforms;
    if (!strcmp(name, "clGetPlatformInfo")) return platform_info;
    return strcmp(name, "clGetPlatformNotesWEFT") ? NULL : notes;
}
