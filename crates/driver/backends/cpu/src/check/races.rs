//! Compares each access with the last ones to the same memory, much as FastTrack does (Flanagan and Freund, PLDI 2009).
//!
//! A cell has the last plain write, and two of the reads and atomic operations since. With two, one of them is
//! another's, whoever writes next.

use std::ops::Range;

use weft_abi::check::{Access, Class, Purpose, Storage};

use super::Checker;
use super::cells::{Cells, Page, SHARED_WORDS, WRITE_WORDS};
use super::group::Group;
use super::lanes::{ID, Lanes};
use super::synchronization::Knowledge;

/// The rows of an access's values.
const OFFSET: usize = 1;
const OBJECT: usize = 2;
const DETAIL: usize = 3;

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
    /// They are an asynchronous copy's.
    pub is_copy: bool,
}

/// One lane's access.
#[derive(Clone, Copy)]
struct Current {
    lane: usize,
    record: u64,
    value: u64,
}

/// The records that come before an access for the usual reasons, which take no branch to tell.
#[derive(Clone, Copy)]
struct Past {
    is_local: bool,
    /// A range, which may wrap: the group's before its last barrier, and in local memory those that other groups left.
    start: u64,
    length: u64,
    identity: u64,
}

impl Past {
    #[inline(always)]
    fn holds(self, earlier: u64, current: u64) -> bool {
        (earlier == 0) | (earlier.wrapping_sub(self.start) < self.length) | ((earlier ^ current) & self.identity == 0)
    }
}

impl Accesses<'_> {
    /// Notes each lane's access, and adds at most one race for it.
    pub fn make(&self, lanes: Lanes, races: &mut Vec<Race>) {
        let mut left = lanes;
        while let Some(first) = left.active().next() {
            let number = lanes.value(OBJECT, first);
            let alike = left.with(OBJECT, number);
            left.mask &= !alike.mask;
            match &self.access.parts[..] {
                [] => self.make_in(number, alike, None, races),
                parts => parts.iter().for_each(|part| self.make_in(number, alike, Some(part), races)),
            }
        }
        races.sort_by_key(|race| (race.lane, race.same_value));
        races.dedup_by_key(|race| race.lane);
    }

    /// For lanes that have one object.
    fn make_in(&self, number: u64, lanes: Lanes, part: Option<&Range<u32>>, races: &mut Vec<Race>) {
        let Some(object) = self.checker.objects.get(number) else { return };
        let Some((region, object_start)) = object.region else { return };
        let is_local = object.description.storage == Storage::Local;
        let cells = if is_local { &self.local_cells[region] } else { &self.checker.cells[region] };
        let Some(cells) = cells else { return };
        let Access { alignment, size, class, has_value, .. } = *self.access;
        let encoding = self.checker.encoding;
        let copy_bit = if self.is_copy { encoding.copy_bit() } else { 0 };
        let now = encoding.start(self.group.number, self.group.clock) | copy_bit;
        let past = self.past(is_local);
        let site = self.site;
        let mut touch = |cell: &mut [u64], lane: usize| {
            let record = encoding.record(now, lanes.value(ID, lane), site);
            let current = Current { lane, record, value: if has_value { lanes.value(DETAIL, lane) } else { record } };
            if !update_plainly(cell, class, current, past) {
                self.update(cell, current, past, races);
            }
        };
        let allows = |offset, size| object.allows(offset, size, alignment, class.writes());
        let index_at = |offset: u64| (object_start + offset) >> cells.granule_bits;

        // Most often each lane has one cell, next to its neighbour's.
        let granule = 1 << cells.granule_bits;
        if let Some((run, offset)) =
            lanes.consecutive(OFFSET, granule).filter(|_| part.is_none() && size == Some(granule))
            && allows(offset, granule * run.len() as u64)
            && let Some(mut page) = cells.page(index_at(offset), &self.checker.budget)
            && page.holds(index_at(offset) + run.len() as u64 - 1)
        {
            return page.cells_from(index_at(offset)).zip(run).for_each(|(cell, lane)| touch(cell, lane));
        }

        let mut page = Page::none();
        for lane in lanes.active() {
            let offset = lanes.value(OFFSET, lane);
            let size = size.unwrap_or_else(|| lanes.value(DETAIL, lane));
            if !allows(offset, size) {
                continue;
            }
            let bytes = part.map_or(0..size, |part| part.start.into()..part.end.into());
            for index in index_at(offset + bytes.start)..index_at(offset + bytes.end) {
                if !page.holds(index) {
                    // Two threads that each held a page while they waited for the next could wait for each other.
                    drop(page);
                    let Some(next) = cells.page(index, &self.checker.budget) else { return };
                    page = next;
                }
                touch(page.cell(index), lane);
            }
        }
    }

    fn past(&self, is_local: bool) -> Past {
        let encoding = self.checker.encoding;
        let group = encoding.start(self.group.number, 0);
        let floor = encoding.start(self.group.number, self.group.whole.floors.of(is_local));
        let start = if is_local { group.wrapping_add(encoding.group_span()) } else { group };
        Past { is_local, start, length: floor.wrapping_sub(start), identity: encoding.identity() }
    }

    #[inline(never)]
    fn update(&self, cell: &mut [u64], current: Current, past: Past, races: &mut Vec<Race>) {
        let (written, shared) = cell.split_at_mut(WRITE_WORDS);
        let class = self.access.class;
        let precedes =
            |earlier| past.holds(earlier, current.record) || self.is_ordered(earlier, current, past.is_local);
        let mut race = |earlier, same_value| races.push(Race { lane: current.lane, earlier, same_value });
        if !precedes(written[0]) {
            race(written[0], class == Class::Write && written[1] == current.value);
        }
        let mut is_kept = class == Class::Write;
        for slot in shared.iter_mut() {
            if precedes(*slot) {
                *slot = if std::mem::replace(&mut is_kept, true) { 0 } else { current.record };
            } else if self.class_of(*slot).conflicts_with(class) {
                race(*slot, false);
            }
        }
        let encoding = self.checker.encoding;
        match shared {
            _ if class == Class::Write => written.copy_from_slice(&[current.record, current.value]),
            // A barrier will order two of one group, and leave only another group's to race with.
            [first, second] if !is_kept && encoding.group(*first) == encoding.group(*second) => {
                *second = current.record
            }
            _ => {}
        }
    }

    fn class_of(&self, record: u64) -> Class {
        match &self.checker.instrumentation.sites[self.checker.encoding.site(record) as usize].purpose {
            Purpose::Access(access) => access.class,
            _ => Class::Write,
        }
    }

    /// Whether an access that is not in the [`Past`] still happens before the current one.
    fn is_ordered(&self, earlier: u64, current: Current, is_local: bool) -> bool {
        let encoding = self.checker.encoding;
        let stamp = encoding.stamp(earlier);
        let [own, other] = [current.record, earlier].map(|record| encoding.item(record));
        let sub_group = other >> self.group.sub_group_bits;
        if encoding.group(earlier ^ current.record) == 0 {
            let is_in_sub_group = own >> self.group.sub_group_bits == sub_group;
            let has_met = is_in_sub_group && stamp < self.group.sub_groups[sub_group].floors.of(is_local);
            if has_met || stamp == encoding.last_stamp() {
                return true;
            }
        }
        let Some(releases) = &self.checker.releases else { return false };
        let time = self.knowledge.known_to(self.group, own);
        // An atomic operation that carries a release may come after it, and is still seen by those who acquire.
        let stamp = if self.class_of(earlier).is_atomic() { 0 } else { stamp };
        time > 0 && releases.was_published(encoding.group(earlier), other, sub_group, stamp, time)
    }
}

/// Does what [`Accesses::update`] would, if all that a cell has is in the past. Returns whether it is.
#[inline(always)]
fn update_plainly(cell: &mut [u64], class: Class, current: Current, past: Past) -> bool {
    let is_past = |earlier| past.holds(earlier, current.record);
    if let Ok(cell) = <&mut [u64; SHARED_WORDS]>::try_from(&mut *cell) {
        let [written, value, first, second] = *cell;
        if !(is_past(written) & is_past(first) & is_past(second)) {
            return false;
        }
        *cell = if class == Class::Write {
            [current.record, current.value, 0, 0]
        } else {
            [written, value, current.record, 0]
        };
        return true;
    }
    if !is_past(cell[0]) {
        return false;
    }
    cell[..WRITE_WORDS].copy_from_slice(&[current.record, current.value]);
    true
}
