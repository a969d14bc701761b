// Puts a device of your own behind OpenCL. Define weft_plugin_devices in a shared library, and name that library in
// WEFT_PLUGINS. docs/plugins.md is the guide.
//
// A plug-in that was built with version 1 of this header works with every later Weft.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef WEFT_PLUGIN_H
#define WEFT_PLUGIN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_PLUGIN_VERSION 1

// What a device takes.
#define WEFT_BUILT_IN_KERNELS 1 // Only the kernels that it lists.
#define WEFT_IMAGES 2           // Machine code, for a processor that Weft knows.
#define WEFT_LLVM_BITCODE 3     // LLVM 19's bitcode, for a 64-bit little-endian processor.

// NULL, or a sentence that names the cause of a failure. It must last until the next call.
typedef const char *weft_error;

struct weft_built_in_kernel {
    const char *name;
    const char *parameters; // In OpenCL C, such as "global float *data, uint count".
};

// One version of one kernel. It lasts only for the call of `load`.
struct weft_code {
    const char *name;
    // An image has code and constants. Put it at a multiple of 4096, where the processor can read and execute it.
    // Bitcode defines the function `weft_entry`, and needs none of the fields after `size`.
    const void *bytes;
    uint64_t size;
    uint64_t entry; // The offset of the entry.
    // The offsets of the 64-bit words, aligned or not, to which the image's address must be added.
    const uint64_t *relocations;
    uint64_t relocation_count;
};

// What the work-item functions answer from. Unused dimensions have size 1 and offset 0.
struct weft_launch {
    uint64_t dimensions;
    uint64_t global_offset[3];
    uint64_t global_size[3];
    uint64_t local_size[3];
    uint64_t enqueued_local_size[3];
    uint64_t group_count[3];
    uint64_t reserved[8]; // Weft's own. Pass them on unchanged.
};

// A box of work that is not empty. For a built-in kernel it counts work-items, without the global offset.
struct weft_range {
    uint64_t start[3];
    uint64_t end[3];
};

// The entry of an image or of bitcode, which does all the work in `range`. Call it with rounding to nearest, without
// traps, and with subnormal numbers kept. `arguments`, `scratch` and `local` must be aligned to 128 bytes.
typedef void weft_entry_function(const void *arguments, const struct weft_launch *launch,
                                 const struct weft_range *range, void *scratch, void *local);

// A launch, or a part of one. It lasts only for the call of `run`.
struct weft_run {
    uint64_t code; // What `load` gave, or the index of a built-in kernel.
    // As the members of a C struct, aligned to 128 bytes. A buffer is a uint64_t: its address on the device, or 0.
    const void *arguments;
    uint64_t arguments_size;
    struct weft_launch launch;
    struct weft_range range;
    // Cores may share the range in boxes that start at multiples of this.
    uint64_t step[3];
    // The bytes that each core needs to itself, with any contents. The stack's are not known for bitcode.
    uint64_t scratch_size;
    uint64_t local_size;
    uint64_t stack_size;
};

// It must stay as it is for the life of the process. A field that is left zero has the default in brackets.
struct weft_device {
    uint32_t version; // WEFT_PLUGIN_VERSION.
    uint32_t takes;
    const char *name;
    const char *vendor;         // ["Unknown"]
    uint32_t vendor_id;         // [0]
    uint32_t compute_units;     // [1]
    uint32_t clock_mhz;         // [0]
    uint32_t max_group_size;    // [1024], and at most 4096.
    uint64_t memory_size;       // In bytes.
    uint64_t local_memory_size; // [32 KiB]

    // For WEFT_BUILT_IN_KERNELS: a list that ends with a null name.
    const struct weft_built_in_kernel *built_in_kernels;

    // For WEFT_IMAGES.
    const char *architecture; // "riscv64" (at least RV64IMAFD), "aarch64" or "x86_64".
    const char *features;     // [""] In LLVM's words, such as "+c,+v,+zfh".
    uint32_t vector_bits;     // [128] The length of RISC-V's or SVE's vector registers.

    // The first argument of each function. They are called from any thread, but for one device never two at once.
    // Each returns when its work is done. Sizes are not 0, and ranges of memory lie inside an allocation.
    void *self;
    // The address must be a multiple of 128, and not 0.
    weft_error (*allocate)(void *self, uint64_t size, uint64_t *address);
    void (*free)(void *self, uint64_t address);
    weft_error (*write)(void *self, uint64_t address, const void *from, uint64_t size);
    weft_error (*read)(void *self, uint64_t address, void *to, uint64_t size);
    // Built-in kernels need neither of these two. `handle` is any number that tells `run` which code is meant.
    weft_error (*load)(void *self, const struct weft_code *code, uint64_t *handle);
    void (*unload)(void *self, uint64_t handle);
    // It is called on a stack of 16 MiB, in the floating-point mode that an entry needs.
    weft_error (*run)(void *self, const struct weft_run *run);
};

// Gives an array of devices. It is called once, when a program first asks for OpenCL's devices.
#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
weft_error weft_plugin_devices(const struct weft_device **devices,
                               uint32_t *count);

#ifdef __cplusplus
}
#endif

#endif
