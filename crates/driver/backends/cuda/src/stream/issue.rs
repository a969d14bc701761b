//! Gives a stream's commands to CUDA.

use std::thread;

use weft_device::{Command, Error, ErrorKind, Result, Urgency, host_time};
use weft_os::sync::MutexGuard;

use super::{Entry, MARK_EVERY, Shared, State};
use crate::{
    api::Handle,
    gpu::Entered,
    graph::{Resolved, SHORTEST_RUN},
    launch,
    recording::Recording,
    repeats, transfer,
};

/// The most commands, other than a run of launches, that are issued while the lock is let go once.
const BATCH: usize = 32;
/// So many launches keep the GPU busy for as long as the stream's thread may sleep.
const PLENTY_ISSUED: usize = 768;

fn resolve(entry: &Entry) -> Option<Resolved<'_>> {
    let Command::Launch(launch) = &entry.command else { return None };
    Some((launch, launch::resolve(launch).ok()?))
}

impl State {
    /// How many of the held launches come before the next that cannot be in the same graph, and whether there is one.
    pub(super) fn next_run(&self) -> (usize, bool) {
        let fingerprints = || self.held.iter().map_while(|entry| entry.fingerprint);
        repeats::first_run(fingerprints()).map(|length| (length, true)).unwrap_or_else(|| {
            let length = fingerprints().count();
            (length, length < self.held.len())
        })
    }
}

impl Shared {
    pub(super) fn is_asynchronous(&self, command: &Command) -> bool {
        match command {
            Command::Transfer(copy) => transfer::is_asynchronous(self.gpu, copy),
            Command::Fill(fill) => !self.gpu.blocks.is_on_host(fill.target.start),
            Command::Marker | Command::Launch(_) | Command::Replay(_) => true,
            Command::Call(_) => false,
        }
    }

    /// Gives a command to CUDA.
    pub(super) fn issue(&self, cuda: std::result::Result<&Entered, &Error>, entry: &mut Entry) {
        let Urgency { watched, timed, .. } = entry.urgency;
        let outcome = cuda.map_err(Error::clone).and_then(|cuda| {
            // SAFETY: the stream lives as long as `self`.
            let record = || unsafe { self.events.record(cuda, self.handle, timed) };
            if timed {
                entry.issue_time = host_time();
                entry.start = Some(record()?);
            }
            self.send(cuda, &entry.command)?;
            if timed || watched || entry.ticket.is_multiple_of(MARK_EVERY) {
                entry.end = Some(record()?);
            }
            Ok(())
        });
        entry.failure = entry.failure.take().or(outcome.err());
    }

    pub(super) fn can_issue(&self, state: &State) -> bool {
        !state.blocked && !state.issuing && state.held.front().is_some_and(|next| self.is_asynchronous(&next.command))
    }

    /// Issues the first of the held commands, or tells CUDA what that one follows.
    pub(super) fn issue_held(&self, state: &mut MutexGuard<'_, State>) {
        if self.follow_leader(state) {
            return;
        }
        let (length, _) = state.next_run();
        let is_single = |next: &mut Box<Entry>| {
            next.fingerprint.is_none() && next.untold_leader().is_none() && self.is_asynchronous(&next.command)
        };
        let mut batch: Vec<_> = match length {
            0 => std::iter::from_fn(|| state.held.pop_front_if(is_single)).take(BATCH).collect(),
            _ => state.held.drain(..length).collect(),
        };
        state.issuing = true;
        let had_graph = MutexGuard::unlocked(state, || {
            let cuda = self.gpu.enter();
            if let Some(cuda) = cuda.as_ref().ok().filter(|_| length >= SHORTEST_RUN) {
                return Some(self.issue_run(cuda, &mut batch));
            }
            batch.iter_mut().for_each(|entry| self.issue(cuda.as_ref(), entry));
            None
        });
        state.is_replaying = had_graph.unwrap_or(state.is_replaying);
        state.issuing = false;
        state.issued.extend(batch);
    }

    /// Issues whole runs on the submitting thread, for as long as they have graphs and the GPU may be short of work. The
    /// stream's own thread can sleep through several.
    pub(super) fn replay_held(&self, state: &mut MutexGuard<'_, State>) {
        let has_run = |state: &State| matches!(state.next_run(), (SHORTEST_RUN.., true));
        while state.is_replaying && state.issued.len() < PLENTY_ISSUED && self.can_issue(state) && has_run(state) {
            self.issue_held(state);
        }
    }

    /// Gives CUDA some launches that need no events. Returns whether they had a graph.
    fn issue_run(&self, cuda: &Entered, run: &mut [Box<Entry>]) -> bool {
        let Some(launches) = run.iter().map(|entry| resolve(entry)).collect::<Option<Vec<Resolved>>>() else {
            run.iter_mut().for_each(|entry| self.issue(Ok(cuda), entry));
            return false;
        };
        let fingerprints = run.iter().filter_map(|entry| entry.fingerprint);
        // SAFETY: the submitter keeps all that a command names until it is reported.
        let replayed = unsafe { self.graphs.lock().replay(cuda, self.handle, &launches, fingerprints) };
        // SAFETY: as above.
        let issue_one = |(launch, code): &Resolved| unsafe { launch::issue(cuda, self.handle, launch, code) };
        let outcomes = match &replayed {
            Some(outcome) => vec![outcome.clone(); run.len()],
            None => launches.iter().map(issue_one).collect(),
        };
        for (entry, outcome) in run.iter_mut().zip(outcomes) {
            entry.failure = outcome.err();
        }
        if run.iter().any(|entry| entry.ticket.is_multiple_of(MARK_EVERY))
            && let Some(last) = run.last_mut()
        {
            // SAFETY: the stream lives as long as `self`.
            last.end = unsafe { self.events.record(cuda, self.handle, false) }.ok();
        }
        replayed.is_some()
    }

    /// Sees that CUDA has the commands up to a ticket. None of them may hold a thread up.
    pub(super) fn issue_through(&self, state: &mut MutexGuard<'_, State>, ticket: u64) {
        while state.issued.back().is_none_or(|last| last.ticket < ticket) && !self.has_reported(ticket) {
            if self.can_issue(state) && state.held.front().is_some_and(|next| next.ticket <= ticket) {
                self.issue_held(state);
            } else if state.issuing {
                MutexGuard::unlocked(state, thread::yield_now);
            } else {
                return;
            }
        }
    }

    /// Has CUDA wait for a leader of the first held command. Returns whether it had one left.
    ///
    /// The leader's stream may itself need an earlier command of this one. So this stream is neither locked nor marked as
    /// issuing meanwhile, and two threads may both come here, which does no harm.
    fn follow_leader(&self, state: &mut MutexGuard<'_, State>) -> bool {
        let Some(first) = state.held.front() else { return false };
        let Some(leader) = first.untold_leader().cloned() else { return false };
        let place = (first.ticket, first.leaders_told);
        let outcome = MutexGuard::unlocked(state, move || leader.stream.lead(self.handle, leader.ticket));
        if let Some(first) = state.held.front_mut().filter(|first| (first.ticket, first.leaders_told) == place) {
            first.leaders_told += 1;
            first.failure = first.failure.take().or(outcome.err());
        }
        true
    }

    /// Makes another CUDA stream wait for one of this one's commands.
    fn lead(&self, follower: Handle, ticket: u64) -> Result<()> {
        let mut state = self.state.lock();
        self.issue_through(&mut state, ticket);
        // Otherwise it has ended.
        let Ok(at) = state.issued.binary_search_by_key(&ticket, |entry| entry.ticket) else { return Ok(()) };
        let cuda = self.gpu.enter()?;
        let is_timed = state.issued[at].urgency.timed;
        // A command that has no event gets one at the stream's end, which is late enough.
        // SAFETY: the handles are live, and the lock keeps the event from being used again.
        unsafe {
            let end = match state.issued[at].end {
                Some(end) => end,
                None => *state.issued[at].end.insert(self.events.record(&cuda, self.handle, is_timed)?),
            };
            cuda.check((cuda.wait_for_event)(follower, end, 0), "wait for another queue")
        }
    }

    pub(super) fn send(&self, cuda: &Entered, command: &Command) -> Result<()> {
        // SAFETY: the submitter keeps all that a command names until it is reported.
        unsafe {
            match command {
                Command::Marker => Ok(()),
                Command::Transfer(copy) => transfer::copy(cuda, self.handle, copy),
                Command::Fill(fill) => transfer::fill(cuda, self.handle, fill),
                Command::Launch(launch) => launch::issue(cuda, self.handle, launch, launch::resolve(launch)?),
                Command::Call(_) => Err(Error::new(ErrorKind::Resources, "a GPU cannot run a native kernel")),
                Command::Replay(recording) => match recording.downcast_ref::<Recording>() {
                    Some(recording) => recording.replay(cuda, self.handle),
                    None => Err(Error::new(ErrorKind::Resources, "the commands were recorded for another device")),
                },
            }
        }
    }
}
