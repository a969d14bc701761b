//! A process that runs kernels under one configuration, since a driver reads its settings once and a kernel may crash.

use std::{
    env, fmt,
    io::{self, Read, Write},
    process::{Child, Stdio},
    ptr,
};

use weft_tests::Cl;

use crate::{case::Bench, configuration::Configuration};

/// A kernel that takes this much processor time is in an endless loop.
const PROCESSOR_SECONDS: libc::time_t = 20;
/// The same for a device whose time does not count as the process's.
const WALL_SECONDS: u32 = 600;

#[derive(Clone)]
pub enum Outcome {
    Results(Vec<u8>),
    /// By the build or the launch.
    Refused(String),
    Died(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Results(_) => formatter.write_str("it ran"),
            Self::Refused(reason) | Self::Died(reason) => formatter.write_str(reason),
        }
    }
}

pub struct Worker {
    pub configuration: Configuration,
    process: Option<Child>,
    last: Option<(String, Outcome)>,
}

impl Worker {
    pub fn new(configuration: Configuration) -> Self {
        Self { configuration, process: None, last: None }
    }

    pub fn run(&mut self, source: &str) -> Outcome {
        if let Some((_, outcome)) = self.last.as_ref().filter(|(last, _)| last == source) {
            return outcome.clone();
        }
        let mut process = self.process.take().unwrap_or_else(|| self.start());
        let (input, output) = process.stdin.as_mut().zip(process.stdout.as_mut()).expect("the worker's pipes");
        let outcome = match send(input, source.as_bytes()).and_then(|()| Ok((receive(output)?, receive(output)?))) {
            Ok((reason, results)) => {
                self.process = Some(process);
                let reason = String::from_utf8_lossy(&reason);
                if reason.is_empty() { Outcome::Results(results) } else { Outcome::Refused(reason.into()) }
            }
            Err(_) => Outcome::Died(process.wait().expect("the worker's status").to_string()),
        };
        self.last.insert((source.into(), outcome)).1.clone()
    }

    fn start(&self) -> Child {
        weft_tests::command(env::current_exe().expect("the executable's path"))
            .arg(format!("--worker={}", self.configuration.options()))
            .env("WEFT_CACHE_SIZE", "0")
            .envs(self.configuration.variables())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the worker starts")
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.wait();
        }
    }
}

/// The worker's side: answers each source with a reason for refusal, which may be empty, and the results.
pub fn serve(options: &str) {
    let bench = Bench::new(Cl::new());
    while let Ok(source) = receive(&mut io::stdin()) {
        let it_value = libc::timeval { tv_sec: PROCESSOR_SECONDS, tv_usec: 0 };
        let timer = libc::itimerval { it_interval: it_value, it_value };
        // SAFETY: the timer is readable. Either signal ends the process.
        unsafe {
            libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, &timer, ptr::null_mut::<libc::itimerval>());
            libc::alarm(WALL_SECONDS);
        }
        let (reason, results) = match bench.run(&String::from_utf8_lossy(&source), options) {
            Ok(results) => (String::new(), results),
            Err(reason) => (reason, Vec::new()),
        };
        // SAFETY: it only cancels the alarm.
        unsafe { libc::alarm(0) };
        let mut output = io::stdout();
        send(&mut output, reason.as_bytes()).and_then(|()| send(&mut output, &results)).expect("the parent listens");
    }
}

fn send(stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(bytes.len() as u32).to_le_bytes(), bytes].concat())?;
    stream.flush()
}

fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
