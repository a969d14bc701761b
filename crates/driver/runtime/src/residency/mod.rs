//! Which copies of a buffer are current, byte by byte, and how a command comes by the bytes that it uses.
//!
//! Tracking bytes lets devices work on different sub-buffers, or different boxes of an image, at once. Contents pass
//! between two devices through the host's copy. Bytes that were never written are current nowhere, and are cleared
//! where a command first reads them, so that no buffer shows what a released one left in its memory.
//!
//! A copy counts as current from the moment that its transfer or its clearing is started, and whoever uses it waits
//! for that. If it failed, they fail too, until the bytes are overwritten.

mod plan;
mod range_map;

use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys as cl;
use smallvec::SmallVec;

use self::plan::{Plan, add_wait};
use self::range_map::RangeMap;
use crate::job::Job;
use crate::region::Region;
use crate::storage::{Location, Storage};
use crate::{Event, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    Modify,
    /// Writes every byte, and reads none.
    Overwrite,
    /// Gives up the contents.
    Discard,
}

/// A command's use of some bytes of a buffer whose copies are tracked.
#[derive(Clone)]
pub(crate) struct Use {
    storage: Arc<Storage>,
    domain: usize,
    location: Location,
    region: Region,
    access: Access,
}

pub(crate) struct Residency(RangeMap<Replicas>);

/// The current copies of some bytes, in the order of their locations.
#[derive(Clone, Default, PartialEq)]
struct Replicas(SmallVec<[Replica; 2]>);

#[derive(Clone)]
struct Replica {
    location: Location,
    /// The command that puts the bytes there.
    arrival: Option<Arc<Event>>,
}

impl Replica {
    /// The arrival, if it is under way or has failed.
    fn incomplete_arrival(&self) -> Option<&Arc<Event>> {
        self.arrival.as_ref().filter(|event| event.status() != cl::CL_COMPLETE)
    }
}

impl PartialEq for Replica {
    fn eq(&self, other: &Self) -> bool {
        let arrival = |replica: &Self| replica.incomplete_arrival().map(Arc::as_ptr);
        self.location == other.location && arrival(self) == arrival(other)
    }
}

impl Replicas {
    fn at(&self, location: Location) -> Option<&Replica> {
        self.0.iter().find(|replica| replica.location == location)
    }

    fn is_settled_at(&self, location: Location) -> bool {
        self.at(location).is_some_and(|replica| replica.incomplete_arrival().is_none())
    }

    /// The host's copy, if that is current.
    fn best_source(&self) -> Option<&Replica> {
        self.0.first()
    }

    fn add(&mut self, replica: Replica) {
        let index = self.0.partition_point(|other| other.location < replica.location);
        self.0.insert(index, replica);
    }

    /// An arrival that is under way stays, since commands in other streams must still not overtake it.
    fn keep_only(&mut self, location: Location) {
        let arrival = self.at(location).and_then(|replica| replica.arrival.clone());
        self.0.clear();
        self.0.push(Replica { location, arrival: arrival.filter(|event| !event.has_ended()) });
    }
}

impl Residency {
    /// `current` is the copy that has the contents, if there are any.
    pub fn new(size: u64, current: Option<Location>) -> Self {
        let replicas = current.map(|location| Replica { location, arrival: None }).into_iter().collect();
        Self(RangeMap::new(size, Replicas(replicas)))
    }

    fn add_replica(&mut self, parts: &[Range<u64>], replica: &Replica) {
        for part in parts {
            self.0.update(part.clone(), |_, replicas| replicas.add(replica.clone()));
        }
    }

    fn is_settled_at(&mut self, bytes: &Range<u64>, location: Location) -> bool {
        self.0.covering(bytes).is_some_and(|replicas| replicas.is_settled_at(location))
    }
}

impl Use {
    /// `None` where there is nothing to track. The region is one of the storage.
    #[inline]
    pub fn new(storage: &Arc<Storage>, domain: usize, region: Region, access: Access) -> Option<Self> {
        if !storage.is_tracked() || region.extent[0] == 0 {
            return None;
        }
        let location = storage.location(domain);
        let (region, access) = match access {
            Access::Discard if storage.has_one_copy() => return None,
            // One clearing of a box and its gaps is quicker than keeping account of its rows.
            _ if storage.has_one_copy() && !region.is_dense() => (region.with_gaps(), Access::Modify),
            _ => (region, access),
        };
        Some(Self { storage: storage.clone(), domain, location, region, access })
    }

    /// Equal for two uses in one domain, if the second adds nothing to the first.
    pub fn key(&self) -> impl Hash + Eq + use<> {
        (Arc::as_ptr(&self.storage), self.region, self.access)
    }

    /// A buffer may cease to be tracked, and then stays so.
    pub fn is_needed(&self) -> bool {
        self.storage.is_tracked()
    }

    /// Starts what the command needs done first, and adds the events to wait for to `arrivals`.
    ///
    /// `run_ahead` submits a job to the command's own stream. The job keeps the memory that it names.
    pub fn fetch(&self, run_ahead: impl FnOnce(Job) -> Arc<Event>, arrivals: &mut Vec<Arc<Event>>) -> Result<()> {
        let Self { storage, domain, location, region, access } = self;
        let mut residency = storage.residency.lock();
        if !residency.is_settled_at(&region.bytes(), *location) {
            let reads = matches!(access, Access::Read | Access::Modify);
            let mut plan = Plan::default();
            let mut visit = |part, replicas: &mut Replicas| match replicas.at(*location) {
                // Even a command that reads nothing must not be overwritten by a late arrival.
                Some(replica) => {
                    if let Some(arrival) = replica.incomplete_arrival().filter(|event| reads || !event.has_ended()) {
                        add_wait(arrivals, arrival);
                    }
                }
                None if reads => plan.bring(part, replicas, *location),
                // Claimed now, so that no other command starts to clear these bytes before this one is submitted.
                None if replicas.0.is_empty() && *access == Access::Overwrite => replicas.keep_only(*location),
                None => {}
            };
            region.runs().for_each(|run| residency.0.update(run, &mut visit));
            plan.start(storage, *domain, &mut residency, run_ahead, arrivals)?;
        }
        if storage.has_one_copy() && residency.is_settled_at(&(0..storage.size), *location) {
            storage.set_contents(&mut residency, *location);
        }
        Ok(())
    }

    /// Records what the command writes, as it is submitted.
    pub fn commit(&self) {
        if self.access == Access::Read || self.storage.has_one_copy() {
            return;
        }
        let mut residency = self.storage.residency.lock();
        if self.access == Access::Discard {
            return residency.0.update(self.region.bytes(), |_, replicas| replicas.0.clear());
        }
        let is_only_here = |replicas: &mut Replicas| replicas.0.len() == 1 && replicas.is_settled_at(self.location);
        if !residency.0.covering(&self.region.bytes()).is_some_and(is_only_here) {
            for run in self.region.runs() {
                residency.0.update(run, |_, replicas| replicas.keep_only(self.location));
            }
        }
    }
}
