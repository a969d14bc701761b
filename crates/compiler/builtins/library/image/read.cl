// Image reads: the addressing and filter modes. No coordinate reads outside the image.
#include "layout.h"

#define ADDRESSING 0xe

INLINE uint4 to_color(uint format, uint4 channels) {
    uint one = type_is(format, SIGNED_INTEGERS | UNSIGNED_INTEGERS) ? 1 : as_uint(1.0f);
    switch (channel_order(format)) {
    case CLK_R:
    case CLK_DEPTH: return (uint4)(channels.x, 0, 0, one);
    case CLK_A: return (uint4)(0, 0, 0, channels.x);
    case CLK_RG: return (uint4)(channels.xy, 0, one);
    case CLK_RGB: return (uint4)(channels.xyz, one);
    case CLK_BGRA: return channels.zyxw;
    case CLK_ARGB: return channels.yzwx;
    case CLK_INTENSITY: return channels.xxxx;
    case CLK_LUMINANCE: return (uint4)(channels.xxx, one);
    default: return channels;
    }
}

// Without a sampler. Unlike a clamp, the branch leaves neighbouring work-items' addresses consecutive.
EXPORT uint4 __weft_image_load(Image image, int dimensions, int x, int y, int z, int layer) {
    uint4 channels = 0;
    int slice = dimensions == 3 ? z : clamp_index(layer, image->depth);
    if (is_inside(image, dimensions, x, y, z)) channels = __weft_image_channels(image, x, y, slice, true);
    return to_color(image->format, channels);
}

INLINE uint4 texel(Image image, int dimensions, int x, int y, int z, int layer, uint sampler) {
    bool wanted = (sampler & ADDRESSING) != CLK_ADDRESS_CLAMP | is_inside(image, dimensions, x, y, z);
    int slice = clamp_index(dimensions == 3 ? z : layer, image->depth);
    return __weft_image_channels(image, clamp_index(x, image->width), clamp_index(y, image->height), slice, wanted);
}

EXPORT uint4 __weft_image_sample_whole(Image image, int dimensions, int x, int y, int z, int layer, uint sampler) {
    return to_color(image->format, texel(image, dimensions, x, y, z, layer, sampler));
}

// The pixels that a coordinate falls between, before clamping, and the second one's weight.
typedef struct {
    int first, second;
    float weight;
} Span;

// Brings a coordinate of a repeating image into 0..1.
INLINE float fold(float at, uint addressing) {
    if (addressing == CLK_ADDRESS_REPEAT) at -= __builtin_elementwise_floor(at);
    if (addressing == CLK_ADDRESS_MIRRORED_REPEAT) {
        at = __builtin_fabsf(at - 2 * __builtin_elementwise_roundeven(at / 2));
    }
    return at;
}

INLINE float to_pixels(float at, int count, uint sampler) {
    at = fold(at, sampler & ADDRESSING);
    return sampler & CLK_NORMALIZED_COORDS_TRUE ? at * count : at;
}

INLINE Span locate(float at, int count, uint sampler, bool linear, bool used) {
    if (!used) return (Span){0, 0, 0};
    uint addressing = sampler & ADDRESSING;
    at = to_pixels(at, count, sampler);
    if (linear) at -= 0.5f;
    // Beyond these all is edge or border. A NaN goes to the low end.
    at = at > -1 ? at : -1;
    at = at < count ? at : count;
    float whole = __builtin_elementwise_floor(at);
    Span span = {whole, (int)whole + 1, at - whole};
    if (addressing == CLK_ADDRESS_REPEAT) {
        span.first += span.first < 0 ? count : span.first >= count ? -count : 0;
        span.second -= span.second >= count ? count : 0;
    }
    return span;
}

// Once folded, a mirrored image is one that is clamped to its edge.
INLINE float4 sample_texture(Image image, float u, float v, uint sampler) {
    global const Textures *textures = (global const Textures *)(image + 1);
    uint addressing = sampler & ADDRESSING;
    if (addressing == CLK_ADDRESS_REPEAT) {
        return __weft_sample_texture(textures->repeat, fold(u, addressing), fold(v, addressing));
    }
    ulong texture = addressing == CLK_ADDRESS_CLAMP ? textures->clamp : textures->clamp_to_edge;
    return __weft_sample_texture(texture, to_pixels(u, image->width, sampler), to_pixels(v, image->height, sampler));
}

EXPORT uint4 __weft_image_sample(Image image, int dimensions, float u, float v, float w, int layer, uint sampler) {
    bool linear = sampler & CLK_FILTER_LINEAR;
    if (__weft_has_textures() && dimensions == 2 && linear && has_textures(image->format)) {
        return to_color(image->format, as_uint4(sample_texture(image, u, v, sampler)));
    }
    Span x = locate(u, image->width, sampler, linear, true);
    Span y = locate(v, image->height, sampler, linear, dimensions > 1);
    Span z = locate(w, image->depth, sampler, linear, dimensions > 2);
    if (!linear) {
        return __weft_image_sample_whole(image, dimensions, x.first, y.first, z.first, layer, sampler);
    }

    float4 sum = -0.0f;
#define SHARE(span, end) (end ? span.weight : 1 - span.weight)
#define INDEX(span, end) (end ? span.second : span.first)
#define CORNER(i, j, k)                                                                                   \
    {                                                                                                     \
        _Pragma("OPENCL FP_CONTRACT ON")                                                                  \
        uint4 channels = texel(image, dimensions, INDEX(x, i), INDEX(y, j), INDEX(z, k), layer, sampler); \
        sum += SHARE(x, i) * SHARE(y, j) * SHARE(z, k) * as_float4(channels);                             \
    }
    CORNER(0, 0, 0) CORNER(1, 0, 0)
    if (dimensions > 1) {
        CORNER(0, 1, 0) CORNER(1, 1, 0)
    }
    if (dimensions > 2) {
        CORNER(0, 0, 1) CORNER(1, 0, 1) CORNER(0, 1, 1) CORNER(1, 1, 1)
    }
    return to_color(image->format, as_uint4(sum));
}
