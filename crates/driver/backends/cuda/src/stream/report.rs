//! Finds which of a stream's commands have ended and reports them, and runs those that hold a thread up.

use std::sync::atomic::Ordering;

use weft_device::{Command, Error, Result, Times, host_time};
use weft_os::sync::MutexGuard;

use super::{Entry, Shared, State};
use crate::{api::Status, gpu::Entered, semaphore::Semaphore, transfer};

/// A command that CUDA took longer ago than this may well have ended, and CUDA then tells sooner than the semaphore.
const FRESH: u64 = 4_000;

impl Shared {
    /// Waits a little for a command that CUDA has only just taken, and that has no event.
    pub(super) fn watch_semaphore(&self, state: &mut MutexGuard<'_, State>, ticket: u64) {
        let is_last = state.issued.back().is_some_and(|entry| entry.ticket == ticket && entry.end.is_none());
        let is_due = is_last && state.signal.0 != ticket && host_time() - state.last_issue < FRESH;
        let count = state.signal.1.wrapping_add(1);
        // SAFETY: the stream lives until its last command is reported, which takes this write, or CUDA's word on the
        // whole stream or on a later event.
        let is_set = |semaphore: &&Semaphore| is_due && unsafe { semaphore.set(self.gpu, self.handle, count) };
        if let Some(semaphore) = self.semaphore.as_ref().filter(is_set) {
            state.signal = (ticket, count);
            MutexGuard::unlocked(state, || semaphore.watch(count));
        }
    }

    /// Whether the semaphore shows that all issued commands have ended.
    fn is_signalled(&self, state: &State) -> bool {
        let (ticket, count) = state.signal;
        state.issued.back().is_some_and(|entry| entry.ticket == ticket)
            && self.semaphore.as_ref().is_some_and(|semaphore| semaphore.shows(count))
    }

    /// Reports what has ended, or runs the next held command. Returns whether it did either.
    pub(super) fn conclude(&self, state: &mut MutexGuard<'_, State>) -> bool {
        if state.busy || state.issuing && state.issued.is_empty() {
            return false;
        }
        let first = state.issued.front().or(state.held.front());
        if let Some(leader) = first.and_then(|first| first.pending_leader()).cloned() {
            return MutexGuard::unlocked(state, move || leader.conclude_issued());
        }
        state.busy = true;
        let advanced = if state.issued.is_empty() { self.run_held(state) } else { self.report_ended(state) };
        state.busy = false;
        advanced
    }

    /// Reports what has ended, for a stream that follows this one.
    fn conclude_issued(&self) -> bool {
        let mut state = self.state.lock();
        !state.issued.is_empty() && self.conclude(&mut state)
    }

    /// Runs a command that holds up its thread, now that all before it have ended, and issues the next few.
    fn run_held(&self, state: &mut MutexGuard<'_, State>) -> bool {
        let Some(entry) = state.held.pop_front() else { return false };
        state.blocked = true;
        let outcome = MutexGuard::unlocked(state, || {
            entry.completion.started();
            let start = host_time();
            self.run(&entry.command).map(|()| Times { start, end: host_time() })
        });
        state.blocked = false;
        if self.can_issue(state) {
            self.issue_held(state);
        }
        MutexGuard::unlocked(state, || self.report(entry, outcome));
        true
    }

    fn run(&self, command: &Command) -> Result<()> {
        // SAFETY: the submitter keeps all that a command names, and the stream is live and otherwise idle.
        unsafe {
            match command {
                Command::Transfer(copy) if transfer::is_within_host(self.gpu, copy) => copy.run_on_host(),
                Command::Fill(fill) if self.gpu.blocks.is_on_host(fill.target.start) => fill.run_on_host(),
                _ => {
                    let cuda = self.gpu.enter()?;
                    let sent = self.send(&cuda, command);
                    cuda.check((cuda.wait_for_stream)(self.handle), "copy").and(sent)?;
                }
            }
        }
        Ok(())
    }

    /// Asks after the first command that has an event, or else the whole stream, for as long as they have ended.
    fn report_ended(&self, state: &mut MutexGuard<'_, State>) -> bool {
        let cuda = self.gpu.enter();
        let mut ended = Vec::new();
        while state.issued.front().is_some_and(|first| first.pending_leader().is_none()) {
            let marked = state.issued.iter().enumerate().find_map(|(index, entry)| Some((index + 1, entry.end?)));
            let outcome = match &cuda {
                Ok(_) if marked.is_none() && self.is_signalled(state) => Ok(()),
                // SAFETY: the handles are live.
                Ok(cuda) => match unsafe {
                    marked.map_or_else(|| (cuda.query_stream)(self.handle), |(_, end)| (cuda.query_event)(end))
                } {
                    Status::NOT_READY => break,
                    status => cuda.check(status, "finish a command"),
                },
                Err(error) => Err(error.clone()),
            };
            let count = marked.map_or(state.issued.len(), |(count, _)| count);
            for _ in 0..count {
                let Some(mut entry) = state.issued.pop_front_if(|first| first.pending_leader().is_none()) else {
                    break;
                };
                let outcome = entry.failure.take().map_or(outcome.clone(), Err);
                let outcome = outcome.and_then(|()| self.times(cuda.as_ref().map_err(Error::clone)?, state, &entry));
                for event in entry.start.into_iter().chain(entry.end) {
                    // SAFETY: `issue` recorded it, and its command has ended.
                    unsafe { self.events.recycle(cuda.as_ref().ok(), event, entry.urgency.timed) };
                }
                ended.push((entry, outcome));
            }
        }
        drop(cuda);
        if ended.is_empty() {
            return false;
        }
        MutexGuard::unlocked(state, || ended.into_iter().for_each(|(entry, outcome)| self.report(entry, outcome)));
        true
    }

    /// The two clocks agree only to some microseconds, so a command is moved after its submission and its forerunner.
    fn times(&self, cuda: &Entered, state: &mut State, entry: &Entry) -> Result<Times> {
        let (Some(start), Some(end)) = (entry.start, entry.end) else { return Ok(Times::default()) };
        let measured = self.gpu.clock.times(cuda, start, end)?;
        let start = measured.start.max(entry.issue_time).max(state.last_end);
        state.last_end = start + measured.end.saturating_sub(measured.start);
        Ok(Times { start, end: state.last_end })
    }

    fn report(&self, entry: Box<Entry>, outcome: Result<Times>) {
        entry.completion.finished(outcome);
        let ticket = entry.ticket;
        drop(entry);
        self.reported.store(ticket, Ordering::Release);
    }
}
