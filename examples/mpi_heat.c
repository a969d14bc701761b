// Heat spreading through a plate, split by rows over MPI ranks. Each rank steps its strip with OpenCL and trades its
// edge rows with its neighbours. Rank 0 checks the whole plate against plain C.
//
//     mpicc -O2 mpi_heat.c -lOpenCL -lm -o mpi_heat && mpirun -n 4 weft run -- ./mpi_heat
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 512, STRIP = 128, STEPS = 100 };
typedef float Row[WIDTH];

static const char *source =
    "kernel void relax(global const float *old, global float *new, int width) {\n"
    "    int at = get_global_id(1) * width + get_global_id(0);\n"
    "    new[at] = 0.25f * (old[at - 1] + old[at + 1] + old[at - width] + old[at + width]);\n"
    "}\n";

#define CHECK(call) check(call, __LINE__)
static void check(cl_int code, int line) {
    if (code == CL_SUCCESS) return;
    fprintf(stderr, "line %d: OpenCL error %d\n", line, code);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// Rows of the plate as it starts, from row `first` on. Its rim keeps these values.
static Row *starting_rows(int first, int count) {
    Row *rows = malloc(count * sizeof(Row));
    for (int y = 0; y < count; y++)
        for (int x = 0; x < WIDTH; x++) rows[y][x] = (x * 7 + (first + y) * 13) % 101;
    return rows;
}

// The ranks on one machine take its devices of the first kind in turn.
static cl_device_id choose_device(void) {
    MPI_Comm machine;
    int local_rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    cl_platform_id platform;
    cl_device_id devices[16];
    cl_uint count;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 16, devices, &count) != CL_SUCCESS)
        CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 16, devices, &count));
    return devices[local_rank % (count < 16 ? count : 16)];
}

// Sends row `sent` of the strip to one neighbour, and puts the other neighbour's row at `received`.
static void shift_row(cl_command_queue queue, cl_mem strip, int sent, int to, int received, int from) {
    Row out, in;
    CHECK(clEnqueueReadBuffer(queue, strip, CL_TRUE, sent * sizeof out, sizeof out, out, 0, NULL, NULL));
    MPI_Sendrecv(out, WIDTH, MPI_FLOAT, to, 0, in, WIDTH, MPI_FLOAT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (from != MPI_PROC_NULL)
        CHECK(clEnqueueWriteBuffer(queue, strip, CL_TRUE, received * sizeof in, sizeof in, in, 0, NULL, NULL));
}

// Steps one rank's strip, which has a row of its neighbours' above and below, and leaves the result in `rows`.
static void step_strip(Row *rows, int rank, int ranks) {
    cl_int code;
    cl_uint units;
    cl_device_id device = choose_device();
    CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL));
    printf("rank %d: compute units: %u\n", rank, units);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    CHECK(code);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &code);
    CHECK(code);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &code);
    CHECK(code);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "relax", &code);
    CHECK(code);
    size_t size = (STRIP + 2) * sizeof(Row);
    cl_mem strips[2];
    for (int i = 0; i < 2; i++) {
        strips[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, rows, &code);
        CHECK(code);
    }

    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    size_t offset[2] = {1, 1}, inside[2] = {WIDTH - 2, STRIP};
    CHECK(clSetKernelArg(kernel, 2, sizeof(int), &(int){WIDTH}));
    for (int step = 0; step < STEPS; step++) {
        cl_mem old = strips[step % 2], new = strips[1 - step % 2];
        CHECK(clSetKernelArg(kernel, 0, sizeof old, &old));
        CHECK(clSetKernelArg(kernel, 1, sizeof new, &new));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 2, offset, inside, NULL, 0, NULL, NULL));
        shift_row(queue, new, 1, above, STRIP + 1, below);
        shift_row(queue, new, STRIP, below, 0, above);
    }
    CHECK(clEnqueueReadBuffer(queue, strips[STEPS % 2], CL_TRUE, 0, size, rows, 0, NULL, NULL));

    for (int i = 0; i < 2; i++) clReleaseMemObject(strips[i]);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

// The cells of `result`, which lacks the rim's two rows, that differ from the plate as plain C steps it.
static int count_wrong(Row *result, int height) {
    Row *old = starting_rows(0, height + 2), *new = starting_rows(0, height + 2);
    for (int step = 0; step < STEPS; step++) {
        for (int y = 1; y <= height; y++)
            for (int x = 1; x < WIDTH - 1; x++)
                new[y][x] = 0.25f * (old[y][x - 1] + old[y][x + 1] + old[y - 1][x] + old[y + 1][x]);
        Row *swap = old;
        old = new, new = swap;
    }
    int wrong = 0;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < WIDTH; x++) wrong += !(fabsf(result[y][x] - old[y + 1][x]) < 1e-3f);
    free(old);
    free(new);
    return wrong;
}

int main(int argc, char **argv) {
    int rank, ranks, wrong = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    Row *strip = starting_rows(rank * STRIP, STRIP + 2), *plate = rank == 0 ? malloc(ranks * STRIP * sizeof(Row)) : NULL;
    step_strip(strip, rank, ranks);
    MPI_Gather(strip + 1, STRIP * WIDTH, MPI_FLOAT, plate, STRIP * WIDTH, MPI_FLOAT, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        wrong = count_wrong(plate, ranks * STRIP);
        printf("%d ranks, %d steps: %d of %d cells are wrong\n", ranks, STEPS, wrong, ranks * STRIP * WIDTH);
    }
    free(strip);
    free(plate);
    MPI_Finalize();
    return wrong != 0;
}
