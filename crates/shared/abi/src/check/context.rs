//! The memory through which a checked kernel reaches the driver.
//!
//! Each thread has a context: a [`Header`], an [`Extent`] for each argument, two sinks that take the accesses which must
//! not be made, and the shadow of the group's local memory. A shadow has a byte for each of its object's, which is zero
//! until that one is written.

use serde::{Deserialize, Serialize};

use crate::cpu::ALIGNMENT;

/// The most work-items in one call of the driver.
pub const LANES: usize = 64;
/// The most values that each of them passes, its id included.
pub const VALUES: usize = 5;

/// One row for each value, the work-items' ids first. An answer takes the place of those.
pub type Rows = [[u64; LANES]; VALUES];

crate::in_kernel_convention! {
    /// Tells the driver that the lanes in `mask` have reached a site. A row whose bit is in `uniform` has only one value,
    /// in its first lane.
    pub type Callback = unsafe fn(context: *mut Header, site: u32, uniform: u32, mask: u64, rows: *mut Rows);
}

#[repr(C)]
pub struct Header {
    pub callback: Callback,
    /// The driver's own.
    pub state: *mut (),
}

/// An object as kernels see it.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Extent {
    /// Its address. That of a `local` argument is not given.
    pub start: u64,
    /// Where in it an argument points.
    pub offset: u64,
    pub size: u64,
    /// The size, or 0 if kernels must not write it.
    pub writable: u64,
    /// The address of its shadow, or 0 if all of it counts as written. For a `local` argument, an offset in the context.
    pub shadow: u64,
    /// Its number: the arguments come first, then [`super::Instrumentation::variables`], then those of the launch.
    pub object: u64,
    /// 1 if the launch may write it, by this name or another.
    pub may_race: u64,
    /// 1 if kernels must not read it.
    pub is_write_only: u64,
}

/// The object of a null pointer.
pub const NULL_OBJECT: u64 = u32::MAX as u64;
/// The object of a pointer into memory that the driver does not know. It spans all addresses.
pub const UNKNOWN_OBJECT: u64 = NULL_OBJECT - 1;

/// The offsets of a context's parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The sink for reads, which holds zeros.
    pub zeros: u64,
    /// The sink for writes.
    pub waste: u64,
    /// The shadows of the `local` variables. Those of the `local` arguments follow them.
    pub local_shadow: u64,
    pub end: u64,
}

impl Layout {
    /// For a kernel without `local` variables, whose largest access has this size.
    pub fn new(arguments: usize, largest_access: u64) -> Self {
        let zeros = aligned(Self::extent(arguments));
        let waste = zeros + aligned(largest_access.max(1));
        let local_shadow = waste + (waste - zeros);
        Self { zeros, waste, local_shadow, end: local_shadow }
    }

    /// The offset of an argument's [`Extent`].
    pub const fn extent(argument: usize) -> u64 {
        (size_of::<Header>() + argument * size_of::<Extent>()) as u64
    }

    /// Adds the shadow of a `local` object, and returns its offset.
    pub fn add_shadow(&mut self, size: u64) -> u64 {
        let start = self.end;
        self.end += aligned(size);
        start
    }
}

fn aligned(bytes: u64) -> u64 {
    bytes.next_multiple_of(ALIGNMENT as u64)
}
