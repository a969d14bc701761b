//! What the PTX must say for results to be right on a GPU. None of it is run.

use std::{fs, process::Output};

use weft_tests::{build_folder, command};

/// The PTX of a kernel with this body, for groups of 256.
fn ptx(body: &str, options: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let source =
        format!("kernel void k(global uint *a, global float *x, int n) {{ uint i = get_global_id(0); {body} }}");
    fs::write(folder.path().join("k.cl"), source).unwrap();
    let mut weft = command(build_folder().join("weft"));
    weft.args(["compile", "k.cl", "--target=sm_90", "--group=256"]).arg(format!("--options=-cl-std=CL3.0 {options}"));
    let Output { status, stdout, stderr } = weft.current_dir(&folder).output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The last operand of each instruction that names lanes.
fn masks(ptx: &str) -> Vec<&str> {
    assert!(!ptx.contains("activemask"), "{ptx}");
    let instructions =
        ptx.lines().filter(|line| ["shfl.sync", "vote.sync", "warp.sync"].iter().any(|it| line.contains(it)));
    instructions.map(|line| line.split_whitespace().last().unwrap().trim_end_matches(';')).collect()
}

const RETRY: &str =
    "uint seen = *a, last; do { last = seen; seen = atomic_cmpxchg(a, last, last + i); } while (seen != last);";

#[test]
fn a_function_that_all_reach_names_the_whole_warp() {
    for call in [
        "sub_group_reduce_add(i)",
        "sub_group_any(x[i] > 0)",
        "sub_group_shuffle(i, n)",
        "work_group_scan_inclusive_add(i)",
    ] {
        for options in ["", "-cl-opt-disable"] {
            let ptx = ptx(&format!("{RETRY} a[i] = {call};"), options);
            assert!(masks(&ptx).contains(&"-1") || !options.is_empty(), "{ptx}");
        }
        let ptx = ptx(&format!("for (int round = 0; round < n; round++) {{ {RETRY} a[i] += {call}; }}"), "");
        assert!(masks(&ptx).iter().all(|&mask| mask == "-1"), "{ptx}");
    }
}

#[test]
fn a_function_under_a_condition_names_the_lanes_that_voted_for_it() {
    let shuffle = "a[i] = sub_group_shuffle(i, n);";
    for body in [
        format!("if (x[i] > 0) {{ {RETRY} {shuffle} }}"),
        format!("if (x[i] > 0 || atomic_inc(a)) {shuffle}"),
        format!("if (x[1] > 0) for (;;) atomic_inc(a); if (x[i] > 0 || atomic_inc(a)) {shuffle}"),
        format!("switch (a[i]) {{ case 1: atomic_inc(a); case 5: {shuffle} break; case 9: __builtin_unreachable(); }}"),
        format!("if (x[i] > 0) goto inside; while (atomic_inc(a)) {{ {shuffle} inside: atomic_dec(a); }}"),
    ] {
        let ptx = ptx(&body, "");
        let masks = masks(&ptx);
        assert!(ptx.contains("vote.sync.ballot") && masks.iter().any(|mask| mask.starts_with('%')), "{ptx}");
    }
}

#[test]
fn the_assembler_can_neither_fuse_nor_fold_what_is_rounded() {
    let ptx = ptx("x[i] = x[i] * x[1] / (x[2] + x[3]) + native_sin(n ? 2.0f : x[0]);", "-cl-fast-relaxed-math");
    assert!(!["add.f32", "mul.f32", "sub.f32"].iter().any(|unrounded| ptx.contains(unrounded)), "{ptx}");
    assert_eq!(ptx.matches("xor.b32").count(), 1, "only the sine's operand can be known: {ptx}");
}

#[test]
fn words_and_vectors_at_one_index_are_not_taken_for_neighbours() {
    let body = "uint2 pair = vload2(0, a + (i + 2)); uint4 quad = vload4(i, a);
        x[i] = pair.x * 3 + pair.y * 5 + quad.x * 7 + quad.y * 9 + quad.z * 11 + quad.w * 13;";
    let ptx = ptx(body, "");
    assert!(ptx.contains("ld.global.nc.v4.u32") && !ptx.contains(".v2."), "{ptx}");
}

#[test]
fn only_a_barrier_with_the_devices_scope_has_fences() {
    for (scope, fences) in [("work_group", 0), ("device", 2)] {
        let ptx =
            ptx(&format!("a[i] = 1; work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_{scope}); x[i] = a[n];"), "");
        assert_eq!(ptx.matches("fence.acq_rel.gpu").count(), fences, "{ptx}");
    }
}

#[test]
fn a_fence_has_the_scope_and_the_strength_that_it_names() {
    let add = |order, scope| {
        format!("atomic_fetch_add_explicit((global atomic_uint *)a, i, memory_order_{order}, memory_scope_{scope})")
    };
    let fence = |flags, order, scope| {
        format!("atomic_work_item_fence(CLK_{flags}_MEM_FENCE, memory_order_{order}, memory_scope_{scope})")
    };
    for (call, expected) in [
        ("mem_fence(CLK_LOCAL_MEM_FENCE)".into(), &["fence.acq_rel.cta;"][..]),
        ("mem_fence(CLK_GLOBAL_MEM_FENCE)".into(), &["fence.acq_rel.gpu;"]),
        (fence("GLOBAL", "release", "sub_group"), &["fence.acq_rel.cta;"]),
        (fence("GLOBAL", "seq_cst", "device"), &["membar.gl;"]),
        (fence("LOCAL", "seq_cst", "device"), &["membar.cta;"]),
        (add("relaxed", "device"), &[]),
        (add("acq_rel", "work_group"), &["fence.acq_rel.cta;"; 2]),
        (add("seq_cst", "device"), &["membar.gl;", "fence.acq_rel.gpu;"]),
    ] {
        let ptx = ptx(&format!("x[i] = 1; {call}; x[i + 1] = x[n];"), "");
        let fences = ptx.split_whitespace().filter(|word| word.starts_with("fence.") || word.starts_with("membar."));
        assert_eq!(fences.collect::<Vec<_>>(), expected, "{call}");
    }
}

#[test]
fn an_atomic_operation_has_the_scope_that_it_names() {
    for (function, operands, instruction) in [
        ("fetch_sub", "n, memory_order_relaxed", "global.add.u32"),
        ("fetch_min", "n, memory_order_acquire", "global.min.u32"),
        ("exchange", "n, memory_order_seq_cst", "global.exch.b32"),
        ("compare_exchange_strong", "&i, n, memory_order_relaxed, memory_order_relaxed", "global.cas.b32"),
    ] {
        for (scope, start) in [("work_group", "atom.cta."), ("device", "atom.")] {
            let call = format!("atomic_{function}_explicit((global atomic_uint *)a, {operands}, memory_scope_{scope})");
            let ptx = ptx(&format!("x[get_global_id(0)] = {call};"), "");
            let atomics: Vec<_> = ptx.split_whitespace().filter(|word| word.starts_with("atom.")).collect();
            assert_eq!(atomics, [format!("{start}{instruction}")], "{call}");
        }
    }
}

#[test]
fn a_buffer_that_is_only_read_uses_the_read_only_cache_beside_a_barrier() {
    let ptx = ptx("uint own = a[i]; barrier(CLK_LOCAL_MEM_FENCE); x[i] = own;", "");
    assert!(ptx.contains("ld.global.nc"), "{ptx}");
}

#[test]
fn only_a_blocks_own_stream_is_prefetched() {
    for (body, prefetches) in
        [("a[at]", 1), ("a[at] + a[at + 1]", 1), ("a[at - i + get_local_id(0)]", 0), ("a[at * 100]", 0)]
    {
        let ptx = ptx(
            &format!("uint sum = 0; for (uint at = i; at < n; at += get_global_size(0)) sum += {body}; x[i] = sum;"),
            "",
        );
        assert_eq!(ptx.matches("prefetch.global").count(), prefetches, "{body}: {ptx}");
    }
}

#[test]
fn a_private_array_moves_to_shared_memory_only_if_it_is_small() {
    for (length, is_shared) in [(16, true), (200, false)] {
        let ptx = ptx(&format!("int counts[{length}] = {{0}}; counts[a[i]]++; x[i] = counts[n];"), "");
        assert_eq!((ptx.contains("ld.shared"), ptx.contains("ld.local")), (is_shared, !is_shared), "{ptx}");
    }
}

#[test]
fn work_items_take_turns_in_a_loop_that_may_wait_and_not_in_a_retry() {
    let waits = "int seen; do { for (int j = 0; j <= n; j++) seen = atomic_and(a, -1); } while (seen != i);";
    for (body, votes) in [(waits, true), (RETRY, false)] {
        assert_eq!(ptx(body, "").contains("atom.shared.min"), votes, "{body}");
    }
}

#[test]
fn work_items_take_turns_where_they_may_come_to_a_barrier_in_different_rounds() {
    for (skips, votes) in [("x[i + round] / x[0] > 1", true), ("x[round] / x[0] > 1", false)] {
        let body = format!(
            "for (int round = 0, met = 0; met < n; round++) {{
                if ({skips}) continue;
                barrier(CLK_GLOBAL_MEM_FENCE);
                a[i] += ++met;
            }}"
        );
        assert_eq!(ptx(&body, "").contains("atom.shared.min"), votes, "{skips}");
    }
}

#[test]
fn sums_of_three_go_to_the_multiplier_only_where_the_integer_unit_is_the_bottleneck() {
    let rounds = |round: &str| {
        let start = "uint p = a[i], q = a[i + 1], r = a[i + 2], s = a[i + 3]; float f = x[i];";
        ptx(&format!("{start} {} a[i] = p; x[i] = f;", round.repeat(16)), "").matches("mad.lo.s32").count()
    };
    let hash = "p += (q ^ r) + s; s = rotate(s, 7u) ^ p; q = rotate(q, 9u) ^ s; r ^= p >> 3;";
    assert!(rounds(hash) >= 16, "{}", rounds(hash));
    assert_eq!(rounds(&format!("{hash} {}", "f = f * f + 1;".repeat(8))), 0);
}
