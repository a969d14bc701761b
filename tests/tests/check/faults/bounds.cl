// Accesses outside their object.

kernel void one_past_the_end(global int *out) {
    out[ID + WRONG(1, 0)] = 1; //~ out-of-bounds
}

kernel void before_the_start(global int *out, global const int *in) {
    out[ID] = in[WRONG(ID - 1, max(ID - 1, 0))]; //~ out-of-bounds
}

kernel void loop_includes_its_limit(global int *out, global const int *in, int n) {
    int sum = 0;
    for (int i = 0; WRONG(i <= n, i < n); i++)
        sum += in[i]; //~ out-of-bounds
    out[ID] = sum;
}

kernel void index_from_memory(global int *out, global const int *in) {
    out[in[ID] * WRONG(2, 1)] = 1; //~ out-of-bounds
}

kernel void far_away(global int *out) {
    if (ID == 5) out[WRONG(1L << 36, 1)] = 1; //~ out-of-bounds
}

kernel void unsigned_index_wraps(global int *out, global const int *in, int zero) {
    uint left = ID + zero - 1;
    if (WRONG(left >= 0, left < ID)) out[ID] = in[left]; //~ out-of-bounds
}

kernel void lands_in_another_buffer(global int *out, global int *other) {
    long apart = (long)((ulong)other - (ulong)out) / 4;
    WRONG(out[apart + ID], other[ID]) = 1; //~ out-of-bounds
}

kernel void stays_in_the_parent_buffer(global int *first_half) {
    if (ID < WRONG(33, 32)) first_half[ID] = 1; //~ out-of-bounds
}

kernel void vector_straddles_the_end(global int *out, global const int *in) {
    out[ID] = vload4(0, in + min(ID, WRONG(61, 60))).w; //~ out-of-bounds
}

kernel void vector_store(global int *out) {
    if (ID < WRONG(22, 21)) vstore3((int3)(1), ID, out); //~ out-of-bounds
}

kernel void bytes_taken_for_elements(global long *out) {
    if (ID < WRONG(64, 32)) out[ID] = 1; //~ out-of-bounds
}

kernel void half_store(global half *out) {
    vstore_half(1.0f, ID * 2 + WRONG(2, 1), out); //~ out-of-bounds
}

kernel void atomic_bin(global int *out, global const int *in) {
    atomic_inc(&out[in[ID] + WRONG(1, 0)]); //~ out-of-bounds
}

typedef struct { int fields[12]; } Record;

kernel void record_copy(global Record *out, global const Record *in) {
    if (ID < 5) out[ID] = in[ID + WRONG(1, 0)]; //~ out-of-bounds
}

kernel void pointer_walks_off(global int *out, global const int *in, int n) {
    int sum = 0;
    for (global const int *at = in + ID % 3; at < in + n + WRONG(2, 0); at += 3)
        sum += *at; //~ out-of-bounds
    out[ID] = sum;
}

kernel void pointer_is_chosen(global int *out, global const int *in, global const int *first_half) {
    global const int *from = ID < WRONG(40, 32) ? first_half : in;
    out[ID] = from[ID]; //~ out-of-bounds
}

int fetch(global const int *from, int index) {
    return from[index]; //~ out-of-bounds in_a_helper
}

kernel void in_a_helper(global int *out, global const int *in) {
    out[ID] = fetch(in, ID + WRONG(1, 0));
}

kernel void null_buffer(global int *out, global const int *null) {
    if (WRONG(1, null)) out[ID] = null[ID]; //~ out-of-bounds
}

kernel void constant_argument(global int *out, constant int *table) {
    out[ID] = table[WRONG(ID, LOCAL_ID)]; //~ out-of-bounds
}

constant int weights[3] = {1, 4, 6};
constant int more_weights[3] = {7, 8, 9};

kernel void constant_variable(global int *out) {
    out[ID] = weights[ID % WRONG(4, 3)] + more_weights[ID % 3]; //~ out-of-bounds
}

kernel void local_argument(global int *out, local int *scratch, local int *more_scratch) {
    scratch[WRONG(ID, LOCAL_ID)] = 1; //~ out-of-bounds
}

kernel void local_halo(global int *out) {
    local int tile[16], next_tile[16];
    tile[LOCAL_ID] = next_tile[LOCAL_ID] = ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = tile[min(LOCAL_ID + 1, WRONG(16, 15))] + next_tile[0]; //~ out-of-bounds
}

kernel void local_row(global int *out) {
    local int tile[4][4];
    tile[LOCAL_ID / 4][LOCAL_ID % 4] = ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = tile[1][LOCAL_ID % WRONG(5, 4)]; //~ out-of-bounds
}

kernel void private_array(global int *out, global const int *in) {
    int window[4] = {1, 2, 3, 4};
    window[in[ID] % WRONG(5, 4)] = 0; //~ out-of-bounds
    out[ID] = window[ID % 4];
}

kernel void private_array_in_a_fixed_loop(global int *out) {
    int sums[4];
    for (int i = 0; i < WRONG(5, 4); i++)
        sums[i] = ID + i; //~ out-of-bounds
    out[ID] = sums[0] + sums[3];
}

void clear(private int *values, int count) {
    while (count--) values[count] = 0; //~ out-of-bounds private_array_in_a_helper
}

kernel void private_array_in_a_helper(global int *out, int n) {
    int values[8];
    clear(values, n / 8 + WRONG(1, 0));
    out[ID] = values[ID % 8];
}

kernel void asynchronous_copy(global int *out, global const int *in, local int *scratch) {
    event_t copied = async_work_group_copy(scratch, in + get_group_id(0) * 16 + WRONG(1, 0), 16, 0); //~ out-of-bounds
    wait_group_events(1, &copied);
}

kernel void array_in_a_struct(global int *out, int n) {
    struct { int values[4], after; } record = {{0}, 0};
    record.values[n / 16 - WRONG(0, 1)] = 1; //~ out-of-bounds
    out[ID] = record.after;
}
