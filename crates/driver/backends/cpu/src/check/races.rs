//! Compares each access with the last ones to the same memory, much as FastTrack does (Flanagan and Freund, PLDI 2009).
//!
//! A cell has the last plain write, and two of the reads and atomic operations since. With two, one of them is
//! another's, whoever writes next.

use weft_abi::check::{Access, Class, Purpose, Storage};
use weft_device::Grid;

use super::cells::{Cells, Page, WRITE_WORDS};
use super::group::Group;
use super::lanes::{ID, Lanes};
use super::synchronization::Knowledge;
use super::{Checker, objects::Object};

/// A stamp that needs more bits than it gets is taken to be ordered with all its group's accesses.
const FEWEST_STAMP_BITS: u32 = 16;

/// How an access is packed into a word. From the low end: its site plus one, its stamp, its work-item and its group.
#[derive(Clone, Copy)]
pub struct Encoding {
    stamp_shift: u32,
    item_shift: u32,
    group_shift: u32,
}

fn bits_for(count: u64) -> u32 {
    count.next_power_of_two().ilog2()
}

impl Encoding {
    pub fn new(grid: &Grid, sites: usize) -> Self {
        let stamp_shift = bits_for(sites as u64 + 1);
        let item_bits = bits_for(grid.group.iter().map(|&size| u64::from(size)).product());
        let group_bits = bits_for(grid.group_count().iter().product()).max(1);
        let item_shift = (u64::BITS.saturating_sub(group_bits + item_bits)).max(stamp_shift + FEWEST_STAMP_BITS);
        Self { stamp_shift, item_shift, group_shift: item_shift + item_bits }
    }

    fn last_stamp(self) -> u64 {
        (1 << (self.item_shift - self.stamp_shift)) - 1
    }

    pub fn site(self, record: u64) -> u32 {
        (record & ((1 << self.stamp_shift) - 1)) as u32 - 1
    }

    fn stamp(self, record: u64) -> u64 {
        record >> self.stamp_shift & self.last_stamp()
    }

    pub fn item(self, record: u64) -> usize {
        ((record & ((1 << self.group_shift) - 1)) >> self.item_shift) as usize
    }

    pub fn group(self, record: u64) -> u64 {
        record >> self.group_shift
    }
}

/// Two accesses without an order.
pub struct Race {
    pub lane: usize,
    pub earlier: u64,
    pub same_value: bool,
}

/// One callback's accesses.
pub struct Accesses<'a> {
    pub checker: &'a Checker<'a>,
    pub group: &'a Group,
    pub knowledge: &'a Knowledge,
    /// The thread's, for the regions in local memory.
    pub local_cells: &'a [Option<Cells>],
    pub site: u32,
    pub access: &'a Access,
}

/// One lane's access.
#[derive(Clone, Copy)]
struct Current {
    record: u64,
    item: usize,
    is_local: bool,
    value: u64,
}

/// An object that lanes touch, with its shadow.
#[derive(Clone, Copy)]
struct Target<'a> {
    number: u64,
    object: &'a Object,
    cells: &'a Cells,
    start: u64,
    is_local: bool,
}

impl<'a> Accesses<'a> {
    /// Notes each lane's access, and adds at most one race for it.
    pub fn make(&self, lanes: Lanes, races: &mut Vec<Race>) {
        let Self { group, access, .. } = *self;
        let encoding = self.checker.encoding;
        let stamp = group.clock.min(encoding.last_stamp());
        let common = group.number << encoding.group_shift | stamp << encoding.stamp_shift | u64::from(self.site + 1);
        let mut last_target: Option<Target> = None;
        let mut page: Option<Page> = None;
        for lane in lanes.active() {
            let [offset, number, detail] = lanes.values(lane);
            if last_target.is_none_or(|target| target.number != number) {
                page = None;
                last_target = self.target(number);
            }
            let Some(target) = last_target else { continue };
            let size = access.size.unwrap_or(detail);
            if !target.object.allows(offset, size, access.alignment, access.class.writes()) {
                continue;
            }
            let item = lanes.value(ID, lane);
            let record = common | item << encoding.item_shift;
            let value = if access.has_value { detail } else { record };
            let current = Current { record, item: item as usize, is_local: target.is_local, value };
            let mut race = None;
            let mut touch = |start: u64, end: u64| {
                let [first, end] = [start, end].map(|at| (target.start + offset + at) >> target.cells.granule_bits);
                for index in first..end {
                    if !page.as_ref().is_some_and(|page| page.holds(index)) {
                        page = None;
                        page = target.cells.page(index);
                    }
                    if let Some(page) = &mut page {
                        race = self.update(page.cell(index), current).or(race);
                    }
                }
            };
            match &access.parts[..] {
                [] => touch(0, size),
                parts => parts.iter().for_each(|part| touch(part.start.into(), part.end.into())),
            }
            races.extend(race.map(|(earlier, same_value)| Race { lane, earlier, same_value }));
        }
    }

    fn target(&self, number: u64) -> Option<Target<'a>> {
        let object = self.checker.objects.get(number)?;
        let (region, start) = object.region?;
        let is_local = object.description.storage == Storage::Local;
        let cells = if is_local { &self.local_cells[region] } else { &self.checker.cells[region] };
        Some(Target { number, object, cells: cells.as_ref()?, start, is_local })
    }

    /// Returns an access that this one races with, and whether both write the same value.
    #[inline(always)]
    fn update(&self, cell: &mut [u64], current: Current) -> Option<(u64, bool)> {
        let (written, shared) = cell.split_at_mut(WRITE_WORDS);
        let class = self.access.class;
        let mut race = None;
        if !self.precedes(written[0], current) {
            race = Some((written[0], class == Class::Write && written[1] == current.value));
        }
        if class == Class::Write {
            for earlier in shared {
                if self.precedes(*earlier, current) {
                    *earlier = 0;
                } else {
                    race = Some((*earlier, false));
                }
            }
            written.copy_from_slice(&[current.record, current.value]);
            return race;
        }
        let [first, second] = shared else { return race };
        let mut is_kept = false;
        for slot in [&mut *first, &mut *second] {
            if self.precedes(*slot, current) {
                *slot = if std::mem::replace(&mut is_kept, true) { 0 } else { current.record };
            } else if self.class_of(*slot).conflicts_with(class) {
                race = Some((*slot, false));
            }
        }
        // A barrier will order two of one group, and leave only another group's to race with.
        let encoding = self.checker.encoding;
        if !is_kept && encoding.group(*first) == encoding.group(*second) {
            *second = current.record;
        }
        race
    }

    fn class_of(&self, record: u64) -> Class {
        match &self.checker.instrumentation.sites[self.checker.encoding.site(record) as usize].purpose {
            Purpose::Access(access) => access.class,
            _ => Class::Write,
        }
    }

    /// Whether a cell's access, if it has one, happens before the current one.
    #[inline(always)]
    fn precedes(&self, earlier: u64, current: Current) -> bool {
        let encoding = self.checker.encoding;
        if earlier == 0 || (earlier ^ current.record) >> encoding.item_shift == 0 {
            return true;
        }
        if encoding.group(earlier ^ current.record) != 0 {
            // In local memory, it is left from a group that ran before.
            return current.is_local || self.was_acquired(earlier, current.item);
        }
        encoding.stamp(earlier) < self.group.whole.floors.of(current.is_local)
            || self.precedes_otherwise(earlier, current)
    }

    /// The same for an access of this group since its last barrier.
    fn precedes_otherwise(&self, earlier: u64, current: Current) -> bool {
        let encoding = self.checker.encoding;
        let stamp = encoding.stamp(earlier);
        let sub_group = current.item >> self.group.sub_group_bits;
        let is_in_sub_group = encoding.item(earlier) >> self.group.sub_group_bits == sub_group;
        is_in_sub_group && stamp < self.group.sub_groups[sub_group].floors.of(current.is_local)
            || stamp == encoding.last_stamp()
            || self.was_acquired(earlier, current.item)
    }

    fn was_acquired(&self, earlier: u64, item: usize) -> bool {
        let Some(releases) = &self.checker.releases else { return false };
        let encoding = self.checker.encoding;
        let time = self.knowledge.known_to(self.group, item);
        // An atomic operation that carries a release comes after it, and is still seen by those who acquire.
        let stamp = if self.class_of(earlier).is_atomic() { 0 } else { encoding.stamp(earlier) };
        let other = encoding.item(earlier);
        time > 0
            && releases.was_published(encoding.group(earlier), other, other >> self.group.sub_group_bits, stamp, time)
    }
}
