//! `weft selftest`: whether each device computes correctly, as a report for an issue.

mod privacy;
mod report;

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::ValueEnum;
use indicatif::ProgressBar;
use report::{Report, Status};
use weft_probe::{
    Event, Exit, Probe, Stage, Task,
    selftest::{Plan, Section, Verdict},
};

use crate::{
    survey::{self, Listed},
    terminal,
};

/// A device that has hung this often is left alone.
const MAX_HANGS: usize = 3;

/// Run checked kernels on each device, and write a report to attach to an issue
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft selftest
  weft selftest --device adreno --report adreno.md
  weft selftest --quick --only memory,collectives --json

It takes about two minutes a device. The section `long` keeps a GPU busy for seconds, in which its display may stand still.
The exit status is 1 if a check failed.")]
pub struct Arguments {
    /// A device's number in `weft info`, or text in its name or its platform's; may be repeated [default: all]
    #[arg(long, short, value_name = "DEVICE")]
    device: Vec<String>,
    /// Run only these, with commas between
    #[arg(long, value_name = "SECTIONS", value_delimiter = ',')]
    only: Vec<Section>,
    /// Run each check once, with short launches and small buffers
    #[arg(long)]
    quick: bool,
    /// Write the report here
    #[arg(long, value_name = "FILE", default_value = "weft-selftest.md")]
    report: PathBuf,
    /// Print the report as JSON, in place of the summary
    #[arg(long)]
    json: bool,
    /// Take a check that lasts this long for a hang
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = weft_probe::parse_time_limit)]
    timeout: Duration,
}

struct Run<'a> {
    arguments: &'a Arguments,
    sections: Vec<Section>,
    report: Report,
    bar: ProgressBar,
    /// For the drivers' caches: the programs built here are of no use later.
    caches: Option<&'a Path>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let drivers = survey::drivers_to_try(arguments.timeout)?;
    let devices = survey::choose(&drivers, &arguments.device)?;
    let wanted = |section: &Section| arguments.only.is_empty() || arguments.only.contains(section);
    let sections: Vec<_> = Section::value_variants().iter().copied().filter(wanted).collect();
    let caches = tempfile::tempdir().ok();
    let report = Report::new(&drivers, &devices, &sections, arguments.quick, arguments.timeout)?;
    let bar = terminal::progress_bar(report.devices.iter().map(|device| device.checks.len()).sum())?;
    let mut run = Run { arguments: &arguments, sections, report, bar, caches: caches.as_ref().map(AsRef::as_ref) };
    run.save_progress()?;
    for (position, device) in devices.iter().enumerate() {
        run.test(position, device)?;
    }
    run.bar.finish_and_clear();
    run.save()?;

    if arguments.json {
        terminal::print_json(&run.report)?;
    } else {
        run.report.write_summary(&mut anstream::stdout())?;
        writeln!(io::stdout(), "The report is in {}.", arguments.report.display())?;
    }
    let has_failed = run.report.devices.iter().any(|device| device.count(Status::Failed) > 0);
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

impl Run<'_> {
    /// Runs the checks of one device. After each failure, a new process takes the rest.
    fn test(&mut self, position: usize, device: &Listed) -> Result<()> {
        let library = device.driver.library().context("a listed device has a library")?;
        let total = self.report.devices[position].checks.len();
        let mut hangs = 0;
        while let Some(done) = self.report.devices[position].next_check() {
            self.announce(position);
            let plan = Plan {
                device: device.index,
                device_name: device.device.properties.name().into(),
                sections: self.sections.clone(),
                done,
                quick: self.arguments.quick,
            };
            let probe = Probe::driver(library, Task::Selftest(plan), self.arguments.timeout);
            let probe = self.caches.iter().fold(probe, |probe, folder| probe.caches_in(folder));
            let outcome = probe.watch(|event| {
                let Event::Verdict(verdict) = event else { return false };
                self.record(position, verdict.clone());
                true
            })?;
            self.report.add_output(position, &outcome.output);
            let Some(error) = outcome.error() else { continue };
            self.record(position, Verdict::Failed(error));
            hangs += usize::from(matches!(outcome.exit, Exit::TimedOut(_)));
            let never_started = matches!(outcome.stage, Stage::Loading | Stage::Listing | Stage::Opening);
            if never_started || hangs == MAX_HANGS {
                let done = self.report.devices[position].next_check().unwrap_or(total);
                self.bar.inc((total - done) as u64);
                break;
            }
        }
        Ok(())
    }

    fn record(&mut self, position: usize, verdict: Verdict) {
        self.report.record(position, verdict);
        self.bar.inc(1);
        self.announce(position);
        // The last writing reports a lasting error.
        _ = self.save_progress();
    }

    fn announce(&self, position: usize) {
        let device = &self.report.devices[position];
        let check = device.next_check().map(|index| device.checks[index].name).unwrap_or_default();
        self.bar.set_message(format!("{} {}: {check}", device.number, device.name));
    }

    /// A GPU's fault can stop the whole machine, and the report then shows how far the test came. A pipe or a terminal
    /// gets only the finished report.
    fn save_progress(&self) -> Result<()> {
        let is_stream = fs::metadata(&self.arguments.report).is_ok_and(|file| !file.is_file() && !file.is_dir());
        if is_stream { Ok(()) } else { self.save() }
    }

    fn save(&self) -> Result<()> {
        let path = &self.arguments.report;
        let mut text = Vec::new();
        self.report.write_markdown(&mut text)?;
        let write = || {
            let mut file = File::create(path)?;
            file.write_all(&text)?;
            // A stream has no disk to reach.
            _ = file.sync_data();
            Ok(())
        };
        weft_os::signal::without_write_signals(write).with_context(|| format!("{} cannot be written", path.display()))
    }
}
