//! Constructs that need the compiler's own care on their way to machine code.

use weft_tests::{Cl, Local, Range, skip_unless};

use crate::{both_ways, in_each_tier};

const ITEMS: usize = 37;

/// Checks what each work-item of `kernel void k(global int *out, int n)` stores at its id, `i`.
fn check(declarations: &str, body: &str, options: &str, n: i32, expected: impl Fn(i32) -> i32) {
    let source =
        format!("{declarations}\nkernel void k(global int *out, int n) {{ int i = get_global_id(0); {body} }}");
    both_ways(&source, options, |cl, kernel| {
        let out = cl.zeroed::<i32>(ITEMS);
        kernel.run(Range::new([ITEMS]).group([ITEMS]), &[&out, &n]);
        assert_eq!(out.read(), (0..ITEMS as i32).map(&expected).collect::<Vec<_>>());
    });
}

#[test]
fn integer_division_never_traps() {
    let body = "
        int divisor = i % 3 - 1;
        volatile long unspecified = INT_MIN / divisor + INT_MIN % divisor + (uint)i / n + LONG_MIN / (n - 1) + i % n;
        out[i] = divisor ? 100 / divisor + 100 % divisor : 7;";
    check("", body, "", 0, |i| [-100, 7, 100][i as usize % 3]);
}

#[test]
fn a_jump_into_a_loop() {
    let body = "
        int sum = 0, k = 0;
        if (i & 1) goto middle;
        for (; k < n + i; k++) { sum += 100; middle: sum += k; }
        out[i] = sum;";
    check("", body, "", 3, |i| (0..3 + i).map(|k| 100 + k).sum::<i32>() - 100 * (i & 1));
}

#[test]
fn a_switch_with_shared_and_falling_cases() {
    let body = "
        int r = 0;
        switch ((char)(i - n)) { case -3: r = 5; case 0: r += 1; break; case 1: case 9: r = 20; break;
                                 case 2: return; case 3: r = i; break; case 4: r = n; break; default: r = -1; }
        out[i] = r;";
    check("", body, "", 3, |i| [6, -1, -1, 1, 20, 0, 6, 3, -1, -1, -1, -1, 20].get(i as usize).copied().unwrap_or(-1));
}

#[test]
fn a_long_chain_of_exits_from_nested_loops() {
    let exits: String =
        (0..48).map(|at| format!("if (out[i] + b + a * 3 == i + {at} * n) {{ r = {at}; goto done; }}")).collect();
    let body = format!(
        "int r = -1; for (int a = 0; a < n + 3; a++) for (int b = 0; b < n + 4; b++) {{ {exits} }} done: out[i] = r;"
    );
    check("", &body, "", -1, |i| i);
}

#[test]
fn constant_data_holds_pointers() {
    let declarations = "
        typedef struct { char tag; constant short *values; } Row;
        constant short first[] = {1, 2, 3}, second[] = {40, 50, 60};
        constant Row rows[] = {{7, first + 1}, {9, second}};";
    check(declarations, "out[i] = rows[i & 1].tag + rows[i & 1].values[n];", "", 1, |i| [10, 59][i as usize & 1]);
}

#[test]
fn structs_pass_through_calls_by_value() {
    let declarations = "
        typedef struct { short small; int many[200]; } Big;
        __attribute__((noinline)) Big bump(Big big, int at) { big.many[at] += big.small; return big; }";
    let body = "Big a = {i}, b = bump(bump(a, i), n); out[i] = a.many[i] + b.many[i] + 100 * b.many[n];";
    check(declarations, body, "", 199, |i| 101 * i);
}

#[test]
fn a_private_array_is_seen_as_other_types() {
    let body = "
        union { ulong wide[4]; uchar bytes[32]; ushort shorts[16]; } u = {{0}};
        u.bytes[i % 32] = 0x5a;
        u.shorts[n] = 0x0102;
        out[i] = (u.wide[i % 32 / 8] >> i % 8 * 8) & 0xff;";
    check("", body, "", 1, |i| match i % 32 {
        2 => 2,
        3 => 1,
        _ => 0x5a,
    });
}

#[test]
fn a_generic_pointer_knows_its_space() {
    let features = Cl::new().device_info::<u32>(weft_tests::sys::CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT);
    skip_unless!(features != 0, "the device has no generic address space");
    let declarations = "
        __attribute__((noinline)) int visit(int *p) {
            if (!p) return -1;
            *p += 10;
            return *p + (to_global(p) ? 100 : 0) + (to_local(p) ? 200 : 0) + (to_private(p) ? 300 : 0);
        }";
    let body = "
        local int shared[64];
        int own = 3;
        out[i] = 1;
        shared[i] = 2;
        local int *none = n ? 0 : shared;
        int *pointers[] = {out + i, shared + i, &own, none};
        out[i] = visit(pointers[i % 4]);";
    check(declarations, body, "-cl-std=CL3.0", 1, |i| [111, 212, 313, -1][i as usize % 4]);
}

#[test]
fn the_start_of_local_memory_is_not_null() {
    let body = "
        local int shared[64];
        local int *volatile first = i % 2 ? shared : 0;
        out[i] = first != 0;";
    check("", body, "", 0, |i| i % 2);
}

#[test]
fn program_scope_variables_last_between_kernels() {
    let cl = Cl::new();
    let size = cl.device_info::<usize>(weft_tests::sys::CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE);
    skip_unless!(size != 0, "the device has no program-scope variables");
    let source = "
        int counts[3] = {1, 2, 3};
        const global int stride = 10;
        struct { char tag; global int *at; } cursor = {5, counts + 1};
        __attribute__((noinline)) void advance(void) { *cursor.at++ += stride; }
        kernel void change(void) { advance(); }
        kernel void show(global int *out) { out[get_global_id(0)] = counts[get_global_id(0)] + cursor.tag; }";
    for options in ["-cl-std=CL3.0", "-cl-std=CL3.0 -cl-opt-disable"] {
        let (program, out) = (cl.build_with(source, options), cl.zeroed::<i32>(3));
        (0..2).for_each(|_| program.kernel("change").run(1, &[]));
        program.kernel("show").run(3, &[&out]);
        assert_eq!(out.read(), [6, 17, 18]);
    }
}

#[test]
fn restrict_does_not_hide_what_neighbours_wrote() {
    let source = "
        kernel void pass_on(global int *restrict out, local int *restrict slots) {
            int id = get_local_id(0);
            slots[id] = id;
            barrier(CLK_LOCAL_MEM_FENCE);
            slots[id ^ 1] += 100;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[id] = slots[id];
        }";
    both_ways(source, "", |cl, kernel| {
        let out = cl.zeroed::<i32>(64);
        kernel.run(Range::new([64]).group([64]), &[&out, &Local(256)]);
        assert_eq!(out.read(), (100..164).collect::<Vec<_>>());
    });
}

#[test]
fn a_kernel_calls_another() {
    let declarations = "kernel void inner(global int *to, int2 parts) { to[get_global_id(0)] = parts.x * parts.y; }";
    let cl = Cl::new();
    let source =
        format!("{declarations} kernel void outer(global int *out) {{ inner(out, (int2)(get_global_id(0), 3)); }}");
    let out = cl.zeroed::<i32>(3);
    cl.build(&source).kernel("outer").run(3, &[&out]);
    assert_eq!(out.read(), [0, 3, 6]);
}

#[test]
fn idioms_that_llvm_makes_into_intrinsics() {
    let body = "
        uint x = 0x9e3779b9u * i, y = 0xf0000000u + n;
        float f = as_float(x);
        uint swapped = x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
        ulong wide = (ulong)x << 31;
        out[i] = swapped ^ (x << n | x >> (32 - n)) ^ (x + y < x ? ~0u : x + y) ^ ((x > y) - (x < y))
            ^ (x && wide * x / x != wide ? 64 : 0) ^ (fabs(f) < FLT_MIN || f != f ? 128 : 0);";
    check("", body, "", 5, |i| {
        let (x, y) = (0x9e37_79b9u32.wrapping_mul(i as u32), 0xf000_0005);
        let (f, overflows) = (f32::from_bits(x), (u64::from(x) << 31).checked_mul(x.into()).is_none());
        let flags = u32::from(overflows) * 64 + u32::from(f.abs() < f32::MIN_POSITIVE || f.is_nan()) * 128;
        (x.swap_bytes() ^ x.rotate_left(5) ^ x.saturating_add(y) ^ x.cmp(&y) as u32 ^ flags) as i32
    });
}

#[test]
fn a_float_out_of_range_converts_to_some_integer() {
    let conversions = [
        "(int)1e10f",
        "(uchar)300.0f",
        "(int)huge",
        "(uint)(huge * n)",
        "convert_int2_rte((float2)huge).y",
        "((int4)(1, (int)1e10f, n, 0).yx).x",
    ];
    in_each_tier(|cl, options| {
        for conversion in conversions {
            let source = format!(
                "kernel void k(global int *out, int n) {{
                    float huge = 1e30f;
                    out[get_global_id(0)] = clamp((int){conversion}, 5, 6) / 5 + n;
                }}"
            );
            let out = cl.zeroed::<i32>(64);
            cl.kernel_with(&source, options).run(64, &[&out, &7]);
            assert_eq!(out.read(), [8; 64], "{conversion}");
        }
    });
}

/// LLVM takes the smaller vectors out of the larger, as lanes of 128 bits.
#[test]
fn a_wide_vector_is_read_again_in_pieces() {
    let source = "kernel void pieces(global uint *out, global const uint *in) {
        uint16 all = *(global const uint16 *)in;
        uint4 total = 1;
        for (int j = 0; j < 3; j++) total += vload4(j, in) * in[j];
        vstore4(total, 0, out);
        out[4] = all.sf;
    }";
    both_ways(source, "", |cl, kernel| {
        let out = cl.zeroed::<u32>(5);
        kernel.run(1, &[&out, &cl.buffer(&Vec::from_iter(1..=16u32))]);
        assert_eq!(out.read(), [39, 45, 51, 57, 16]);
    });
}
