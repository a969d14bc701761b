//! The fills and transfers that bring one copy of a buffer up to date.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys as cl;
use weft_device::{Command, Fill, Place, Transfer};

use super::{Replica, Replicas, Residency};
use crate::job::Job;
use crate::region::Region;
use crate::storage::{Location, Storage};
use crate::{Event, Result};

#[derive(Default)]
pub struct Plan {
    clears: Vec<Range<u64>>,
    /// To the host's copy, by the domain that has the bytes.
    downloads: BTreeMap<usize, Batch>,
    /// From the host's copy, after the downloads.
    uploads: Batch,
}

/// The bytes of one command, and the events that bring them to its source.
#[derive(Default)]
struct Batch {
    parts: Vec<Range<u64>>,
    waits: Vec<Arc<Event>>,
}

/// Adds an event to a list, unless it was the last to be added: the rows of a box mostly share one.
pub fn add_wait(waits: &mut Vec<Arc<Event>>, event: &Arc<Event>) {
    if !waits.last().is_some_and(|last| Arc::ptr_eq(last, event)) {
        waits.push(event.clone());
    }
}

impl Plan {
    /// Adds a part that is not current at `target`.
    pub fn bring(&mut self, part: Range<u64>, replicas: &Replicas, target: Location) {
        let Some(source) = replicas.best_source() else { return self.clears.push(part) };
        let waits = match source.location {
            Location::Host => &mut self.uploads.waits,
            Location::Device(domain) => {
                let batch = self.downloads.entry(domain).or_default();
                batch.parts.push(part.clone());
                &mut batch.waits
            }
        };
        source.arrival.iter().for_each(|arrival| add_wait(waits, arrival));
        if target != Location::Host {
            self.uploads.parts.push(part);
        }
    }

    /// Starts the commands, records the copies that they make, and adds their events to `arrivals`. `run_ahead` submits
    /// a job to the stream that will use the bytes, in the domain `user`.
    pub fn start(
        mut self,
        storage: &Arc<Storage>,
        user: usize,
        residency: &mut Residency,
        run_ahead: impl FnOnce(Job) -> Arc<Event>,
        arrivals: &mut Vec<Arc<Event>>,
    ) -> Result<()> {
        let target = storage.location(user);
        if !self.clears.is_empty() {
            let needs_fill = !storage.starts_as_zeros(target)?;
            let arrival = if needs_fill { Some(run_ahead(clear(storage, user, &self.clears)?)) } else { None };
            residency.add_replica(&self.clears, &Replica { location: target, arrival: arrival.clone() });
            arrivals.extend(arrival);
        }
        for (domain, batch) in self.downloads {
            let arrival = batch.start(storage, domain, Location::Device(domain), Location::Host)?;
            residency.add_replica(&batch.parts, &Replica { location: Location::Host, arrival: Some(arrival.clone()) });
            self.uploads.waits.push(arrival.clone());
            arrivals.push(arrival);
        }
        if let Location::Device(domain) = target
            && !self.uploads.parts.is_empty()
        {
            let arrival = self.uploads.start(storage, domain, Location::Host, target)?;
            residency.add_replica(&self.uploads.parts, &Replica { location: target, arrival: Some(arrival.clone()) });
            arrivals.push(arrival);
        }
        Ok(())
    }
}

impl Batch {
    fn start(&self, storage: &Arc<Storage>, domain: usize, source: Location, target: Location) -> Result<Arc<Event>> {
        let source = storage.place(source)?;
        let target = storage.place(target)?;
        let transfer = |region: Region| Transfer::new(region.side(source), region.side(target), region.extent);
        let job = job_on(storage, boxes(&self.parts).into_iter().map(transfer).map(Command::Transfer));
        // SAFETY: the boxes lie in two copies of the storage, which the job keeps.
        unsafe { storage.domains[domain].start(job, &self.waits) }
    }
}

fn clear(storage: &Arc<Storage>, domain: usize, parts: &[Range<u64>]) -> Result<Job> {
    let start = Place::Device(storage.device_address(domain)?);
    let fill = |region: Region| Command::Fill(Fill::new(region.side(start), region.extent, &[0]));
    Ok(job_on(storage, boxes(parts).into_iter().map(fill)))
}

fn job_on(storage: &Arc<Storage>, steps: impl Iterator<Item = Command>) -> Job {
    let mut job = Job::new(cl::CL_COMMAND_MIGRATE_MEM_OBJECTS);
    job.steps.extend(steps);
    job.cleanup.retained.push(storage.clone());
    job
}

/// Few boxes that hold exactly the bytes of some ranges, which rise and do not overlap.
fn boxes(parts: &[Range<u64>]) -> Vec<Region> {
    let runs = parts.chunk_by(|first, second| first.end == second.start);
    let mut rows: Vec<_> = runs.map(|run| run[0].start..run[run.len() - 1].end).collect();
    rows.sort_by_key(|row| row.end - row.start);
    let mut boxes: Vec<Region> = Vec::new();
    for row in rows {
        let width = row.end - row.start;
        let last = boxes.last_mut().filter(|last| last.extent[0] == width);
        match last {
            Some(last) if last.extent[1] == 1 || row.start == last.offset + last.extent[1] * last.row_pitch => {
                last.row_pitch = (row.start - last.offset) / last.extent[1];
                last.extent[1] += 1;
                last.slice_pitch = last.row_pitch * last.extent[1];
            }
            _ => boxes.push(Region::linear(row.start, width)),
        }
    }
    boxes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_around_a_tile_make_three_boxes() {
        let around = [0..20, 20..24, 28..40, 44..56, 60..72, 76..128];
        let between = Region { offset: 28, row_pitch: 16, slice_pitch: 48, extent: [12, 3, 1] };
        assert_eq!(boxes(&around), [between, Region::linear(0, 24), Region::linear(76, 52)]);
    }
}
