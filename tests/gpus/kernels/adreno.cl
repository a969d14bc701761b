// As llama.cpp's kernels tell one maker's GPU from another's.
#if defined cl_intel_required_subgroup_size || !defined cl_qcom_reqd_sub_group_size
#error "the host takes this GPU for an Adreno, and the kernel does not"
#endif
#pragma OPENCL EXTENSION cl_qcom_reqd_sub_group_size : enable

__attribute__((qcom_reqd_sub_group_size("half"))) kernel void half_wave(global float *values) {
    float own = values[get_global_id(0)];
    float neighbour = qcom_sub_group_shuffle_xor(own, 1, CLK_SUB_GROUP_SHUFFLE_WIDTH_WAVE_SIZE_QCOM, 0.0f);
    values[get_global_id(0)] = sub_group_reduce_add(own * neighbour);
}

__attribute__((qcom_reqd_sub_group_size("full"))) kernel void full_wave(global float *values) {
    values[get_global_id(0)] *= 2;
}
