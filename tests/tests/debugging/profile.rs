//! `weft profile` counts what a program does, and leaves its results and its status alone.

use std::{ffi::OsStr, fs, process::Output};

use serde_json::Value;
use weft_tests::{Child, Cl, CommandBuffer, build_folder, command, is_emulated, skip_unless};

use crate::assert_in_order;

const KERNELS: &str = "
    kernel void add(global int *a, int n) { a[get_global_id(0)] += n; }
    kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }";

fn profiled(options: &[&OsStr]) -> Child {
    skip_unless!(!is_emulated(), "an emulator runs the tests");
    let mut weft = command(build_folder().join("weft"));
    weft.arg("profile").args(options).arg("--");
    Child::under(weft).env("WEFT_DEVICES", "cpu").env_remove("WEFT_CPU_EFFORT").env_remove("OPENCL_TEST_DEVICE")
}

fn report(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

/// The cells of the row with this name, which lie at least two spaces apart.
#[track_caller]
fn row(report: &str, name: &str) -> Vec<String> {
    let cells =
        |line: &str| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(String::from).collect();
    let found = report.lines().map(cells).find(|cells: &Vec<String>| cells.first().is_some_and(|first| first == name));
    found.unwrap_or_else(|| panic!("no row is named {name}:\n{report}"))
}

fn application() {
    let cl = Cl::new();
    let program = cl.build(KERNELS);
    let a = cl.zeroed::<i32>(1000);
    a.write(&[1; 1000]);
    for _ in 0..3 {
        program.kernel("add").run(1000, &[&a, &5]);
    }
    program.kernel("twice").run(1000, &[&a]);
    assert_eq!(a.read(), [32; 1000]);
}

#[test]
fn the_tables_count_launches_transfers_and_waits_under_either_loader() {
    for options in [&[][..], &["--own-loader".as_ref()]] {
        profiled(options).env("WEFT_CPU_EFFORT", "tuned").output(application, |output| {
            let report = report(output);
            assert!(output.status.success(), "{report}");
            assert_in_order(&report, &["(Weft) ran commands", "Launches", "Version", "Transfer", "builds and waits"]);
            assert_eq!([&row(&report, "add")[1], &row(&report, "add")[7]], ["3", "tuned 3"]);
            assert_eq!(row(&report, "twice")[1], "1");
            assert_eq!(row(&report, "WriteBuffer")[5], "4.00 kB");
            assert_eq!(row(&report, "clEnqueueReadBuffer")[1], "1");
            assert_eq!(row(&report, "clBuildProgram")[1], "1");
            assert!(!report.contains("not seen to end"), "{report}");
        });
    }
}

#[test]
fn each_command_of_a_command_buffer_is_counted() {
    let application = || {
        let cl = Cl::new();
        let (kernel, a) = (cl.build(KERNELS).kernel("add"), cl.zeroed::<i32>(1000));
        let recorded = CommandBuffer::new(cl.queue(), 0);
        recorded.try_fill(a.raw(), 1, 0, 4000).unwrap();
        recorded.barrier();
        kernel.set(&[&a, &5]);
        (0..2).for_each(|_| _ = recorded.launch(kernel.raw(), 1000));
        recorded.finalize();
        (0..3).for_each(|_| recorded.enqueue());
        assert_eq!(a.read(), [11; 1000]);
    };
    profiled(&[]).env("WEFT_CPU_EFFORT", "tuned").output(application, |output| {
        let report = report(output);
        assert!(output.status.success() && !report.contains("not seen to end"), "{report}");
        assert_eq!([&row(&report, "add")[1], &row(&report, "add")[7]], ["6", "tuned 6"]);
        assert_eq!([&row(&report, "FillBuffer")[1], &row(&report, "FillBuffer")[5]], ["3", "12.0 kB"]);
    });
}

#[test]
fn in_the_trace_each_launch_lies_between_its_call_and_the_end_of_the_last_wait() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(if cfg!(windows) { "a 'trace'.json" } else { "a \"trace\".json" });
    profiled(&["--trace".as_ref(), path.as_ref()]).output(application, |_| {
        let trace: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let named = |name: &str| -> Vec<&Value> {
            trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == name).collect()
        };
        let start = |event: &Value| event["ts"].as_f64().unwrap();
        let end = |event: &Value| start(event) + event["dur"].as_f64().unwrap();
        let launches = [named("add"), named("twice")].concat();
        assert_eq!(launches.len(), 4);
        for (launch, call) in launches.into_iter().zip(named("clEnqueueNDRangeKernel")) {
            assert_eq!(launch["args"]["global"][0], 1000);
            assert!(start(call) <= start(launch) && end(launch) <= end(named("clEnqueueReadBuffer")[0]), "{trace}");
        }
    });
}

#[test]
fn a_program_that_crashes_keeps_its_profile_and_its_status() {
    let crash = || {
        application();
        std::process::abort();
    };
    profiled(&[]).output(crash, |output| {
        assert_eq!(output.status.code(), Some(if cfg!(windows) { 255 } else { 128 + libc::SIGABRT }));
        assert_eq!(row(&report(output), "add")[1], "3");
    });
}

#[test]
fn commands_that_nobody_waits_for_are_all_recorded() {
    let body = || {
        let cl = Cl::new();
        let a = cl.zeroed::<i32>(16);
        let kernel = cl.build(KERNELS).kernel("twice");
        kernel.set(&[&a]);
        // More than one segment of the journal holds.
        (0..20_000).for_each(|_| drop(kernel.try_enqueue(16).unwrap()));
        cl.finish();
    };
    profiled(&[]).output(body, |output| {
        assert_eq!(row(&report(output), "twice")[1], "20000");
        assert!(!report(output).contains("not seen to end"));
    });
}

#[test]
fn a_wrong_program_or_path_is_named() {
    let run =
        |arguments: &[&str]| command(build_folder().join("weft")).arg("profile").args(arguments).output().unwrap();
    let missing = run(&["--", "/no/such/program"]);
    assert!(missing.status.code() == Some(127) || is_emulated());
    let unwritable = run(&["--trace", "/no/such/folder/trace.json", "--", "echo", "it ran"]);
    assert_in_order(&report(&unwritable), &["/no/such/folder/trace.json cannot be written"]);
    assert!(!unwritable.status.success() && unwritable.stdout.is_empty());
}
