//! Starts a probe's process, reads its events and ends it on time.

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader},
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use weft_os::child::{CapturedOutput, crash_cause, kill_group, run_queue_delay, spawn_group};
use weft_os::clock::Stopwatch;

use crate::{Event, Exit, Outcome, Request, Target, Task};

/// How much of a driver's own output is kept.
const OUTPUT_LIMIT: u64 = 4 << 10;
/// How often the time limit is checked.
const CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// How many time limits a child may spend waiting for a core.
const MAX_EXTENSIONS: u32 = 10;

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
        let output = CapturedOutput::new().context("no file can be made for a driver's output")?;
        let mut child = self.spawn(output.as_stdio()?).context("no process can be started to try a driver")?;
        let lines = BufReader::new(child.stdout.take().context("the child has no output")?).lines();
        let (sender, events) = mpsc::channel();
        thread::spawn(move || {
            let mut parsed = lines.map_while(io::Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
            parsed.try_for_each(|event: Event| sender.send(event).ok())
        });
        let mut outcome = Outcome::default();
        let mut stopwatch = Stopwatch::start(CHECK_INTERVAL);
        let mut deadline = self.limit;
        let mut given_back = Duration::ZERO;
        outcome.exit = loop {
            match events.recv_timeout(CHECK_INTERVAL) {
                Ok(Event::Done) => break Exit::Finished,
                Ok(event) => {
                    if observe(&event) {
                        deadline = stopwatch.tick() + self.limit;
                    }
                    outcome.record(event);
                }
                Err(mpsc::RecvTimeoutError::Timeout) if stopwatch.tick() < deadline => {}
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    // A busy machine is no fault of the driver's, so time spent waiting for a core is given back.
                    let owed = run_queue_delay(&child).min(self.limit * MAX_EXTENSIONS).saturating_sub(given_back);
                    if owed < self.limit / 20 {
                        break Exit::TimedOut(self.limit);
                    }
                    deadline += owed;
                    given_back += owed;
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => break Exit::Died(String::new()),
            }
        };
        let status = end(&mut child);
        if let Exit::Died(how) = &mut outcome.exit {
            *how = describe(status);
        }
        outcome.output = output.tail(OUTPUT_LIMIT).trim().into();
        Ok(outcome)
    }

    fn spawn(&self, output: Stdio) -> Result<Child> {
        let mut command = Command::new(weft_os::process::executable()?);
        command.arg("probe").arg(serde_json::to_string(&self.request)?);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(spawn_group(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(output))?)
    }
}

/// Ends the child and whatever it started. One that is stuck in a kernel driver cannot be ended, and is left.
fn end(child: &mut Child) -> Option<ExitStatus> {
    kill_group(child);
    (0..500).find_map(|_| {
        thread::sleep(Duration::from_millis(2));
        child.try_wait().ok().flatten()
    })
}

fn describe(status: Option<ExitStatus>) -> String {
    if let Some(cause) = status.and_then(crash_cause) {
        return format!("crashed ({cause})");
    }
    match status.and_then(|status| status.code()) {
        Some(code) => format!("ended the process with status {code}"),
        None => "ended the process".into(),
    }
}
