"""C that compilers took for years, with a warning at most."""


def test_a_definition_with_an_identifier_list(check):
    check([5], "*out = add(2, 3 * one);", "int add(a, b) int a; int b; { return a + b; }")


def test_an_empty_parameter_list(check):
    check([7], "*out = seven();", "int seven(); int seven() { return 7; }")


def test_a_pointer_passed_as_another_type(check):
    check([0x3F800000], "float x = one; *out = first(&x);", "int first(int *p) { return *p; }")


def test_a_path_without_a_return(check):
    check([3], "*out = pick(one);", "int pick(int x) { if (x == 1) return 3; if (x == 2) return 4; }")


def test_a_result_that_is_never_returned_or_used(check):
    check([3, 4], "put(out, 3); out[1] = 4;", "int put(global int *p, int x) { *p = x; }")


def test_a_void_function_returns_a_void_call(check):
    check([3], "outer(out);", "void inner(global int *p) { *p = 3; } void outer(global int *p) { return inner(p); }")


def test_a_label_before_a_declaration_and_at_the_end_of_a_block(check):
    check([2], "switch (one) { case 1: int x = 2; *out = x; break; default: } goto end; *out = 9; end:")


def test_a_constant_variable_as_an_array_length_and_a_case(check):
    check([5], "const int n = 4; int a[n * 2]; a[one] = 5; switch (one + 3) { case n: *out = a[1]; }")


def test_a_program_scope_constant_as_a_local_array_length(check):
    check([5], "local int a[N]; a[one] = 5; *out = a[1];", "constant int N = 16;")


def test_a_constant_that_is_computed_from_another(check):
    check([12], "*out = B * one;", "constant float A = 3.0f; constant float B = A * 4;")


def test_a_typedef_repeats_one_of_the_language(check):
    before = "typedef unsigned int uint; typedef unsigned char uchar; typedef unsigned long ulong;"
    check([255], "*out = (uchar)(uint)-one;", before)


def test_the_typedefs_of_stdint_are_the_programs_to_make(check):
    before = "typedef uchar uint8_t; typedef int int32_t; typedef ulong uint64_t; typedef long int64_t;"
    check([8], "*out = sizeof(uint64_t) * (uint8_t)one;", before)


def test_long_long_literals(check):
    check([1, 0], "ulong x = 0xffffffffffffffffULL * one; out[0] = x + 2ULL; out[1] = (x + 1) >> 32;")


def test_arithmetic_on_a_void_pointer(check):
    check([0, 6], "global void *p = out; *(global int *)(p + 4 * one) = 6;")


def test_excess_initializers(check):
    check([2], "int a[2] = {1, 2, 3}; *out = a[one];")


def test_a_macro_of_the_language_is_defined_again(check):
    before = "#define M_PI 3.0f\n#define FLT_MAX 5.0f\n#define NULL 0\n#define true 1\n#define INFINITY 9"
    check([17], "*out = M_PI + FLT_MAX + INFINITY * true + NULL;", before)


def test_a_character_array_from_a_string(check):
    before = 'constant char *constant HEX = "0123456789abcdef";'
    body = 'char a[] = "abc"; out[0] = a[one]; out[1] = HEX[15 * one];'
    check([98, 102], body, before)


def test_a_zero_length_array_ends_a_struct(check):
    before = "typedef struct { int count; int items[0]; } List;"
    check([1, 0, 4], "global List *list = (global List *)out; list->count = 1; list->items[one] = 4;", before)


def test_a_variadic_macro(check):
    check([3], "*out = CALL(max, one, 3);", "#define CALL(f, ...) f(__VA_ARGS__)")


def test_a_statement_expression_with_typeof(check):
    before = "#define NEXT(x) ({ __typeof__(x) y = (x); y + 1; })"
    body = "int i = one; out[0] = NEXT(i++); out[1] = i + 1;"
    check([2, 3], body, before)


def test_case_ranges_and_designated_ranges(check):
    check([4], "int a[8] = {[0 ... 3] = 4, [7] = 1}; switch (one) { case 0 ... 5: *out = a[2]; }")


def test_a_loop_entered_through_its_cases(check):
    body = """
    int n = get_global_id(0) + 1, s = 0, r = (n + 1) / 2;
    switch (n % 2) {
        case 0: do {
            s++;
            case 1: s++;
        } while (--r);
    }
    out[n - 1] = s;
    """
    check([1, 2, 3, 4, 5], body, items=5)


def test_an_unknown_pragma_attribute_and_extension(check):
    before = """
    #pragma OPENCL EXTENSION cl_amd_printf : enable
    #pragma OPENCL EXTENSION cl_nv_pragma_unroll : enable
    #pragma nounknown
    __attribute__((num_simd_work_items(4)))
    """
    check([1], "*out = one;", before)


def test_an_unroll_count_from_a_macro_and_of_zero(check):
    body = """
    #pragma unroll N
    for (int i = 0; i < 3; i++) *out += one;
    #pragma unroll 0
    for (int i = 0; i < 3; i++) *out += one;
    """
    check([6], body, "#define N (2 * 2)")


def test_the_unroll_hint_attribute_in_1_2(check):
    check([3], "__attribute__((opencl_unroll_hint(2))) for (int i = 0; i < 3; i++) *out += one;")


def test_double_without_its_pragma(check):
    check([1], "double x = 1e-12 * one; *out = 1 + x > 1;")


def test_double_in_1_1_without_its_pragma(check):
    check([1], "double x = 1e-12 * one; *out = 1 + x > 1;", options="-cl-std=CL1.1")


def test_a_name_that_later_versions_reserve(check):
    check([6], "int pipe = 1, generic_ = 2, queue_t = 3; *out = pipe + generic_ + queue_t * one;")


def test_all_extensions_are_enabled_or_disabled_at_once(check):
    before = "#pragma OPENCL EXTENSION all : enable\n#pragma OPENCL EXTENSION all : disable"
    check([1], "double x = one; *out = x;", before)


def test_an_inline_kernel(host):
    assert host.stored(host.build("inline kernel void k(global int *out) { *out = 7; }")) == 7


def test_an_extern_inline_and_a_gnu_inline_function(check):
    before = """
    extern inline int a(void) {
        return 1;
    }
    __attribute__((gnu_inline)) extern inline int b(void) {
        return 2;
    }
    """
    check([3], "*out = a() + b();", before)


def test_an_unused_extern_variable_and_prototype(check):
    before = """
    extern constant int elsewhere;
    int absent(int);
    int unused(void) {
        return absent(elsewhere);
    }
    """
    check([1], "*out = one;", before)


def test_a_long_long_literal_in_a_modulus_and_a_float(check):
    body = """
    ulong s = 12345 * one;
    out[0] = (s * 6364136223846793005ULL & 0xffffffffULL) % 1ULL + 4;
    out[1] = 1000 * ((float)((s << 31) / 12345ULL) / 0x100000000ULL);
    """
    check([4, 500], body)


def test_a_long_long_literal_goes_to_a_built_in(check):
    check([1], "*out = min((ulong)one, 5ULL);")


def test_a_goto_leaves_two_loops_with_a_barrier(check):
    body = """
    int n = 0;
    for (int i = 0; i < 9; i++) for (int j = 0; j < 3; j++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (++n == 5 * one) goto done;
    }
    done: out[get_global_id(0)] = n;
    """
    check([5, 5], body, items=2, group=2)


def test_a_half_pointer_without_the_pragma(check):
    check([0x4000], "vstore_half(2.0f * one, 0, (global half *)out);")


def test_a_bool_vector_of_comparisons_as_a_mask(check):
    check([-1, 1], "float4 v = one; out[0] = (v > 0).x; out[1] = any(v > 0) && !all(!(v > 0));")


def test_rgba_swizzles_in_1_2(check):
    check([3], "*out = ((int4)(one, 2, 3, 4)).b;")
