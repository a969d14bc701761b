// What runs on the RISC-V accelerator: it keeps the memory, and calls Weft's images. The link is its standard input, and it
// ends when that does.

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <weft_plugin.h>

#include "riscv_link.h"

// The firmware's own frames lie on a kernel's stack too.
enum { LINK = 0, PAGE = 4096, OWN_STACK = 4096 };

static struct weft_run run;
static void *arguments, *scratch, *local;

// Whole pages, so that code can be sealed.
static void *allocate(uint64_t size) { return pvalloc(size ? size : 1); }

// With more cores, each would take a part of the range, and have a stack, scratch and local memory of its own.
static void enter(void) { ((weft_entry_function *)run.code)(arguments, &run.launch, &run.range, scratch, local); }

static uint64_t run_kernel(void) {
    if (!receive_all(LINK, &run, sizeof run)) exit(0);
    arguments = allocate(run.arguments_size);
    if (!arguments || !receive_all(LINK, arguments, run.arguments_size)) exit(1);
    scratch = allocate(run.scratch_size);
    local = allocate(run.local_size);
    static ucontext_t firmware, kernel;
    getcontext(&kernel);
    kernel.uc_link = &firmware;
    kernel.uc_stack.ss_size = run.stack_size + OWN_STACK;
    kernel.uc_stack.ss_sp = allocate(kernel.uc_stack.ss_size);
    int has_room = scratch && local && kernel.uc_stack.ss_sp;
    if (has_room) {
        makecontext(&kernel, enter, 0);
        swapcontext(&firmware, &kernel);
    }
    free(kernel.uc_stack.ss_sp);
    free(local);
    free(scratch);
    free(arguments);
    return has_room;
}

// An allocation of whole pages may be a little longer than that.
static uint64_t protect(char *start, int protection) {
    return !mprotect(start, malloc_usable_size(start) / PAGE * PAGE, protection);
}

static uint64_t serve(struct request request) {
    char *place = (char *)request.address;
    switch (request.operation) {
    case ALLOCATE:
        return (uint64_t)allocate(request.size);
    case WRITE:
        return receive_all(LINK, place, request.size);
    case SEAL:
        __builtin___clear_cache(place, place + request.size);
        return protect(place, PROT_READ | PROT_EXEC);
    case UNSEAL:
        protect(place, PROT_READ | PROT_WRITE);
        // Falls through.
    case FREE:
        free(place);
        return 1;
    case RUN:
        return run_kernel();
    default:
        return 1;
    }
}

int main(void) {
    for (struct request request; receive_all(LINK, &request, sizeof request);) {
        uint64_t reply = serve(request);
        send_all(LINK, &reply, sizeof reply);
        if (request.operation == READ) send_all(LINK, (char *)request.address, request.size);
    }
    return 0;
}
