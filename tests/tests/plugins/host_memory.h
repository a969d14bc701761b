// A device's memory functions, in the host's memory.

#include <stdlib.h>
#include <string.h>
#include <weft_plugin.h>

#ifdef _WIN32
#define aligned_alloc(alignment, size) _aligned_malloc(size, alignment)
#define free_aligned _aligned_free
#else
#define free_aligned free
#endif

static void *aligned(uint64_t size) { return aligned_alloc(128, size / 128 * 128 + 128); }

static weft_error allocate(void *self, uint64_t size, uint64_t *address) { return *address = (uint64_t)aligned(size), NULL; }

static void release(void *self, uint64_t address) { free_aligned((void *)(address & ~127ull)); }

static weft_error put(void *self, uint64_t to, const void *from, uint64_t size) { return memcpy((void *)to, from, size), NULL; }

static weft_error get(void *self, uint64_t from, void *to, uint64_t size) { return memcpy(to, (void *)from, size), NULL; }

#define HOST_MEMORY .memory_size = 1 << 30, .allocate = allocate, .free = release, .write = put, .read = get
