//! `weft run`: becomes another program, with Weft as its only platform.

use std::{
    env,
    ffi::OsString,
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use weft_os::{file::symlink, library::Library};

use crate::installation::{self, LOADER};

const LOADER_NAMES: [&str; 2] = ["libOpenCL.so.1", "libOpenCL.so"];

/// Run a program with Weft as its only OpenCL platform
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft run -- clinfo
  weft run -- python3 script.py
  weft run --alias Intel -- llama-cli -m model.gguf

The exit status is the program's: 127 if it is not found, and 126 if it cannot be run.")]
pub struct Arguments {
    /// Add TEXT to every device's name, for programs that choose devices by name
    #[arg(long, value_name = "TEXT")]
    alias: Option<OsString>,
    /// Use Weft's libOpenCL although the system has one
    #[arg(long)]
    own_loader: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let driver = installation::driver()?;
    let program = &arguments.command[0];
    let mut command = Command::new(program);
    command.args(&arguments.command[1..]).envs(arguments.alias.map(|alias| ("WEFT_ALIAS", alias)));
    // A folder with one .icd file is the only setting that every loader reads alike. ocl-icd also takes a library.
    let folder = launch_folder(&driver);
    command.env("OCL_ICD_VENDORS", folder.as_ref().unwrap_or(&driver)).env_remove("OCL_ICD_FILENAMES");
    // SAFETY: the program is about to load the same library.
    if arguments.own_loader || unsafe { Library::open(LOADER_NAMES[0]) }.is_err() {
        let loader = driver.with_file_name(LOADER);
        ensure!(loader.is_file(), "the loader {} is missing: it belongs beside this program", loader.display());
        let inherited = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
        let folders = [folder?].into_iter().chain(inherited.iter().flat_map(env::split_paths));
        command.env("LD_LIBRARY_PATH", env::join_paths(folders).context("the cache's path has a colon in it")?);
    }
    let error = weft_os::process::replace_with(&mut command);
    eprintln!("weft: {} cannot be run: {error}", program.display());
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}

/// A folder that registers the driver and has the loader under its usual names. It must outlive this process, so it
/// lies in the cache, or without one in a temporary folder that stays.
fn launch_folder(driver: &Path) -> Result<PathBuf> {
    let fill = |folder: PathBuf| -> Result<PathBuf> {
        let file = folder.join("weft.icd");
        let line = [driver.as_os_str().as_encoded_bytes(), b"\n"].concat();
        if fs::read(&file).ok().as_ref() != Some(&line) {
            installation::write_whole(&file, &mut line.as_slice(), 0o644)?;
        }
        for name in LOADER_NAMES {
            // Another `weft run` may be making it at this moment.
            let made = symlink(&driver.with_file_name(LOADER), &folder.join(name));
            made.or_else(|error| if folder.join(name).is_symlink() { Ok(()) } else { Err(error) })?;
        }
        Ok(folder)
    };
    let name = format!("run-{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(driver));
    let cached = weft_program::cache_folder().and_then(|cache| fill(cache.join(name)).ok());
    cached.map_or_else(|| fill(tempfile::Builder::new().prefix("weft-run-").tempdir()?.keep()), Ok)
}
