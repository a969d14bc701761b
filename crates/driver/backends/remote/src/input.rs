//! What comes from a server, with a limit on its silence.

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use weft_os::clock::Stopwatch;
use weft_os::socket::Socket;

/// A read fails with [`ErrorKind::TimedOut`] once it has waited for the limit.
///
/// The socket's own time-out will not do: each signal that the application takes starts it anew, and it runs on while
/// the job is stopped.
pub struct Input {
    socket: Socket,
    limit: Duration,
    /// The socket's time-out.
    interval: Duration,
}

impl Input {
    pub fn new(socket: Socket, limit: Duration) -> io::Result<Self> {
        let interval = (limit / 20).clamp(Duration::from_millis(1), Duration::from_millis(100));
        socket.set_read_timeout(interval)?;
        Ok(Self { socket, limit, interval })
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut silence = Stopwatch::start(self.interval);
        loop {
            match self.socket.read(buffer) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                outcome => return outcome,
            }
            if silence.tick() >= self.limit {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }
}
