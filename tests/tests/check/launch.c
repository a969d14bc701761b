// launch FILE OPTIONS KERNEL:ARGUMENT,ARGUMENT... runs each kernel of a source or a SPIR-V module on 64 work-items, in
// groups of 16. An argument's name says what it gets. The program itself does nothing wrong.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ITEMS 64
#define GROUP 16
#define SIDE 8

static cl_context context;
static cl_command_queue queue;
static cl_mem objects[16];
static int object_count;
static void *shared;
static cl_int status;

static void require(cl_int code, const char *what) {
    if (code) fprintf(stderr, "%s: error %d\n", what, code), exit(2);
}

static cl_mem keep(cl_mem object) {
    require(status, "a memory object");
    return objects[object_count++] = object;
}

// It holds 0, 1, 2 and so on.
static cl_mem counting(cl_mem_flags flags, int length) {
    int values[ITEMS];
    for (int i = 0; i < length; i++) values[i] = i;
    return keep(clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, length * sizeof(int), values, &status));
}

static cl_mem image(cl_mem_flags flags, cl_mem_object_type type) {
    static int pixels[SIDE * SIDE * 2][4];
    cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    cl_image_desc shape = {type, SIDE, SIDE, 2, 2};
    return keep(clCreateImage(context, flags | CL_MEM_COPY_HOST_PTR, &format, &shape, pixels, &status));
}

static cl_int set(cl_kernel kernel, int index, const char *name) {
#define IS(text) !strcmp(name, text)
    if (IS("n") || IS("zero")) return clSetKernelArg(kernel, index, sizeof(int), &(int){IS("n") ? ITEMS : 0});
    if (IS("scratch") || IS("more_scratch")) return clSetKernelArg(kernel, index, GROUP * sizeof(int), NULL);
    if (IS("shared") || IS("shared_half")) {
        shared = clSVMAlloc(context, CL_MEM_READ_WRITE, ITEMS * sizeof(int), 0);
        require(clEnqueueSVMMemFill(queue, shared, "", 1, ITEMS * sizeof(int), 0, NULL, NULL), "the fill");
        return clSetKernelArgSVMPointer(kernel, index, (int *)shared + (IS("shared") ? 0 : ITEMS / 2));
    }
    cl_mem object = NULL;
    if (IS("out") || IS("other")) object = counting(CL_MEM_READ_WRITE, ITEMS);
    else if (IS("out_again")) object = objects[0];
    else if (IS("in")) object = counting(CL_MEM_READ_ONLY, ITEMS);
    else if (IS("sink")) object = counting(CL_MEM_WRITE_ONLY, ITEMS);
    else if (IS("table")) object = counting(CL_MEM_READ_ONLY, GROUP);
    else if (IS("fresh") || IS("half_written")) {
        object = keep(clCreateBuffer(context, CL_MEM_READ_WRITE, ITEMS * sizeof(int), NULL, &status));
        int half[ITEMS / 2] = {0};
        if (IS("half_written")) require(clEnqueueWriteBuffer(queue, object, CL_TRUE, 0, sizeof half, half, 0, NULL, NULL), name);
    } else if (IS("first_half")) {
        cl_buffer_region region = {0, ITEMS / 2 * sizeof(int)};
        object = keep(clCreateSubBuffer(counting(CL_MEM_READ_WRITE, ITEMS), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    } else if (IS("picture")) object = image(CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE2D);
    else if (IS("canvas")) object = image(CL_MEM_WRITE_ONLY, CL_MEM_OBJECT_IMAGE2D);
    else if (IS("volume")) object = image(CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE3D);
    else if (!IS("null")) return CL_INVALID_ARG_VALUE;
    return clSetKernelArg(kernel, index, sizeof object, &object);
}

static void launch(cl_program program, char *request) {
    char *name = strtok(request, ":"), *argument;
    cl_kernel kernel = clCreateKernel(program, name, &status);
    require(status, name);
    for (int index = 0; (argument = strtok(NULL, ",")); index++) require(set(kernel, index, argument), argument);
    require(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, &(size_t){GROUP}, 0, NULL, NULL), name);
    require(clFinish(queue), name);
    while (object_count) clReleaseMemObject(objects[--object_count]);
    if (shared) clSVMFree(context, shared), shared = NULL;
    clReleaseKernel(kernel);
}

int main(int count, char **words) {
    static char text[1 << 20];
    size_t size = fread(text, 1, sizeof text - 1, fopen(words[1], "rb"));
    cl_platform_id platform;
    cl_device_id device;
    require(clGetPlatformIDs(1, &platform, NULL), "the platform");
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "the device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = strstr(words[1], ".spv") ? clCreateProgramWithIL(context, text, size, NULL)
                                                  : clCreateProgramWithSource(context, 1, &(const char *){text}, &size, NULL);
    if (clBuildProgram(program, 1, &device, words[2], NULL, NULL)) {
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL);
        require(CL_BUILD_PROGRAM_FAILURE, text);
    }
    for (int index = 3; index < count; index++) launch(program, words[index]);
    clReleaseProgram(program), clReleaseCommandQueue(queue), clReleaseContext(context);
}
