// A RISC-V accelerator with memory of its own, which executes Weft's images. qemu-riscv64 stands for the board, and a
// socket for its bus. ACCELERATOR_VECTOR_BITS chooses the length of its vectors: 256 by default, or 0 for none.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft_plugin.h>

#include "riscv_link.h"

static const char LOST[] = "the board has stopped, perhaps at a fault in a kernel";
static int bus;

// `answer` may be null.
static weft_error await(uint64_t *answer) {
    uint64_t reply;
    if (!receive_all(bus, &reply, sizeof reply)) return LOST;
    if (answer) *answer = reply;
    return reply == REFUSED ? "the board's memory is full" : NULL;
}

static int tell(enum operation operation, uint64_t address, uint64_t size) {
    return send_all(bus, &(struct request){operation, address, size}, sizeof(struct request));
}

static weft_error ask(enum operation operation, uint64_t address, uint64_t size, uint64_t *answer) {
    return tell(operation, address, size) ? await(answer) : LOST;
}

static weft_error allocate(void *self, uint64_t size, uint64_t *address) { return ask(ALLOCATE, 0, size, address); }

static void release(void *self, uint64_t address) { ask(FREE, address, 0, NULL); }

static weft_error write_memory(void *self, uint64_t address, const void *from, uint64_t size) {
    return tell(WRITE, address, size) && send_all(bus, from, size) ? await(NULL) : LOST;
}

static weft_error read_memory(void *self, uint64_t address, void *to, uint64_t size) {
    return !ask(READ, address, size, NULL) && receive_all(bus, to, size) ? NULL : LOST;
}

// A handle points to this.
struct image {
    uint64_t start, entry;
};

static weft_error place(const struct weft_code *code, uint64_t start) {
    weft_error error = write_memory(NULL, start, code->bytes, code->size);
    for (uint64_t index = 0; !error && index < code->relocation_count; index++) {
        uint64_t offset = code->relocations[index], word;
        memcpy(&word, (const char *)code->bytes + offset, sizeof word);
        word += start;
        error = write_memory(NULL, start + offset, &word, sizeof word);
    }
    return error ? error : ask(SEAL, start, code->size, NULL);
}

static void unload(void *self, uint64_t handle) {
    struct image *image = (struct image *)handle;
    if (image->start) ask(UNSEAL, image->start, 0, NULL);
    free(image);
}

static weft_error load(void *self, const struct weft_code *code, uint64_t *handle) {
    struct image *image = calloc(1, sizeof *image);
    if (!image) return "the host's memory is full";
    *handle = (uint64_t)image;
    weft_error error = allocate(self, code->size, &image->start);
    image->entry = image->start + code->entry;
    if (!error) error = place(code, image->start);
    if (error) unload(self, *handle);
    return error;
}

static weft_error run(void *self, const struct weft_run *run) {
    struct weft_run copy = *run;
    copy.code = ((struct image *)run->code)->entry;
    int is_sent = tell(RUN, 0, 0) && send_all(bus, &copy, sizeof copy) && send_all(bus, run->arguments, run->arguments_size);
    return is_sent ? await(NULL) : LOST;
}

// The firmware lies beside this library.
static weft_error boot(unsigned vector_bits) {
    Dl_info library;
    dladdr((void *)boot, &library);
    const char *slash = strrchr(library.dli_fname, '/');
    char firmware[4096], cpu[64] = "rv64";
    snprintf(firmware, sizeof firmware, "%.*sriscv_firmware", (int)(slash + 1 - library.dli_fname), library.dli_fname);
    if (access(firmware, R_OK)) return "riscv_firmware is not beside the library";
    if (vector_bits) snprintf(cpu, sizeof cpu, "rv64,v=true,vext_spec=v1.0,vlen=%u", vector_bits);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return "no socket could be made";
    bus = ends[0];
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDIN_FILENO);
    char *command[] = {"qemu-riscv64", "-cpu", cpu, firmware, NULL};
    int failed = posix_spawnp(&(pid_t){0}, command[0], &files, NULL, command, environ);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    if (!failed && !ask(GREET, 0, 0, NULL)) return NULL;
    close(bus);
    return failed ? "qemu-riscv64 is not installed" : "qemu-riscv64 did not start the firmware";
}

weft_error weft_plugin_devices(const struct weft_device **devices, uint32_t *count) {
    static struct weft_device device = {
        .version = WEFT_PLUGIN_VERSION,
        .takes = WEFT_IMAGES,
        .name = "Example RISC-V accelerator",
        .vendor = "The Weft project",
        .memory_size = 1 << 30,
        .local_memory_size = 64 << 10,
        .architecture = "riscv64",
        .allocate = allocate,
        .free = release,
        .write = write_memory,
        .read = read_memory,
        .load = load,
        .unload = unload,
        .run = run,
    };
    const char *wanted = getenv("ACCELERATOR_VECTOR_BITS");
    device.vector_bits = wanted ? atoi(wanted) : 256;
    device.features = device.vector_bits ? "+c,+zba,+zbb,+zbs,+v" : "+c,+zba,+zbb,+zbs";
    *devices = &device;
    *count = 1;
    return boot(device.vector_bits);
}
