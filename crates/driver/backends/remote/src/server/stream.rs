//! Runs one stream's commands on the server, and reports them.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use weft_device::{
    Command, Completion, Fill, Result, Side, Stream, Submission, Ticket, Times, Transfer, Urgency, host_time,
};
use weft_os::sync::Mutex;

use super::objects::Kernel;
use super::output::Output;
use super::recording::{Prepared, Recording};
use crate::chunk::{Chunks, packed};
use crate::protocol::{Id, Reply, Step, WINDOW, cost, malformed, put_frame};

/// Credit is given in lumps of this size, so that it costs few frames and the client's window never runs dry.
const CREDIT_SIZE: usize = WINDOW / 8;
/// A read of fewer bytes goes out in one write with its report.
const SMALL_READ: usize = 16 << 10;

/// A command, or a chunk of one, as it has come from the client.
pub struct Received {
    pub step: Step,
    pub payload: Vec<u8>,
    /// That of a launch.
    pub kernel: Option<Arc<Kernel>>,
    /// That of a replay.
    pub recording: Option<Arc<Recording>>,
    pub watched: bool,
    pub timed: bool,
}

pub struct ServedStream {
    inbox: Mutex<Inbox>,
    runner: Mutex<Runner>,
}

#[derive(Default)]
struct Inbox {
    commands: Vec<Received>,
    has_thread: bool,
    /// The cost of what has come, less the credit that has been given for it.
    in_flight: usize,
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
    /// Of the chunks so far of a transfer.
    partial: Option<Result<Times>>,
    /// Commands that have succeeded and are not yet counted in `frames`.
    done: u32,
    /// The cost of what has been started, and not yet given back to the client.
    owed: usize,
    frames: Vec<u8>,
}

impl ServedStream {
    /// A stream that could not be made fails every command.
    pub fn new(id: Id, stream: Result<Box<dyn Stream>>, output: Arc<Output>) -> Self {
        let runner = Runner {
            id,
            stream,
            output,
            outcomes: Arc::default(),
            submitted: VecDeque::new(),
            partial: None,
            done: 0,
            owed: 0,
            frames: Vec::new(),
        };
        Self { inbox: Mutex::default(), runner: Mutex::new(runner) }
    }

    /// Says whether the caller must see to it that a thread calls [`Self::run`].
    pub fn push(&self, command: Received) -> io::Result<bool> {
        if !command.step.fits_payload(command.payload.len()) {
            return Err(malformed("a frame is malformed: its payload does not fit its command"));
        }
        let mut inbox = self.inbox.lock();
        if inbox.in_flight >= WINDOW {
            return Err(malformed("a frame is malformed: it passes its stream's window"));
        }
        inbox.in_flight += cost(command.payload.len());
        inbox.commands.push(command);
        Ok(!std::mem::replace(&mut inbox.has_thread, true))
    }

    pub fn run(&self) {
        let mut runner = self.runner.lock();
        while let Some(commands) = self.take_commands() {
            for command in commands {
                runner.owed += cost(command.payload.len());
                runner.start(command);
                if runner.owed >= CREDIT_SIZE {
                    self.inbox.lock().in_flight -= runner.owed;
                    runner.give_credit();
                }
            }
            runner.drain();
            runner.flush();
        }
    }

    /// After `None`, the next command needs a thread again.
    fn take_commands(&self) -> Option<Vec<Received>> {
        let mut inbox = self.inbox.lock();
        inbox.has_thread = !inbox.commands.is_empty();
        inbox.has_thread.then(|| std::mem::take(&mut inbox.commands))
    }
}

impl Runner {
    fn start(&mut self, Received { step, payload, kernel, recording, watched, timed }: Received) {
        // This thread waits for everything that it submits.
        let urgency = Urgency { watched, timed, awaited: true };
        let command = match step {
            Step::Upload { target, extent, is_last } => {
                self.transfer(Transfer::new(packed(payload.as_ptr(), extent), target, extent), urgency);
                if is_last {
                    self.end_transfer(urgency);
                }
                return;
            }
            Step::Download { source, extent } => return self.download(source, extent, urgency),
            Step::Copy(transfer) => Ok(Command::Transfer(transfer)),
            Step::Fill { target, extent } => Ok(Command::Fill(Fill::new(target, extent, &payload))),
            Step::Launch(request) => match kernel {
                Some(kernel) => kernel.launch(&request, &payload).map(Command::Launch),
                None => Ok(Command::Marker),
            },
            Step::Replay(_) => match recording.as_deref().map(Recording::prepared) {
                Some(Ok(Prepared { recording: Some(recording), .. })) => Ok(Command::Replay(recording.clone())),
                Some(Ok(Prepared { steps, recording: None })) => return self.run_steps(steps, urgency),
                Some(Err(error)) => Err(error),
                None => Ok(Command::Marker),
            },
            Step::Marker => Ok(Command::Marker),
        };
        match command.and_then(|command| self.submit(command, urgency)) {
            Ok(ticket) => self.submitted.push_back((ticket, urgency)),
            Err(error) => {
                self.drain();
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
    fn drain(&mut self) {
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

    /// Runs the steps of a recording to their end, and reports them as one command.
    fn run_steps(&mut self, steps: &[weft_device::Step], urgency: Urgency) {
        self.drain();
        let each = Urgency { watched: false, ..urgency };
        let tickets: Result<Vec<_>> = steps.iter().map(|step| self.submit(step.clone().into(), each)).collect();
        let outcome = tickets.and_then(|tickets| {
            tickets.last().into_iter().for_each(|&last| self.wait(last));
            let outcomes: Vec<_> = tickets.iter().map(|_| self.next_outcome()).collect();
            let whole = outcomes.into_iter().reduce(|first, last| Ok(Times { start: first?.start, end: last?.end }));
            whole.unwrap_or(Ok(Times::default()))
        });
        self.report(outcome, urgency);
    }

    /// Runs one chunk of a transfer to its end, unless an earlier chunk has failed. Says whether all is well.
    fn transfer(&mut self, transfer: Transfer, urgency: Urgency) -> bool {
        self.drain();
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
        for chunk in Chunks::of(extent) {
            bytes.resize(chunk.size(), 0);
            let target = packed(bytes.as_mut_ptr(), chunk.extent);
            if !self.transfer(Transfer::new(chunk.within(source), target, chunk.extent), urgency) {
                break;
            }
            self.count_done();
            if chunk.is_last && bytes.len() < SMALL_READ && self.frames.len() < SMALL_READ {
                put_frame(&mut self.frames, &Reply::Chunk { stream: self.id }, &bytes);
            } else {
                self.output.send(&mut self.frames, &Reply::Chunk { stream: self.id }, &bytes);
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

    fn give_credit(&mut self) {
        let credit = Reply::Credit { stream: self.id, cost: std::mem::take(&mut self.owed) };
        self.output.send(&mut self.frames, &credit, &[]);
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
