//! What the two sides need of the operating system, beyond the standard library.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

fn checked<T: TryInto<usize>>(result: T) -> io::Result<usize> {
    result.try_into().map_err(|_| io::Error::last_os_error())
}

/// Takes over the descriptor that a call has just made.
fn adopt(result: RawFd) -> io::Result<OwnedFd> {
    checked(result)?;
    // SAFETY: it is open, and nothing else knows of it.
    Ok(unsafe { OwnedFd::from_raw_fd(result) })
}

/// Writes to a socket, and raises no SIGPIPE in the application.
pub struct Sender<'a> {
    pub socket: &'a UnixStream,
    pub may_block: bool,
}

impl Write for Sender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let flags = libc::MSG_NOSIGNAL | if self.may_block { 0 } else { libc::MSG_DONTWAIT };
        // SAFETY: a header of zeros is empty, an `IoSlice` is an `iovec`, and the call only reads them.
        unsafe {
            let mut header: libc::msghdr = std::mem::zeroed();
            (header.msg_iov, header.msg_iovlen) = (slices.as_ptr().cast_mut().cast(), slices.len() as _);
            checked(libc::sendmsg(self.socket.as_raw_fd(), &header, flags))
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes a frame's start and its payload, in one call where the system takes them.
pub fn write_both(output: &mut impl Write, start: &[u8], payload: &[u8]) -> io::Result<()> {
    let written = output.write_vectored(&[IoSlice::new(start), IoSlice::new(payload)]).unwrap_or(0);
    output.write_all(&start[written.min(start.len())..])?;
    output.write_all(&payload[written.saturating_sub(start.len())..])
}

/// Stays awake until the socket has input or the time is up, but gives way to any other thread.
pub fn watch_for_input(socket: &UnixStream, limit: Duration) {
    let (start, mut watched) =
        (Instant::now(), libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLIN, revents: 0 });
    // SAFETY: the call gets one valid entry.
    while start.elapsed() < limit && unsafe { libc::poll(&mut watched, 1, 0) } == 0 {
        std::thread::yield_now();
    }
}

/// Lets a pipe or a socket hold a few payloads, so that its two ends seldom wait for each other. A refusal costs
/// only speed.
pub fn widen(channel: impl AsFd) {
    let (descriptor, size): (_, libc::c_int) = (channel.as_fd().as_raw_fd(), 1 << 20);
    // SAFETY: the option is an int, and each call fails harmlessly on the other kind of descriptor.
    unsafe {
        libc::fcntl(descriptor, libc::F_SETPIPE_SZ, size);
        libc::setsockopt(
            descriptor,
            libc::SOL_SOCKET,
            libc::SO_SNDBUF,
            (&raw const size).cast(),
            size_of_val(&size) as _,
        );
    }
}

/// A file with no name and no disk behind it.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is terminated. The C library's wrapper is newer than some that Weft runs on.
    adopt(unsafe { libc::syscall(libc::SYS_memfd_create, c"weft-remote".as_ptr(), libc::MFD_CLOEXEC) } as RawFd)
        .map(File::from)
}

/// Ends every process in the group that a child leads. The child must not have been waited for.
pub fn kill_group(child: &std::process::Child) {
    // SAFETY: the call takes only numbers.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
}

/// The standard input and output as files. Whatever else in the process prints now goes to the standard error.
pub fn take_standard_streams() -> io::Result<(File, File)> {
    let (input, output) = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    // SAFETY: the call takes only numbers, and descriptor 1 stays open.
    checked(unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) })?;
    for channel in [&input, &output] {
        widen(channel);
        // SAFETY: as above. Some launchers hand over descriptors that do not block.
        unsafe {
            let flags = libc::fcntl(channel.as_raw_fd(), libc::F_GETFL);
            libc::fcntl(channel.as_raw_fd(), libc::F_SETFL, flags & !libc::O_NONBLOCK);
        }
    }
    Ok((input.into(), output.into()))
}

/// Wakes one of the threads that wait on it when a descriptor has input, and no other until it is armed again.
pub struct Turnstile {
    poller: OwnedFd,
    input: RawFd,
}

impl Turnstile {
    pub fn new(input: &File) -> io::Result<Self> {
        // SAFETY: the call takes only a flag.
        let poller = adopt(unsafe { libc::epoll_create1(libc::EPOLL_CLOEXEC) })?;
        let turnstile = Self { poller, input: input.as_raw_fd() };
        turnstile.control(libc::EPOLL_CTL_ADD, 0).map(|()| turnstile)
    }

    pub fn arm(&self) -> io::Result<()> {
        self.control(libc::EPOLL_CTL_MOD, libc::EPOLLIN)
    }

    fn control(&self, operation: libc::c_int, events: libc::c_int) -> io::Result<()> {
        let mut event = libc::epoll_event { events: (events | libc::EPOLLONESHOT) as u32, u64: 0 };
        // SAFETY: the event outlives the call.
        checked(unsafe { libc::epoll_ctl(self.poller.as_raw_fd(), operation, self.input, &mut event) }).map(drop)
    }

    pub fn pass(&self) {
        let mut event = libc::epoll_event { events: 0, u64: 0 };
        // SAFETY: there is room for one event. With a sound descriptor, only a signal makes the call fail.
        while unsafe { libc::epoll_wait(self.poller.as_raw_fd(), &mut event, 1, -1) } != 1 {}
    }
}
