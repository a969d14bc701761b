//! One compiler process, and the limits on it.
//!
//! Nothing here relies on how the application treats SIGPIPE or SIGCHLD.

use std::{
    io::{self, ErrorKind, Read, Write},
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

use weft_os::{
    child::{self, CapturedOutput},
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
/// The bytes of a crashed compiler's last output that go into the build log.
const CRASH_OUTPUT_LIMIT: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Ended,
    Garbled,
    Time,
    Memory,
}

pub struct Process {
    child: Child,
    parent: u32,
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
        let (socket, theirs) = Socket::pair()?;
        socket.set_read_timeout(CHECK_INTERVAL)?;
        socket.set_write_timeout(CHECK_INTERVAL)?;
        let output = CapturedOutput::new()?;
        let mut command = Command::new(&compiler.path);
        command.arg(RELEASE).env_remove("LD_PRELOAD").stdin(theirs).stdout(output.as_stdio()?);
        if weft_settings::get().log < Some(tracing::Level::DEBUG) {
            command.stderr(output.as_stdio()?);
        }
        let child = child::spawn_group(&mut command)?;
        Ok(Self { child, parent: std::process::id(), identity: compiler.identity, socket, output, memory: 0 })
    }

    pub fn runs(&self, compiler: &Executable) -> bool {
        self.identity == compiler.identity
    }

    pub fn is_worth_keeping(&self) -> bool {
        self.memory < IDLE_MEMORY_LIMIT
    }

    pub fn exchange(&mut self, request: &[u8]) -> Result<Vec<u8>, Fault> {
        let directory = std::env::current_dir().unwrap_or_default();
        let deadline = Instant::now() + weft_settings::get().build_time_limit;
        let mut socket = LimitedSocket { process: self, deadline, fault: None };
        let reply = write_frame(&mut socket, directory.as_os_str().as_encoded_bytes())
            .and_then(|()| write_frame(&mut socket, request))
            .and_then(|()| read_frame(&mut socket));
        match reply {
            Ok(reply) => socket.check().map(|()| reply),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(Fault::Garbled),
            Err(_) => Err(socket.fault.unwrap_or(Fault::Ended)),
        }
    }

    /// `None` where the application has taken the status, or the process is not ours to end.
    fn end(&mut self) -> Option<ExitStatus> {
        if self.parent != std::process::id() {
            return None;
        }
        // Only a child that nobody has waited for is sure to own its id still.
        if self.child.try_wait().ok()?.is_none() {
            self.child.kill().ok()?;
        }
        self.child.wait().ok()
    }

    pub fn explain(mut self, fault: Fault) -> Failure {
        let status = self.end();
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
            Fault::Ended => format!("the compiler crashed{}", status.map_or(String::new(), |how| format!(" ({how})"))),
        });
        failure.log.push_str(&self.output.tail(CRASH_OUTPUT_LIMIT));
        failure
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// The socket during one exchange. It fails once a limit is passed.
struct LimitedSocket<'a> {
    process: &'a mut Process,
    deadline: Instant,
    fault: Option<Fault>,
}

impl LimitedSocket<'_> {
    fn check(&mut self) -> Result<(), Fault> {
        self.process.memory = child::resident_bytes(&self.process.child).unwrap_or(0);
        if self.process.memory > weft_settings::get().build_memory_limit {
            return Err(Fault::Memory);
        }
        if Instant::now() > self.deadline { Err(Fault::Time) } else { Ok(()) }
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
