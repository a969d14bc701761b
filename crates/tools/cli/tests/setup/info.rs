//! `weft info`, `weft peak`, and the command's own documentation.

use serde_json::Value;

use crate::scene::{Report, Scene, built, succeed};

fn with_weft() -> Scene {
    let scene = Scene::new();
    scene.file("vendors/weft.icd", built("libweft.so").to_str().unwrap());
    scene
}

/// A value as `clinfo --raw` prints it.
fn as_clinfo(value: &Value, theirs: &str) -> String {
    match value {
        Value::Bool(is) => if *is { "CL_TRUE" } else { "CL_FALSE" }.into(),
        Value::Number(number) if theirs.starts_with("0x") => format!("{:#x}", number.as_u64().unwrap()),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| as_clinfo(item, "")).collect();
            items.join(if theirs.contains(" | ") { " | " } else { " " })
        }
        Value::Object(item) if item.contains_key("version") => {
            let parts: Vec<u32> =
                item["version"].as_str().unwrap().split('.').map(|part| part.parse().unwrap()).collect();
            format!("{}:{:#x}", item["name"].as_str().unwrap(), parts[0] << 22 | parts[1] << 12 | parts[2])
        }
        Value::String(text) => text.trim().into(),
        other => other.to_string(),
    }
}

/// OPENCL_TEST_DRIVER names another driver's library to compare on.
#[test]
fn every_property_agrees_with_clinfo() {
    let scene = with_weft();
    std::env::var("OPENCL_TEST_DRIVER").iter().for_each(|library| _ = scene.file("vendors/weft.icd", library));
    let report = Report::of(scene.weft(&["info", "--all", "--json"]).env("WEFT_DEVICES", "cpu"));
    let platform = &report.json["platforms"][0];
    let (mut compared, mut differing) = (0, Vec::new());
    for line in succeed(scene.command("clinfo").arg("--raw").env("WEFT_DEVICES", "cpu")).lines() {
        let line = line.split_once(']').map_or(line, |(_, rest)| rest).trim();
        let (name, theirs) = line.split_once(' ').map_or((line, ""), |(name, rest)| (name, rest.trim()));
        let ours = match name.split('_').nth(1) {
            Some("PLATFORM") => &platform["properties"][name],
            Some("DEVICE" | "DRIVER") => &platform["devices"][0]["properties"][name],
            _ => continue,
        };
        let theirs = if name.contains("UID_KHR") { theirs.replace('-', "") } else { theirs.into() };
        compared += 1;
        // clinfo spells an empty list of partitions so.
        if as_clinfo(ours, &theirs) != theirs.replace("CL_NONE", if ours.is_array() { "" } else { "CL_NONE" }) {
            differing.push(format!("{name}: {ours} against {theirs}"));
        }
    }
    assert!(compared > 100 && differing.is_empty(), "{compared} compared: {differing:#?}");
}

#[test]
fn a_broken_driver_hides_no_other() {
    let scene = Scene::new();
    scene.driver("crashing", &["-DON_LOAD=abort()"]);
    scene.driver("hanging", &["-DON_LOAD=pause()"]);
    scene.driver("sound", &[]);
    let text = succeed(&mut scene.weft(&["info", "--timeout", "2"]));
    for expected in ["0.0  sound     sound device  CPU", "crashing.icd: it crashed", "hanging.icd: it was still"] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn info_fails_without_a_device() {
    let report = Report::of(&mut Scene::new().weft(&["info", "--json"]));
    assert_eq!((report.status, report.json["platforms"].as_array().unwrap().len()), (1, 0));
}

#[test]
fn peak_gives_every_figure_on_weft() {
    let report = Report::of(with_weft().weft(&["peak", "--quick", "--json"]).env("WEFT_DEVICES", "cpu"));
    let results = report.json["devices"][0]["results"].as_array().unwrap();
    let has_value = |result: &Value| result["value"].as_f64().is_some_and(|value| value > 0.0);
    assert!(report.status == 0 && results.len() == 31 && results.iter().all(has_value), "{:#}", report.json);
}

/// If lanes or work-items had operands in common, a compiler could do less work than is counted.
#[test]
fn the_kernel_of_peak_keeps_every_multiply_add() {
    const STEPS: usize = 32 + 4;
    const LANES_IN_A_REGISTER: usize = 8;
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../probe/src/peak/kernels.cl");
    for (type_name, lanes, items) in [("float", 1, 32), ("float4", 4, 16), ("float16", 16, 1)] {
        let options = format!("--options=-DARITHMETIC -DSCALAR=float -DTYPE={type_name} -DWIDTH={lanes}");
        let scene = Scene::new();
        let mut compile = scene.weft(&["compile", source, &options, "--target=avx2", "--emit=asm"]);
        let assembly = succeed(compile.args(["--group=256,1,1", &format!("--width={items}")]));
        let steps = assembly.lines().filter(|line| line.contains("vfmadd") && line.contains("ymm")).count();
        assert!(steps * LANES_IN_A_REGISTER >= STEPS * lanes * items, "{type_name} has {steps} multiply-adds");
    }
}

#[test]
fn peak_gives_no_figure_for_a_wrong_result_beside_a_right_one() {
    let scene = with_weft();
    scene.driver("liar", &[]);
    let output = scene.weft(&["peak", "--quick", "--only", "latency"]).env("WEFT_DEVICES", "cpu").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let row = text.lines().find(|line| line.contains("launch and wait, us")).unwrap();
    assert!(row.contains("failed") && row.contains('█') && text.contains("wrong result"), "{text}");
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn peak_refuses_a_device_that_is_not_there() {
    let output = with_weft().weft(&["peak", "--device", "7.7"]).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("no device matches \"7.7\""));
}

#[test]
fn the_manual_and_the_completions_cover_the_public_commands() {
    let scene = Scene::new();
    let manual = succeed(&mut scene.weft(&["manual"]));
    assert!(["WEFT DOCTOR", "WEFT UNINSTALL", "WEFT_LOG"].iter().all(|part| manual.contains(part)), "{manual}");
    scene.file("completions", succeed(&mut scene.weft(&["completions", "bash"])));
    let complete = ". ./completions; COMP_WORDS=(weft p); COMP_CWORD=1; _weft weft p weft; echo ${COMPREPLY[@]}";
    assert_eq!(succeed(scene.command("bash").args(["-c", complete])), "peak profile\n");
}
