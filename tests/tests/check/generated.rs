//! Faults that the generator plants within its own loops and branches.

use crate::runs::Folder;

fn differential(arguments: &[&str]) -> String {
    let mut command = weft_tests::command(env!("CARGO_BIN_EXE_differential"));
    String::from_utf8(command.args(arguments).output().unwrap().stdout).unwrap()
}

#[test(linux_for = "the generator's oracle")]
fn planted_overruns_and_races_are_found() {
    for fault in ["overrun", "race"] {
        let report = differential(&["--count=16", "--plant", fault, "--under=WEFT_DEVICES=cpu WEFT_CPU_EFFORT=quick"]);
        let found: u32 = report.split(' ').next().unwrap().parse().expect(&report);
        assert!(found >= 6 && report.ends_with(" planted faults found\n16 compared, 0 failed\n"), "{report}");
    }
}

#[test(linux_for = "the generator's oracle")]
fn a_missing_report_is_a_failure() {
    for (fault, sentence) in [("overrun", "it counts 0 of"), ("race", "it misses the race")] {
        let report = differential(&["--count=16", "--plant", fault, "--under=WEFT_DEVICES=cpu WEFT_CHECK=division"]);
        assert!(report.contains(sentence) && report.ends_with("1 failed\n"), "{report}");
    }
}

#[test(linux_for = "the generator's oracle")]
fn a_report_of_anything_else_is_a_failure() {
    let folder = Folder::new();
    let kernel = "// global=64 group=16 sub_group=32 n=1 stride=1 shortfall=1 key=1
        kernel void generated(global uint *rows) {
        #ifdef __OPENCL_VERSION__
            rows[256] = 1;
        #endif
        }";
    folder.write("k.cl", kernel);
    let report =
        differential(&["--file", folder.path("k.cl").to_str().unwrap(), "--under=WEFT_DEVICES=cpu WEFT_CHECK=1"]);
    assert!(report.contains("it reports what was not planted"), "{report}");
}
