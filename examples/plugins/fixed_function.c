// A fixed-function device: two built-in kernels, and 64 MiB of memory in pages. The functions `threshold` and `crc32`
// stand where a real plug-in would write to its hardware's registers and wait.

#include <stddef.h>
#include <string.h>
#include <weft_plugin.h>

enum { PAGE = 4096, PAGES = 16384 };

static unsigned char memory[PAGES * PAGE];
// For the first page of each allocation, how many it has. Page 0 stays unused, since the address 0 is the null pointer.
static uint64_t lengths[PAGES];

static weft_error allocate(void *self, uint64_t size, uint64_t *address) {
    uint64_t wanted = (size + PAGE - 1) / PAGE, start = 1;
    for (uint64_t page = start; page < PAGES;) {
        if (lengths[page]) {
            start = page += lengths[page];
        } else if (++page - start == wanted) {
            lengths[start] = wanted;
            *address = start * PAGE;
            return NULL;
        }
    }
    return "its memory is full";
}

static void release(void *self, uint64_t address) { lengths[address / PAGE] = 0; }

static weft_error write_memory(void *self, uint64_t address, const void *from, uint64_t size) {
    memcpy(memory + address, from, size);
    return NULL;
}

static weft_error read_memory(void *self, uint64_t address, void *to, uint64_t size) {
    memcpy(to, memory + address, size);
    return NULL;
}

// The application chooses the range, so nothing else keeps a kernel inside the memory.
static int holds(uint64_t address, uint64_t first, uint64_t count, uint64_t size) {
    uint64_t room = size ? (sizeof memory - address) / size : UINT64_MAX;
    return address && first <= room && count <= room - first;
}

// Each work-item makes one pixel black or white.
static weft_error threshold(const void *block, uint64_t first, uint64_t count) {
    const struct { uint64_t out, in; uint8_t level; } *arguments = block;
    if (!holds(arguments->out, first, count, 1) || !holds(arguments->in, first, count, 1))
        return "the range lies outside its memory";
    for (uint64_t at = first; at < first + count; at++)
        memory[arguments->out + at] = memory[arguments->in + at] >= arguments->level ? 255 : 0;
    return NULL;
}

// Each work-item takes the checksum of one row.
static weft_error crc32(const void *block, uint64_t first, uint64_t count) {
    const struct { uint64_t sums, rows; uint32_t width; } *arguments = block;
    if (!holds(arguments->sums, first, count, 4) || !holds(arguments->rows, first, count, arguments->width))
        return "the range lies outside its memory";
    for (uint64_t row = first; row < first + count; row++) {
        uint32_t sum = ~0u;
        for (uint32_t at = 0; at < arguments->width; at++) {
            sum ^= memory[arguments->rows + row * arguments->width + at];
            for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
        }
        sum = ~sum;
        memcpy(memory + arguments->sums + row * sizeof sum, &sum, sizeof sum);
    }
    return NULL;
}

enum { THRESHOLD, CRC32 };

static const struct weft_built_in_kernel kernels[] = {
    [THRESHOLD] = {"threshold", "global uchar *out, global const uchar *in, uchar level"},
    [CRC32] = {"crc32", "global uint *sums, global const uchar *rows, uint width"},
    {NULL, NULL},
};

static weft_error run(void *self, const struct weft_run *run) {
    if (run->launch.dimensions != 1) return "it takes only one dimension";
    uint64_t first = run->launch.global_offset[0] + run->range.start[0];
    uint64_t count = run->range.end[0] - run->range.start[0];
    return (run->code == THRESHOLD ? threshold : crc32)(run->arguments, first, count);
}

weft_error weft_plugin_devices(const struct weft_device **devices, uint32_t *count) {
    static const struct weft_device device = {
        .version = WEFT_PLUGIN_VERSION,
        .takes = WEFT_BUILT_IN_KERNELS,
        .name = "Example fixed-function device",
        .vendor = "The Weft project",
        .memory_size = sizeof memory,
        .built_in_kernels = kernels,
        .allocate = allocate,
        .free = release,
        .write = write_memory,
        .read = read_memory,
        .run = run,
    };
    *devices = &device;
    *count = 1;
    return NULL;
}
