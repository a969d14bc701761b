//! Functions of a whole work-group or sub-group. Sub-groups may have any size, and any mapping to work-items.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::{
    Check,
    needs::Need::{Extension, SubGroups, WorkGroupFunctions},
    rig::{Rig, sum},
};

pub const CHECKS: &[Check] = &[
    Check { name: "asynchronous copies", needs: &[], run: async_copies },
    Check { name: "work-group functions", needs: &[WorkGroupFunctions], run: work_group },
    Check { name: "sub-group reductions and scans", needs: &[SubGroups], run: reductions },
    Check { name: "sub-groups after a divergent loop", needs: &[SubGroups], run: reconvergence },
    Check { name: "sub-group barriers", needs: &[SubGroups], run: barriers },
    Check { name: "shuffles", needs: &[SubGroups, Extension("cl_khr_subgroup_shuffle")], run: shuffles },
    Check { name: "ballots", needs: &[SubGroups, Extension("cl_khr_subgroup_ballot")], run: ballots },
    Check {
        name: "reductions in a branch",
        needs: &[SubGroups, Extension("cl_khr_subgroup_non_uniform_arithmetic")],
        run: in_a_branch,
    },
];

fn async_copies(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(global uint *out, global const uint *in) {
            local uint before[SLOTS], after[SLOTS];
            size_t size = get_local_size(0), start = get_group_id(0) * size;
            event_t loaded = async_work_group_copy(before, in + start, size, 0);
            wait_group_events(1, &loaded);
            after[get_local_id(0)] = ~before[size - 1 - get_local_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            event_t stored = async_work_group_copy(out + start, after, size, 0);
            wait_group_events(1, &stored);
        }";
    let launched = rig.launch(source, 1)?;
    launched.expect(|item| [!launched.group_of(item)[launched.group - 1 - item % launched.group]])
}

fn work_group(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(global uint4 *out, global const uint *in) {
            uint x = in[get_global_id(0)];
            uint least = work_group_reduce_min(x), before = work_group_scan_exclusive_add(x);
            uint middle = work_group_broadcast(x, get_local_size(0) / 2), has_one = work_group_any(x % 512 == 0) != 0;
            out[get_global_id(0)] = (uint4)(least, before, middle, has_one);
        }";
    let launched = rig.launch(source, 4)?;
    launched.expect(|item| {
        let words = launched.group_of(item);
        let least = words.iter().copied().fold(u32::MAX, u32::min);
        let has_one = words.iter().any(|word| word % 512 == 0);
        [least, sum(&words[..item % launched.group]), words[words.len() / 2], has_one.into()]
    })
}

/// Runs `body`, which turns `x` into `a` and `b`. `expected` gets a sub-group's words, and a work-item's place in them.
fn in_sub_groups(rig: &mut Rig, body: &str, expected: fn(&[u32], usize) -> [u32; 2]) -> Result<()> {
    let source = format!(
        "kernel void check(global uint4 *out, global uint *in) {{
            uint x = in[get_global_id(0)], lane = get_sub_group_local_id(), size = get_sub_group_size(), a = 0, b = 0;
            {body}
            out[get_global_id(0)] = (uint4)(get_sub_group_id() << 16 | size, lane, a, b);
        }}"
    );
    let launched = rig.launch(&source, 4)?;
    let results = launched.output.as_chunks::<4>().0;
    let sub_group_of = |item: usize| (item / launched.group, results[item][0]);
    let mut members = BTreeMap::<_, Vec<usize>>::new();
    for item in 0..results.len() {
        members.entry(sub_group_of(item)).or_default().push(item);
    }
    let mut words = BTreeMap::new();
    for (sub_group, mut items) in members {
        items.sort_by_key(|&item| results[item][1]);
        let size = sub_group.1 & 0xffff;
        let lanes = items.iter().map(|&item| results[item][1]);
        ensure!(
            lanes.eq(0..size),
            "the ids in the sub-group of work-item {} do not count up to its size, {size}",
            items[0]
        );
        words.insert(sub_group, items.iter().map(|&item| launched.input[item]).collect::<Vec<_>>());
    }
    launched.expect(|item| {
        let [sub_group, lane, ..] = results[item];
        let [a, b] = expected(&words[&sub_group_of(item)], lane as usize);
        [sub_group, lane, a, b]
    })
}

fn reductions(rig: &mut Rig) -> Result<()> {
    let body = "a = sub_group_reduce_max(x), b = sub_group_scan_inclusive_add(x);";
    in_sub_groups(rig, body, |words, lane| [words.iter().copied().fold(0, u32::max), sum(&words[..=lane])])
}

fn reconvergence(rig: &mut Rig) -> Result<()> {
    let body = "while (x & 3) x >>= 1;
        a = sub_group_reduce_add(x), b = sub_group_broadcast(x, size - 1);";
    in_sub_groups(rig, body, |words, _| {
        let shifted = |&word: &u32| (0..32).map(|by| word >> by).find(|x| x & 3 == 0).unwrap_or(0);
        let words: Vec<_> = words.iter().map(shifted).collect();
        [sum(&words), words[words.len() - 1]]
    })
}

fn barriers(rig: &mut Rig) -> Result<()> {
    let body = "local uint shared[SLOTS * 2];
        local uint *ours = shared + get_sub_group_id() * get_max_sub_group_size();
        ours[lane] = x;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        a = ours[(lane + 1) % size], b = ours[size - 1 - lane];";
    in_sub_groups(rig, body, |words, lane| [words[(lane + 1) % words.len()], words[words.len() - 1 - lane]])
}

fn shuffles(rig: &mut Rig) -> Result<()> {
    let body = "a = sub_group_shuffle(x, x % size), b = sub_group_shuffle(x, size - 1 - lane);";
    in_sub_groups(rig, body, |words, lane| [words[words[lane] as usize % words.len()], words[words.len() - 1 - lane]])
}

fn ballots(rig: &mut Rig) -> Result<()> {
    let body = "uint4 odd = sub_group_ballot(x & 1);
        a = sub_group_ballot_bit_count(odd), b = sub_group_ballot_exclusive_scan(odd);";
    in_sub_groups(rig, body, |words, lane| [words, &words[..lane]].map(|words| words.iter().map(|word| word & 1).sum()))
}

fn in_a_branch(rig: &mut Rig) -> Result<()> {
    let body = "if (x & 1) a = sub_group_non_uniform_reduce_add(x);
        else b = sub_group_non_uniform_reduce_xor(x);";
    in_sub_groups(rig, body, |words, lane| {
        let same_way: Vec<_> = words.iter().copied().filter(|word| word & 1 == words[lane] & 1).collect();
        if words[lane] & 1 == 1 { [sum(&same_way), 0] } else { [0, same_way.iter().fold(0, |all, word| all ^ word)] }
    })
}
