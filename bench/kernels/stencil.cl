// Neighbourhood kernels with border handling.

kernel void jacobi(global float *out, global const float *in, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    if (x == 0 || y == 0 || x == width - 1 || y == height - 1) {
        out[i] = in[i];
        return;
    }
    out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}

kernel void convolve(global float *out, global const float *in, constant float *taps, int radius, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1), t = 0;
    float sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++)
            sum += taps[t++] * in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    out[y * width + x] = sum;
}

kernel void heat3d(global float *out, global const float *in, int n) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), i = (z * n + y) * n + x;
    float here = in[i];
    float west = x > 0 ? in[i - 1] : here, east = x < n - 1 ? in[i + 1] : here;
    float south = y > 0 ? in[i - n] : here, north = y < n - 1 ? in[i + n] : here;
    float below = z > 0 ? in[i - n * n] : here, above = z < n - 1 ? in[i + n * n] : here;
    out[i] = 0.4f * here + 0.1f * (west + east + south + north + below + above);
}

// Each work-item marches along z with a window of nine planes. The input has a border of four.
kernel void wave3d(global float *out, global const float *in, constant float *weight, uint n) {
    uint x = get_global_id(0), y = get_global_id(1), row = n + 8, plane = row * row;
    uint at = (y + 4) * row + x + 4;
    float window[9];
    for (int k = 1; k < 9; k++) window[k] = in[at + (k - 1) * plane];
    at += 4 * plane;
    for (uint z = 0; z < n; z++, at += plane) {
        for (int k = 0; k < 8; k++) window[k] = window[k + 1];
        window[8] = in[at + 4 * plane];
        float sum = weight[0] * window[4];
        for (int k = 1; k <= 4; k++)
            sum += weight[k] * (window[4 - k] + window[4 + k] + in[at - k] + in[at + k] + in[at - k * row] + in[at + k * row]);
        out[(z * n + y) * n + x] = sum;
    }
}

// The group loads its tile and halo as one flat list, so the coordinates come from division and remainder.
kernel void halo_blur(global float *out, global const float *in, local float *tile, int radius, int width, int height) {
    int across = get_local_size(0) + 2 * radius, down = get_local_size(1) + 2 * radius;
    int left = get_group_id(0) * get_local_size(0) - radius, top = get_group_id(1) * get_local_size(1) - radius;
    int lx = get_local_id(0), ly = get_local_id(1), items = get_local_size(0) * get_local_size(1);
    for (int i = ly * get_local_size(0) + lx; i < across * down; i += items) {
        int x = left + i % across, y = top + i / across;
        tile[i] = x >= 0 && x < width && y >= 0 && y < height ? in[y * width + x] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int dy = 0; dy <= 2 * radius; dy++)
        for (int dx = 0; dx <= 2 * radius; dx++) sum += tile[(ly + dy) * across + lx + dx];
    out[get_global_id(1) * width + get_global_id(0)] = sum / ((2 * radius + 1) * (2 * radius + 1));
}

// A one-dimensional launch over a torus.
kernel void life(global uchar *next, global const uchar *cells, int width, int height) {
    int i = get_global_id(0), x = i % width, y = i / width, alive = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) alive += cells[(y + dy + height) % height * width + (x + dx + width) % width];
    next[i] = alive == 3 || (alive == 4 && cells[i]);
}
