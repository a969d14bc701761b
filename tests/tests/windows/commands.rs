//! `weft run`, `install`, `uninstall`, `info`, `peak` and `selftest`.

use std::{env, path::PathBuf};

use crate::{
    assert_says,
    machine::{Machine, VENDORS, outcome},
};

/// Prints the platforms and its arguments, builds a kernel, and ends with 42.
fn lister(machine: &Machine) -> PathBuf {
    let source = r#"
        #define CL_TARGET_OPENCL_VERSION 300
        #include <CL/cl.h>
        #include <stdio.h>
        int main(int count, char **words) {
            cl_platform_id platforms[8]; cl_uint found = 0; char name[64];
            clGetPlatformIDs(8, platforms, &found);
            for (cl_uint i = 0; i < found; i++)
                clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, 64, name, NULL), printf("<%s>", name);
            for (int i = 1; i < count; i++) printf("[%s]", words[i]);
            const char *text = "kernel void k() {}";
            cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_CPU, NULL, NULL, NULL);
            return 42 + clBuildProgram(clCreateProgramWithSource(context, 1, &text, NULL, NULL), 0, NULL, "", NULL, NULL);
        }"#;
    machine.compile("list.exe", source, &["-lOpenCL"])
}

#[test]
fn run_needs_no_loader_and_no_registration_and_caches_under_the_users_folder() {
    let machine = Machine::new();
    let program = lister(&machine);
    assert_ne!(outcome(&mut machine.command(&program)).0, 42);
    let mut run = machine.weft(&["run", "--", program.to_str().unwrap(), "a b", r#"say "x""#, r"C:\", "%PATH%", ""]);
    assert_eq!(outcome(&mut run), (42, r#"<Weft>[a b][say "x"][C:\][%PATH%][]"#.into()));
    assert!(machine.path("weft").read_dir().unwrap().count() > 1);
    assert!(machine.registered(VENDORS).is_empty());
    assert_eq!(outcome(&mut machine.weft(&["run", "no-such-program"])).0, 127);
}

#[test]
fn install_registers_weft_and_uninstall_takes_only_that_away() {
    let machine = Machine::new();
    let (program, other) = (lister(&machine), machine.path("other.dll"));
    machine.register(VENDORS, &other, 1);
    let folder = PathBuf::from(env::var_os("ProgramFiles").unwrap()).join("Weft");
    for _ in 0..2 {
        assert_says(&outcome(&mut machine.weft(&["install"])).1, "Registered");
    }
    // Without a cache to fill, its compiler ends at once and can be removed.
    let listed = outcome(machine.command(&program).env("WEFT_CACHE_SIZE", "0"));
    let (_, info) = outcome(&mut machine.weft(&["info"]));
    let mut attempts = (0..300).map(|_| std::thread::sleep(std::time::Duration::from_millis(100)));
    assert!(attempts.any(|()| outcome(&mut machine.weft(&["uninstall"])).0 == 0));
    assert_eq!(listed, (42, "<Weft>".into()));
    assert!(info.contains("Weft") && !info.contains("not registered"), "{info}");
    assert_eq!(machine.registered(VENDORS), [other.to_str().unwrap()]);
    assert!(!folder.exists() && outcome(&mut machine.command(&program)).0 != 42);
    assert_says(&outcome(&mut machine.weft(&["install", "--env"])).1, "pip install");
}

#[test]
fn peak_and_selftest_run() {
    let machine = Machine::new();
    let (status, table) = outcome(&mut machine.weft(&["peak", "--quick"]));
    assert!(status == 0 && table.contains("GFLOP"), "{table}");
    let report = machine.path("report.md");
    let (status, text) = outcome(&mut machine.weft(&["selftest", "--quick", "--report", report.to_str().unwrap()]));
    assert_eq!(status, 0, "{text}");
    let report = std::fs::read_to_string(report).unwrap();
    assert!(report.contains("Windows") && !report.contains(&env::var("COMPUTERNAME").unwrap()), "{report}");
}
