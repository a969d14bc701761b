//! What the compiler tells the driver of the checks that it has put into a kernel.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Frame, Layout, Operation, Storage};

/// It depends on the checks and on [`crate::Variant::separate_buffers`], and on nothing else of a variant. So all the
/// versions that one launch runs agree on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instrumentation {
    /// Barriers and collectives are in the order of the kernel's text, and accesses in the opposite order.
    pub sites: Vec<Site>,
    pub arguments: Vec<Usage>,
    pub variables: Vec<Variable>,
    /// What is done through pointers whose objects are looked up when the kernel runs.
    pub looked_up: Usage,
    pub layout: Layout,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub storage: Storage,
    pub size: u64,
    pub usage: Usage,
}

/// How the accesses that may race use an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// A power of two that divides all their offsets and sizes. `None` if there is no such access.
    pub granule: Option<u32>,
    pub is_written: bool,
    /// Some are reads or atomic operations, which several work-items may do at once.
    pub is_shared: bool,
}

impl Usage {
    pub fn union(self, other: Self) -> Self {
        Self {
            granule: self.granule.into_iter().chain(other.granule).min(),
            is_written: self.is_written || other.is_written,
            is_shared: self.is_shared || other.is_shared,
        }
    }
}

/// A call of the driver.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub purpose: Purpose,
    pub operation: Operation,
    pub frames: Vec<Frame>,
}

/// Why a site calls. Each one's documentation lists the values that follow the work-item's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// `offset, object, size` of an access that is outside its object, misaligned or forbidden.
    BadAccess {
        alignment: u32,
    },
    /// `offset, object, size` of a read. It may also be a bad one.
    Uninitialized {
        alignment: u32,
    },
    /// `index`
    OutsideArray {
        length: u64,
    },
    /// `x, y, z or layer, object`
    OutsideImage,
    DivisionByZero,
    /// `address`, whose [`super::Extent`] is the answer.
    Lookup,
    /// `offset, object, detail` of an access that may race. It may also be a bad one.
    Access(Access),
    /// `flags`, before a barrier or a collective.
    Arrival,
    /// `hash of its arguments`, before an asynchronous copy. The accesses up to the next of these are the copy's own.
    CopyStart,
    CopyEnd,
    /// `offset, object`, before an atomic write. A fence has no values.
    Release {
        is_ordered: bool,
    },
    /// The same after an atomic read. Only an ordered one acquires by itself, and a relaxed one at the next fence.
    Acquire {
        is_ordered: bool,
    },
}

impl Purpose {
    /// Whether only a faulty kernel calls.
    pub fn is_fault(&self) -> bool {
        use Purpose::*;
        matches!(self, BadAccess { .. } | Uninitialized { .. } | OutsideArray { .. } | OutsideImage | DivisionByZero)
    }

    /// Whether the driver follows the group that calls. The id is then the local linear one, and otherwise the global
    /// linear one, with the global offset.
    pub fn follows_group(&self) -> bool {
        !self.is_fault() && *self != Self::Lookup
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub alignment: u32,
    /// `None` if the detail is the size.
    pub size: Option<u64>,
    /// The bytes that count, where a vector's components are picked. It is empty if all do.
    pub parts: Vec<Range<u32>>,
    pub class: Class,
    /// The detail is a hash of the value that is written.
    pub has_value: bool,
}

/// What decides whether two accesses to one place need an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Class {
    Read,
    Write,
    /// Also a volatile read, which is how OpenCL C 1.x spells one.
    AtomicRead,
    AtomicWrite,
}

impl Class {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::AtomicRead, Self::AtomicWrite];

    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::AtomicWrite)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    pub fn conflicts_with(self, other: Self) -> bool {
        (self.writes() || other.writes()) && !(self.is_atomic() && other.is_atomic())
    }
}

/// The bits of `cl_mem_fence_flags`.
pub const LOCAL_FENCE: u64 = 1;
pub const GLOBAL_FENCE: u64 = 2;
/// The flag of an arrival at `wait_group_events`.
pub const AWAITS_COPIES: u64 = 1 << 32;
