// Reads of what nothing has written, and divisions by zero.

kernel void new_buffer(global int *out, global int *fresh) {
    WRONG(, fresh[ID] = 0);
    out[ID] = fresh[ID]; //~ uninitialized
}

kernel void sum_is_never_cleared(global int *fresh) {
    fresh[ID] WRONG(+=, =) ID; //~ uninitialized
}

kernel void upload_is_too_short(global int *out, global const int *half_written) {
    out[ID] = half_written[ID % WRONG(33, 32)]; //~ uninitialized
}

kernel void tile_is_partly_filled(global int *out) {
    local int tile[16];
    if (LOCAL_ID < WRONG(15, 16)) tile[LOCAL_ID] = ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = tile[15 - LOCAL_ID]; //~ uninitialized
}

kernel void only_the_first_group_fills(global int *out, local int *scratch) {
    if (WRONG(ID, LOCAL_ID) < 16) scratch[LOCAL_ID] = 1;
    out[ID] = scratch[LOCAL_ID]; //~ uninitialized
}

kernel void local_counter_is_never_cleared(global int *out) {
    local int count;
    if (WRONG(0, LOCAL_ID == 0)) count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = atomic_inc(&count); //~ uninitialized
}

kernel void private_array(global int *out, global const int *in) {
    int values[8];
    for (int i = 0; i < WRONG(7, 8); i++) values[i] = in[i];
    out[ID] = values[ID % 8]; //~ uninitialized
}

kernel void private_scalar(global int *out, global const int *in) {
    int best WRONG(, = 0);
    if (in[ID] > 3) best = in[ID];
    out[ID] = best; //~ uninitialized
}

kernel void private_sum(global int *out, global const int *in, int n) {
    int sum WRONG(, = 0);
    for (int i = 0; i < n; i++) sum += in[i]; out[ID] = sum; //~ uninitialized
}

kernel void quotient(global int *out, global const int *in) {
    out[ID] = 100 / (in[ID] + WRONG(0, 1)); //~ division-by-zero
}

kernel void remainder_by_an_argument(global int *out, int zero) {
    if (WRONG(1, zero)) out[ID] = (uint)ID % zero; //~ division-by-zero
}

kernel void one_lane_of_a_vector(global int *out, global const int *in) {
    long4 quotients = (long4)(100) / (long4)(1, 2, in[ID] - WRONG(7, 70), 4); //~ division-by-zero
    out[ID] = quotients.z;
}

kernel void member_of_a_struct(global int *out) {
    struct { int first, second; } pair;
    pair.first = ID;
    out[ID] = WRONG(pair.second, pair.first); //~ uninitialized
}

kernel void lane_of_a_vector(global int *out) {
    int4 lanes;
    lanes.x = ID;
    out[ID] = WRONG(lanes.y, lanes.x); //~ uninitialized
}

kernel void branch_on_a_flag(global int *out, int n) {
    bool is_large WRONG(, = false);
    if (n > 100) is_large = true;
    if (is_large) out[ID] = 1; //~ uninitialized
}
