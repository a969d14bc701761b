//! Runs one stream's commands on the server, and reports them.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use weft_device::{
    Command, Completion, Fill, Result, Side, Stream, Submission, Ticket, Times, Transfer, Urgency, host_time,
};
use weft_os::sync::{Condvar, Mutex};

use super::objects::Kernel;
use super::output::Output;
use crate::pieces::{Pieces, packed};
use crate::protocol::{Id, Reply, Step, malformed, put_frame};

/// Bounds the memory of the commands that have been read and not yet run.
#[derive(Default)]
pub struct Room {
    used: Mutex<usize>,
    freed: Condvar,
}

impl Room {
    const SIZE: usize = 16 << 20;

    pub fn is_full(&self) -> bool {
        *self.used.lock() >= Self::SIZE
    }

    pub fn wait(&self) {
        self.freed.wait_while(&mut self.used.lock(), |used| *used >= Self::SIZE);
    }
}

pub struct Item {
    pub step: Step,
    pub payload: Vec<u8>,
    /// That of a launch.
    pub kernel: Option<Arc<Kernel>>,
    pub watched: bool,
    pub timed: bool,
}

impl Item {
    fn size(&self) -> usize {
        size_of::<Self>() + self.payload.len()
    }

    fn fits_its_payload(&self) -> bool {
        let size = self.payload.len();
        match self.step {
            Step::Upload { extent, .. } => extent.into_iter().try_fold(1, u64::checked_mul) == Some(size as u64),
            Step::Fill { .. } => size.is_power_of_two() && size <= 128,
            _ => true,
        }
    }
}

pub struct Lane {
    backlog: Mutex<Backlog>,
    runner: Mutex<Runner>,
    room: Arc<Room>,
}

#[derive(Default)]
struct Backlog {
    items: Vec<Item>,
    has_thread: bool,
}

/// The outcomes that the device has reported, oldest first.
#[derive(Default)]
struct Outcomes(Mutex<VecDeque<Result<Times>>>);

impl Completion for Outcomes {
    fn started(&self) {}

    fn finished(&self, outcome: Result<Times>) {
        self.0.lock().push_back(outcome);
    }
}

struct Runner {
    id: Id,
    stream: Result<Box<dyn Stream>>,
    output: Arc<Output>,
    outcomes: Arc<Outcomes>,
    /// Commands that the device has.
    submitted: VecDeque<(Ticket, Urgency)>,
    /// Of the pieces so far of a transfer.
    partial: Option<Result<Times>>,
    /// Commands that have succeeded and are not yet counted in `frames`.
    done: u32,
    frames: Vec<u8>,
}

impl Lane {
    /// A stream that could not be made fails every command.
    pub fn new(id: Id, stream: Result<Box<dyn Stream>>, output: Arc<Output>, room: Arc<Room>) -> Self {
        let (outcomes, submitted, frames) = Default::default();
        let runner = Runner { id, stream, output, outcomes, submitted, partial: None, done: 0, frames };
        Self { backlog: Mutex::default(), runner: Mutex::new(runner), room }
    }

    /// Says whether the caller must see to it that a thread calls [`Self::run`].
    pub fn push(&self, item: Item) -> io::Result<bool> {
        if !item.fits_its_payload() {
            return Err(malformed("a frame is malformed: its payload does not fit its command"));
        }
        *self.room.used.lock() += item.size();
        let mut backlog = self.backlog.lock();
        backlog.items.push(item);
        Ok(!std::mem::replace(&mut backlog.has_thread, true))
    }

    pub fn run(&self) {
        let mut runner = self.runner.lock();
        loop {
            let mut backlog = self.backlog.lock();
            let items = std::mem::take(&mut backlog.items);
            backlog.has_thread = !items.is_empty();
            drop(backlog);
            if items.is_empty() {
                return;
            }
            let size: usize = items.iter().map(Item::size).sum();
            items.into_iter().for_each(|item| runner.start(item));
            runner.settle();
            runner.flush();
            *self.room.used.lock() -= size;
            self.room.freed.notify_all();
        }
    }
}

impl Runner {
    fn start(&mut self, Item { step, payload, kernel, watched, timed }: Item) {
        // This thread waits for everything that it submits.
        let urgency = Urgency { watched, timed, awaited: true };
        let command = match step {
            Step::Upload { target, extent, is_last } => {
                self.transfer(Transfer::new(packed(payload.as_ptr(), extent), target, extent), urgency);
                return if is_last {
                    self.end_transfer(urgency)
                };
            }
            Step::Download { source, extent } => return self.download(source, extent, urgency),
            Step::Copy(transfer) => Ok(Command::Transfer(transfer)),
            Step::Fill { target, extent } => Ok(Command::Fill(Fill::new(target, extent, &payload))),
            Step::Launch(call) if let Some(kernel) = kernel => kernel.launch(&call, &payload).map(Command::Launch),
            Step::Launch(_) | Step::Marker => Ok(Command::Marker),
        };
        match command.and_then(|command| self.submit(command, urgency)) {
            Ok(ticket) => self.submitted.push_back((ticket, urgency)),
            Err(error) => {
                self.settle();
                self.report(Err(error), urgency);
            }
        }
    }

    fn submit(&self, command: Command, urgency: Urgency) -> Result<Ticket> {
        let stream = self.stream.as_ref().map_err(Clone::clone)?;
        // SAFETY: this thread waits for each transfer before it drops the host's bytes. The client, which runs its own
        // code here and so is trusted, keeps the device's memory until it has the report.
        Ok(unsafe { stream.submit(Submission { command, urgency, completion: self.outcomes.clone() }) })
    }

    fn wait(&self, ticket: Ticket) {
        self.stream.iter().for_each(|stream| stream.wait(ticket));
    }

    fn next_outcome(&self) -> Result<Times> {
        self.outcomes.0.lock().pop_front().expect("a stream reports a command before a wait for it returns")
    }

    /// Waits for all that the device has, and reports it. The client hears at once of a command that it watches.
    fn settle(&mut self) {
        if self.submitted.len() > 1 && self.submitted.iter().any(|(_, urgency)| urgency.watched) {
            // So that a GPU goes on with the later ones meanwhile.
            self.stream.iter().for_each(|stream| stream.flush());
        }
        while let Some(last) = self.submitted.len().checked_sub(1) {
            let index = self.submitted.iter().position(|(_, urgency)| urgency.watched).unwrap_or(last);
            self.wait(self.submitted[index].0);
            for _ in 0..=index {
                let urgency = self.submitted.pop_front().map(|(_, urgency)| urgency).unwrap_or_default();
                self.report(self.next_outcome(), urgency);
            }
        }
    }

    /// Runs one piece of a transfer to its end, unless an earlier piece has failed. Says whether all is well.
    fn transfer(&mut self, transfer: Transfer, urgency: Urgency) -> bool {
        self.settle();
        let outcome = self.partial.take().transpose().and_then(|earlier| {
            self.wait(self.submit(Command::Transfer(transfer), urgency)?);
            self.next_outcome().map(|times| Times { start: earlier.unwrap_or(times).start, ..times })
        });
        self.partial.insert(outcome).is_ok()
    }

    fn end_transfer(&mut self, urgency: Urgency) {
        let outcome = self.partial.take().unwrap_or(Ok(Times::default()));
        self.report(outcome, urgency);
    }

    fn download(&mut self, source: Side, extent: [u64; 3], urgency: Urgency) {
        let mut bytes = Vec::new();
        for piece in Pieces::of(extent) {
            bytes.resize(piece.size(), 0);
            let target = packed(bytes.as_mut_ptr(), piece.extent);
            if !self.transfer(Transfer::new(piece.within(source), target, piece.extent), urgency) {
                break;
            }
            self.count_done();
            // A small read and its report go out in one write.
            if piece.is_last && bytes.len() < 16 << 10 && self.frames.len() < 16 << 10 {
                put_frame(&mut self.frames, &Reply::Piece { stream: self.id }, &bytes);
            } else {
                self.output.send(&mut self.frames, &Reply::Piece { stream: self.id }, &bytes);
            }
        }
        self.end_transfer(urgency);
    }

    fn report(&mut self, outcome: Result<Times>, urgency: Urgency) {
        if outcome.is_ok() && !urgency.timed {
            self.done += 1;
        } else {
            self.count_done();
            put_frame(&mut self.frames, &Reply::Ended { stream: self.id, outcome, now: host_time() }, &[]);
        }
        if urgency.watched {
            self.flush();
        }
    }

    fn count_done(&mut self) {
        if self.done > 0 {
            put_frame(&mut self.frames, &Reply::Done { stream: self.id, count: std::mem::take(&mut self.done) }, &[]);
        }
    }

    fn flush(&mut self) {
        self.count_done();
        self.output.flush(&mut self.frames);
    }
}
