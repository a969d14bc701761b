//! One thread's part in a checked launch: the context that its kernel sees, and the answers to that one's calls.

use std::panic::{AssertUnwindSafe, catch_unwind};

use weft_abi::check::{AWAITS_COPIES, Check, Extent, Header, Layout, Operation, Purpose, Rows, Storage};
use weft_abi::cpu::{self, Range};
use weft_device::{Allocation, HostMemory, Result};

use super::Checker;
use super::cells::Cells;
use super::copies::Copies;
use super::faults::linear;
use super::group::{Divergence, Group};
use super::lanes::{ID, Lanes};
use super::log::Tally;
use super::races::{Accesses, Race};
use super::synchronization::{Knowledge, Place};

pub struct Thread {
    context: HostMemory,
    pub tally: Tally,
    /// For each of the objects' regions that is in local memory.
    pub cells: Vec<Option<Cells>>,
    group: Group,
    copies: Copies,
    knowledge: Knowledge,
    /// Those of the current call, which are reported once their pages are unlocked.
    races: Vec<Race>,
}

/// What [`Header::state`] points to while the kernel runs.
struct State<'a> {
    checker: &'a Checker<'a>,
    thread: &'a mut Thread,
}

weft_abi::in_kernel_convention! {
    /// A [`weft_abi::check::Callback`].
    ///
    /// # Safety
    /// The context must be that of a kernel which [`Thread::call`] is running, and the rows must be the caller's own.
    unsafe fn callback(context: *mut Header, site: u32, uniform: u32, mask: u64, rows: *mut Rows) {
        // SAFETY: `call` has put the state there, and touches it no more until the kernel returns.
        let State { checker, thread } = unsafe { &mut *(*context).state.cast::<State>() };
        // SAFETY: the caller's promise.
        let rows = unsafe { &mut *rows };
        // No panic can unwind through a kernel.
        if mask != 0 && catch_unwind(AssertUnwindSafe(|| thread.answer(checker, site, uniform, mask, rows))).is_err() {
            thread.group.has_diverged = true;
        }
    }
}

impl Thread {
    pub fn new(checker: &Checker) -> Result<Self> {
        let objects = &checker.objects;
        let context = HostMemory::new(objects.layout.end)?;
        // SAFETY: the memory is new, and that large.
        unsafe { context.as_ptr().write_bytes(0, objects.layout.end as usize) };
        for (index, object) in objects.all.iter().enumerate().take(checker.kernel.arguments.len()) {
            // SAFETY: the layout has room for each argument's extent there.
            unsafe { context.as_ptr().add(Layout::extent(index) as usize).cast::<Extent>().write(object.extent) };
        }
        Ok(Self {
            context,
            tally: Tally::default(),
            cells: objects.cells(true),
            group: Group::default(),
            copies: Copies::default(),
            knowledge: Knowledge::default(),
            races: Vec::new(),
        })
    }

    pub fn begin_group(&mut self, checker: &Checker, ids: [u64; 3], size: [u64; 3]) {
        let Layout { local_shadow, end, .. } = checker.objects.layout;
        // SAFETY: the context has that size, and no kernel is running.
        unsafe { self.context.as_ptr().add(local_shadow as usize).write_bytes(0, (end - local_shadow) as usize) };
        let items = size.iter().product::<u64>() as usize;
        self.group.begin(linear(ids, checker.grid.group_count()), items, checker.sub_group_size);
        if checker.releases.is_some() {
            self.knowledge.begin(&self.group);
        }
    }

    pub fn end_group(&mut self, checker: &Checker) {
        self.check_running(checker, 0..self.group.items());
        self.end_copies(checker, false);
    }

    /// Ends the copies under way, at a wait or at the end of the group.
    fn end_copies(&mut self, checker: &Checker, are_awaited: bool) {
        let is_reported = checker.reports(Check::Barriers) && !self.group.has_diverged;
        if let Some((site, item, fault)) = self.copies.end(are_awaited).filter(|_| is_reported) {
            checker.report_copy(&mut self.tally, self.group.number, site, item, fault);
        }
    }

    /// Has `call` run the kernel with this thread's context.
    pub fn call(&mut self, checker: &Checker, facts: cpu::Launch, range: &Range, call: &dyn Fn(&cpu::Launch, &Range)) {
        let header = self.context.as_ptr().cast::<Header>();
        let facts = cpu::Launch { checker: self.context.address(), ..facts };
        let mut state = State { checker, thread: self };
        // SAFETY: the context starts with its header.
        unsafe { header.write(Header { callback, state: (&raw mut state).cast() }) };
        call(&facts, range);
    }

    fn answer(&mut self, checker: &Checker, site: u32, uniform: u32, mask: u64, rows: &mut Rows) {
        let lanes = Lanes { rows, uniform, mask };
        let purpose = &checker.instrumentation.sites[site as usize].purpose;
        match *purpose {
            Purpose::Lookup => {
                for lane in lanes.active() {
                    let [address] = Lanes { rows, uniform, mask }.values(lane);
                    rows[ID][lane] = std::ptr::from_ref(checker.objects.look_up(address)) as u64;
                }
            }
            Purpose::Uninitialized { .. } if self.has_left_meeting(checker, lanes) => {}
            _ if purpose.is_fault() => {
                lanes.active().for_each(|lane| checker.report_fault(&mut self.tally, site, lanes, lane));
            }
            Purpose::Arrival if !self.group.has_diverged => self.arrive(checker, site, lanes),
            _ if !self.check_running(checker, lanes.items()) => {}
            Purpose::Access(ref access) => {
                let Self { group, knowledge, cells, races, tally, .. } = self;
                let is_copy = self.copies.is_running;
                Accesses { checker, group, knowledge, local_cells: cells, site, access, is_copy }.make(lanes, races);
                races.drain(..).for_each(|race| checker.report_race(tally, group.number, site, lanes, race));
            }
            Purpose::CopyStart => self.copies.start(site, lanes, self.group.items()),
            Purpose::CopyEnd => self.copies.is_running = false,
            _ => lanes.active().for_each(|lane| self.synchronize(checker, site, lanes, lane)),
        }
    }

    /// Returns whether the group is still in step.
    #[inline]
    fn check_running(&mut self, checker: &Checker, items: impl Iterator<Item = usize>) -> bool {
        if !self.group.has_diverged
            && let Err(divergence) = self.group.check_running(&checker.instrumentation.sites, items)
        {
            self.report_divergence(checker, divergence);
        }
        !self.group.has_diverged
    }

    /// Whether a fault of these work-items, which have global ids, may only follow from a meeting that went wrong.
    fn has_left_meeting(&mut self, checker: &Checker, lanes: Lanes) -> bool {
        let items = lanes.active().map(|lane| checker.item_at(lanes.value(ID, lane)));
        let local_ids = items.map(|item| linear(item.local, checker.size_of(item.group)) as usize);
        self.group.items() > 0 && checker.reports(Check::Barriers) && !self.check_running(checker, local_ids)
    }

    fn report_divergence(&mut self, checker: &Checker, divergence: Divergence) {
        if checker.reports(Check::Barriers) {
            checker.report_divergence(&mut self.tally, self.group.number, divergence);
        }
    }

    fn arrive(&mut self, checker: &Checker, site: u32, lanes: Lanes) {
        let sites = &checker.instrumentation.sites;
        let Some(first) = lanes.active().next() else { return };
        let [flags] = lanes.values(first);
        match self.group.arrive(sites, site, flags, lanes.items()) {
            Err(divergence) => return self.report_divergence(checker, divergence),
            Ok(false) => return,
            Ok(true) => {}
        }
        if flags & AWAITS_COPIES != 0 {
            self.end_copies(checker, true);
        }
        let sub_group = lanes.value(ID, first) as usize >> self.group.sub_group_bits;
        match sites[site as usize].operation {
            _ if checker.releases.is_none() => {}
            Operation::SubGroupCollective => {}
            Operation::SubGroupBarrier => self.knowledge.pass_barrier(Some(sub_group)),
            _ => self.knowledge.pass_barrier(None),
        }
    }

    /// One lane's fence, or the part that its atomic operation has in ordering others.
    fn synchronize(&mut self, checker: &Checker, site: u32, lanes: Lanes, lane: usize) {
        let Some(releases) = &checker.releases else { return };
        let site = &checker.instrumentation.sites[site as usize];
        let item = lanes.value(ID, lane) as usize;
        let place = (site.operation != Operation::Fence).then(|| place(checker, lanes.values(lane)));
        let Self { group, knowledge, .. } = self;
        match site.purpose {
            Purpose::Release { is_ordered } => {
                if is_ordered {
                    knowledge.release(releases, group, item);
                }
                place.into_iter().for_each(|place| knowledge.write(releases, group, item, place));
            }
            Purpose::Acquire { is_ordered } => {
                place.into_iter().for_each(|place| knowledge.read(releases, group, item, place));
                if is_ordered {
                    knowledge.acquire(item);
                }
            }
            _ => {}
        }
    }
}

/// A program-scope variable has no address here, so its offset stands for one.
fn place(checker: &Checker, [offset, number]: [u64; 2]) -> Place {
    match checker.objects.get(number) {
        Some(object) if object.description.storage == Storage::Local => None,
        object => Some(object.map_or(0, |object| object.extent.start).wrapping_add(offset)),
    }
}
