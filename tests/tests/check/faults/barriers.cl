// Barriers that only some of a group reach.

kernel void in_a_branch(global int *out) {
    if (WRONG(LOCAL_ID < 8, get_group_id(0) < 2))
        barrier(CLK_LOCAL_MEM_FENCE); //~ divergence
    out[ID] = 1;
}

kernel void after_an_early_return(global int *out, int n) {
    if (ID >= n - WRONG(4, 16)) return;
    barrier(CLK_LOCAL_MEM_FENCE); //~ divergence
    out[ID] = 1;
}

kernel void in_a_loop_of_uneven_length(global int *out, int n) {
    for (int i = LOCAL_ID; i < n - WRONG(1, 0); i += 16)
        barrier(CLK_LOCAL_MEM_FENCE); //~ divergence
    out[ID] = 1;
}

void meet(void) {
    barrier(CLK_GLOBAL_MEM_FENCE); //~ divergence in_a_helper
}

kernel void in_a_helper(global int *out, global const int *in) {
    if (in[WRONG(ID, 1)] % 2) meet();
    out[ID] = 1;
}

kernel void copy_by_the_first_work_item(global const int *in, local int *scratch) {
    if (WRONG(LOCAL_ID == 0, 1)) {
        event_t copied = async_work_group_copy(scratch, in, 16, 0); wait_group_events(1, &copied); //~ divergence
    }
}

kernel void one_barrier_in_each_branch(global int *out) {
    if (WRONG(LOCAL_ID, get_group_id(0)) < 2) { out[ID] = 1; barrier(CLK_LOCAL_MEM_FENCE); } else { barrier(CLK_LOCAL_MEM_FENCE); out[ID] = 2; } //~ divergence
}

kernel void copy_from_each_one_s_own_place(global const int *in, local int *scratch) {
    event_t copied = async_work_group_copy(scratch, in + WRONG(LOCAL_ID, 1), 16, 0); //~ divergence
    wait_group_events(1, &copied);
}

kernel void copy_is_never_waited_for(global const int *in, local int *scratch) {
    event_t copied = async_work_group_copy(scratch, in, 16, 0); //~ divergence
    WRONG(, wait_group_events(1, &copied));
}
