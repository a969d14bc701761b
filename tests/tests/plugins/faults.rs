//! Plug-ins that are missing, malformed or failing.

use std::{env, fs, path::PathBuf, process::Command};

use weft_tests::sys::*;
use weft_tests::{Cl, build_folder, create, skip_unless};

use crate::libraries::{compile, output_of, weft, with_plugins};

fn faulty(name: &str, fault: &str) -> PathBuf {
    compile(name, "faulty.c", &[&format!("-DFAULT={fault}")])
}

const IMAGES: &str = "device->takes = WEFT_IMAGES, device->architecture = \"riscv64\"";

#[test]
fn each_fault_is_named_by_info_and_the_doctor_and_the_other_devices_go_on() {
    let with_images = |fault| format!("{IMAGES}, {fault}");
    let of_library = [
        ("device->version = 2", "it was built with version 2 of weft_plugin.h, and this Weft has version 1"),
        ("return \"no board on the bus\"", "it reports: no board on the bus"),
        ("*count = 0", "it lists 0 devices"),
        ("absent()", "undefined symbol: absent"),
    ];
    let of_device = [
        ("device->name = 0", "its device 0 has no `name`"),
        ("device->takes = 9", "has 9 in `takes`"),
        ("device->read = 0", "has no function `read`"),
        ("device->memory_size = 0", "has no `memory_size`"),
        ("device->built_in_kernels = 0", "has no `built_in_kernels`"),
        (IMAGES, "has no function `load`"),
        (&with_images("device->architecture = \"z80\""), "has the `architecture` 'z80'"),
        (&with_images("device->vector_bits = 100"), "has 100 in `vector_bits`"),
        (&with_images("device->features = \"+c, v\""), "where '+v' is expected"),
    ];
    // A DLL cannot be linked with a function that nothing defines.
    let faults = of_library.iter().filter(|(fault, _)| cfg!(unix) || *fault != "absent()").chain(&of_device);
    let mut cases: Vec<_> =
        faults.zip(0..).map(|(&(fault, text), at)| (faulty(&format!("f{at}"), fault), text)).collect();
    cases.push(("/nowhere/plugin.so".into(), if cfg!(windows) { "not found" } else { "No such file or directory" }));
    cases.push((
        if cfg!(windows) { "version.dll" } else { "libm.so.6" }.into(),
        "it does not export weft_plugin_devices",
    ));
    let plugins = env::join_paths(cases.iter().map(|(path, _)| path)).unwrap();

    let info = output_of(weft(&plugins).arg("info"));
    let doctor = weft(&plugins).args(["doctor", "--json"]).output().unwrap();
    let diagnosis: serde_json::Value = serde_json::from_slice(&doctor.stdout).unwrap();
    let words = |finding: &serde_json::Value| format!("{} {}", finding["cause"].as_str().unwrap(), finding["evidence"]);
    let findings: Vec<_> = diagnosis["findings"].as_array().unwrap().iter().map(words).collect();
    assert!(!findings.iter().any(|finding| finding.contains("fails at")), "{findings:#?}");
    for (path, text) in &cases {
        let names_it = |line: &str| line.contains(path.to_str().unwrap()) && line.contains(text);
        assert!(info.lines().any(names_it), "{text}:\n{info}");
        assert!(findings.iter().any(|finding| names_it(finding)), "{text}:\n{findings:#?}");
    }
    let listed = |word| info.lines().filter(|line| line.starts_with("0.") && line.contains(word)).count();
    assert_eq!([listed("First"), listed("Second"), listed(" CPU ")], [0, of_device.len(), 1], "{info}");
}

#[test]
fn a_library_that_is_named_twice_gives_its_devices_once() {
    let library = faulty("twice", "");
    with_plugins(env::join_paths([&library, &library]).unwrap()).run(|| {
        assert_eq!(weft_tests::devices(CL_DEVICE_TYPE_CUSTOM).len(), 2);
    });
}

#[test]
fn a_failed_run_fails_its_command_with_the_plugins_sentence() {
    let body = || {
        let cl = Cl::new();
        let kernel = cl.program_from_built_in_kernels("spin").unwrap().kernel("spin");
        assert!(kernel.try_run(1, &[&1]).is_err());
        kernel.run(1, &[&0]);
    };
    with_plugins(faulty("sound", "")).env("WEFT_LOG", "1").output(body, |output| {
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{log}");
        assert!(log.contains("First could not run the kernel 'spin': the fan has stopped"), "{log}");
    });
}

#[test]
fn a_misaligned_allocation_and_a_wrong_declaration_are_refused() {
    let fault = "device->allocate = misalign, kernels->parameters = \"globl int *a\"";
    let body = || {
        let cl = Cl::new();
        assert_eq!(cl.program_from_built_in_kernels("spin").unwrap_err(), CL_OUT_OF_RESOURCES);
        let mut contents = [1u8; 4];
        let contents = contents.as_mut_ptr().cast();
        let buffer = create(|code| unsafe { clCreateBuffer(cl.context(), CL_MEM_COPY_HOST_PTR, 4, contents, code) });
        assert_eq!(buffer, Err(CL_MEM_OBJECT_ALLOCATION_FAILURE));
    };
    with_plugins(faulty("misaligned", fault)).env("WEFT_LOG", "1").output(body, |output| {
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && log.contains("globl") && log.contains("a multiple of 128"), "{log}");
    });
}

#[test(linux_for = "set-group-ID")]
fn a_privileged_program_loads_no_plugin() {
    use std::os::unix::fs::PermissionsExt;
    const NOGROUP: u32 = 65534;
    const SET_GROUP_ID: u32 = 0o2755;
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("privileged");
    let mut cc = Command::new("cc");
    output_of(cc.arg(weft_tests::repository().join("tests/tests/plugins/count.c")).args(["-ldl", "-o"]).arg(&program));
    let library = faulty("privileged", "");
    let count =
        || output_of(Command::new(&program).arg(build_folder().join("libweft.so")).env("WEFT_PLUGINS", &library));
    assert_eq!(count(), "ordinary 2");

    skip_unless!(std::os::unix::fs::chown(&program, None, Some(NOGROUP)).is_ok(), "it needs root");
    fs::set_permissions(&program, fs::Permissions::from_mode(SET_GROUP_ID)).unwrap();
    let answer = count();
    skip_unless!(answer.starts_with("privileged"), "it needs root, and a mount that allows it");
    assert_eq!(answer, "privileged 0");
}
