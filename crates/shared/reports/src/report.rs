//! One report. Its fields are those of `weft check --json`, so they stay the same between releases.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub kind: Kind,
    pub severity: Severity,
    pub message: String,
    pub kernel: Option<String>,
    /// What was done, and where. A race has the earlier access second.
    pub sides: Vec<Side>,
    pub object: Option<Object>,
    /// Bytes from the object's start.
    pub offset: Option<i64>,
    pub notes: Vec<String>,
    /// How often it happened. All else is of the first time.
    pub count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    Misaligned,
    ForbiddenAccess,
    Uninitialized,
    Race,
    SameValueRace,
    Divergence,
    DivisionByZero,
    FailedCall,
    MappedMemory,
    Leak,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    /// It may be meant, and does not change the exit status.
    Note,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Side {
    /// Who did what, as a clause.
    pub label: String,
    /// The bytes that were accessed.
    pub size: Option<u64>,
    pub work_item: Option<WorkItem>,
    /// The place, and then each call that led there.
    pub frames: Vec<Frame>,
}

/// Each id has the launch's dimensions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkItem {
    pub global: Vec<u64>,
    pub local: Vec<u64>,
    pub group: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    /// For host code without lines, its library and the offset there.
    pub file: String,
    /// 0 where it is not known, as is the column.
    pub line: u32,
    pub column: u32,
    pub quote: Option<Quote>,
}

/// A line of source, made fit for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Quote {
    pub text: String,
    /// The characters before the mark, and under it.
    pub start: usize,
    pub width: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    /// Empty where the program does not say.
    pub name: String,
    pub argument: Option<u32>,
    /// "global", "constant", "local", "private" or "image".
    pub memory: String,
    pub size: u64,
}

impl Report {
    /// An error that has happened no time yet.
    pub fn new(kind: Kind, message: String, sides: Vec<Side>) -> Self {
        let severity = Severity::Error;
        Self { kind, severity, message, kernel: None, sides, object: None, offset: None, notes: Vec::new(), count: 0 }
    }
}

impl Kind {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds => "out-of-bounds",
            Self::Misaligned => "misaligned",
            Self::ForbiddenAccess => "forbidden-access",
            Self::Uninitialized => "uninitialized",
            Self::Race => "race",
            Self::SameValueRace => "same-value-race",
            Self::Divergence => "divergence",
            Self::DivisionByZero => "division-by-zero",
            Self::FailedCall => "failed-call",
            Self::MappedMemory => "mapped-memory",
            Self::Leak => "leak",
        }
    }
}
