//! Tries drivers in a child process, so that one that crashes or hangs harms nothing else.
//!
//! A [`Probe`] starts this same program as `PROGRAM probe REQUEST`, which must pass the request to [`serve`].

mod child;
mod opencl;
mod parent;
pub mod peak;
pub mod selftest;

use std::{ffi::OsString, fmt, path::PathBuf};

pub use child::serve;
pub use opencl::{Properties, version_text};
pub use parent::{Probe, in_parallel, parse_time_limit};
use serde::{Deserialize, Serialize};
use weft_abi::note::Note;
use weft_vendors::OpenError;

#[derive(Clone, Serialize, Deserialize)]
pub enum Target {
    /// Drivers' libraries, opened as a loader would open them.
    Drivers(Vec<OsString>),
    /// A libOpenCL, which finds drivers by itself.
    Loader(OsString),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    /// Open the libraries, and call nothing.
    Load,
    List,
    ListEverything,
    /// List, then build and run a small kernel on each device.
    Exercise,
    Measure(peak::Plan),
    Selftest(selftest::Plan),
}

#[derive(Clone, Serialize, Deserialize)]
struct Request {
    /// Libraries that are in the process before any driver.
    preload: Vec<OsString>,
    target: Target,
    task: Task,
}

/// What the child sends, a line each, so that a crash loses nothing that came before it.
#[derive(Serialize, Deserialize)]
pub enum Event {
    Stage(Stage),
    Refused(OpenError),
    /// The shared libraries in the process.
    Mapped(Vec<String>),
    Platform(Properties),
    /// A device of the last platform.
    Device(Properties),
    /// The result on the device at this index in the order of listing.
    Kernel(usize, Result<(), Failure>),
    Note(Note),
    Measurement(peak::Measurement),
    Verdict(selftest::Verdict),
    Done,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    #[default]
    Loading,
    Listing,
    Opening,
    Building,
    Running,
    Transferring,
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Loading => "being loaded",
            Self::Listing => "listing its devices",
            Self::Opening => "creating a context",
            Self::Building => "building a kernel",
            Self::Running => "running a kernel",
            Self::Transferring => "moving data",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub stage: Stage,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    #[default]
    Finished,
    /// By a signal, or by an exit of the driver's own.
    Died(String),
    TimedOut(std::time::Duration),
}

pub struct Platform {
    pub properties: Properties,
    pub devices: Vec<Device>,
}

pub struct Device {
    pub properties: Properties,
    /// None where no kernel was tried, or the child did not get so far.
    pub kernel: Option<Result<(), Failure>>,
}

impl Device {
    pub fn works(&self) -> bool {
        matches!(self.kernel, Some(Ok(())))
    }
}

/// All that one child found.
#[derive(Default)]
pub struct Outcome {
    pub exit: Exit,
    pub stage: Stage,
    pub refusal: Option<OpenError>,
    pub mapped: Vec<PathBuf>,
    pub platforms: Vec<Platform>,
    pub notes: Vec<Note>,
    /// The end of what the drivers printed.
    pub output: String,
}

impl Outcome {
    fn record(&mut self, event: Event) {
        match event {
            Event::Stage(stage) => self.stage = stage,
            Event::Refused(error) => self.refusal = Some(error),
            Event::Mapped(paths) => self.mapped = paths.into_iter().map(PathBuf::from).collect(),
            Event::Platform(properties) => self.platforms.push(Platform { properties, devices: Vec::new() }),
            Event::Device(properties) => {
                if let Some(platform) = self.platforms.last_mut() {
                    platform.devices.push(Device { properties, kernel: None });
                }
            }
            Event::Kernel(index, result) => {
                if let Some(device) = self.platforms.iter_mut().flat_map(|platform| &mut platform.devices).nth(index) {
                    device.kernel = Some(result);
                }
            }
            Event::Note(note) => self.notes.push(note),
            Event::Measurement(_) | Event::Verdict(_) | Event::Done => {}
        }
    }

    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.platforms.iter().flat_map(|platform| &platform.devices)
    }

    /// Why the driver gave no full answer, as a clause.
    pub fn error(&self) -> Option<String> {
        match &self.exit {
            Exit::Finished => self.refusal.as_ref().map(OpenError::to_string),
            Exit::Died(how) => Some(format!("it {how} while {}", self.stage)),
            Exit::TimedOut(limit) => Some(format!("it was still {} after {} s", self.stage, limit.as_secs_f32())),
        }
    }
}
