//! Enqueues a command buffer as several commands, each waiting for the one before, and a marker that stands for them all.

use std::mem;
use std::sync::Arc;

use opencl_sys as cl;
use weft_device::host_time;
use weft_journal::{DeviceTimes, Record, Span};

use super::recorded::Recorded;
use crate::event::Source;
use crate::scheduler::Arrival;
use crate::svm::SvmUse;
use crate::{CommandBuilder, Enqueue, Event, Profile, Queue, Result, headroom};

/// About what one command holds until it ends.
const LINK_SIZE: usize = 2 * size_of::<Arrival>() + size_of::<Event>();

pub(super) struct Chain<'a> {
    queue: &'a Arc<Queue>,
    request: Enqueue<'a>,
    is_timed: bool,
    links: Vec<Arrival>,
    uses_svm: bool,
    /// What the next link waits for.
    waits: Vec<Arc<Event>>,
    journal: Vec<JournalEntry>,
}

/// A command that `weft profile` is to hear of. Its layer sees only the application's own calls.
struct JournalEntry {
    command: Arc<Recorded>,
    event: Arc<Event>,
    call: Span,
}

impl<'a> Chain<'a> {
    pub fn new(queue: &'a Arc<Queue>, request: Enqueue<'a>, length: usize) -> Result<Self> {
        queue.admit(&request)?;
        headroom::check_for_copy(length * LINK_SIZE)?;
        let is_profiled = request.wants_event && queue.flags() & cl::CL_QUEUE_PROFILING_ENABLE != 0;
        Ok(Self {
            queue,
            request,
            is_timed: is_profiled || weft_journal::is_on(),
            links: Vec::with_capacity(length + 1),
            uses_svm: false,
            waits: request.waits.to_vec(),
            journal: Vec::new(),
        })
    }

    pub fn add_run(&mut self, describe: impl FnOnce(&mut CommandBuilder<'_>) -> Result<()>) -> Result<()> {
        self.add(Enqueue { wants_event: false, ..self.request }, self.is_timed, describe).map(drop)
    }

    pub fn add_single(&mut self, command: &Arc<Recorded>) -> Result<()> {
        // The chain has the order that a barrier asks for, and the queue's other commands are not to feel it.
        if command.command_type == cl::CL_COMMAND_BARRIER {
            return Ok(());
        }
        let start = host_time();
        let request = Enqueue { command_type: command.command_type, wants_event: false, ..self.request };
        let event = self.add(request, self.is_timed, |builder| command.describe(builder))?;
        if weft_journal::is_on() {
            self.journal.push(JournalEntry { command: command.clone(), event, call: Span::since(start) });
        }
        Ok(())
    }

    fn add(
        &mut self,
        request: Enqueue<'_>,
        is_timed: bool,
        describe: impl FnOnce(&mut CommandBuilder<'_>) -> Result<()>,
    ) -> Result<Arc<Event>> {
        headroom::check_for_new_work()?;
        let mut builder = CommandBuilder::new(self.queue, request);
        describe(&mut builder)?;
        let mut urgency = self.queue.settle(&request, &mut builder);
        urgency.timed |= is_timed;
        let CommandBuilder { mut job, gate, svm_use, .. } = builder;
        self.uses_svm |= svm_use != SvmUse::None;
        let source = Source::Queue(self.queue.clone());
        let event = Event::new(source, job.command_type, mem::take(&mut job.cleanup), urgency);
        let waits = mem::replace(&mut self.waits, gate.into_iter().chain([event.clone()]).collect());
        self.links.push(Arrival { event: event.clone(), job, waits, urgency });
        Ok(event)
    }

    /// Returns the marker's event.
    pub fn enqueue(mut self) -> Result<Arc<Event>> {
        let first_part = self.links.first().map(|link| link.event.clone());
        let journaled: Vec<_> = self.journal.iter().map(|entry| entry.event.clone()).collect();
        let event = self.add(self.request, false, |builder| {
            builder.job.cleanup.epilogue = Some(Box::new(move || journaled.iter().for_each(write_end)));
            Ok(())
        })?;
        self.journal.iter().for_each(|entry| entry.write(self.queue));
        if let Some(first_part) = first_part.filter(|_| self.is_timed) {
            event.set_first_part(first_part);
        }
        // SAFETY: each of the builder's methods has the job keep what its steps name, and that has gone to its event.
        unsafe { self.queue.scheduler.add_together(&mut self.links) };
        if self.uses_svm {
            self.queue.context.svm.in_flight.add(&event, SvmUse::Any);
        }
        self.queue.scheduler.stream(event.stream_index()).make_room();
        Ok(event)
    }
}

impl JournalEntry {
    fn write(&self, queue: &Arc<Queue>) {
        let Some(work) = self.command.work() else { return };
        let queue = Arc::as_ptr(queue) as u64;
        let event = Arc::as_ptr(&self.event) as u64;
        let function = self.command.function;
        weft_journal::write(&Record::Enqueued { queue, event, function, work, call: self.call, blocks: false });
    }
}

fn write_end(event: &Arc<Event>) {
    let times = event.profile().map(|Profile { queued, start, end, .. }| DeviceTimes { queued, start, end });
    weft_journal::write(&Record::Ended { event: Arc::as_ptr(event) as u64, times: times.ok() });
}
