//! What checked kernels and the driver agree on. docs/checker.md describes the checks.

mod context;
mod sites;

use serde::{Deserialize, Serialize};

pub use self::context::{Callback, Extent, Header, LANES, Layout, NULL_OBJECT, Rows, UNKNOWN_OBJECT, VALUES};
pub use self::sites::{
    AWAITS_COPIES, Access, Class, GLOBAL_FENCE, Instrumentation, LOCAL_FENCE, Purpose, Site, Usage, Variable,
};

/// One family of checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Accesses outside their object, misaligned ones, and those that a buffer's flags forbid.
    Bounds,
    Races,
    /// Barriers and collectives that only some work-items reach.
    Barriers,
    Uninitialized,
    Division,
    /// The application's own calls. No kernel has code for it.
    Host,
}

impl Check {
    pub const ALL: [Self; 6] =
        [Self::Bounds, Self::Races, Self::Barriers, Self::Uninitialized, Self::Division, Self::Host];

    /// Its name in `WEFT_CHECK`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bounds => "bounds",
            Self::Races => "races",
            Self::Barriers => "barriers",
            Self::Uninitialized => "uninitialized",
            Self::Division => "division",
            Self::Host => "host",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|check| check.name() == name)
    }
}

/// A set of checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checks(u8);

impl Checks {
    pub const fn has(self, check: Check) -> bool {
        self.0 & 1 << check as u8 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Those that are compiled into kernels.
    pub const fn in_kernels(self) -> Self {
        Self(self.0 & !(1 << Check::Host as u8))
    }
}

impl FromIterator<Check> for Checks {
    fn from_iter<I: IntoIterator<Item = Check>>(checks: I) -> Self {
        Self(checks.into_iter().fold(0, |bits, check| bits | 1 << check as u8))
    }
}

/// A place in the source, and the function that it lies in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    pub function: String,
    /// As the compiler's messages name it.
    pub file: String,
    pub line: u32,
    /// 0 where it is not known.
    pub column: u32,
}

/// What a work-item does at a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    Read,
    Write,
    AtomicRead,
    /// An atomic store, or a read-modify-write operation.
    AtomicWrite,
    Fence,
    Barrier,
    /// A work-group function, or an asynchronous copy or the wait for one.
    GroupCollective,
    SubGroupBarrier,
    SubGroupCollective,
    Division,
}

/// What sort of memory an object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Storage {
    Global,
    Constant,
    Local,
    Private,
    Image,
}
