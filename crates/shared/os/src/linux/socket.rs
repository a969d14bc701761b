//! A stream of bytes in both directions, between this process and one that it starts.

use std::{
    io::{self, IoSlice, Read, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::Stdio,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    net::{SendAncillaryBuffer, SendFlags, send, sendmsg, sockopt},
};

use super::file::above_standard_streams;

/// What a pipe or a socket holds once it is widened: enough that its two ends seldom wait for each other.
pub(super) const WIDE_BUFFER: usize = 1 << 20;

/// One end. A write to a closed socket is an error, and raises no signal.
pub struct Socket(UnixStream);

impl Socket {
    pub(super) fn pair() -> io::Result<(Self, Self)> {
        let (first, second) = UnixStream::pair()?;
        let first = above_standard_streams(first.into())?;
        let second = above_standard_streams(second.into())?;
        Ok((Self(first.into()), Self(second.into())))
    }

    /// The standard input, if that is a socket.
    pub fn from_standard_input() -> Option<Self> {
        let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
        stream.local_addr().is_ok().then_some(Self(stream))
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// A read that has waited this long fails with [`io::ErrorKind::WouldBlock`].
    pub fn set_read_timeout(&self, limit: Duration) -> io::Result<()> {
        self.0.set_read_timeout(Some(limit))
    }

    pub fn set_write_timeout(&self, limit: Duration) -> io::Result<()> {
        self.0.set_write_timeout(Some(limit))
    }

    /// Lets this end send more before it waits. A refusal only costs speed.
    pub(super) fn widen(&self) {
        _ = sockopt::set_socket_send_buffer_size(&self.0, WIDE_BUFFER);
    }

    /// Sends what the socket takes at once.
    pub fn try_send(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(send(&self.0, bytes, SendFlags::NOSIGNAL | SendFlags::DONTWAIT)?)
    }

    /// Whether a read would return at once.
    pub fn is_readable(&self) -> bool {
        self.is_readable_within(Duration::ZERO)
    }

    /// Waits up to `limit` until it would.
    pub fn is_readable_within(&self, limit: Duration) -> bool {
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Timespec::try_from(limit).ok().as_ref()) != Ok(0)
    }

    /// Waits until the other end has closed, and says whether it has.
    pub fn wait_for_hang_up(&self, limit: Option<Duration>) -> bool {
        let start = Instant::now();
        loop {
            let left = limit.and_then(|limit| Timespec::try_from(limit.saturating_sub(start.elapsed())).ok());
            if let Ok(count) = poll(&mut [PollFd::new(&self.0, PollFlags::RDHUP)], left.as_ref()) {
                return count > 0;
            }
        }
    }

    /// Ends both directions, and with them every read and write that waits.
    pub fn shut_down(&self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

impl From<Socket> for Stdio {
    fn from(socket: Socket) -> Self {
        OwnedFd::from(socket.0).into()
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(send(&self.0, bytes, SendFlags::NOSIGNAL)?)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        Ok(sendmsg(&self.0, slices, &mut SendAncillaryBuffer::default(), SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
