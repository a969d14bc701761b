"""Results that the specification leaves open, and that programs count on."""

import numpy as np
import pyopencl as cl


def test_a_hash_overflows_a_signed_integer(check):
    check([1], "int h = 0x7fffffff * one; h = h * 31 + 17; *out = (uint)h == 0x7fffffffu * 31 + 17;")


def test_a_rotation_by_zero_shifts_by_the_width(check):
    check([5], "uint x = 5, n = one - 1; *out = x << n | x >> (32 - n);")


def test_a_negative_float_converts_to_unsigned(check):
    check([-3, 253], "float x = -3.0f * one; out[0] = (uint)x; out[1] = (uchar)x;")


def test_a_float_over_the_range_of_a_byte_wraps(check):
    check([44], "*out = (uchar)(300.0f * one);")


def test_a_division_by_zero_in_a_lane_that_is_not_used(check):
    check([3], "int4 q = (int4)6 / (int4)(2, one - 1, 0, one); *out = q.x;")


def test_a_nan_is_found_by_comparing_it_with_itself(check):
    check([1, 1], "float x = 0.0f / (one - 1); out[0] = x != x; out[1] = isnan(x);", options="-cl-mad-enable")


def test_infinity_starts_a_minimum_under_fast_math(check):
    body = """
    float least = INFINITY;
    for (int i = 0; i < 3 * one; i++) if (i + 1 < least) least = i + 1;
    *out = least;
    """
    check([1], body, options="-cl-fast-relaxed-math")


def test_a_compensated_sum_is_kept(check):
    body = """
    float sum = 1e8f, lost = 0;
    for (int i = 0; i < 1000 * one; i++) {
        float y = 1 - lost, t = sum + y;
        lost = (t - sum) - y;
        sum = t;
    }
    *out = sum - 1e8f;
    """
    check([1000], body)


def test_contraction_is_turned_off(check):
    check([1], "float a = 1 + 0x1p-12f * one, p = a * a; *out = a * a - p == 0;", "#pragma OPENCL FP_CONTRACT OFF")


def test_an_index_comes_from_a_float_division(check):
    body = """
    for (int i = 1; i <= 2000; i++) {
        out[0] += (int)((float)(i * 49 * one) / 49) == i;
        out[1] += (int)((float)(i * 7) / (i * one)) == 7;
    }
    """
    check([2000, 2000], body)


def test_a_row_comes_from_a_square_root(check):
    check([4000], "for (int i = 1; i <= 4000; i++) *out += (int)sqrt((float)(i * i * one)) == i;")


def test_a_level_comes_from_a_quotient_of_logarithms(check):
    check([3, 10], "out[0] = log(8.0f * one) / log(2.0f); out[1] = ceil(log(1024.0f * one) / M_LN2_F);")


def test_a_distance_on_a_grid_is_whole(check):
    body = """
    out[0] = length((float2)(3, 4 * one));
    out[1] = hypot(5.0f, 12.0f * one);
    out[2] = distance((float3)(1, 2, 2), (float3)(one - 1));
    out[3] = fast_length((float2)(3, 4 * one)) + 0.01f;
    """
    check([5, 13, 3, 5], body)


def test_an_axis_stays_a_unit_vector(check):
    check([1, 1], "float3 n = normalize((float3)(0, 7 * one, 0)); out[0] = n.y <= 1; out[1] = !isnan(acos(n.y));")


def test_the_cosine_of_zero_is_one(check):
    body = """
    float z = one - 1;
    out[0] = cos(z);
    out[1] = native_cos(z);
    out[2] = exp(z);
    out[3] = native_exp(z);
    out[4] = native_log(z + 1) == 0;
    out[5] = sin(M_PI_2_F + z);
    """
    check([1] * 6, body)


def test_a_native_power_of_zero(check):
    check([1, 1], "float z = one - 1; out[0] = native_powr(z, 2.2f) == 0; out[1] = native_exp(z - 200) == 0;")


def test_a_native_sine_far_from_zero(check):
    check([826], "*out = 1000 * native_sin(1000.0f * one);")


def test_a_negative_base_under_fast_math(check):
    body = "out[0] = pow(-3.0f * one, 2.0f) + 0.5f; out[1] = pow(-2.0f, 3.0f * one) - 0.5f;"
    check([9, -8], body, options="-cl-fast-relaxed-math")


def test_a_large_tanh_under_fast_math(check):
    body = """
    out[0] = tanh(100.0f * one) + 0.01f;
    out[1] = tanh(-100.0f * one) - 0.01f;
    out[2] = 1000 / (1 + exp(200.0f * one));
    """
    check([1, -1, 0], body, options="-cl-fast-relaxed-math")


def test_a_masked_softmax_under_fast_math(check):
    check([1], "float x = as_float(0xff800000 * one); *out = exp(x) == 0;", options="-cl-fast-relaxed-math")


def test_mul24_of_more_than_24_bits(check):
    check([1 << 26], "*out = mad24(one << 25, 2, 0);")


def test_clamp_turns_a_nan_into_the_bound(check):
    body = """
    float x = as_float(0x7fc00000 * one);
    out[0] = clamp(x, 0.0f, 1.0f) * 9;
    out[1] = convert_uchar_sat(x);
    """
    check([0, 0], body)


def test_smoothstep_with_its_edges_reversed(check):
    body = """
    out[0] = 1000 * smoothstep(1.0f, 0.0f, -1.0f * one);
    out[1] = 1000 * smoothstep(1.0f, 0.0f, 2.0f * one);
    """
    check([1000, 0], body)


def test_mix_extrapolates(check):
    check([30], "*out = mix(10.0f, 20.0f, 2.0f * one);")


def test_a_pointer_is_read_at_an_odd_address(check):
    body = """
    out[0] = 0x04030201;
    out[1] = 0x08070605;
    out[2] = *(global int *)((global char *)out + one);
    """
    check([0x04030201, 0x08070605, 0x05040302], body)


def test_a_private_byte_array_is_read_as_words(check):
    body = """
    uchar pad = one, bytes[9];
    for (int i = 0; i < 9; i++) bytes[i] = i + pad;
    *out = ((uint *)bytes)[one];
    """
    check([0x08070605], body)


def test_a_private_float_array_is_read_as_vectors(check):
    check([7], "float a[9]; for (int i = 0; i < 9; i++) a[i] = i * one; *out = ((float4 *)a)[one].w;")


def test_a_local_float_array_is_read_as_vectors(check):
    body = """
    local char pad[3];
    local float a[8];
    pad[one] = 0;
    for (int i = 0; i < 8; i++) a[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    *out = ((local float4 *)a)[one].w + pad[1];
    """
    check([7], body)


def test_a_row_is_indexed_past_its_end(check):
    check([5], "int a[2][3]; for (int i = 0; i < 6; i++) a[i / 3][i % 3] = i; *out = a[0][5 * one];")


def test_an_uninitialized_vector_is_filled_lane_by_lane(check):
    check([3], "int4 v; v.x = one; v.y = 2; v *= 1; *out = v.x + v.y;")


def test_an_uninitialized_value_is_multiplied_away(check):
    check([1, 1], "int unset; out[0] = (unset & 0) + one; int x; if (one) x = 1; out[1] = x;")


def test_a_vector_is_indexed_by_a_variable(check):
    check([9, 3], "int4 v = (int4)(1, 2, 3, 4); v[one] = 9; out[0] = v.y; out[1] = ((int *)&v)[2 * one];")


def test_a_bool_is_read_from_the_hosts_bytes(check):
    check([0x0100, 1], "out[0] = 0x0100 * one; out[1] = ((global bool *)out)[one];")


def test_a_barrier_names_the_wrong_memory(check):
    body = """
    local int a[4];
    int i = get_local_id(0);
    a[i] = i;
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[i] = a[3 - i];
    barrier(0);
    """
    check([3, 2, 1, 0], body, items=4, group=4)


def test_a_kernel_with_local_memory_is_called_by_another(check):
    before = """
    kernel void flip(global int *out) {
        local int a[2];
        int i = get_local_id(0);
        a[i] = i;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = a[1 - i];
    }
    """
    check([1, 0], "flip(out);", before, items=2, group=2)


def test_a_large_private_array(check):
    body = """
    int a[100000];
    for (int i = 0; i < 100000; i++) a[i] = i;
    out[get_global_id(0)] = a[99999 * one];
    """
    check([99_999] * 4, body, items=64)


def test_a_constant_table_over_64_kib(check):
    check([7], "*out = TABLE[99999 * one];", "constant int TABLE[100000] = {[99999] = 7};")


def test_a_large_local_array(check):
    check([7], "local int a[48 * 1024]; a[49151 * one] = 7; *out = a[49151];")


def test_a_packed_struct_with_a_vector(check):
    before = "typedef struct __attribute__((packed)) { char tag; int4 v; } Record;"
    body = """
    global Record *r = (global Record *)(out + 1) + 0;
    out[0] = sizeof(Record);
    r[one].v = (int4)(3, 0, 0, 0);
    """
    check([17, 0, 0, 0, 0, 3 << 16], body, before)


def test_a_cast_between_vectors_of_one_size(check):
    body = """
    uint4 u = (uint4)(one);
    int4 v = (int4)(1) + as_int4(u);
    float3 f = (float3)(0.5f * one);
    *out = (v.x > 1 ? v : -v).y + (f > 1.0f).x;
    """
    check([2], body)


def test_an_address_is_kept_in_a_buffer_between_launches(host):
    source = """
    kernel void k(global ulong *slot, global int *target) {
        if (target) *slot = (ulong)target;
        else *(global int *)*slot = 7;
    }
    """
    program = host.build(source)
    kernel = cl._cl.Kernel(program, "k")
    slot = host.buffer()
    target = host.buffer()
    host.launch(kernel, slot, target)
    host.launch(kernel, slot, None)
    assert host.read(target) == [7]


def test_restrict_pointers_to_one_buffer_update_in_place(host):
    source = """
    kernel void k(global int *restrict to, global const int *restrict from) {
        int i = get_global_id(0);
        to[i] = from[i] * 2;
    }
    """
    kernel = host.kernel(source)
    values = host.buffer(np.arange(100, dtype=np.int32))
    host.launch(kernel, values, values, items=(100,))
    assert host.read(values, 100) == list(range(0, 200, 2))


def test_a_vector_pointer_is_cast_from_an_odd_element(host):
    source = """
    kernel void k(global int *p, int at) {
        global int4 *v = (global int4 *)(p + at);
        *v = (int4)(1, 2, 3, 4);
    }
    """
    kernel = host.kernel(source)
    values = host.buffer()
    host.launch(kernel, values, np.int32(1))
    assert host.read(values, 6) == [0, 1, 2, 3, 4, 0]


def test_a_table_of_local_pointers(check):
    check([3], "local int a[2], b[2]; local int *p[] = {a, b}; p[one][0] = 3; *out = b[0];")


def test_a_table_of_pointers_to_program_scope_variables(check):
    check([3], "global int *p[] = {&g, &h}; *p[one] = 3; *out = h;", "global int g, h;", "-cl-std=CL2.0")


def test_a_switch_on_an_expression_with_a_long_long_literal(check):
    check([4], "switch (one * -2LL) { case 1: *out = 3; break; case -2: *out = 4; break; case 7: out[2] = 1; }")
