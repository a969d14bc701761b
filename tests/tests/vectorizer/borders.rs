//! Tests for the borders of a launch, which the tiles inside it do without.

use weft_tests::Range;

use crate::with_tuned_code;

const SIZE: [usize; 2] = [320, 24];

/// An expression in the coordinate `c` and the argument `n`, and the same in Rust.
type Form = (&'static str, fn(i32, i32) -> i32);

const FORMS: [Form; 16] = [
    ("c < n", |c, n| (c < n).into()),
    ("c <= n", |c, n| (c <= n).into()),
    ("n < c", |c, n| (n < c).into()),
    ("c >= n", |c, n| (c >= n).into()),
    ("c == n", |c, n| (c == n).into()),
    ("c != n", |c, n| (c != n).into()),
    ("(uint)c < (uint)n", |c, n| ((c as u32) < n as u32).into()),
    ("(ulong)(long)c > (ulong)(long)n", |c, n| (c as u64 > n as u64).into()),
    ("(long)(uint)c < (long)n", |c, n| (i64::from(c as u32) < n.into()).into()),
    ("min(c, n)", |c, n| c.min(n)),
    ("max(c, n)", |c, n| c.max(n)),
    ("min((uint)c, (uint)n)", |c, n| (c as u32).min(n as u32) as i32),
    ("clamp(c, 0, 319)", |c, _| c.clamp(0, 319)),
    ("(c + 320) % 320", |c, _| (c + 320) % 320),
    ("c % 200", |c, _| c % 200),
    ("c & 255", |c, _| c & 255),
];

#[test]
fn every_form_of_border_holds_at_every_id() {
    with_tuned_code(|cl| {
        let mut random = fastrand::Rng::with_seed(11);
        for (index, (text, reference)) in FORMS.iter().cycle().take(3 * FORMS.len()).enumerate() {
            let (dimension, shift) = (usize::from(random.u8(..4) == 0), random.i32(-3..=3));
            // A bound at the edge of a tile shows a limit that is off by one.
            let n = [-1, 0, 1, 16, 128, 256][random.usize(..6)] + shift + random.i32(-1..=1);
            // A bound that comes through a float stays unknown to the compiler.
            let bound = if index % 2 == 0 { n.to_string() } else { "as_int(bits)".into() };
            let kernel = cl.kernel(&format!(
                "kernel void border(global int *out, float bits) {{
                    int c = (int)get_global_id({dimension}) + {shift}, n = {bound};
                    out[get_global_id(1) * {} + get_global_id(0)] = {text};
                }}",
                SIZE[0]
            ));
            let out = cl.zeroed::<i32>(SIZE[0] * SIZE[1]);
            kernel.run(Range::new(SIZE), &[&out, &n]);
            let wanted =
                (0..SIZE[0] * SIZE[1]).map(|at| reference([at % SIZE[0], at / SIZE[0]][dimension] as i32 + shift, n));
            assert!(out.read().into_iter().eq(wanted), "{text} with c = id{dimension} + {shift} and n = {n}");
        }
    });
}

#[test]
fn a_stencil_of_any_radius_reads_clamped_neighbours() {
    with_tuned_code(|cl| {
        let kernel = cl.kernel(
            "kernel void sum(global int *out, global const uchar *in, global const int *radius) {
                int x = get_global_id(0), y = get_global_id(1), sum = 0, r = *radius;
                for (int dy = -1; dy <= 1; dy++)
                    for (int dx = -r; dx <= r; dx++) sum += in[clamp(y + dy, 0, 23) * 320 + clamp(x + dx, 0, 319)];
                out[y * 320 + x] = sum;
            }",
        );
        let pixels: Vec<u8> = (0..320 * 24).map(|at: u32| (at.wrapping_mul(2654435761) >> 24) as u8).collect();
        let out = cl.zeroed::<i32>(pixels.len());
        kernel.run(Range::new(SIZE), &[&out, &cl.buffer(&pixels), &cl.buffer(&[17])]);
        let pixel = |x: i32, y: i32| i32::from(pixels[(y.clamp(0, 23) * 320 + x.clamp(0, 319)) as usize]);
        let sum = |x: i32, y: i32| (-1..=1).flat_map(|dy| (-17..=17).map(move |dx| pixel(x + dx, y + dy))).sum::<i32>();
        assert!(out.read().into_iter().eq((0..320 * 24).map(|at| sum(at % 320, at / 320))));
    });
}
