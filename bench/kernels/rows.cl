// A row for each work-item, so that neighbouring work-items are a row apart in memory.

kernel void gemv_rows(global float *y, global const float *a, global const float *x, int width) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < width; k++) sum += a[row * width + k] * x[k];
    y[row] = sum;
}

kernel void layer_norm(global float *out, global const float *in, uint width) {
    size_t start = get_global_id(0) * width;
    float mean = 0, variance = 0;
    for (uint k = 0; k < width; k++) mean += in[start + k];
    mean /= width;
    for (uint k = 0; k < width; k++) variance += (in[start + k] - mean) * (in[start + k] - mean);
    float scale = rsqrt(variance / width + 1e-5f);
    for (uint k = 0; k < width; k++) out[start + k] = (in[start + k] - mean) * scale;
}

kernel void crc32(global uint *out, global const uchar *data, constant uint *table, int length) {
    global const uchar *at = data + get_global_id(0) * length, *end = at + length;
    uint crc = ~0u;
    while (at < end) crc = table[(crc ^ *at++) & 255] ^ crc >> 8;
    out[get_global_id(0)] = ~crc;
}

kernel void kmeans(global int *out, global const float *point, global const float *centre, int dimensions, int centres) {
    int i = get_global_id(0), nearest = 0;
    float least = FLT_MAX;
    for (int c = 0; c < centres; c++) {
        float distance = 0;
        for (int k = 0; k < dimensions; k++) {
            float d = point[i * dimensions + k] - centre[c * dimensions + k];
            distance += d * d;
        }
        if (distance < least) least = distance, nearest = c;
    }
    out[i] = nearest;
}

// A lower triangle: the last work-items have all the work.
kernel void triangle(global float *out, global const float *x) {
    int row = get_global_id(0);
    float sum = 0;
    for (int k = 0; k < row; k++) sum += fabs(x[row] - x[k]);
    out[row] = sum;
}
