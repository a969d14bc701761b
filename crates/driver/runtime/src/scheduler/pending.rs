//! One command on its way from the queue to a stream.

use std::mem;
use std::sync::Arc;

use smallvec::SmallVec;
use weft_device::Urgency;

use super::streams::History;
use super::{Dependent, Scheduler, Sequence};
use crate::Event;
use crate::event::{AfterStep, Failure, Source};
use crate::job::{Job, Order, Sequel, Steps, Uses};

pub(super) struct Pending {
    pub sequence: Sequence,
    pub event: Arc<Event>,
    pub order: Order,
    steps: Steps,
    sequel: Option<Sequel>,
    uses: Uses,
    prints: bool,
    urgency: Urgency,
    stage: Stage,
    /// The index of its stream, once that is settled.
    stream: Option<usize>,
    waits: SmallVec<[Wait; 2]>,
    /// Those of its wait list that its stream has or follows, and that have not finished.
    ahead: SmallVec<[Arc<Event>; 1]>,
    failure: Option<Failure>,
}

/// What a command is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Turn,
    Events,
    /// Its buffers are fetched when all else is ready, because only then is it known which device wrote them last.
    Memory,
    /// Its steps are running, and its sequel depends on what they leave.
    Steps,
    /// Nothing: its sequel is due.
    Sequel,
}

struct Wait {
    event: Arc<Event>,
    /// It does not if it waits only for the sake of the queue's order.
    inherits_failure: bool,
}

impl Pending {
    /// # Safety
    /// As for [`Scheduler::add`].
    pub unsafe fn new(
        sequence: Sequence,
        event: Arc<Event>,
        job: &mut Job,
        waits: &[Arc<Event>],
        urgency: Urgency,
    ) -> Self {
        Self {
            sequence,
            event,
            order: job.order,
            steps: mem::take(&mut job.steps),
            sequel: job.sequel.take(),
            uses: mem::take(&mut job.uses),
            prints: job.prints,
            urgency,
            stage: Stage::Turn,
            stream: None,
            waits: waits.iter().map(|event| Wait { event: event.clone(), inherits_failure: true }).collect(),
            ahead: SmallVec::new(),
            failure: None,
        }
    }

    /// Notes that the thread which will submit it is not the one that waits for it.
    pub fn hand_over(&mut self) {
        self.urgency.watched |= mem::take(&mut self.urgency.awaited);
    }

    /// From now on it is only a marker, which keeps its place in the queue's order and ends with the failure.
    pub fn fail(&mut self, failure: Failure) {
        if self.failure.is_some() {
            return;
        }
        self.failure = Some(failure);
        // Transfers that have been started for it may use the application's memory, so those are still waited for.
        if self.stage == Stage::Events {
            self.waits.retain(|wait| !wait.inherits_failure);
        }
    }

    pub fn resume(&mut self) {
        self.stage = Stage::Sequel;
    }

    /// Takes a command whose turn has come as far as it can go, and says whether all of it has been submitted.
    pub fn poll(&mut self, scheduler: &Arc<Scheduler>, history: &mut History) -> bool {
        if self.stage == Stage::Turn {
            self.stage = Stage::Events;
            self.take_turn(scheduler, history);
            self.subscribe(scheduler, history);
        }
        if !self.has_met_waits(scheduler, history) {
            return false;
        }
        let stream = *self.stream.get_or_insert_with(|| scheduler.streams.choose(history));
        if self.stage == Stage::Events {
            self.stage = Stage::Memory;
            self.fetch_memory(scheduler, history, stream);
            self.subscribe(scheduler, history);
            if !self.has_met_waits(scheduler, history) {
                return false;
            }
        }
        match self.stage {
            Stage::Memory => self.submit(scheduler, history, stream),
            Stage::Sequel => self.submit_sequel(scheduler, history, stream),
            _ => return false,
        }
        if self.order != Order::InOrder {
            history.set_last_event(stream, &self.event);
            if self.order.is_before_all() {
                history.last_barrier = Arc::downgrade(&self.event);
            }
        }
        self.stage != Stage::Steps
    }

    /// What the queue's order puts before it has been submitted. With several streams, it must be waited for too.
    fn take_turn(&mut self, scheduler: &Scheduler, history: &History) {
        if self.order == Order::InOrder || !scheduler.streams.can_grow() {
            self.stream = Some(0);
        } else if self.order.is_after_all() {
            history.last_events().for_each(|event| self.follow(event));
        } else if let Some(barrier) = history.last_barrier.upgrade() {
            self.follow(barrier);
        }
    }

    fn follow(&mut self, event: Arc<Event>) {
        self.waits.push(Wait { event, inherits_failure: false });
    }

    fn fetch_memory(&mut self, scheduler: &Arc<Scheduler>, history: &mut History, stream: usize) {
        if self.failure.is_some() {
            return;
        }
        if self.prints && self.order != Order::InOrder {
            let previous = mem::replace(&mut history.last_printer, Arc::downgrade(&self.event));
            previous.upgrade().into_iter().for_each(|previous| self.follow(previous));
        }
        let urgency = Urgency { awaited: self.urgency.awaited, ..Urgency::default() };
        let mut run_ahead = |mut job: Job| {
            let event = Event::new(Source::Internal(scheduler.clone()), job.command_type, job.cleanup, urgency);
            event.submitted(None, SmallVec::new());
            // SAFETY: `fetch` gives only jobs that keep the memory which they name.
            unsafe { scheduler.streams.submit(stream, history, &event, &mut job.steps, urgency) };
            history.set_last_event(stream, &event);
            event
        };
        let mut arrivals = Vec::new();
        let fetched = self.uses.iter().try_for_each(|used| used.fetch(&mut run_ahead, &mut arrivals));
        self.waits.extend(arrivals.into_iter().map(|event| Wait { event, inherits_failure: true }));
        self.failure = fetched.err().map(Failure::fault);
    }

    /// Drops the waits that are met, and asks the others to wake this command.
    fn subscribe(&mut self, scheduler: &Arc<Scheduler>, history: &mut History) {
        if self.stream.is_none() {
            self.stream = self.waits.iter().find_map(|wait| stream_to_join(scheduler, history, &wait.event));
        }
        for wait in mem::take(&mut self.waits) {
            let is_moot = wait.inherits_failure && self.failure.is_some() && self.stage == Stage::Events;
            if is_moot {
                continue;
            }
            let Wait { ref event, inherits_failure } = wait;
            let dependent = || Dependent { scheduler: scheduler.clone(), sequence: self.sequence, inherits_failure };
            let is_met = self.is_met(scheduler, event)
                || self.order == Order::InOrder && scheduler.streams.follow(history, event);
            if is_met || !event.add_dependent(dependent()) {
                self.retire(wait);
            } else {
                event.flush_if_unwatched();
                self.waits.push(wait);
            }
        }
    }

    /// Stops at the first wait that is not met, so that a long list is not read again for each event in it.
    fn has_met_waits(&mut self, scheduler: &Scheduler, history: &History) -> bool {
        while let Some(wait) = self.waits.pop() {
            if self.stream.is_none() {
                self.stream = stream_to_join(scheduler, history, &wait.event);
            }
            if !self.is_met(scheduler, &wait.event) {
                self.waits.push(wait);
                return false;
            }
            self.retire(wait);
        }
        true
    }

    /// Whether an event has ended, or is ahead in this command's stream.
    fn is_met(&self, scheduler: &Scheduler, event: &Event) -> bool {
        let is_submitted_here = || scheduler.owns(event) && event.ticket().is_some();
        event.has_ended() || is_submitted_here() && self.stream == Some(event.stream_index())
    }

    /// Takes in what is known of a wait that is met.
    fn retire(&mut self, Wait { event, inherits_failure }: Wait) {
        if !inherits_failure {
            return;
        }
        let has_ended = event.has_ended();
        if let Some(failure) = event.failure() {
            self.fail(failure.inherited());
        }
        if !has_ended {
            self.ahead.push(event);
        }
    }

    fn submit(&mut self, scheduler: &Scheduler, history: &mut History, stream: usize) {
        let failure = self.failure.take();
        let has_failed = failure.is_some();
        self.event.submitted(failure, mem::take(&mut self.ahead));
        if has_failed {
            // SAFETY: there are no steps.
            return unsafe { scheduler.streams.submit(stream, history, &self.event, &mut Steps::new(), self.urgency) };
        }
        self.uses.iter().for_each(|used| used.commit());
        if self.sequel.is_none() {
            // SAFETY: whoever made `self` vouches for the steps.
            return unsafe { scheduler.streams.submit(stream, history, &self.event, &mut self.steps, self.urgency) };
        }
        self.stage = Stage::Steps;
        let urgency = Urgency { watched: true, awaited: false, ..self.urgency };
        let after = AfterStep::Resume(self.sequence);
        // SAFETY: as above.
        unsafe { scheduler.streams.submit_steps(stream, history, &self.event, &mut self.steps, urgency, after) };
    }

    fn submit_sequel(&mut self, scheduler: &Scheduler, history: &mut History, stream: usize) {
        let sequel = self.sequel.take().filter(|_| self.event.failure().is_none());
        match sequel.map(|sequel| sequel()) {
            Some(Ok(steps)) => self.steps = steps,
            Some(Err(error)) => self.event.record_fault(error),
            None => {}
        }
        let urgency = Urgency { timed: false, ..self.urgency };
        let streams = &scheduler.streams;
        // SAFETY: whoever made `self` vouches for the sequel's steps.
        let ticket =
            unsafe { streams.submit_steps(stream, history, &self.event, &mut self.steps, urgency, AfterStep::End) };
        self.event.set_ticket(stream, ticket);
    }
}

/// The stream where a command that waits for this event would come straight behind it, if there is one. Anywhere
/// further back, it would also wait for commands that it does not depend on.
fn stream_to_join(scheduler: &Scheduler, history: &History, event: &Event) -> Option<usize> {
    let is_in_stream = scheduler.owns(event) && event.ticket().is_some() && !event.has_ended();
    (is_in_stream && history.is_last(event)).then(|| event.stream_index())
}
