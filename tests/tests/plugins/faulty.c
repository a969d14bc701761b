// Two sound devices with one built-in kernel, which fails when its argument is not 0. The statement FAULT spoils the first.

#include <stddef.h>

#include "host_memory.h"

// Version 1's layouts, on which every plug-in that has been built relies.
_Static_assert(sizeof(struct weft_device) == 152 && offsetof(struct weft_device, self) == 88, "");
_Static_assert(sizeof(struct weft_run) == 312 && sizeof(struct weft_code) == 48, "");

void absent(void);

weft_error misalign(void *self, uint64_t size, uint64_t *address) { return *address = (uint64_t)aligned(size) + 64, NULL; }

static weft_error run(void *self, const struct weft_run *run) { return *(int *)run->arguments ? "the fan has stopped" : NULL; }

weft_error weft_plugin_devices(const struct weft_device **devices, uint32_t *count) {
    static struct weft_built_in_kernel kernels[] = {{"spin", "int fails"}, {}};
    static struct weft_device pair[2];
    struct weft_device *device = pair;
    pair[0] = pair[1] = (struct weft_device){
        WEFT_PLUGIN_VERSION, WEFT_BUILT_IN_KERNELS, "First", HOST_MEMORY, .built_in_kernels = kernels, .run = run,
    };
    pair[1].name = "Second";
    *devices = device;
    *count = 2;
    FAULT;
    return NULL;
}
