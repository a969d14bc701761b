// A device with a compiler of its own. It runs each step of a range by itself, the last first, as many cores might.

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "host_memory.h"

static weft_error load(void *self, const struct weft_code *code, uint64_t *handle) {
    char library[] = "/tmp/weft-bitcode-XXXXXX", command[128];
    close(mkstemp(library));
    snprintf(command, sizeof command, "clang-19 -w -O2 -shared -fPIC -x ir - -lm -o %s", library);
    FILE *compiler = popen(command, "w");
    fwrite(code->bytes, 1, code->size, compiler);
    *handle = pclose(compiler) ? 0 : (uint64_t)dlopen(library, RTLD_NOW);
    unlink(library);
    return *handle ? NULL : "clang failed";
}

static void unload(void *self, uint64_t handle) { dlclose((void *)handle); }

static weft_error run(void *self, const struct weft_run *run) {
    weft_entry_function *entry = dlsym((void *)run->code, "weft_entry");
    void *scratch = aligned(run->scratch_size), *local = aligned(run->local_size);
    uint64_t steps[3];
    for (int axis = 0; axis < 3; axis++) steps[axis] = (run->range.end[axis] - run->range.start[axis] - 1) / run->step[axis] + 1;
    for (uint64_t index = steps[0] * steps[1] * steps[2]; index--;) {
        struct weft_range box = run->range;
        for (uint64_t axis = 0, rest = index; axis < 3; rest /= steps[axis++]) {
            box.start[axis] += rest % steps[axis] * run->step[axis];
            if (box.start[axis] + run->step[axis] < box.end[axis]) box.end[axis] = box.start[axis] + run->step[axis];
        }
        entry(run->arguments, &run->launch, &box, scratch, local);
    }
    free(scratch);
    free(local);
    return NULL;
}

weft_error weft_plugin_devices(const struct weft_device **devices, uint32_t *count) {
    static const struct weft_device device = {
        WEFT_PLUGIN_VERSION, WEFT_LLVM_BITCODE, "Bitcode", HOST_MEMORY, .load = load, .unload = unload, .run = run,
    };
    *devices = &device;
    *count = 1;
    return NULL;
}
