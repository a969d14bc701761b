//! Points the loader at the driver under test.

use std::{
    env::{
        self,
        consts::{DLL_PREFIX, DLL_SUFFIX},
    },
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
};

/// Set once the environment is prepared, so that a child process keeps what its parent chose for it.
const PREPARED: &str = "OPENCL_TEST_PREPARED";
const EMULATOR: &str = "OPENCL_TEST_EMULATOR";

/// C's `FE_TOWARDZERO`.
pub const TOWARD_ZERO: i32 = if cfg!(target_arch = "x86_64") {
    0xc00
} else if cfg!(target_arch = "riscv64") {
    1
} else {
    0xc0_0000
};

/// The root of the source tree.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are a folder of the repository")
}

/// The folder that holds `libweft.so`, `weft` and `weft-compiler`.
pub fn build_folder() -> PathBuf {
    env::var_os("OPENCL_TEST_BUILD").map_or_else(own_folder, PathBuf::from)
}

/// The library of the driver under test.
pub fn driver() -> OsString {
    env::var_os("OPENCL_TEST_DRIVER")
        .unwrap_or_else(|| build_folder().join(format!("{DLL_PREFIX}weft{DLL_SUFFIX}")).into())
}

/// Whether the tests run under an emulator such as qemu-user.
pub fn is_emulated() -> bool {
    env::var_os(EMULATOR).is_some()
}

/// What is said of a program that cannot be started. Under qemu-user, `posix_spawn` gives only an exit status.
pub fn start_failure(reason: &'static str) -> &'static str {
    if is_emulated() { "exit status: 127" } else { reason }
}

/// A command that runs a program which was built with these tests, under their emulator if they have one.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let Some(emulator) = env::var_os(EMULATOR) else { return Command::new(program) };
    let mut command = Command::new(emulator);
    command.arg(program);
    command
}

/// Cargo's output folder for the profile that built this executable.
fn own_folder() -> PathBuf {
    let mut folder = env::current_exe().expect("the executable's path");
    folder.pop();
    if folder.ends_with("deps") {
        folder.pop();
    }
    folder
}

// The environment can be changed safely only before the test runner starts its threads.
#[used]
#[cfg_attr(unix, unsafe(link_section = ".init_array"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static BEFORE_MAIN: extern "C" fn() = prepare;

extern "C" fn prepare() {
    if env::var_os(PREPARED).is_some() {
        return;
    }
    // SAFETY: this runs before `main`, when the process has one thread.
    unsafe {
        env::set_var(PREPARED, "1");
        env::set_var("OCL_ICD_VENDORS", driver());
        env::remove_var("OCL_ICD_FILENAMES");
        env::set_var("WEFT_VERIFY", "1");
        env::set_var("XDG_CACHE_HOME", own_folder().join("test-cache"));
    }
}
