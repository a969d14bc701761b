//! The sub-group functions, in whole and partial sub-groups, and with some work-items left out.

use weft_tests::{Cl, Local, Range, skip_unless, sys::CL_KERNEL_WORK_GROUP_SIZE};

/// It ends in a partial sub-group at every size.
const GROUP: usize = 64 + 21;

/// What a work-item sees.
struct View<'a> {
    /// The values of its sub-group.
    values: &'a [i64],
    own: usize,
    /// The indices of the work-items that take part.
    active: Vec<usize>,
}

impl View<'_> {
    fn among(&self, wanted: impl Fn(usize) -> bool) -> impl Iterator<Item = i64> {
        self.active.iter().filter(move |&&index| wanted(index)).map(|&index| self.values[index])
    }

    fn all(&self) -> impl Iterator<Item = i64> {
        self.among(|_| true)
    }

    fn odd(&self) -> u64 {
        self.active.iter().map(|&index| (self.values[index] as u64 & 1) << index).sum()
    }
}

/// An expression of `x` and `own`, and its value where that is defined.
type Case = (&'static str, fn(&View) -> Option<i64>);

/// Work-items whose value is under `threshold` stay out.
fn check(extension: &str, threshold: i64, cases: &[Case]) {
    let cl = Cl::new();
    skip_unless!(cl.has_extension(extension), "no {extension}");
    let mut random = fastrand::Rng::with_seed(8);
    let input: Vec<_> = (0..GROUP).map(|_| random.i64(-100..100)).collect();
    let lines = cases.iter().zip(1..).map(|(case, row)| format!("out[{row} * {GROUP} + i] = {};\n", case.0));
    let body = format!(
        "kernel void test(global long *out, global const long *in) {{
            uint i = get_global_id(0), own = get_sub_group_local_id();
            int x = in[i];
            out[i] = get_max_sub_group_size();
            if (x >= {threshold}) {{ {} }}
        }}",
        lines.collect::<String>()
    );
    let sizes: &[u32] = if cl.is_cpu() { &[8, 16, 64] } else { &[] };
    let attributes = sizes.iter().map(|size| format!("__attribute__((intel_reqd_sub_group_size({size}))) "));
    for attribute in attributes.chain([String::new()]) {
        let out = cl.zeroed::<i64>((cases.len() + 1) * GROUP);
        let kernel = cl.kernel_with(&(attribute + &body), "-cl-std=CL3.0");
        kernel.run(Range::new([GROUP]).group([GROUP]), &[&out, &cl.buffer(&input)]);
        let out = out.read();
        let size = out[0] as usize;
        for (values, start) in input.chunks(size).zip((0..).step_by(size)) {
            let active: Vec<_> = (0..values.len()).filter(|&index| values[index] >= threshold).collect();
            for &own in &active {
                let view = View { values, own, active: active.clone() };
                for ((expression, expected), results) in cases.iter().zip(out.chunks(GROUP).skip(1)) {
                    let found = results[start + own];
                    assert_eq!(
                        found,
                        expected(&view).unwrap_or(found),
                        "{expression}, item {own} of {size} at {start}"
                    );
                }
            }
        }
    }
}

#[test]
fn whole_sub_groups_reduce_scan_and_vote() {
    let cases: &[Case] = &[
        ("get_sub_group_size()", |v| Some(v.values.len() as i64)),
        ("sub_group_reduce_add(x)", |v| Some(v.all().sum())),
        ("sub_group_reduce_min((float)x)", |v| v.all().min()),
        ("sub_group_reduce_max((uint)x)", |v| v.all().map(|x| (x as u32).into()).max()),
        ("sub_group_scan_inclusive_add((long)x)", |v| Some(v.among(|at| at <= v.own).sum())),
        ("sub_group_scan_exclusive_max(x)", |v| v.among(|at| at < v.own).max().or(Some(i32::MIN.into()))),
        ("sub_group_broadcast(x, 3)", |v| Some(v.values[3])),
        ("sub_group_all(x > -90)", |v| Some(v.all().all(|x| x > -90).into())),
        ("sub_group_any(x > 90)", |v| Some(v.all().any(|x| x > 90).into())),
    ];
    check("cl_khr_subgroups", -100, cases);
}

#[test]
fn shuffles_and_rotations_fetch_from_other_work_items() {
    let cases: &[Case] = &[
        ("sub_group_shuffle((char)x, x & 3)", |v| Some(v.values[v.values[v.own] as usize & 3])),
        ("sub_group_shuffle_xor((float)x, 5)", |v| v.values.get(v.own ^ 5).copied()),
        ("sub_group_shuffle_up((long)x, 2)", |v| Some(v.values[v.own.checked_sub(2)?])),
        ("sub_group_shuffle_down((short)x, 3)", |v| v.values.get(v.own + 3).copied()),
        ("sub_group_rotate(x, -1)", |v| {
            if v.own == 0 && v.values.len() % 8 != 0 {
                None
            } else {
                v.values.iter().cycle().nth(v.own + v.values.len() - 1).copied()
            }
        }),
        ("sub_group_clustered_rotate(x, 1, 4)", |v| v.values.get(v.own & !3 | (v.own + 1) & 3).copied()),
        ("sub_group_broadcast((int3)(0, 1, x), 2).z", |v| Some(v.values[2])),
    ];
    check("cl_khr_subgroup_rotate", -100, cases);
}

#[test]
fn intel_s_functions_shuffle_two_values_and_take_narrow_integers() {
    let cases: &[Case] = &[
        ("intel_sub_group_shuffle((float3)(0, 1, x), x & 3).z", |v| Some(v.values[v.values[v.own] as usize & 3])),
        ("intel_sub_group_shuffle_xor((char16)x, 6).s9", |v| v.values.get(v.own ^ 6).copied()),
        ("intel_sub_group_shuffle_down((short2)x, (short2)-x, 3).y", |v| match v.values.get(v.own + 3) {
            None if v.values.len().is_multiple_of(8) => Some(-v.values[v.own + 3 - v.values.len()]),
            next => next.copied(),
        }),
        ("intel_sub_group_shuffle_up((long)-x, (long)x, x & 3)", |v| {
            let distance = v.values[v.own] as usize & 3;
            match v.own.checked_sub(distance) {
                None => v.values.len().is_multiple_of(8).then(|| -v.values[v.own + v.values.len() - distance]),
                Some(index) => Some(v.values[index]),
            }
        }),
        ("intel_sub_group_broadcast((char)x, 2)", |v| Some(v.values[2])),
        ("intel_sub_group_reduce_add((short)x)", |v| Some(v.all().sum())),
        ("intel_sub_group_scan_exclusive_min((char)x)", |v| v.among(|at| at < v.own).min().or(Some(127))),
    ];
    check("cl_intel_subgroups", -100, cases);
}

#[test]
fn a_kernel_with_intel_s_shuffles_has_sub_groups_of_8() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_intel_subgroups"), "no cl_intel_subgroups");
    // The program's own overload hides none of the built-in's.
    let source = "typedef struct { int x; } Box;
        __attribute__((overloadable)) Box intel_sub_group_shuffle(Box box, uint from) {
            return (Box){intel_sub_group_shuffle(box.x, from)};
        }
        __attribute__((reqd_work_group_size(8, 4, 1))) kernel void test(global int *out) {
            out[get_local_id(1) * 8 + get_local_id(0)] = intel_sub_group_shuffle((Box){get_local_id(1)}, 7).x;
        }";
    let out = cl.zeroed::<i32>(32);
    cl.kernel(source).run(Range::new([8, 4]).group([8, 4]), &[&out]);
    assert_eq!(out.read(), Vec::from_iter((0..32).map(|item| item / 8)));
}

#[test]
fn ballots_count_only_active_work_items() {
    let cases: &[Case] = &[
        ("as_long(sub_group_ballot(x & 1).lo)", |v| Some(v.odd() as i64)),
        ("sub_group_ballot_bit_count((uint4)-1) - get_max_sub_group_size()", |_| Some(0)),
        ("sub_group_ballot_exclusive_scan(sub_group_ballot(1))", |v| Some(v.among(|at| at < v.own).count() as i64)),
        ("sub_group_ballot_find_msb(sub_group_ballot(x & 1))", |v| v.odd().checked_ilog2().map(i64::from)),
        ("sub_group_inverse_ballot(get_sub_group_ge_mask())", |_| Some(1)),
        ("sub_group_ballot_bit_extract(get_sub_group_le_mask(), 4)", |v| Some((v.own >= 4).into())),
        ("sub_group_broadcast_first(x)", |v| v.all().next()),
        ("sub_group_elect()", |v| Some((v.active[0] == v.own).into())),
        ("sub_group_non_uniform_all_equal(x > -60)", |_| Some(1)),
        ("sub_group_non_uniform_all_equal(own)", |v| Some((v.active.len() == 1).into())),
    ];
    check("cl_khr_subgroup_ballot", -30, cases);
}

#[test]
fn non_uniform_arithmetic_passes_over_inactive_work_items() {
    let cases: &[Case] = &[
        ("sub_group_non_uniform_reduce_xor(x)", |v| v.all().reduce(|a, b| a ^ b)),
        ("sub_group_non_uniform_reduce_mul((long)(x | 1))", |v| v.all().map(|x| x | 1).reduce(i64::wrapping_mul)),
        ("sub_group_non_uniform_scan_inclusive_add((float)x)", |v| Some(v.among(|at| at <= v.own).sum())),
        ("sub_group_non_uniform_scan_exclusive_min((char)x)", |v| v.among(|at| at < v.own).min().or(Some(127))),
        ("sub_group_non_uniform_scan_exclusive_logical_and(x & 6)", |v| {
            Some(v.among(|at| at < v.own).all(|x| x & 6 != 0).into())
        }),
        ("sub_group_clustered_reduce_add(x, 4)", |v| Some(v.among(|at| at / 4 == v.own / 4).sum())),
    ];
    check("cl_khr_subgroup_clustered_reduce", -30, cases);
}

#[test]
fn a_sub_group_can_wait_for_a_later_one() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_subgroups"), "no sub-groups");
    // In each round a token passes from the last sub-group to the first.
    let source = "kernel void test(global int *out) {
        local atomic_uint token;
        uint count = get_num_sub_groups(), place = count - 1 - get_sub_group_id(), seen = 0;
        if (get_local_id(0) == 0) atomic_init(&token, 0);
        for (uint round = 0; round < 3; round++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint found = 0;
            if (get_sub_group_local_id() == 1) {
                while ((found = atomic_load(&token)) != round * count + place) {}
                atomic_store(&token, found + 1);
            }
            seen += sub_group_reduce_add(found) - place;
        }
        out[get_global_id(0)] = seen / count;
    }";
    for options in ["-cl-std=CL3.0", "-cl-std=CL3.0 -cl-opt-disable"] {
        let out = cl.zeroed::<i32>(2 * GROUP);
        cl.kernel_with(source, options).run(Range::new([2 * GROUP]).group([GROUP]), &[&out]);
        assert_eq!(out.read(), [3; 2 * GROUP]);
    }
}

#[test]
fn one_sub_group_can_sum_all_those_of_the_largest_group() {
    let cl = Cl::new();
    skip_unless!(cl.has_sub_groups_of(32), "no sub-groups of 32");
    let source = "__attribute__((intel_reqd_sub_group_size(32))) kernel void test(global int *out) {
        local int parts[32];
        int part = sub_group_reduce_add(1);
        if (get_sub_group_local_id() == 0) parts[get_sub_group_id() % 32] = part;
        barrier(CLK_LOCAL_MEM_FENCE);
        uint own = get_sub_group_local_id();
        *out = sub_group_reduce_add(own < get_num_sub_groups() ? parts[own] : 0);
    }";
    let (kernel, out) = (cl.kernel_with(source, "-cl-std=CL3.0"), cl.zeroed::<i32>(1));
    let most: usize = kernel.group_info(CL_KERNEL_WORK_GROUP_SIZE);
    kernel.run(Range::new([most]).group([most]), &[&out]);
    assert_eq!(out.read(), [most as i32]);
}

#[test]
fn a_reduction_may_end_within_a_sub_group_without_barriers() {
    let cl = Cl::new();
    skip_unless!(cl.has_sub_groups_of(32), "no sub-groups of 32");
    for size in [128, 256] {
        let source = format!(
            "__attribute__((intel_reqd_sub_group_size(32), reqd_work_group_size({size}, 1, 1)))
            kernel void test(global int *out, local int *parts) {{
                int id = get_local_id(0), part = sub_group_reduce_add(id);
                if (get_sub_group_local_id() == 0) parts[get_sub_group_id()] = part;
                barrier(CLK_LOCAL_MEM_FENCE);
                #pragma unroll
                for (int step = {size} / 64; step > 0; step /= 2)
                    if (id < step) parts[id] += parts[id + step];
                barrier(CLK_LOCAL_MEM_FENCE);
                out[id] = parts[0];
            }}"
        );
        let out = cl.zeroed::<i32>(size);
        cl.kernel_with(&source, "-cl-std=CL3.0").run(Range::new([size]).group([size]), &[&out, &Local(128)]);
        assert_eq!(out.read(), vec![(0..size as i32).sum(); size]);
    }
}

#[test]
fn an_array_for_one_sub_group_has_room_for_a_group_of_64() {
    let cl = Cl::new();
    skip_unless!(cl.has_sub_groups_of(32), "no sub-groups of 32");
    let source = "__attribute__((intel_reqd_sub_group_size(32))) kernel void test(global int4 *out) {
        local int4 first[32], second[32];
        int id = get_local_id(0);
        first[id] = 32 + id;
        second[id] = id;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[id] = first[id ^ 1] - second[id ^ 1];
    }";
    let out = cl.zeroed::<[i32; 4]>(64);
    cl.kernel_with(source, "-cl-std=CL3.0").run(Range::new([64]).group([64]), &[&out]);
    assert_eq!(out.read(), [[32; 4]; 64]);
}
