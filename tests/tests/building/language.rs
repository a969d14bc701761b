//! Programs that stray from the language or its options as real ones do.

use weft_tests::{Cl, sys::CL_INVALID_BUILD_OPTIONS};

use crate::linking::{compile, link};
use crate::{assert_says, stored, storing};

const OVERLOAD: &str = "__attribute__((overloadable))";

#[test]
fn a_programs_overloads_stand_beside_the_built_ins() {
    let cl = Cl::new();
    for (functions, expression, expected) in [
        ("OWN int sqrt(int x) { return 100; }", "sqrt(9) + sqrt(9.0f)", 103),
        ("OWN int min(int a, int b, int c) { return min(a, min(b, c)); }", "min(5, 3, 4) + min(2.5f, 9.0f)", 5),
        (
            "OWN int sqrt(int); float f(void) { return sqrt(4.0f); } OWN int sqrt(int x) { return 9; }",
            "f() + sqrt(1)",
            11,
        ),
        ("OWN uint rotate(uint a, uint b) { return 9; }", "rotate(1u, 1u) + rotate(1ul, 1ul)", 11),
        (
            "static OWN int abs(float x) { return 1; } static OWN uint abs(int x) { return 20; }",
            "abs(1.0f) + abs(1) + abs(-300l)",
            321,
        ),
        ("uint mix(uint h) { return 3 * h; }", "mix(1u) + mix(0.0f, 10.0f, 0.5f)", 8),
        ("static int max(int a, int b) { return a; }", "max(1u, 2)", 1),
        (
            "OWN int step(int step) { return step + 1; } int g(int x) { int step = x; return step; }",
            "step(1) + g(3)",
            5,
        ),
    ] {
        let source = format!("#define OWN {OVERLOAD}\n{functions}\n{}", storing(expression));
        assert_eq!(stored(&cl, &cl.build(&source)), expected, "{functions}");
    }
}

#[test]
fn what_older_compilers_warned_of_is_a_warning() {
    let cl = Cl::new();
    for function in [
        "int f(void) { const seven = 7; return seven; }",
        "static f(void) { return 7; }",
        "int g(x) { return x; } int f(void) { return g(7); }",
        "int f(void) { global int *p = 7; return p; }",
        "int g(int x) { if (x) return; return 7; } int f(void) { return g(0); }",
    ] {
        let program = cl.build(&format!("{function}\n{}", storing("f()")));
        assert_says(&program.log(), "warning");
        assert_eq!(stored(&cl, &program), 7, "{function}");
    }
}

#[test]
fn a_string_ends_at_its_terminator() {
    let cl = Cl::new();
    let stale = [storing(7).as_bytes(), b"\0\xcd\xcd", storing(8).as_bytes()].concat();
    assert_eq!(stored(&cl, &cl.try_build(stale, "-Werror").unwrap()), 7);
}

#[test]
fn each_unit_calls_its_own_inline_function() {
    let cl = Cl::new();
    let unit = |kind: &str, name: &str, value: i32| {
        compile(&cl, &format!("{kind} int size(void) {{ return {value}; }} int {name}(void) {{ return size(); }}"))
    };
    let [a, b, external] = [unit("inline", "a", 1), unit("inline", "b", 20), unit("", "c", 300)];
    let main = compile(&cl, &format!("int a(void), b(void), size(void);\n{}", storing("a() + b() + 1000 * size()")));
    assert_eq!(stored(&cl, &link(&cl, &[&main, &a, &b], "").unwrap()), 1021);
    assert_eq!(stored(&cl, &link(&cl, &[&main, &a, &b, &external], "").unwrap()), 300_021);
    let library = link(&cl, &[&a, &b], "-create-library").unwrap();
    assert_eq!(stored(&cl, &link(&cl, &[&external, &library, &main], "").unwrap()), 300_021);
}

#[test]
fn a_prototype_that_disagrees_with_another_unit_is_mended_or_refused() {
    let cl = Cl::new();
    let put = compile(&cl, "int put(global int *p, int n) { return *p = n; }");
    let calling = |prototype| compile(&cl, &format!("{prototype};\nkernel void store(global int *p) {{ put(p, 7); }}"));
    assert_eq!(stored(&cl, &link(&cl, &[&calling("void put(global int *, long)"), &put], "").unwrap()), 7);
    let failure = link(&cl, &[&calling("int put(global int *, float)"), &put], "").unwrap_err();
    assert_says(&failure.log, "<source>:2:36: error: 'put' is called with other types");
}

#[test]
fn a_macro_is_defined_only_where_its_functions_are() {
    let uses = [
        ("__opencl_c_ext_fp32_global_atomic_add", "atomic_fetch_add((global atomic_float *)out, 1.0f)"),
        ("__opencl_c_ext_fp32_global_atomic_min_max", "atomic_fetch_max((global atomic_float *)out, 1.0f)"),
        ("__opencl_c_ext_fp64_global_atomic_add", "atomic_fetch_sub((global atomic_double *)out, 1.0)"),
        ("__opencl_c_ext_fp16_global_atomic_load_store", "atomic_load((global atomic_half *)out)"),
        ("__opencl_c_integer_dot_product_input_4x8bit", "dot(as_char4(*out), as_char4(*out))"),
        ("__opencl_c_integer_dot_product_input_4x8bit_packed", "dot_4x8packed_ss_int(*out, *out)"),
        ("__opencl_c_kernel_clock_scope_device", "clock_read_device()"),
        ("__opencl_c_kernel_clock_scope_sub_group", "clock_read_hilo_sub_group().x"),
        ("cl_intel_subgroups", "intel_sub_group_shuffle(*out, 1)"),
        ("cl_khr_work_group_uniform_arithmetic", "work_group_reduce_mul(*out)"),
        ("__opencl_c_subgroups", "sub_group_reduce_add(*out)"),
        ("__opencl_c_work_group_collective_functions", "work_group_reduce_add(*out)"),
        ("__opencl_c_generic_address_space", "*to_global((generic int *)out)"),
        ("__opencl_c_device_enqueue", "is_valid_event(create_user_event())"),
        ("__opencl_c_pipes", "is_valid_reserve_id(CLK_NULL_RESERVE_ID)"),
        ("cl_khr_extended_bit_ops", "bit_reverse(*out)"),
        ("cl_khr_int64_extended_atomics", "atom_min((global long *)out, 1l)"),
        ("cl_khr_subgroups", "sub_group_reduce_add(*out)"),
        ("cl_khr_subgroup_ballot", "sub_group_ballot(*out).x"),
        ("cl_khr_subgroup_clustered_reduce", "sub_group_clustered_reduce_add(*out, 2)"),
        ("cl_khr_subgroup_extended_types", "sub_group_reduce_add((char)*out)"),
        ("cl_khr_subgroup_non_uniform_arithmetic", "sub_group_non_uniform_reduce_mul(*out)"),
        ("cl_khr_subgroup_non_uniform_vote", "sub_group_elect()"),
        ("cl_khr_subgroup_rotate", "sub_group_rotate(*out, 1)"),
        ("cl_khr_subgroup_shuffle", "sub_group_shuffle(*out, 1)"),
        ("cl_khr_subgroup_shuffle_relative", "sub_group_shuffle_up(*out, 1)"),
    ];
    let body: String = uses.iter().map(|(name, call)| format!("#ifdef {name}\n*out += {call};\n#endif\n")).collect();
    let source = format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nkernel void k(global int *out) {{\n{body}}}");
    let cl = Cl::new();
    for version in ["1.0", "1.1", "1.2", "2.0", "3.0"] {
        assert_eq!(cl.build_with(&source, &format!("-cl-std=CL{version} -w")).log(), "");
    }
}

#[test]
fn another_vendors_option_is_ignored_with_a_line_in_the_log() {
    let cl = Cl::new();
    let binary = cl.build(&storing(7)).binary();
    for option in
        ["-cl-nv-maxrregcount=64", "-cl-nv-opt-level 3", "-cl-intel-no-prera-scheduling", "-fno-bin-llvmir", "-O5"]
    {
        let options = format!("{option} -DVALUE=7 -Werror");
        let note = format!("note: the option '{option}' is for another vendor's driver, and is ignored\n");
        let saved = cl.program_from_binary(&binary).unwrap();
        saved.try_build(&options).unwrap();
        for program in [cl.build_with(&storing("VALUE"), &options), saved] {
            assert_eq!(program.log(), note);
            assert_eq!(stored(&cl, &program), 7);
        }
    }
}

#[test]
fn a_misspelt_standard_option_is_refused() {
    let cl = Cl::new();
    for options in ["-cl-fast-relaxed-maths", "-cl-mad", "-cl-nv-verbose -cl-opt-disabled", "-cl-nv-verbose=1 stray"] {
        assert_eq!(cl.try_build(storing(7), options).unwrap_err().code, CL_INVALID_BUILD_OPTIONS, "{options}");
    }
}
