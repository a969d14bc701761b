//! Builds small programs, and runs them under the command.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;
use weft_tests::build_folder;

pub struct Folder(TempDir);

/// What `weft check` made of a program.
pub struct Checked {
    pub status: i32,
    pub text: String,
    pub json: Value,
}

pub fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("weft check").tempdir().unwrap())
    }

    /// With launch.c built as `./launch`.
    pub fn with_launcher() -> Self {
        let folder = Self::new();
        folder.compile("launch", include_str!("launch.c"), &[]);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0);
        command
    }

    pub fn compile(&self, name: &str, source: &str, flags: &[&str]) {
        let file = format!("{name}.c");
        self.write(&file, source);
        succeed(self.command("cc").args(["-g", &file, "-o", name, "-lOpenCL"]).args(flags));
    }

    /// Builds `./app` from statements that stand between application.h's `start` and `end`, from line 3 on.
    pub fn compile_application(&self, statements: &str, flags: &[&str]) {
        self.write("application.h", include_str!("application.h"));
        self.compile(
            "app",
            &format!("#include \"application.h\"\nint main(void) {{ start();\n{statements}\nend(); }}\n"),
            flags,
        );
    }

    /// The arguments follow `weft check`.
    pub fn check(&self, arguments: &[&str]) -> Checked {
        let mut command = self.command(build_folder().join("weft"));
        let output = command.args(["check", "--json", "findings.json"]).args(arguments).output().unwrap();
        let text = String::from_utf8(output.stderr).unwrap();
        let json = serde_json::from_slice(&fs::read(self.path("findings.json")).unwrap()).unwrap_or_default();
        Checked { status: output.status.code().unwrap(), text, json }
    }
}

impl Checked {
    pub fn findings(&self) -> &[Value] {
        self.json["findings"].as_array().unwrap_or_else(|| panic!("{}", self.text))
    }

    /// Each finding's kind and count.
    pub fn counts(&self) -> Vec<(&str, u64)> {
        self.findings()
            .iter()
            .map(|finding| (finding["kind"].as_str().unwrap(), finding["count"].as_u64().unwrap()))
            .collect()
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) {
        assert!(self.text.contains(text), "{text:?} is not in:\n{}", self.text);
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.findings().is_empty() && self.status == 0, "{}", self.text);
    }
}

/// The line of each side of a finding, or 0.
pub fn lines_of(finding: &Value) -> impl Iterator<Item = u64> {
    finding["sides"].as_array().unwrap().iter().map(|side| side["frames"][0]["line"].as_u64().unwrap_or(0))
}
