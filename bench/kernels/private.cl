// Private arrays, indexed at run time.

// The eight least distances to a list of points, kept in order by insertion.
kernel void nearest8(global float *out, global const float2 *query, global const float2 *point, int count) {
    int i = get_global_id(0);
    float best[8];
    for (int k = 0; k < 8; k++) best[k] = INFINITY;
    for (int j = 0; j < count; j++) {
        float2 d = point[j] - query[i];
        float distance = d.x * d.x + d.y * d.y;
        if (distance >= best[7]) continue;
        int k = 7;
        for (; k > 0 && best[k - 1] > distance; k--) best[k] = best[k - 1];
        best[k] = distance;
    }
    for (int k = 0; k < 8; k++) out[i * 8 + k] = best[k];
}

kernel void edit_distance(global int *out, global const uchar *words, constant uchar *pattern, int length) {
    global const uchar *word = words + get_global_id(0) * length;
    int row[65];
    for (int j = 0; j <= length; j++) row[j] = j;
    for (int i = 0; i < length; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int above = row[j];
            row[j] = min(min(above, row[j - 1]) + 1, diagonal + (word[i] != pattern[j - 1]));
            diagonal = above;
        }
    }
    out[get_global_id(0)] = row[length];
}

// The commonest of 16 labels in a 5x5 window. The input has a border of two.
kernel void mode_filter(global uchar *out, global const uchar *label, int width) {
    int x = get_global_id(0), y = get_global_id(1), votes[16] = {0}, winner = 0;
    for (int dy = 0; dy < 5; dy++)
        for (int dx = 0; dx < 5; dx++) votes[label[(y + dy) * (width + 4) + x + dx]]++;
    for (int k = 1; k < 16; k++)
        if (votes[k] > votes[winner]) winner = k;
    out[y * width + x] = winner;
}

// Counts the leaves that hold a point, in a complete binary tree of intervals, with a stack.
kernel void tree_walk(global int *out, global const float *point, global const float2 *span, int leaves) {
    float p = point[get_global_id(0)];
    int stack[24], depth = 0, found = 0;
    stack[depth++] = 1;
    while (depth > 0) {
        int node = stack[--depth];
        if (p < span[node].x || p > span[node].y) continue;
        if (node >= leaves) {
            found++;
        } else {
            stack[depth++] = 2 * node;
            stack[depth++] = 2 * node + 1;
        }
    }
    out[get_global_id(0)] = found;
}
