//! The checks of `weft selftest`, which the probe's process runs.
//!
//! A check asks only for what the specification promises, so a failure is the driver's or the hardware's. Its oracle is
//! Rust code beside it.

mod collectives;
mod images;
mod integers;
mod kernels;
mod long;
mod math;
mod memory;
mod needs;
mod rig;
mod speeds;
mod transfers;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use needs::Need;
use rig::Rig;
use serde::{Deserialize, Serialize};

use crate::{Event, Stage, opencl::Device};

/// How long a check is repeated with new data. Races need many tries, and drivers compile a hot kernel again.
const TIME_FOR_A_CHECK: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    Transfers,
    Kernels,
    Memory,
    Collectives,
    Math,
    Images,
    Speeds,
    // Last, since it is the likeliest to lose the device.
    Long,
}

pub struct Check {
    pub name: &'static str,
    needs: &'static [Need],
    run: fn(&mut Rig) -> Result<()>,
}

/// What a probe is to check.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The device's index among its driver's.
    pub device: usize,
    /// Once a device is lost, another may have its index.
    pub device_name: String,
    pub sections: Vec<Section>,
    /// How many of the sections' checks earlier processes have done.
    pub done: usize,
    pub quick: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Verdict {
    /// With a figure, or nothing.
    Passed(String),
    Failed(String),
    Skipped(String),
}

impl Section {
    pub fn title(self) -> &'static str {
        match self {
            Self::Transfers => "Transfers",
            Self::Kernels => "Kernels",
            Self::Memory => "Memory model",
            Self::Collectives => "Collectives",
            Self::Math => "Math",
            Self::Images => "Images",
            Self::Speeds => "Speeds",
            Self::Long => "Long launches",
        }
    }

    fn checks(self) -> Vec<&'static Check> {
        match self {
            Self::Transfers => transfers::CHECKS.iter().collect(),
            Self::Kernels => kernels::CHECKS.iter().collect(),
            Self::Memory => memory::CHECKS.iter().collect(),
            Self::Collectives => collectives::CHECKS.iter().collect(),
            Self::Math => integers::CHECKS.iter().chain(math::CHECKS).collect(),
            Self::Images => images::CHECKS.iter().collect(),
            Self::Speeds => speeds::CHECKS.iter().collect(),
            Self::Long => long::CHECKS.iter().collect(),
        }
    }
}

/// The checks of these sections, in the order of their verdicts.
pub fn checks(sections: &[Section]) -> Vec<(Section, &'static Check)> {
    sections.iter().flat_map(|&section| section.checks().into_iter().map(move |check| (section, check))).collect()
}

/// Sends a verdict for each check. It stops after a failure, which may have spoilt the context or the process.
pub(crate) fn run(plan: &Plan, devices: &[Device], send: &dyn Fn(Event)) -> Result<()> {
    let device = devices.get(plan.device).filter(|device| device.properties(false).name() == plan.device_name);
    let device = device.context("the device has gone")?;
    send(Event::Stage(Stage::Opening));
    let mut rig = Rig::new(device, plan.quick, send)?;
    for (section, check) in checks(&plan.sections).into_iter().skip(plan.done) {
        let verdict = judge(&mut rig, section, check);
        let has_failed = matches!(verdict, Verdict::Failed(_));
        send(Event::Verdict(verdict));
        if has_failed {
            break;
        }
    }
    // Releasing the objects of a lost device can hang, and the process is about to end.
    std::mem::forget(rig);
    Ok(())
}

fn judge(rig: &mut Rig, section: Section, check: &Check) -> Verdict {
    let compiler = (section != Section::Transfers).then_some(&Need::Compiler);
    if let Some(reason) = compiler.into_iter().chain(check.needs).find_map(|need| need.lack(&rig.properties)) {
        return Verdict::Skipped(reason);
    }
    rig.begin(check.needs);
    let repeats = !rig.quick && !matches!(section, Section::Speeds | Section::Long);
    let start = Instant::now();
    loop {
        if let Err(error) = (check.run)(rig) {
            return Verdict::Failed(format!("{error:#}{}", rig.circumstances()));
        }
        if !repeats || start.elapsed() > TIME_FOR_A_CHECK {
            return Verdict::Passed(std::mem::take(&mut rig.figure));
        }
        rig.repetition += 1;
    }
}
