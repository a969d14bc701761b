// One row of a sub-group's block: an element of `size` bytes for each work-item, from the byte `x` on, unconverted.
// Beyond an edge a read repeats the pixel there, and a write is dropped.
#include "layout.h"

INLINE int row_length(Image image) { return image->width * pixel_size(image->format); }

// Whether the whole sub-group's elements are in the row, and the device can access each at once.
INLINE bool is_plain(Image image, global uchar *row, int size, int x) {
    bool is_aligned = !__weft_is_gpu() || (((uint)(size_t)row + x) & (size - 1)) == 0;
    return is_aligned & x >= 0 & x <= row_length(image) - size * (int)__weft_sub_group_size();
}

INLINE int own_byte(int size, int x) { return (uint)x + size * (uint)__weft_sub_group_local_id(); }

COLD ulong __weft_image_read_bytes(global uchar *row, int width, int pixel, int size, int x) {
    ulong bits = 0;
    for (int byte = 0; byte < size; byte++) {
        int at = (uint)x + byte;
        int column = clamp_index(at >> __builtin_ctz(pixel), width);
        bits |= (ulong)row[column * pixel + (at & (pixel - 1))] << 8 * byte;
    }
    return bits;
}

COLD void __weft_image_write_bytes(global uchar *row, int length, int size, int x, ulong bits) {
    for (int byte = 0; byte < size; byte++) {
        uint at = (uint)x + byte;
        if (at < (uint)length) row[at] = bits >> 8 * byte;
    }
}

EXPORT ulong __weft_image_block_read(Image image, int size, int x, int y) {
    global uchar *row = pixel_address(image, 0, clamp_index(y, image->height), 0);
    if (!is_plain(image, row, size, x)) {
        return __weft_image_read_bytes(row, image->width, pixel_size(image->format), size, own_byte(size, x));
    }
    global uchar *first = row + x;
    ulong own = __weft_sub_group_local_id();
    switch (size) {
    case 1: return first[own];
    case 2: return ((global ushort *)first)[own];
    case 4: return ((global uint *)first)[own];
    default: return ((global ulong *)first)[own];
    }
}

EXPORT void __weft_image_block_write(Image image, int size, int x, int y, ulong bits) {
    if ((uint)y >= (uint)image->height) return;
    global uchar *row = pixel_address(image, 0, y, 0);
    if (!is_plain(image, row, size, x)) {
        __weft_image_write_bytes(row, row_length(image), size, own_byte(size, x), bits);
        return;
    }
    global uchar *first = row + x;
    ulong own = __weft_sub_group_local_id();
    switch (size) {
    case 1: first[own] = bits; break;
    case 2: ((global ushort *)first)[own] = bits; break;
    case 4: ((global uint *)first)[own] = bits; break;
    default: ((global ulong *)first)[own] = bits;
    }
}
