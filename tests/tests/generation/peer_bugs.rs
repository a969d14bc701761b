//! Kinds of fault that users met in other drivers' compilers.

use weft_tests::{Cl, Range, skip_unless, sys};

use crate::{GROUP_SIZES, allowed, both_ways};

fn one_group(size: usize) -> Range {
    Range::new([size]).group([size])
}

#[test]
fn a_barrier_under_a_guard_that_every_item_passes() {
    let source = "
        kernel void guarded(global int *out, global int *failures, long length) {
            long i = get_global_id(0) + 1;
            if (i > length) return;
            barrier(CLK_GLOBAL_MEM_FENCE);
            if ((ulong)(i - 1) >= (ulong)length) { atomic_inc(failures); return; }
            out[i - 1] = i;
        }";
    both_ways(source, "", |cl, kernel| {
        for size in GROUP_SIZES {
            let (out, failures) = (cl.zeroed::<i32>(size), cl.zeroed::<i32>(1));
            kernel.run(one_group(size), &[&out, &failures, &(size as i64)]);
            assert_eq!((out.read(), failures.read()), ((1..=size as i32).collect(), vec![0]));
        }
    });
}

#[test]
fn a_partly_active_group_shares_one_local_cell() {
    let source = "
        kernel void any_large(global int *out, global const int *in, int length) {
            local int found;
            int i = get_local_id(0);
            found = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i < 16) {
                if (i >= length) { out[i] = -1; return; }
                if (in[i] > 10) found = 42;
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = found;
        }";
    both_ways(source, "", |cl, kernel| {
        let input = cl.buffer(&(0..16).collect::<Vec<i32>>());
        for size in allowed(kernel, &[16, 70, 256]) {
            for _ in 0..100 {
                let out = cl.zeroed::<i32>(size);
                kernel.run(one_group(size), &[&out, &input, &16]);
                assert_eq!(out.read(), vec![42; size]);
            }
        }
    });
}

#[test]
fn a_butterfly_on_both_sides_of_a_barrier() {
    skip_unless!(Cl::new().has_extension("cl_khr_fp64"), "the device has no double precision");
    let source = "
        void butterfly(double *pair, double factor) {
            double first = pair[0];
            pair[0] = fma(factor, pair[1], first);
            pair[1] = fma(-factor, pair[1], first);
        }
        kernel void twice(global double *data, double factor) {
            global double *mine = data + 2 * get_global_id(0);
            double pair[2] = {mine[0], mine[1]};
            butterfly(pair, factor);
            barrier(CLK_LOCAL_MEM_FENCE);
            butterfly(pair, factor);
            mine[0] = pair[0];
            mine[1] = pair[1];
        }";
    let factor = 0.1f64;
    let butterfly = |[a, b]: [f64; 2]| [factor.mul_add(b, a), (-factor).mul_add(b, a)];
    both_ways(source, "", |cl, kernel| {
        for size in GROUP_SIZES {
            let pairs: Vec<_> = (1..=size).map(|i| [1.0 / i as f64, (i as f64).sqrt()]).collect();
            let data = cl.buffer(&pairs);
            kernel.run(one_group(size), &[&data, &factor]);
            assert_eq!(data.read(), pairs.into_iter().map(butterfly).map(butterfly).collect::<Vec<_>>());
        }
    });
}

#[test]
fn large_private_state_crosses_a_barrier_or_is_refused() {
    let source = "
        kernel void keep(global int *out, global const int *in) {
            int kept[LENGTH];
            size_t start = get_global_id(0) * LENGTH;
            #pragma unroll 32
            for (int i = 0; i < LENGTH; i++) kept[i] = in[start + i];
            barrier(CLK_GLOBAL_MEM_FENCE);
            #pragma unroll 32
            for (int i = 0; i < LENGTH; i++) out[start + i] = kept[i];
        }";
    for length in [32, 2048] {
        both_ways(source, &format!("-DLENGTH={length}"), |cl, kernel| {
            for size in [70, 1536, 4096] {
                let values: Vec<_> = (0..(size * length) as i32).collect();
                let (out, input) = (cl.zeroed::<i32>(values.len()), cl.buffer(&values));
                match kernel.try_run(one_group(size), &[&out, &input]) {
                    Ok(()) => assert!(out.read() == values, "{size} items of {length}"),
                    Err(code) => {
                        let refusals =
                            [sys::CL_INVALID_WORK_GROUP_SIZE, sys::CL_INVALID_WORK_ITEM_SIZE, sys::CL_OUT_OF_RESOURCES];
                        assert!(size > 70 && refusals.contains(&code), "{size} items of {length}: {code}");
                    }
                }
            }
        });
    }
}

#[test]
fn a_loop_with_a_guarded_body_and_a_barrier() {
    let source = "
        kernel void sums(global int *out, int width, int height, int terms) {
            int x = get_global_id(0), y = get_global_id(1), sum;
            if (x < width && y < height) sum = 0;
            for (int round = 0; round < 3; round++) {
                barrier(CLK_LOCAL_MEM_FENCE);
                if (x < width && y < height)
                    for (int k = 0; k < terms; k++) sum += x + y * k;
            }
            if (x < width && y < height) out[y * get_global_size(0) + x] = sum;
        }";
    both_ways(source, "", |cl, kernel| {
        for size in GROUP_SIZES {
            let (row, width) = (2 * size, size as i32 + 1);
            let out = cl.buffer(&vec![-1; row * 4]);
            kernel.run(Range::new([row, 4]).group([size, 2]), &[&out, &width, &3, &5]);
            let sum = |x, y| if x < width && y < 3 { 3 * (5 * x + 10 * y) } else { -1 };
            assert_eq!(out.read(), (0..4).flat_map(|y| (0..row as i32).map(move |x| sum(x, y))).collect::<Vec<_>>());
        }
    });
}

#[test]
fn idle_lanes_read_nothing_past_a_buffer() {
    skip_unless!(Cl::new().has_extension("cl_khr_fp64"), "the device has no double precision");
    let source = "
        __attribute__((reqd_work_group_size(128, 1, 1)))
        kernel void copy(global double *to, int to_offset, global const double *from, int from_offset, int count) {
            int i = get_global_id(0);
            if (i < count) to[i + to_offset] = from[i + from_offset];
        }";
    both_ways(source, "", |cl, kernel| {
        for offset in [0, 7] {
            let (to, from) = (cl.fenced(&[0.0f64; 8]), cl.fenced(&[1.5f64; 8]));
            kernel.run(one_group(128), &[&*to, &offset, &*from, &offset, &1]);
            assert_eq!(to.read(), (0..8).map(|i| if i == offset { 1.5 } else { 0.0 }).collect::<Vec<_>>());
        }
    });
}

#[test]
fn structs_pass_by_value_between_other_arguments() {
    let source = "
        typedef struct { int x, y; } Pair;
        typedef struct { char c; long l; short s[3]; float f; int4 v; } Mixed;
        kernel void fields(char before, Pair pair, short between, Mixed mixed, global long *out, int after) {
            pair.y += get_global_id(0);
            long all[] = {before, pair.x, pair.y, between, mixed.c, mixed.l, mixed.s[get_global_id(0) % 3], mixed.f,
                          mixed.v.w, after};
            for (int i = 0; i < 10; i++) out[get_global_id(0) * 10 + i] = all[i];
        }";
    let mut mixed = [0u8; 48];
    let fields: [(usize, &[u8]); 5] = [
        (0, &[5]),
        (8, &(6i64 << 40).to_le_bytes()),
        (16, &[70, 0, 71, 0, 72, 0]),
        (24, &8f32.to_le_bytes()),
        (44, &9i32.to_le_bytes()),
    ];
    fields.into_iter().for_each(|(offset, bytes)| mixed[offset..][..bytes.len()].copy_from_slice(bytes));
    both_ways(source, "", |cl, kernel| {
        for size in GROUP_SIZES {
            let out = cl.zeroed::<[i64; 10]>(size);
            kernel.run(one_group(size), &[&-1i8, &[2, 3], &4i16, &mixed, &out, &10]);
            let expected = (0..size as i64).map(|id| [-1, 2, 3 + id, 4, 5, 6 << 40, 70 + id % 3, 8, 9, 10]);
            assert_eq!(out.read(), expected.collect::<Vec<_>>());
        }
    });
}

#[test]
fn every_vector_is_aligned_to_its_size() {
    let elements = [("char", 1), ("short", 2), ("int", 4), ("float", 4), ("long", 8)];
    let types = || elements.iter().flat_map(|&(name, size)| [2u64, 3, 4, 8, 16].map(|lanes| (name, size, lanes)));
    let reports: String = types().map(|(name, _, lanes)| format!("REPORT({name}{lanes})")).collect();
    let source = format!(
        "#define REPORT(T) {{ \\
            struct {{ char before; T member; }} holder; \\
            *out++ = (ulong4)(__alignof__(T), (char *)&holder.member - &holder.before, sizeof(holder), \\
                              (ulong)&holder.member % (sizeof(T) * one)); }}
        kernel void report(global ulong4 *out, int one) {{ out += get_global_id(0) * 25; {reports} }}"
    );
    let sizes = types().map(|(_, size, lanes)| size * lanes.next_power_of_two());
    let expected: Vec<_> = sizes.map(|size| [size, size, 2 * size, 0]).collect();
    both_ways(&source, "", |cl, kernel| {
        let out = cl.zeroed::<[u64; 4]>(25 * 7);
        kernel.run(7, &[&out, &1]);
        assert_eq!(out.read(), expected.repeat(7));
    });
}

#[test]
fn one_item_stores_consecutive_bytes() {
    let stores: String = (0..14).map(|at| format!("out[{}] = {};", at + 1, 100 + at)).collect();
    both_ways(&format!("kernel void bytes(global char *out) {{ {stores} }}"), "", |cl, kernel| {
        let out = cl.buffer(&[7u8; 16]);
        kernel.run(1, &[&out]);
        assert_eq!(out.read(), [7].into_iter().chain(100..114).chain([7]).collect::<Vec<_>>());
    });
}

#[test]
fn neighbouring_items_store_neighbouring_bytes() {
    let source = "
        kernel void reverse(global uchar *out) {
            local uchar shared[70];
            int i = get_local_id(0), last = get_local_size(0) - 1;
            shared[i] = i;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i + 1] = shared[last - i];
        }";
    both_ways(source, "", |cl, kernel| {
        for size in GROUP_SIZES {
            let out = cl.buffer(&vec![255u8; size + 2]);
            kernel.run(one_group(size), &[&out]);
            assert_eq!(out.read(), [255].into_iter().chain((0..size as u8).rev()).chain([255]).collect::<Vec<_>>());
        }
    });
}

#[test]
fn a_vector_member_is_filled_through_a_scalar_pointer() {
    let source = "
        typedef struct { int4 v; } Holder;
        kernel void view(global int *out) {
            local Holder holders[70];
            int id = get_local_id(0);
            local int *scalars = (local int *)&holders[id].v;
            for (int i = 0; i < 4; i++) scalars[i] = id + i;
            int4 v = holders[id].v;
            out[id] = v.x + v.y + v.z + v.w;
        }";
    both_ways(source, "", |cl, kernel| {
        for size in GROUP_SIZES {
            let out = cl.zeroed::<i32>(size);
            kernel.run(one_group(size), &[&out]);
            assert_eq!(out.read(), (0..size as i32).map(|id| 4 * id + 6).collect::<Vec<_>>());
        }
    });
}

#[test]
fn a_value_loaded_before_a_barrier_survives_its_slot() {
    let source = "
        kernel void rotate_ids(global int *out) {
            local int slots[70];
            int id = get_local_id(0);
            slots[id] = id;
            barrier(CLK_LOCAL_MEM_FENCE);
            int next = slots[(id + 1) % get_local_size(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            slots[id] = -1;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[id] = next + slots[0] + 1;
        }";
    both_ways(source, "", |cl, kernel| {
        for size in GROUP_SIZES {
            let out = cl.zeroed::<i32>(size);
            kernel.run(one_group(size), &[&out]);
            assert_eq!(out.read(), (1..size as i32).chain([0]).collect::<Vec<_>>());
        }
    });
}

/// NVIDIA's Vulkan driver took every index for odd, in a kernel that also divides, and could not compile the tests.
#[test]
fn a_low_bit_scales_an_index_and_a_product_is_tested_for_overflow() {
    let source = "kernel void pick(global uint4 *out, global const uint *records, ulong zero, uint factor) {
        size_t i = get_global_id(0) + zero;
        uint x = i << 26;
        out[i] = (uint4)(records[i % 2 * 3], i / 5, (ulong)x * factor > UINT_MAX, x && factor * x / x != factor);
    }";
    both_ways(source, "", |cl, kernel| {
        let out = cl.zeroed::<[u32; 4]>(64);
        kernel.run(64, &[&out, &cl.buffer(&[7u32, 0, 0, 9]), &0u64, &3u32]);
        let overflows = |i: u32| u32::from((i << 26).checked_mul(3).is_none());
        assert_eq!(out.read(), (0..64).map(|i| [7 + i % 2 * 2, i / 5, overflows(i), overflows(i)]).collect::<Vec<_>>());
    });
}

/// NVIDIA's Vulkan driver could not compile these in a kernel that also divides.
#[test]
fn every_way_to_compare_gives_a_sign() {
    for (ty, sign) in ["int", "ulong"].into_iter().flat_map(|ty| {
        ["(a > b) - (a < b)", "a < b ? -1 : a != b", "a == b ? 0 : a < b ? -1 : 1", "a > b ? 1 : -(a < b)"]
            .map(|it| (ty, it))
    }) {
        let source = format!(
            "kernel void compare(global int2 *out, long pivot) {{
                {ty} a = get_global_id(0), b = pivot;
                out[a] = (int2)({sign}, get_global_id(0) / pivot);
            }}"
        );
        both_ways(&source, "", |cl, kernel| {
            let out = cl.zeroed::<[i32; 2]>(3);
            kernel.run(3, &[&out, &1i64]);
            assert_eq!(out.read(), [[-1, 0], [0, 1], [1, 2]], "{sign} of {ty}");
        });
    }
}

/// NVIDIA's driver for Vulkan leaves such a value undefined, if it sees what it is.
#[test]
fn the_bytes_of_a_short_change_places_however_that_is_written() {
    let source = "kernel void k(global ushort *out, ushort x, uint word) {
        uchar2 pair = as_uchar2(x);
        out[0] = x << 8 | x >> 8;
        out[1] = as_ushort(pair.yx);
        out[2] = rotate(x, (ushort)8);
        out[3] = (word & 0xff) << 8 | (word >> 8 & 0xff);
        out[4] = ((x & 0xff) << 8) + (x >> 8);
        out[5] = as_uint(as_uchar4(word).yxwz);
        out[6] = as_uint(as_uchar4(word).wzyx) >> 16;
        out[7] = as_ulong(as_uchar8((ulong)word).s76543210) >> 48;
        for (int at = 0; at < 2; at++) out[8 + at] = rotate(x, (ushort)(8 + 16 * at));
    }";
    crate::in_each_tier(|cl, options| {
        let out = cl.zeroed::<u16>(10);
        cl.kernel_with(source, options).run(1, &[&out, &0x12f4u16, &0xabcd_12f4u32]);
        assert_eq!(out.read(), [0xf412; 10]);
    });
}
