"""Programs that give their own things the names of built-in functions, or of the C library's."""

import pyopencl as cl

OVERLOAD = "__attribute__((overloadable))"


def test_an_overload_for_a_struct_calls_the_built_in(check):
    before = f"typedef struct {{ float re, im; }} Z; {OVERLOAD} float fabs(Z z) {{ return fabs(z.re) + fabs(z.im); }}"
    check([7], "Z z = {-3, 4 * one}; *out = fabs(z);", before)


def test_an_overload_with_more_parameters(check):
    before = f"{OVERLOAD} int min(int a, int b, int c) {{ return min(a, min(b, c)); }}"
    body = "out[0] = min(3, 2, one); out[1] = min(2.5f, 4.0f * one);"
    check([1, 2], body, before)


def test_an_overload_does_not_capture_arguments_that_convert(check):
    check([100, 3], "out[0] = sqrt(one); out[1] = sqrt(9.0f * one);", f"{OVERLOAD} int sqrt(int x) {{ return 100; }}")


def test_an_overload_comes_after_a_use_of_the_built_in(check):
    before = f"""
    float a(float x) {{
        return dot(x, x);
    }}
    {OVERLOAD} int dot(int2 a, int2 b) {{
        return a.x * b.x + a.y * b.y;
    }}
    """
    body = """
    out[0] = a(2);
    out[1] = dot((int2)(1, 2), (int2)(one, 2));
    out[2] = dot((float2)2, (float2)2);
    """
    check([4, 5, 8], body, before)


def test_an_overload_replaces_the_built_in_of_its_signature(check):
    before = f"{OVERLOAD} uint rotate(uint a, uint b) {{ return 9; }}"
    body = "out[0] = rotate(1u, (uint)one); out[1] = rotate(1ul, (ulong)one);"
    check([9, 2], body, before)


def test_a_built_in_is_declared_again(check):
    check([3, 2], "out[0] = sqrt(9.0f * one); out[1] = sqrt((float2)(4 * one)).y;", f"{OVERLOAD} float sqrt(float);")


def test_a_plain_function_has_a_built_ins_name(check):
    check([5], "*out = step(4 * one);", "int step(int state) { return state + 1; }")


def test_a_plain_function_beside_the_built_ins_of_its_name(check):
    before = "uint mix(uint h) { return h * 3; }"
    check([3, 5], "out[0] = mix((uint)one); out[1] = mix(0.0f, 10.0f, 0.5f * one);", before)


def test_a_plain_function_has_a_built_ins_signature(check):
    check([9], "*out = fract(1.5f * one);", "float fract(float x) { return 9; }")


def test_a_static_function_supplies_a_later_versions_built_in(check):
    check([3], "*out = ctz(8u * one);", "static uint ctz(uint x) { return 31 - clz(x & -x); }")


def test_an_overload_of_an_atomic_for_floats(check):
    before = f"""{OVERLOAD} void atomic_add(volatile global float *p, float x) {{
        uint old;
        do old = as_uint(*p); while (atomic_cmpxchg((volatile global uint *)p, old, as_uint(as_float(old) + x)) != old);
    }}"""
    check([0x41000000, 8], "atomic_add((global float *)out, 1.0f); atomic_add(out + 1, 1);", before, items=8)


def test_a_kernel_has_a_built_ins_name(host):
    source = """
    kernel void normalize(global int *out) {
        *out = 7;
    }
    kernel void dot(global int *out) {
        *out = 8;
    }
    """
    program = host.build(source)
    out = host.buffer()
    host.launch(cl._cl.Kernel(program, "dot"), out)
    assert host.read(out) == [8]


def test_a_kernel_calls_the_built_in_of_its_own_name(host):
    program = host.build("kernel void clamp(global int *out) { *out = clamp(*out + 9, 0, 7); }")
    out = host.buffer()
    host.launch(cl._cl.Kernel(program, "clamp"), out)
    assert host.read(out) == [7]


def test_variables_have_built_ins_names(check):
    check([6], "int length = 1, min = 2, step = 3; *out = (length + min + step) * one;")


def test_a_program_has_its_own_memcpy_and_memset(check):
    before = """void memcpy(char *to, global const char *from, int n) { while (n--) *to++ = *from++ + 1; }
        void memset(char *to, int n) { while (n--) *to++ = 2; } typedef struct { int a[300]; } Big;"""
    body = """
    Big a = {0}, b;
    memset((char *)&a, one);
    a.a[one] = 5;
    b = a;
    memcpy((char *)(b.a + 2), (global char *)out, one);
    for (int i = 0; i < 4; i++) out[i] = b.a[i * one];
    """
    check([2, 5, 1, 0], body, before)


def test_a_program_has_its_own_c_math_names(check):
    before = """
    float sqrtf(float x) {
        return x + 1;
    }
    float floorf(float x) {
        return 5;
    }
    float expf(float x) {
        return exp(x) + 1;
    }
    """
    body = """
    out[0] = sqrtf(4.0f);
    out[1] = floorf(1.5f);
    out[2] = expf(0.0f);
    out[3] = floor(2.5f * one);
    """
    check([5, 5, 2, 2], body, before)


def test_a_program_has_its_own_malloc_free_and_strlen(check):
    before = """global int *malloc(global int *heap) { return heap + 2 + atomic_inc(heap); }
        void free(global int *p) { *p += 1; } int strlen(constant char *s) { return 7; }"""
    check([1, 7, 5], 'global int *p = malloc(out); *p = 4; free(p); out[1] = strlen("ab");', before)


def test_a_function_of_the_c_library_is_only_declared(check):
    check([3], "*out = sqrtf(9.0f * one);", "float sqrtf(float);")


def test_a_macro_has_a_built_ins_name(check):
    check([1], "*out = min(one, 2.5f);", "#define min(a, b) ((a) < (b) ? (a) : (b))")


def test_a_type_is_renamed_from_the_options(check):
    check([4], "*out = sizeof(double) * one;", options="-Ddouble=float")


def test_a_name_has_a_dollar_or_a_greek_letter(check):
    check([3], "int a$b = one, α = 2; *out = a$b + α;")


def test_a_helper_has_a_name_that_ptx_or_an_assembler_keeps(check):
    before = """
    __attribute__((noinline)) int WARP_SZ(int x) {
        return x + 1;
    }
    constant int rax[] = {1, 2};
    __attribute__((noinline)) int _(int x) {
        return rax[x];
    }
    """
    check([4], "*out = WARP_SZ(one) + _(one);", before)


def test_a_vector_built_in_takes_a_scalar(check):
    check([8, 7], "out[0] = pow((float4)(2 * one), 3.0f).w + 0.5f; out[1] = mad((float2)(2 * one), 3.0f, 1.0f).y;")


def test_a_c11_atomic_on_a_plain_integer(check):
    check([4], "atomic_fetch_add((volatile global atomic_int *)out, one);", options="-cl-std=CL2.0", items=4)


def test_sub_group_functions_in_1_2(check):
    before = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable"
    body = "*out = get_sub_group_size() == sub_group_reduce_add(one);"
    check([1], body, before)


def test_an_overload_of_the_sine_calls_clangs(check):
    before = "__attribute__((overloadable)) float sin(float x) { return __builtin_sinf(x); }"
    body = "*out = 1000 * sin((float)one);"
    check([841], body, before)


def test_a_kernel_named_main_or_like_a_libc_function(host):
    source = """
    kernel void memset(global int *out) {
        *out = 7;
    }
    kernel void exit(global int *out) {
        *out = 8;
    }
    """
    program = host.build(source)
    out = host.buffer()
    host.launch(cl._cl.Kernel(program, "memset"), out)
    assert host.read(out) == [7]
