//! `weft check`: runs a program with checks, and shows what all its processes find.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    process::{Command, ExitCode},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use serde_json::json;
use weft_abi::check::Check;
use weft_reports::{Ledger, Palette, Severity, log::Reader};

use crate::{run, terminal::warn};

/// How long a report may lag behind the program's own output.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Run a program on the CPU device, and report its overruns, races and other faults
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft check -- ./program
  weft check --only bounds --kernel blur -- python3 script.py
  weft check --skip host --json findings.json -- pytest
  weft check --gdb -- ./program

The exit status is 1 if there was an error, and otherwise the program's.")]
pub struct Arguments {
    /// Make only these checks, with commas between
    #[arg(long, value_name = "CHECKS", value_delimiter = ',', value_parser = check_names())]
    only: Vec<String>,
    /// Make all checks but these
    #[arg(long, value_name = "CHECKS", value_delimiter = ',', value_parser = check_names(), conflicts_with = "only")]
    skip: Vec<String>,
    /// Check only these kernels; the others run at full speed
    #[arg(long, short, value_name = "NAMES", value_delimiter = ',')]
    kernel: Vec<String>,
    /// Write the findings to FILE too, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Run the program in gdb, and stop there at the first error
    #[arg(long)]
    gdb: bool,
    /// Report the CPU device as a GPU, for programs that pass over a CPU
    #[arg(long)]
    as_gpu: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

fn check_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Check::ALL.map(Check::name))
}

impl Arguments {
    fn checks(&self) -> Vec<&'static str> {
        let is_in = |list: &[String], name: &str| list.iter().any(|listed| listed == name);
        let is_chosen = |name: &&str| (self.only.is_empty() || is_in(&self.only, name)) && !is_in(&self.skip, name);
        Check::ALL.map(Check::name).into_iter().filter(is_chosen).collect()
    }

    fn command(&self) -> Result<Command> {
        let debugger = ["gdb", "-quiet", "-return-child-result", "-ex", "run", "--args"].map(OsString::from);
        let mut words = debugger.iter().filter(|_| self.gdb).chain(&self.command);
        let mut command = Command::new(words.next().context("no program is named")?);
        command.args(words);
        run::select_weft(&mut command)?;
        command.env("WEFT_DEVICES", "cpu").env("WEFT_CHECK", self.checks().join(","));
        command.env("WEFT_CHECK_KERNELS", self.kernel.join(","));
        command.envs(self.gdb.then_some(("WEFT_CHECK_STOP", "1"))).envs(self.as_gpu.then_some(("WEFT_AS_GPU", "1")));
        // Its cache would hand over binaries, which have no text to quote.
        command.env("PYOPENCL_NO_CACHE", "1");
        Ok(command)
    }
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let unwritable = |path: &PathBuf| format!("{} cannot be written", path.display());
    let json = arguments.json.as_ref().map(|path| File::create(path).with_context(|| unwritable(path))).transpose()?;
    let log =
        tempfile::Builder::new().prefix("weft-check-").tempfile().context("no file can be made for the findings")?;
    let reader = Reader::new(log.reopen()?);
    let mut command = arguments.command()?;
    command.env("WEFT_CHECK_LOG", std::path::absolute(log.path())?);

    let (is_running, ended) = mpsc::channel();
    let follower = thread::spawn(move || follow(reader, &ended));
    let status = run::wait_for(&mut command);
    // A process that outlives the program then prints its findings by itself.
    drop(log);
    drop(is_running);
    let ledger = follower.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    let status = match status {
        Ok(status) => status,
        Err(refusal) => return Ok(refusal),
    };

    show(&ledger.summary(Palette::COLOURED));
    warn_of_unchecked(&arguments, &ledger);
    if let Some((mut file, path)) = json.zip(arguments.json.as_ref()) {
        let all = json!({ "checks": arguments.checks(), "kernels": ledger.kernels, "status": status, "findings": ledger.findings });
        let text = serde_json::to_string_pretty(&all)?;
        weft_os::signal::without_write_signals(|| writeln!(file, "{text}")).with_context(|| unwritable(path))?;
    }
    Ok(if ledger.count(Severity::Error) > 0 { ExitCode::FAILURE } else { status.into() })
}

/// Shows each new report, until the other end of `ended` has gone and the log is read.
fn follow(mut reader: Reader, ended: &Receiver<()>) -> io::Result<Ledger> {
    let mut ledger = Ledger::default();
    loop {
        let is_last_round = ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Disconnected);
        while let Some(entry) = reader.next_entry()? {
            ledger.add(entry, Palette::COLOURED).inspect(|text| show(text));
        }
        if is_last_round {
            return Ok(ledger);
        }
    }
}

fn show(text: &str) {
    // One write, so that the program's own lines do not land within a report.
    let mut whole = anstream::AutoStream::new(Vec::new(), anstream::stderr().current_choice());
    _ = whole.write_all(text.as_bytes());
    crate::terminal::print_error(String::from_utf8_lossy(&whole.into_inner()));
}

/// A run that has checked nothing must not look like a clean one.
fn warn_of_unchecked(arguments: &Arguments, ledger: &Ledger) {
    if arguments.checks().iter().all(|&name| name == Check::Host.name()) {
        return;
    }
    for name in arguments.kernel.iter().filter(|&name| !ledger.kernels.contains(name)) {
        warn(format_args!("no kernel named `{name}` was launched"));
    }
    if ledger.kernels.is_empty() && arguments.kernel.is_empty() {
        let advice = if arguments.as_gpu { "" } else { "; if it wants a GPU, add --as-gpu" };
        warn(format_args!("the program launched no kernel on Weft's CPU device{advice}"));
    }
}
