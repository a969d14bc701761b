//! `weft install` and `weft uninstall`.

use std::{fs, process::Command};

use crate::scene::{Report, Scene, succeed};

fn files(scene: &Scene) -> Vec<String> {
    let listing = succeed(Command::new("find").arg(scene.path("")).args(["-type", "f", "-printf", "%P\n"]));
    let mut files: Vec<_> = listing.lines().map(String::from).collect();
    files.sort();
    files
}

#[test]
fn a_system_gets_a_copy_and_loses_only_that() {
    let scene = Scene::new();
    scene.file("etc/OpenCL/vendors/other.icd", "libother.so\n").file("usr/local/lib/weft/notes.txt", "mine");
    let before = files(&scene);
    for _ in 0..2 {
        succeed(&mut scene.weft(&["install", "--root", &scene.text("")]));
    }
    assert_eq!(
        fs::read_to_string(scene.path("etc/OpenCL/vendors/weft.icd")).unwrap(),
        "/usr/local/lib/weft/libweft.so\n"
    );
    assert_eq!(files(&scene).len(), before.len() + 3);
    for _ in 0..2 {
        succeed(&mut scene.weft(&["uninstall", "--root", &scene.text("")]));
        assert_eq!(files(&scene), before);
    }
}

#[test]
fn a_registration_from_a_package_is_left_alone() {
    let scene = Scene::new();
    scene.file("etc/OpenCL/vendors/weft.icd", "/usr/lib/weft/libweft.so\n");
    for action in ["install", "uninstall"] {
        let output = scene.weft(&[action, "--root", &scene.text("")]).output().unwrap();
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("left alone"));
        assert_eq!(files(&scene), ["etc/OpenCL/vendors/weft.icd"]);
    }
}

#[test]
fn the_copy_in_an_environment_runs_a_kernel() {
    let places = [
        ("CONDA_PREFIX", "conda-meta/history", "etc/OpenCL/vendors"),
        ("VIRTUAL_ENV", "pyvenv.cfg", "lib/python3.12/site-packages/pyopencl/.libs"),
    ];
    for (variable, mark, vendors) in places {
        let scene = Scene::new();
        scene.file(mark, "").file("lib/python3.12/site-packages/other.py", "");
        let before = files(&scene);
        succeed(scene.weft(&["install", "--env"]).env(variable, scene.path("")));
        let mut doctor = scene.weft(&["doctor", "--json"]);
        let report = Report::of(doctor.env("OCL_ICD_VENDORS", scene.path(vendors)).env("WEFT_DEVICES", "cpu"));
        report.assert_sound();
        assert_eq!(report.json["drivers"][0]["library"], scene.text("lib/weft/libweft.so"));
        succeed(&mut scene.weft(&["uninstall", "--prefix", &scene.text("")]));
        assert_eq!(files(&scene), before);
        assert!(!scene.path("lib/python3.12/site-packages/pyopencl").exists());
    }
}

#[test]
fn a_folder_that_is_no_environment_is_refused() {
    let scene = Scene::new();
    let output = scene.weft(&["install", "--prefix", &scene.text("")]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("no conda or virtual environment"));
    assert!(!output.status.success() && files(&scene).is_empty());
}
