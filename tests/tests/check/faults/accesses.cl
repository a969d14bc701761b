// Accesses within their object that its alignment or its flags forbid.

kernel void vector_at_any_element(global int *out, global const int *in) {
    global const int *start = in + ID % 8;
    out[ID] = (WRONG(*(global const int4 *)start, vload4(0, start))).y; //~ misaligned
}

kernel void word_at_an_odd_byte(global char *out) {
    if (ID == 0) *(global int *)(out + ID + WRONG(1, 4)) = 1; //~ misaligned
}

kernel void long_in_local_words(global long *out, local int *scratch) {
    scratch[LOCAL_ID] = ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ID < 7) out[ID] = *(local long *)(scratch + ID * WRONG(1, 2)); //~ misaligned
}

kernel void write_to_a_read_only_buffer(global int *out, global int *in) {
    WRONG(in, out)[ID] = 1; //~ forbidden-access
}

kernel void atomic_on_a_read_only_buffer(global int *out, global int *in) {
    atomic_add(WRONG(in, out), 1); //~ forbidden-access
}

kernel void read_of_a_write_only_buffer(global int *sink) {
    sink[ID] WRONG(+=, =) 1; //~ forbidden-access
}

kernel void misaligned_atomic(global char *out) {
    atomic_inc((global int *)(out + WRONG(2, 4))); //~ misaligned
}
