//! One end of a named pipe, whose reads and writes can be given up.

use std::{
    cell::UnsafeCell,
    fs::{File, OpenOptions},
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind},
    os::windows::io::{AsRawHandle, OwnedHandle},
    ptr::{null, null_mut},
    sync::Arc,
    time::Duration,
};

use windows_sys::{
    Wdk::Storage::FileSystem::{FILE_PIPE_LOCAL_INFORMATION, FilePipeLocalInformation, NtQueryInformationFile},
    Win32::{
        Foundation::*,
        Storage::FileSystem::*,
        System::{
            IO::{CancelIoEx, GetOverlappedResult, IO_STATUS_BLOCK, OVERLAPPED},
            Pipes::{CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PeekNamedPipe},
            Threading::{CreateEventW, SetEvent, WaitForMultipleObjects},
        },
    },
    core::BOOL,
};

use super::handle::{check, milliseconds, owned, wide};

/// What a pipe holds before its writer waits.
pub const CAPACITY: usize = 1 << 20;

/// It stays set.
pub struct Event(OwnedHandle);

impl Event {
    pub fn new() -> io::Result<Self> {
        // SAFETY: it has no name, and its handle is new.
        unsafe { owned(CreateEventW(null(), TRUE, FALSE, null())) }.map(Self)
    }

    pub fn set(&self) {
        // SAFETY: the handle is open.
        unsafe { SetEvent(self.0.as_raw_handle()) };
    }
}

/// The index of the first event that is set, once one is.
pub fn wait_for_any<const N: usize>(events: [&Event; N], limit: Option<Duration>) -> Option<usize> {
    let handles = events.map(|event| event.0.as_raw_handle());
    // SAFETY: the handles are open.
    let outcome = unsafe { WaitForMultipleObjects(N as u32, handles.as_ptr(), FALSE, milliseconds(limit)) };
    Some(outcome as usize).filter(|&index| index < N)
}

#[derive(Clone)]
pub struct Pipe(pub Arc<OwnedHandle>);

impl Pipe {
    /// Opens the other end with these options. That is the only one that the pipe ever has.
    pub fn new(other_end: &OpenOptions) -> io::Result<(Self, File)> {
        let name = format!(r"\\.\pipe\weft-{}-{:016x}", std::process::id(), RandomState::new().hash_one(()));
        let mode = PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
        let (path, size) = (wide(&name), CAPACITY as u32);
        // SAFETY: the name has its terminator, and the handle is new.
        let own = unsafe {
            owned(CreateNamedPipeW(path.as_ptr(), mode, PIPE_REJECT_REMOTE_CLIENTS, 1, size, size, 0, null()))
        }?;
        Ok((Self(own.into()), other_end.open(name)?))
    }

    /// Whether it has bytes, or its other end has gone.
    pub fn is_readable(&self) -> bool {
        let mut count = 0;
        // SAFETY: only the count is asked for.
        let is_open =
            unsafe { PeekNamedPipe(self.0.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut()) };
        is_open == 0 || count > 0
    }

    pub fn is_named_pipe(&self) -> bool {
        self.state().is_some()
    }

    /// False once its other end has gone, even with bytes left to read.
    pub fn is_connected(&self) -> bool {
        const CONNECTED: u32 = 3;
        self.state() == Some(CONNECTED)
    }

    fn state(&self) -> Option<u32> {
        let mut status = IO_STATUS_BLOCK::default();
        let mut pipe = FILE_PIPE_LOCAL_INFORMATION::default();
        let (handle, place, size) = (self.0.as_raw_handle(), (&raw mut pipe).cast(), size_of_val(&pipe) as u32);
        // SAFETY: the structure is that class's.
        let outcome = unsafe { NtQueryInformationFile(handle, &mut status, place, size, FilePipeLocalInformation) };
        (outcome == STATUS_SUCCESS).then_some(pipe.NamedPipeState)
    }
}

/// One read or write at a time.
pub struct Operation {
    pipe: Pipe,
    done: Event,
    record: Box<UnsafeCell<OVERLAPPED>>,
    is_pending: bool,
}

// SAFETY: any thread may wait for an operation or cancel it.
unsafe impl Send for Operation {}

impl Operation {
    pub fn on(pipe: &Pipe) -> io::Result<Self> {
        Ok(Self { pipe: pipe.clone(), done: Event::new()?, record: Box::default(), is_pending: false })
    }

    /// # Safety
    /// No operation is pending, and the bytes stay until this one has been finished or dropped.
    pub unsafe fn start_reading(&mut self, bytes: *mut [u8]) -> io::Result<()> {
        let length = bytes.len().min(CAPACITY) as u32;
        // SAFETY: the caller's promise.
        self.start(|pipe, record| unsafe { ReadFile(pipe, bytes.cast(), length, null_mut(), record) })
    }

    /// # Safety
    /// As for [`Self::start_reading`]. There are at most [`CAPACITY`] bytes.
    pub unsafe fn start_writing(&mut self, bytes: *const [u8]) -> io::Result<()> {
        // SAFETY: the caller's promise.
        self.start(|pipe, record| unsafe { WriteFile(pipe, bytes.cast(), bytes.len() as u32, null_mut(), record) })
    }

    fn start(&mut self, call: impl FnOnce(HANDLE, *mut OVERLAPPED) -> BOOL) -> io::Result<()> {
        *self.record.get_mut() = OVERLAPPED { hEvent: self.done.0.as_raw_handle(), ..OVERLAPPED::default() };
        match check(call(self.pipe.0.as_raw_handle(), self.record.get())) {
            Err(error) if error.raw_os_error() != Some(ERROR_IO_PENDING as i32) => return Err(error),
            _ => self.is_pending = true,
        }
        Ok(())
    }

    /// Returns when no operation is pending, with an error if the limit or the other event comes first.
    pub fn wait(&self, shut: &Event, limit: Option<Duration>) -> io::Result<()> {
        match self.is_pending.then(|| wait_for_any([&self.done, shut], limit)) {
            None | Some(Some(0)) => Ok(()),
            Some(Some(_)) => Err(ErrorKind::BrokenPipe.into()),
            Some(None) => Err(ErrorKind::WouldBlock.into()),
        }
    }

    pub fn cancel(&self) {
        if self.is_pending {
            // SAFETY: the record is the operation's.
            unsafe { CancelIoEx(self.pipe.0.as_raw_handle(), self.record.get()) };
        }
    }

    /// Waits for the end, and gives the bytes that were moved.
    pub fn finish(&mut self) -> io::Result<usize> {
        let mut count = 0;
        if std::mem::take(&mut self.is_pending) {
            // SAFETY: the record is the operation's.
            check(unsafe { GetOverlappedResult(self.pipe.0.as_raw_handle(), self.record.get(), &mut count, TRUE) })?;
        }
        Ok(count as usize)
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        self.cancel();
        _ = self.finish();
    }
}
