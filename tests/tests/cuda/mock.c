// A stand-in for libcuda, for machines without a GPU. It moves bytes as CUDA does but runs no kernel: it prints each
// launch. A misuse of the API aborts.
//
// Work on a stream runs only when the stream is asked about for the second time, so that a report which comes too early
// shows. Addresses on the device have a bit set that makes them fault on the host.
//
// MOCK_INIT is the result of cuInit. MOCK_INTEGRATED makes the GPU share the host's memory. A kernel named `fault`
// faults, and one named `greedy` fits only 256 threads until its registers are limited. If MOCK_SHOW is set, a line
// after each launch has those of its words that occur in the code.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { OK = 0, OUT_OF_MEMORY = 2, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
#define ON_DEVICE (1ull << 55)
#define MEMORY (1ull << 30)
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s: not %s\n", __func__, #condition), abort()))
#define HOST(address) ((char *)((address) & ~ON_DEVICE))

typedef struct { size_t x, y, z, level; unsigned type; void *host; uint64_t address; void *array, *reserved; size_t pitch, height; } Side;
typedef struct { Side from, to; size_t width, rows, slices; } Box;
typedef struct Stream { struct Work *first, **end; int polls; } Stream;
typedef struct { Stream *pending; double time; } Event;
typedef struct Work { struct Work *next; Box box; void *staged; Event *event; int faults; uint32_t *word, value; } Work;
typedef struct { char name[256], shown[256]; int max_threads; } Module;
typedef struct Block { struct Block *next; uint64_t address; size_t size; } Block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int depth;
static int fault;
static Block *blocks;
static size_t used;

static void unlock(int *unused) { pthread_mutex_unlock(&lock); }
#define IN_CONTEXT \
    REQUIRE(depth > 0); \
    __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&lock); \
    if (fault) return fault

static int is_known(uint64_t address, size_t size) {
    for (Block *block = blocks; block; block = block->next)
        if (address - block->address < block->size) return REQUIRE(address - block->address + size <= block->size), 1;
    return REQUIRE(!(address & ON_DEVICE)), 0;
}

static size_t span(const Box *box, const Side *side) {
    return ((box->slices - 1) * side->height + box->rows - 1) * side->pitch + box->width;
}

static int drain(Stream *stream) {
    for (Work *work; (work = stream->first); free(work->staged), free(work)) {
        Box *box = &work->box;
        if (box->width) is_known(box->from.address, span(box, &box->from)), is_known(box->to.address, span(box, &box->to));
        for (size_t z = 0; z < box->slices; z++)
            for (size_t y = 0; y < box->rows; y++)
                memcpy(HOST(box->to.address) + (z * box->to.height + y) * box->to.pitch,
                       HOST(box->from.address) + (z * box->from.height + y) * box->from.pitch, box->width);
        if (work->faults) fault = ILLEGAL_ADDRESS;
        if (work->word && !fault) *work->word = work->value;
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (work->event) *work->event = (Event){NULL, now.tv_sec * 1e3 + now.tv_nsec / 1e6};
        stream->first = work->next;
    }
    stream->end = &stream->first;
    return fault;
}

static int poll(Stream *stream) { return !stream || !stream->first ? OK : stream->polls++ % 2 ? drain(stream) : NOT_READY; }

static int add(Stream *stream, Work work) {
    *stream->end = memcpy(malloc(sizeof work), &work, sizeof work);
    stream->end = &(*stream->end)->next;
    return OK;
}

static Box row(uint64_t to, uint64_t from, size_t size) { return (Box){{.address = from}, {.address = to}, size, 1, 1}; }

// Ordinary memory of the host is read during the call, or written before it returns.
static int copy(Stream *stream, Box box) {
    size_t size = span(&box, &box.from);
    void *staged = is_known(box.from.address, size) ? NULL : memcpy(malloc(size), HOST(box.from.address), size);
    if (staged) box.from.address = (uint64_t)staged;
    add(stream, (Work){.box = box, .staged = staged});
    return is_known(box.to.address, span(&box, &box.to)) ? OK : drain(stream);
}

static int set(Stream *stream, uint64_t to, uint32_t value, size_t size, size_t count) {
    REQUIRE(to % size == 0);
    char *staged = malloc(size * count);
    for (size_t i = 0; i < count; i++) memcpy(staged + i * size, &value, size);
    return add(stream, (Work){.box = row(to, (uint64_t)staged, size * count), .staged = staged});
}

static int allocate(uint64_t *address, size_t size, uint64_t mark) {
    IN_CONTEXT;
    if (mark && size > MEMORY - used) return OUT_OF_MEMORY;
    used += mark ? size : 0;
    Block block = {blocks, *address = (uint64_t)aligned_alloc(512, size) | mark, size};
    blocks = memcpy(malloc(sizeof block), &block, sizeof block);
    return OK;
}

static int release(uint64_t address) {
    IN_CONTEXT;
    Block **link = &blocks;
    while (REQUIRE(*link), (*link)->address != address) link = &(*link)->next;
    Block *block = *link;
    *link = block->next, used -= address & ON_DEVICE ? block->size : 0;
    return free(HOST(address)), free(block), OK;
}

int cuInit(unsigned flags) { return getenv("MOCK_INIT") ? atoi(getenv("MOCK_INIT")) : OK; }
int cuDriverGetVersion(int *version) { return *version = 11040, OK; }
int cuGetErrorString(int status, const char **text) { return *text = status == ILLEGAL_ADDRESS ? "an illegal access" : "refused", OK; }
int cuDeviceGetCount(int *count) { return *count = 1, OK; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, OK; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = MEMORY, OK; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Mock GPU"), OK; }
int cuDeviceGetUuid(char *uuid, int device) { return memset(uuid, 7, 16), OK; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    int values[128] = {[1] = 1024, [2] = 1024, [3] = 1024, [4] = 64, [8] = 48 << 10, [12] = 65536, [13] = 1000000, [16] = 4,
                       [18] = !!getenv("MOCK_INTEGRATED"), [38] = 1 << 20, [41] = 1, [75] = 9, [89] = 1, [97] = 99 << 10};
    return *value = values[attribute], OK;
}

int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &lock, OK; }
int cuCtxPushCurrent_v2(void *context) { return REQUIRE(context == &lock), depth++, OK; }
int cuCtxPopCurrent_v2(void **context) { return REQUIRE(depth > 0), depth--, OK; }

int cuMemGetInfo_v2(size_t *left, size_t *total) { IN_CONTEXT; return *left = MEMORY - used, *total = MEMORY, OK; }
int cuMemAlloc_v2(uint64_t *address, size_t size) { return allocate(address, size, ON_DEVICE); }
int cuMemAllocManaged(uint64_t *address, size_t size, unsigned flags) { return allocate(address, size, 0); }
int cuMemHostAlloc(uint64_t *address, size_t size, unsigned flags) { return allocate(address, size, 0); }
int cuMemFree_v2(uint64_t address) { return release(address); }
int cuMemFreeHost(uint64_t address) { return REQUIRE(!(address & ON_DEVICE)), release(address); }
int cuMemcpyAsync(uint64_t to, uint64_t from, size_t size, Stream *stream) { IN_CONTEXT; return copy(stream, row(to, from, size)); }
int cuMemsetD8Async(uint64_t to, uint8_t value, size_t count, Stream *stream) { IN_CONTEXT; return set(stream, to, value, 1, count); }
int cuMemsetD32Async(uint64_t to, uint32_t value, size_t count, Stream *stream) { IN_CONTEXT; return set(stream, to, value, 4, count); }
int cuMemcpy3DAsync_v2(const Box *box, Stream *stream) {
    IN_CONTEXT;
    for (const Side *side = &box->from; side <= &box->to; side++)
        REQUIRE(side->type == 4 && side->pitch >= box->width && side->height >= box->rows);
    return copy(stream, *box);
}

int cuModuleLoadDataEx(Module **module, const char *text, unsigned count, const int *options, const size_t *values) {
    IN_CONTEXT;
    // The newest that this driver's version knows.
    REQUIRE(strstr(text, ".version 7.4") && strstr(text, ".target sm_87"));
    *module = calloc(1, sizeof **module);
    REQUIRE(sscanf(strstr(text, ".entry "), ".entry weft_%255[^(]", (*module)->name) == 1);
    (*module)->max_threads = strcmp((*module)->name, "greedy") ? 1024 : 256;
    char word[64];
    int length;
    for (const char *words = getenv("MOCK_SHOW"); words && sscanf(words, "%63s%n", word, &length) == 1; words += length)
        if (strstr(text, word)) strcat(strcat((*module)->shown, " "), word);
    for (unsigned i = 0; i < count; i++)
        if (options[i] == 0) (*module)->max_threads = 65536 / values[i];
    return OK;
}
int cuModuleUnload(Module *module) { IN_CONTEXT; return free(module), OK; }
int cuModuleGetFunction(Module **function, Module *module, const char *name) { IN_CONTEXT; return *function = module, OK; }
int cuFuncGetAttribute(int *value, int attribute, Module *function) { IN_CONTEXT; return *value = attribute ? 0 : function->max_threads, OK; }
int cuFuncSetAttribute(Module *function, int attribute, int value) { IN_CONTEXT; return OK; }
int cuLaunchKernel(Module *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned deep,
                   unsigned shared, Stream *stream, void **parameters, void **extra) {
    IN_CONTEXT;
    REQUIRE(x && y && z && y <= 65535 && z <= 65535 && width * height * deep <= function->max_threads);
    dprintf(1, "%s %u,%u,%u of %u,%u,%u shared %u\n", function->name, x, y, z, width, height, deep, shared);
    if (getenv("MOCK_SHOW")) dprintf(1, "%s\n", function->shown);
    return add(stream, (Work){.faults = !strcmp(function->name, "fault")});
}

int cuStreamCreate(Stream **stream, unsigned flags) { IN_CONTEXT; return *stream = calloc(1, sizeof **stream), drain(*stream); }
int cuStreamDestroy_v2(Stream *stream) { IN_CONTEXT; return REQUIRE(!stream->first), free(stream), OK; }
int cuStreamQuery(Stream *stream) { IN_CONTEXT; return poll(stream); }
int cuStreamSynchronize(Stream *stream) { IN_CONTEXT; return drain(stream); }
int cuStreamWriteValue32_v2(Stream *stream, uint32_t *word, uint32_t value, unsigned flags) {
    IN_CONTEXT;
    REQUIRE(is_known((uint64_t)word, sizeof *word));
    return add(stream, (Work){.word = word, .value = value}), (void)poll(stream), OK;
}
int cuEventCreate(Event **event, unsigned flags) { IN_CONTEXT; return *event = calloc(1, sizeof **event), OK; }
int cuEventDestroy_v2(Event *event) { IN_CONTEXT; return REQUIRE(!event->pending), free(event), OK; }
int cuEventRecord(Event *event, Stream *stream) { IN_CONTEXT; return event->pending = stream, add(stream, (Work){.event = event}); }
int cuEventQuery(Event *event) { IN_CONTEXT; return poll(event->pending); }
int cuEventElapsedTime(float *time, Event *from, Event *to) {
    IN_CONTEXT;
    return REQUIRE(!from->pending && !to->pending), *time = to->time - from->time, OK;
}
