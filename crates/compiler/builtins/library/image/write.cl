// Image writes: a colour becomes a pixel, stored at once. A write outside the image is dropped.
#include "layout.h"

INLINE uint4 to_channels(uint format, uint4 color) {
    switch (channel_order(format)) {
    case CLK_A: return color.wwww;
    case CLK_BGRA: return color.zyxw;
    case CLK_ARGB: return color.wxyz;
    default: return color;
    }
}

INLINE uint4 normalized(float4 reals, int4 least, int4 largest) {
    float4 low = __builtin_convertvector(least, float4);
    float4 high = __builtin_convertvector(largest, float4);
    float4 scaled = reals == reals ? reals * high : 0;
    scaled = scaled > low ? scaled : low;
    scaled = scaled < high ? scaled : high;
    return as_uint4(__builtin_convertvector(__builtin_elementwise_roundeven(scaled), int4));
}

// For a type of 8 or 16 bits.
INLINE uint4 narrow(uint format, uint4 channels) {
    int mask = (1 << channel_bits(format)) - 1;
    int4 high = mask >> 1;
    if (type_is(format, UNSIGNED_INTEGERS)) return __builtin_elementwise_min(channels, (uint4)mask);
    if (type_is(format, SIGNED_INTEGERS)) {
        return as_uint4(__builtin_elementwise_min(__builtin_elementwise_max(as_int4(channels), ~high), high) & mask);
    }
    if (channel_type(format) == CLK_HALF_FLOAT) {
        return __builtin_convertvector(as_ushort4(__builtin_convertvector(as_float4(channels), half4)), uint4);
    }
    if (type_is(format, SIGNED_NORMALIZED)) return normalized(as_float4(channels), ~high, high) & mask;
    return normalized(as_float4(channels), 0, mask);
}

INLINE uint4 to_words(uint format, uint4 channels) {
    if (channel_order(format) == CLK_RGB) {
        int outer = packed_bits(format);
        int green = green_bits(format);
        uint4 fields = normalized(as_float4(channels), 0, ((int4)1 << (int4)(outer, green, outer, 1)) - 1);
        return fields.x << (outer + green) | fields.y << outer | fields.z;
    }
    if (channel_bits(format) == 32) return channels;
    uint4 fields = narrow(format, channels);
    if (channel_bits(format) == 16) return (uint4)(fields.x | fields.y << 16, fields.z | fields.w << 16, 0, 0);
    return fields.x | fields.y << 8 | fields.z << 16 | fields.w << 24;
}

EXPORT void __weft_image_store(Image image, int dimensions, int x, int y, int z, int layer, uint4 color) {
    uint format = image->format;
    uint4 words = to_words(format, to_channels(format, color));
    if (!is_inside(image, dimensions, x, y, z)) return;
    global uchar *address = pixel_address(image, x, y, dimensions == 3 ? z : clamp_index(layer, image->depth));
    switch (pixel_size(format)) {
    case 1: *address = words.x; break;
    case 2: *(global ushort *)address = words.x; break;
    case 4: *(global uint *)address = words.x; break;
    case 8: *(global ulong *)address = words.x | (ulong)words.y << 32; break;
    default: *(global uint4 *)address = words;
    }
}
