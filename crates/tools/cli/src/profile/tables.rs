//! The profile as tables: each device's kernels and transfers, and then the host's calls.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    io::Write,
    time::Duration,
};

use anyhow::Result;
use weft_abi::Effort;

use super::session::{Command, Kind, Name, Session};
use crate::terminal::{self, HEADING};

/// The commands of one name on one device, or the calls of one function.
#[derive(Default)]
struct Total {
    count: u64,
    /// Those whose time is known.
    timed: u64,
    nanoseconds: u64,
    bytes: u64,
    /// Of a kernel's programs, as indexes of [`Session::builds`].
    builds: BTreeSet<usize>,
}

impl Total {
    fn add(&mut self, nanoseconds: Option<u64>) {
        self.count += 1;
        self.timed += u64::from(nanoseconds.is_some());
        self.nanoseconds = self.nanoseconds.saturating_add(nanoseconds.unwrap_or(0));
    }

    /// The name, the count, the time, its share of `whole`, and the mean.
    fn cells(&self, name: &str, whole: u64) -> Vec<String> {
        let mean = self.nanoseconds.checked_div(self.timed).map_or_else(String::new, time);
        vec![name.into(), self.count.to_string(), time(self.nanoseconds), percent(self.nanoseconds, whole), mean]
    }
}

type Totals<'a> = BTreeMap<&'a str, Total>;

fn longest_first(totals: Totals<'_>) -> impl Iterator<Item = (&str, Total)> {
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|(_, total)| Reverse(total.nanoseconds));
    totals.into_iter()
}

pub fn write(out: &mut impl Write, session: &Session) -> Result<()> {
    let run_time = session.time.end - session.time.start;
    writeln!(out, "\n{HEADING}weft profile:{HEADING:#} the program ran for {}", time(run_time))?;
    let mut devices = BTreeMap::<&Name, Vec<&Command>>::new();
    for command in &session.commands {
        devices.entry(&session.queues[command.queue].device).or_default().push(command);
    }
    for (device, commands) in devices {
        write_device(out, session, device, &commands)?;
    }

    let mut calls = Totals::new();
    for call in session.builds.iter().chain(&session.waits) {
        calls.entry(&call.name).or_default().add(Some(call.span.nanoseconds()));
    }
    writeln!(out, "\n{HEADING}The host's builds and waits{HEADING:#}")?;
    let rows = longest_first(calls).map(|(function, total)| total.cells(function, run_time));
    write_table(out, &["Function", "Calls", "Total", "Share", "Mean"], rows.collect())
}

fn write_device(out: &mut impl Write, session: &Session, device: &str, commands: &[&Command]) -> Result<()> {
    let mut kernels = Totals::new();
    let mut transfers = Totals::new();
    let mut all = Total::default();
    for command in commands {
        let totals = if matches!(command.kind, Kind::Launch { .. }) { &mut kernels } else { &mut transfers };
        let total = totals.entry(command.name()).or_default();
        total.add(command.nanoseconds());
        all.add(command.nanoseconds());
        match command.kind {
            Kind::Launch { build, .. } => total.builds.extend(build),
            Kind::Transfer { bytes } => total.bytes += command.times.map_or(0, |_| bytes),
        }
    }
    writeln!(out, "\n{HEADING}{device}{HEADING:#} ran commands for {}", time(all.nanoseconds))?;

    let is_weft = session.queues[commands[0].queue].is_weft;
    let mut generations = HashMap::<&str, u64>::new();
    for call in &session.generations {
        *generations.entry(&call.name).or_default() += call.span.nanoseconds();
    }
    let rows = longest_first(kernels).map(|(kernel, total)| {
        let mut cells = total.cells(kernel, all.nanoseconds);
        cells.push(time(total.builds.iter().map(|&build| session.builds[build].span.nanoseconds()).sum()));
        if is_weft {
            let versions = versions(session, kernel);
            // Of a kernel on another machine, neither is known.
            let ready_made = if versions.is_empty() { "" } else { "cached" };
            cells.push(generations.get(kernel).map_or(ready_made.into(), |&nanoseconds| time(nanoseconds)));
            cells.push(versions);
        }
        cells
    });
    let mut headings = vec!["Kernel", "Launches", "Total", "Share", "Mean", "Build"];
    headings.extend(["Codegen", "Version"].into_iter().filter(|_| is_weft));
    write_table(out, &headings, rows.collect())?;

    let rows = longest_first(transfers).map(|(name, total)| {
        let mut cells = total.cells(name, all.nanoseconds);
        if total.bytes > 0 {
            cells.push(size(total.bytes));
            cells.extend((total.nanoseconds > 0).then(|| rate(total.bytes, total.nanoseconds)));
        }
        cells
    });
    write_table(out, &["Transfer", "Count", "Total", "Share", "Mean", "Size", "Rate"], rows.collect())?;
    if all.timed < all.count {
        writeln!(
            out,
            "\n  {} of the commands failed or were not seen to end, and have no time.",
            all.count - all.timed
        )?;
    }
    Ok(())
}

/// As in "tuned 994, quick 6".
fn versions(session: &Session, kernel: &str) -> String {
    let launches = |effort| Some(format!("{effort} {}", session.tiers.get(&(kernel.into(), effort))?));
    let tiers: Vec<_> = [Effort::Tuned, Effort::Quick].into_iter().filter_map(launches).collect();
    tiers.join(", ")
}

/// Figures are set to the right. A table without rows is left out.
fn write_table(out: &mut impl Write, headings: &[&str], mut rows: Vec<Vec<String>>) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    rows.insert(0, headings.iter().map(|&heading| heading.into()).collect());
    for row in &mut rows {
        row[0].insert_str(0, "  ");
        for (cell, _) in row.iter_mut().zip(headings).skip(1).filter(|(_, heading)| **heading != "Version") {
            *cell = format!("{cell:>8}");
        }
    }
    writeln!(out)?;
    terminal::write_table(out, rows, |row| row == 0)
}

/// How many digits after the point leave about three in all.
fn decimals(value: f64) -> usize {
    usize::from(value < 99.95) + usize::from(value < 9.995)
}

fn time(nanoseconds: u64) -> String {
    let unit = 1000u64.pow((nanoseconds.max(1).ilog10() / 3).min(3));
    let decimals = if unit == 1 { 0 } else { decimals(nanoseconds as f64 / unit as f64) };
    let text = format!("{:.decimals$?}", Duration::from_nanos(nanoseconds));
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    format!("{number} {unit}")
}

fn size(bytes: u64) -> String {
    let power = (bytes.ilog10() / 3).min(4);
    let value = bytes as f64 / 1000f64.powi(power as i32);
    let decimals = if power == 0 { 0 } else { decimals(value) };
    format!("{value:.decimals$} {}", ["B", "kB", "MB", "GB", "TB"][power as usize])
}

fn rate(bytes: u64, nanoseconds: u64) -> String {
    let value = bytes as f64 / nanoseconds as f64;
    format!("{value:.*} GB/s", decimals(value))
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 * 100.0 / whole.max(1) as f64)
}
