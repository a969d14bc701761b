//! `weft peak`: what each device can do at best.

mod report;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use weft_probe::{
    Event, Probe, Task,
    peak::{Measurement, Plan, Section},
};

use crate::{
    survey::{self, Listed},
    terminal,
};

/// How long a driver may take to list its devices.
const LISTING_LIMIT: Duration = Duration::from_secs(10);

/// Measure bandwidth, arithmetic rates, transfers and latency, with devices side by side
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft peak
  weft peak --device 0.0 --device nvidia
  weft peak --only float,latency --json

Every result is checked. The exit status is 1 if one was wrong or a measurement failed.")]
pub struct Arguments {
    /// A device's number in `weft info`, or text in its name or its platform's; may be repeated [default: all]
    #[arg(long, short, value_name = "DEVICE")]
    device: Vec<String>,
    /// Measure only these, with commas between
    #[arg(long, value_name = "SECTIONS", value_delimiter = ',')]
    only: Vec<Section>,
    /// Take rough figures, with short runs and buffers that may fit a cache
    #[arg(long)]
    quick: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Give up on a device when one figure takes this long
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = weft_probe::parse_time_limit)]
    timeout: Duration,
}

/// One device's figures, in the order of the sections' tests.
struct Column<'a> {
    device: &'a Listed<'a>,
    measurements: Vec<Measurement>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let drivers = survey::drivers(Task::List, LISTING_LIMIT.min(arguments.timeout))?;
    for driver in &drivers {
        driver
            .error()
            .inspect(|error| terminal::warn(format_args!("{} is left out: {error}", driver.entry.name().display())));
    }
    let devices = choose(survey::devices(&drivers), &arguments.device)?;
    let wanted = |section: &Section| arguments.only.is_empty() || arguments.only.contains(section);
    let sections: Vec<_> = Section::value_variants().iter().copied().filter(wanted).collect();
    let tests: Vec<_> = sections.iter().flat_map(|section| section.tests()).collect();

    let bar = ProgressBar::with_draw_target(Some((devices.len() * tests.len()) as u64), ProgressDrawTarget::stderr());
    bar.set_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?);
    // The programs built here are of no use later.
    let caches = tempfile::tempdir().ok();
    let mut columns = Vec::new();
    for device in &devices {
        let plan = Plan { device: device.index, sections: sections.clone(), quick: arguments.quick };
        let library = device.driver.library().context("a listed device has a library")?;
        let probe = Probe::driver(library, Task::Measure(plan), arguments.timeout);
        let probe = caches.iter().fold(probe, |probe, folder| probe.caches_in(folder.path()));
        let announce = |done: usize| {
            let next = tests.get(done).map(|test| test.name()).unwrap_or_default();
            bar.set_message(format!("{} {}: {next}", device.number, device.device.properties.name()));
            bar.set_position((columns.len() * tests.len() + done) as u64);
        };
        announce(0);
        let mut measurements = Vec::new();
        let outcome = probe.watch(|event| {
            if let Event::Measurement(measurement) = event {
                measurements.push(measurement.clone());
                announce(measurements.len());
            }
            true
        })?;
        measurements.resize(tests.len(), Measurement::Failed(outcome.error().unwrap_or_default()));
        columns.push(Column { device, measurements });
    }
    bar.finish_and_clear();

    if arguments.json {
        terminal::print_json(&report::to_json(&sections, &columns))?;
    } else {
        report::write(&mut anstream::stdout(), &sections, &columns)?;
    }
    let failed = columns
        .iter()
        .flat_map(|column| &column.measurements)
        .any(|measurement| matches!(measurement, Measurement::Failed(_)));
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn choose<'a>(mut devices: Vec<Listed<'a>>, patterns: &[String]) -> Result<Vec<Listed<'a>>> {
    ensure!(!devices.is_empty(), "there is no OpenCL device; `weft doctor` can say why");
    let matches = |listed: &Listed, pattern: &String| {
        if pattern.contains('.') && pattern.parse::<f32>().is_ok() {
            return listed.number == *pattern;
        }
        let names = [listed.device.properties.name(), listed.platform.properties.name()];
        names.iter().any(|name| name.to_lowercase().contains(&pattern.to_lowercase()))
    };
    for pattern in patterns {
        let found = devices.iter().any(|listed| matches(listed, pattern));
        ensure!(found, "no device matches {pattern:?}; `weft info` lists them");
    }
    devices.retain(|listed| patterns.is_empty() || patterns.iter().any(|pattern| matches(listed, pattern)));
    Ok(devices)
}
