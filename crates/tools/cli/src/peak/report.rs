//! The figures as a table with bars, or as JSON.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};
use weft_probe::peak::{Measurement, Section, Test};

use super::Column;
use crate::terminal::{self, BAD, HEADING};

const BAR_CELLS: f64 = 16.0;

fn tests(sections: &[Section]) -> Vec<(Section, Test)> {
    sections.iter().flat_map(|&section| section.tests().into_iter().map(move |test| (section, test))).collect()
}

pub fn to_json(sections: &[Section], columns: &[Column]) -> Value {
    let devices = columns.iter().map(|column| {
        let results = tests(sections).into_iter().zip(&column.measurements).map(|((section, test), measurement)| {
            let value = measurement.value();
            let error = measurement.failure();
            json!({ "section": section, "name": test.name(), "unit": test.unit(), "value": value, "error": error })
        });
        json!({
            "number": column.device.number,
            "platform": column.device.platform.properties.name(),
            "name": column.device.device.properties.name(),
            "results": results.collect::<Value>(),
        })
    });
    json!({ "devices": devices.collect::<Value>() })
}

pub fn write(out: &mut impl Write, sections: &[Section], columns: &[Column]) -> Result<()> {
    for Column { device, .. } in columns {
        let name = device.device.properties.name();
        let platform = device.platform.properties.name();
        writeln!(out, "{HEADING}{}{HEADING:#}  {name} ({platform})", device.number)?;
    }
    let tests = tests(sections);
    let mut rows = Vec::new();
    let mut headings = Vec::new();
    for (index, &(section, test)) in tests.iter().enumerate() {
        if index == 0 || tests[index - 1].0 != section {
            let numbers = columns.iter().map(|column| format!("{:>8}", column.device.number));
            rows.extend([vec![String::new()], [section.title().into()].into_iter().chain(numbers).collect()]);
            headings.push(rows.len() - 1);
        }
        // Bars of one section and unit share a scale.
        let peers = (0..tests.len()).filter(|&other| tests[other].0 == section && tests[other].1.unit() == test.unit());
        let values =
            peers.flat_map(|other| columns.iter().filter_map(move |column| column.measurements[other].value()));
        let longest = values.fold(0.0, f64::max);
        let unit = if section == Section::Latency { format!(", {}", test.unit()) } else { String::new() };
        let cells = columns.iter().map(|column| cell(&column.measurements[index], longest));
        rows.push([format!("  {}{unit}", test.name())].into_iter().chain(cells).collect());
    }
    terminal::write_table(out, rows, |row| headings.contains(&row))?;
    for column in columns {
        let failures = tests
            .iter()
            .zip(&column.measurements)
            .filter_map(|((_, test), measurement)| Some((test, measurement.failure()?)));
        let mut failures: Vec<_> = failures.collect();
        failures.dedup_by_key(|(_, reason)| *reason);
        for (test, reason) in failures {
            writeln!(out, "{BAD}failed{BAD:#} {} {}: {reason}", column.device.number, test.name())?;
        }
    }
    Ok(())
}

fn cell(measurement: &Measurement, longest: f64) -> String {
    match *measurement {
        Measurement::Value(value) => {
            let eighths = ((value / longest * BAR_CELLS * 8.0).round() as usize).max(1);
            let rest = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
            let decimals = usize::from(value < 1000.0) + usize::from(value < 10.0);
            format!("{value:8.decimals$} {}{rest}", "█".repeat(eighths / 8))
        }
        Measurement::Unsupported => format!("{:>8}", "absent"),
        Measurement::Failed(_) => format!("{:>8}", "failed"),
    }
}
