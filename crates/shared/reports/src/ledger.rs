//! Keeps each place's first report, and counts the rest.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::{Palette, Report, Severity, counted, text::Text};

/// What a checked process has to say. A place has the same number in every process.
#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    /// The process has met a place for the first time.
    Found { place: u64, report: Box<Report> },
    /// It has met one so many more times.
    Counted { place: u64, count: u64 },
    /// It has launched a kernel of this name with checks, for the first time.
    Checked { kernel: String },
}

#[derive(Default)]
pub struct Ledger {
    /// In the order in which they were found.
    pub findings: Vec<Report>,
    /// Those that ran with checks.
    pub kernels: BTreeSet<String>,
    indices: HashMap<u64, usize>,
}

impl Ledger {
    /// Gives the text of a report that is new.
    pub fn add(&mut self, entry: Entry, palette: Palette) -> Option<String> {
        match entry {
            Entry::Found { place, report } => {
                if !self.indices.contains_key(&place) {
                    let text = Text(&report, palette).to_string();
                    self.indices.insert(place, self.findings.len());
                    self.findings.push(*report);
                    return Some(text);
                }
                self.add(Entry::Counted { place, count: report.count }, palette);
            }
            Entry::Counted { place, count } => {
                let report = &mut self.findings[*self.indices.get(&place)?];
                report.count = report.count.saturating_add(count);
            }
            Entry::Checked { kernel } => _ = self.kernels.insert(kernel),
        }
        None
    }

    pub fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|report| report.severity == severity).count() as u64
    }

    /// A line for each place, with its count, and a line in all.
    pub fn summary(&self, palette: Palette) -> String {
        let times: Vec<_> = self.findings.iter().map(|report| counted(report.count, "time")).collect();
        let times_width = times.iter().map(String::len).max().unwrap_or_default();
        let kind_width = self.findings.iter().map(|report| report.kind.name().len()).max().unwrap_or_default();
        let mut text = String::new();
        for (report, times) in self.findings.iter().zip(times) {
            let (colour, _) = palette.of(report.severity);
            let frame = report.sides.first().and_then(|side| side.frames.first());
            let title = || report.message.lines().next().unwrap_or_default().into();
            let place = frame.filter(|frame| frame.line > 0).map_or_else(title, ToString::to_string);
            text +=
                &format!("  {times:>times_width$}  {colour}{:kind_width$}{colour:#}  {place}\n", report.kind.name());
        }
        let found = match [Severity::Error, Severity::Note].map(|severity| self.count(severity)) {
            [0, 0] => "no findings".into(),
            [errors, 0] => counted(errors, "error"),
            [errors, notes] => format!("{} and {}", counted(errors, "error"), counted(notes, "note")),
        };
        let heading = palette.heading;
        format!(
            "{heading}weft check: {found}, with {} checked{heading:#}\n{text}",
            counted(self.kernels.len() as u64, "kernel")
        )
    }
}
