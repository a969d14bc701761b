//! `weft doctor`, on faults that are planted in the registry.

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;
use weft_tests::{build_folder, driver};

use crate::{
    assert_says,
    machine::{Machine, VENDORS, VENDORS_32, outcome},
};

/// A machine on which OpenCL works.
fn sound() -> Machine {
    let machine = Machine::new();
    fs::copy(build_folder().join("weft_loader.dll"), machine.path("OpenCL.dll")).unwrap();
    machine.register(VENDORS, driver().as_ref(), 0);
    machine
}

/// Each finding's id, and all of their text.
fn findings(command: &mut Command) -> (Vec<String>, String) {
    let report: Value = serde_json::from_str(&outcome(command).1).unwrap();
    let findings = report["findings"].as_array().unwrap();
    (
        findings.iter().map(|finding| finding["id"].as_str().unwrap().into()).collect(),
        format!("{:#}", report["findings"]),
    )
}

#[track_caller]
fn assert_finds(machine: &Machine, ids: &[&str], words: &str) {
    let (found, text) = findings(&mut machine.weft(&["doctor", "--json"]));
    assert_eq!(found, ids, "{text}");
    assert_says(&text, words);
}

/// Its headers say that it is of 32 bits.
fn of_32_bits(machine: &Machine, name: &str) -> PathBuf {
    let mut bytes = fs::read(build_folder().join("weft_loader.dll")).unwrap();
    let header = u32::from_le_bytes(bytes[0x3c..0x40].try_into().unwrap()) as usize;
    bytes[header + 4..header + 6].copy_from_slice(&0x14cu16.to_le_bytes());
    bytes[header + 24..header + 26].copy_from_slice(&0x10bu16.to_le_bytes());
    fs::write(machine.path(name), bytes).unwrap();
    machine.path(name)
}

#[test]
fn the_driver_that_weft_run_selects_is_tried_once() {
    let weft = build_folder().join("weft.exe");
    let (status, text) = outcome(&mut sound().weft(&["run", "--", weft.to_str().unwrap(), "doctor"]));
    assert_eq!((status, text.matches("ran a kernel").count()), (0, 1), "{text}");
}

#[test]
fn a_sound_machine_has_no_finding() {
    let (status, text) = outcome(&mut sound().weft(&["doctor"]));
    assert!(
        status == 0 && text.contains("ran a kernel") && text.contains("OpenCL works.") && !text.contains('['),
        "{text}"
    );
}

#[test]
fn a_bare_machine_lacks_a_loader_and_a_driver() {
    assert_finds(&Machine::new(), &["no-loader", "no-driver"], "weft.exe' install");
}

#[test]
fn a_stale_entry_comes_with_the_command_that_removes_it() {
    let machine = sound();
    machine.register(VENDORS, &machine.path("gone.dll"), 0);
    assert_finds(&machine, &["library-missing"], r"reg delete HKLM\\SOFTWARE\\Khronos\\OpenCL\\Vendors /v 'C:");
    assert_finds(&machine, &["library-missing"], "it''s é");
}

#[test]
fn an_entry_of_the_other_bitness_is_found_in_either_key() {
    let machine = sound();
    machine.register(VENDORS, &of_32_bits(&machine, "narrow.dll"), 0);
    assert_finds(&machine, &["wrong-architecture"], "narrow.dll has 32 bits, and is registered for programs of 64");
    drop(machine);
    let machine = sound();
    machine.register(VENDORS_32, &machine.path("OpenCL.dll"), 0);
    assert_finds(&machine, &["wrong-architecture"], "has 64 bits, and is registered for programs of 32");
}

#[test]
fn a_program_of_32_bits_needs_such_a_driver() {
    let machine = sound();
    let program = of_32_bits(&machine, "old.exe");
    let (ids, text) = findings(&mut machine.weft(&["doctor", "--json", "--", program.to_str().unwrap()]));
    assert_eq!(ids, ["wrong-architecture"], "{text}");
}

#[test]
fn a_driver_that_is_turned_off_is_named() {
    let machine = sound();
    machine.register(VENDORS, driver().as_ref(), 1);
    assert_finds(&machine, &["driver-turned-off"], "/t REG_DWORD /d 0 /f");
}

#[test]
fn a_missing_dependency_is_named_with_the_file_that_needs_it() {
    let machine = sound();
    let inner = machine.compile("inner.dll", "int inner(void) { return 1; }", &["-shared"]);
    machine.compile("middle.dll", "int inner(void); int middle(void) { return inner(); }", &["-shared", "inner.dll"]);
    let outer =
        machine.compile("outer.dll", "int middle(void); int f(void) { return middle(); }", &["-shared", "middle.dll"]);
    machine.register(VENDORS, &outer, 0);
    assert_finds(&machine, &["not-a-driver"], "/d 1 /f");
    fs::remove_file(inner).unwrap();
    assert_finds(&machine, &["dependency-missing"], "middle.dll needs inner.dll");
}

#[test]
fn a_driver_that_crashes_is_named() {
    let machine = sound();
    let source = "void *clGetExtensionFunctionAddress(const char *name) { return *(void *volatile *)8; }";
    machine.register(VENDORS, &machine.compile("crash.dll", source, &["-shared"]), 0);
    assert_finds(&machine, &["driver-crashed"], "access violation");
}

#[test]
fn an_adapters_own_entry_counts() {
    let machine = sound();
    machine.add_adapter(None);
    assert_finds(&machine, &["adapter-no-opencl"], "Radeon for tests");
    machine.add_adapter(Some(&machine.path("amdocl64.dll")));
    assert_finds(&machine, &["library-missing"], "it is the OpenCLDriverName of Radeon for tests");
}

/// A copy of Weft stands in for it.
#[test]
fn the_layer_over_direct3d_gets_a_note() {
    let machine = sound();
    fs::copy(driver(), machine.path("OpenCLOn12.dll")).unwrap();
    machine.register(VENDORS, &machine.path("OpenCLOn12.dll"), 0);
    let mut doctor = machine.weft(&["doctor", "--json"]);
    let (ids, text) = findings(doctor.env("WEFT_COMPILER", build_folder().join("weft-compiler.exe")));
    assert_eq!(ids, ["opencl-on-12"], "{text}");
}

/// Every process under Wine is elevated.
#[test]
fn variables_that_khronos_s_loader_ignores_are_named() {
    let machine = sound();
    let marks = r#"const char *marks[] = {"Khronos", "OCL_ICD_FILENAMES", "clCreateBufferWithProperties"};"#;
    machine.compile("OpenCL.dll", marks, &["-shared"]);
    let mut doctor = machine.weft(&["doctor", "--json"]);
    let (ids, text) = findings(doctor.env("OCL_ICD_FILENAMES", "mine.dll").env("OCL_ICD_VENDORS", "mine"));
    assert_eq!(ids, ["variable-ignored"; 2], "{text}");
    assert_says(&text, "ignores OCL_ICD_FILENAMES in an elevated process");
    assert_says(&text, "Remove-Item Env:OCL_ICD_VENDORS");
}
