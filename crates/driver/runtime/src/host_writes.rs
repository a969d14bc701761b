//! Which of the application's memory the unfinished commands of a queue may write.
//!
//! A small write takes its bytes when it is enqueued, since programs send local variables without waiting. But a
//! program may also enqueue a write of what an earlier command has yet to put there, and then the write must wait.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

/// All of the address space, for a command that follows pointers.
pub const ANYWHERE: Range<u64> = 0..u64::MAX;

#[derive(Default)]
pub struct HostWrites {
    /// The least range that holds all that the writers may write.
    hull: Range<u64>,
    /// Each writer holds a count of this until it ends.
    writers: Arc<()>,
}

/// The least range that holds two others.
pub fn hull(first: &Range<u64>, second: Range<u64>) -> Range<u64> {
    if first.is_empty() { second } else { first.start.min(second.start)..first.end.max(second.end) }
}

impl HostWrites {
    /// Returns what the command must keep until it ends.
    pub fn add(&mut self, addresses: Range<u64>) -> Arc<dyn Any + Send + Sync> {
        self.hull = if self.has_writers() { hull(&self.hull, addresses) } else { addresses };
        self.writers.clone()
    }

    pub fn may_reach(&mut self, addresses: &Range<u64>) -> bool {
        self.has_writers() && addresses.start < self.hull.end && self.hull.start < addresses.end
    }

    /// Where there are none, `get_mut` also makes what they wrote visible to this thread.
    fn has_writers(&mut self) -> bool {
        Arc::get_mut(&mut self.writers).is_none()
    }
}
