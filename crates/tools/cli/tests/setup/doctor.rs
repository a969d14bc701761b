//! The doctor on set-ups that are really broken, through the system's own loader.

use std::process::Command;

use crate::scene::{Report, Scene, WEFT, built, succeed};

fn doctor(scene: &Scene) -> Command {
    scene.weft(&["doctor", "--json"])
}

/// A scene with one sound driver, beside which a broken one can stand.
fn scene() -> Scene {
    let scene = Scene::new();
    scene.driver("sound", &[]);
    scene
}

/// Asserts the one fault, runs the doctor's own commands, and asserts that they mended it.
#[track_caller]
fn diagnose_and_mend(scene: &Scene, id: &str) -> Report {
    let report = Report::of(&mut doctor(scene));
    let commands = report.assert_faults(&[id]);
    succeed(scene.command("sh").args(["-ec", &commands]));
    Report::of(&mut doctor(scene)).assert_sound();
    report
}

#[test]
fn weft_itself_is_sound_and_the_doctor_leaves_nothing_behind() {
    let scene = Scene::new();
    scene.file("vendors/weft.icd", built("libweft.so").to_str().unwrap());
    let report = Report::of(doctor(&scene).env("WEFT_DEVICES", "cpu"));
    report.assert_sound();
    assert_eq!(report.json["loader"]["platforms"][0]["name"], "Weft");
    assert_eq!(report.json["drivers"][0]["platforms"][0]["devices"][0]["works"], true);
    assert_eq!(scene.path("").read_dir().unwrap().count(), 1);
}

#[test]
fn drivers_with_no_hardware_here_raise_no_alarm() {
    let scene = scene();
    scene.driver("absent", &["-DHAS_PLATFORM=0"]);
    scene.driver("empty", &["-DHAS_DEVICE=0", "-DON_LOAD=puts(\"{not an event\")"]);
    Report::of(&mut doctor(&scene)).assert_sound();
}

#[test]
fn a_library_that_is_gone() {
    let scene = scene();
    scene.file("vendors/it's $(stale).icd", "/nowhere/libgone.so\n");
    diagnose_and_mend(&scene, "library-missing").assert_evidence("/nowhere/libgone.so");
}

#[test]
fn a_dependency_that_is_gone() {
    let scene = scene();
    let dependency =
        scene.library("libdependency.so.7", "int dependency() { return 0; }", &["-Wl,-soname,libdependency.so.7"]);
    scene.driver("needy", &["-DON_LOAD=dependency()", &dependency]);
    let report = Report::of(&mut doctor(&scene));
    report.assert_faults(&["dependency-missing"]);
    report.assert_evidence("libdependency.so.7: cannot open");
}

#[test]
fn an_icd_file_as_windows_or_an_editor_saves_it() {
    for (before, after, evidence) in [("", "\r\n", "CRLF"), ("\u{feff}", "\n", "byte-order"), ("", " \n", "blanks")] {
        let scene = Scene::new();
        let library = scene.driver("saved", &[]);
        scene.file("vendors/saved.icd", format!("{before}{library}{after}"));
        diagnose_and_mend(&scene, "icd-stray-characters").assert_evidence(evidence);
    }
}

#[test]
fn a_library_in_the_place_of_an_icd_file() {
    let scene = Scene::new();
    scene.mock("vendors/binary.icd", &[]);
    diagnose_and_mend(&scene, "icd-malformed");
}

#[test]
fn a_library_that_is_no_driver() {
    let scene = scene();
    scene.file("vendors/wrong.icd", scene.library("libplain.so", "int plain;", &[]));
    diagnose_and_mend(&scene, "not-a-driver");
}

#[test]
fn a_driver_that_crashes_or_exits_on_load() {
    for (deed, evidence) in [("raise(SIGSEGV)", "signal 11"), ("exit(3)", "status 3")] {
        let scene = scene();
        scene.driver("fatal", &[&format!("-DON_LOAD={deed}")]);
        let report = diagnose_and_mend(&scene, "driver-crashed");
        report.assert_evidence(evidence);
        assert_eq!(report.json["drivers"][1]["platforms"][0]["devices"][0]["works"], true);
    }
}

#[test]
fn a_driver_that_hangs_on_load_with_a_child_of_its_own() {
    let scene = scene();
    scene.driver("stuck", &["-DON_LOAD=fork(); pause()"]);
    let report = Report::of(doctor(&scene).args(["--timeout", "2"]));
    report.assert_faults(&["driver-hung"]);
    report.assert_evidence("still being loaded");
}

#[test]
fn a_device_that_cannot_build_or_computes_wrongly() {
    for (flag, evidence) in [("-DBUILD_LOG=\"no back end\"", "no back end"), ("-DERROR=4", "wrote 5, and not 1")] {
        let scene = scene();
        scene.driver("weak", &[flag]);
        diagnose_and_mend(&scene, "kernel-failed").assert_evidence(evidence);
    }
}

#[test]
fn two_drivers_that_cannot_share_a_process() {
    let scene = scene();
    let clash = "-DON_LOAD=if (getenv(\"OPTION\")) puts(\"registered more than once\"), fflush(0), abort(); setenv(\"OPTION\", \"1\", 1)";
    scene.driver("first", &[clash]);
    scene.driver("second", &[clash]);
    let report = Report::of(&mut doctor(&scene));
    report.assert_faults(&["drivers-clash"]);
    report.assert_evidence("registered more than once");
    assert!(!report.alarms()[0]["cause"].as_str().unwrap().contains("sound.icd"));
}

#[test]
fn files_that_only_root_can_read() {
    for (file, id) in [("vendors/secret.icd", "icd-unreadable"), ("libsecret.so", "library-unreadable")] {
        let scene = scene();
        scene.driver("secret", &[]);
        scene.mode(file, 0);
        let commands = Report::of(&mut scene.weft_as_user(&["doctor", "--json"])).assert_faults(&[id]);
        assert!(commands.ends_with(&format!("chmod a+r '{}'", scene.text(file))), "{commands}");
    }
}

#[test]
fn a_variable_that_points_nowhere() {
    let scene = Scene::new();
    for value in [scene.text("vendors"), scene.text("typo"), scene.text("typo.icd")] {
        let commands = Report::of(doctor(&scene).env("OCL_ICD_VENDORS", value)).assert_faults(&["wrong-variable"]);
        assert_eq!(commands, "unset OCL_ICD_VENDORS");
    }
}

#[test]
fn a_variable_that_masks_the_devices() {
    let scene = Scene::new();
    scene.file(
        "vendors/nvidia.icd",
        scene.mock("libnvidia-opencl.so.1", &["-DHAS_PLATFORM=!getenv(\"CUDA_VISIBLE_DEVICES\")"]),
    );
    let commands = Report::of(doctor(&scene).env("CUDA_VISIBLE_DEVICES", "")).assert_faults(&["devices-masked"]);
    assert_eq!(commands, "unset CUDA_VISIBLE_DEVICES");
}

#[test]
fn a_back_end_says_why_its_device_is_absent() {
    let scene = Scene::new();
    scene.driver(
        "noted",
        &[r#"-DNOTES="vulkan\tGPU 1\tskipped\tno addresses\t\nremote\tssh://a\tfailed\trefused\tssh a true\n""#],
    );
    let report = Report::of(&mut doctor(&scene));
    assert_eq!(report.assert_faults(&["weft-device-failed"]), "ssh a true");
    assert!(report.json["findings"].to_string().contains("no addresses"));
}

/// As when a C++ program has the system's libstdc++, and the driver needs its own newer one.
#[test]
fn a_program_whose_own_library_is_too_old_for_the_driver() {
    let scene = Scene::new();
    let runtime = |folder: &str, versions: &str| {
        scene.file("versions", versions);
        let script = format!("-Wl,--version-script={}", scene.text("versions"));
        let source = "int old() { return 0; } int dependency() { return 0; }";
        let library =
            scene.library(&format!("{folder}/libruntime.so.6"), source, &["-Wl,-soname,libruntime.so.6", &script]);
        [library, format!("-Wl,-rpath,{}", scene.text(folder))]
    };
    let [old, old_path] = runtime("old", "V1 { global: old; local: *; };");
    let [new, new_path] = runtime("new", "V1 { global: old; local: *; }; V2 { global: dependency; } V1;");
    scene.driver("modern", &["-DON_LOAD=dependency()", &new, &new_path]);
    let program = scene.compile("program", "int old(); int main() { return old(); }", &[&old, &old_path]);

    Report::of(&mut doctor(&scene)).assert_sound();
    let report = Report::of(doctor(&scene).args(["--", &program]));
    assert_eq!(report.assert_faults(&["dependency-too-old"]), format!("LD_PRELOAD='{new}' '{program}'"));
    report.assert_evidence("loaded first the driver lists its devices");
}

#[test]
fn a_script_is_examined_by_its_interpreter_and_not_run() {
    let scene = scene();
    scene.file("script", "#!/usr/bin/env sh\ntouch ran\n").mode("script", 0o755);
    let report = Report::of(doctor(&scene).args(["--", "./script"]));
    report.assert_sound();
    assert!(report.json["program"].as_str().unwrap().ends_with("/sh") && !scene.path("ran").exists());
}

#[test]
fn output_has_no_colour_off_a_terminal() {
    let scene = scene();
    let text = succeed(&mut scene.weft(&["doctor"]));
    assert!(text.contains("sound device ran a kernel") && !text.contains('\x1b'), "{text}");
    assert!(succeed(scene.command(WEFT).arg("doctor").env("CLICOLOR_FORCE", "1")).contains('\x1b'));
}
