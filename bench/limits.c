// What the permitted cores can do together, in native code. Build with -O2 -march=native -ffp-contract=fast -pthread.
// Prints operations a second for float, double and int, then bytes a second for each working set named in bytes.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#if defined __AVX512F__
enum { VECTOR = 64, CHAINS = 16 };
#elif defined __AVX__
enum { VECTOR = 32, CHAINS = 12 };
#elif defined __aarch64__
enum { VECTOR = 16, CHAINS = 20 };
#else
enum { VECTOR = 16, CHAINS = 12 };
#endif
enum { ROUNDS = 1 << 21, TRIES = 15, STREAMED = 1 << 26 };

typedef float Floats __attribute__((vector_size(VECTOR)));
typedef double Doubles __attribute__((vector_size(VECTOR)));
typedef unsigned Ints __attribute__((vector_size(VECTOR)));

// Each does one try on a thread's share of memory, and returns its count of operations or bytes.
typedef double Work(Floats *memory, size_t vectors);

#define ARITHMETIC(name, Vector, step)                                                 \
    static double name(Floats *memory, size_t vectors) {                               \
        volatile Vector *opaque = (Vector *)memory;                                    \
        Vector a = opaque[0], b = opaque[1], x[CHAINS];                                \
        for (int k = 0; k < CHAINS; k++) x[k] = opaque[k];                             \
        for (int round = 0; round < ROUNDS; round++)                                   \
            _Pragma("GCC unroll 32") for (int k = 0; k < CHAINS; k++) x[k] = step;     \
        for (int k = 0; k < CHAINS; k++) opaque[k] = x[k];                             \
        return 2.0 * ROUNDS * CHAINS * (VECTOR / sizeof a[0]);                         \
    }

ARITHMETIC(floats, Floats, x[k] * a + b)
ARITHMETIC(doubles, Doubles, x[k] * a + b)
ARITHMETIC(ints, Ints, (x[k] + a) ^ b)

static double reading(Floats *memory, size_t vectors) {
    size_t passes = STREAMED / (vectors * VECTOR) + 1, quarter = vectors / 4;
    for (size_t pass = 0; pass < passes; pass++) {
        Floats a = {0}, b = a, c = a, d = a;
        for (size_t i = 0; i < quarter; i++)
            a += memory[i], b += memory[quarter + i], c += memory[2 * quarter + i], d += memory[3 * quarter + i];
        *(volatile Floats *)memory = a + b + c + d;
    }
    return (double)passes * quarter * 4 * VECTOR;
}

static double adding(Floats *memory, size_t vectors) {
    size_t passes = STREAMED / (vectors * VECTOR) + 1, third = vectors / 3;
    volatile Floats *sum = memory;
    for (size_t pass = 0; pass < passes; pass++)
        for (size_t i = 0; i < third; i++) sum[i] = memory[third + i] + memory[2 * third + i];
    return (double)passes * third * 3 * VECTOR;
}

static struct { Work *work; size_t vectors; int threads; pthread_barrier_t gate; double best; } job;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static void *worker(void *leads) {
    Floats *memory = aligned_alloc(VECTOR, job.vectors * VECTOR);
    if (!memory) perror("limits"), exit(1);
    // Plain stores: zeroes from calloc would all lie on one page.
    for (size_t i = 0; i < job.vectors; i++) ((volatile Floats *)memory)[i] = (Floats){0};
    for (int try = 0; try < TRIES; try++) {
        pthread_barrier_wait(&job.gate);
        double start = now(), count = job.work(memory, job.vectors);
        pthread_barrier_wait(&job.gate);
        double rate = count * job.threads / (now() - start);
        if (leads && rate > job.best) job.best = rate;
    }
    free(memory);
    return NULL;
}

static double best_rate(Work *work, size_t bytes) {
    pthread_t threads[CPU_SETSIZE];
    job.work = work, job.vectors = bytes / job.threads / VECTOR + CHAINS, job.best = 0;
    for (int t = 0; t < job.threads; t++)
        if (pthread_create(&threads[t], NULL, worker, t ? NULL : &job)) perror("limits"), exit(1);
    for (int t = 0; t < job.threads; t++) pthread_join(threads[t], NULL);
    return job.best;
}

int main(int argc, char **argv) {
    cpu_set_t permitted;
    sched_getaffinity(0, sizeof permitted, &permitted);
    job.threads = CPU_COUNT(&permitted);
    pthread_barrier_init(&job.gate, NULL, job.threads);
    printf("float %g\n", best_rate(floats, 0));
    printf("double %g\n", best_rate(doubles, 0));
    printf("int %g\n", best_rate(ints, 0));
    for (int i = 1; i < argc; i++) {
        double read = best_rate(reading, atol(argv[i])), add = best_rate(adding, atol(argv[i]));
        printf("%s %g\n", argv[i], read > add ? read : add);
    }
    return 0;
}
