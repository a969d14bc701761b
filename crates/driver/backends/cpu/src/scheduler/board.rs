//! The jobs that are open to helpers: one for each stream that is running a large command.
//!
//! A job lives on its owner's stack. The owner posts it with some vacancies and starts on it at once. When it has no
//! more to claim, it withdraws the job and waits for the helpers that are still in it.

use std::{
    ptr,
    sync::atomic::Ordering::{Relaxed, SeqCst},
    time::Duration,
};

use super::{
    job::Job,
    sync::{AtomicPtr, AtomicU32, Condvar, Mutex, spin_until},
};
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Board([Slot; 8]);

/// In a slot's state: a count of vacancies, a count of helpers, and a flag for an owner that sleeps.
const VACANCIES: u32 = 0xfff;
const HELPER: u32 = 1 << 12;
const HELPERS: u32 = 0xfff * HELPER;
const OWNER_ASLEEP: u32 = 1 << 31;

#[derive(Default)]
#[repr(align(128))]
struct Slot {
    /// Null while the slot is free. It outlives every helper that `state` counts.
    job: AtomicPtr<Job<'static>>,
    state: AtomicU32,
    lock: Mutex<()>,
    emptied: Condvar,
}

/// The owner's hold on a slot. Dropping it withdraws the job, and waits for the helpers.
pub struct Posting<'a> {
    slot: &'a Slot,
    spin_budget: Duration,
}

/// A helper's place in a job.
pub struct Helper<'a>(&'a Slot);

impl Board {
    /// `None` if every slot is taken.
    ///
    /// # Safety
    /// The posting must be dropped, and not forgotten.
    pub unsafe fn post<'a>(&'a self, job: &'a Job, spin_budget: Duration) -> Option<Posting<'a>> {
        let address = ptr::from_ref(job).cast_mut().cast();
        let take = |slot: &&Slot| slot.job.compare_exchange(ptr::null_mut(), address, SeqCst, Relaxed).is_ok();
        let slot = self.0.iter().find(take)?;
        slot.state.store(job.threads() as u32 - 1, SeqCst);
        Some(Posting { slot, spin_budget })
    }

    pub fn vacancies(&self) -> usize {
        self.0.iter().map(|slot| (slot.state.load(SeqCst) & VACANCIES) as usize).sum()
    }

    pub fn join(&self) -> Option<Helper<'_>> {
        let fill_vacancy = |state: u32| (state & VACANCIES > 0).then(|| state - 1 + HELPER);
        self.0.iter().find(|slot| slot.state.fetch_update(SeqCst, SeqCst, fill_vacancy).is_ok()).map(Helper)
    }
}

impl Helper<'_> {
    /// Works until the job is exhausted or `go_on` disagrees. A worker keeps to one share from job to job.
    pub fn help(self, worker: usize, workspace: &mut Workspace, go_on: impl FnMut(Duration) -> bool) {
        let slot = self.0;
        // SAFETY: the owner keeps the job until this helper is dropped.
        let job = unsafe { &*slot.job.load(SeqCst) };
        let own = 1 + worker % (job.threads() - 1);
        if job.take_part(own, workspace, go_on) {
            slot.state.fetch_and(!VACANCIES, SeqCst);
        } else {
            // Should the owner have withdrawn the job by now, whoever fills this vacancy finds no work, and clears it.
            slot.state.fetch_add(1, SeqCst);
        }
    }
}

impl Drop for Helper<'_> {
    fn drop(&mut self) {
        let before = self.0.state.fetch_sub(HELPER, SeqCst);
        if before & (OWNER_ASLEEP | HELPERS) == OWNER_ASLEEP | HELPER {
            drop(self.0.lock.lock());
            self.0.emptied.notify_one();
        }
    }
}

impl Drop for Posting<'_> {
    fn drop(&mut self) {
        let Slot { job, state, lock, emptied } = self.slot;
        state.fetch_and(!VACANCIES, SeqCst);
        // One step, so that nobody can join between the test and the clearing.
        let clear = || state.fetch_update(SeqCst, SeqCst, |state| (state & HELPERS == 0).then_some(0)).is_ok();
        if !spin_until(self.spin_budget, clear) {
            let mut guard = lock.lock();
            state.fetch_or(OWNER_ASLEEP, SeqCst);
            emptied.wait_while(&mut guard, |()| !clear());
        }
        job.store(ptr::null_mut(), SeqCst);
    }
}
