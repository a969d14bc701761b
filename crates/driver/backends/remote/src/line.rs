//! The commands of one stream that the server has not yet reported.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use weft_device::{Command, Completion, Launch, Place, Side, Submission, Ticket, Transfer, Urgency};

use crate::device::Prepared;
use crate::outbox::{Outbox, Upload};
use crate::pieces::{Piece, Pieces};
use crate::protocol::{Id, Request, Step};

type Held = VecDeque<(Command, Urgency)>;

#[derive(Default)]
pub struct Line {
    /// Oldest first. The last of them may be in `held`.
    unreported: VecDeque<Arc<dyn Completion>>,
    /// An upload of bytes that an earlier download has yet to bring, and all the commands after it.
    held: Held,
    downloads: VecDeque<Download>,
    submitted: u64,
    /// The last command whose report has returned.
    pub reported: u64,
}

struct Download {
    ticket: u64,
    target: Side,
    span: Range<u64>,
    pieces: Pieces,
}

impl Line {
    /// Returns the command if it has been encoded, for the caller to drop outside its lock.
    pub fn submit(
        &mut self,
        stream: Id,
        Submission { command, urgency, completion }: Submission,
        outbox: &mut Outbox,
    ) -> (Ticket, Option<Command>) {
        self.submitted += 1;
        self.unreported.push_back(completion);
        if !self.held.is_empty() || self.must_wait(&command) {
            self.held.push_back((command, urgency));
            return (Ticket(self.submitted), None);
        }
        self.encode(stream, self.submitted, &command, urgency, outbox);
        (Ticket(self.submitted), Some(command))
    }

    /// Encodes the held commands that can now go, and returns them.
    pub fn release(&mut self, stream: Id, outbox: &mut Outbox) -> Vec<Command> {
        let mut released = Vec::new();
        while self.held.front().is_some_and(|(command, _)| !self.must_wait(command))
            && let Some((command, urgency)) = self.held.pop_front()
        {
            self.encode(stream, self.submitted - self.held.len() as u64, &command, urgency, outbox);
            released.push(command);
        }
        released
    }

    fn must_wait(&self, command: &Command) -> bool {
        let &Command::Transfer(Transfer { source: source @ Side { start: Place::Host(_), .. }, extent, .. }) = command
        else {
            return false;
        };
        let read = source.span(extent);
        self.downloads.iter().any(|download| download.span.start < read.end && read.start < download.span.end)
    }

    fn encode(&mut self, stream: Id, ticket: u64, command: &Command, urgency: Urgency, outbox: &mut Outbox) {
        let (step, payload): (_, &[u8]) = match command {
            &Command::Transfer(transfer @ Transfer { source, target, extent }) => match (source.start, target.start) {
                (Place::Device(_), Place::Device(_)) => (Step::Copy(transfer), &[]),
                (Place::Host(_), _) => return outbox.put_upload(Upload { stream, urgency, transfer }),
                (_, Place::Host(_)) => {
                    self.downloads.push_back(Download {
                        ticket,
                        target,
                        span: target.span(extent),
                        pieces: Pieces::of(extent),
                    });
                    (Step::Download { source, extent }, &[])
                }
            },
            Command::Fill(fill) => (Step::Fill { target: fill.target, extent: fill.extent }, &fill.pattern),
            Command::Launch(launch @ Launch { code, arguments, .. }) => {
                let prepared = code.downcast_ref::<Prepared>().expect("a launch has its own device's code");
                (Step::Launch(prepared.call(launch)), arguments)
            }
            Command::Marker => (Step::Marker, &[]),
            Command::Call(_) => unreachable!("only a device that uses the host's memory is given a call"),
        };
        outbox.put(&Request::Submit { stream, watched: urgency.watched, timed: urgency.timed, step }, payload);
    }

    /// The next piece of the oldest command, and the box that it belongs in, if that command is a download.
    pub fn next_piece(&mut self) -> Option<(Piece, Side)> {
        let download = self.downloads.front_mut().filter(|download| download.ticket == self.reported + 1)?;
        Some((download.pieces.next()?, download.target))
    }

    /// Takes the oldest commands to be reported. Gives `None` if the server cannot have ended them in that way.
    pub fn take(&mut self, count: usize, succeeded: bool) -> Option<Vec<Arc<dyn Completion>>> {
        let last = self.reported + count as u64;
        let ended = self.downloads.iter().take_while(|download| download.ticket <= last).count();
        let are_whole = self.downloads.range(..ended).all(|download| download.pieces.is_done());
        if count > self.unreported.len() - self.held.len() || (succeeded && !are_whole) {
            return None;
        }
        self.downloads.drain(..ended);
        Some(self.unreported.drain(..count).collect())
    }

    /// Takes every command, since the server has gone.
    pub fn abandon(&mut self) -> (Vec<Arc<dyn Completion>>, Held) {
        self.downloads.clear();
        (self.unreported.drain(..).collect(), std::mem::take(&mut self.held))
    }
}
