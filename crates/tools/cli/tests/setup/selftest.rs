//! `weft selftest`, on Weft's CPU device behind a driver that spoils it in one way or another.

use std::{fs, process::Command};

use serde_json::Value;

use crate::scene::{Report, Scene, built};

fn sabotaged(flags: &[&str]) -> Scene {
    let scene = Scene::new();
    let driver = format!("-DDRIVER={:?}", built("libweft.so"));
    let library = scene.library("libsaboteur.so", include_str!("saboteur.c"), &[&[driver.as_str()], flags].concat());
    scene.file("vendors/saboteur.icd", library);
    scene
}

fn selftest(scene: &Scene, arguments: &[&str]) -> Command {
    let mut command = scene.weft(&["selftest", "--quick"]);
    command.args(arguments).env("WEFT_DEVICES", "cpu");
    command
}

fn results(scene: &Scene, arguments: &[&str]) -> Report {
    Report::of(selftest(scene, arguments).arg("--json"))
}

fn checks(report: &Report) -> &[Value] {
    report.json["devices"][0]["checks"].as_array().unwrap()
}

/// The names and details of the checks with this status.
fn with_status<'a>(report: &'a Report, status: &str) -> (Vec<&'a str>, Vec<&'a str>) {
    let chosen = checks(report).iter().filter(|check| check["status"] == status);
    chosen.map(|check| (check["name"].as_str().unwrap(), check["detail"].as_str().unwrap())).unzip()
}

#[test]
fn weft_passes_every_check() {
    let scene = sabotaged(&[]);
    let report = results(&scene, &[]);
    assert!(report.status == 0 && checks(&report).len() > 70, "{:#}", report.json);
    assert_eq!(with_status(&report, "passed").0.len(), checks(&report).len(), "{:#}", report.json);
    let text = fs::read_to_string(scene.path("weft-selftest.md")).unwrap();
    assert!(text.contains("| Memory model | global atomics | passed |") && text.contains(" GB/s |"), "{text}");
}

#[test]
fn every_check_fails_on_wrong_results() {
    let report = results(&sabotaged(&["-DNOISE=0x55"]), &[]);
    let (names, details) = with_status(&report, "failed");
    assert_eq!((report.status, names.len()), (1, checks(&report).len()), "{:#}", report.json);
    let names_a_result =
        |detail: &&str| ["wrong", ", and not ", "do not count up"].iter().any(|text| detail.contains(text));
    assert!(details.iter().all(names_a_result), "{details:#?}");
}

#[test]
fn a_small_fault_fails_the_checks_that_it_touches() {
    let faults = [
        ("#define atomic_max atomic_min", "memory", ["local atomics", "global atomics"].as_slice()),
        (
            "#define sub_group_scan_inclusive_add sub_group_scan_exclusive_add",
            "collectives",
            &["sub-group reductions and scans"],
        ),
        (
            "#define log2(x) (log2(x) * (1 + 8 * FLT_EPSILON))",
            "math",
            &["float powers and logarithms", "double powers and logarithms"],
        ),
    ];
    for (prelude, section, expected) in faults {
        let scene = sabotaged(&[&format!("-DPRELUDE={prelude:?}")]);
        assert_eq!(with_status(&results(&scene, &["--only", section]), "failed").0, expected);
    }
}

#[test]
fn a_crash_or_a_hang_costs_one_check() {
    let faults =
        r#"-DON_SOURCE=if (strstr(source, "sums[me]")) abort(); if (strstr(source, "atomic_cmpxchg")) pause()"#;
    let report = results(&sabotaged(&[faults]), &["--only", "memory", "--timeout", "3"]);
    let (names, details) = with_status(&report, "failed");
    assert_eq!(names, ["a reduction in a tree", "compare and exchange"]);
    assert!(
        details[0].starts_with("it crashed") && details[1] == "it was still building a kernel after 3 s",
        "{details:?}"
    );
    assert_eq!((report.status, with_status(&report, "passed").0.len()), (1, checks(&report).len() - 2));
}

#[test]
fn a_device_that_always_hangs_is_given_up() {
    let report = results(&sabotaged(&["-DON_SOURCE=pause()"]), &["--only", "kernels", "--timeout", "1"]);
    assert_eq!(with_status(&report, "failed").0.len(), 3);
    assert_eq!((report.status, with_status(&report, "not-run").0.len()), (1, checks(&report).len() - 3));
}

#[test]
fn a_plain_device_skips_what_it_lacks_and_says_so() {
    let answers = r#"-DANSWERS=TEXT(CL_DEVICE_VERSION, "OpenCL 1.2 "); TEXT(CL_DEVICE_EXTENSIONS, ""); LACKS(CL_DEVICE_IMAGE_SUPPORT)"#;
    let output = selftest(&sabotaged(&[answers]), &["--only", "memory,collectives,math,images"]).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    for reason in
        ["3: it needs cl_khr_fp64", "10: it needs images", "6: it needs sub-groups", "1: it needs work-group functions"]
    {
        assert!(text.contains(&format!("skipped {reason}\n")) && output.status.success(), "{text}");
    }
}

#[test]
fn a_device_without_a_compiler_has_its_transfers_checked() {
    let report = results(&sabotaged(&["-DANSWERS=LACKS(CL_DEVICE_COMPILER_AVAILABLE)", "-DON_SOURCE=abort()"]), &[]);
    let expected = |check: &Value| if check["section"] == "transfers" { "passed" } else { "skipped" };
    assert!(
        report.status == 0 && checks(&report).iter().all(|check| check["status"] == expected(check)),
        "{:#}",
        report.json
    );
}

#[test]
fn the_report_names_no_user_machine_or_folder() {
    let chatter = r#"-DON_SOURCE=char host[256]; gethostname(host, 256); fprintf(stderr, "ada@%s cannot read %s/a.bin or '/srv/secret/b.bin'\n", host, getenv("HOME")); abort()"#;
    let scene = sabotaged(&[chatter, r#"-DANSWERS=TEXT(CL_DEVICE_NAME, "A|B (remote ada@lab)")"#]);
    selftest(&scene, &["--only", "kernels"]).env("USER", "ada").output().unwrap();
    let text = fs::read_to_string(scene.path("weft-selftest.md")).unwrap();
    assert!(text.contains("    …@… cannot read …/a.bin or '…/b.bin'\n") && text.contains(r"A\|B (remote) "), "{text}");
    assert!(!text.contains("ada") && !text.contains("weft test") && !text.contains("UUID"), "{text}");
}

#[test]
fn a_report_that_cannot_be_written_is_refused_at_once() {
    let scene = sabotaged(&[r#"-DON_SOURCE=fopen("built", "w")"#]);
    let output = selftest(&scene, &["--report", "missing/report.md"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("missing/report.md cannot be written"), "{output:?}");
    assert!(!output.status.success() && !scene.path("built").exists());
}
