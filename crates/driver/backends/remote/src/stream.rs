//! The client's side of one stream: its commands, from their submission to their report.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use weft_device::{Command, Completion, Place, Side, Submission, Ticket, Transfer, Urgency};

use crate::chunk::{Chunk, Chunks};
use crate::outbox::{Outbox, UploadChunk};
use crate::protocol::{Id, Request, Step, WINDOW, cost};
use crate::recording::{Recording, encode_fill, encode_launch};

/// An upload of at most this many bytes is copied to the outbox, and a larger one is sent from where it lies.
const COPY_LIMIT: u64 = 32 << 10;

type Held = VecDeque<(Command, Urgency)>;

#[derive(Default)]
pub struct StreamState {
    id: Id,
    /// Oldest first. The last of them may be in `upload` and `held`.
    unreported: VecDeque<Arc<dyn Completion>>,
    /// A large upload of which some chunks have yet to go to the outbox.
    upload: Option<Upload>,
    /// One of its chunks is in the outbox, or is being written.
    is_sending_chunk: bool,
    /// Commands that cannot be sent yet. They keep their kernels, which the server must not release before them.
    held: Held,
    /// The cost of what has been sent, less the server's credit for it.
    in_flight: usize,
    downloads: VecDeque<Download>,
    submitted: u64,
    /// The last command whose report has returned.
    pub reported: u64,
}

struct Upload {
    transfer: Transfer,
    urgency: Urgency,
    chunks: Chunks,
}

struct Download {
    ticket: u64,
    target: Side,
    span: Range<u64>,
    chunks: Chunks,
}

impl StreamState {
    pub fn new(id: Id) -> Self {
        Self { id, ..Self::default() }
    }

    /// Returns the command if it has been encoded, for the caller to drop outside its lock.
    ///
    /// # Safety
    /// The host's memory that the command names stays valid until it is reported.
    pub unsafe fn submit(&mut self, submission: Submission, outbox: &mut Outbox) -> (Ticket, Option<Command>) {
        let Submission { command, urgency, completion } = submission;
        self.submitted += 1;
        self.unreported.push_back(completion);
        if !self.held.is_empty() || self.must_hold(&command) {
            self.held.push_back((command, urgency));
            return (Ticket(self.submitted), None);
        }
        self.encode(self.submitted, &command, urgency, outbox);
        (Ticket(self.submitted), Some(command))
    }

    /// The server has let go of some of the window. [`Self::advance`] must follow.
    pub fn credit(&mut self, cost: usize) {
        self.in_flight = self.in_flight.saturating_sub(cost);
    }

    /// The writer thread has sent this stream's chunk. [`Self::advance`] must follow.
    pub fn chunk_was_sent(&mut self) {
        self.is_sending_chunk = false;
    }

    /// Puts in the outbox what can now go. Returns those commands, for the caller to drop outside its lock.
    pub fn advance(&mut self, outbox: &mut Outbox) -> Vec<Command> {
        self.put_next_chunk(outbox);
        let mut encoded = Vec::new();
        while self.held.front().is_some_and(|(command, _)| !self.must_hold(command))
            && let Some((command, urgency)) = self.held.pop_front()
        {
            let ticket = self.submitted - self.held.len() as u64;
            self.encode(ticket, &command, urgency, outbox);
            encoded.push(command);
        }
        encoded
    }

    fn may_send(&self) -> bool {
        !self.is_sending_chunk && self.in_flight < WINDOW
    }

    fn must_hold(&self, command: &Command) -> bool {
        !self.may_send() || self.upload.is_some() || self.meets_a_download(command)
    }

    /// Whether it reads or writes bytes of the host's that an earlier download has yet to bring.
    fn meets_a_download(&self, command: &Command) -> bool {
        let &Command::Transfer(Transfer { source: source @ Side { start: Place::Host(_), .. }, target, extent }) =
            command
        else {
            return false;
        };
        let is_awaited = |side: Side| {
            let bytes = side.span(extent);
            self.downloads.iter().any(|download| download.span.start < bytes.end && bytes.start < download.span.end)
        };
        is_awaited(source) || matches!(target.start, Place::Host(_)) && is_awaited(target)
    }

    fn encode(&mut self, ticket: u64, command: &Command, urgency: Urgency, outbox: &mut Outbox) {
        let (step, payload): (_, &[u8]) = match command {
            &Command::Transfer(transfer @ Transfer { source, target, extent }) => match (source.start, target.start) {
                (Place::Device(_), Place::Device(_)) => (Step::Copy(transfer), &[]),
                (Place::Host(_), Place::Host(_)) => {
                    // SAFETY: the command has not been reported, and was held until no earlier one used these bytes.
                    unsafe { transfer.run_on_host() };
                    (Step::Marker, &[])
                }
                (Place::Host(_), _) => {
                    self.upload = Some(Upload { transfer, urgency, chunks: Chunks::of(extent) });
                    return self.put_next_chunk(outbox);
                }
                (_, Place::Host(_)) => {
                    let download = Download { ticket, target, span: target.span(extent), chunks: Chunks::of(extent) };
                    self.downloads.push_back(download);
                    (Step::Download { source, extent }, &[])
                }
            },
            Command::Fill(fill) => encode_fill(fill),
            Command::Launch(launch) => encode_launch(launch),
            Command::Replay(recording) => {
                let recording = recording.downcast_ref::<Recording>().expect("a recording is its own device's");
                (Step::Replay(recording.object.id), &[])
            }
            Command::Marker => (Step::Marker, &[]),
            Command::Call(_) => unreachable!("only a device that uses the host's memory is given a call"),
        };
        self.in_flight += cost(payload.len());
        outbox.put(&Request::Submit { stream: self.id, watched: urgency.watched, timed: urgency.timed, step }, payload);
    }

    fn put_next_chunk(&mut self, outbox: &mut Outbox) {
        if !self.may_send() {
            return;
        }
        let Some(upload) = &mut self.upload else { return };
        let Some(chunk) = upload.chunks.next() else { return };
        let next = UploadChunk { stream: self.id, urgency: upload.urgency, transfer: upload.transfer, chunk };
        self.in_flight += cost(chunk.size());
        if chunk.is_last {
            self.upload = None;
        }
        if next.transfer.extent.iter().product::<u64>() <= COPY_LIMIT {
            // SAFETY: the command has not been reported, so `submit`'s caller still keeps its source.
            unsafe { outbox.put_copy(&next) };
        } else {
            self.is_sending_chunk = true;
            // SAFETY: as above, and the server cannot end the command before it has the chunk. If the server is lost,
            // the command is reported only once the writer thread has stopped.
            unsafe { outbox.put_borrowed(next) };
        }
    }

    /// The next chunk of the oldest command, and the box that it belongs in, if that command is a download.
    pub fn next_download_chunk(&mut self) -> Option<(Chunk, Side)> {
        let download = self.downloads.front_mut().filter(|download| download.ticket == self.reported + 1)?;
        Some((download.chunks.next()?, download.target))
    }

    /// Takes the oldest commands to be reported. Gives `None` if the server cannot have ended them in that way.
    pub fn take(&mut self, count: usize, succeeded: bool) -> Option<Vec<Arc<dyn Completion>>> {
        let last = self.reported + count as u64;
        let ended = self.downloads.iter().take_while(|download| download.ticket <= last).count();
        let are_whole = self.downloads.range(..ended).all(|download| download.chunks.is_done());
        let unsent = self.held.len() + usize::from(self.upload.is_some());
        if count > self.unreported.len() - unsent || (succeeded && !are_whole) {
            return None;
        }
        self.downloads.drain(..ended);
        Some(self.unreported.drain(..count).collect())
    }

    /// Takes every command, since the server has gone.
    pub fn abandon(&mut self) -> (Vec<Arc<dyn Completion>>, Held) {
        self.downloads.clear();
        self.upload = None;
        (self.unreported.drain(..).collect(), std::mem::take(&mut self.held))
    }
}
