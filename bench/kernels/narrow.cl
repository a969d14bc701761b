// Bytes and shorts.

// The input has a border of one.
kernel void sobel(global uchar *out, global const uchar *in, int width) {
    int x = get_global_id(0), y = get_global_id(1), row = width + 2;
    global const uchar *p = in + (y + 1) * row + x + 1;
    short across = p[1 - row] - p[-1 - row] + 2 * (p[1] - p[-1]) + p[1 + row] - p[row - 1];
    short down = p[row - 1] - p[-1 - row] + 2 * (p[row] - p[-row]) + p[row + 1] - p[1 - row];
    out[y * width + x] = convert_uchar_sat((abs(across) + abs(down)) >> 2);
}

kernel void blend(global uchar4 *out, global const uchar4 *front, global const uchar4 *back) {
    size_t i = get_global_id(0);
    ushort4 a = convert_ushort4(front[i]), b = convert_ushort4(back[i]);
    ushort4 mixed = (a * a.w + b * (ushort)(255 - a.w) + (ushort)127) / (ushort)255;
    out[i] = convert_uchar4(mixed);
}

kernel void fir_q15(global short *out, global const short *in, constant short *taps, int count) {
    int i = get_global_id(0), sum = 1 << 14;
    for (int k = 0; k < count; k++) sum += in[i + k] * taps[k];
    out[i] = convert_short_sat(sum >> 15);
}

// A group matches one 8x8 block; each work-item tries one displacement. `before` is 16 wider and higher.
kernel void block_match(global ushort *cost, global const uchar *now, global const uchar *before, int width) {
    int bx = get_group_id(0) * 8, by = get_group_id(1) * 8, dx = get_local_id(0), dy = get_local_id(1);
    ushort sum = 0;
    for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++)
            sum += abs_diff(now[(by + y) * width + bx + x], before[(by + y + dy) * (width + 16) + bx + x + dx]);
    cost[get_global_id(1) * get_global_size(0) + get_global_id(0)] = sum;
}
