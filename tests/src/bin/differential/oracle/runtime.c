// Runs one program of a batch: one group after another, with a coroutine for each work-item.
//
// Usage: EXECUTABLE INPUTS PROGRAM BACKWARDS SIZE*3 GROUP*3 OFFSET*3 SUB_GROUP
// It reads the first contents of the outputs from stdin, and writes the last to stdout.

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "runtime.h"

enum { MAX_GROUP = 1024, STACK = 128 << 10, MAX_OUTPUTS = 16 << 20, PROCESSOR_SECONDS = 10 };

static struct item {
    struct place place;
    void *context[5];
    int started;
    enum { READY, WAITING, DONE } state;
    // What it waits in.
    enum scope scope;
    enum collective collective;
    enum operation operation;
    int site, kind;
    unsigned lane;
    integer value, result;
} items[MAX_GROUP], *running;

struct place *here;
struct launch launch;
char *inputs, *outputs;
static void (*program)(void);
static void *scheduler[5];
static int backwards;

static void fail(const char *reason) {
    fprintf(stderr, "%s\n", reason);
    exit(1);
}

static int bits_of(int kind) { return 8 * (kind % SIGNED); }
static integer least(int kind) { return kind & SIGNED ? -((integer)1 << (bits_of(kind) - 1)) : 0; }
static integer greatest(int kind) { return least(kind) + ((integer)1 << bits_of(kind)) - 1; }

static integer saturate(integer x, int kind) {
    return x < least(kind) ? least(kind) : x > greatest(kind) ? greatest(kind) : x;
}

// The caller keeps the low bits.
static integer apply(enum operation operation, int kind, integer a, integer b) {
    int bits = bits_of(kind), turn = b & (bits - 1);
    unsigned __int128 pattern = a & (((integer)1 << bits) - 1);
    switch (operation) {
    case ADD: return a + b;
    case MIN: return a < b ? a : b;
    case MAX: return a > b ? a : b;
    case ROTATE: return pattern << turn | pattern >> (bits - turn);
    case MUL_HI: return (unsigned __int128)a * b >> bits;
    case ADD_SAT: return saturate(a + b, kind);
    case SUB_SAT: return saturate(a - b, kind);
    case HADD: return (a + b) >> 1;
    case POPCOUNT: return __builtin_popcountl(pattern);
    case CLZ: return pattern ? __builtin_clzl(pattern) - (64 - bits) : bits;
    default: abort();
    }
}

static integer read_integer(const char *lane, int kind) {
    integer value = 0;
    memcpy(&value, lane, kind % SIGNED);
    return value > greatest(kind) ? value - ((integer)1 << bits_of(kind)) : value;
}

static double apply_floating(enum operation operation, double a, double b) {
    return operation == FLOOR ? floor(a) : operation == MIN ? fmin(a, b) : fmax(a, b);
}

void each_lane(enum operation operation, int kind, void *a, const void *b, int size) {
    for (int at = 0; at < size; at += kind % SIGNED) {
        if (kind == (FLOATING | 4)) {
            *(float *)(a + at) = apply_floating(operation, *(float *)(a + at), *(float *)(b + at));
        } else if (kind == (FLOATING | 8)) {
            *(double *)(a + at) = apply_floating(operation, *(double *)(a + at), *(double *)(b + at));
        } else {
            integer result = apply(operation, kind, read_integer(a + at, kind), read_integer(b + at, kind));
            memcpy(a + at, &result, kind % SIGNED);
        }
    }
}

int count_negative_lanes(const void *vector, int lane_size, int size) {
    int count = 0;
    for (int at = 0; at < size; at += lane_size) count += read_integer(vector + at, lane_size | SIGNED) < 0;
    return count;
}

void select_lanes(void *a, const void *b, const void *mask, int lane_size, int size) {
    for (int at = 0; at < size; at += lane_size)
        if (read_integer(mask + at, lane_size | SIGNED) < 0) memcpy(a + at, b + at, lane_size);
}

// `swapcontext` would make a system call each time.
__attribute__((noipa)) static void jump(void **to) { __builtin_longjmp(to, 1); }

__attribute__((noipa)) static void switch_context(void **from, void **to) {
    if (!__builtin_setjmp(from)) jump(to);
}

void give_way(void) { switch_context(running->context, scheduler); }

// A coroutine serves one work-item of each group.
static void serve(void) {
    for (;;) {
        program();
        running->state = DONE;
        give_way();
    }
}

__attribute__((noipa)) static void start(void) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = malloc(STACK), .ss_size = STACK};
    makecontext(&context, serve, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

static void resume(struct item *item) {
    running = item;
    here = &item->place;
    if (item->started++) switch_context(scheduler, item->context);
    else start();
}

integer meet(enum scope scope, int site, enum collective collective, enum operation operation, int kind, integer value,
             unsigned lane) {
    struct item *item = running;
    item->state = WAITING;
    item->scope = scope;
    item->site = site;
    item->collective = collective;
    item->operation = operation;
    item->kind = kind;
    item->value = value;
    item->lane = lane;
    give_way();
    return item->result;
}

static int waits_at(const struct item *item, int site) { return item->state == WAITING && item->site == site; }

// Gives its result to each of these work-items that waits where `first` does, and lets it go on.
static void complete(struct item *members, unsigned count, const struct item *first) {
    enum operation operation = first->operation;
    int site = first->site, kind = first->kind;
    integer total = operation == MIN ? greatest(kind) : operation == MAX ? least(kind) : 0;
    for (unsigned lane = 0; lane < count; lane++) {
        struct item *item = &members[lane];
        if (!waits_at(item, site) || item->collective == BARRIER) continue;
        if (item->collective == SHUFFLE && item->lane >= count) fail("a shuffle names a missing work-item");
        item->result = item->collective == SHUFFLE ? members[item->lane].value : total;
        total = apply(operation, kind, total, item->collective == BALLOT ? item->value << lane : item->value);
        if (item->collective == SCAN_INCLUSIVE) item->result = total;
    }
    for (struct item *item = members; item < members + count; item++) {
        if (!waits_at(item, site)) continue;
        if (item->collective == REDUCE || item->collective == BALLOT) item->result = total;
        item->state = READY;
    }
}

// Completes an operation of this scope, if none of the members can go on otherwise and all that it needs are there.
static void try_to_complete(struct item *members, unsigned count, enum scope scope) {
    struct item *first = NULL;
    unsigned arrived = 0;
    for (struct item *item = members; item < members + count; item++) {
        if (item->state == READY) return;
        if (!first && item->state == WAITING && item->scope == scope) first = item;
        arrived += first && waits_at(item, first->site);
    }
    if (first && (arrived == count || scope == ACTIVE_LANES)) complete(members, count, first);
}

static void run_group(unsigned count) {
    for (unsigned done = 0; done < count;) {
        unsigned resumed = 0;
        for (unsigned turn = 0; turn < count; turn++) {
            struct item *item = &items[backwards ? count - 1 - turn : turn];
            if (item->state != READY) continue;
            resume(item);
            resumed++;
            done += item->state == DONE;
        }
        if (!resumed) fail("work-items wait at different barriers or collective functions");
        for (struct item *first = items; first < items + count; first += launch.sub_group) {
            try_to_complete(first, first->place.sub_group_size, ACTIVE_LANES);
            try_to_complete(first, first->place.sub_group_size, SUB_GROUP);
        }
        try_to_complete(items, count, WORK_GROUP);
    }
}

static unsigned long smaller(unsigned long a, unsigned long b) { return a < b ? a : b; }
static unsigned long groups_along(int axis) { return (launch.size[axis] - 1) / launch.group[axis] + 1; }

// Returns the number of work-items.
static unsigned place_group(unsigned long number) {
    struct place group;
    unsigned count = 1;
    for (int axis = 0; axis < 3; axis++) {
        group.num_groups[axis] = groups_along(axis);
        group.group_id[axis] = number % groups_along(axis);
        number /= groups_along(axis);
        unsigned long start = group.group_id[axis] * launch.group[axis];
        group.global_id[axis] = launch.offset[axis] + start;
        group.local_size[axis] = smaller(launch.group[axis], launch.size[axis] - start);
        count *= group.local_size[axis];
    }
    for (unsigned linear = 0; linear < count; linear++) {
        struct place *place = &items[linear].place;
        *place = group;
        for (unsigned axis = 0, rest = linear; axis < 3; rest /= group.local_size[axis++]) {
            place->local_id[axis] = rest % group.local_size[axis];
            place->global_id[axis] += place->local_id[axis];
        }
        place->sub_group_id = linear / launch.sub_group;
        place->sub_group_local_id = linear % launch.sub_group;
        place->sub_group_size = smaller(launch.sub_group, count - place->sub_group_id * launch.sub_group);
        place->num_sub_groups = (count + launch.sub_group - 1) / launch.sub_group;
        items[linear].state = READY;
    }
    return count;
}

int main(int count, char **arguments) {
    setrlimit(RLIMIT_CPU, &(struct rlimit){PROCESSOR_SECONDS, PROCESSOR_SECONDS});
    int file = open(arguments[1], O_RDONLY);
    inputs = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
    program = programs[atoi(arguments[2])];
    backwards = atoi(arguments[3]);
    for (int at = 4; at < count; at++) ((unsigned long *)&launch)[at - 4] = atol(arguments[at]);
    outputs = aligned_alloc(4096, MAX_OUTPUTS);
    size_t size = fread(outputs, 1, MAX_OUTPUTS, stdin);

    unsigned long groups = groups_along(0) * groups_along(1) * groups_along(2);
    for (unsigned long turn = 0; turn < groups; turn++) run_group(place_group(backwards ? groups - 1 - turn : turn));
    return fwrite(outputs, 1, size, stdout) != size;
}
