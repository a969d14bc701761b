//! `weft run`: becomes another program, with Weft as its only platform.

use std::{
    ffi::OsString,
    io::ErrorKind,
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

use anyhow::Result;

use crate::installation;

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
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let driver = installation::driver()?;
    let program = &arguments.command[0];
    let mut command = Command::new(program);
    // ocl-icd takes the first variable as its only driver. The Khronos loader takes it as a folder, finds none, and
    // loads the second.
    command.args(&arguments.command[1..]).env("OCL_ICD_VENDORS", &driver).env("OCL_ICD_FILENAMES", &driver);
    command.envs(arguments.alias.map(|alias| ("WEFT_ALIAS", alias)));
    let error = command.exec();
    eprintln!("weft: {} cannot be run: {error}", program.display());
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}
