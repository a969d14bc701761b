// Each kernel fills four integers for each work-item, in groups of 32.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ID ((int)get_global_id(0))

typedef struct { char tag; float3 position; long weights[3]; } Body;
constant short table[5] = {3, -1, 4, -1, 5};
global int counter = 7;
global int *global to_counter = &counter;

__attribute__((noinline)) Body heavier(Body body, int index) {
    body.weights[index % 3] += table[index % 5];
    return body;
}

kernel void structs(global int4 *out) {
    Body body = heavier((Body){'a', (float3)(1, 2, ID), {10, 20, 30}}, ID);
    out[ID] = (int4)(body.tag, body.position.z, body.weights[ID % 3], *to_counter);
}

kernel void control(global int4 *out) {
    int steps = 0, marks[8] = {0};
    for (int n = ID + 1; n != 1 && steps < 50; steps++) {
        switch (n % 4) {
        case 0: n /= 4; break;
        case 2: n /= 2; break;
        default: n = 3 * n + 1; marks[n & 7]++;
        }
    }
    out[ID] = (int4)(steps, marks[2], marks[4], get_local_size(ID % 4) + get_num_groups(0) + get_work_dim());
}

kernel void integers(global int4 *out) {
    uchar4 bytes = (uchar4)(ID, 250, 3, 128);
    out[ID] = (int4)(as_int(add_sat(bytes, bytes.wzyx)), mul_hi(ID << 24, -12345) + rotate(ID, 30) + clz(ID),
                     upsample((short)-ID, (ushort)ID) + abs_diff(ID, 40), as_int(shuffle(bytes, (uchar4)(3, ID, 0, 1))));
}

kernel void floats(global int4 *out) {
    float4 x = (float4)(ID, -0.75f, 1e10f, ID * 0.5f), whole;
    int exponent;
    ushort halves[4];
    vstore_half4_rtz(x, 0, (private half *)halves);
    float4 y = fract(x, &whole) + whole + frexp(x.z, &exponent) + ldexp(x, 2) + vload_half4(0, (private half *)halves);
    out[ID] = convert_int4_sat_rtp(clamp(y, -1e9f, 1e12f)) + select((int4)1, (int4)exponent, isless(x, (float4)3)) + (int)dot(x.xy, x.wy);
}

kernel void groups(global int4 *out) {
    local int cells[32], total;
    int lane = get_local_id(0);
    if (lane == 0) total = 0;
    cells[lane] = ID * ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&total, lane);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = (int4)(cells[31 - lane], total, work_group_scan_inclusive_add(ID), work_group_broadcast(ID, 3));
}

kernel void sub_groups(global int4 *out) {
    out[ID] = (int4)(sub_group_reduce_max(-ID), sub_group_shuffle_xor(ID, 5), sub_group_ballot(ID % 3).x,
                     get_sub_group_local_id() + sub_group_scan_exclusive_add((float)ID));
}

kernel void copies(global int4 *out) {
    local int4 staged[32];
    staged[get_local_id(0)] = ID;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t done = async_work_group_copy(out + 32 * get_group_id(0), staged, 32, 0);
    wait_group_events(1, &done);
}
