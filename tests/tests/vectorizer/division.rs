//! Integer division of whole vectors, which goes through doubles.

use crate::with_tuned_code;

const EDGES: [u32; 12] =
    [1, 2, 3, 7, 49, 65535, 65537, 0x7fff_ffff, 0x8000_0001, 0xaaaa_aaab, 0xffff_fffd, 0xffff_fffe];

#[test]
fn quotients_are_exact_on_both_sides_of_every_multiple() {
    with_tuned_code(|cl| {
        let mut random = fastrand::Rng::with_seed(3);
        for divisor in ["by[0]", "by[i]"] {
            let kernel = cl.kernel(&format!(
                "kernel void divide(global uint4 *out, global const uint *in, global const uint *by) {{
                    size_t i = get_global_id(0);
                    uint a = in[i], b = {divisor};
                    out[i] = (uint4)(a / b, a % b, (int)a / (int)b, (int)a % (int)b);
                }}"
            ));
            for b in EDGES
                .into_iter()
                .chain(std::iter::repeat_with(|| random.u32(1..u32::MAX) >> random.u32(..24) | 1).take(40))
            {
                let multiples =
                    (0..64).flat_map(|step| [u32::MAX / b, 0x7fff_ffff / b].map(|most| (most >> (step / 2)) * b));
                let near = multiples.flat_map(|it| [it.wrapping_sub(1), it, it.wrapping_add(1), it.wrapping_neg()]);
                let dividends: Vec<u32> = near.collect();
                let out = cl.zeroed::<u32>(4 * dividends.len());
                kernel.run(dividends.len(), &[&out, &cl.buffer(&dividends), &cl.buffer(&vec![b; dividends.len()])]);
                let wanted = |&a: &u32| [a / b, a % b, (a as i32 / b as i32) as u32, (a as i32 % b as i32) as u32];
                assert!(out.read().into_iter().eq(dividends.iter().flat_map(wanted)), "by {b} as {divisor}");
            }
        }
    });
}

#[test]
fn long_quotients_are_exact_at_every_magnitude() {
    with_tuned_code(|cl| {
        let mut random = fastrand::Rng::with_seed(4);
        for (divisor, fixed) in [("by[0]", None), ("by[i]", None), ("1000000007ul", Some(1_000_000_007))] {
            let kernel = cl.kernel(&format!(
                "kernel void divide(global ulong4 *out, global const ulong *in, global const ulong *by) {{
                    size_t i = get_global_id(0);
                    ulong a = in[i], b = {divisor};
                    out[i] = (ulong4)(a / b, a % b, (long)a / (long)b, (long)a % (long)b);
                }}"
            ));
            for shift in 0..64 {
                let b = fixed.unwrap_or(random.u64(1 << 63..u64::MAX) >> shift);
                let multiples = (0..128).map(|step| ((u64::MAX / b) >> (step / 2)) * b);
                let near =
                    multiples.map(|it| [it.wrapping_sub(1), it, it.wrapping_neg(), it.wrapping_add(random.u64(..b))]);
                let mut dividends: Vec<u64> = near.flatten().collect();
                // Whole vectors of small numbers take a path of their own.
                dividends.sort_unstable();
                let out = cl.zeroed::<u64>(4 * dividends.len());
                kernel.run(dividends.len(), &[&out, &cl.buffer(&dividends), &cl.buffer(&vec![b; dividends.len()])]);
                let wanted = |&a: &u64| [a / b, a % b, (a as i64 / b as i64) as u64, (a as i64 % b as i64) as u64];
                assert!(out.read().into_iter().eq(dividends.iter().flat_map(wanted)), "by {b} as {divisor}");
            }
        }
    });
}

#[test]
fn a_zero_divisor_in_an_idle_lane_leaves_the_others_alone() {
    with_tuned_code(|cl| {
        let kernel = cl.kernel(
            "kernel void divide(global ulong *out, global const int *skip) {
                ulong i = get_global_id(0), by = i & 3;
                if (!skip[i] && by > 0) out[i] = 0xfffffffeul / by;
            }",
        );
        let out = cl.zeroed::<u64>(256);
        kernel.run(256, &[&out, &cl.zeroed::<i32>(256)]);
        assert!(out.read().into_iter().eq((0..256).map(|i| 0xffff_fffe_u64.checked_div(i & 3).unwrap_or(0))));
    });
}
