// A driver that passes everything on to the library DRIVER, but for the faults that macros choose.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Text that goes before every source.
#ifndef PRELUDE
#define PRELUDE ""
#endif
// A statement that sees each `source`.
#ifndef ON_SOURCE
#define ON_SOURCE
#endif
// The bits to flip in all that is read.
#ifndef NOISE
#define NOISE 0
#endif
// Statements such as TEXT(CL_DEVICE_NAME, "name").
#ifndef ANSWERS
#define ANSWERS
#endif

static cl_icd_dispatch theirs, ours;
static cl_platform_id their_platform;
static struct { cl_icd_dispatch *table; } platform = {&ours};

static cl_int answer(const void *from, size_t size, void *to, size_t *used) {
    if (to) memcpy(to, from, size);
    if (used) *used = size;
    return CL_SUCCESS;
}

#define TEXT(code, text) if (name == code) return answer(text, strlen(text) + 1, to, used)
#define LACKS(code) if (name == code) return answer(&(cl_bool){CL_FALSE}, sizeof(cl_bool), to, used)

static cl_int platform_info(void *platform, cl_uint name, size_t room, void *to, size_t *used) {
    TEXT(CL_PLATFORM_EXTENSIONS, "cl_khr_icd");
    return theirs.clGetPlatformInfo(their_platform, name, room, to, used);
}

static cl_int devices(void *platform, cl_device_type type, cl_uint room, cl_device_id *to, cl_uint *used) {
    return theirs.clGetDeviceIDs(their_platform, type, room, to, used);
}

static cl_int device_info(cl_device_id device, cl_uint name, size_t room, void *to, size_t *used) {
    ANSWERS;
    return theirs.clGetDeviceInfo(device, name, room, to, used);
}

static cl_program program(cl_context context, cl_uint count, const char **texts, const size_t *sizes, cl_int *status) {
    char *source = strndup(texts[0], sizes[0]);
    ON_SOURCE;
    return theirs.clCreateProgramWithSource(context, 3, (const char *[]){PRELUDE, "\n", source}, NULL, status);
}

static cl_int spoil(cl_int status, char *bytes, size_t size) {
    while (size--) bytes[size] ^= NOISE;
    return status;
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *to) {
    return spoil(theirs.clEnqueueReadBuffer(queue, buffer, blocks, offset, size, to, 0, NULL, NULL), to, size);
}

static cl_int read_image(cl_command_queue queue, cl_mem image, cl_bool blocks, size_t *origin, size_t *region,
                         size_t row, size_t slice, void *to) {
    return spoil(theirs.clEnqueueReadImage(queue, image, blocks, origin, region, row, slice, to, 0, NULL, NULL), to, 1);
}

static cl_int platforms(cl_uint room, void **to, cl_uint *used) {
    void *(*find)(const char *) = dlsym(dlopen(DRIVER, RTLD_NOW), "clGetExtensionFunctionAddress");
    ((cl_int(*)(cl_uint, cl_platform_id *, cl_uint *))find("clIcdGetPlatformIDsKHR"))(1, &their_platform, NULL);
    ours = theirs = **(cl_icd_dispatch **)their_platform;
#define SET(slot, function) ours.slot = (void *)function
    SET(clGetPlatformInfo, platform_info), SET(clGetDeviceIDs, devices), SET(clGetDeviceInfo, device_info);
    SET(clCreateProgramWithSource, program), SET(clEnqueueReadBuffer, read_buffer), SET(clEnqueueReadImage, read_image);
    if (used) *used = 1;
    if (to) *to = &platform;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!strcmp(name, "clGetPlatformInfo")) return platform_info;
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : platforms;
}
