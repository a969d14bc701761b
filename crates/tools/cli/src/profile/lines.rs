//! The hottest lines of the kernels that ran on Weft's CPU device, from samples of where the program's threads were.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use addr2line::gimli::{self, EndianSlice, LittleEndian};
use anyhow::Result;
use object::{Object, ObjectSection};
use weft_os::sampling::{Sampler, Samples};

use super::{
    session::{Code, Session},
    tables::percent,
};
use crate::terminal::{FAINT, HEADING, WARNING};

/// It divides no round number of milliseconds, so that it keeps in step with no program.
const PERIOD: Duration = Duration::from_micros(251);
const DRAIN_INTERVAL: Duration = Duration::from_millis(100);
const MOST_KERNELS: usize = 5;
const MOST_LINES: usize = 8;
/// A kernel with a smaller share of all samples, or a line of its kernel's, is left out.
const LEAST_PERCENT: u64 = 2;
/// Shares of fewer samples would be noise.
const LEAST_SAMPLES: u64 = 20;
const LONGEST_QUOTE: usize = 100;

/// Runs `body`, and samples the programs that it starts.
pub fn sample<T>(body: impl FnOnce() -> T) -> (T, io::Result<Samples>) {
    let mut sampler = match Sampler::start(PERIOD) {
        Ok(sampler) => sampler,
        Err(error) => return (body(), Err(error)),
    };
    let mut samples = Samples::new();
    let (running, ended) = mpsc::channel::<()>();
    let result = thread::scope(|scope| {
        let sampler = &mut sampler;
        let samples = &mut samples;
        scope.spawn(move || {
            while ended.recv_timeout(DRAIN_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                sampler.drain(samples);
            }
        });
        let _running = running;
        body()
    });
    sampler.drain(&mut samples);
    (result, Ok(samples))
}

/// A file and a line, or `None` for code that stands for no line, such as the loops over work-items.
type Place = Option<(PathBuf, u32)>;

#[derive(Default)]
struct Line {
    samples: u64,
    /// Of the version that had the most samples here, and that number.
    remarks: (u64, BTreeSet<String>),
}

#[derive(Default)]
struct Kernel {
    samples: u64,
    /// The samples in each version, by its description.
    versions: BTreeMap<String, u64>,
    lines: BTreeMap<Place, Line>,
}

impl Kernel {
    fn add(&mut self, code: &Code, samples: impl Iterator<Item = (u64, u64)>) {
        let table = line_table(&code.image);
        let mut counts = BTreeMap::<Place, u64>::new();
        for (offset, count) in samples {
            let location = table.as_ref().and_then(|table| table.find_location(offset).ok()?);
            let place = location.and_then(|location| Some((location.file?.into(), location.line?)));
            *counts.entry(place).or_default() += count;
        }
        for (place, count) in counts {
            self.samples += count;
            *self.versions.entry(format!("{} code of width {}", code.effort, code.width)).or_default() += count;
            let remarks = remarks_on(code, &place);
            let line = self.lines.entry(place).or_default();
            line.samples += count;
            if count > line.remarks.0 {
                line.remarks = (count, remarks);
            }
        }
    }
}

fn remarks_on(code: &Code, place: &Place) -> BTreeSet<String> {
    let Some((path, line)) = place else { return BTreeSet::new() };
    let is_here = |file: &str| Path::new(file).file_name() == path.file_name();
    let remarks = code.remarks.iter().filter(|remark| remark.line == *line && is_here(&remark.file));
    remarks.map(|remark| remark.text.clone()).collect()
}

fn line_table(image: &[u8]) -> Option<addr2line::Context<EndianSlice<'_, LittleEndian>>> {
    let file = object::File::parse(image).ok()?;
    let section = |id: gimli::SectionId| {
        let bytes = file.section_by_name(id.name()).map_or(Ok([].as_slice()), |section| section.data());
        bytes.map(|bytes| EndianSlice::new(bytes, LittleEndian))
    };
    addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()
}

/// The hottest first, down to [`LEAST_PERCENT`] of the whole.
fn hottest<K, V>(all: BTreeMap<K, V>, samples: impl Fn(&V) -> u64) -> Vec<(K, V)> {
    let whole: u64 = all.values().map(&samples).sum();
    let mut hot: Vec<_> = all.into_iter().filter(|(_, value)| samples(value) * 100 >= whole * LEAST_PERCENT).collect();
    hot.sort_by_key(|(_, value)| Reverse(samples(value)));
    hot
}

pub fn write(out: &mut impl Write, session: &Session, samples: io::Result<Samples>) -> Result<()> {
    let samples = match samples {
        _ if session.codes.is_empty() => return Ok(()),
        Ok(samples) => BTreeMap::from_iter(samples),
        Err(error) => {
            writeln!(out, "\nThe hottest lines are unknown, since the system allows no sampling: {error}.")?;
            return Ok(writeln!(
                out,
                "`sysctl kernel.perf_event_paranoid=2` allows it; a container needs CAP_PERFMON."
            )?);
        }
    };
    let mut kernels = BTreeMap::<&str, Kernel>::new();
    for code in &session.codes {
        let inside =
            samples.range((code.process, code.address)..(code.process, code.address + code.image.len() as u64));
        let offsets = inside.map(|(&(_, address), &count)| (address - code.address, count));
        kernels.entry(&code.kernel).or_default().add(code, offsets);
    }
    kernels.retain(|_, kernel| kernel.samples >= LEAST_SAMPLES);
    for (name, kernel) in hottest(kernels, |kernel| kernel.samples).into_iter().take(MOST_KERNELS) {
        write_kernel(out, name, kernel)?;
    }
    Ok(())
}

fn write_kernel(out: &mut impl Write, name: &str, Kernel { samples, versions, lines }: Kernel) -> Result<()> {
    let versions = hottest(versions, |&count| count).into_iter();
    let versions: Vec<_> =
        versions.map(|(version, count)| format!("{} in {version}", percent(count, samples))).collect();
    writeln!(out, "\n{HEADING}The hottest lines of {name}{HEADING:#}: {samples} samples, {}\n", versions.join(", "))?;
    let mut lines = hottest(lines, |line| line.samples);
    lines.truncate(MOST_LINES);
    let width = lines.iter().map(|(place, _)| label(place).chars().count()).max().unwrap_or(0);
    for (place, line) in lines {
        let row = format!(
            "  {:>6}  {FAINT}{:width$}{FAINT:#}  {}",
            percent(line.samples, samples),
            label(&place),
            quote(&place)
        );
        writeln!(out, "{}", row.trim_end())?;
        for remark in line.remarks.1 {
            writeln!(out, "  {:6}  {:width$}  {WARNING}{remark}{WARNING:#}", "", "")?;
        }
    }
    Ok(())
}

fn label(place: &Place) -> String {
    place
        .as_ref()
        .map_or_else(String::new, |(path, line)| format!("{}:{line}", path.file_name().unwrap_or_default().display()))
}

/// Empty if the file is not at hand.
fn quote(place: &Place) -> String {
    let Some((path, line)) = place else {
        return "(no line: the loops over work-items, and code that lines share)".into();
    };
    let path =
        path.with_file_name(weft_program::copies::file_name(&path.file_name().unwrap_or_default().to_string_lossy()));
    let bytes = if path.is_file() { fs::read(path).unwrap_or_default() } else { Vec::new() };
    let text = String::from_utf8_lossy(&bytes);
    let text = text.lines().nth(*line as usize - 1).unwrap_or_default().trim();
    text.chars().take(LONGEST_QUOTE).map(|character| if character.is_control() { ' ' } else { character }).collect()
}
