// What a remote device costs beside the bare ssh that carries it. The two take turns, and each figure is a median.
//
//     cc -O2 tests/remote/overhead.c -lOpenCL -o overhead
//     tests/remote/over-ssh.sh target/openssh target/release/weft target/release/weft run -- ./overhead loopback
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))
enum { ITEMS = 256, TRIPS = 2001, BATCH = 20000, ROUNDS = 7, SIZE = 128 << 20 };

static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffer;
static char *bytes;
static int echo, sink, spring;

// A socket to a command on the server.
static int ssh(const char *host, const char *command) {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    if (fork() == 0) {
        dup2(ends[1], 0), dup2(ends[1], 1);
        execlp("ssh", "ssh", "-T", "--", host, command, NULL);
        _exit(1);
    }
    close(ends[1]);
    return ends[0];
}

static void exchange(int socket, size_t out, size_t in) {
    REQUIRE(send(socket, bytes, out, 0) == (ssize_t)out && recv(socket, bytes, in, MSG_WAITALL) == (ssize_t)in);
}

static void launch(int count) {
    while (count--) REQUIRE(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ITEMS}, NULL, 0, NULL, NULL));
    REQUIRE(!clFinish(queue));
}

static void ssh_trip(void) { exchange(echo, 1, 1); }
static void ssh_upload(void) { exchange(sink, SIZE, 1); }
static void ssh_download(void) { exchange(spring, 1, SIZE); }
static void weft_trip(void) { launch(1); }
static void weft_batch(void) { launch(BATCH); }
static void weft_upload(void) { REQUIRE(!clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, SIZE, bytes, 0, NULL, NULL)); }
static void weft_download(void) { REQUIRE(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, SIZE, bytes, 0, NULL, NULL)); }

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

// The median microseconds of each of two steps.
static void race(void (*first)(void), void (*second)(void), int rounds, double medians[2]) {
    static double times[2][TRIPS];
    for (int turn = 0; turn < 2 * rounds; turn++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        (turn % 2 ? second : first)();
        clock_gettime(CLOCK_MONOTONIC, &end);
        times[turn % 2][turn / 2] = (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3;
    }
    for (int side = 0; side < 2; side++) {
        qsort(times[side], rounds, sizeof(double), ascending);
        medians[side] = times[side][rounds / 2];
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    echo = ssh(argv[1], "cat");
    sink = ssh(argv[1], "while dd bs=256K count=512 iflag=fullblock of=/dev/null 2>/dev/null && echo; do :; done");
    spring = ssh(argv[1], "while head -c1 | grep -qa ''; do dd if=/dev/zero bs=256K count=512 2>/dev/null; done");
    bytes = memset(malloc(SIZE), 1, SIZE);

    const char *source = "kernel void bump(global int *a) { a[get_global_id(0)]++; }";
    cl_device_id device;
    REQUIRE(!clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    REQUIRE(!clBuildProgram(program, 0, NULL, "", NULL, NULL));
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    kernel = clCreateKernel(program, "bump", NULL);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, SIZE, bytes, NULL);
    REQUIRE(!clSetKernelArg(kernel, 0, sizeof buffer, &buffer));

    double us[2];
    race(ssh_trip, weft_batch, ROUNDS, us);
    printf("batched launch  %.2f us\n", us[1] / BATCH);
    race(ssh_trip, weft_trip, TRIPS, us);
    printf("round trip      %.1f us, ssh's echo %.1f us: %+.1f us\n", us[1], us[0], us[1] - us[0]);
    race(ssh_upload, weft_upload, ROUNDS, us);
    printf("upload          %.0f MB/s, ssh's pipe %.0f MB/s: %.0f%%\n", SIZE / us[1], SIZE / us[0], 100 * us[0] / us[1]);
    race(ssh_download, weft_download, ROUNDS, us);
    printf("download        %.0f MB/s, ssh's pipe %.0f MB/s: %.0f%%\n", SIZE / us[1], SIZE / us[0], 100 * us[0] / us[1]);
    return 0;
}
