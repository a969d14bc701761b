//! Which copies of a buffer are current, range by range, and the transfers that bring one up to date.
//!
//! Ranges let devices work on different sub-buffers of one buffer at once. Contents pass between two devices through
//! the host's copy. A copy counts as current from the moment that its transfer is started, and whoever uses it waits
//! for that transfer; if it failed, they fail too, until the range is overwritten.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys as cl;
use smallvec::{SmallVec, smallvec};
use weft_device::{Command, Transfer};

use crate::job::Job;
use crate::storage::{Location, Storage};
use crate::{Event, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Modify,
    /// Writes every byte, and reads none.
    Overwrite,
}

/// A command's use of a range of a buffer that has several copies.
pub(crate) struct Use {
    storage: Arc<Storage>,
    location: Location,
    bytes: Range<u64>,
    access: Access,
}

pub(crate) struct Residency {
    /// By the offset where a range starts. It ends where the next starts, and a last entry marks the buffer's end.
    ranges: BTreeMap<u64, Holders>,
}

/// The current copies. There are none of bytes that were never written.
type Holders = SmallVec<[Holder; 2]>;

#[derive(Clone)]
struct Holder {
    location: Location,
    arrival: Option<Arc<Event>>,
}

impl Residency {
    pub fn new(size: u64, current: Option<Location>) -> Self {
        let holders = current.map(|location| Holder { location, arrival: None }).into_iter().collect();
        Self { ranges: BTreeMap::from([(0, holders), (size, Holders::new())]) }
    }

    fn holders_at(&self, offset: u64) -> Option<&Holders> {
        self.ranges.range(..=offset).next_back().map(|(_, holders)| holders)
    }

    fn split(&mut self, offset: u64) {
        if !self.ranges.contains_key(&offset) {
            self.ranges.insert(offset, self.holders_at(offset).cloned().unwrap_or_default());
        }
    }

    /// Whether every part of a range satisfies a test.
    fn all(&self, bytes: &Range<u64>, test: impl Fn(&Holders) -> bool) -> bool {
        self.holders_at(bytes.start).is_some_and(&test) && self.ranges.range(bytes.clone()).all(|(_, part)| test(part))
    }

    /// Makes one copy the only current one, and joins the range to its neighbours where they are the same.
    fn set_only(&mut self, bytes: &Range<u64>, location: Location) {
        let is_only = |holders: &Holders| matches!(&holders[..], [only] if only.is_settled_at(location));
        if self.all(bytes, is_only) {
            return;
        }
        self.split(bytes.end);
        self.ranges.extract_if(bytes.clone(), |_, _| true).for_each(drop);
        if !bytes.start.checked_sub(1).and_then(|before| self.holders_at(before)).is_some_and(is_only) {
            self.ranges.insert(bytes.start, smallvec![Holder { location, arrival: None }]);
        }
        if self.ranges.get(&bytes.end).is_some_and(is_only) {
            self.ranges.remove(&bytes.end);
        }
    }
}

impl Holder {
    fn is_settled_at(&self, location: Location) -> bool {
        self.location == location && self.arrival.as_ref().is_none_or(|event| event.status() == cl::CL_COMPLETE)
    }
}

impl Use {
    /// `None` where there is nothing to track.
    #[inline]
    pub fn new(storage: &Arc<Storage>, domain: usize, bytes: Range<u64>, access: Access) -> Option<Self> {
        let is_tracked = storage.residency.is_some() && !bytes.is_empty();
        is_tracked.then(|| Self { storage: storage.clone(), location: storage.location(domain), bytes, access })
    }

    /// Starts the transfers that the command needs, and adds their events to its waits.
    pub fn fetch(&self, waits: &mut SmallVec<[Arc<Event>; 2]>) -> Result<()> {
        let Some(residency) = self.storage.residency.as_ref().filter(|_| self.access != Access::Overwrite) else {
            return Ok(());
        };
        let mut residency = residency.lock();
        let is_here =
            |holders: &Holders| holders.is_empty() || holders.iter().any(|holder| holder.is_settled_at(self.location));
        if residency.all(&self.bytes, is_here) {
            return Ok(());
        }
        residency.split(self.bytes.start);
        residency.split(self.bytes.end);
        let mut end = self.bytes.end;
        for (&start, holders) in residency.ranges.range_mut(self.bytes.clone()).rev() {
            if !holders.is_empty() {
                waits.extend(self.bring(holders, start..end, self.location)?);
            }
            end = start;
        }
        Ok(())
    }

    /// Records what the command writes, as it is submitted.
    pub fn commit(&self) {
        if let Some(residency) = self.storage.residency.as_ref().filter(|_| self.access != Access::Read) {
            residency.lock().set_only(&self.bytes, self.location);
        }
    }

    /// Makes a copy of one range current. Returns the event to wait for, if any.
    fn bring(&self, holders: &mut Holders, bytes: Range<u64>, target: Location) -> Result<Option<Arc<Event>>> {
        if let Some(holder) = holders.iter().find(|holder| holder.location == target) {
            return Ok(holder.arrival.clone());
        }
        let (source, after, domain) = match (target, holders[0].location) {
            (Location::Device(domain), _) => {
                (Location::Host, self.bring(holders, bytes.clone(), Location::Host)?, domain)
            }
            (Location::Host, source @ Location::Device(domain)) => (source, holders[0].arrival.clone(), domain),
            (Location::Host, Location::Host) => return Ok(holders[0].arrival.clone()),
        };
        let place = |location| self.storage.place(location).map(|start| start.offset(bytes.start));
        let mut job = Job::new(cl::CL_COMMAND_MIGRATE_MEM_OBJECTS);
        job.steps.push(Command::Transfer(Transfer::linear(place(source)?, place(target)?, bytes.end - bytes.start)));
        job.cleanup.retained.push(self.storage.clone());
        // SAFETY: the bytes lie in two copies of the storage, which the job keeps.
        let arrival = Some(unsafe { self.storage.domains[domain].start(job, after.as_slice()) }?);
        holders.push(Holder { location: target, arrival: arrival.clone() });
        Ok(arrival)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(residency: &Residency) -> Vec<(u64, Option<Location>)> {
        residency.ranges.iter().map(|(&start, holders)| (start, holders.first().map(|first| first.location))).collect()
    }

    #[test]
    fn writes_split_a_range_and_join_it_again() {
        let (host, device) = (Location::Host, Location::Device(1));
        let mut residency = Residency::new(100, Some(host));
        residency.set_only(&(20..40), device);
        residency.set_only(&(40..100), device);
        assert_eq!(layout(&residency), [(0, Some(host)), (20, Some(device)), (100, None)]);
        residency.set_only(&(0..30), device);
        assert_eq!(layout(&residency), [(0, Some(device)), (100, None)]);
    }
}
