//! This process's standard streams.

use std::{
    fs::File,
    io,
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use rustix::{
    event::epoll::{self, EventData, EventFlags},
    io::ioctl_fionbio,
    net::sockopt::set_socket_send_buffer_size,
    pipe::fcntl_setpipe_size,
};

use super::{signal::without_write_signals, socket::WIDE_BUFFER};

/// Prints through the C library, so that the text keeps its place among the application's own.
pub fn print(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the pointer and the length are a slice's, and the stream locks itself.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}

/// Writes to the standard error, under no lock that a fork could leave held. A failure raises no signal.
pub fn print_error(text: &str) {
    _ = without_write_signals(|| {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let written = rustix::io::retry_on_intr(|| rustix::io::write(rustix::stdio::stderr(), rest))?;
            rest = &rest[written.max(1)..];
        }
        Ok(())
    });
}

/// The standard input, to carry a protocol.
pub fn take_input() -> io::Result<File> {
    as_channel(io::stdin().as_fd())
}

/// The standard output, to carry a protocol. Whatever else in the process prints now goes to the standard error.
pub fn take_output() -> io::Result<File> {
    let output = as_channel(io::stdout().as_fd())?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(output)
}

fn as_channel(stream: BorrowedFd<'_>) -> io::Result<File> {
    // It is a pipe or a socket, and the call for the other kind fails harmlessly.
    _ = fcntl_setpipe_size(stream, WIDE_BUFFER);
    _ = set_socket_send_buffer_size(stream, WIDE_BUFFER);
    // Some launchers hand over streams that do not block.
    _ = ioctl_fionbio(stream, false);
    Ok(stream.try_clone_to_owned()?.into())
}

/// Wakes one of the threads that wait on it when a stream has input, and no other until it is armed again.
pub struct OneShotPoller {
    epoll: OwnedFd,
    input: File,
}

impl OneShotPoller {
    pub fn new(input: &File) -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let input = input.try_clone()?;
        epoll::add(&epoll, &input, EventData::new_u64(0), EventFlags::ONESHOT)?;
        Ok(Self { epoll, input })
    }

    pub fn arm(&self) -> io::Result<()> {
        Ok(epoll::modify(&self.epoll, &self.input, EventData::new_u64(0), EventFlags::IN | EventFlags::ONESHOT)?)
    }

    pub fn wait(&self) {
        let mut event = [MaybeUninit::uninit()];
        // Only a signal makes the call fail.
        while epoll::wait(&self.epoll, &mut event, None).is_err() {}
    }
}
