//! `weft profile`: runs a program under the profiler's layer, and tells where its time went.

mod lines;
mod session;
mod tables;
mod trace;

use std::{
    env,
    ffi::OsString,
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result};
use weft_os::clock::host_time;
use weft_vendors::{SYSTEM_DIRECTORY, Search};

use self::session::Session;
use crate::{installation, run, terminal::warn};

/// Run a program on any OpenCL driver, and show where its time went
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft profile -- ./program
  weft profile --on weft -- python3 script.py
  weft profile --trace trace.json -- ./program

The tables go to the standard error when the program ends, and the exit status is the program's.")]
pub struct Arguments {
    /// The drivers that the program sees [default: registered, or weft if there is none]
    #[arg(long, value_name = "DRIVERS")]
    on: Option<Drivers>,
    /// Write a timeline, which ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Use Weft's libOpenCL, for a program whose own is too old for layers
    #[arg(long)]
    own_loader: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Drivers {
    /// Weft alone, as under `weft run`
    Weft,
    /// Those that it sees without this command
    Registered,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let unwritable = |path: &Path| format!("{} cannot be written", path.display());
    // A wrong path should not cost the user a long run.
    let open = |path| File::create(path).map(|file| (path, file)).with_context(|| unwritable(path));
    let trace = arguments.trace.as_deref().map(open).transpose()?;
    let journal = tempfile::Builder::new().prefix("weft-profile-").tempdir();
    let journal = journal.context("no temporary folder can be made for the profile")?;
    let mut command = profiled_command(&arguments, journal.path())?;

    let start = host_time();
    let (status, samples) = lines::sample(|| run::wait_for(&mut command));
    let status = match status {
        Ok(status) => status,
        Err(refusal) => return Ok(refusal),
    };
    let session = Session::read(journal.path(), start..host_time()).context("the profile cannot be read")?;

    if session.is_empty() {
        warn("the program built nothing and enqueued nothing, or its libOpenCL takes no layers: try --own-loader");
    } else {
        // The status and the trace matter even if nobody reads this.
        let mut out = anstream::stderr().lock();
        _ = tables::write(&mut out, &session).and_then(|()| lines::write(&mut out, &session, samples));
    }
    if let Some((path, file)) = trace {
        let mut out = BufWriter::new(file);
        trace::write(&mut out, &session).and_then(|()| out.flush()).with_context(|| unwritable(path))?;
    }
    Ok(ExitCode::from(status))
}

fn profiled_command(arguments: &Arguments, journal: &Path) -> Result<Command> {
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).env("WEFT_PROFILE", std::path::absolute(journal)?);
    if arguments.on.map_or_else(|| !is_any_driver_registered(), |drivers| drivers == Drivers::Weft) {
        run::select_weft(&mut command)?;
    }
    // Khronos's loader ignores OPENCL_LAYERS in an elevated process.
    let is_elevated = weft_os::IS_WINDOWS && weft_os::user::id() == 0;
    if arguments.own_loader || is_elevated || !system_loader_takes_layers() {
        run::select_own_loader(&mut command)?;
    }
    // The last layer is the nearest to the program.
    let layer = installation::driver()?;
    let inherited = env::var_os("OPENCL_LAYERS").unwrap_or_default();
    let others = env::split_paths(&inherited).filter(|path| *path != layer && !path.as_os_str().is_empty());
    let layers = env::join_paths(others.chain([layer.clone()])).context("the driver has a colon in its path")?;
    command.env("OPENCL_LAYERS", layers);
    Ok(command)
}

/// Conda's loader reads a folder of the environment.
fn is_any_driver_registered() -> bool {
    let of_conda = env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("etc/OpenCL/vendors"));
    let mut folders = of_conda.into_iter().chain([SYSTEM_DIRECTORY.into()]);
    folders.any(|folder| !Search::new(&folder, |name| env::var_os(name)).entries().0.is_empty())
}

/// Those from before 2021 take none, and have no way to say so.
fn system_loader_takes_layers() -> bool {
    let is_loader = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libOpenCL.") || name.eq_ignore_ascii_case("OpenCL.dll") || name == installation::LOADER
    };
    let path = run::system_has_loader().then(weft_os::library::loaded).into_iter().flatten().find(is_loader);
    let bytes = path.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
    memchr::memmem::find(&bytes, b"OPENCL_LAYERS").is_some()
}
