//! One compiler process, and the limits on it.
//!
//! It is no child of the application's, and nothing here relies on how that treats SIGPIPE or SIGCHLD.

use std::{
    io::{self, ErrorKind, Read, Write},
    process::{Command, ExitStatus},
    time::Duration,
};

use weft_os::{
    child::CapturedOutput,
    clock::Stopwatch,
    helper::{self, Helper},
    socket::Socket,
};

use super::executable::Executable;
use crate::{
    Failure,
    protocol::{RELEASE, read_frame, write_frame},
};

/// How often a busy compiler's time and memory are checked.
const CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// A process that has grown past this is ended after its reply, which gives the memory back.
const IDLE_MEMORY_LIMIT: u64 = 512 << 20;
/// How long a process may take to go once it has been killed.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
/// How long an exit waits for a compiler to take more of its request.
const PARTING_LIMIT: Duration = Duration::from_millis(200);
/// The bytes of a crashed compiler's last output that go into the build log.
const CRASH_OUTPUT_LIMIT: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Ended,
    Garbled,
    Time,
    Memory,
    /// This process has no room for the reply.
    HostMemory,
}

pub struct Process {
    helper: Helper,
    identity: [u8; 32],
    socket: Socket,
    /// Its standard output and error.
    output: CapturedOutput,
    memory: u64,
}

impl Process {
    pub fn start(compiler: &Executable) -> Result<Self, Failure> {
        Self::spawn(compiler).map_err(|error| {
            Failure::new(format!("the compiler {} cannot be started: {error}", compiler.path.display()))
        })
    }

    fn spawn(compiler: &Executable) -> io::Result<Self> {
        let output = CapturedOutput::new()?;
        let mut command = Command::new(&compiler.path);
        // The second argument shows in `ps` whose compiler it is.
        command.arg(RELEASE).arg(std::process::id().to_string());
        command.env_remove("LD_PRELOAD");
        let errors = (weft_settings::get().log < Some(tracing::Level::DEBUG)).then_some(&output);
        let (helper, socket) = Helper::spawn_detached(command, &output, errors)?;
        socket.set_read_timeout(CHECK_INTERVAL)?;
        socket.set_write_timeout(CHECK_INTERVAL)?;
        Ok(Self { helper, identity: compiler.identity, socket, output, memory: 0 })
    }

    pub fn runs(&self, compiler: &Executable) -> bool {
        self.identity == compiler.identity
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.memory < IDLE_MEMORY_LIMIT
    }

    pub fn exchange(&mut self, request: &[u8]) -> Result<Vec<u8>, Fault> {
        let directory = std::env::current_dir().unwrap_or_default();
        let mut socket = LimitedSocket { process: self, stopwatch: Stopwatch::start(CHECK_INTERVAL), fault: None };
        let reply = write_frame(&mut socket, directory.as_os_str().as_encoded_bytes())
            .and_then(|()| write_frame(&mut socket, request))
            .and_then(|()| read_frame(&mut socket));
        match reply {
            Ok(reply) => socket.check_memory().map(|_| reply),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(Fault::HostMemory),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(Fault::Garbled),
            Err(_) => Err(socket.fault.unwrap_or(Fault::Ended)),
        }
    }

    /// Sends a last request, and hangs up.
    pub fn tell(self, request: &[u8]) -> Result<(), Failure> {
        let mut socket = &self.socket;
        socket.set_write_timeout(PARTING_LIMIT).map_err(Failure::new)?;
        [b"/", request].into_iter().try_for_each(|frame| write_frame(&mut socket, frame)).map_err(Failure::new)?;
        socket.flush().map_err(Failure::new)
    }

    /// Ends it, and returns its status in the rare case that this process is given that.
    fn end(&self) -> Option<ExitStatus> {
        // It lives, and so still owns its id, for as long as its end of the socket is open.
        if !self.socket.wait_for_hang_up(Some(Duration::ZERO)) {
            self.helper.kill();
            self.socket.wait_for_hang_up(Some(EXIT_LIMIT));
        }
        self.helper.wait(EXIT_LIMIT).ok()?
    }

    pub fn explain(self, fault: Fault) -> Failure {
        let status = self.end();
        let mut output = self.output.tail(CRASH_OUTPUT_LIMIT);
        let status = helper::take_crash(&mut output).or(status);
        let settings = weft_settings::get();
        let mut failure = Failure::new(match fault {
            Fault::Time => format!(
                "the compiler passed the time limit of {} seconds, which WEFT_BUILD_TIME_LIMIT sets",
                settings.build_time_limit.as_secs_f64()
            ),
            Fault::Memory => format!(
                "the compiler passed the memory limit of {} MiB, which WEFT_BUILD_MEMORY_LIMIT sets",
                settings.build_memory_limit >> 20
            ),
            Fault::Garbled => "the compiler's reply cannot be read: is WEFT_COMPILER right?".into(),
            Fault::HostMemory => "the application has no memory left for the compiler's reply".into(),
            Fault::Ended => match status {
                Some(status) => format!("the compiler crashed ({status})"),
                None if output.is_empty() => "the compiler crashed or was killed, perhaps for want of memory".into(),
                None => "the compiler crashed".into(),
            },
        });
        failure.log.push_str(&output);
        failure
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It ends when it sees this. Closing would not do, since a forked child may hold the socket too.
        self.socket.shut_down();
    }
}

/// The socket during one exchange. It fails once a limit is passed.
struct LimitedSocket<'a> {
    process: &'a mut Process,
    stopwatch: Stopwatch,
    fault: Option<Fault>,
}

impl LimitedSocket<'_> {
    /// Also says whether the compiler is stopped.
    fn check_memory(&mut self) -> Result<bool, Fault> {
        let Some(usage) = self.process.helper.usage() else { return Ok(false) };
        self.process.memory = usage.resident_bytes;
        if usage.resident_bytes > weft_settings::get().build_memory_limit {
            Err(Fault::Memory)
        } else {
            Ok(usage.is_stopped)
        }
    }

    fn check(&mut self) -> Result<(), Fault> {
        let is_stopped = self.check_memory()?;
        if is_stopped {
            self.stopwatch.skip();
        }
        if self.stopwatch.tick() > weft_settings::get().build_time_limit { Err(Fault::Time) } else { Ok(()) }
    }

    fn retry(&mut self, mut attempt: impl FnMut(&Socket) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            match attempt(&self.process.socket) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                done => return done,
            }
            self.fault = self.check().err();
            if self.fault.is_some() {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }
}

impl Read for LimitedSocket<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(|mut socket| socket.read(buffer))
    }
}

impl Write for LimitedSocket<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|mut socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
