//! What waits to be sent to a server.
//!
//! Large uploads go a chunk at a time, in turns with each other and with all the other frames.

use std::collections::VecDeque;
use std::io::{self, Write};

use weft_device::{Transfer, Urgency};
use weft_os::socket::Socket;

use crate::chunk::{Chunk, packed};
use crate::protocol::{Id, Request, Step, begin_frame, put_frame, write_both};

/// The bytes of frames that are worth a system call, with no one waiting for them.
const BATCH_SIZE: usize = 16 << 10;

#[derive(Default)]
pub struct Outbox {
    frames: Vec<u8>,
    /// At most one for each stream, which adds no frame until that has been sent.
    chunks: VecDeque<UploadChunk>,
}

/// One chunk of a transfer to the device.
pub struct UploadChunk {
    pub stream: Id,
    pub urgency: Urgency,
    pub transfer: Transfer,
    pub chunk: Chunk,
}

impl UploadChunk {
    /// # Safety
    /// The transfer's source must be readable.
    unsafe fn write(&self, output: &mut impl Write) -> io::Result<()> {
        let Self { stream, urgency, transfer, chunk } = *self;
        let step = Step::Upload { target: chunk.within(transfer.target), extent: chunk.extent, is_last: chunk.is_last };
        let request = Request::Submit { stream, watched: urgency.watched, timed: urgency.timed, step };
        let mut start = Vec::new();
        begin_frame(&mut start, &request, chunk.size());
        if let Some(address) = chunk.dense_address(transfer.source) {
            // SAFETY: the chunk lies in the source.
            let payload = unsafe { std::slice::from_raw_parts(address as *const u8, chunk.size()) };
            return write_both(output, &start, payload);
        }
        let mut payload = vec![0; chunk.size()];
        let gather =
            Transfer::new(chunk.within(transfer.source), packed(payload.as_mut_ptr(), chunk.extent), chunk.extent);
        // SAFETY: the chunk lies in the source, and the vector has its size.
        unsafe { gather.run_on_host() };
        write_both(output, &start, &payload)
    }
}

/// What the writer thread sends in one turn: all the frames so far, and then one chunk.
pub struct Batch {
    frames: Vec<u8>,
    chunk: Option<UploadChunk>,
}

impl Batch {
    /// The stream whose chunk it has.
    pub fn uploading_stream(&self) -> Option<Id> {
        self.chunk.as_ref().map(|chunk| chunk.stream)
    }

    pub fn send(self, mut socket: &Socket) -> io::Result<()> {
        socket.write_all(&self.frames)?;
        // SAFETY: whoever queued the chunk keeps its source until it has been sent.
        self.chunk.map_or(Ok(()), |chunk| unsafe { chunk.write(&mut socket) })
    }
}

impl Outbox {
    pub fn put(&mut self, request: &Request, payload: &[u8]) {
        put_frame(&mut self.frames, request, payload);
    }

    /// Takes a copy of the chunk's bytes.
    ///
    /// # Safety
    /// The transfer's source must be readable.
    pub unsafe fn put_copy(&mut self, chunk: &UploadChunk) {
        // SAFETY: the caller's promise. Writing to a vector cannot fail.
        _ = unsafe { chunk.write(&mut self.frames) };
    }

    /// Leaves the chunk's bytes to be sent from where they lie.
    ///
    /// # Safety
    /// The transfer's source must stay readable until the chunk's [`Batch`] is sent, or this outbox dropped.
    pub unsafe fn put_borrowed(&mut self, chunk: UploadChunk) {
        self.chunks.push_back(chunk);
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty() && self.frames.is_empty()
    }

    pub fn is_full(&self) -> bool {
        !self.chunks.is_empty() || self.frames.len() >= BATCH_SIZE
    }

    /// Sends the frames that the socket takes at once. An error is left for a blocking write, or the reader, to find.
    pub fn send_some(&mut self, socket: &Socket) {
        if !self.frames.is_empty() {
            let sent = socket.try_send(&self.frames).unwrap_or(0);
            self.frames.drain(..sent);
        }
    }

    pub fn take_batch(&mut self) -> Batch {
        Batch { frames: std::mem::take(&mut self.frames), chunk: self.chunks.pop_front() }
    }
}
