// The start and the end of a small application, whose `main` a test writes.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef _WIN32
#include <windows.h>
#define CRASH() TerminateProcess(GetCurrentProcess(), STATUS_ACCESS_VIOLATION)
#else
#include <sys/wait.h>
#define CRASH() raise(SIGKILL)
#endif

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
// It has 64 integers.
static cl_mem buffer;

static const char *source = "kernel void fill(global int *out) { out[get_global_id(0)] = 1; }\n"
                            "kernel void look(global const int *in) {}\n";

static void use(const char *name, cl_mem argument) {
    if (kernel) clReleaseKernel(kernel);
    kernel = clCreateKernel(program, name, NULL);
    clSetKernelArg(kernel, 0, sizeof argument, &argument);
}

static void start(void) {
    cl_platform_id platform;
    clGetPlatformIDs(1, &platform, NULL);
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL)) clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 64 * sizeof(int), NULL, NULL);
    use("fill", buffer);
}

#define LAUNCH(items) (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){items}, NULL, 0, NULL, NULL), clFinish(queue))
#define MAP(buffer, flags, size) clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, size, 0, NULL, NULL, NULL)
#define UNMAP(buffer, start) clEnqueueUnmapMemObject(queue, buffer, start, 0, NULL, NULL)

static void end(void) {
    clReleaseMemObject(buffer), clReleaseKernel(kernel), clReleaseProgram(program);
    clReleaseCommandQueue(queue), clReleaseContext(context);
}
