//! What clang accepts beyond OpenCL C, on work-items that differ.

use weft_tests::{Cl, Range};

const ITEMS: i32 = 64;

/// `body` computes the `int` `r` from the work-item's id `i`, and may use the zeroed `shared`, which is returned.
#[track_caller]
fn check(before: &str, body: &str, expected: impl Fn(i32) -> i32) -> Vec<i32> {
    let cl = Cl::new();
    let source = format!(
        "{before}
        kernel void test(global int *out, global int *shared) {{
            int i = get_global_id(0), r = -1;
            {body}
            out[i] = r;
        }}"
    );
    let expected: Vec<_> = (0..ITEMS).map(expected).collect();
    let outcomes = ["-cl-std=CL2.0", "-cl-std=CL2.0 -cl-opt-disable"].map(|options| {
        let out = cl.buffer(&[0; ITEMS as usize]);
        let shared = cl.buffer(&[0; ITEMS as usize]);
        cl.kernel_with(&source, options).run(Range::new([ITEMS as usize]).group([32]), &[&out, &shared]);
        assert_eq!(out.read(), expected, "{body} with {options}");
        shared.read()
    });
    assert_eq!(outcomes[0], outcomes[1]);
    outcomes[0].clone()
}

/// Each of clang's functions gives what OpenCL's of that name gives. `r` names the first that does not.
fn compare_math(float: &str, suffix: &str) {
    let unary = "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 exp10 expm1 ilogb lgamma log log10 \
                 log1p log2 logb sin sinh tan tanh tgamma";
    let binary = "atan2 fdim fmod hypot nextafter pow remainder";
    let mut calls = Vec::new();
    calls.extend(unary.split_whitespace().map(|name| (name, name, if name == "acosh" { "y" } else { "x" })));
    calls.extend(binary.split(' ').map(|name| (name, name, "y, x")));
    calls.extend([("ldexp", "ldexp", "x, i"), ("scalbn", "ldexp", "x, i"), ("powi", "pown", "y, i % 5")]);
    calls.extend([("lround", "round", "9 * y"), ("lrint", "rint", "9 * y"), ("nearbyint", "rint", "9 * y")]);
    let mut body = format!("{float} x = (i + 1) / 70.0f, y = x + 1; r = 0;\n");
    for (number, (clangs, opencls, arguments)) in (1..).zip(calls) {
        body +=
            &format!("if (!r && __builtin_{clangs}{suffix}({arguments}) != {opencls}({arguments})) r = {number};\n");
    }
    check("", &body, |_| 0);
}

#[test]
fn the_math_of_floats_is_the_librarys() {
    compare_math("float", "f");
}

#[test]
fn the_math_of_doubles_and_long_doubles_is_the_librarys() {
    skip_unless!(Cl::new().has_extension("cl_khr_fp64"), "the device has no double");
    compare_math("double", "");
    check("", "long double x = 0.25L * i; r = __builtin_fabsl(-x) * 4 + __builtin_cbrtl(8) + 0.5L;", |i| i + 2);
}

#[test]
fn math_gives_second_results_and_whole_vectors() {
    check("", "int e; r = 8 * __builtin_frexpf(1 << i % 20, &e) + 10 * e;", |i| 4 + 10 * (i % 20 + 1));
    check("", "float whole; r = 4 * __builtin_modff(i + 0.25f, &whole) + 10 * whole;", |i| 1 + 10 * i);
    check("", "int q; r = __builtin_remquof(4 * (i % 8) + 1, 4, &q) + 10 * (q & 7);", |i| 1 + 10 * (i % 8));
    check("", "r = __builtin_elementwise_exp2((float3)(0, 1, i % 9)).z + 0.5f;", |i| 1 << (i % 9));
    check("", "r = __builtin_llrintf(i + 0.5f);", |i| i + i % 2);
    let own_sine = "__attribute__((overloadable)) float sin(float x) { return 7 + __builtin_sinf(x); }";
    check(own_sine, "r = sin(i * 1e-9f);", |_| 7);
}

#[test]
fn a_programs_own_c_library_is_not_folded_as_the_real_one() {
    check(
        "float sqrtf(float x) { return x + 1; } float floorf(float x) { return 5; }",
        "r = sqrtf(4) + floorf(1.5f);",
        |_| 10,
    );
}

#[test]
fn complex_numbers_multiply_and_divide() {
    let body = "float _Complex a = __builtin_complex((float)i, 2.0f), b = __builtin_complex(3.0f, 4.0f);
                r = __imag__ (a * b) + rint(__real__ (a * b / b));";
    check("", body, |i| 5 * i + 6);
}

#[test]
fn wide_and_odd_integers_compute() {
    check("", "r = (unsigned __int128)ULONG_MAX * (i + 1) >> 64;", |i| i);
    check("", "unsigned _BitInt(5) x = i; r = x * x;", |i| i * i % 32);
    let product = "long x = (long)i << 57; ulong p; r = __builtin_mul_overflow(x - 8, 4l, &p);";
    if Cl::new().is_cpu() {
        check("", product, |i| (i == 0 || i > 32).into());
    }
    let switch =
        "switch ((__int128)(i - 2) << (i & 64)) { case -2: r = 5; break; case 1: r = 6; break; case 9: r = 7; break;
                  case (__int128)1 << 64: r = 8; }";
    check("", switch, |i| match i - 2 {
        -2 => 5,
        1 => 6,
        9 => 7,
        _ => -1,
    });
}

#[test]
fn atomics_of_gcc_work_on_every_width() {
    let body =
        "__sync_fetch_and_add(shared, i); __atomic_fetch_add((global char *)shared + 4 + i % 2, 1, __ATOMIC_RELAXED);
                __sync_fetch_and_nand(shared + 2, -1); if (i == 3) __sync_nand_and_fetch(shared + 3, 5);
                __sync_bool_compare_and_swap((global short *)shared + 8, 0, 9); r = 0;";
    assert_eq!(check("", body, |_| 0)[..5], [63 * 32, 0x2020, 0, -1, 9]);
}

#[test]
fn hints_change_nothing() {
    let body = "__builtin_prefetch(shared + i, 0); global int *p = __builtin_assume_aligned(shared, 16);
                r = p[i] + __builtin_canonicalizef(i) + __builtin_flt_rounds() + __builtin_expect(i, 0);";
    check("", body, |i| 2 * i + 1);
}

#[test]
fn empty_assembly_passes_its_operands_on() {
    check("", r#"r = i; __asm__ volatile("" : "+r"(r)); __asm__(" " : "+m"(r)); __asm__("" : "+r,m"(r));"#, |i| i);
    check("", r#"long a; float b = 2 * i; __asm__("" : "=r"(a), "+r"(b) : "0"((long)i), "r"(5)); r = a + b;"#, |i| {
        3 * i
    });
    check("", r#"shared[i] = i; __asm__ volatile("" ::: "memory"); __asm__(""); r = shared[i];"#, |i| i);
}

#[test]
fn blocks_are_called() {
    let at_program_scope = "int (^const next)(int) = ^(int x) { return x + 1; };";
    let body = "int (^add)(int) = ^(int x) { return x + i; }; int (^twice)(int) = ^(int x) { return 2 * x; };
                r = twice(add(next(i))) + ^{ return 100; }();";
    check(at_program_scope, body, |i| 4 * i + 102);
}

#[test]
fn alloca_makes_an_array_once_its_size_is_known() {
    let squares = "int square(int size, int at) {
        int *p = __builtin_alloca(size * sizeof(int));
        for (int j = 0; j < size; j++) p[j] = j * j;
        return p[at % size];
    }";
    check(squares, "r = 0; for (int j = 0; j < 2; j++) r += square(5, i);", |i| 2 * (i % 5) * (i % 5));
}

#[test]
fn constants_hold_the_addresses_of_program_scope_variables() {
    let before =
        "global int a = 3, b = 4; global int *constant table[] = {&a, &b}; global int *constant *constant row = table;";
    check(before, "global int *own[] = {&b, &a}; r = *row[i % 2] + 10 * *own[i % 2];", |i| [43, 34][i as usize % 2]);
}

#[test]
fn an_alias_and_a_variadic_helper_are_called() {
    let before = r#"int next(int x) { return x + 1; } int other(int) __attribute__((alias("next")));
                    __attribute__((noinline)) int __first(int x, ...) { return x; }"#;
    check(before, "r = __first(other(i), 2, 3);", |i| i + 1);
}

#[test]
fn recursion_that_is_a_loop_runs() {
    let gcd = "int gcd(int a, int b) { if (b == 0) return a; else if (a < b) return gcd(b, a); return gcd(b, a % b); }";
    check(gcd, "r = gcd(i, 16);", |i| 1 << i.trailing_zeros().min(4));
    check("int sum(int n) { return n ? n + sum(n - 1) : 0; }", "r = sum(i);", |i| i * (i + 1) / 2);
    let mutual =
        "int odd(int); int even(int n) { return n ? odd(n - 1) : 1; } int odd(int n) { return n ? even(n - 1) : 0; }";
    check(mutual, "r = even(i) + 2 * odd(i);", |i| 1 + i % 2);
    let by_value =
        "typedef struct { int a[4]; } S; S go(S s, int n) { if (!n) return s; s.a[n % 4]++; return go(s, n - 1); }";
    check(by_value, "S s = {{0}}; r = go(s, i).a[0] + s.a[0];", |i| i / 4);
}

#[test]
fn recursion_of_a_constant_depth_runs() {
    let tree = "int tree(int x, int depth) { return depth ? tree(x, depth - 1) ^ tree(x + 1, depth - 1) << 1 : x; }";
    fn expected(x: i32, depth: u32) -> i32 {
        if depth > 0 { expected(x, depth - 1) ^ expected(x + 1, depth - 1) << 1 } else { x }
    }
    check(tree, "r = tree(i, 4);", |i| expected(i, 4));
}

#[test]
fn a_recursive_reduction_keeps_its_barriers() {
    let reduce = "void reduce(local int *restrict sums, int id, int step) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (step == 0) return;
        if (id < step) sums[id] += sums[id + step];
        reduce(sums, id, step / 2);
    }";
    check(reduce, "local int sums[32]; sums[i % 32] = i % 32; reduce(sums, i % 32, 16); r = sums[0];", |_| 31 * 16);
}

#[test]
fn what_cannot_run_may_lie_in_dead_code() {
    let before = r#"int hook(int); extern constant int table[];
        typedef struct { int mode; } Settings;
        bool is_traced(void) { return false; }
        int inner(int x, const Settings *settings) {
            if (settings->mode == 2) __asm__("add.u32 %0, %0, 1;" : "+r"(x));
            if (is_traced()) x = hook(x);
            return settings->mode > 2 ? table[x] : x / settings->mode;
        }
        int outer(int x, int mode) { Settings settings = {mode}; return inner(x, &settings); }"#;
    check(before, "r = outer(i, 1) + outer(i, -1) * 3;", |i| -2 * i);
}
