//! Loads at `id ^ key`, where the lanes of a register trade places.

use weft_tests::{Child, Cl, Range};

const ITEMS: usize = 128;

#[test]
fn partners_are_found_for_any_key_alignment_and_mask() {
    for effort in ["quick", "tuned"] {
        Child::new().env("WEFT_CPU_EFFORT", effort).run(|| {
            let cl = Cl::new();
            for (shift, guard) in [(0, "1"), (3, "1"), (0, "(i ^ key) < 100"), (0, "i % 3 == 0")] {
                let kernel = cl.kernel(&format!(
                    "kernel void swap(global int *out, global const int *in, int keys) {{
                        int i = get_global_id(0) + {shift};
                        for (int key = 0; key < keys; key++)
                            if ({guard}) out[key * {ITEMS} + i - {shift}] = in[i ^ key];
                    }}"
                ));
                // An idle lane's partner lies past the end of the buffer.
                let length = if guard.contains("100") { 100 } else { 256 };
                let (data, out) = ((1..=length).collect::<Vec<i32>>(), cl.zeroed::<i32>(40 * ITEMS));
                kernel.run(Range::new([ITEMS]), &[&out, &*cl.fenced(&data), &40]);
                let wanted = (0..40 * ITEMS as i32).map(|at| {
                    let (key, i) = (at / ITEMS as i32, at % ITEMS as i32 + shift);
                    let is_active = i ^ key < length && (!guard.contains('%') || i % 3 == 0);
                    if is_active { (i ^ key) + 1 } else { 0 }
                });
                assert!(out.read().into_iter().eq(wanted), "{effort} code, shift {shift}, guard {guard}");
            }
        });
    }
}

#[test]
fn records_are_exchanged_once_under_a_mask() {
    crate::with_tuned_code(|cl| {
        for fields in [2, 3, 4] {
            let kernel = cl.kernel(&format!(
                "kernel void swap(global int *out, global const int *in, int keys) {{
                    int i = get_global_id(0);
                    for (int key = 0; key < keys; key++)
                        if ((i ^ key) > i) {{
                            global const int *record = ((global const int (*)[{fields}])in)[i ^ key];
                            out[key * {ITEMS} + i] = record[0] * 1000 + record[{fields} - 1];
                        }}
                }}"
            ));
            let (data, out) = ((0..ITEMS as i32 * fields).collect::<Vec<i32>>(), cl.zeroed::<i32>(40 * ITEMS));
            kernel.run(ITEMS, &[&out, &*cl.fenced(&data), &40]);
            let wanted = (0..40 * ITEMS as i32).map(|at| {
                let (key, i) = (at / ITEMS as i32, at % ITEMS as i32);
                let first = (i ^ key) * fields;
                if i ^ key > i { first * 1000 + first + fields - 1 } else { 0 }
            });
            assert!(out.read().into_iter().eq(wanted), "records of {fields}");
        }
    });
}
