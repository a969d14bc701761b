//! Events: the state of a command, or a state that the application sets.

use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use opencl_sys::{self as cl, cl_command_type, cl_int};
use smallvec::SmallVec;
use weft_device::{Completion, Ticket, Times, Urgency, host_time};
use weft_os::sync::{Condvar, Mutex};

use crate::job::Cleanup;
use crate::scheduler::{Dependent, Scheduler};
use crate::{Context, Error, Header, Object, Queue, Result, callbacks, ensure, error, fail};

const NO_TICKET: u64 = u64::MAX;

/// Is given the status that it asked for, or the error.
type Callback = Box<dyn FnOnce(cl_int) + Send>;

#[repr(C)]
pub struct Event {
    header: Header,
    source: Source,
    pub command_type: cl_command_type,
    /// Only ever falls, and only under the lock.
    status: AtomicI32,
    /// Of its last step, once that has been submitted to the scheduler's stream with this index.
    ticket: AtomicU64,
    stream: AtomicU8,
    /// Its stream will run it with no flush.
    is_watched: bool,
    state: Mutex<State>,
    ended: Condvar,
    /// As [`crate::CommandBuilder::gate`].
    pub(crate) gate: OnceLock<Arc<Event>>,
}

pub(crate) enum Source {
    Queue(Arc<Queue>),
    /// A command of the runtime's own.
    Internal(Arc<Scheduler>),
    User(Arc<Context>),
}

#[derive(Default)]
struct State {
    cleanup: Cleanup,
    /// Set as soon as the command is known to fail, which may be before its turn.
    failure: Option<Failure>,
    /// Events in the wait list that were ahead in the same stream or followed by it, and so not waited for.
    ahead: SmallVec<[Arc<Event>; 1]>,
    /// Commands that are held for this one.
    dependents: Vec<Dependent>,
    callbacks: Vec<(cl_int, Callback)>,
    profile: Option<Profile>,
    /// Of a command that runs as several, of which this is the last.
    first_part: Option<Arc<Event>>,
}

#[derive(Clone)]
pub(crate) struct Failure {
    pub error: Error,
    /// A device failed, as opposed to the application failing a user event.
    pub is_fault: bool,
}

/// Nanoseconds on the host's clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    pub queued: u64,
    pub submitted: u64,
    pub start: u64,
    pub end: u64,
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for Event {
    const NAME: &'static str = "event";
    const INVALID: cl_int = cl::CL_INVALID_EVENT;

    fn context(&self) -> Option<&Context> {
        self.owner().map(|context| &**context)
    }
}

impl Failure {
    pub fn fault(error: Error) -> Self {
        Self { error, is_fault: true }
    }

    /// The failure of a command that waited for the one that failed.
    pub fn inherited(mut self) -> Self {
        if self.error.code() != cl::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST {
            let cause = self.error.reason();
            self.error = error!(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "what it waited for failed: {cause}");
        }
        self
    }
}

impl Event {
    pub(crate) fn new(source: Source, command_type: cl_command_type, cleanup: Cleanup, urgency: Urgency) -> Arc<Self> {
        let status = if matches!(source, Source::User(_)) { cl::CL_SUBMITTED } else { cl::CL_QUEUED };
        let profile = urgency.timed.then(|| Profile { queued: host_time(), ..Profile::default() });
        Arc::new(Self {
            header: Header::new::<Self>(),
            source,
            command_type,
            status: status.into(),
            ticket: NO_TICKET.into(),
            stream: 0.into(),
            is_watched: urgency.watched,
            state: Mutex::new(State { cleanup, profile, ..State::default() }),
            ended: Condvar::new(),
            gate: OnceLock::new(),
        })
    }

    pub fn user(context: &Arc<Context>) -> Arc<Self> {
        Self::new(Source::User(context.clone()), cl::CL_COMMAND_USER, Cleanup::default(), Urgency::default())
    }

    /// Every event that the application can hold has one.
    pub fn owner(&self) -> Option<&Arc<Context>> {
        match &self.source {
            Source::Queue(queue) => Some(&queue.context),
            Source::User(context) => Some(context),
            Source::Internal(_) => None,
        }
    }

    pub fn queue(&self) -> Option<&Arc<Queue>> {
        if let Source::Queue(queue) = &self.source { Some(queue) } else { None }
    }

    pub(crate) fn scheduler(&self) -> Option<&Arc<Scheduler>> {
        match &self.source {
            Source::Queue(queue) => Some(&queue.scheduler),
            Source::Internal(scheduler) => Some(scheduler),
            Source::User(_) => None,
        }
    }

    pub fn status(&self) -> cl_int {
        self.status.load(Ordering::Acquire)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.status() <= cl::CL_COMPLETE
    }

    pub(crate) fn ticket(&self) -> Option<Ticket> {
        Some(Ticket(self.ticket.load(Ordering::Acquire))).filter(|ticket| ticket.0 != NO_TICKET)
    }

    /// 0 until it has a ticket.
    pub(crate) fn stream_index(&self) -> usize {
        self.stream.load(Ordering::Relaxed).into()
    }

    pub(crate) fn set_ticket(&self, stream: usize, ticket: Ticket) {
        self.stream.store(stream as u8, Ordering::Relaxed);
        self.ticket.store(ticket.0, Ordering::Release);
    }

    pub(crate) fn failure(&self) -> Option<Failure> {
        if self.status() == cl::CL_COMPLETE { None } else { self.state.lock().failure.clone() }
    }

    /// Whether its command keeps an object until it ends.
    pub(crate) fn retains<T>(&self, object: &Arc<T>) -> bool {
        let state = self.state.lock();
        state.cleanup.retained.iter().any(|kept| std::ptr::addr_eq(Arc::as_ptr(kept), Arc::as_ptr(object)))
    }

    pub fn profile(&self) -> Result<Profile> {
        let status = self.status();
        let state = self.state.lock();
        let Some(profile) = state.profile else {
            fail!(CL_PROFILING_INFO_NOT_AVAILABLE, "the event is not from a queue with CL_QUEUE_PROFILING_ENABLE");
        };
        ensure!(status == cl::CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE, "the event's status is {status}");
        let first_part = state.first_part.clone();
        drop(state);
        let first = first_part.map_or(Ok(profile), |part| part.profile())?;
        Ok(Profile { end: profile.end, ..first })
    }

    /// Has the profile begin with that of an earlier command.
    pub(crate) fn set_first_part(&self, part: Arc<Self>) {
        self.state.lock().first_part = Some(part);
    }

    /// Returns when the event has ended, with its error if it failed.
    pub fn wait(&self) -> Result<()> {
        if !self.has_ended() {
            match (self.scheduler(), self.ticket()) {
                (Some(scheduler), Some(ticket)) => scheduler.stream(self.stream_index()).wait(ticket),
                _ => self.ended.wait_while(&mut self.state.lock(), |_| !self.has_ended()),
            }
        }
        if let Some(gate) = self.gate.get() {
            gate.wait()?;
        }
        self.failure().map_or(Ok(()), |failure| Err(failure.error))
    }

    /// clWaitForEvents.
    pub fn wait_for_all(events: &[Arc<Self>]) -> Result<()> {
        if let Some(context) = events.first().and_then(|first| first.owner()) {
            events.iter().try_for_each(|event| context.check_owns(&**event))?;
        }
        // A flush before the wait would wake another thread to run what this one is about to. So it comes afterwards,
        // unless the event is held, perhaps for something that later commands lead the application to do.
        flush_queues(events.iter().filter(|event| event.ticket().is_none()));
        let first_error = events.iter().map(|event| event.wait()).fold(Ok(()), Result::and);
        flush_queues(events.iter());
        first_error.map_err(|error| error.with_code(cl::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST))
    }

    /// Calls back once the event has reached a status or failed: at once, if it has already.
    pub fn add_callback(&self, wanted: cl_int, callback: impl FnOnce(cl_int) + Send + 'static) -> Result<()> {
        let is_status = matches!(wanted, cl::CL_SUBMITTED | cl::CL_RUNNING | cl::CL_COMPLETE);
        ensure!(is_status, CL_INVALID_VALUE, "no callback can be set for the status {wanted}");
        if self.scheduler().is_some() {
            callbacks::start().map_err(|error| error!(CL_OUT_OF_RESOURCES, "no thread for callbacks: {error}"))?;
        }
        let mut state = self.state.lock();
        let status = self.status();
        if status > wanted {
            state.callbacks.push((wanted, Box::new(callback)));
        } else {
            drop(state);
            callback(if status < 0 { status } else { wanted });
        }
        Ok(())
    }

    /// clSetUserEventStatus. The callbacks run on this thread.
    pub fn set_user_status(&self, status: cl_int) -> Result<()> {
        ensure!(matches!(self.source, Source::User(_)), CL_INVALID_EVENT, "the event is not a user event");
        ensure!(status <= cl::CL_COMPLETE, CL_INVALID_VALUE, "{status} is neither CL_COMPLETE nor negative");
        let mut state = self.state.lock();
        ensure!(!self.has_ended(), CL_INVALID_OPERATION, "the event's status has been set already");
        if status < 0 {
            let error = Error::new(status, format_args!("a user event was given the status {status}"));
            state.failure = Some(Failure { error, is_fault: false });
        }
        let due = self.reach(&mut state, status);
        self.release_dependents(state);
        due.into_iter().for_each(|(status, callback)| callback(status));
        Ok(())
    }

    /// Asks that a held command be woken when this event ends. Says whether it will be: not if it has ended already.
    pub(crate) fn add_dependent(&self, dependent: Dependent) -> bool {
        let mut state = self.state.lock();
        let is_in_time = !self.has_ended();
        if is_in_time {
            state.dependents.push(dependent);
        }
        is_in_time
    }

    pub(crate) fn visit_dependents(&self, visit: impl FnMut(&Dependent)) {
        self.state.lock().dependents.iter().for_each(visit);
    }

    /// Sees to it that a command in a stream ends with no further call. One that is held is flushed when it is let go.
    pub(crate) fn flush_if_unwatched(&self) {
        if let Some(scheduler) = self.scheduler().filter(|_| !self.is_watched && self.ticket().is_some()) {
            scheduler.stream(self.stream_index()).flush();
        }
    }

    /// Fails a command that has begun.
    pub(crate) fn record_fault(&self, error: Error) {
        self.state.lock().failure.get_or_insert(Failure::fault(error));
    }

    /// Notes that the command is about to go to its stream.
    pub(crate) fn submitted(&self, failure: Option<Failure>, ahead: SmallVec<[Arc<Event>; 1]>) {
        let mut state = self.state.lock();
        state.failure = failure;
        state.ahead = ahead;
        if let Some(profile) = &mut state.profile {
            profile.submitted = host_time();
        }
        self.announce(&mut state, cl::CL_SUBMITTED);
    }

    /// Takes in the outcome of one of the command's steps.
    fn record(state: &mut State, outcome: weft_device::Result<Option<Times>>) {
        match (outcome, &mut state.profile) {
            (Err(error), _) => _ = state.failure.get_or_insert_with(|| Failure::fault(error.into())),
            (Ok(Some(times)), Some(profile)) => {
                // A device's clock is placed on the host's only roughly, and durations matter more than instants.
                let start = times.start.max(profile.submitted).max(profile.end);
                profile.start = if profile.end == 0 { start } else { profile.start };
                profile.end = start + times.end.saturating_sub(times.start);
            }
            (Ok(_), _) => {}
        }
    }

    /// Lowers the status, and returns the callbacks that are now due, each with its argument.
    fn reach(&self, state: &mut State, status: cl_int) -> Vec<(cl_int, Callback)> {
        self.status.store(status, Ordering::Release);
        if state.callbacks.is_empty() {
            return Vec::new();
        }
        let mut due: Vec<_> = state.callbacks.extract_if(.., |(wanted, _)| status <= *wanted).collect();
        due.sort_by_key(|(wanted, _)| -wanted);
        due.into_iter().map(|(wanted, callback)| (if status < 0 { status } else { wanted }, callback)).collect()
    }

    fn announce(&self, state: &mut State, status: cl_int) {
        for (status, callback) in self.reach(state, status) {
            callbacks::post(move || callback(status));
        }
    }

    fn release_dependents(&self, mut state: weft_os::sync::MutexGuard<'_, State>) {
        let dependents = std::mem::take(&mut state.dependents);
        let failure = state.failure.clone();
        drop(state);
        self.ended.notify_all();
        if !dependents.is_empty() {
            Scheduler::wake(&dependents, failure.as_ref());
        }
    }

    /// Takes in the outcome of the command's last step.
    fn end(&self, outcome: weft_device::Result<Option<Times>>) {
        let mut state = self.state.lock();
        Self::record(&mut state, outcome);
        let cleanup = std::mem::take(&mut state.cleanup);
        let ahead = std::mem::take(&mut state.ahead);
        let failure = state.failure.clone();
        drop(state);

        let failure = failure.or_else(|| ahead.iter().find_map(|event| event.failure()).map(Failure::inherited));
        if let Some(Failure { error, is_fault: true }) = &failure {
            self.report(error);
        }
        // Before the status changes, so that whoever sees it also sees printf's output and the memory freed.
        cleanup.conclude(failure.is_none());

        let mut state = self.state.lock();
        let status = failure.as_ref().map_or(cl::CL_COMPLETE, |failure| failure.error.code());
        state.failure = failure;
        self.announce(&mut state, status);
        self.release_dependents(state);
    }

    /// Tells whoever may want to know that a device failed this command.
    #[cold]
    fn report(&self, error: &Error) {
        let Source::Queue(queue) = &self.source else { return };
        let sentence = format!("a command of type {:#x} failed: {error}", self.command_type);
        tracing::error!("{sentence}");
        queue.note_fault(error);
        if queue.context.error_callback.is_some() && callbacks::start().is_ok() {
            let context = queue.context.clone();
            callbacks::post(move || context.notify(&sentence));
        }
    }
}

/// Flushes a queue once for each run of its events.
fn flush_queues<'a>(events: impl Iterator<Item = &'a Arc<Event>>) {
    let mut last = None;
    for queue in events.filter_map(|event| event.queue()) {
        if last.replace(Arc::as_ptr(queue)) != Some(Arc::as_ptr(queue)) {
            queue.flush();
        }
    }
}

impl Completion for Event {
    fn started(&self) {
        let mut state = self.state.lock();
        if self.status() > cl::CL_RUNNING {
            self.announce(&mut state, cl::CL_RUNNING);
        }
    }

    fn finished(&self, outcome: weft_device::Result<Times>) {
        self.end(outcome.map(Some));
    }
}

/// Hears of one step of a command that has several.
pub(crate) struct StepCompletion {
    pub event: Arc<Event>,
    pub is_profiled: bool,
    pub after: AfterStep,
}

#[derive(Clone, Copy)]
pub(crate) enum AfterStep {
    /// The next step is in the stream already.
    Continue,
    /// The scheduler holds the command under this sequence number, for its sequel.
    Resume(u64),
    End,
}

impl Completion for StepCompletion {
    fn started(&self) {
        self.event.started();
    }

    fn finished(&self, outcome: weft_device::Result<Times>) {
        let outcome = outcome.map(|times| self.is_profiled.then_some(times));
        if let AfterStep::End = self.after {
            return self.event.end(outcome);
        }
        Event::record(&mut self.event.state.lock(), outcome);
        if let (AfterStep::Resume(sequence), Some(scheduler)) = (self.after, self.event.scheduler()) {
            scheduler.resume(sequence);
        }
    }
}
