// Work-items that reach the same bytes in no order.

kernel void missing_barrier(global int *out, local int *scratch) {
    scratch[LOCAL_ID] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    scratch[LOCAL_ID] = ID + 1; //~ race
    WRONG(, barrier(CLK_LOCAL_MEM_FENCE));
    out[ID] = scratch[15 - LOCAL_ID]; //~ race
}

kernel void tile_is_reused_too_early(global int *out, global const int *in) {
    local int tile[16];
    int sum = 0;
    for (int start = 0; start < 64; start += 16) {
        tile[LOCAL_ID] = in[start + LOCAL_ID]; //~ race
        barrier(CLK_LOCAL_MEM_FENCE);
        sum += tile[(LOCAL_ID + 1) % 16]; //~ race
        WRONG(, barrier(CLK_LOCAL_MEM_FENCE));
    }
    out[ID] = sum;
}

kernel void reduction_in_lock_step(global int *out, volatile local int *scratch) {
    scratch[LOCAL_ID] = ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 8; step > 0; step /= 2) {
        if (LOCAL_ID < step) scratch[LOCAL_ID] += scratch[LOCAL_ID + step]; //~ race
        WRONG(, barrier(CLK_LOCAL_MEM_FENCE));
    }
    if (LOCAL_ID == 0) out[ID] = scratch[0];
}

kernel void scan_in_place(global int *out, local int *scratch) {
    scratch[LOCAL_ID] = ID + 1;
    for (int step = 1; step < 16; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int left = LOCAL_ID >= step ? scratch[LOCAL_ID - step] : 0; //~ race
        WRONG(, barrier(CLK_LOCAL_MEM_FENCE));
        if (LOCAL_ID >= step) scratch[LOCAL_ID] += left; //~ race
    }
    out[ID] = scratch[LOCAL_ID];
}

kernel void all_write_one_local_word(global int *out) {
    local int winner;
    if (WRONG(1, LOCAL_ID == 0)) winner = ID; //~ race
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = winner;
}

kernel void fence_is_no_barrier(global int *out, local int *scratch) {
    scratch[LOCAL_ID] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    scratch[LOCAL_ID] = ID + 1; //~ race
    WRONG(mem_fence, barrier)(CLK_LOCAL_MEM_FENCE);
    out[ID] = scratch[LOCAL_ID ^ 1]; //~ race
}

kernel void barrier_for_the_wrong_memory(global int *out, global int *other) {
    other[ID] = -ID - 1; //~ race
    barrier(WRONG(CLK_LOCAL_MEM_FENCE, CLK_GLOBAL_MEM_FENCE));
    out[ID] = other[ID ^ 1]; //~ race
}

kernel void barrier_does_not_order_groups(global int *out, global int *other) {
    other[ID] = -ID - 1; //~ race
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[ID] = other[ID ^ WRONG(16, 8)]; //~ race
}

kernel void histogram_without_atomics(global int *out, global const int *in) {
    WRONG(out[in[ID] % 4]++, atomic_inc(&out[in[ID] % 4])); //~ race
}

kernel void groups_share_a_result(global int *out) {
    if (LOCAL_ID == 0) out[WRONG(0, get_group_id(0))] = ID + 1; //~ race
}

kernel void stencil_in_place(global int *out, global int *other) {
    int right = out[min(ID + 1, 63)]; //~ race
    WRONG(out, other)[ID] = right + 100; //~ race
}

kernel void two_arguments_are_one_buffer(global int *out, global const int *out_again) {
    int mirrored = out_again[WRONG(63 - ID, ID)]; //~ race
    out[ID] = mirrored + 100; //~ race
}

kernel void counter_is_cleared_beside_atomics(global int *out) {
    local int count;
    if (LOCAL_ID == 0) count = 0; //~ race
    WRONG(, barrier(CLK_LOCAL_MEM_FENCE));
    atomic_inc(&count); //~ race
}

kernel void plain_read_beside_atomics(global int *out, global int *other) {
    atomic_inc(other); //~ race
    out[ID] = WRONG(other[0], atomic_add(other, 0)); //~ race
}

kernel void vectors_overlap(global int *out) {
    if (ID < 16) vstore4((int4)(ID + 100), 0, out + ID * WRONG(3, 4)); //~ race
}

kernel void byte_within_another_s_word(global int *out) {
    if (ID == 0) out[0] = -1; //~ race
    if (ID == 1) ((global char *)out)[WRONG(3, 4)] = 5; //~ race
}

kernel void neighbours_share_a_byte(global char *out) {
    out[ID / WRONG(2, 1)] = ID; //~ race
}

kernel void all_raise_one_flag(global int *out) {
    if (WRONG(ID % 2, ID == 1)) out[0] = 1; //~ same-value-race
}

kernel void copy_is_read_before_its_wait(global int *out, global const int *in, local int *scratch) {
    event_t copied = async_work_group_copy(scratch, in, 16, 0); //~ race
    WRONG(, wait_group_events(1, &copied));
    out[ID] = scratch[LOCAL_ID]; //~ race
    WRONG(wait_group_events(1, &copied), );
}
