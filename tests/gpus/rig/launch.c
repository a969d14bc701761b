// launch GROUP OPTIONS FILE...
// Launches one group of every kernel in some sources (.cl) or binaries, so that the GPU's driver compiles it. The arguments
// mean nothing: it is for a GPU that runs nothing. A group has GROUP work-items, or as many as the kernel allows.
// Lines that start with @ go to stderr, around what the driver prints there.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
// A buffer, a sampler, an image of each type, and two of depths.
enum { KINDS = 10 };
static void *objects[KINDS];
// Tuned code gains from separate buffers.
enum { BUFFERS = 32 };
static cl_mem buffers[BUFFERS];

static void CL_CALLBACK keep_reason(const char *text, const void *data, size_t size, void *reason) {
    snprintf(reason, 1024, "%s", text);
}
static char reason[1024];

static void make_objects(void) {
    for (int at = 0; at < BUFFERS; at++) buffers[at] = clCreateBuffer(context, 0, 4096, NULL, NULL);
    objects[0] = clCreateBuffer(context, 0, 4096, NULL, NULL);
    objects[1] = clCreateSamplerWithProperties(context, NULL, NULL);
    cl_image_format format = {CL_RGBA, CL_FLOAT}, depths = {CL_DEPTH, CL_FLOAT};
    for (cl_mem_object_type type = CL_MEM_OBJECT_IMAGE2D; type <= CL_MEM_OBJECT_IMAGE1D_BUFFER; type++) {
        cl_image_desc shape = {.image_type = type, .image_width = 2, .image_height = 2, .image_depth = 2, .image_array_size = 2};
        shape.buffer = type == CL_MEM_OBJECT_IMAGE1D_BUFFER ? objects[0] : NULL;
        objects[2 + type - CL_MEM_OBJECT_IMAGE2D] = clCreateImage(context, 0, &format, &shape, NULL, NULL);
        if (type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY)
            objects[8 + (type == CL_MEM_OBJECT_IMAGE2D_ARRAY)] = clCreateImage(context, 0, &depths, &shape, NULL, NULL);
    }
}

// A binary need not say what an argument is, so each kind is tried.
static void set_argument(cl_kernel kernel, cl_uint index) {
    static const char zeros[4096];
    objects[0] = buffers[index % BUFFERS];
    for (int kind = 0; kind < KINDS; kind++)
        if (clSetKernelArg(kernel, index, sizeof objects[kind], &objects[kind]) == CL_SUCCESS) return;
    if (clSetKernelArg(kernel, index, 256, NULL) == CL_SUCCESS) return;
    for (size_t size = 1; size <= sizeof zeros; size++)
        if (clSetKernelArg(kernel, index, size, zeros) == CL_SUCCESS) return;
}

static void launch(cl_kernel kernel, size_t wanted) {
    char name[1024];
    cl_uint count;
    clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    for (cl_uint index = 0; index < count; index++) set_argument(kernel, index);

    size_t limit = 0, group[3];
    cl_int code = clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof group, group, NULL);
    if (group[0] == 0) memcpy(group, (size_t[]){wanted < limit ? wanted : limit, 1, 1}, sizeof group);
    fprintf(stderr, "@kernel %s %zu\n", name, limit);
    if (code == CL_SUCCESS) code = clEnqueueNDRangeKernel(queue, kernel, 3, NULL, group, group, 0, NULL, NULL);
    if (code == CL_SUCCESS) code = clFinish(queue);
    fprintf(stderr, "\n@end %s\n", code == CL_SUCCESS ? "" : reason);
}

static cl_program load(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END)) err(1, "%s", path);
    size_t size = ftell(file);
    rewind(file);
    char *bytes = malloc(size);
    if (fread(bytes, 1, size, file) != size) err(1, "%s", path);
    fclose(file);
    cl_program program = strcmp(strrchr(path, '.'), ".cl") == 0
        ? clCreateProgramWithSource(context, 1, (const char **)&bytes, &size, NULL)
        : clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char **)&bytes, NULL, NULL);
    free(bytes);
    return program;
}

static void launch_all(const char *path, const char *options, size_t wanted) {
    fprintf(stderr, "@program %s\n", path);
    cl_program program = load(path);
    static cl_kernel kernels[4096];
    cl_uint count = 0;
    if (!program || clBuildProgram(program, 0, NULL, options, NULL, NULL) || clCreateKernelsInProgram(program, 4096, kernels, &count)) {
        static char log[1 << 20];
        log[0] = 0;
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        const char *error = strstr(log, "error");
        fprintf(stderr, "@refused %s\n", error ? error : reason);
    }
    for (cl_uint at = 0; at < count; at++) {
        launch(kernels[at], wanted);
        clReleaseKernel(kernels[at]);
    }
    clReleaseProgram(program);
}

int main(int count, char **words) {
    cl_platform_id platform;
    if (count < 3) errx(2, "usage: launch GROUP OPTIONS FILE...");
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL)) errx(1, "no GPU");
    context = clCreateContext(NULL, 1, &device, keep_reason, reason, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    if (!queue) errx(1, "%s", reason);
    make_objects();
    for (int at = 3; at < count; at++) launch_all(words[at], words[2], atoi(words[1]));
}
