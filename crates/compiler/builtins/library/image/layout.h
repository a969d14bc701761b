// An image's descriptor, as crates/shared/abi/src/image.rs lays it out, and what its format says of a pixel.
#pragma once
#include "primitives.h"

// Each exported function is inlined into the kernel, where a known format and sampler leave no branch.
#define EXPORT __attribute__((always_inline))

typedef struct {
    global uchar *data;
    ulong row_pitch, slice_pitch;
    int width, height, depth;
    uint format;
} Descriptor;
typedef global const Descriptor *Image;

// They follow a descriptor whose format says so.
typedef struct {
    ulong clamp_to_edge, clamp, repeat;
} Textures;

INLINE uint channel_order(uint format) { return 0x1000 | (format & 0xff); }
INLINE uint channel_type(uint format) { return 0x1000 | (format >> 8 & 0xff); }
INLINE bool is_large(uint format) { return format >> 16 & 1; }
INLINE bool has_textures(uint format) { return format >> 17 & 1; }

#define BIT(type) (1 << (CLK_##type & 15))
INLINE bool type_is(uint format, uint set) { return set >> (channel_type(format) & 15) & 1; }
#define SIGNED_INTEGERS (BIT(SIGNED_INT8) | BIT(SIGNED_INT16) | BIT(SIGNED_INT32))
#define UNSIGNED_INTEGERS (BIT(UNSIGNED_INT8) | BIT(UNSIGNED_INT16) | BIT(UNSIGNED_INT32))
#define SIGNED_NORMALIZED (BIT(SNORM_INT8) | BIT(SNORM_INT16))

// Of a channel, or of the whole pixel for a packed type.
INLINE uint channel_bits(uint format) {
    if (type_is(format, BIT(SNORM_INT8) | BIT(UNORM_INT8) | BIT(SIGNED_INT8) | BIT(UNSIGNED_INT8))) return 8;
    return type_is(format, BIT(SIGNED_INT32) | BIT(UNSIGNED_INT32) | BIT(FLOAT) | BIT(UNORM_INT_101010)) ? 32 : 16;
}

INLINE int pixel_size(uint format) {
    uint order = channel_order(format);
    bool four = order == CLK_RGBA | order == CLK_BGRA | order == CLK_ARGB | order == CLK_sRGBA;
    return channel_bits(format) / 8 * (four ? 4 : order == CLK_RG ? 2 : 1);
}

// The bits of red or blue, and of green, in a packed pixel.
INLINE uint packed_bits(uint format) { return channel_type(format) == CLK_UNORM_INT_101010 ? 10 : 5; }
INLINE uint green_bits(uint format) { return packed_bits(format) + (channel_type(format) == CLK_UNORM_SHORT_565); }

// 32-bit offsets are cheaper to compute and to gather with.
INLINE global uchar *pixel_address(Image image, int x, int y, int z) {
    int size = pixel_size(image->format);
    if (is_large(image->format)) return image->data + ((long)x * size + y * image->row_pitch + z * image->slice_pitch);
    return image->data + (x * size + y * (int)image->row_pitch + z * (int)image->slice_pitch);
}

INLINE bool is_inside(Image image, int dimensions, int x, int y, int z) {
    return (uint)x < (uint)image->width & (dimensions < 2 | (uint)y < (uint)image->height) &
           (dimensions < 3 | (uint)z < (uint)image->depth);
}

INLINE int clamp_index(int index, int count) {
    return __builtin_elementwise_min((uint)__builtin_elementwise_max(index, 0), (uint)count - 1);
}

// The channels of the pixel at a place inside the image, in memory order: floats, or integers for an integer format.
// Where `wanted` is false they are zeros, which are the border's colour in every order.
uint4 __weft_image_channels(Image image, int x, int y, int z, bool wanted);
