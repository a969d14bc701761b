//! `weft profile` and perf find the line that takes the time.

use std::process::Command;

use weft_tests::{Child, Cl, build_folder, is_emulated, skip_unless};

use crate::assert_in_order;

const CHASE: &str = "\
kernel void chase(global int *out, global const int *next, int rounds) {
    int at = get_global_id(0);
    for (int round = 0; round < rounds; round++)
        at = next[at] * 7 % 1024 * 5 % 1021;
    out[get_global_id(0)] = at;
}";

fn chase() {
    let cl = Cl::new();
    let next = cl.buffer(&Vec::from_iter(0..1024));
    cl.kernel(CHASE).run(1024, &[&cl.zeroed::<i32>(1024), &next, &100_000]);
    cl.finish();
}

/// A child that runs quick code for four work-items at once, so that its load is a gather on every processor.
fn sampled_by(tool: Command) -> Child {
    let may_sample = Command::new("perf").args(["stat", "-e", "task-clock:u", "true"]).output();
    skip_unless!(!is_emulated(), "an emulator runs the tests");
    skip_unless!(
        cfg!(windows) || may_sample.is_ok_and(|output| output.status.success()),
        "perf is absent or may not sample"
    );
    let child = Child::under(tool).env("WEFT_DEVICES", "cpu").env_remove("OPENCL_TEST_DEVICE");
    child.env("WEFT_CPU_EFFORT", "quick").env("WEFT_CPU_WIDTH", "4")
}

#[test]
fn the_hottest_line_is_quoted_with_its_remark() {
    let mut weft = Command::new(build_folder().join("weft"));
    weft.args(["profile", "--"]);
    sampled_by(weft).output(chase, |output| {
        let report = String::from_utf8_lossy(&output.stderr);
        assert_in_order(&report, &["The hottest lines of chase", "100.0% in quick code of width 4\n\n"]);
        let (_, lines) = report.rsplit_once("width 4\n\n").unwrap();
        assert_in_order(lines.lines().next().unwrap(), &["%  <source>:4  at = next[at] * 7"]);
        assert_in_order(lines.lines().nth(1).unwrap(), &["gather: the address differs"]);
    });
}

#[test(linux_for = "perf")]
fn perf_annotates_a_kernel_with_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("perf.data");
    let mut record = Command::new("perf");
    record.args(["record", "--no-buildid", "--event=task-clock:u", "--output"]).arg(&data);
    let body = || {
        chase();
        std::fs::remove_file(format!("/tmp/perf-{}.map", std::process::id())).unwrap();
    };
    sampled_by(record).env("WEFT_PERF_MAP", "1").output(body, |_| {
        let annotate =
            Command::new("perf").args(["annotate", "--stdio", "--symbol=chase", "--input"]).arg(&data).output();
        let text = String::from_utf8_lossy(&annotate.unwrap().stdout).into_owned();
        assert_in_order(&text, &["chase.quick", "at = next[at] * 7", "ret"]);
    });
}
