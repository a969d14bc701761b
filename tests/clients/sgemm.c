// Times CLBlast's SGEMM at 1024 with its default tuning, on the first device that the loader lists.
//
//     cc -O2 tests/clients/sgemm.c -o target/sgemm -lclblast -lOpenCL && OCL_ICD_VENDORS=DRIVER target/sgemm

#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SIZE = 1024, SECONDS = 3 };

static float a[SIZE][SIZE], b[SIZE][SIZE], c[SIZE][SIZE];

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "sgemm: %s\n", what);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    require(!clGetPlatformIDs(1, &platform, NULL), "no platform");
    require(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "no device");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);

    // Small whole numbers, so that every sum is exact in any order.
    for (int i = 0; i < SIZE; i++) {
        for (int j = 0; j < SIZE; j++) a[i][j] = rand() % 17 - 8, b[i][j] = rand() % 17 - 8;
    }
    cl_mem on_a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, a, NULL);
    cl_mem on_b = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof b, b, NULL);
    cl_mem on_c = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof c, c, NULL);

    double first = 0, best = 1e9, end = 1e18;
    while (now() < end) {
        double start = now();
        CLBlastStatusCode status = CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo,
                                                SIZE, SIZE, SIZE, 1, on_a, 0, SIZE, on_b, 0, SIZE,
                                                0, on_c, 0, SIZE, &queue, NULL);
        require(status == CLBlastSuccess && !clFinish(queue), "the call failed");
        double taken = now() - start;
        if (first == 0) first = taken, end = now() + SECONDS;
        if (taken < best) best = taken;
    }

    require(!clEnqueueReadBuffer(queue, on_c, CL_TRUE, 0, sizeof c, c, 0, NULL, NULL), "the read failed");
    for (int i = 0; i < SIZE; i++) {
        for (int j = i % 31; j < SIZE; j += 31) {
            float sum = 0;
            for (int k = 0; k < SIZE; k++) sum += a[i][k] * b[k][j];
            require(c[i][j] == sum, "a result is wrong");
        }
    }
    printf("%.1f GFLOP/s at best; the first call took %.2f s\n", 2e-9 * SIZE * SIZE * SIZE / best, first);
}
