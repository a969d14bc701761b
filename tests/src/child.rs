//! Runs part of a test in a process of its own, for settings that the driver reads once, and for exits and crashes.

use std::{
    cell::Cell,
    env,
    ffi::OsStr,
    fs,
    panic::{self, AssertUnwindSafe},
    process::{Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use weft_test_runner::{Skip, skip};

/// Which of its test's children a process is.
const WHICH: &str = "OPENCL_TEST_CHILD";
/// The file that a child's standard output goes to.
const OUTPUT: &str = "OPENCL_TEST_OUTPUT";
/// Ends the test runner's own output in a child.
const MARK: &str = "\n--- the child's body ---\n";
/// Stands before the reason for which a body skipped its test.
const SKIP_MARK: &str = "\n--- the child skips ---\n";
/// Turns a hang into a failure. It is far above what any test needs.
const PATIENCE: Duration = Duration::from_secs(600);

thread_local!(static STARTED: Cell<u32> = const { Cell::new(0) });

/// What this process, a child, has printed so far.
pub fn own_output() -> String {
    String::from_utf8_lossy(&fs::read(env::var_os(OUTPUT).expect("this is a child")).expect("its output")).into()
}

/// As a C program ends. On Windows, Rust's own function would pass over the exit handlers.
fn exit_well() -> ! {
    _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: no other thread exits.
    unsafe { libc::exit(0) }
}

/// A child process that runs the current test again, up to this child's body.
///
/// So the code before it runs in both processes: hand over what differs, such as a temporary folder, in a variable.
/// Earlier children of the same test, and their checks, are passed over.
///
/// ```no_run
/// for width in ["1", "8"] {
///     weft_tests::Child::new().env("WEFT_CPU_WIDTH", width).run(|| drop(weft_tests::Cl::new()));
/// }
/// ```
#[derive(Debug)]
pub struct Child(Command);

impl Default for Child {
    fn default() -> Self {
        Self::new()
    }
}

impl Child {
    pub fn new() -> Self {
        Self::running(crate::command(env::current_exe().expect("the executable's path")))
    }

    /// A child that a tool starts, such as a debugger. Its command line follows the tool's arguments.
    pub fn under(mut tool: Command) -> Self {
        tool.arg(env::current_exe().expect("the executable's path"));
        Self::running(tool)
    }

    fn running(mut command: Command) -> Self {
        let thread = thread::current();
        let test = thread.name().expect("a child starts from its test's own thread");
        command.args([test, "--exact", "--include-ignored", "--nocapture"]).stdin(Stdio::null());
        Self(command)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.0.env_remove(name);
        self
    }

    /// Runs `body` in the child, and fails if it does.
    pub fn run(self, body: impl FnOnce()) {
        self.stdout(body, |_| ());
    }

    /// The same, and then gives `check` what the body wrote to its standard output.
    pub fn stdout(self, body: impl FnOnce(), check: impl FnOnce(&str)) {
        let command = format!("{:?}", self.0);
        self.output(body, |output| {
            let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
            assert!(output.status.success(), "{command} ended with {}:\n{stdout}{stderr}", output.status);
            check(&stdout);
        });
    }

    /// Runs `body` in the child, which then exits with 0. `check` gets the outcome, whatever it is, in the parent.
    pub fn output(mut self, body: impl FnOnce(), check: impl FnOnce(&Output)) {
        let index = STARTED.replace(STARTED.get() + 1).to_string();
        match env::var(WHICH) {
            Ok(which) if which == index => {
                print!("{MARK}");
                let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) else { exit_well() };
                let Skip(reason) = *payload.downcast().unwrap_or_else(|payload| panic::resume_unwind(payload));
                print!("{SKIP_MARK}{reason}");
                exit_well()
            }
            Ok(_) => {}
            Err(_) => {
                self.0.env(WHICH, index);
                let output = self.wait();
                if let Some((_, reason)) = String::from_utf8_lossy(&output.stdout).split_once(SKIP_MARK) {
                    skip(reason.into());
                }
                check(&output);
            }
        }
    }

    fn wait(mut self) -> Output {
        // Files, since the child's own children may keep a pipe open.
        let files = [(); 2].map(|()| tempfile::NamedTempFile::new().expect("a temporary file"));
        let [stdout, stderr] = files.each_ref().map(|file| file.reopen().expect("a temporary file"));
        let mut child =
            self.0.env(OUTPUT, files[0].path()).stdout(stdout).stderr(stderr).spawn().expect("the child starts");
        let start = Instant::now();
        let status = loop {
            if let Some(status) = child.try_wait().expect("the child's status") {
                break status;
            }
            if start.elapsed() > PATIENCE {
                child.kill().and_then(|()| child.wait()).expect("the child ends");
                panic!("the child hangs");
            }
            thread::sleep(Duration::from_millis(5));
        };
        let [mut stdout, stderr] = files.map(|file| fs::read(file).expect("the child's output"));
        let mark = stdout.windows(MARK.len()).position(|window| window == MARK.as_bytes());
        let mark = mark.unwrap_or_else(|| panic!("the child missed its body:\n{}", String::from_utf8_lossy(&stderr)));
        stdout.drain(..mark + MARK.len());
        Output { status, stdout, stderr }
    }
}
