// Memory that work-items hand to each other through atomics and fences. Each of `out` and `other` starts as its index.

kernel void lock_without_fences(global int *out, global int *other) {
    if (LOCAL_ID != 0) return;
    while (atomic_xchg(other, 1)) {}
    WRONG(, mem_fence(CLK_GLOBAL_MEM_FENCE));
    out[0] += ID + 1; //~ race
    WRONG(, mem_fence(CLK_GLOBAL_MEM_FENCE));
    atomic_xchg(other, 0);
}

kernel void each_group_has_its_own_lock(global int *out, global atomic_int *other) {
    if (LOCAL_ID != 0) return;
    int open = WRONG(get_group_id(0), 0);
    while (atomic_exchange_explicit(other + open, -1, memory_order_acquire) != open) {}
    out[0] += ID + 1; //~ race
    atomic_store_explicit(other + open, open, memory_order_release);
}

kernel void flag_is_raised_too_early(global int *out) {
    local int message;
    local atomic_int flag;
    if (LOCAL_ID == 0) message = 0, atomic_init(&flag, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (LOCAL_ID == 3) {
        WRONG(, message = 7);
        atomic_store(&flag, 1);
        WRONG(message = 7, ); //~ race
    }
    while (!atomic_load(&flag)) {}
    out[ID] = message; //~ race
}

// The last group to arrive reads what all have written, and clears the counter for the next launch.
kernel void last_group_without_a_barrier(global int *out, global int *other) {
    local bool is_last;
    out[ID] = -ID; //~ race
    WRONG(, barrier(CLK_GLOBAL_MEM_FENCE));
    if (LOCAL_ID == 0) {
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        is_last = atomic_inc(other) == get_num_groups(0) - 1;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (!is_last) return;
    other[1 + LOCAL_ID] = out[LOCAL_ID] + out[48 + LOCAL_ID]; //~ race
    if (LOCAL_ID == 0) other[0] = 0;
}

kernel void sum_by_compare_and_exchange(global int *other) {
    int old;
    do old = *(WRONG(, volatile) global int *)other; //~ race
    while (atomic_cmpxchg(other, old, old + 1) != old); //~ race
}

// Not for SPIR-V, in which clang writes the whole vector.
kernel void components_of_one_vector(global int4 *out) {
    if (ID % 4 == 0) out[ID / 4].xy = ID + 100; //~ race
    if (ID % 4 == 1) out[ID / 4].w = out[ID / 4].WRONG(y, z); //~ race
}
