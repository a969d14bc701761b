//! Lanes that leave several loops at once, each in a different round.

use weft_tests::Cl;

use crate::with_tuned_code;

/// Where a search of a cube stops, and the rounds of the innermost loop until then.
fn search(id: i32, levels: i32) -> i32 {
    let mut rounds = 0;
    'a: for a in 0..5 {
        'b: for b in 0..id % 4 + 2 {
            for c in 0..6 {
                rounds += 1;
                match (a * 7 + b * 3 + c + id) % 23 {
                    0 if levels == 3 => return rounds * 1000 + a * 100 + b * 10 + c,
                    0 => continue 'a,
                    11 => continue 'b,
                    _ => {}
                }
            }
            rounds += 2;
        }
    }
    -rounds
}

fn check(cl: &Cl) {
    for (levels, target) in [(2, "next_a"), (3, "found")] {
        let kernel = cl.kernel(&format!(
            "kernel void search(global int *out, global const int *sizes) {{
                int id = get_global_id(0), rounds = 0, a, b, c;
                for (a = 0; a < sizes[0]; a++) {{
                    for (b = 0; b < id % 4 + 2; b++) {{
                        for (c = 0; c < sizes[1]; c++) {{
                            rounds++;
                            int key = (a * 7 + b * 3 + c + id) % 23;
                            if (key == 0) goto {target};
                            if (key == 11) goto next_b;
                        }}
                        rounds += 2;
                        next_b:;
                    }}
                    next_a:;
                }}
                out[id] = -rounds;
                return;
                found:
                out[id] = rounds * 1000 + a * 100 + b * 10 + c;
            }}"
        ));
        let out = cl.zeroed::<i32>(256);
        kernel.run(256, &[&out, &cl.buffer(&[5, 6])]);
        assert_eq!(out.read(), (0..256).map(|id| search(id, levels)).collect::<Vec<_>>(), "{levels} levels");
    }
}

#[test]
fn a_lane_that_leaves_an_outer_loop_waits_through_the_inner_ones() {
    for width in ["4", "32"] {
        weft_tests::Child::new().env("WEFT_CPU_WIDTH", width).run(|| check(&Cl::new()));
    }
    with_tuned_code(check);
}
