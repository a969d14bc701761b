//! Weft's loader, under unmodified programs and small ones of its own.

use std::{collections::BTreeSet, process::Command};

use crate::scene::{Scene, built, succeed};

fn through_loader(scene: &Scene, program: &str) -> Command {
    if !scene.path("loader").exists() {
        scene.link("loader/libOpenCL.so.1", built("libweft_loader.so"));
    }
    let mut command = scene.command(program);
    command.env("LD_LIBRARY_PATH", scene.path("loader"));
    command
}

/// The platforms' names in order, and all the output.
fn platforms(clinfo: &mut Command) -> (Vec<String>, String) {
    let text = succeed(clinfo.arg("--list"));
    let names = text.lines().filter_map(|line| Some(line.strip_prefix("Platform #")?.split_once(": ")?.1.into()));
    (names.collect(), text)
}

#[test]
fn it_has_every_symbol_of_the_systems_loader_at_the_same_version() {
    let symbols = |library: &str| -> BTreeSet<String> {
        let listing = succeed(Command::new("nm").args(["--dynamic", "--defined-only", library]));
        listing.lines().filter_map(|line| line.split_once(" T ")).map(|(_, name)| name.into()).collect()
    };
    let system = succeed(Command::new("cc").arg("-print-file-name=libOpenCL.so"));
    let own = built("libweft_loader.so");
    let (theirs, ours) = (symbols(system.trim()), symbols(own.to_str().unwrap()));
    assert!(theirs.len() > 100 && theirs.is_subset(&ours), "{:?}", theirs.difference(&ours));
    assert!(ours.iter().all(|name| name.contains("@@OPENCL_")), "{ours:?}");
    let header = succeed(Command::new("readelf").arg("--dynamic").arg(own));
    assert_eq!(header.matches("[libOpenCL.so.1]").count(), 1, "it is its own name, and no dependency: {header}");
}

#[test]
fn it_forgives_untidy_files_and_says_why_it_skips_a_driver_only_when_asked() {
    let scene = Scene::new();
    let library = scene.driver("untidy", &[]);
    scene
        .file("vendors/untidy.icd", format!("\u{feff}\r\n  {library}\t\r\n\r\n"))
        .file("vendors/zz again.icd", &library);
    scene.file("vendors/gone.icd", "libgone.so").file("vendors/empty.icd", "");
    scene.driver("absent", &["-DHAS_PLATFORM=0"]);
    let (names, quiet) = platforms(&mut through_loader(&scene, "clinfo"));
    assert!(names == ["untidy"] && quiet.lines().count() == 2, "{quiet}");
    let (_, log) = platforms(through_loader(&scene, "clinfo").env("WEFT_LOG", "1"));
    let reasons = ["gone.icd: libgone.so: cannot open", "empty.icd: it names no", "absent.icd: it offers no", "twice"];
    assert!(reasons.iter().all(|reason| log.contains(reason)), "{log}");
}

#[test]
fn named_libraries_come_first_and_then_gpus() {
    let scene = Scene::new();
    scene.driver("cpu", &[]);
    let gpu = scene.driver("gpu", &["-DGPU_VENDOR=1"]);
    let named = scene.mock("libnamed.so", &["-DNAME=\"named\""]);
    let clinfo = || through_loader(&scene, "clinfo");
    assert_eq!(platforms(clinfo().env("OCL_ICD_FILENAMES", named)).0, ["named", "gpu", "cpu"]);
    assert_eq!(platforms(clinfo().env("OCL_ICD_PLATFORM_SORT", "none")).0, ["cpu", "gpu"]);
    assert_eq!(platforms(clinfo().env("OCL_ICD_VENDORS", gpu)).0, ["gpu"]);
}

#[test]
fn a_driver_that_calls_the_loader_while_it_is_opened_does_not_hang() {
    let scene = Scene::new();
    scene.driver("curious", &["-DON_LOAD=cl_uint count; clGetPlatformIDs(0, 0, &count)"]);
    assert_eq!(platforms(&mut through_loader(&scene, "clinfo")).0, ["curious"]);
}

#[test]
fn bad_handles_and_functions_that_a_driver_lacks_get_error_codes() {
    let scene = Scene::new();
    scene.driver("old", &["-DVERSION=\"1.2\""]);
    let source = r#"
        #define CL_TARGET_OPENCL_VERSION 300
        #include <CL/cl.h>
        #include <stdio.h>
        int main() {
            cl_device_id device;
            cl_int buffer, stranger, status;
            clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
            cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
            clCreateBuffer(NULL, 0, 4, NULL, &buffer);
            clCreateContextFromType((cl_context_properties[]){CL_CONTEXT_PLATFORM, 8, 0}, 1, NULL, NULL, &stranger);
            printf("%d %d %d %d %d ", status, buffer, stranger, clFinish(NULL), clWaitForEvents(0, NULL));
            printf("%d %d", clRetainContext(context), clSetContextDestructorCallback(context, NULL, NULL));
        }"#;
    let program = scene.compile("program", source, &["-lOpenCL"]);
    assert_eq!(succeed(&mut through_loader(&scene, &program)), "0 -34 -32 -36 -30 -59 -59");
}

#[test]
fn a_layer_sees_the_calls() {
    let scene = Scene::new();
    scene.driver("below", &[]);
    let source = r#"
        #include <stdio.h>
        static int (**below)(), (*table[1])();
        static int platforms(unsigned room, void *to, unsigned *count) { puts("layered"); return below[0](room, to, count); }
        int clInitLayer(unsigned slots, void *target, unsigned *own_slots, void **own) {
            below = target, table[0] = platforms, *own_slots = 1, *own = table;
            return 0;
        }"#;
    let layer = scene.library("liblayer.so", source, &[]);
    let (names, text) = platforms(through_loader(&scene, "clinfo").env("OPENCL_LAYERS", layer));
    assert!(names == ["below"] && text.contains("layered"), "{text}");
}

#[test]
fn weft_run_keeps_the_systems_loader_unless_told_otherwise() {
    let scene = Scene::new();
    let other = scene.driver("other", &[]);
    for (flags, is_own) in [(&["run"][..], false), (&["run", "--own-loader"], true)] {
        let text = succeed(scene.weft(flags).arg("clinfo").env("OCL_ICD_FILENAMES", &other));
        assert_eq!(text.contains("Weft ICD Loader"), is_own, "{text}");
        assert!(text.starts_with("Number of platforms                               1\n"), "{text}");
        assert!(!text.contains("version information") && !text.contains(": error "), "{text}");
    }
}
