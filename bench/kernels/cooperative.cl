// Work-items that cooperate through local memory, barriers and atomics.

kernel void reduce(global float *out, global const float *in, local float *part) {
    int l = get_local_id(0);
    part[l] = in[get_global_id(0)];
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < step) part[l] += part[l + step];
    }
    if (l == 0) out[get_group_id(0)] = part[0];
}

kernel void scan(global uint *out, global const uint *in) {
    local uint run[256];
    uint l = get_local_id(0);
    run[l] = in[get_global_id(0)];
    for (uint step = 1; step < 256; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint left = l >= step ? run[l - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        run[l] += left;
    }
    out[get_global_id(0)] = run[l];
}

kernel void histogram(global uint *out, global const uchar *in, int n) {
    local uint bins[256];
    int l = get_local_id(0);
    bins[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&bins[in[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = bins[l];
}

kernel void bitonic(global uint *out, global const uint *in) {
    local uint keys[256];
    uint l = get_local_id(0);
    keys[l] = in[get_global_id(0)];
    for (uint run = 2; run <= 256; run *= 2)
        for (uint gap = run / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint mine = keys[l], other = keys[l ^ gap];
            barrier(CLK_LOCAL_MEM_FENCE);
            keys[l] = ((l & run) == 0) == ((l & gap) == 0) ? min(mine, other) : max(mine, other);
        }
    out[get_global_id(0)] = keys[l];
}

// Few groups stride over a long array.
kernel void dot_product(global float *out, global const float4 *x, global const float4 *y, local float *part, uint n) {
    uint l = get_local_id(0);
    float sum = 0;
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) sum += dot(x[i], y[i]);
    part[l] = sum;
    for (uint step = 1; step < get_local_size(0); step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l % (2 * step) == 0) part[l] += part[l + step];
    }
    if (l == 0) out[get_group_id(0)] = part[0];
}
