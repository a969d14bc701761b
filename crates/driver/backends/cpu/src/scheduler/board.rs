//! The jobs that are open to helpers: one for each stream that is running a large command.
//!
//! A job lives on its owner's stack. The owner posts it, with a vacant seat for each other thread of each section, and
//! starts on it at once. When it has no more to claim, it withdraws the job and waits for the helpers that are still in it.

use std::{
    ptr,
    sync::atomic::Ordering::{Relaxed, SeqCst},
    time::Duration,
};

use super::{
    job::{Job, Seat},
    sync::{AtomicPtr, AtomicU32, Condvar, Mutex, spin_until},
    topology::MAX_CLUSTER_SIZE,
};
use crate::workspace::Workspace;

const SLOTS: usize = 8;

pub struct Board {
    slots: [Slot; SLOTS],
    /// For each cluster.
    panels: Box<[Panel]>,
}

#[derive(Default)]
#[repr(align(128))]
struct Slot {
    /// Null while the slot is free. It outlives every helper that a panel counts.
    job: AtomicPtr<Job<'static>>,
    lock: Mutex<()>,
    emptied: Condvar,
}

/// The state of each slot's job in one cluster, on the one line that the cluster's idle workers watch.
#[derive(Default)]
#[repr(align(128))]
struct Panel([AtomicU32; SLOTS]);

/// In a state: a bit for each vacant seat, a count of helpers, and a flag for an owner that sleeps.
const VACANCIES: u32 = HELPER - 1;
const HELPER: u32 = 1 << MAX_CLUSTER_SIZE;
const HELPERS: u32 = OWNER_ASLEEP - HELPER;
const OWNER_ASLEEP: u32 = 1 << 31;

/// The owner's hold on a slot. Dropping it withdraws the job, and waits for the helpers.
pub struct Posting<'a> {
    board: &'a Board,
    slot: usize,
    job: &'a Job<'a>,
    spin_budget: Duration,
}

/// A helper's place in a job.
pub struct Helper<'a> {
    slot: &'a Slot,
    state: &'a AtomicU32,
    pub seat: Seat,
}

impl Board {
    pub fn new(clusters: usize) -> Self {
        Self { slots: Default::default(), panels: (0..clusters).map(|_| Panel::default()).collect() }
    }

    /// Offers every seat but the owner's. `None` if every slot is taken.
    ///
    /// # Safety
    /// The posting must be dropped, and not forgotten.
    pub unsafe fn post<'a>(&'a self, job: &'a Job, owner: Seat, spin_budget: Duration) -> Option<Posting<'a>> {
        let address = ptr::from_ref(job).cast_mut().cast();
        let take = |slot: &Slot| slot.job.compare_exchange(ptr::null_mut(), address, SeqCst, Relaxed).is_ok();
        let slot = self.slots.iter().position(take)?;
        for section in job.sections() {
            let seats = (1 << section.threads.len()) - 1;
            let taken = u32::from(section.cluster == owner.cluster) << owner.number;
            self.panels[section.cluster].0[slot].store(seats - taken, SeqCst);
        }
        Some(Posting { board: self, slot, job, spin_budget })
    }

    pub fn vacancies(&self, cluster: usize) -> usize {
        self.panels[cluster].0.iter().map(|state| (state.load(SeqCst) & VACANCIES).count_ones() as usize).sum()
    }

    /// Takes that seat in some job, or else another of its cluster.
    pub fn join(&self, wanted: Seat) -> Option<Helper<'_>> {
        let choose = |vacant: u32| if vacant >> wanted.number & 1 == 1 { wanted.number } else { vacant.ilog2() };
        let fill = |state: u32| (state & VACANCIES > 0).then(|| state - (1 << choose(state & VACANCIES)) + HELPER);
        self.slots.iter().zip(&self.panels[wanted.cluster].0).find_map(|(slot, state)| {
            let before = state.fetch_update(SeqCst, SeqCst, fill).ok()?;
            Some(Helper { slot, state, seat: Seat { number: choose(before & VACANCIES), ..wanted } })
        })
    }
}

impl Helper<'_> {
    /// Works until the job is exhausted or `go_on` disagrees. Says whether it is, and otherwise leaves the seat vacant.
    pub fn help(&self, workspace: &mut Workspace, go_on: impl FnMut(Duration) -> bool) -> bool {
        // SAFETY: the owner keeps the job until this helper is dropped.
        let job = unsafe { &*self.slot.job.load(SeqCst) };
        let is_exhausted = job.take_part(self.seat, workspace, go_on);
        if is_exhausted {
            self.state.fetch_and(!VACANCIES, SeqCst);
        } else {
            // Should the owner have withdrawn the job by now, whoever fills this vacancy finds no work, and clears it.
            self.state.fetch_or(1 << self.seat.number, SeqCst);
        }
        is_exhausted
    }
}

impl Drop for Helper<'_> {
    fn drop(&mut self) {
        let before = self.state.fetch_sub(HELPER, SeqCst);
        if before & (OWNER_ASLEEP | HELPERS) == OWNER_ASLEEP | HELPER {
            drop(self.slot.lock.lock());
            self.slot.emptied.notify_one();
        }
    }
}

impl Posting<'_> {
    fn withdraw(&self, state: &AtomicU32) {
        let Slot { lock, emptied, .. } = &self.board.slots[self.slot];
        // One step, so that nobody can join between the test and the clearing. Nobody can join a state of 0.
        let is_clear = || {
            let before = state.fetch_update(SeqCst, SeqCst, |state| (state != 0 && state & HELPERS == 0).then_some(0));
            before.is_ok() || before == Err(0)
        };
        if !spin_until(self.spin_budget, is_clear) {
            let mut guard = lock.lock();
            state.fetch_or(OWNER_ASLEEP, SeqCst);
            emptied.wait_while(&mut guard, |()| !is_clear());
        }
    }
}

impl Drop for Posting<'_> {
    fn drop(&mut self) {
        for section in self.job.sections() {
            self.withdraw(&self.board.panels[section.cluster].0[self.slot]);
        }
        self.board.slots[self.slot].job.store(ptr::null_mut(), SeqCst);
    }
}
