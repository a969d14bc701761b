// Each work-item reads what another wrote before the barrier, which on RDNA may have gone through another first-level cache.
kernel void rotate_globally(global int *values, int rounds) {
    uint own = get_local_id(0), opposite = own ^ 128;
    for (int round = 0; round < rounds; round++) {
        int taken = values[opposite];
        barrier(CLK_GLOBAL_MEM_FENCE);
        values[own] = taken + round;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

// This needs no coherent load.
kernel void rotate_locally(global int *values, local int *shared) {
    uint own = get_local_id(0);
    shared[own] = values[own];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[own] = shared[own ^ 1];
}

// Work-items leave a chain of links at any depth, and then meet.
#define FOLLOW(inner) if ((at = links[at]) > 0) { inner; depths[at]++; }
#define FOLLOW_4(inner) FOLLOW(FOLLOW(FOLLOW(FOLLOW(inner))))
#define SEARCH(inner) for (int n = links[at]; n > 0 && (at = links[at + n]) != 7; n--) { inner; }
#define SEARCH_4(inner) SEARCH(SEARCH(SEARCH(SEARCH(inner))))
#define KERNEL(name, walk) \
    kernel void name(global const int *links, global int *depths, local int *shared) { \
        int own = get_local_id(0), at = own; \
        walk; \
        shared[own] = at; \
        barrier(CLK_LOCAL_MEM_FENCE); \
        depths[own] = shared[own ^ 1]; \
    }
#define DIVIDE at = ((global const long *)links)[at] / ((global const long *)links)[at + 1]

KERNEL(branches_12, FOLLOW_4(FOLLOW_4(FOLLOW_4(DIVIDE))))
KERNEL(branches_24, FOLLOW_4(FOLLOW_4(FOLLOW_4(FOLLOW_4(FOLLOW_4(FOLLOW_4(DIVIDE)))))))
// Turnip would unroll this into 24 nested branches.
KERNEL(short_search, _Pragma("nounroll") for (int n = 0; n < 24 && (at = links[at]) > 0; n++) depths[at]++)
KERNEL(loops_4, SEARCH_4(DIVIDE))
KERNEL(loops_16, SEARCH_4(SEARCH_4(SEARCH_4(SEARCH_4(DIVIDE)))))
