//! `weft doctor`: its arguments and its report.

mod report;

use std::{ffi::OsString, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use weft_doctor::{Facts, Inquiry, Severity};

use crate::{installation, terminal};

/// Find out why OpenCL does not work, and how to mend it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft doctor
  weft doctor -- clpeak
  weft doctor -- .venv/bin/python

It changes nothing, and does not run PROGRAM, but for asking a Python where its packages are.
The exit status is 0 if some device ran a kernel and nothing is broken, and 1 otherwise.")]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Give up on a driver after this long
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = weft_probe::parse_time_limit)]
    timeout: Duration,
    /// Read /sys, /proc, /dev, /etc and the libraries under this folder; its drivers are loaded and run
    #[arg(long, value_name = "FOLDER", default_value = "/", hide_default_value = true)]
    root: PathBuf,
    /// Use this program's own loader and libraries
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    ensure!(arguments.root.is_dir(), "{} is not a folder", arguments.root.display());
    let facts = Facts::gather(Inquiry {
        root: &std::path::absolute(&arguments.root)?,
        program: arguments.program.first(),
        time_limit: arguments.timeout,
        has_weft: installation::is_complete(),
    })?;
    let findings = weft_doctor::diagnose(&facts);
    let healthy =
        facts.working_devices().next().is_some() && findings.iter().all(|finding| finding.severity != Severity::Fault);
    if arguments.json {
        terminal::print_json(&report::to_json(&facts, &findings, healthy))?;
    } else {
        report::write(&mut anstream::stdout(), &facts, &findings)?;
    }
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
