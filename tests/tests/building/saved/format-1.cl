// The source of format-1.bin, built with -cl-std=CL3.0. The binary is never made again: it stands for users' own.

typedef struct { char tag; float3 weights; long offset; } Settings;

constant int primes[] = {2, 3, 5, 7};
constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
global int launches = 40;

inline int weigh(const Settings *settings, int x) { return dot(settings->weights, (float3)(x)) + settings->tag; }

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void reverse(global long *out, local int *shared, Settings settings) {
    size_t id = get_local_id(0);
    shared[id] = weigh(&settings, primes[id]);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = shared[3 - id] + settings.offset;
}

kernel void store(global int *out) { *out = atomic_inc(&launches) + (int)sqrt(4.0f); }

kernel void pick(read_only image2d_t image, global uint *out) { *out = read_imageui(image, nearest, (int2)(9, 0)).x; }
