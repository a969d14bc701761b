//! What a stream is asked to do, and how it answers.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Launch, Recording, Result};

/// A command on its way through a stream.
pub struct Submission {
    pub command: Command,
    pub urgency: Urgency,
    pub completion: Arc<dyn Completion>,
}

pub enum Command {
    /// Does nothing, but is reported in its turn.
    Marker,
    Transfer(Transfer),
    Fill(Fill),
    Launch(Launch),
    /// A native kernel. Only a [`crate::MemoryModel::Host`] device is given one.
    Call(Box<dyn FnOnce() + Send>),
    /// Runs its steps in order, up to the first that fails. Only the device that made it is given one.
    Replay(Recording),
}

/// An address and the memory that it is in. To a [`crate::MemoryModel::Host`] device the two are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Host(u64),
    Device(u64),
}

impl Place {
    pub fn address(self) -> u64 {
        let (Self::Host(address) | Self::Device(address)) = self;
        address
    }

    /// The place `bytes` further on.
    pub fn offset(self, bytes: u64) -> Self {
        match self {
            Self::Host(address) => Self::Host(address + bytes),
            Self::Device(address) => Self::Device(address + bytes),
        }
    }
}

/// Where a box of bytes lies: its first byte, and the distances between its rows and between its slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Side {
    pub start: Place,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Side {
    /// A single row of `size` bytes.
    pub fn linear(start: Place, size: u64) -> Self {
        Self { start, row_pitch: size, slice_pitch: size }
    }

    /// From the first byte of a box to its last.
    pub fn span(self, [width, rows, slices]: [u64; 3]) -> Range<u64> {
        let start = self.start.address();
        start..start + (slices - 1) * self.slice_pitch + (rows - 1) * self.row_pitch + width
    }

    /// The address of each row of a box, slice by slice.
    pub fn rows(self, [_, rows, slices]: [u64; 3]) -> impl Iterator<Item = u64> {
        (0..slices).flat_map(move |slice| {
            (0..rows).map(move |row| self.start.address() + slice * self.slice_pitch + row * self.row_pitch)
        })
    }
}

/// A copy between boxes that share no byte. Either side, or both, may be on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub source: Side,
    pub target: Side,
    /// Bytes in a row, rows in a slice, and slices. Rows that are adjacent on both sides arrive merged.
    pub extent: [u64; 3],
}

impl Transfer {
    pub fn new(source: Side, target: Side, extent: [u64; 3]) -> Self {
        Self { source, target, extent: merge_rows(extent, &[source, target]) }
    }

    pub fn linear(source: Place, target: Place, size: u64) -> Self {
        Self { source: Side::linear(source, size), target: Side::linear(target, size), extent: [size, 1, 1] }
    }

    /// Makes the copy on this thread.
    ///
    /// # Safety
    /// Both boxes must lie in memory of this process that nothing else is using.
    pub unsafe fn run_on_host(&self) {
        for (from, to) in self.source.rows(self.extent).zip(self.target.rows(self.extent)) {
            // SAFETY: the caller vouches for both rows.
            unsafe { std::ptr::copy(from as *const u8, to as *mut u8, self.extent[0] as usize) };
        }
    }
}

/// Fills each row of a box with a whole number of repeats of a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fill {
    pub target: Side,
    /// As in [`Transfer`].
    pub extent: [u64; 3],
    /// Its length is a power of two, up to 128.
    pub pattern: SmallVec<[u8; 16]>,
}

impl Fill {
    pub fn new(target: Side, extent: [u64; 3], pattern: &[u8]) -> Self {
        Self { target, extent: merge_rows(extent, &[target]), pattern: SmallVec::from_slice(pattern) }
    }

    /// Makes the fill on this thread.
    ///
    /// # Safety
    /// The box must lie in memory of this process that nothing else is using.
    pub unsafe fn run_on_host(&self) {
        for row in self.target.rows(self.extent) {
            // SAFETY: the caller vouches for the row.
            let row = unsafe { std::slice::from_raw_parts_mut(row as *mut u8, self.extent[0] as usize) };
            row.chunks_exact_mut(self.pattern.len()).for_each(|place| place.copy_from_slice(&self.pattern));
        }
    }
}

/// Joins the rows of a slice, and then the slices, where no side has a gap between them.
fn merge_rows([mut width, mut rows, mut slices]: [u64; 3], sides: &[Side]) -> [u64; 3] {
    if rows == 1 || sides.iter().all(|side| side.row_pitch == width) {
        width *= rows;
        rows = 1;
        if sides.iter().all(|side| side.slice_pitch == width) {
            width *= slices;
            slices = 1;
        }
    }
    [width, rows, slices]
}

/// How soon, and how fully, the runtime wants to hear of a command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Urgency {
    /// The application holds its event, so it should run and be reported with no further call. Otherwise the report
    /// may wait for that of a later command, a flush or a wait, though a stream must bound what it keeps back.
    pub watched: bool,
    /// The submitting thread calls [`crate::Stream::wait`] next, so no other thread need be woken for it.
    pub awaited: bool,
    /// The report must carry [`Times`].
    pub timed: bool,
}

/// Names a submitted command. Tickets rise within a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Ticket(pub u64);

/// When a command ran. Durations are measured by the device, and placed on the clock of [`crate::host_time`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    pub start: u64,
    pub end: u64,
}

/// Hears of one command's progress.
pub trait Completion: Send + Sync {
    /// The command has begun. Optional, and of use only for a watched command.
    fn started(&self);

    /// The command has ended, and what it wrote is visible to the host and to other streams. Unless it was timed,
    /// the times may be zero.
    fn finished(&self, outcome: Result<Times>);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn side(row_pitch: u64, slice_pitch: u64) -> Side {
        Side { start: Place::Host(0), row_pitch, slice_pitch }
    }

    #[test]
    fn rows_merge_only_where_neither_side_has_a_gap() {
        assert_eq!(Transfer::new(side(4, 12), side(4, 12), [4, 3, 2]).extent, [24, 1, 1]);
        assert_eq!(Transfer::new(side(4, 12), side(4, 16), [4, 3, 2]).extent, [12, 1, 2]);
        assert_eq!(Transfer::new(side(4, 12), side(5, 15), [4, 3, 2]).extent, [4, 3, 2]);
    }
}
