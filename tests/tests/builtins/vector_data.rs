//! `vload` and `vstore`, their half forms, and built-ins that store a second result.

use weft_tests::{Cl, Range};

use crate::convert::{HALF, MODES, reals, round_to, same};

#[test]
fn three_lanes_are_packed_and_need_only_their_element_s_alignment() {
    let cl = Cl::new();
    let kernel = cl.kernel(
        "kernel void test(global short *out, constant short *in) {
            size_t i = get_global_id(0);
            vstore3(vload3(i, in + 1).zyx, i, out + 1);
        }",
    );
    let out = cl.buffer(&[-1i16; 8]);
    kernel.run(2, &[&out, &cl.buffer(&[0i16, 1, 2, 3, 4, 5, 6])]);
    assert_eq!(out.read(), [-1, 3, 2, 1, 6, 5, 4, -1]);
}

#[test]
fn aligned_half_vectors_of_three_step_by_four() {
    let cl = Cl::new();
    let kernel = cl.kernel("kernel void test(global half *a) { vstorea_half3(vloada_half3(0, a) * 2, 1, a); }");
    let halves = cl.buffer(&[0x3c00u16, 0x4000, 0xc400, 9, 9, 9, 9, 9]);
    kernel.run(1, &[&halves]);
    assert_eq!(halves.read()[3..], [9, 0x4000, 0x4400, 0xc800, 9]);
}

/// A GPU's own arithmetic on halves may flush them, so this sum must stay one of floats.
#[test]
fn subnormal_halves_survive_a_load_a_sum_and_a_store() {
    let cl = Cl::new();
    let kernel = cl.kernel(
        "kernel void test(global half *a) {
            size_t i = get_global_id(0);
            vstore_half(vload_half(i, a) + vload_half(i, a), i, a);
        }",
    );
    let signed =
        |factor: u16| (0..0x400).flat_map(move |bits| [factor * bits, 0x8000 | (factor * bits)]).collect::<Vec<_>>();
    let halves = cl.buffer(&signed(1));
    kernel.run(0x800, &[&halves]);
    assert_eq!(halves.read(), signed(2));
}

#[test]
fn half_stores_round_in_every_mode() {
    let cl = Cl::new();
    let values: Vec<_> = reals(6).into_iter().map(|value| value as f32).collect();
    for (mode, round) in MODES {
        let kernel = cl.kernel(&format!(
            "kernel void test(global float2 *a, global half *halves) {{
                size_t i = get_global_id(0);
                vstore_half2_{mode}(a[i], i, halves);
                a[i] = (float2)(vload_half(2 * i, halves), vload_half(2 * i + 1, halves));
            }}"
        ));
        let a = cl.buffer(&values);
        kernel.run(values.len() / 2, &[&a, &cl.zeroed::<u16>(values.len())]);
        for (&value, found) in values.iter().zip(a.read()) {
            assert!(same(found.into(), round_to(HALF, round, value.into())), "{value:e}, {mode}, gave {found:e}");
        }
    }
}

#[test]
fn flushing_spoils_no_directed_rounding() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_fp64"), "the device has no double");
    let source = "kernel void test(global double *wide, global float *narrow, global half *halves) {
        vstore_half_rtp(narrow[0], 0, halves);
        vstore_half_rtn(-narrow[0], 1, halves);
        vstore_half_rtp(wide[0], 2, halves);
        vstore_half_rtn(-wide[1], 3, halves);
        narrow[0] = convert_float_rtp(wide[0]);
    }";
    let (narrow, halves) = (cl.buffer(&[1e-40f32]), cl.zeroed::<u16>(4));
    cl.kernel_with(source, "-cl-denorms-are-zero").run(1, &[&cl.buffer(&[2f64.powi(-130), 1e-200]), &narrow, &halves]);
    assert_eq!(halves.read(), [1, 0x8001, 1, 0x8001]);
    assert_eq!(narrow.read()[0].to_bits(), 1 << 19);
}

#[test]
fn a_second_result_goes_to_any_address_space() {
    let cl = Cl::new();
    let source = "kernel void test(global float2 *a) {
        local float2 shared;
        int2 exponents;
        a[1] = modf(a[0], &a[2]);
        a[3] = fract(a[0], &shared) + 100 * shared;
        a[4] = frexp(a[0], &exponents) + 100 * convert_float2(exponents);
        a[5] = ldexp(a[0], 2);
    }";
    for standard in ["-cl-std=CL1.2", "-cl-std=CL3.0"] {
        let a = cl.buffer(&[[2.5f32, -1.25]; 6]);
        cl.kernel_with(source, standard).run(Range::new([1]).group([1]), &[&a]);
        assert_eq!(a.read()[1..], [[0.5, -0.25], [2.0, -1.0], [200.5, -199.25], [200.625, 99.375], [10.0, -5.0]]);
    }
}
