// The device's side of printf. crates/shared/abi/src/printf.rs describes the buffer.
#include "primitives.h"

typedef struct {
    volatile uint used;
    uint capacity;
} Header;

// Claims `size` bytes for a record and writes its length. Gives the offset of its first item, or 0 if there is no room.
uint __weft_printf_reserve(global Header *header, uint size) {
    // Looking first keeps the count from wrapping, however many calls fail.
    if (header->used >= header->capacity || size > header->capacity) return 0;
    uint start = atomic_add(&header->used, size);
    if (start >= header->capacity) return 0;
    bool fits = size <= header->capacity - start;
    ((global uint *)header)[start / 4] = fits ? size : 0;
    return fits ? start + 4 : 0;
}

#define TEXT(space)                                                                           \
    uint __weft_printf_length_##space(space const uchar *text) {                              \
        uint length = 0;                                                                      \
        while (text && text[length]) length++;                                                \
        return length;                                                                        \
    }                                                                                         \
    void __weft_printf_copy_##space(global uchar *to, space const uchar *text, uint length) { \
        for (uint i = 0; i < length; i++) to[i] = text[i];                                    \
    }

TEXT(private)
TEXT(global)
TEXT(constant)
TEXT(local)
TEXT(generic)
