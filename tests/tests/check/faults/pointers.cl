// Pointers that take a long way from their object to their use.

typedef struct { global const int *start; int stride; } View;

int at(const View *view, int index) {
    return view->start[index * view->stride]; //~ out-of-bounds in_a_struct
}

kernel void in_a_struct(global int *out, global const int *in) {
    View view = {in, WRONG(2, 1)};
    View copy = view;
    out[ID] = at(&copy, ID);
}

kernel void in_an_array(global int *out, global const int *in, global const int *first_half) {
    global const int *sources[2] = {in, first_half};
    out[ID] = sources[ID % 2][ID / WRONG(1, 2)]; //~ out-of-bounds
}

kernel void through_shared_memory(global int *out, global const int *in) {
    local ulong address;
    if (LOCAL_ID == 0) address = (ulong)(in + 8);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = ((global const int *)address)[ID - WRONG(7, 8)]; //~ out-of-bounds
}

kernel void rounded_up(global int *out) {
    local char bytes[96];
    local int *words = (local int *)(((size_t)bytes + 3) & ~(size_t)3);
    words[LOCAL_ID + WRONG(9, 7)] = ID; //~ out-of-bounds
}

kernel void swapped_each_round(global int *out, int n) {
    local int large[17], small[16];
    local int *from = small, *to = large;
    from[LOCAL_ID] = ID;
    for (int round = 0; round < n / 16; round++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        to[LOCAL_ID + (WRONG(LOCAL_ID == 15 && round == 3, 0))] = from[15 - LOCAL_ID]; //~ out-of-bounds
        local int *last = from;
        from = to, to = last;
    }
}

kernel void unused_read(global const int *in) {
    int unused = in[ID + WRONG(1, 0)]; //~ out-of-bounds
}

kernel void result_of_a_built_in(global float *out) {
    float wholes[2];
    out[ID] = fract(ID * 0.3f, wholes + ID % WRONG(3, 2)); //~ out-of-bounds
}
