//! Litmus tests of the memory model, and data that groups hand to each other.
//!
//! Only a device that runs groups at once can fail these. None of them waits without a bound for another group to start.

use weft_tests::{Cl, Range, is_emulated, skip_unless};

const LANES: usize = 32;
const TEAMS: usize = 32;
const ROUNDS: usize = 64;

/// Runs each role in a group of its own, on fresh `x` and `y`, and gives the four `seen` numbers of each instance.
fn litmus(roles: &[&str]) -> Vec<[u32; 4]> {
    let cases: String = roles.iter().enumerate().map(|(role, code)| format!("case {role}: {code} break;\n")).collect();
    let source = format!(
        "#define RELAXED memory_order_relaxed, memory_scope_device
        #define PUT(object) atomic_store_explicit(object, 1, RELAXED)
        #define GET(object) atomic_load_explicit(object, RELAXED)
        #define FENCE(order) atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_##order, memory_scope_device)
        kernel void litmus(global uint *all_seen, global atomic_uint *xs, global atomic_uint *ys, global uint *gates) {{
            uint team = get_group_id(0) / {count}, lane = get_local_id(0);
            for (uint round = team * {ROUNDS}; round < (team + 1) * {ROUNDS}; round++) {{
                // The roles start as nearly together as a short wait allows.
                if (lane == 0) {{
                    atomic_inc(gates + round);
                    for (int tries = 0; tries < 30 && atomic_or(gates + round, 0) < {count}; tries++) {{}}
                }}
                barrier(CLK_LOCAL_MEM_FENCE);
                uint instance = round * {LANES} + lane;
                global atomic_uint *x = xs + instance * 9, *y = ys + instance;
                global uint *seen = all_seen + 4 * instance, *data = (global uint *)x;
                switch (get_group_id(0) % {count}) {{ {cases} }}
            }}
        }}",
        count = roles.len()
    );
    let cl = Cl::new();
    let (kernel, instances) = (cl.kernel_with(&source, "-cl-std=CL3.0"), TEAMS * ROUNDS * LANES);
    let launch = |_| {
        let (seen, gates) = (cl.zeroed::<[u32; 4]>(instances), cl.zeroed::<u32>(TEAMS * ROUNDS));
        let (xs, ys) = (cl.zeroed::<u32>(9 * instances), cl.zeroed::<u32>(instances));
        kernel.run(Range::new([TEAMS * roles.len() * LANES]).group([LANES]), &[&seen, &xs, &ys, &gates]);
        seen.read()
    };
    let is_software = cl.device_info::<u64>(weft_tests::sys::CL_DEVICE_TYPE) == weft_tests::sys::CL_DEVICE_TYPE_CPU;
    (0..if is_software { 2 } else { 40 }).flat_map(launch).collect()
}

#[track_caller]
fn assert_never(roles: &[&str], forbidden: [u32; 4]) {
    let outcomes = litmus(roles);
    let count = outcomes.iter().filter(|&&outcome| outcome == forbidden).count();
    assert_eq!(count, 0, "of {} instances of {roles:?}", outcomes.len());
    assert!(outcomes.iter().any(|&outcome| outcome != [0; 4]), "no role saw another's store");
}

const STORE_FENCE_LOAD: [&str; 2] =
    ["PUT(x); FENCE(seq_cst); seen[0] = GET(y);", "PUT(y); FENCE(seq_cst); seen[1] = GET(x);"];

#[test]
fn store_buffering_is_forbidden_by_sequentially_consistent_fences() {
    assert_never(&STORE_FENCE_LOAD, [0; 4]);
}

#[test]
fn store_buffering_is_forbidden_by_sequentially_consistent_accesses() {
    skip_unless!(
        !(cfg!(target_arch = "aarch64") && is_emulated()),
        "an emulator lets LDAR overtake STLR, as Arm does not"
    );
    let accesses = ["atomic_store(x, 1); seen[0] = atomic_load(y);", "atomic_store(y, 1); seen[1] = atomic_load(x);"];
    for roles in [accesses, [accesses[0], STORE_FENCE_LOAD[1]]] {
        assert_never(&roles, [0; 4]);
    }
}

#[test]
fn independent_reads_agree_on_the_order_of_independent_writes() {
    let accesses = [
        "atomic_store(x, 1);",
        "atomic_store(y, 1);",
        "uint first = atomic_load(x); seen[1] = atomic_load(y); seen[0] = first;",
        "uint early = atomic_load(y); seen[3] = atomic_load(x); seen[2] = early;",
    ];
    let fences = [
        "PUT(x);",
        "PUT(y);",
        "uint first = GET(x); FENCE(seq_cst); seen[1] = GET(y); seen[0] = first;",
        "uint early = GET(y); FENCE(seq_cst); seen[3] = GET(x); seen[2] = early;",
    ];
    for roles in [accesses, fences] {
        assert_never(&roles.map(|role| format!("{{ {role} }}")).each_ref().map(String::as_str), [1, 0, 1, 0]);
    }
}

/// The reader first takes the message's neighbour, and with it a stale line, into its cache.
#[test]
fn a_message_is_there_once_its_flag_is() {
    const BARRIER: &str = "work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);";
    let reader = |flag: &str, order: &str, message: &str| {
        format!(
            "seen[2] = data[1];
            for (int tries = 0; tries < 4 && !seen[0]; tries++) seen[0] = {flag};
            {order}
            if (seen[0]) seen[1] = {message};"
        )
    };
    let acquire = "atomic_load_explicit(y, memory_order_acquire, memory_scope_device)";
    let volatile = "*(volatile global uint *)";
    for (writer, reader) in [
        ("*data = 1; atomic_store(y, 1);", reader("atomic_load(y)", "", "*data")),
        (
            "*data = 1; atomic_store_explicit(y, 1, memory_order_release, memory_scope_device);",
            reader(acquire, "", "*data"),
        ),
        ("*data = 1; FENCE(release); PUT(y);", reader("GET(y)", "FENCE(acquire);", "*data")),
        (&format!("*data = 1; {BARRIER} PUT(y);"), reader("GET(y)", BARRIER, "*data")),
        (
            &format!("{volatile}x = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); {volatile}y = 1;"),
            reader(&format!("{volatile}y"), "mem_fence(CLK_GLOBAL_MEM_FENCE);", &format!("{volatile}x")),
        ),
    ] {
        assert_never(&[writer, &reader], [1, 0, 0, 0]);
    }
}

#[test]
fn a_lock_hands_its_data_from_group_to_group() {
    const GROUPS: usize = 128;
    let cl = Cl::new();
    let ordered = [
        "global uint",
        "atomic_exchange_explicit((global atomic_uint *)lock, 1, memory_order_acquire, memory_scope_device)",
        "atomic_store_explicit((global atomic_uint *)lock, 0, memory_order_release, memory_scope_device)",
    ];
    let legacy =
        ["volatile global uint", "atomic_xchg(lock, 1)", "mem_fence(CLK_GLOBAL_MEM_FENCE), atomic_xchg(lock, 0)"];
    for [counter, take, give] in [ordered, legacy] {
        let source = format!(
            "kernel void count({counter} *counters, global uint *lock) {{
                for (bool done = get_local_id(0) > 3; !done;)
                    if (!{take}) {{
                        for (int at = 0; at < 256; at += 64) counters[at]++;
                        {give};
                        done = true;
                    }}
            }}"
        );
        let (counters, lock) = (cl.zeroed::<u32>(256), cl.zeroed::<u32>(1));
        cl.kernel_with(&source, "-cl-std=CL3.0").run(Range::new([GROUPS * 32]).group([32]), &[&counters, &lock]);
        assert_eq!(counters.read().into_iter().step_by(64).collect::<Vec<_>>(), [4 * GROUPS as u32; 4], "{take}");
    }
}

#[test]
fn a_barrier_orders_global_memory_within_a_group() {
    let source = "kernel void rotate(global uint *all, int steps) {
        global uint *row = all + get_group_id(0) * 256;
        for (int step = 0; step < steps; step++) {
            uint next = row[(get_local_id(0) + 129) % 256];
            barrier(CLK_GLOBAL_MEM_FENCE);
            row[get_local_id(0)] = next;
            barrier(CLK_GLOBAL_MEM_FENCE);
        }
    }";
    let cl = Cl::new();
    let all = cl.buffer(&(0..1u32 << 14).collect::<Vec<_>>());
    cl.kernel(source).run(Range::new([1 << 14]).group([256]), &[&all, &101]);
    assert!(all.read().into_iter().eq((0..1 << 14).map(|at| at / 256 * 256 + (at + 129 * 101) % 256)));
}
