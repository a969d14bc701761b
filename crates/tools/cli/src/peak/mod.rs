//! `weft peak`: what each device can do at best.

mod report;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use clap::ValueEnum;
use weft_probe::{
    Event, Probe, Task,
    peak::{Measurement, Plan, Section},
};

use crate::{
    survey::{self, Listed},
    terminal,
};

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
    let drivers = survey::drivers_to_try(arguments.timeout)?;
    let devices = survey::choose(&drivers, &arguments.device)?;
    let wanted = |section: &Section| arguments.only.is_empty() || arguments.only.contains(section);
    let sections: Vec<_> = Section::value_variants().iter().copied().filter(wanted).collect();
    let tests: Vec<_> = sections.iter().flat_map(|section| section.tests()).collect();

    let bar = terminal::progress_bar(devices.len() * tests.len())?;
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
