// Fetches a pixel in one load, and turns its channels into numbers.
#include "layout.h"
#include "srgb.h"

INLINE uint4 load_words(global const uchar *address, int size) {
    if (size == 16) return *(global const uint4 *)address;
    if (size == 8) {
        ulong both = *(global const ulong *)address;
        return (uint4)(both, both >> 32, 0, 0);
    }
    uint word = size == 4 ? *(global const uint *)address : size == 2 ? *(global const ushort *)address : *address;
    return (uint4)(word, 0, 0, 0);
}

INLINE float4 to_floats(uint4 channels) { return __builtin_convertvector(as_int4(channels), float4); }

INLINE float4 unpack(uint format, uint word) {
    uint outer = packed_bits(format);
    uint green = green_bits(format);
    uint4 largest = ((uint4)1 << (uint4)(outer, green, outer, 1)) - 1;
    return to_floats((uint4)(word >> (outer + green), word >> outer, word, 0) & largest) / to_floats(largest);
}

EXPORT uint4 __weft_image_channels(Image image, int x, int y, int z, bool wanted) {
    uint format = image->format;
    uint bits = channel_bits(format);
    uint4 words = load_words(pixel_address(image, x, y, z), pixel_size(format)) & (uint4)(-(uint)wanted);
    if (channel_order(format) == CLK_RGB) return as_uint4(unpack(format, words.x));
    if (bits == 32) return words;

    // Each channel goes to the top of a word, and comes down with or without its sign.
    uint4 raised = bits == 8 ? words.xxxx << (uint4)(24, 16, 8, 0) : words.xxyy << (uint4)(16, 0, 16, 0);
    bool is_signed = type_is(format, SIGNED_INTEGERS | SIGNED_NORMALIZED);
    uint4 channels = is_signed ? as_uint4(as_int4(raised) >> (32 - bits)) : raised >> (32 - bits);
    if (type_is(format, SIGNED_INTEGERS | UNSIGNED_INTEGERS)) return channels;
    if (channel_type(format) == CLK_HALF_FLOAT) {
        return as_uint4(__builtin_convertvector(as_half4(__builtin_convertvector(channels, ushort4)), float4));
    }
    float4 reals = to_floats(channels) * (1.0f / ((1 << (bits - is_signed)) - 1));
    if (is_signed) reals = reals < -1 ? -1 : reals;
    if (channel_order(format) == CLK_sRGBA) {
        reals.xyz = (float3)(LINEAR_OF_SRGB[channels.x], LINEAR_OF_SRGB[channels.y], LINEAR_OF_SRGB[channels.z]);
    }
    return as_uint4(reals);
}
