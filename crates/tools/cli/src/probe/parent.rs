//! Starts a probe's process, reads its events and ends it on time.

use std::{
    ffi::{CStr, OsString},
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
    os::{
        fd::FromRawFd,
        unix::process::{CommandExt, ExitStatusExt},
    },
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use super::{End, Event, Outcome, Request, Target, Task};

/// How much of a driver's own output is kept.
const OUTPUT_LIMIT: u64 = 4 << 10;
/// How many time limits a child may spend waiting for a core.
const PATIENCE: u32 = 10;

#[derive(Clone)]
pub struct Probe {
    request: Request,
    /// None unsets a variable.
    variables: Vec<(OsString, Option<OsString>)>,
    limit: Duration,
}

pub fn parse_time_limit(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.01..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected a number of seconds, up to a day".into())
}

/// Maps each item on a thread of its own, so that several hanging drivers cost one time limit.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], map: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| map(item))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl Probe {
    pub fn new(target: Target, task: Task, limit: Duration) -> Self {
        Self { request: Request { preload: Vec::new(), target, task }, variables: Vec::new(), limit }
    }

    pub fn driver(library: &Path, task: Task, limit: Duration) -> Self {
        Self::new(Target::Drivers(vec![library.into()]), task, limit)
    }

    pub fn preload(mut self, libraries: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.request.preload.extend(libraries.into_iter().map(Into::into));
        self
    }

    pub fn variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), Some(value.into())));
        self
    }

    pub fn without(mut self, variable: &str) -> Self {
        self.variables.push((variable.into(), None));
        self
    }

    /// Sends the caches that drivers keep to `folder`.
    pub fn caches_in(self, folder: &Path) -> Self {
        let names = ["XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "NEO_CACHE_DIR", "MESA_SHADER_CACHE_DIR"];
        names.into_iter().fold(self, |probe, name| probe.variable(name, folder))
    }

    /// The time limit covers the whole run.
    pub fn run(&self) -> Result<Outcome> {
        self.watch(|_| false)
    }

    /// Shows each event to `observe`, which starts the time limit anew by returning true.
    pub fn watch(&self, mut observe: impl FnMut(&Event) -> bool) -> Result<Outcome> {
        let mut output = memory_file().context("no file can be made for a driver's output")?;
        let mut child = self.spawn(output.try_clone()?).context("no process can be started to try a driver")?;
        let lines = BufReader::new(child.stdout.take().context("the child has no output")?).lines();
        let (sender, events) = mpsc::channel();
        thread::spawn(move || {
            let mut parsed = lines.map_while(io::Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
            parsed.try_for_each(|event: Event| sender.send(event).ok())
        });
        let mut outcome = Outcome::default();
        let mut deadline = Instant::now() + self.limit;
        let mut given_back = Duration::ZERO;
        outcome.end = loop {
            match events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Event::Done) => break End::Finished,
                Ok(event) => {
                    if observe(&event) {
                        deadline = Instant::now() + self.limit;
                    }
                    outcome.take(event);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    // A busy machine is no fault of the driver's, so time spent waiting for a core is given back.
                    let owed = time_kept_waiting(&child).min(self.limit * PATIENCE).saturating_sub(given_back);
                    if owed < self.limit / 20 {
                        break End::TimedOut(self.limit);
                    }
                    (deadline, given_back) = (deadline + owed, given_back + owed);
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => break End::Died(String::new()),
            }
        };
        let status = end(&mut child);
        if let End::Died(how) = &mut outcome.end {
            *how = describe(status);
        }
        let mut tail = Vec::new();
        output.seek(io::SeekFrom::Start(output.metadata()?.len().saturating_sub(OUTPUT_LIMIT)))?;
        output.take(OUTPUT_LIMIT).read_to_end(&mut tail)?;
        outcome.output = String::from_utf8_lossy(&tail).trim().into();
        Ok(outcome)
    }

    fn spawn(&self, output: File) -> Result<Child> {
        let mut command = Command::new(crate::installation::own_path()?);
        command.arg("probe").arg(serde_json::to_string(&self.request)?);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(output).process_group(0).spawn()?)
    }
}

/// The longest that one of the child's threads has been ready to run without running.
fn time_kept_waiting(child: &Child) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{}/task", child.id())).into_iter().flatten().flatten();
    let waits = threads.filter_map(|thread| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').nth(1)?.parse().ok()
    });
    Duration::from_nanos(waits.max().unwrap_or(0))
}

/// A file that needs no writable folder, and that never makes its writer wait as a pipe would.
fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and a new descriptor has no other owner.
    match unsafe { libc::memfd_create(c"weft-probe".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: as above.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

/// Ends the child and whatever it started. One that is stuck in a kernel driver cannot be ended, and is left.
fn end(child: &mut Child) -> Option<ExitStatus> {
    // SAFETY: the child leads the group and has not been waited for, so the number is still its own.
    unsafe { libc::killpg(child.id() as i32, libc::SIGKILL) };
    (0..500).find_map(|_| {
        thread::sleep(Duration::from_millis(2));
        child.try_wait().ok().flatten()
    })
}

fn describe(status: Option<ExitStatus>) -> String {
    match (status.and_then(|status| status.signal()), status.and_then(|status| status.code())) {
        (Some(signal), _) => {
            // SAFETY: strsignal returns a C string, which is copied at once.
            let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().to_lowercase();
            format!("crashed ({name}, signal {signal})")
        }
        (None, Some(code)) => format!("ended the process with status {code}"),
        (None, None) => "ended the process".into(),
    }
}
