//! `weft info`: the platforms and devices of every driver.

use std::{io::Write, process::ExitCode, time::Duration};

use anyhow::Result;
use indicatif::BinaryBytes;
use serde_json::{Value, json};
use weft_probe::{Properties, Task, version_text};

use crate::{
    survey::{self, Driver},
    terminal::{self, BAD, FAINT, HEADING},
};

/// List the OpenCL platforms and devices of every driver
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  weft info
  weft info --all | less
  weft info --all --json | jq '.platforms[].devices[].properties.CL_DEVICE_EXTENSIONS'

Each driver is asked in a process of its own, so a broken one hides no other.
The exit status is 1 if there is no device.")]
pub struct Arguments {
    /// Show every property
    #[arg(long, short)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Give up on a driver after this long
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = weft_probe::parse_time_limit)]
    timeout: Duration,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let drivers = survey::drivers(if arguments.all { Task::ListEverything } else { Task::List }, arguments.timeout)?;
    let any_device = !survey::devices(&drivers).is_empty();
    let out = &mut anstream::stdout();
    if arguments.json {
        terminal::print_json(&to_json(&drivers))?;
    } else {
        if arguments.all { write_properties(out, &drivers) } else { write_summary(out, &drivers) }?;
        write_remarks(out, &drivers, any_device)?;
    }
    Ok(if any_device { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn to_json(drivers: &[Driver]) -> Value {
    let path = |path: Option<&std::path::Path>| path.map(|path| path.display().to_string());
    let platforms = survey::platforms(drivers).enumerate().map(|(number, (driver, platform))| {
        let devices = platform.devices.iter().enumerate().map(|(index, device)| {
            let properties = &device.properties;
            json!({
                "number": format!("{number}.{index}"),
                "name": properties.name(),
                "type": properties.device_type(),
                "properties": properties,
            })
        });
        json!({
            "name": platform.properties.name(),
            "library": path(driver.library()),
            "file": path(driver.entry.file.as_deref()),
            "registered": driver.registered,
            "properties": platform.properties,
            "devices": devices.collect::<Value>(),
        })
    });
    let broken = drivers.iter().filter_map(|driver| {
        let library = path(driver.library());
        let file = path(driver.entry.file.as_deref());
        Some(json!({ "library": library, "file": file, "reason": driver.error()? }))
    });
    json!({
        "platforms": platforms.collect::<Value>(),
        "broken": broken.collect::<Value>(),
        "notes": drivers.iter().flat_map(|driver| &driver.outcome.notes).collect::<Vec<_>>(),
    })
}

fn write_summary(out: &mut impl Write, drivers: &[Driver]) -> Result<()> {
    let mut rows =
        vec![["#", "Platform", "Device", "Type", "OpenCL", "Units", "Memory", "Driver"].map(String::from).into()];
    for (number, (_, platform)) in survey::platforms(drivers).enumerate() {
        let name = platform.properties.name();
        if platform.devices.is_empty() {
            rows.push(vec![number.to_string(), name.into(), "(no device)".into()]);
        }
        for (index, device) in platform.devices.iter().enumerate() {
            let device = &device.properties;
            rows.push(vec![
                format!("{number}.{index}"),
                name.into(),
                device.name().into(),
                device.device_type().into(),
                format!("{}.{}", device.version().0, device.version().1),
                device.number("CL_DEVICE_MAX_COMPUTE_UNITS").to_string(),
                BinaryBytes(device.number("CL_DEVICE_GLOBAL_MEM_SIZE")).to_string(),
                device.text("CL_DRIVER_VERSION").into(),
            ]);
        }
    }
    if rows.len() > 1 { terminal::write_table(out, rows, |row| row == 0) } else { Ok(()) }
}

fn write_properties(out: &mut impl Write, drivers: &[Driver]) -> Result<()> {
    for (number, (driver, platform)) in survey::platforms(drivers).enumerate() {
        let title = format!("Platform {number}: {} ({})", platform.properties.name(), driver.entry.name().display());
        write_section(out, &title, &platform.properties)?;
        for (index, device) in platform.devices.iter().enumerate() {
            write_section(out, &format!("Device {number}.{index}: {}", device.properties.name()), &device.properties)?;
        }
    }
    Ok(())
}

fn write_section(out: &mut impl Write, title: &str, properties: &Properties) -> Result<()> {
    const NAME_WIDTH: usize = 50;
    writeln!(out, "{HEADING}{title}{HEADING:#}")?;
    for (name, value) in &properties.0 {
        let value = lines(name, value).join(&format!("\n{:1$}", "", NAME_WIDTH + 3));
        writeln!(out, "{}", format!("  {name:NAME_WIDTH$} {value}").trim_end())?;
    }
    Ok(writeln!(out)?)
}

/// A value for people: long lists go an item a line, and a size or version is also given in its usual form.
fn lines(name: &str, value: &Value) -> Vec<String> {
    let is_bytes = ["MEM_SIZE", "ALLOC_SIZE", "CACHE_SIZE", "CONSTANT_BUFFER_SIZE", "PRINTF_BUFFER_SIZE"];
    match value {
        Value::String(text) if name.ends_with("_EXTENSIONS") => text.split_whitespace().map(String::from).collect(),
        Value::String(text) => vec![text.clone()],
        Value::Array(items) if items.iter().all(Value::is_number) => {
            vec![items.iter().map(Value::to_string).collect::<Vec<_>>().join(" ")]
        }
        Value::Array(items) => items.iter().flat_map(|item| lines(name, item)).collect(),
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| value.as_str().map_or(format!("{key}={value}"), String::from);
            vec![fields.iter().map(field).collect::<Vec<_>>().join(" ")]
        }
        _ => vec![match value.as_u64() {
            Some(packed) if name.contains("NUMERIC_VERSION") => format!("{packed:#x} ({})", version_text(packed)),
            Some(id) if name.ends_with("VENDOR_ID") => format!("{id:#x}"),
            Some(size) if is_bytes.iter().any(|end| name.ends_with(end)) => format!("{size} ({})", BinaryBytes(size)),
            _ => value.to_string(),
        }],
    }
}

fn write_remarks(out: &mut impl Write, drivers: &[Driver], any_device: bool) -> Result<()> {
    for driver in drivers {
        for note in &driver.outcome.notes {
            writeln!(out, "{FAINT}{}: {}: {}{FAINT:#}", note.back_end, note.subject, note.text)?;
        }
        if let Some(error) = driver.error() {
            writeln!(out, "{BAD}broken{BAD:#} {}: {error}", driver.entry.name().display())?;
        } else if !driver.registered {
            writeln!(
                out,
                "{FAINT}Weft is not registered: programs see it under `weft run`, or after `weft install`.{FAINT:#}"
            )?;
        }
    }
    if !any_device {
        writeln!(out, "There is no OpenCL device. `weft doctor` can say why.")?;
    } else if drivers.iter().any(|driver| driver.error().is_some()) {
        writeln!(out, "`weft doctor` can say how to mend that.")?;
    }
    Ok(())
}
