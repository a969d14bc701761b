//! The results, as JSON, as Markdown and as a summary. All text from a driver passes the censor on its way in.

use std::{io::Write, path::Path, time::Duration};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Map, Value};
use weft_abi::note::NoteState;
use weft_doctor::{Machine, Sysroot};
use weft_probe::{
    Probe, Task,
    selftest::{self, Section, Verdict},
};

use super::privacy::Censor;
use crate::{
    survey::{Driver, Listed},
    terminal::{self, BAD, GOOD, HEADING, WARNING},
};

/// What a reader of the report needs. Others, such as UUIDs, identify one machine.
const PROPERTIES: [&str; 16] = [
    "CL_DEVICE_TYPE",
    "CL_DEVICE_VENDOR",
    "CL_DEVICE_VERSION",
    "CL_DRIVER_VERSION",
    "CL_DEVICE_PROFILE",
    "CL_DEVICE_OPENCL_C_VERSION",
    "CL_DEVICE_MAX_COMPUTE_UNITS",
    "CL_DEVICE_MAX_WORK_GROUP_SIZE",
    "CL_DEVICE_MAX_NUM_SUB_GROUPS",
    "CL_DEVICE_GLOBAL_MEM_SIZE",
    "CL_DEVICE_MAX_MEM_ALLOC_SIZE",
    "CL_DEVICE_LOCAL_MEM_SIZE",
    "CL_DEVICE_SINGLE_FP_CONFIG",
    "CL_DEVICE_DOUBLE_FP_CONFIG",
    "CL_DEVICE_HALF_FP_CONFIG",
    "CL_DEVICE_EXTENSIONS",
];

#[derive(Serialize)]
pub struct Report {
    weft: &'static str,
    quick: bool,
    system: String,
    board: Option<String>,
    pub devices: Vec<Device>,
    /// Broken drivers, and devices that Weft left out.
    absent: Vec<String>,
    #[serde(skip)]
    censor: Censor,
}

#[derive(Serialize)]
pub struct Device {
    pub number: String,
    pub name: String,
    platform: String,
    properties: Map<String, Value>,
    pub checks: Vec<Row>,
    /// What the driver printed.
    output: Vec<String>,
}

#[derive(Serialize)]
pub struct Row {
    section: Section,
    pub name: &'static str,
    status: Status,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Passed,
    Failed,
    Skipped,
    NotRun,
}

impl Status {
    const ALL: [Self; 4] = [Self::Passed, Self::Failed, Self::Skipped, Self::NotRun];

    fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "FAILED",
            Self::Skipped => "skipped",
            Self::NotRun => "not run",
        }
    }
}

impl Device {
    fn new(listed: &Listed, sections: &[Section], censor: &Censor, limit: Duration) -> Result<Self> {
        let library = listed.driver.library().context("a listed device has a library")?;
        let everything = Probe::driver(library, Task::ListEverything, limit).run()?;
        let all = &everything.devices().nth(listed.index).unwrap_or(listed.device).properties;
        let properties = PROPERTIES.into_iter().filter_map(|name| match all.0.get(name)? {
            Value::String(text) => Some((name.into(), censor.apply(text.trim()).into())),
            other => Some((name.into(), other.clone())),
        });
        let row = |(section, check): (Section, &selftest::Check)| Row {
            section,
            name: check.name,
            status: Status::NotRun,
            detail: String::new(),
        };
        let name = listed.device.properties.name();
        // A server's name may be cut short there, and the censor would not know it.
        let name = name.split_once(" (remote ").map_or(name.into(), |(name, _)| format!("{name} (remote)"));
        Ok(Self {
            number: listed.number.clone(),
            name: censor.apply(&name),
            platform: censor.apply(listed.platform.properties.name()),
            properties: properties.collect(),
            checks: selftest::checks(sections).into_iter().map(row).collect(),
            output: Vec::new(),
        })
    }

    pub fn next_check(&self) -> Option<usize> {
        self.checks.iter().position(|row| row.status == Status::NotRun)
    }

    pub fn count(&self, status: Status) -> usize {
        self.checks.iter().filter(|row| row.status == status).count()
    }
}

/// Such as "9 passed, 2 skipped".
fn tally(rows: &[Row]) -> String {
    let counts = Status::ALL.map(|status| (status, rows.iter().filter(|row| row.status == status).count()));
    let parts =
        counts.iter().filter(|(_, count)| *count > 0).map(|(status, count)| format!("{count} {}", status.word()));
    parts.collect::<Vec<_>>().join(", ")
}

/// Text that stays text, and on one line, in a table.
fn cell(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '|' | '*' | '`' | '<' | '[' | '&' | '~' => format!("\\{letter}"),
        '\n' => "<br>".into(),
        letter if letter.is_control() => " ".into(),
        letter => letter.into(),
    };
    text.chars().map(escape).collect()
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

impl Report {
    pub fn new(
        drivers: &[Driver],
        devices: &[Listed],
        sections: &[Section],
        quick: bool,
        limit: Duration,
    ) -> Result<Self> {
        let sysroot = Sysroot::new(Path::new("/"));
        let machine = Machine::read(&sysroot);
        let censor = Censor::new(&machine);
        let broken =
            drivers.iter().filter_map(|driver| Some(format!("{}: {}", driver.entry.name().display(), driver.error()?)));
        let notes = drivers.iter().flat_map(|driver| &driver.outcome.notes);
        let left_out = notes.filter(|note| note.state != NoteState::Present && note.back_end != "remote");
        let left_out = left_out.map(|note| format!("{}, {}: {}", note.back_end, note.subject, note.text));
        Ok(Self {
            weft: env!("CARGO_PKG_VERSION"),
            quick,
            system: censor.apply(&format!("{}, kernel {}, {}", machine.system, machine.kernel, std::env::consts::ARCH)),
            board: machine.board,
            devices: devices
                .iter()
                .map(|device| Device::new(device, sections, &censor, limit))
                .collect::<Result<_>>()?,
            absent: broken.chain(left_out).map(|line| censor.apply(&line)).collect(),
            censor,
        })
    }

    /// Gives the verdict to the device's next check.
    pub fn record(&mut self, position: usize, verdict: Verdict) {
        let device = &mut self.devices[position];
        let Some(index) = device.next_check() else { return };
        let (status, detail) = match verdict {
            Verdict::Passed(figure) => (Status::Passed, figure),
            Verdict::Failed(reason) => (Status::Failed, reason),
            Verdict::Skipped(reason) => (Status::Skipped, reason),
        };
        device.checks[index].status = status;
        device.checks[index].detail = self.censor.apply(&detail);
    }

    pub fn add_output(&mut self, position: usize, output: &str) {
        let lines = &mut self.devices[position].output;
        for line in self.censor.apply(output).lines() {
            if !lines.iter().any(|known| known == line) {
                lines.push(line.into());
            }
        }
    }

    pub fn write_markdown(&self, out: &mut impl Write) -> Result<()> {
        writeln!(out, "# weft selftest{}\n", if self.quick { " --quick" } else { "" })?;
        writeln!(out, "- Weft {}\n- {}", self.weft, cell(&self.system))?;
        self.board.iter().try_for_each(|board| writeln!(out, "- {}", cell(board)))?;
        self.absent.iter().try_for_each(|line| writeln!(out, "- Absent: {}", cell(line)))?;
        for device in &self.devices {
            writeln!(out, "\n## {} {} ({})\n", device.number, cell(&device.name), cell(&device.platform))?;
            writeln!(out, "{}\n\n| Section | Check | Result | |\n|---|---|---|---|", tally(&device.checks))?;
            for row in &device.checks {
                writeln!(
                    out,
                    "| {} | {} | {} | {} |",
                    row.section.title(),
                    row.name,
                    row.status.word(),
                    cell(&row.detail)
                )?;
            }
            writeln!(out, "\n| Property | Value |\n|---|---|")?;
            device
                .properties
                .iter()
                .try_for_each(|(name, value)| writeln!(out, "| {name} | {} |", cell(&plain(value))))?;
            if !device.output.is_empty() {
                writeln!(out, "\nThe driver printed:\n")?;
                device.output.iter().try_for_each(|line| writeln!(out, "    {line}"))?;
            }
        }
        Ok(())
    }

    pub fn write_summary(&self, out: &mut impl Write) -> Result<()> {
        for device in &self.devices {
            writeln!(out, "{HEADING}{}{HEADING:#}  {} ({})", device.number, device.name, device.platform)?;
            let sections = device.checks.chunk_by(|a, b| a.section == b.section);
            let rows = sections.map(|rows| vec![format!("  {}", rows[0].section.title()), tally(rows)]);
            terminal::write_table(out, rows.collect(), |_| false)?;
            for row in device.checks.iter().filter(|row| row.status == Status::Failed) {
                writeln!(out, "{BAD}failed{BAD:#} {}, {}: {}", row.section.title(), row.name, row.detail)?;
            }
            let skipped = device.checks.iter().filter(|row| row.status == Status::Skipped);
            let mut reasons: Vec<_> = skipped.map(|row| &row.detail).collect();
            reasons.sort();
            for same in reasons.chunk_by(|a, b| a == b) {
                writeln!(out, "{WARNING}skipped{WARNING:#} {}: {}", same.len(), same[0])?;
            }
            let style = if device.count(Status::Failed) > 0 { BAD } else { GOOD };
            writeln!(out, "{style}{}{style:#}\n", tally(&device.checks))?;
        }
        Ok(())
    }
}
