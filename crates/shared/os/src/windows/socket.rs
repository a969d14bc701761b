//! A stream of bytes in both directions, between this process and one that it starts, over named pipes.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::windows::{fs::OpenOptionsExt, io::AsHandle},
    sync::Arc,
    time::{Duration, Instant},
};

use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;

use super::pipe::{CAPACITY, Event, Operation, Pipe, wait_for_any};
use crate::sync::Mutex;

/// No event tells that the other end has closed while bytes are left, so it is looked at this often.
const HANG_UP_INTERVAL: Duration = Duration::from_millis(10);

pub struct Socket(Arc<Shared>);

struct Shared {
    input: Pipe,
    reading: Mutex<Operation>,
    /// `None` once it is shut down.
    writing: Mutex<Option<Writing>>,
    shut: Event,
    read_limit: Mutex<Option<Duration>>,
    write_limit: Mutex<Option<Duration>>,
}

/// A write that is cancelled does not tell how much was taken. So it goes on from a copy, and the next one waits for it.
struct Writing {
    /// Before the bytes, as it must be dropped first.
    operation: Operation,
    bytes: Vec<u8>,
}

impl Socket {
    fn new(input: Pipe, output: &Pipe) -> io::Result<Self> {
        Ok(Self(Arc::new(Shared {
            reading: Mutex::new(Operation::on(&input)?),
            writing: Mutex::new(Some(Writing { operation: Operation::on(output)?, bytes: Vec::new() })),
            input,
            shut: Event::new()?,
            read_limit: Mutex::default(),
            write_limit: Mutex::default(),
        })))
    }

    /// With the other end, for [`Self::from_standard_input`].
    pub(super) fn to_helper() -> io::Result<(Self, File)> {
        let (pipe, theirs) = Pipe::new(File::options().read(true).write(true).custom_flags(FILE_FLAG_OVERLAPPED))?;
        Ok((Self::new(pipe.clone(), &pipe)?, theirs))
    }

    /// With any program's standard input and output. Its read of one pipe would hold up its write to the same.
    pub(super) fn to_standard_streams() -> io::Result<(Self, [File; 2])> {
        let (output, their_input) = Pipe::new(File::options().read(true).write(true))?;
        let (input, their_output) = Pipe::new(File::options().read(true).write(true))?;
        Ok((Self::new(input, &output)?, [their_input, their_output]))
    }

    /// The other end may have gone already, and left a request.
    pub fn from_standard_input() -> Option<Self> {
        let pipe = Pipe(io::stdin().as_handle().try_clone_to_owned().ok()?.into());
        pipe.is_named_pipe().then(|| Self::new(pipe.clone(), &pipe).ok())?
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(self.0.clone()))
    }

    pub fn set_read_timeout(&self, limit: Duration) -> io::Result<()> {
        *self.0.read_limit.lock() = Some(limit);
        Ok(())
    }

    pub fn set_write_timeout(&self, limit: Duration) -> io::Result<()> {
        *self.0.write_limit.lock() = Some(limit);
        Ok(())
    }

    /// It takes nothing: a write that was left pending would be cancelled if its thread ended.
    pub fn try_send(&self, _: &[u8]) -> io::Result<usize> {
        Err(ErrorKind::WouldBlock.into())
    }

    pub fn is_readable(&self) -> bool {
        self.0.input.is_readable()
    }

    pub fn is_readable_within(&self, limit: Duration) -> bool {
        // A read of nothing ends when there is something.
        self.is_readable() || self.read_within(&mut [], Some(limit)).is_ok()
    }

    pub fn wait_for_hang_up(&self, limit: Option<Duration>) -> bool {
        let start = Instant::now();
        while self.0.input.is_connected() {
            if limit.is_some_and(|limit| start.elapsed() >= limit) {
                return false;
            }
            if wait_for_any([&self.0.shut], Some(HANG_UP_INTERVAL)).is_some() {
                break;
            }
        }
        true
    }

    /// The other end sees it at once if it has a pipe for each direction, and otherwise when this is dropped.
    pub fn shut_down(&self) {
        self.0.shut.set();
        self.0.writing.lock().take();
    }

    fn read_within(&self, buffer: &mut [u8], limit: Option<Duration>) -> io::Result<usize> {
        let mut reading = self.0.reading.lock();
        // SAFETY: every read is finished before the lock is let go.
        let waited = unsafe { reading.start_reading(buffer) }.and_then(|()| reading.wait(&self.0.shut, limit));
        if waited.is_err() {
            reading.cancel();
        }
        // Bytes may have come just before the cancellation.
        let outcome = match (reading.finish(), waited) {
            (Ok(0) | Err(_), Err(error)) => Err(error),
            (finished, _) => finished,
        };
        outcome.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(0) } else { Err(error) })
    }

    /// Runs `body` once no write is pending.
    fn when_written<T>(&self, body: impl FnOnce(&mut Writing) -> io::Result<T>) -> io::Result<T> {
        let limit = *self.0.write_limit.lock();
        let mut writing = self.0.writing.lock();
        let writing = writing.as_mut().ok_or(ErrorKind::BrokenPipe)?;
        writing.operation.wait(&self.0.shut, limit)?;
        writing.operation.finish()?;
        body(writing)
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let limit = *self.0.read_limit.lock();
        self.read_within(buffer, limit)
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = &bytes[..bytes.len().min(CAPACITY)];
        // The reader would take a write of nothing for the end.
        if taken.is_empty() {
            return Ok(0);
        }
        self.when_written(|Writing { operation, bytes }| {
            taken.clone_into(bytes);
            // SAFETY: no write is pending, and the copy changes only when that is so again.
            unsafe { operation.start_writing(bytes.as_slice()) }
        })?;
        if self.0.write_limit.lock().is_none() {
            self.flush()?;
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.when_written(|_| Ok(()))
    }
}
