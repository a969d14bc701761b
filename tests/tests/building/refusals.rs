//! What clang accepts and no device can run fails the build, at its line.

use weft_tests::Cl;

use crate::{assert_says, failure_log};

#[test]
fn each_refusal_has_its_line_and_its_cause() {
    let cl = Cl::new();
    for (before, statement, cause) in [
        ("", r#"__asm__("nop");"#, "inline assembly"),
        ("", r#"__asm__ goto("" :::: end); *out = 1; end:;"#, "inline assembly"),
        ("", "*out = (size_t)&&end; end:;", "or of a label in it"),
        ("", "*(int *)__builtin_alloca(*out) = 1; *out = *(int *)__builtin_alloca(out[1]);", "constant size"),
        ("", "*out = __builtin_readcyclecounter();", "llvm.readcyclecounter"),
        ("", "*out = (size_t)__builtin_return_address(0);", "llvm.returnaddress"),
        ("", "*out = (size_t)__builtin_malloc(*out);", "'malloc' is used but not defined"),
        ("", "*out = __builtin_cabsf(*out);", "'cabsf' is used but not defined"),
        ("", "*out = __builtin_sinf128(*out);", "fp128"),
        ("", "*out = __sync_fetch_and_add((global __int128 *)out, 1);", "at most 64 bits"),
        ("", "*out = __builtin_add_overflow((__int128)*out, (__uint128_t)out[1], out);", "more than 128 bits"),
        ("typedef char V __attribute__((vector_size(4096)));", "*(global V *)out += (char)1;", "at most 256 elements"),
        ("", "*(__attribute__((address_space(7))) int *)(size_t)out = 1;", "address space"),
        (r#"int id(void) __asm__("llvm.amdgcn.workitem.id.x");"#, "*out = id();", "llvm.amdgcn.workitem.id.x"),
        ("", r#"{ _Pragma("clang fp exceptions(strict)") *out = as_float(*out) * 3; }"#, "constrained"),
        ("", "*out = get_kernel_work_group_size(^{});", "is used but not defined"),
    ] {
        let source = format!("{before}\nkernel void k(global int *out) {{\n{statement}\n}}");
        let log = failure_log(&cl, source, "-cl-std=CL2.0 -w");
        assert_says(&log, "<source>:3:");
        assert_says(&log, cause);
    }
}

#[test]
fn only_the_faults_that_can_be_reached_are_reported() {
    let source = "int hook(int), other(int);
                  int f(int x, bool on) { return on ? hook(x) : 0; }
                  int g(int x, bool on) { return on ? other(x) : 0; }
                  kernel void k(global int *out) { *out = f(1, false) + g(2, *out); }";
    let log = failure_log(&Cl::new(), source, "");
    assert_eq!(log, "<source>:3:55: error: the function 'other' is used but not defined\n");
}

#[test]
fn a_fault_under_a_tree_of_calls_is_reported_without_inlining_it_all() {
    let mut source = String::from("int hook(int);\nint f0(int x) { return hook(x); }\n");
    for level in 1..=60 {
        source += &format!("int f{level}(int x) {{ return f{0}(x) + f{0}(x + 1); }}\n", level - 1);
    }
    source += "kernel void k(global int *out) { *out = f60(*out); }";
    assert_says(&failure_log(&Cl::new(), source, ""), "<source>:2:24: error: the function 'hook'");
}
