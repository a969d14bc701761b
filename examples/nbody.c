// An ordinary OpenCL host program: the gravity between every pair of some bodies, checked against plain C.
//
//     cc -O2 nbody.c -lOpenCL -lm -o nbody && weft run -- ./nbody
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef BODIES
#define BODIES 8192
#endif
#define LAUNCHES 25

static const char *source =
    "kernel void pull(global const float4 *bodies, global float4 *pulls, int count) {\n"
    "    float3 here = bodies[get_global_id(0)].xyz, sum = 0;\n"
    "    for (int i = 0; i < count; i++) {\n"
    "        float3 apart = bodies[i].xyz - here;\n"
    "        float nearness = rsqrt(dot(apart, apart) + 0.01f);\n"
    "        sum += apart * (bodies[i].w * nearness * nearness * nearness);\n"
    "    }\n"
    "    pulls[get_global_id(0)] = (float4)(sum, 0);\n"
    "}\n";

// A position and a mass, and the pull on each.
static float bodies[BODIES][4], pulls[BODIES][4], expected[BODIES][3];

static void check(cl_int code, const char *call) {
    if (code == CL_SUCCESS) return;
    fprintf(stderr, "%s failed with %d\n", call, code);
    exit(1);
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void pull_in_c(int body) {
    float sum[3] = {0};
    for (int i = 0; i < BODIES; i++) {
        float x = bodies[i][0] - bodies[body][0], y = bodies[i][1] - bodies[body][1], z = bodies[i][2] - bodies[body][2];
        float nearness = 1 / sqrtf(x * x + y * y + z * z + 0.01f);
        float scale = bodies[i][3] * nearness * nearness * nearness;
        sum[0] += x * scale, sum[1] += y * scale, sum[2] += z * scale;
    }
    for (int axis = 0; axis < 3; axis++) expected[body][axis] = sum[axis];
}

static cl_device_id first_device(void) {
    cl_platform_id platform;
    cl_device_id device;
    char platform_name[256], name[256];
    cl_uint units;
    check(clGetPlatformIDs(1, &platform, NULL), "clGetPlatformIDs");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "clGetDeviceIDs");
    check(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL), "clGetPlatformInfo");
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL), "clGetDeviceInfo");
    check(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL), "clGetDeviceInfo");
    printf("Device        %s: %s, %u compute units\n", platform_name, name, units);
    return device;
}

static cl_kernel build_kernel(cl_context context, cl_device_id device) {
    cl_int code;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
    check(code, "clCreateProgramWithSource");
    code = clBuildProgram(program, 1, &device, "", NULL, NULL);
    if (code != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fputs(log, stderr);
    }
    check(code, "clBuildProgram");
    cl_kernel kernel = clCreateKernel(program, "pull", &code);
    check(code, "clCreateKernel");
    clReleaseProgram(program);
    return kernel;
}

static double launch(cl_command_queue queue, cl_kernel kernel) {
    size_t items = BODIES;
    double start = milliseconds();
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL), "clEnqueueNDRangeKernel");
    check(clFinish(queue), "clFinish");
    return milliseconds() - start;
}

int main(void) {
    for (int body = 0; body < BODIES; body++)
        for (int i = 0; i < 4; i++) bodies[body][i] = (float)rand() / (float)RAND_MAX / (i == 3 ? BODIES : 1);

    cl_int code, count = BODIES;
    cl_device_id device = first_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code, "clCreateContext");
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &code);
    check(code, "clCreateCommandQueueWithProperties");
    cl_mem input = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof bodies, bodies, &code);
    check(code, "clCreateBuffer");
    cl_mem output = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof pulls, NULL, &code);
    check(code, "clCreateBuffer");

    double start = milliseconds();
    cl_kernel kernel = build_kernel(context, device);
    check(clSetKernelArg(kernel, 0, sizeof input, &input), "clSetKernelArg");
    check(clSetKernelArg(kernel, 1, sizeof output, &output), "clSetKernelArg");
    check(clSetKernelArg(kernel, 2, sizeof count, &count), "clSetKernelArg");
    double best = launch(queue, kernel);
    printf("First result  %.1f ms, with the build\n", milliseconds() - start);
    for (int i = 1; i < LAUNCHES; i++) best = fmin(best, launch(queue, kernel));
    printf("One launch    %.1f ms for %d bodies, the best of %d\n", best, BODIES, LAUNCHES);
    check(clEnqueueReadBuffer(queue, output, CL_TRUE, 0, sizeof pulls, pulls, 0, NULL, NULL), "clEnqueueReadBuffer");

    start = milliseconds();
    for (int body = 0; body < BODIES; body++) pull_in_c(body);
    printf("Plain C       %.1f ms on one core\n", milliseconds() - start);

    int wrong = 0;
    for (int body = 0; body < BODIES; body++)
        for (int axis = 0; axis < 3; axis++) wrong += !(fabsf(pulls[body][axis] - expected[body][axis]) < 1e-4f);
    if (wrong) printf("Result        WRONG in %d of %d values\n", wrong, 3 * BODIES);
    else printf("Result        right in all %d values\n", 3 * BODIES);

    clReleaseKernel(kernel);
    clReleaseMemObject(input);
    clReleaseMemObject(output);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return wrong != 0;
}
