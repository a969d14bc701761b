//! A temporary folder in which a test builds drivers and file trees, and runs `weft` on them.

use std::{
    fs,
    os::unix::{
        fs::{PermissionsExt, symlink},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;

pub const NOBODY: u32 = 65534;
pub const WEFT: &str = env!("CARGO_BIN_EXE_weft");

pub fn is_root() -> bool {
    weft_os::user::id() == 0
}

/// A file that `cargo build` left beside `weft`.
pub fn built(name: &str) -> PathBuf {
    let path = Path::new(WEFT).with_file_name(name);
    assert!(path.exists(), "{} is missing: run cargo build first", path.display());
    path
}

pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(status.success(), "{command:?}: {status}\n{stdout}{stderr}");
    stdout + &stderr
}

pub struct Scene(TempDir);

impl Scene {
    /// Its path has a space in it, which every command and every piece of advice must bear.
    pub fn new() -> Self {
        let scene = Self(tempfile::Builder::new().prefix("weft test").tempdir().unwrap());
        scene.mode("", 0o755);
        fs::create_dir_all(scene.path("vendors")).unwrap();
        scene
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().into()
    }

    fn place(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.place(name), contents).unwrap();
        self
    }

    pub fn link(&self, name: &str, target: impl AsRef<Path>) -> &Self {
        symlink(target, self.place(name)).unwrap();
        self
    }

    pub fn mode(&self, name: &str, mode: u32) -> &Self {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
        self
    }

    pub fn compile(&self, name: &str, source: &str, flags: &[&str]) -> String {
        self.file("source.c", source);
        succeed(Command::new("cc").arg("-w").arg(self.path("source.c")).arg("-o").arg(self.place(name)).args(flags));
        self.text(name)
    }

    pub fn library(&self, name: &str, source: &str, flags: &[&str]) -> String {
        self.compile(name, source, &[&["-shared", "-fPIC"], flags].concat())
    }

    /// Builds mock.c with these flags.
    pub fn mock(&self, name: &str, flags: &[&str]) -> String {
        self.library(name, include_str!("mock.c"), flags)
    }

    /// Builds a mock whose platform is called `name`, and registers it in the folder `vendors`.
    pub fn driver(&self, name: &str, flags: &[&str]) -> String {
        let library = self.mock(&format!("lib{name}.so"), &[&[format!("-DNAME=\"{name}\"").as_str()], flags].concat());
        self.file(&format!("vendors/{name}.icd"), format!("{library}\n"));
        library
    }

    /// A command with no variable of the caller's but PATH, which sees only the drivers in `vendors`.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.path(""));
        command.env("OCL_ICD_VENDORS", self.path("vendors")).current_dir(self.path(""));
        command
    }

    pub fn weft(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(WEFT);
        command.args(arguments);
        command
    }

    /// `weft` as a user who is not root, from a copy that such a user can reach.
    pub fn weft_as_user(&self, arguments: &[&str]) -> Command {
        if !is_root() {
            return self.weft(arguments);
        }
        if !self.path("weft").exists() {
            // A descriptor open for writing in this process could leak into another test's fork, and block the exec.
            succeed(Command::new("cp").arg(WEFT).arg(self.path("weft")));
        }
        let mut command = self.command(self.path("weft"));
        command.args(arguments).uid(NOBODY).gid(NOBODY);
        command
    }
}

/// What a command printed with --json, and its exit status.
pub struct Report {
    pub json: Value,
    pub status: i32,
}

impl Report {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"));
        Self { json, status: output.status.code().unwrap() }
    }

    /// The doctor's faults and warnings.
    pub fn alarms(&self) -> Vec<&Value> {
        self.json["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "note").collect()
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        assert!(self.alarms().is_empty() && self.status == 0 && self.json["healthy"] == true, "{:#}", self.json);
    }

    /// Asserts that these are all the alarms, and returns their commands, a line each.
    #[track_caller]
    pub fn assert_faults(&self, ids: &[&str]) -> String {
        let found: Vec<_> = self.alarms().iter().map(|finding| finding["id"].as_str().unwrap()).collect();
        assert_eq!((found.as_slice(), self.status), (ids, 1), "{:#}", self.json);
        let commands = self.alarms().into_iter().flat_map(|finding| finding["commands"].as_array().unwrap());
        commands.map(|command| command.as_str().unwrap()).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn assert_evidence(&self, text: &str) {
        assert!(self.alarms().iter().any(|finding| finding["evidence"].to_string().contains(text)), "{:#}", self.json);
    }
}
