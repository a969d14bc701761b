//! Accesses that are scattered across lanes but contiguous within one, and so go through transpositions.

use weft_tests::Range;

use crate::with_tuned_code;

const ROWS: usize = 128;

fn bytes(count: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(5);
    (0..count).map(|_| random.u8(..)).collect()
}

#[test]
fn a_loop_along_a_row_reads_each_element_once_and_nothing_past_the_end() {
    let loops = [
        ("for (int k = 0; k < n; k++) MIX(row[k]);", false),
        ("for (size_t k = 0; k != n; k++) MIX(row[k]);", false),
        ("for (global const T *p = row; p < row + n; p++) MIX(*p);", false),
        ("for (int k = n - 1; k >= 0; k--) MIX(row[k]);", true),
    ];
    with_tuned_code(|cl| {
        for ((walk, backwards), (name, size)) in
            loops.into_iter().flat_map(|it| [(it, ("uchar", 1)), (it, ("uint", 4))])
        {
            let kernel = cl.kernel(&format!(
                "typedef {name} T;
                #define MIX(x) hash = hash * 31 + (x)
                kernel void rows(global uint *out, global const T *in, global const int *length) {{
                    int n = *length;
                    global const T *row = in + get_global_id(0) * n;
                    uint hash = 0;
                    {walk}
                    out[get_global_id(0)] = hash;
                }}"
            ));
            for length in [1, 7, 8, 9, 15, 16, 17, 41] {
                let (data, out) = (bytes(ROWS * length * size), cl.zeroed::<u32>(ROWS));
                kernel.run(ROWS, &[&out, &*cl.fenced(&data), &cl.buffer(&[length as i32])]);
                let hash = |row: &[u8]| {
                    let element = |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte));
                    let mut elements: Vec<u32> = row.chunks(size).map(element).collect();
                    if backwards {
                        elements.reverse();
                    }
                    elements.iter().fold(0u32, |hash, &element| hash.wrapping_mul(31).wrapping_add(element))
                };
                assert!(out.read().into_iter().eq(data.chunks(length * size).map(hash)), "{walk} of {length} {name}");
            }
        }
    });
}

#[test]
fn records_of_any_size_are_read_and_written_field_by_field() {
    with_tuned_code(|cl| {
        for (fields, written) in [(2, 2), (3, 3), (3, 2), (4, 1), (7, 7), (16, 5), (20, 20)] {
            let kernel = cl.kernel(&format!(
                "kernel void reverse(global ushort *out, global const ushort *in) {{
                    int at = get_global_id(0) * {fields};
                    ushort record[{fields}];
                    if (get_global_id(0) % 50 == 49) return;
                    for (int k = 0; k < {fields}; k++) record[k] = in[at + k];
                    for (int k = 0; k < {written}; k++) out[at + k] = record[{fields} - 1 - k];
                }}"
            ));
            let data: Vec<u16> = (1..=(ROWS * fields) as u16).collect();
            let out = cl.zeroed::<u16>(data.len());
            kernel.run(ROWS, &[&out, &*cl.fenced(&data)]);
            let wanted = |at: usize| match (at / fields, at % fields) {
                (record, field) if record % 50 != 49 && field < written => data[(record + 1) * fields - 1 - field],
                _ => 0,
            };
            assert!(out.read().into_iter().eq((0..data.len()).map(wanted)), "{written} of {fields} fields");
        }
    });
}

#[test]
fn columns_are_read_and_written_across_the_rows_of_a_tile() {
    with_tuned_code(|cl| {
        for copy in ["out[x * 48 + y] = in[y * 64 + x]", "out[y * 64 + x] = in[x * 48 + y]"] {
            let kernel = cl.kernel(&format!(
                "kernel void turn(global int *out, global const int *in) {{
                    int x = get_global_id(0), y = get_global_id(1);
                    {copy};
                }}"
            ));
            let (data, out) = ((0..64 * 48).collect::<Vec<i32>>(), cl.zeroed::<i32>(64 * 48));
            kernel.run(Range::new([64, 48]), &[&out, &*cl.fenced(&data)]);
            let (rows, columns) = if copy.starts_with("out[x") { (64, 48) } else { (48, 64) };
            assert!(out.read().into_iter().eq((0..64 * 48).map(|at| at % columns * rows + at / columns)), "{copy}");
        }
    });
}

#[test]
fn a_sum_in_memory_stays_there_once_its_buffer_is_also_the_input() {
    with_tuned_code(|cl| {
        let kernel = cl.kernel(
            "kernel void grow(global int *out, global const int *in, global const int *rounds) {
                int i = get_global_id(0), n = *rounds;
                for (int k = 0; k < n; k++) out[i] += in[i];
            }",
        );
        let (sums, ones, rounds) = (cl.zeroed::<i32>(ROWS), cl.buffer(&[1; ROWS]), cl.buffer(&[5]));
        kernel.run(ROWS, &[&sums, &ones, &rounds]);
        assert_eq!(sums.read(), [5; ROWS]);
        kernel.run(ROWS, &[&sums, &sums, &rounds]);
        assert_eq!(sums.read(), [5 << 5; ROWS]);
    });
}
