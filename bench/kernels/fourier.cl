// Small transforms, in registers and in local memory.

float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

void butterfly(float2 *a, float2 *b, float2 twiddle) {
    float2 turned = times(*b, twiddle);
    *b = *a - turned;
    *a += turned;
}

constant float2 eighths[4] = {(float2)(1, 0), (float2)(M_SQRT1_2_F, -M_SQRT1_2_F), (float2)(0, -1), (float2)(-M_SQRT1_2_F)};

// One transform of eight points for each work-item, down a column.
kernel void fft8(global float2 *out, global const float2 *in) {
    size_t i = get_global_id(0), n = get_global_size(0);
    float2 v[8];
    for (int k = 0; k < 8; k++) v[(k & 1) << 2 | (k & 2) | k >> 2] = in[k * n + i];
    for (int span = 1; span < 8; span *= 2)
        for (int k = 0; k < 8; k++)
            if (!(k & span)) butterfly(&v[k], &v[k + span], eighths[k % span * (4 / span)]);
    for (int k = 0; k < 8; k++) out[k * n + i] = v[k];
}

// One transform of 256 points for each group of 128, in Stockham's order.
kernel void fft256(global float2 *out, global const float2 *in) {
    local float2 work[256];
    uint l = get_local_id(0), base = get_group_id(0) * 256;
    float2 a = in[base + l], b = in[base + l + 128];
    for (uint span = 1; span < 256; span *= 2) {
        uint k = l & (span - 1), to = 2 * l - k;
        float cosine, sine = sincos(-M_PI_F * k / span, &cosine);
        butterfly(&a, &b, (float2)(cosine, sine));
        barrier(CLK_LOCAL_MEM_FENCE);
        work[to] = a;
        work[to + span] = b;
        barrier(CLK_LOCAL_MEM_FENCE);
        a = work[l];
        b = work[l + 128];
    }
    out[base + l] = a;
    out[base + l + 128] = b;
}

// One 8x8 block for each group of 8x8.
kernel void dct8x8(global float *out, global const float *in, constant float *basis, int width) {
    local float block[8][8];
    int x = get_local_id(0), y = get_local_id(1), i = get_global_id(1) * width + get_global_id(0);
    float sum = 0;
    for (int k = 0; k < 8; k++) sum += basis[y * 8 + k] * in[i + (k - y) * width];
    block[y][x] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    for (int k = 0; k < 8; k++) sum += block[y][k] * basis[x * 8 + k];
    out[i] = sum;
}
