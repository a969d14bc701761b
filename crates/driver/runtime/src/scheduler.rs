//! Holds commands back until they may run, then hands them to a stream.
//!
//! A stream is in order, so a command need not wait for one that is ahead of it in the same stream. It is held only
//! for user events, for other streams, and for its buffers to arrive. Buffers are fetched when all else is ready,
//! because only then is it known which device wrote them last.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use weft_device::{Command, Stream, Submission, Ticket, Urgency};

use crate::Event;
use crate::event::{Failure, Source, StepCompletion};
use crate::job::{Job, Order, Steps, Uses};

pub(crate) struct Scheduler {
    pub stream: Box<dyn Stream>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    held: VecDeque<Pending>,
    /// How many of the held commands keep all later ones back.
    barriers: usize,
    last: Option<Ticket>,
}

struct Pending {
    event: Arc<Event>,
    steps: Steps,
    uses: Uses,
    order: Order,
    urgency: Urgency,
    waits: SmallVec<[Arc<Event>; 2]>,
    /// Those of its wait list that the stream has, and has not finished.
    ahead: SmallVec<[Arc<Event>; 1]>,
    /// Its buffers have been sent for.
    fetched: bool,
    failure: Option<Failure>,
}

impl Scheduler {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, state: Mutex::default() }
    }

    /// Leaves the job empty. It is large, and moving it would be a tenth of a launch's cost.
    ///
    /// # Safety
    /// The job's steps must be as [`Stream::submit`] demands until its event ends.
    #[inline]
    pub unsafe fn add(&self, source: Source, job: &mut Job, waits: &[Arc<Event>], urgency: Urgency) -> Arc<Event> {
        let event = Event::new(source, job.command_type, mem::take(&mut job.cleanup), urgency.timed);
        let mut state = self.state.lock();
        if state.held.is_empty() && waits.is_empty() && job.uses.is_empty() {
            event.submitted(None, SmallVec::new());
            state.last = Some(self.send(&event, &mut job.steps, urgency));
            return event;
        }

        let steps = mem::take(&mut job.steps);
        let uses = mem::take(&mut job.uses);
        let order = job.order;
        let waits = waits.iter().cloned().collect();
        let ahead = SmallVec::new();
        let mut pending =
            Pending { event: event.clone(), steps, uses, order, urgency, waits, ahead, fetched: false, failure: None };
        self.subscribe(&pending);
        let has_turn = state.barriers == 0 && (!order.after_all || state.held.is_empty());
        if has_turn && self.is_ready(&mut pending) {
            state.last = Some(self.submit(&mut pending));
        } else {
            // The thread that will submit it is not the one that waits for it.
            pending.urgency.watched |= mem::take(&mut pending.urgency.awaited);
            state.barriers += usize::from(order.before_all);
            state.held.push_back(pending);
        }
        drop(state);
        event
    }

    /// Submits every held command that has become ready.
    pub fn advance(&self) {
        // Dropped after the lock, since they may hold the last reference to an object with a destructor callback.
        let mut submitted = Vec::new();
        let mut state = self.state.lock();
        let mut index = 0;
        while let Some(pending) = state.held.get_mut(index) {
            if (index == 0 || !pending.order.after_all) && self.is_ready(pending) {
                let ticket = self.submit(pending);
                let was_barrier = pending.order.before_all;
                state.last = Some(ticket);
                state.barriers -= usize::from(was_barrier);
                submitted.extend(state.held.remove(index));
            } else if pending.order.before_all {
                break;
            } else {
                index += 1;
            }
        }
        drop(state);
        if !submitted.is_empty() {
            self.stream.flush();
        }
    }

    /// Returns when every command added so far has ended.
    pub fn finish(&self) {
        let state = self.state.lock();
        let since_barrier = state.held.iter().rposition(|pending| pending.order.after_all).unwrap_or(0);
        let held: Vec<_> = state.held.range(since_barrier..).map(|pending| pending.event.clone()).collect();
        let last = state.last;
        drop(state);
        if let Some(ticket) = last {
            self.stream.wait(ticket);
        }
        held.iter().for_each(|event| _ = event.wait());
    }

    fn owns(&self, event: &Event) -> bool {
        event.scheduler().is_some_and(|scheduler| std::ptr::eq(scheduler, self))
    }

    fn subscribe(&self, pending: &Pending) {
        for wait in pending.waits.iter().filter(|wait| !wait.has_ended() && !self.owns(wait)) {
            wait.add_dependent(&pending.event);
        }
    }

    /// Whether a command whose turn it is can go to the stream, to run or to be reported as failed.
    fn is_ready(&self, pending: &mut Pending) -> bool {
        self.prune_waits(pending);
        if !pending.fetched {
            if pending.failure.is_some() {
                return true;
            }
            if !pending.waits.is_empty() {
                return false;
            }
            pending.fetched = true;
            let fetched = pending.uses.iter().try_for_each(|used| used.fetch(&mut pending.waits));
            pending.failure = fetched.err().map(Failure::fault);
            self.subscribe(pending);
            self.prune_waits(pending);
        }
        pending.waits.is_empty()
    }

    fn prune_waits(&self, pending: &mut Pending) {
        let Pending { waits, ahead, failure, .. } = pending;
        waits.retain(|wait| {
            if !wait.has_ended() {
                if !self.owns(wait) || wait.ticket().is_none() {
                    return true;
                }
                ahead.push(wait.clone());
            }
            if failure.is_none() {
                *failure = wait.failure().map(Failure::inherited);
            }
            false
        });
    }

    /// A command that has failed already still takes its turn, as a marker, so that events end in order.
    fn submit(&self, pending: &mut Pending) -> Ticket {
        let mut nothing = Steps::new();
        let steps = if pending.failure.is_some() {
            &mut nothing
        } else {
            pending.uses.iter().for_each(|used| used.commit());
            &mut pending.steps
        };
        pending.event.submitted(pending.failure.take(), mem::take(&mut pending.ahead));
        self.send(&pending.event, steps, pending.urgency)
    }

    #[inline]
    fn send(&self, event: &Arc<Event>, steps: &mut Steps, urgency: Urgency) -> Ticket {
        let ticket = if steps.len() > 1 {
            self.send_steps(event, steps, urgency)
        } else {
            self.send_one(Submission {
                command: steps.pop().unwrap_or(Command::Marker),
                urgency,
                completion: event.clone(),
            })
        };
        event.set_ticket(ticket);
        ticket
    }

    #[inline]
    fn send_one(&self, submission: Submission) -> Ticket {
        // SAFETY: the caller of `add` vouches for it until its event ends, which is no sooner than it is reported.
        unsafe { self.stream.submit(submission) }
    }

    /// The profile of a launch is the kernel's alone, without the steps around it.
    fn send_steps(&self, event: &Arc<Event>, steps: &mut Steps, urgency: Urgency) -> Ticket {
        let is_launch = |command: &Command| matches!(command, Command::Launch(_));
        let has_launch = steps.iter().any(is_launch);
        let count = steps.len();
        let mut ticket = Ticket::default();
        for (index, command) in steps.drain(..).enumerate() {
            let is_last = index + 1 == count;
            let step =
                StepCompletion { event: event.clone(), is_last, is_profiled: !has_launch || is_launch(&command) };
            let urgency = Urgency { watched: urgency.watched && is_last, ..urgency };
            ticket = self.send_one(Submission { command, urgency, completion: Arc::new(step) });
        }
        ticket
    }
}
