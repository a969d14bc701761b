//! What waits to be sent to a server, in order.

use std::collections::VecDeque;
use std::io::{self, Write};

use weft_device::{Transfer, Urgency};
use weft_os::socket::Socket;

use crate::pieces::{Pieces, packed};
use crate::protocol::{Id, Request, Step, begin_frame, put_frame, write_both};

/// An upload of at most this many bytes is copied here, and a larger one is sent from where it lies.
const COPIED: u64 = 32 << 10;

#[derive(Default)]
pub struct Outbox {
    /// Each is some frames, and an upload that follows them.
    uploads: VecDeque<(Vec<u8>, Upload)>,
    /// The frames after the last upload.
    frames: Vec<u8>,
}

pub struct Upload {
    pub stream: Id,
    pub urgency: Urgency,
    /// From memory that the runtime keeps until the command is reported.
    pub transfer: Transfer,
}

impl Upload {
    /// Gives `send` the start and the payload of each frame.
    fn for_each_frame(&self, mut send: impl FnMut(&[u8], &[u8]) -> io::Result<()>) -> io::Result<()> {
        let Self { stream, urgency: Urgency { watched, timed, .. }, transfer: Transfer { source, target, extent } } =
            *self;
        let (mut start, mut gathered) = (Vec::new(), Vec::new());
        for piece in Pieces::of(extent) {
            let step = Step::Upload { target: piece.within(target), extent: piece.extent, is_last: piece.is_last };
            start.clear();
            begin_frame(&mut start, &Request::Submit { stream, watched, timed, step }, piece.size());
            // SAFETY: the source is kept until the command is reported, which is not before this has returned.
            let payload = unsafe {
                if let Some(address) = piece.dense_address(source) {
                    std::slice::from_raw_parts(address as *const u8, piece.size())
                } else {
                    gathered.resize(piece.size(), 0);
                    Transfer::new(piece.within(source), packed(gathered.as_mut_ptr(), piece.extent), piece.extent)
                        .run_on_host();
                    &gathered
                }
            };
            send(&start, payload)?;
        }
        Ok(())
    }
}

impl Outbox {
    pub fn put(&mut self, request: &Request, payload: &[u8]) {
        put_frame(&mut self.frames, request, payload);
    }

    pub fn put_upload(&mut self, upload: Upload) {
        if upload.transfer.extent.iter().product::<u64>() > COPIED {
            return self.uploads.push_back((std::mem::take(&mut self.frames), upload));
        }
        _ = upload.for_each_frame(|start, payload| write_both(&mut self.frames, start, payload));
    }

    pub fn is_empty(&self) -> bool {
        self.uploads.is_empty() && self.frames.is_empty()
    }

    /// Whether it has enough to be worth a system call, with no one waiting for it.
    pub fn is_full(&self) -> bool {
        !self.uploads.is_empty() || self.frames.len() >= 16 << 10
    }

    /// Sends what the socket takes at once. An error is left for a blocking write, or the reader, to find.
    pub fn send_some(&mut self, socket: &Socket) {
        if self.uploads.is_empty() {
            let sent = socket.try_send(&self.frames).unwrap_or(0);
            self.frames.drain(..sent);
        }
    }

    pub fn send_all(self, mut socket: &Socket) -> io::Result<()> {
        for (frames, upload) in self.uploads {
            socket.write_all(&frames)?;
            upload.for_each_frame(|start, payload| write_both(&mut socket, start, payload))?;
        }
        socket.write_all(&self.frames)
    }
}
