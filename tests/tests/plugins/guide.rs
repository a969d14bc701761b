//! docs/plugins.md.

use std::{env, fs, process::Command};

use weft_tests::{build_folder, repository};

use crate::libraries::{compile, output_of, self_test, weft};

/// All the guide's blocks of code in one language.
fn blocks(language: &str) -> String {
    let guide = fs::read_to_string(repository().join("docs/plugins.md")).unwrap();
    let fenced = guide.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test(linux_for = "sh")]
fn the_guides_code_and_commands_give_a_device_that_runs_kernels() {
    let folder = tempfile::Builder::new().prefix("my device ").tempdir().unwrap();
    fs::write(folder.path().join("mine.c"), blocks("c")).unwrap();
    let path = format!("{}:{}", build_folder().display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", &blocks("sh")]).current_dir(&folder).env("WEFT", repository()).env("PATH", path);
    let printed = output_of(shell.env("WEFT_DEVICES", "cpu,plugin"));
    assert!(printed.contains("My device takes images for"), "{printed}");
    assert!(printed.lines().any(|line| line.contains("Kernels") && line.ends_with("passed")), "{printed}");
}

#[test(linux_for = "sh")]
fn bitcode_runs_after_the_command_that_the_guide_gives() {
    let library = compile("bitcode", "bitcode.c", &[]);
    self_test(&mut weft(library), "Bitcode", "kernels");
}
