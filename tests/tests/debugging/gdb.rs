//! gdb names kernels, shows their lines, stops in them and reads their variables.

use std::process::Command;

use weft_tests::{Child, Cl, Range, is_emulated, skip_unless};

use crate::assert_in_order;

/// What a program prints once it has checked its results.
const RIGHT: &str = "the results are right";
const FOR_DEBUGGER: &str = "-g -cl-opt-disable";

/// Runs `body` under gdb with these commands, and gives `check` all that gdb printed from the body's start on.
fn debug(commands: &[&str], body: impl FnOnce(), check: impl FnOnce(&str)) {
    skip_unless!(!is_emulated(), "an emulator runs the tests");
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debuginfod enabled off"]);
    gdb.args(["-ex", "set breakpoint pending on", "-ex", "set print thread-events off"]);
    gdb.args(commands.iter().flat_map(|command| ["-ex", command])).arg("--args");
    let child = Child::under(gdb).env("WEFT_DEVICES", "cpu").env_remove("OPENCL_TEST_DEVICE");
    child.output(body, |output| check(&String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat())));
}

/// With a private array that is too large for the thread's own stack.
const STRAY: &str = "\
__attribute__((noinline)) void put(global int *out, long index) {
    out[index] = 1;
}
kernel void stray(global int *out, long index) {
    volatile int deep[20000];
    deep[index & 7] = 0;
    put(out, index);
    out[0] = deep[0];
}";

#[test(linux_for = "gdb")]
fn a_crash_names_the_kernel_and_leads_back_to_the_driver() {
    for (options, frames) in [("", [" in put ()", " in stray ()"]), ("-g", ["<source>:2", "<source>:7"])] {
        let crash = || {
            let cl = Cl::new();
            cl.kernel_with(STRAY, options).run(1, &[&cl.zeroed::<i32>(1), &(1i64 << 44)]);
        };
        // Memory is mapped downwards and then upwards, so the kernel's stack lies on either side of the thread's.
        for layout in ["unset exec-wrapper", "set exec-wrapper setarch --addr-compat-layout"] {
            debug(&[layout, "run", "backtrace"], crash, |text| {
                assert_in_order(text, &["SIGSEGV", "#0", frames[0], "#1", frames[1], "#2", "#3", "weft_cpu"]);
                assert!(!text.contains("?? ()") && !text.contains("corrupt stack"), "{text}");
            });
        }
    }
}

const SCALE: &str = "\
constant int weights[3] = {10, 20, 30};
float weigh(float value, int index) {
    float weighed = value * weights[index % 3];
    return weighed;
}
kernel void scale(global float *data, int offset) {
    typedef struct { int id; float2 pair; } Note;
    int i = get_global_id(0);
    Note note = {i + offset, (float2)(1.5f, 2.5f)};
    for (int round = 0; round < 2; round++) {
        data[i] = weigh(data[i], i);
    }
}";

fn scale() {
    let cl = Cl::new();
    let data = cl.buffer(&[2f32; 8]);
    cl.kernel_with(SCALE, FOR_DEBUGGER).run(Range::new([8]).group([4]), &[&data, &100]);
    assert_eq!(data.read()[..3], [200., 800., 1800.]);
    println!("{RIGHT}");
}

#[test(linux_for = "gdb")]
fn a_breakpoint_on_a_kernel_stops_each_work_item_at_its_first_statement() {
    let commands =
        ["break scale", "run", "list", "next", "print i", "continue", "next", "print i", "delete", "continue"];
    debug(&commands, scale, |text| {
        assert_in_order(text, &["scale (data=0x", "offset=100) at <source>:8", "6\tkernel void scale(", "9\t    Note"]);
        assert_in_order(text, &["$1 = 0\n", "at <source>:8", "$2 = 1\n", RIGHT]);
    });
}

#[test(linux_for = "gdb")]
fn a_condition_picks_one_work_item_whose_variables_can_be_read() {
    let commands = [
        "break <source>:11 if work_item.global_id.x == 5 && round == 1",
        "run",
        "print note",
        "print work_item",
        "step",
        "next",
        "print weighed",
        "print weights",
        "print work_item.local_id.x",
        "backtrace 2",
    ];
    debug(&commands, scale, |text| {
        assert_in_order(text, &["$1 = {id = 105, pair = {1.5, 2.5}}", "global_id = {x = 5, y = 0, z = 0}"]);
        assert_in_order(text, &["group_id = {x = 1,", "weigh (value=60, index=5) at <source>:3", "$3 = 1800\n"]);
        assert_in_order(text, &["$4 = {10, 20, 30}", "$5 = 1\n", "#0  weigh", "#1", "scale (", "<source>:11"]);
    });
}

const REDUCE: &str = "\
kernel void reduce(global int *data) {
    local int sums[8];
    int own = get_local_id(0);
    int history[3] = {0};
    sums[own] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 4, round = 0; step > 0; step /= 2, round++) {
        if (own < step) {
            history[round] = sums[own + step];
            sums[own] += history[round];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    data[get_global_id(0)] = sums[0];
}";

#[test(linux_for = "gdb")]
fn each_work_item_keeps_its_variables_across_barriers_and_a_line_stops_in_every_round() {
    let reduce = || {
        let cl = Cl::new();
        let data = cl.buffer(&Vec::from_iter(0..16));
        cl.kernel_with(REDUCE, FOR_DEBUGGER).run(Range::new([16]).group([8]), &[&data]);
        assert_eq!(data.read()[8], 92);
        println!("{RIGHT}");
    };
    let commands = [
        "break <source>:10 if work_item.global_id.x == 9",
        "break <source>:14 if work_item.global_id.x == 9",
        "run",
        "print step",
        "print sums",
        "continue",
        "print step",
        "continue",
        "print history",
        "print own",
        "continue",
    ];
    debug(&commands, reduce, |text| {
        assert_in_order(text, &["$1 = 4\n", "$2 = {20, 9, 10, 11, 12, 13, 14, 15}", "$3 = 2\n", "<source>:14"]);
        assert_in_order(text, &["$4 = {13, 26, 0}", "$5 = 1\n", RIGHT]);
    });
}

#[test(linux_for = "gdb")]
fn an_inlined_function_has_a_frame_of_its_own_and_a_bare_jump_has_a_line() {
    let source = "\
int shifted_id(int by) {
    return get_global_id(0) + by;
}
kernel void skip(global int *out, int by) {
    for (int i = 0; i < 4; i++) {
        if (shifted_id(by) == i + 12)
            break;
        out[get_global_id(0)]++;
    }
}";
    let body = || {
        let cl = Cl::new();
        cl.kernel_with(source, FOR_DEBUGGER).run(4, &[&cl.zeroed::<i32>(4), &10]);
    };
    let commands = [
        "tbreak skip",
        "tbreak <source>:2 if work_item.global_id.x == 1",
        "tbreak <source>:7 if i == 1",
        "run",
        "continue",
        "backtrace 2",
        "continue",
        "print work_item.global_id.x",
    ];
    debug(&commands, body, |text| {
        assert_in_order(text, &["by=10) at <source>:5", "#0  shifted_id (by=10)", "#1  skip (", "<source>:6"]);
        assert_in_order(text, &["break;", "$1 = 3\n"]);
    });
}

#[test(linux_for = "gdb")]
fn a_variable_of_a_sub_group_has_an_element_for_each_work_item() {
    let source = "\
__attribute__((intel_reqd_sub_group_size(8))) kernel void sum(global int *out) {
    int square = get_global_id(0) * get_global_id(0);
    out[get_global_id(0)] = sub_group_reduce_add(square);
}";
    let body = || {
        let cl = Cl::new();
        let kernel = cl.kernel_with(source, &format!("-cl-std=CL3.0 {FOR_DEBUGGER}"));
        kernel.run(Range::new([8]).group([8]), &[&cl.zeroed::<i32>(8)]);
    };
    debug(&["break <source>:3", "run", "print square", "print work_item[3].global_id.x"], body, |text| {
        assert_in_order(text, &["$1 = {0, 1, 4, 9, 16, 25, 36, 49}", "$2 = 3\n"]);
    });
}

#[test(linux_for = "gdb")]
fn gdb_forgets_a_kernel_that_is_released() {
    let body = || {
        let cl = Cl::new();
        let out = cl.zeroed::<i32>(1);
        let run = |name: &str| {
            let kernel = cl.kernel(&format!("kernel void {name}(global int *out) {{ *out = 1; }}"));
            kernel.run(1, &[&out]);
            kernel
        };
        let _first = run("first_kept");
        let released = run("released");
        let _last = run("last_kept");
        drop(released);
        cl.finish();
        std::process::abort();
    };
    let commands = ["run", "info address first_kept", "info address last_kept", "info address released"];
    debug(&commands, body, |text| {
        assert_in_order(text, &["\"first_kept\" is at", "\"last_kept\" is at", "No symbol \"released\""]);
    });
}
