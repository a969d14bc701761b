// A stand-in for libcuda, for machines without a GPU. It moves bytes as CUDA does but runs no kernel: it prints each
// launch. A misuse of the API aborts.
//
// Work on a stream runs only when the stream is asked about for the second time, so that a report which comes too early
// shows. Addresses on the device have a bit set that makes them fault on the host.
//
// MOCK_INIT is the result of cuInit. MOCK_BOARD names a GPU to pose as. A kernel named `fault` faults, and one named
// `greedy` takes 255 registers until they are limited. Code with the word `no_such` is refused. If MOCK_SHOW is set, a
// line after each launch has those of its words that occur in the code. If MOCK_ALLOCATIONS is, each allocation of a
// megabyte or more prints its kind. MOCK_CALLS prints each wait for an event, each launch or update of a graph, each
// node that may start early, and each stream's priority. MOCK_TEXTURES is the most texture objects: their count is then
// printed as it changes, and none may be destroyed while a launch is pending.
// Nothing ends under MOCK_STALL. A kernel named `echo` prints only its first argument.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#define aligned_alloc(alignment, size) _aligned_malloc(size, alignment)
#define free_aligned _aligned_free
#define dprintf(stream, ...) (printf(__VA_ARGS__), fflush(stdout))
__attribute__((constructor)) static void keep_line_ends(void) { _setmode(1, _O_BINARY); }
#else
#define free_aligned free
#endif

enum { OK = 0, OUT_OF_MEMORY = 2, INVALID_PTX = 218, NOT_READY = 600, ILLEGAL_ADDRESS = 700, NOT_SUPPORTED = 801 };
#define ON_DEVICE (1ull << 55)
#define MEMORY ((size_t)gpu()->gibibytes << 30)
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s: not %s\n", __func__, #condition), abort()))
#define HOST(address) ((char *)((address) & ~ON_DEVICE))

typedef struct { size_t x, y, z, level; unsigned type; void *host; uint64_t address; void *array, *reserved; size_t pitch, height; } Side;
typedef struct { Side from, to; size_t width, rows, slices; } Box;
typedef struct Stream { struct Work *first, **end; int polls; long added, done; } Stream;
typedef struct { Stream *pending; double time; long point; } Event;
typedef struct Work { struct Work *next; Box box; void *staged; Event *event; int is_launch, faults; uint32_t *word, value; Stream *leader; long point; } Work;
typedef struct { char name[256], shown[256]; int registers, waits; } Module;
typedef struct Block { struct Block *next; uint64_t address; size_t size; int is_pinned; } Block;
typedef struct {
    const char *board, *name, *target;
    int cuda, capability, multiprocessors, threads, registers, shared, cache, gibibytes, has_watchdog;
} Gpu;

// The boards have the figures of NVIDIA's deviceQuery, under JetPack 4.6, 4.6, 5.1 and 6.1. `threads` are a multiprocessor's,
// and `registers` and `shared` a block's. `target` is the newest that the driver knows.
static const Gpu GPUS[] = {
    {"", "Mock GPU", "sm_87", 11040, 90, 4, 2048, 65536, 99 << 10, 1 << 20, 1, 0},
    {"hopper", "Mock GPU", "sm_90", 12060, 90, 4, 2048, 65536, 227 << 10, 1 << 20, 1, 0},
    {"nano", "NVIDIA Tegra X1", "sm_53", 10020, 53, 1, 2048, 32768, 48 << 10, 256 << 10, 4, 1},
    {"tx2", "NVIDIA Tegra X2", "sm_62", 10020, 62, 2, 2048, 32768, 48 << 10, 512 << 10, 8, 0},
    {"xavier", "Xavier", "sm_72", 11040, 72, 8, 2048, 65536, 96 << 10, 512 << 10, 32, 0},
    {"orin", "Orin", "sm_87", 12060, 87, 16, 1536, 65536, 163 << 10, 4 << 20, 64, 0},
};

static const Gpu *gpu(void) {
    const Gpu *found = GPUS;
    while (getenv("MOCK_BOARD") && strcmp(found->board, getenv("MOCK_BOARD"))) found++;
    return found;
}

static int is_tegra(void) { return strcmp(gpu()->name, "Mock GPU") != 0; }

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int depth;
static int fault, textures, launches_pending;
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

static int is_on_host(uint64_t address) {
    for (Block *block = blocks; block; block = block->next)
        if (address - block->address < block->size) return block->is_pinned;
    return 1;
}

// Warps get their registers four at a time.
static int max_threads(const Module *module) {
    int threads = gpu()->registers / module->registers / 128 * 128;
    return threads < 1024 ? threads : 1024;
}

static size_t span(const Box *box, const Side *side) {
    return ((box->slices - 1) * side->height + box->rows - 1) * side->pitch + box->width;
}

// Runs the stream's work until so much of it is done.
static int run(Stream *stream, long point) {
    for (Work *work; stream->done < point && (work = stream->first); stream->done++, free(work->staged), free(work)) {
        Box *box = &work->box;
        if (work->leader) run(work->leader, work->point);
        if (box->width) is_known(box->from.address, span(box, &box->from)), is_known(box->to.address, span(box, &box->to));
        for (size_t z = 0; z < box->slices; z++)
            for (size_t y = 0; y < box->rows; y++)
                memcpy(HOST(box->to.address) + (z * box->to.height + y) * box->to.pitch,
                       HOST(box->from.address) + (z * box->from.height + y) * box->from.pitch, box->width);
        launches_pending -= work->is_launch;
        if (work->faults) fault = ILLEGAL_ADDRESS;
        if (work->word && !fault) *work->word = work->value;
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (work->event) *work->event = (Event){NULL, now.tv_sec * 1e3 + now.tv_nsec / 1e6};
        stream->first = work->next;
    }
    if (!stream->first) stream->end = &stream->first;
    return fault;
}

static int drain(Stream *stream) { return run(stream, stream->added); }

static int poll(Stream *stream) { return !stream || !stream->first ? OK : stream->polls++ % 2 && !getenv("MOCK_STALL") ? drain(stream) : NOT_READY; }

static int add(Stream *stream, Work work) {
    *stream->end = memcpy(malloc(sizeof work), &work, sizeof work);
    stream->end = &(*stream->end)->next;
    stream->added++;
    return OK;
}

static Box row(uint64_t to, uint64_t from, size_t size) { return (Box){{.address = from}, {.address = to}, size, 1, 1}; }

// Ordinary memory of the host is read during the call, or written before it returns. A copy within the host's memory
// would wait for the whole stream.
static int copy(Stream *stream, Box box) {
    REQUIRE(!is_on_host(box.from.address) || !is_on_host(box.to.address));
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

static int allocate(uint64_t *address, size_t size, const char *kind) {
    IN_CONTEXT;
    uint64_t mark = strcmp(kind, "device") ? 0 : ON_DEVICE;
    if (getenv("MOCK_ALLOCATIONS") && size >= 1 << 20) dprintf(1, "%s\n", kind);
    if (mark && size > MEMORY - used) return OUT_OF_MEMORY;
    used += mark ? size : 0;
    Block block = {blocks, *address = (uint64_t)aligned_alloc(512, size) | mark, size, !strcmp(kind, "pinned")};
    blocks = memcpy(malloc(sizeof block), &block, sizeof block);
    return OK;
}

static int release(uint64_t address) {
    IN_CONTEXT;
    Block **link = &blocks;
    while (REQUIRE(*link), (*link)->address != address) link = &(*link)->next;
    Block *block = *link;
    *link = block->next, used -= address & ON_DEVICE ? block->size : 0;
    return free_aligned(HOST(address)), free(block), OK;
}

int cuInit(unsigned flags) { return getenv("MOCK_INIT") ? atoi(getenv("MOCK_INIT")) : OK; }
int cuDriverGetVersion(int *version) { return *version = gpu()->cuda, OK; }
int cuGetErrorString(int status, const char **text) { return *text = status == ILLEGAL_ADDRESS ? "an illegal access" : "refused", OK; }
int cuDeviceGetCount(int *count) { return *count = 1, OK; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, OK; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = MEMORY, OK; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "%s", gpu()->name), OK; }
int cuDeviceGetUuid(char *uuid, int device) { return memset(uuid, 7, 16), OK; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    const Gpu *it = gpu();
    int values[128] = {[1] = 1024, [2] = 1024, [3] = 1024, [4] = 64, [8] = 48 << 10, [12] = it->registers, [13] = 1000000,
                       [14] = 512, [51] = 32, [70] = 65000, [71] = 65000, [72] = 1048544,
                       [16] = it->multiprocessors, [17] = it->has_watchdog, [18] = is_tegra(), [33] = 5, [34] = 3,
                       [38] = it->cache, [39] = it->threads, [40] = 2, [41] = 1, [50] = 1, [75] = it->capability / 10,
                       [76] = it->capability % 10, [89] = !is_tegra(), [97] = it->shared};
    return *value = values[attribute], OK;
}

int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &lock, OK; }
int cuCtxPushCurrent_v2(void *context) { return REQUIRE(context == &lock), depth++, OK; }
int cuCtxPopCurrent_v2(void **context) { return REQUIRE(depth > 0), depth--, OK; }

int cuMemGetInfo_v2(size_t *left, size_t *total) { IN_CONTEXT; return *left = MEMORY - used, *total = MEMORY, OK; }
int cuMemAlloc_v2(uint64_t *address, size_t size) { return allocate(address, size, "device"); }
// On a Tegra, the host faults on managed memory while any kernel runs.
int cuMemAllocManaged(uint64_t *address, size_t size, unsigned flags) { return REQUIRE(!is_tegra()), allocate(address, size, "managed"); }
int cuMemHostAlloc(uint64_t *address, size_t size, unsigned flags) { return allocate(address, size, "pinned"); }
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

typedef struct { int kind; uint64_t address; int format, channels; size_t width, height, pitch; int zeros[24]; } Resource;
typedef struct { int modes[3], filter, flags, zeros[21]; } Texture;

int cuTexObjectCreate(void **texture, const Resource *it, const Texture *how, void *view) {
    IN_CONTEXT;
    static const int zeros[24];
    size_t row = it->width * it->channels * (it->format == 0x20 ? 4 : it->format == 1 || it->format == 8 ? 1 : 2);
    REQUIRE(it->kind == 3 && it->address % 512 == 0 && it->pitch % 32 == 0 && it->pitch >= row && it->channels != 3);
    REQUIRE(is_known(it->address, it->pitch * it->height) && !memcmp(it->zeros, zeros, sizeof it->zeros) && !view);
    // Only normalized coordinates wrap.
    REQUIRE(how->filter == 1 && how->flags == (how->modes[0] ? 0 : 2) && !memcmp(how->zeros, zeros, sizeof how->zeros));
    if (getenv("MOCK_TEXTURES") && textures == atoi(getenv("MOCK_TEXTURES"))) return OUT_OF_MEMORY;
    if (getenv("MOCK_TEXTURES")) dprintf(1, "textures %d\n", ++textures);
    return *texture = malloc(1), OK;
}
int cuTexObjectDestroy(void *texture) {
    IN_CONTEXT;
    if (getenv("MOCK_TEXTURES")) REQUIRE(!launches_pending), dprintf(1, "textures %d\n", --textures);
    return free(texture), OK;
}

int cuModuleLoadDataEx(Module **module, const char *text, unsigned count, const int *options, const size_t *values) {
    IN_CONTEXT;
    // CUDA 11.4 brought PTX 7.4, and 10.2 brought 6.5.
    int major, minor, newest = gpu()->cuda < 11000 ? 65 : (gpu()->cuda / 1000 - 4) * 10 + gpu()->cuda % 1000 / 10;
    REQUIRE(sscanf(strstr(text, ".version "), ".version %d.%d", &major, &minor) == 2 && 10 * major + minor <= newest);
    REQUIRE(!strncmp(strstr(text, ".target ") + 8, gpu()->target, 5));
    const char *wrong = strstr(text, "no_such");
    if (wrong) {
        int line = 1;
        for (const char *at = text; at < wrong; at++) line += *at == '\n';
        REQUIRE(options[0] == 5 && options[1] == 6);
        snprintf((char *)values[0], values[1], "ptxas application ptx input, line %d; error   : Not a name: 'no_such'", line);
        return INVALID_PTX;
    }
    *module = calloc(1, sizeof **module);
    REQUIRE(sscanf(strstr(text, ".entry "), ".entry weft_%255[^(]", (*module)->name) == 1);
    (*module)->registers = strcmp((*module)->name, "greedy") ? 16 : 255;
    (*module)->waits = strstr(text, "griddepcontrol.wait") != NULL;
    char word[64];
    int length;
    for (const char *words = getenv("MOCK_SHOW"); words && sscanf(words, "%63s%n", word, &length) == 1; words += length)
        if (strstr(text, word)) strcat(strcat((*module)->shown, " "), word);
    for (unsigned i = 0; i < count; i++)
        if (options[i] == 0 && values[i] < (*module)->registers) (*module)->registers = values[i];
    // The directive overrides the option, and the assembler takes all that it allows.
    if (strstr(text, ".maxnreg ")) (*module)->registers = atoi(strstr(text, ".maxnreg ") + 9);
    return OK;
}
int cuModuleUnload(Module *module) { IN_CONTEXT; return free(module), OK; }
int cuModuleGetFunction(Module **function, Module *module, const char *name) { IN_CONTEXT; return *function = module, OK; }
int cuFuncGetAttribute(int *value, int attribute, Module *function) { IN_CONTEXT; return *value = !attribute ? max_threads(function) : attribute == 4 ? function->registers : 0, OK; }
int cuFuncSetAttribute(Module *function, int attribute, int value) { IN_CONTEXT; return OK; }
int cuLaunchKernel(Module *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned deep,
                   unsigned shared, Stream *stream, void **parameters, void **extra) {
    IN_CONTEXT;
    REQUIRE(x && y && z && y <= 65535 && z <= 65535 && width * height * deep <= max_threads(function));
    if (!strcmp(function->name, "echo")) return printf("%u\n", **(unsigned **)parameters), add(stream, (Work){});
    dprintf(1, "%s %u,%u,%u of %u,%u,%u shared %u\n", function->name, x, y, z, width, height, deep, shared);
    if (getenv("MOCK_SHOW")) dprintf(1, "%s\n", function->shown);
    return launches_pending++, add(stream, (Work){.is_launch = 1, .faults = !strcmp(function->name, "fault")});
}

// A node keeps the first word of its first parameter.
typedef struct { Module *function; unsigned size[6], shared; void **parameters, **extra; } Grid;
typedef struct Graph { struct Graph *template; int count; struct Node { Grid grid; unsigned first; int follows, is_early; } nodes[1024]; } Graph;

int cuGraphCreate(Graph **graph, unsigned flags) { return *graph = calloc(1, sizeof **graph), OK; }
int cuGraphAddKernelNode(struct Node **added, Graph *graph, struct Node **before, size_t count, const Grid *grid) {
    *added = &graph->nodes[graph->count];
    REQUIRE(count == 0 || count == 1 && *before == *added - 1);
    return graph->nodes[graph->count++] = (struct Node){*grid, **(unsigned **)grid->parameters, count}, OK;
}
int cuGraphAddDependencies_v2(Graph *graph, struct Node **from, struct Node **to, const uint64_t *edge, size_t count) {
    REQUIRE(count == 1 && *from == *to - 1 && !(*to)->follows && *edge == 0x10001);
    return (*to)->follows = (*to)->is_early = 1, OK;
}
int cuGraphInstantiateWithFlags(Graph **made, Graph *graph, uint64_t flags) {
    *made = memcpy(malloc(sizeof *graph), graph, sizeof *graph);
    return (*made)->template = graph, OK;
}
int cuGraphExecKernelNodeSetParams(Graph *made, struct Node *node, const Grid *grid) {
    if (getenv("MOCK_CALLS")) puts("update"), fflush(stdout);
    REQUIRE(node >= made->template->nodes && node < made->template->nodes + made->count);
    node = &made->nodes[node - made->template->nodes];
    return node->grid = *grid, node->first = **(unsigned **)grid->parameters, OK;
}
int cuGraphDestroy(Graph *graph) { return free(graph), OK; }
int cuGraphExecDestroy(Graph *graph) { return free(graph), OK; }
int cuGraphLaunch(Graph *graph, Stream *stream) {
    if (getenv("MOCK_CALLS")) puts("graph"), fflush(stdout);
    int status = OK;
    for (struct Node *node = graph->nodes; !status && node < graph->nodes + graph->count; node++) {
        unsigned *size = node->grid.size;
        REQUIRE(node->follows == (node != graph->nodes) && (!node->is_early || node->grid.function->waits));
        if (node->is_early && getenv("MOCK_CALLS")) puts("early"), fflush(stdout);
        status = cuLaunchKernel(node->grid.function, size[0], size[1], size[2], size[3], size[4], size[5], node->grid.shared, stream,
                                (void *[]){&node->first}, NULL);
    }
    return status;
}

int cuStreamCreate(Stream **stream, unsigned flags) { IN_CONTEXT; return *stream = calloc(1, sizeof **stream), drain(*stream); }
int cuStreamCreateWithPriority(Stream **stream, unsigned flags, int priority) {
    if (getenv("MOCK_CALLS")) dprintf(1, "%s\n", priority < 0 ? "high priority" : "low priority");
    return cuStreamCreate(stream, flags);
}
int cuStreamDestroy_v2(Stream *stream) { IN_CONTEXT; return REQUIRE(!stream->first), OK; }
int cuStreamQuery(Stream *stream) { IN_CONTEXT; return poll(stream); }
int cuStreamSynchronize(Stream *stream) { IN_CONTEXT; return drain(stream); }
int cuStreamWriteValue32_v2(Stream *stream, uint32_t *word, uint32_t value, unsigned flags) {
    IN_CONTEXT;
    if (is_tegra() && gpu()->cuda < 11070) return NOT_SUPPORTED;
    REQUIRE(is_known((uint64_t)word, sizeof *word));
    return add(stream, (Work){.word = word, .value = value}), (void)poll(stream), OK;
}
int cuEventCreate(Event **event, unsigned flags) { IN_CONTEXT; return *event = calloc(1, sizeof **event), OK; }
int cuEventDestroy_v2(Event *event) { IN_CONTEXT; return REQUIRE(!event->pending), free(event), OK; }
int cuEventRecord(Event *event, Stream *stream) { IN_CONTEXT; return *event = (Event){stream, 0, stream->added + 1}, add(stream, (Work){.event = event}); }
int cuStreamWaitEvent(Stream *stream, Event *event, unsigned flags) {
    IN_CONTEXT;
    if (getenv("MOCK_CALLS")) dprintf(1, "wait\n");
    return add(stream, (Work){.leader = event->pending, .point = event->point});
}
int cuEventQuery(Event *event) { IN_CONTEXT; return poll(event->pending); }
int cuEventElapsedTime(float *time, Event *from, Event *to) {
    IN_CONTEXT;
    return REQUIRE(!from->pending && !to->pending), *time = to->time - from->time, OK;
}
