//! Sub-group and work-group functions cover the right work-items after these have gone separate ways.

use weft_tests::{Cl, Range, skip_unless, sys};

/// Neighbours contend for four counters, so they leave this loop at different times.
const PRELUDE: &str = "
    void retry(volatile global uint *counters) {
        volatile global uint *at = counters + get_group_id(0) * 4 + ((uint)get_global_id(0) * 2654435761u >> 30);
        uint seen = *at, wanted;
        do { wanted = seen; seen = atomic_cmpxchg(at, wanted, wanted + 1); } while (seen != wanted);
    }";
const GROUPS: usize = 64;

struct Item {
    /// Global ids.
    id: u32,
    sub_group: std::ops::Range<u32>,
    group: std::ops::Range<u32>,
}

/// `body` sets `result`, from `id` and `lane`. It runs in groups with and without a short last sub-group.
fn check(body: &str, expected: impl Fn(&Item) -> u32) {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_subgroups"), "no sub-groups");
    let sizes = [8, 16].into_iter().filter(|&size| cl.has_sub_groups_of(size));
    let attributes = sizes.map(|size| format!("__attribute__((intel_reqd_sub_group_size({size})))"));
    for attribute in attributes.chain([String::new()]) {
        let source = format!(
            "{PRELUDE}
            {attribute} kernel void test(global uint2 *out, volatile global uint *counters) {{
                uint id = get_global_id(0), lane = get_sub_group_local_id(), result = 0;
                {body}
                out[id] = (uint2)(result, get_max_sub_group_size());
            }}"
        );
        let kernel = cl.kernel_with(&source, "-cl-std=CL3.0");
        let largest = kernel.group_info::<usize>(sys::CL_KERNEL_WORK_GROUP_SIZE);
        for size in [largest.min(256), 76] {
            let (out, counters) = (cl.zeroed::<[u32; 2]>(GROUPS * size), cl.zeroed::<u32>(GROUPS * 4));
            kernel.run(Range::new([GROUPS * size]).group([size]), &[&out, &counters]);
            for (id, [result, width]) in (0u32..).zip(out.read()) {
                let start = id - id % size as u32;
                let (first, end) = (id - (id - start) % width, start + size as u32);
                let item = Item { id, sub_group: first..end.min(first + width), group: start..end };
                assert_eq!(result, expected(&item), "work-item {id} in groups of {size} and sub-groups of {width}");
            }
        }
    }
}

#[test]
fn uniform_functions_cover_the_sub_group_after_a_retry_loop() {
    check("retry(counters); result = sub_group_reduce_add(id);", |item| item.sub_group.clone().sum());
    check("retry(counters); result = sub_group_scan_exclusive_add(id);", |item| (item.sub_group.start..item.id).sum());
    check("retry(counters); result = sub_group_broadcast(id, 1) + sub_group_any(lane == 3);", |item| {
        item.sub_group.start + 2
    });
}

#[test]
fn work_group_functions_cover_the_group_after_a_retry_loop() {
    check("retry(counters); result = work_group_reduce_add(id);", |item| item.group.clone().sum());
    check("retry(counters); result = work_group_scan_inclusive_add(id);", |item| (item.group.start..=item.id).sum());
}

#[test]
fn a_sub_group_barrier_waits_for_those_that_still_retry() {
    let body = "local uint ids[256];
        retry(counters);
        ids[get_local_id(0)] = id;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        result = ids[get_local_id(0) ^ 1];";
    check(body, |item| item.id ^ 1);
}

#[test]
fn non_uniform_functions_see_all_that_left_a_retry_loop() {
    check("retry(counters); result = sub_group_shuffle_xor(id, 1) + sub_group_elect();", |item| {
        (item.id ^ 1) + u32::from(item.id == item.sub_group.start)
    });
    check(
        "for (int round = 0; round < 3; round++) { retry(counters); result += sub_group_non_uniform_reduce_add(id); }",
        |item| 3 * item.sub_group.clone().sum::<u32>(),
    );
}

#[test]
fn non_uniform_functions_see_just_those_that_took_a_branch() {
    let sum_of = |item: &Item, takes: fn(u32) -> bool| match takes(item.id) {
        true => item.sub_group.clone().filter(|&id| takes(id)).sum(),
        false => 0,
    };
    check("if (id % 3) { retry(counters); result = sub_group_non_uniform_reduce_add(id); }", |item| {
        sum_of(item, |id| id % 3 != 0)
    });
    let by_two_ways =
        "if (id % 3 == 0 || (retry(counters), id % 5 == 0)) result = sub_group_non_uniform_reduce_add(id);";
    check(by_two_ways, |item| sum_of(item, |id| id % 3 == 0 || id % 5 == 0));
}

#[test]
fn non_uniform_functions_see_just_those_that_are_still_in_a_loop() {
    let body = "for (uint round = 0; round < id % 5; round++) {
            retry(counters);
            if ((id + round) % 3 == 0) continue;
            result += sub_group_ballot_bit_count(sub_group_ballot(1)) << 8 * round;
        }";
    let takes_part = |id: u32, round: u32| round < id % 5 && !(id + round).is_multiple_of(3);
    check(body, |item| {
        let count = |round| item.sub_group.clone().filter(|&id| takes_part(id, round)).count() as u32;
        (0..4).filter(|&round| takes_part(item.id, round)).map(|round| count(round) << (8 * round)).sum()
    });
}

#[test]
fn uniform_functions_wait_for_those_that_come_in_a_later_round_of_a_loop_that_polls() {
    let body = |scope| {
        format!(
            "for (uint done = 0; done < 3;) {{
                if (atomic_inc(counters + get_group_id(0) * 4) % 3) continue;
                result += {scope}_reduce_add(++done);
            }}"
        )
    };
    check(&body("sub_group"), |item| 6 * item.sub_group.len() as u32);
    check(&body("work_group"), |item| 6 * item.group.len() as u32);
}
