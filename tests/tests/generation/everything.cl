// What a shader does in another way when the GPU has the optional features that lavapipe lacks.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

__attribute__((noinline)) void bump(uchar *bytes, int at) { bytes[at]++; }

kernel void everything(global half4 *halves, global atomic_float *total, global double *wide, local ulong *longs, int n) {
    local uchar bytes[100];
    local float4 quads[16];
    local atomic_float sum;
    local atomic_ulong largest;
    int i = get_local_id(0);
    uchar own[8] = {1, 2, 3};
    bump(bytes, i);
    bump(own, n);
    quads[i] = convert_float4(halves[i] * (half)1.5f + halves[n] / halves[0]);
    ((local ushort *)longs)[i] = own[i];
    atomic_fetch_add(&sum, quads[n].y);
    atomic_fetch_max(&largest, mul_hi(longs[i], longs[n]));
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_fetch_add(total, atomic_load(&sum));
    atomic_fetch_min(total, sub_group_reduce_add(halves[i].x) + sub_group_shuffle(bytes[n], n));
    wide[i] = n ? log(wide[n]) + atomic_load(&largest) + sub_group_ballot(i < n).x : INFINITY;
    halves[i] = convert_half4(exp(quads[n]));
}
