//! Holds commands back until they may run, then hands them to a stream.
//!
//! A stream is in order, so a command need not wait for one that is ahead of it in the same stream. It is held only
//! for its turn, for user events, for other streams that its own cannot follow, and for its buffers to arrive. An in-order queue has one stream.
//! An out-of-order queue has several, so that independent commands run side by side.
//!
//! A held command is looked at only when something that it waits for changes, so the time that a command costs does
//! not depend on how many others are held.

mod auto_flush;
mod pending;
mod streams;

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;
use weft_device::{Hints, Stream, Urgency};
use weft_os::sync::{Mutex, MutexGuard};

use self::pending::Pending;
use self::streams::{History, Streams};
use crate::event::{Failure, Source};
use crate::job::{Job, Order};
use crate::{Device, Event, Result};

pub(crate) struct Scheduler {
    streams: Streams,
    state: Mutex<State>,
}

/// Names a command within its scheduler. Later commands have greater ones.
type Sequence = u64;

#[derive(Default)]
struct State {
    held: BTreeMap<Sequence, Box<Pending>>,
    /// Those of the held commands that keep all later ones back, the oldest first.
    held_barriers: VecDeque<Sequence>,
    last_sequence: Sequence,
    history: History,
}

/// A held command, as an event that it waits for knows it.
pub(crate) struct Dependent {
    scheduler: Arc<Scheduler>,
    sequence: Sequence,
    inherits_failure: bool,
}

/// A command whose event has been made.
pub(crate) struct Arrival {
    pub event: Arc<Event>,
    pub job: Job,
    pub waits: Vec<Arc<Event>>,
    pub urgency: Urgency,
}

impl State {
    fn take_sequence(&mut self) -> Sequence {
        self.last_sequence += 1;
        self.last_sequence
    }

    fn hold(&mut self, mut pending: Pending) {
        pending.hand_over();
        self.held_barriers.extend(pending.order.is_before_all().then_some(pending.sequence));
        self.held.insert(pending.sequence, Box::new(pending));
    }

    /// Whether the queue's order lets a command go, whatever its wait list says.
    fn has_turn(&self, sequence: Sequence, order: Order) -> bool {
        let is_behind_barrier = self.held_barriers.front().is_some_and(|&barrier| barrier < sequence);
        let is_behind_any = self.held.first_key_value().is_some_and(|(&first, _)| first < sequence);
        !(is_behind_barrier || order.is_after_all() && is_behind_any)
    }

    /// Notes that a held command has been submitted, and adds those whose turn this may bring to the worklist.
    fn pass_turn(&mut self, sequence: Sequence, order: Order, worklist: &mut VecDeque<Sequence>) {
        if order.is_before_all() {
            self.held_barriers.pop_front();
            let next_barrier = self.held_barriers.front().copied().unwrap_or(Sequence::MAX);
            worklist.extend(self.held.range(sequence..=next_barrier).map(|(&later, _)| later));
        }
        if order != Order::InOrder {
            worklist.extend(self.held.keys().next());
        }
    }
}

impl Scheduler {
    /// Streams beyond the first are made when commands can use them.
    pub fn new(device: &Device, max_streams: usize, hints: Hints) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { streams: Streams::new(device, max_streams, hints)?, state: Mutex::default() }))
    }

    pub fn stream(&self, index: usize) -> &dyn Stream {
        self.streams.get(index)
    }

    /// Leaves the job empty. It is large, and moving it would be a tenth of a launch's cost.
    ///
    /// # Safety
    /// The job's steps, and those of its sequel, must be as [`Stream::submit`] demands until its event ends.
    #[inline]
    pub unsafe fn add(
        self: &Arc<Self>,
        source: Source,
        job: &mut Job,
        waits: &[Arc<Event>],
        urgency: Urgency,
    ) -> Arc<Event> {
        let event = Event::new(source, job.command_type, mem::take(&mut job.cleanup), urgency);
        let mut state = self.state.lock();
        let needs_nothing = waits.is_empty() && job.uses.is_empty() && job.sequel.is_none();
        if needs_nothing && job.order == Order::InOrder && state.held.is_empty() {
            event.submitted(None, SmallVec::new());
            // SAFETY: the caller vouches for the steps.
            unsafe { self.streams.submit(0, &mut state.history, &event, &mut job.steps, urgency) };
            return event;
        }

        // SAFETY: as above.
        let mut pending = unsafe { Pending::new(state.take_sequence(), event.clone(), job, waits, urgency) };
        if !self.try_submit(&mut state, &mut pending) {
            state.hold(pending);
        }
        drop(state);
        event
    }

    /// Adds several commands, with no other thread's between them.
    ///
    /// # Safety
    /// As for [`Self::add`], of each.
    pub unsafe fn add_together(self: &Arc<Self>, arrivals: &mut [Arrival]) {
        // Dropped after the lock.
        let mut submitted = Vec::new();
        let mut state = self.state.lock();
        for Arrival { event, job, waits, urgency } in arrivals {
            // SAFETY: the caller vouches for the steps.
            let mut pending = unsafe { Pending::new(state.take_sequence(), event.clone(), job, waits, *urgency) };
            if self.try_submit(&mut state, &mut pending) { submitted.push(pending) } else { state.hold(pending) }
        }
    }

    #[inline]
    fn try_submit(self: &Arc<Self>, state: &mut State, pending: &mut Pending) -> bool {
        state.has_turn(pending.sequence, pending.order) && pending.poll(self, &mut state.history)
    }

    /// Tells commands that an event which they wait for has ended.
    pub fn wake(dependents: &[Dependent], failure: Option<&Failure>) {
        for group in dependents.chunk_by(|first, second| Arc::ptr_eq(&first.scheduler, &second.scheduler)) {
            let scheduler = &group[0].scheduler;
            let mut state = scheduler.state.lock();
            for dependent in group.iter().filter(|dependent| dependent.inherits_failure) {
                if let Some((pending, failure)) = state.held.get_mut(&dependent.sequence).zip(failure) {
                    pending.fail(failure.clone().inherited());
                }
            }
            scheduler.advance(state, group.iter().map(|dependent| dependent.sequence).collect());
        }
    }

    /// Goes on with a command whose sequel is due.
    pub fn resume(self: &Arc<Self>, sequence: Sequence) {
        let mut state = self.state.lock();
        if let Some(pending) = state.held.get_mut(&sequence) {
            pending.resume();
        }
        self.advance(state, VecDeque::from([sequence]));
    }

    /// Submits those of some held commands that are ready, and all that this makes ready.
    fn advance(self: &Arc<Self>, mut guard: MutexGuard<'_, State>, mut worklist: VecDeque<Sequence>) {
        // Dropped after the lock, since they may hold the last reference to an object with a destructor callback.
        let mut submitted = Vec::new();
        let mut used_streams = SmallVec::<[usize; 4]>::new();
        let state = &mut *guard;
        while let Some(sequence) = worklist.pop_front() {
            let Some(order) = state.held.get(&sequence).map(|pending| pending.order) else { continue };
            if !state.has_turn(sequence, order) {
                continue;
            }
            let Some(pending) = state.held.get_mut(&sequence) else { continue };
            if !pending.poll(self, &mut state.history) {
                continue;
            }
            let stream = pending.event.stream_index();
            if !used_streams.contains(&stream) {
                used_streams.push(stream);
            }
            if order != Order::InOrder {
                pending.event.visit_dependents(|dependent| {
                    worklist.extend(Arc::ptr_eq(&dependent.scheduler, self).then_some(dependent.sequence));
                });
            }
            submitted.extend(state.held.remove(&sequence));
            state.pass_turn(sequence, order, &mut worklist);
        }
        drop(guard);
        used_streams.into_iter().for_each(|stream| self.stream(stream).flush());
    }

    /// The commands that are in no stream yet.
    pub fn held_count(&self) -> usize {
        self.state.lock().held.len()
    }

    /// Whether some command may be waiting for what lies outside this queue.
    pub fn waits_for_others(&self) -> bool {
        let mut state = self.state.lock();
        !state.held.is_empty() || state.history.is_following()
    }

    pub fn flush(&self) {
        self.streams.all().for_each(Stream::flush);
    }

    /// Flushes every stream but one, which this thread is about to wait for and may run itself.
    #[inline]
    pub fn flush_all_but(&self, index: usize) {
        if self.streams.are_several() {
            let others = self.streams.all().enumerate().filter(|(other, _)| *other != index);
            others.for_each(|(_, stream)| stream.flush());
        }
    }

    /// Returns when every command added so far has ended.
    pub fn finish(&self) {
        let state = self.state.lock();
        if !state.held.is_empty() || self.streams.are_several() {
            return self.finish_held_and_streams(state);
        }
        let last = state.history.last_tickets().next();
        drop(state);
        if let Some((index, ticket)) = last {
            self.stream(index).wait(ticket);
        }
    }

    #[inline(never)]
    fn finish_held_and_streams(&self, state: MutexGuard<'_, State>) {
        let mut held = Vec::new();
        for pending in state.held.values().rev() {
            held.push(pending.event.clone());
            if pending.order.is_after_all() {
                break;
            }
        }
        let last_tickets: Vec<_> = state.history.last_tickets().collect();
        drop(state);

        self.flush_all_but(0);
        for (index, ticket) in last_tickets {
            self.stream(index).wait(ticket);
        }
        held.iter().rev().for_each(|event| _ = event.wait());
    }

    pub fn owns(&self, event: &Event) -> bool {
        event.scheduler().is_some_and(|scheduler| std::ptr::eq(&**scheduler, self))
    }
}
