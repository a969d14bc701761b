//! The order that atomic operations and fences make, by one logical clock for the launch (Lamport, 1978).
//!
//! A release takes the next time, and *publishes* at that time what its work-item has done, and what that one's group
//! and sub-group did before their last barriers. An atomic write leaves the time at its place, and an acquiring read
//! there learns it. An access happens before a work-item that has learnt a time at which it was published.
//!
//! A vector clock would be exact, but has a word for each work-item. This finds an order wherever that would, so it
//! reports no race that is none. It misses one between accesses that an unrelated release and acquire lie between.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use rustc_hash::FxHashMap;
use weft_os::sync::Mutex;

use super::group::Group;

/// Places in global memory share this many times, which only makes more order.
const PLACES: usize = 1 << 12;

/// Whose accesses are published: a group's, or within one a sub-group's or a work-item's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Publisher {
    Group(u64),
    SubGroup(u64, u32),
    Item(u64, u32),
}

/// All of one publisher's releases as one, which covers as much as the last and is as early as the first.
#[derive(Clone, Copy)]
struct Publication {
    below_stamp: u64,
    time: u64,
}

/// The times that atomic writes have left at a place. A work-item learns nothing from its own, which a
/// read-modify-write operation would otherwise find at once.
#[derive(Clone, Copy, Default)]
struct Left {
    latest: u64,
    /// The group and the work-item that left it.
    writer: (u64, usize),
    latest_of_others: u64,
}

impl Left {
    fn add(&mut self, time: u64, writer: (u64, usize)) {
        if writer != self.writer {
            self.latest_of_others = self.latest_of_others.max(time.min(self.latest));
        }
        if time > self.latest {
            self.latest = time;
            self.writer = writer;
        }
    }

    fn seen_by(self, reader: (u64, usize)) -> u64 {
        if reader == self.writer { self.latest_of_others } else { self.latest }
    }
}

/// The launch's part.
pub struct Releases {
    clock: AtomicU64,
    places: Box<[Mutex<Left>]>,
    published: Mutex<FxHashMap<Publisher, Publication>>,
}

impl Releases {
    pub fn new() -> Self {
        let places = (0..PLACES).map(|_| Mutex::default()).collect();
        Self { clock: AtomicU64::new(0), places, published: Mutex::default() }
    }

    fn publish(&self, publisher: Publisher, below_stamp: u64) -> u64 {
        let time = self.clock.fetch_add(1, SeqCst) + 1;
        let mut published = self.published.lock();
        published.entry(publisher).or_insert(Publication { below_stamp, time }).below_stamp = below_stamp;
        time
    }

    fn place(&self, address: u64) -> &Mutex<Left> {
        &self.places[address as usize / size_of::<u32>() % PLACES]
    }

    /// Whether an access of a work-item was published by some time.
    pub fn was_published(&self, group: u64, item: usize, sub_group: usize, stamp: u64, time: u64) -> bool {
        let publishers = [
            Publisher::Item(group, item as u32),
            Publisher::SubGroup(group, sub_group as u32),
            Publisher::Group(group),
        ];
        let published = self.published.lock();
        let mut publications = publishers.iter().filter_map(|publisher| published.get(publisher));
        publications.any(|publication| stamp < publication.below_stamp && publication.time <= time)
    }
}

/// The times of a work-item, of a sub-group or of a group.
#[derive(Clone, Copy, Default)]
struct Times {
    /// The latest that its atomic reads have found.
    seen: u64,
    /// The latest that it has acquired.
    known: u64,
    /// That of its last release, which its atomic writes carry.
    released: u64,
    /// What that release published the accesses below.
    released_stamp: u64,
}

/// Where an atomic operation is: an address in global memory, or anywhere in local memory.
pub type Place = Option<u64>;

/// A group's part.
#[derive(Default)]
pub struct Knowledge {
    items: Vec<Times>,
    sub_groups: Vec<Times>,
    whole: Times,
    local_place: Left,
}

impl Knowledge {
    pub fn begin(&mut self, group: &Group) {
        for (times, count) in [(&mut self.items, group.items()), (&mut self.sub_groups, group.sub_groups.len())] {
            times.clear();
            times.resize(count, Times::default());
        }
        self.whole = Times::default();
        self.local_place = Left::default();
    }

    pub fn known_to(&self, group: &Group, item: usize) -> u64 {
        self.items[item].known.max(self.sub_groups[item >> group.sub_group_bits].known).max(self.whole.known)
    }

    /// A barrier is a fence for all who meet there.
    pub fn pass_barrier(&mut self, sub_group: Option<usize>) {
        let times = sub_group.map_or(&mut self.whole, |sub_group| &mut self.sub_groups[sub_group]);
        times.known = times.seen;
    }

    pub fn release(&mut self, releases: &Releases, group: &mut Group, item: usize) {
        group.clock += 1;
        self.items[item].released = releases.publish(Publisher::Item(group.number, item as u32), group.clock);
    }

    pub fn acquire(&mut self, item: usize) {
        self.items[item].known = self.items[item].seen;
    }

    /// An atomic write. A barrier's release is made only now, since most are never needed.
    pub fn write(&mut self, releases: &Releases, group: &Group, item: usize, place: Place) {
        let sub_group = item >> group.sub_group_bits;
        let parties = [
            (&mut self.whole, &group.whole, Publisher::Group(group.number)),
            (
                &mut self.sub_groups[sub_group],
                &group.sub_groups[sub_group],
                Publisher::SubGroup(group.number, sub_group as u32),
            ),
        ];
        let mut time = self.items[item].released;
        for (times, party, publisher) in parties {
            if times.released_stamp < party.last_barrier {
                times.released_stamp = party.last_barrier;
                times.released = releases.publish(publisher, party.last_barrier);
            }
            time = time.max(times.released);
        }
        match place {
            Some(address) => releases.place(address).lock().add(time, (group.number, item)),
            None => self.local_place.add(time, (group.number, item)),
        }
    }

    pub fn read(&mut self, releases: &Releases, group: &Group, item: usize, place: Place) {
        let left = place.map_or(self.local_place, |address| *releases.place(address).lock());
        let time = left.seen_by((group.number, item));
        for times in [&mut self.items[item], &mut self.sub_groups[item >> group.sub_group_bits], &mut self.whole] {
            times.seen = times.seen.max(time);
        }
    }
}
