// Faults that take OpenCL C 2.0 or later.

kernel void svm_overrun(global int *shared) {
    shared[ID + WRONG(1, 0)] = 1; //~ out-of-bounds
}

kernel void svm_pointer_into_the_middle(global int *shared_half) {
    shared_half[ID - WRONG(33, 32)] = 1; //~ out-of-bounds
}

int fetch(const int *from, int index) {
    return from[index]; //~ out-of-bounds generic_pointer
}

kernel void generic_pointer(global int *out, global int *other) {
    int own[4] = {1, 2, 3, 4};
    const int *from = ID < WRONG(5, 4) ? (int *)own : (int *)other;
    out[ID] = fetch(from, ID);
}

global int totals[32], after_totals[32];

kernel void program_variable(global int *out) {
    if (ID < WRONG(33, 32)) totals[ID] = after_totals[0]; //~ out-of-bounds
}

kernel void work_group_function_in_a_branch(global int *out) {
    if (WRONG(LOCAL_ID, get_group_id(0)) > 0)
        out[ID] = work_group_reduce_add(ID); //~ divergence
}

kernel void sub_group_function_in_a_branch(global int *out) {
    if (WRONG(get_sub_group_local_id(), get_sub_group_id()) % 2 == 0)
        out[ID] = sub_group_reduce_add(ID); //~ divergence
}

// Not for SPIR-V: clang does not declare this function.
kernel void block_read_in_a_branch(global uint *out, global uint *other) {
    if (WRONG(get_sub_group_local_id(), get_sub_group_id()) % 2 == 0)
        out[ID] = intel_sub_group_block_read(other); //~ divergence
}

// Not for SPIR-V: clang does not declare this function.
__attribute__((intel_reqd_sub_group_size(8)))
kernel void block_past_the_end(global uint *out, global uint *other) {
    out[ID] = intel_sub_group_block_read2(other + WRONG(49, 48)).y; //~ out-of-bounds
}

// Not for SPIR-V: clang does not declare this function.
kernel void group_product_in_a_branch(global int *out) {
    if (WRONG(LOCAL_ID, get_group_id(0)) > 0)
        out[ID] = work_group_reduce_mul(ID); //~ divergence
}

kernel void sub_group_barrier_in_a_branch(global int *out) {
    if (WRONG(get_sub_group_local_id(), get_sub_group_id()) == 0)
        sub_group_barrier(CLK_LOCAL_MEM_FENCE); //~ divergence
}

__attribute__((intel_reqd_sub_group_size(8)))
kernel void sub_group_barrier_orders_no_more(global int *out, local int *scratch) {
    scratch[LOCAL_ID] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    scratch[LOCAL_ID] = ID + 1; //~ race
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = scratch[LOCAL_ID ^ WRONG(8, 1)]; //~ race
}

// Each of `other` starts as its index.
kernel void last_group_adds_up(global int *out, global atomic_int *other) {
    if (LOCAL_ID != 0) return;
    out[get_group_id(0)] = ID + 100; //~ race
    if (atomic_fetch_add_explicit(other, 1, WRONG(memory_order_relaxed, memory_order_acq_rel), memory_scope_device) == 3)
        out[63] = out[0] + out[1] + out[2] + out[3]; //~ race
}
