//! `weft run`: becomes another program, with Weft as its only platform. Other commands start theirs the same way.

use std::{
    env,
    ffi::OsString,
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use weft_os::{IS_WINDOWS, library::Library};

use crate::{
    installation::{self, LOADER},
    terminal::warn,
};

pub const LOADER_NAMES: &[&str] = if IS_WINDOWS { &["OpenCL.dll"] } else { &["libOpenCL.so.1", "libOpenCL.so"] };
const SYCL_ALLOW_LIST: &str = "SYCL_DEVICE_ALLOWLIST";

/// Run a program with Weft as its only OpenCL platform
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft run -- clinfo
  weft run -- python3 script.py
  weft run -- sycl-ls
  weft run --alias Intel -- llama-cli -m model.gguf
  weft run --as-gpu -- darktable-cli in.raw out.jpg
  weft run --as-intel -- python3 dpnp_script.py

The exit status is the program's: 127 if it is not found, and 126 if it cannot be run.")]
pub struct Arguments {
    /// Add TEXT to every device's name, for programs that choose devices by name
    #[arg(long, value_name = "TEXT")]
    alias: Option<OsString>,
    /// Report every CPU device as a GPU, for programs that pass over a CPU
    #[arg(long)]
    as_gpu: bool,
    /// Show two traits of Intel's GPU driver, without which oneMKL refuses a GPU
    #[arg(long)]
    as_intel: bool,
    /// Use Weft's libOpenCL although the system has one
    #[arg(long)]
    own_loader: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).envs(arguments.alias.map(|alias| ("WEFT_ALIAS", alias)));
    command.envs(arguments.as_gpu.then_some(("WEFT_AS_GPU", "1")));
    command.envs(arguments.as_intel.then_some(("WEFT_AS_INTEL", "1")));
    select_weft(&mut command)?;
    if arguments.own_loader {
        select_own_loader(&mut command)?;
    }
    let error = weft_os::process::replace_with(&mut command);
    Ok(refusal(&command, &error))
}

/// Makes Weft the command's only platform, and its loader too where the system has none.
pub fn select_weft(command: &mut Command) -> Result<()> {
    let driver = installation::driver()?;
    // A folder with one .icd file is the only setting that every loader reads alike. ocl-icd also takes a library.
    command.env("OCL_ICD_VENDORS", launch_folder(&driver).unwrap_or(driver.clone())).env_remove("OCL_ICD_FILENAMES");
    // Intel's SYCL runtime hides other vendors' platforms unless it is given a list, and an empty one allows all.
    if env::var_os(SYCL_ALLOW_LIST).is_none() {
        command.env(SYCL_ALLOW_LIST, "");
    }
    if IS_WINDOWS {
        // Khronos's loader always reads the registry there. In a program that brings one, Weft at least comes first.
        command.env("OCL_ICD_FILENAMES", driver);
        return select_own_loader(command);
    }
    if system_has_loader() { Ok(()) } else { select_own_loader(command) }
}

pub fn select_own_loader(command: &mut Command) -> Result<()> {
    let driver = installation::driver()?;
    let loader = driver.with_file_name(LOADER);
    ensure!(loader.is_file(), "the loader {} is missing: it belongs beside this program", loader.display());
    let folder = launch_folder(&driver)?;
    let searched = weft_os::library::search_first(command, &folder);
    searched.with_context(|| format!("no program can be sent to the loader in {}", folder.display()))
}

/// It stays loaded.
pub fn system_has_loader() -> bool {
    // SAFETY: the program is about to load the same library.
    unsafe { Library::open(LOADER_NAMES[0]) }.is_ok()
}

/// Runs the command to its end, even past a Ctrl-C, and gives its status as a shell would. If it cannot be run, says
/// so and gives the status for that.
pub fn wait_for(command: &mut Command) -> Result<u8, ExitCode> {
    let status = weft_os::child::run_in_foreground(command).map_err(|error| refusal(command, &error))?;
    if let Some(cause) = weft_os::child::crash_cause(status) {
        warn(format_args!("{} was ended: {cause}", command.get_program().display()));
    }
    Ok(weft_os::child::shell_status(status))
}

fn refusal(command: &Command, error: &io::Error) -> ExitCode {
    warn(format_args!("{} cannot be run: {error}", command.get_program().display()));
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

/// A folder that registers the driver and has the loader under its usual names. Programs read it for as long as they
/// start others, so it is not in the cache, which may be deleted at any time.
fn launch_folder(driver: &Path) -> Result<PathBuf> {
    let name = format!("run-{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(driver));
    let at_home = weft_os::path::data_home().and_then(|data| fill(data.join("weft").join(&name), driver).ok());
    match at_home {
        Some(folder) => Ok(folder),
        None => {
            let parent =
                weft_os::path::private_volatile_folder("weft").context("no folder can be made for the loader")?;
            fill(parent.join(name), driver)
        }
    }
}

fn fill(folder: PathBuf, driver: &Path) -> Result<PathBuf> {
    let file = folder.join("weft.icd");
    let line = [driver.as_os_str().as_encoded_bytes(), b"\n"].concat();
    if fs::read(&file).ok().as_ref() != Some(&line) {
        installation::write_whole(&file, &mut line.as_slice(), 0o644)?;
    }
    for name in LOADER_NAMES {
        let link = folder.join(name);
        // Another `weft run` may be making it at this moment.
        weft_os::file::link(&driver.with_file_name(LOADER), &link)
            .or_else(|error| if link.is_symlink() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}
