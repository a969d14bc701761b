//! A scheduler's streams: which one a command goes to, and how its steps are submitted.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};

use opencl_sys as cl;
use smallvec::{SmallVec, smallvec};
use weft_device::{Command, Hints, Stream, Submission, Ticket, Urgency};

use super::auto_flush::AutoFlush;
use crate::event::{AfterStep, StepCompletion};
use crate::job::Steps;
use crate::{Device, Event, Result};

pub(super) struct Streams {
    device: Arc<dyn weft_device::Device>,
    hints: Hints,
    first: AutoFlush,
    /// Made in order, under the scheduler's lock.
    others: Box<[OnceLock<AutoFlush>]>,
}

/// What has been submitted, as far as later commands need to know. Events are weak, since each keeps its queue alive.
pub(super) struct History {
    /// One for each stream that exists.
    tails: SmallVec<[Tail; 1]>,
    /// Where the next command goes if no stream is idle.
    round_robin: usize,
    /// The last command that keeps all later ones back, in an out-of-order queue.
    pub last_barrier: Weak<Event>,
    /// The last command to claim the queue's printf buffer, in an out-of-order queue.
    pub last_printer: Weak<Event>,
    /// Other queues' commands that the first stream waits for by itself, the oldest first. Some may have ended.
    followed: VecDeque<Weak<Event>>,
}

/// The last command in a stream.
#[derive(Default)]
struct Tail {
    ticket: Option<Ticket>,
    /// Kept up only for commands that may run out of order.
    event: Weak<Event>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            tails: smallvec![Tail::default()],
            round_robin: 0,
            last_barrier: Weak::new(),
            last_printer: Weak::new(),
            followed: VecDeque::new(),
        }
    }
}

impl History {
    /// Each with its stream's index.
    pub fn last_tickets(&self) -> impl Iterator<Item = (usize, Ticket)> {
        self.tails.iter().enumerate().filter_map(|(index, tail)| Some((index, tail.ticket?)))
    }

    pub fn last_events(&self) -> impl Iterator<Item = Arc<Event>> {
        self.tails.iter().filter_map(|tail| tail.event.upgrade())
    }

    /// Whether a command that has been submitted may still be waiting for another queue's.
    pub fn is_following(&mut self) -> bool {
        self.forget_ended();
        !self.followed.is_empty()
    }

    fn forget_ended(&mut self) {
        while self.followed.pop_front_if(|event| event.upgrade().is_none_or(|event| event.has_ended())).is_some() {}
    }

    pub fn set_last_event(&mut self, stream: usize, event: &Arc<Event>) {
        self.tails[stream].event = Arc::downgrade(event);
    }

    /// Whether a command that has been submitted to one of these streams has none behind it.
    pub fn is_last(&self, event: &Event) -> bool {
        self.tails[event.stream_index()].ticket == event.ticket()
    }
}

impl Streams {
    pub fn new(device: &Device, max_streams: usize, hints: Hints) -> Result<Self> {
        let device = device.back_end.clone();
        let first = AutoFlush::new(&*device, hints)?;
        Ok(Self { device, hints, first, others: (1..max_streams).map(|_| OnceLock::new()).collect() })
    }

    pub fn can_grow(&self) -> bool {
        !self.others.is_empty()
    }

    #[inline]
    pub fn are_several(&self) -> bool {
        self.others.first().is_some_and(|second| second.get().is_some())
    }

    /// An index from [`Self::choose`], or 0.
    #[inline]
    pub fn get(&self, index: usize) -> &AutoFlush {
        let other = index.checked_sub(1).and_then(|index| self.others[index].get());
        other.unwrap_or(&self.first)
    }

    pub fn all(&self) -> impl Iterator<Item = &AutoFlush> {
        [&self.first].into_iter().chain(self.others.iter().map_while(OnceLock::get))
    }

    /// The stream for a command that depends on nothing unfinished: an idle one, or a new one, or each in turn.
    pub fn choose(&self, history: &mut History) -> usize {
        let is_idle = |tail: &Tail| tail.event.upgrade().is_none_or(|event| event.has_ended());
        if let Some(idle) = history.tails.iter().position(is_idle) {
            return idle;
        }
        let count = history.tails.len();
        if let Some(vacant) = self.others.get(count - 1)
            && let Ok(stream) = AutoFlush::new(&*self.device, self.hints)
        {
            vacant.get_or_init(|| stream);
            history.tails.push(Tail::default());
            return count;
        }
        let next = history.round_robin % count;
        history.round_robin = next + 1;
        next
    }

    /// Has the first stream's next command wait for an event of another, if the device can do that without the host.
    pub fn follow(&self, history: &mut History, event: &Arc<Event>) -> bool {
        let Some((scheduler, ticket)) = event.scheduler().zip(event.ticket()) else { return false };
        let leader = scheduler.streams.get(event.stream_index());
        let follows = self.first.inner().follow(leader.inner(), ticket);
        if follows {
            history.forget_ended();
            history.followed.push_back(Arc::downgrade(event));
        }
        follows
    }

    /// Submits all that is left of a command, which ends with the last step.
    ///
    /// # Safety
    /// The steps must be as [`Stream::submit`] demands until the event ends.
    #[inline]
    pub unsafe fn submit(
        &self,
        index: usize,
        history: &mut History,
        event: &Arc<Event>,
        steps: &mut Steps,
        urgency: Urgency,
    ) {
        let ticket = if steps.len() > 1 {
            // SAFETY: the caller's promise is the same.
            unsafe { self.submit_steps(index, history, event, steps, urgency, AfterStep::End) }
        } else {
            let step = steps.pop().unwrap_or(Command::Marker);
            // SAFETY: the caller vouches for the step until the event ends, which is when the step is reported.
            unsafe { self.get(index).submit(Submission { command: step, urgency, completion: event.clone() }) }
        };
        history.tails[index].ticket = Some(ticket);
        event.set_ticket(index, ticket);
    }

    /// Returns the last step's ticket. The profile of a launch is the kernel's alone, without the steps around it.
    ///
    /// # Safety
    /// As for [`Self::submit`].
    pub unsafe fn submit_steps(
        &self,
        index: usize,
        history: &mut History,
        event: &Arc<Event>,
        steps: &mut Steps,
        urgency: Urgency,
        after_last: AfterStep,
    ) -> Ticket {
        if steps.is_empty() {
            steps.push(Command::Marker);
        }
        let is_launch = |step: &Command| matches!(step, Command::Launch(_));
        let is_one_launch = event.command_type != cl::CL_COMMAND_COMMAND_BUFFER_KHR && steps.iter().any(is_launch);
        let count = steps.len();
        let mut ticket = Ticket::default();
        for (number, step) in (1..).zip(steps.drain(..)) {
            let is_last = number == count;
            let completion = StepCompletion {
                event: event.clone(),
                is_profiled: urgency.timed && (!is_one_launch || is_launch(&step)),
                after: if is_last { after_last } else { AfterStep::Continue },
            };
            let urgency = Urgency { watched: urgency.watched && is_last, ..urgency };
            let submission = Submission { command: step, urgency, completion: Arc::new(completion) };
            // SAFETY: the caller vouches for the step until the event ends, which is no sooner than it is reported.
            ticket = unsafe { self.get(index).submit(submission) };
        }
        history.tails[index].ticket = Some(ticket);
        ticket
    }
}
