//! A process that runs kernels under one configuration, since a driver reads its settings once and a kernel may crash.

use std::{
    env, fs,
    io::{self, Read, Write},
    process::{Child, Command, ExitStatus, Stdio},
};

use tempfile::NamedTempFile;
use weft_optimizations::Optimization;
use weft_reports::{Ledger, Palette, log::Reader};
use weft_tests::{Cl, is_emulated};

use crate::{
    bench::Bench,
    capabilities::{Capabilities, Capability},
    case::Case,
    configuration::Configuration,
};

/// A kernel that takes this much of the processors' time on the CPU device is in an endless loop. The compiler is
/// another process, so its time does not count.
const PROCESSOR_SECONDS: u32 = 3;

#[derive(Clone, Copy, clap::Args)]
pub struct Limits {
    /// Launches of each kernel, all of which must agree. The last waits a second, for code that is being tuned
    #[arg(long, default_value_t = 1)]
    pub launches: usize,
    /// The seconds after which a kernel's build and launches count as a hang
    #[arg(long, default_value_t = 120)]
    time_limit: u32,
}

pub enum Outcome {
    /// Of one launch, or of two that differ.
    Results(Vec<u8>),
    /// By the build or the launch.
    Refused(String),
    Hung,
    Died(String),
}

pub struct Worker {
    pub configuration: Configuration,
    limits: Limits,
    /// The compiler adds a line for each optimisation that fires.
    statistics: NamedTempFile,
    /// Under `WEFT_CHECK`, the process adds its findings.
    findings: NamedTempFile,
    process: Option<Child>,
}

impl Worker {
    pub fn new(configuration: Configuration, limits: Limits) -> Self {
        let [statistics, findings] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        Self { configuration, limits, statistics, findings, process: None }
    }

    pub fn capabilities(&mut self) -> Capabilities {
        let Outcome::Results(text) = self.run("") else { panic!("no device answers under '{}'", self.configuration) };
        Capabilities::parse(&String::from_utf8_lossy(&text))
    }

    pub fn run(&mut self, source: &str) -> Outcome {
        fs::write(&self.statistics, "").expect("the statistics are cleared");
        // A process reports a place only once, and two kernels may have the same line.
        if !self.ledger().0.findings.is_empty() {
            self.process.take().map(|mut process| process.wait());
        }
        fs::write(&self.findings, "").expect("the findings are cleared");
        let mut process = self.process.take().unwrap_or_else(|| self.start());
        let (input, output) = process.stdin.as_mut().zip(process.stdout.as_mut()).expect("the worker's pipes");
        match send(input, source.as_bytes()).and_then(|()| Ok((receive(output)?, receive(output)?))) {
            Ok((reason, results)) if reason.is_empty() => {
                self.process = Some(process);
                Outcome::Results(results)
            }
            // A GPU takes no more work from a process whose kernel has faulted.
            Ok((reason, _)) => {
                process.wait().expect("the worker's status");
                Outcome::Refused(String::from_utf8_lossy(&reason).into())
            }
            Err(_) => match process.wait().expect("the worker's status") {
                status if has_run_out_of_time(status) => Outcome::Hung,
                status => Outcome::Died(status.to_string()),
            },
        }
    }

    /// The optimisations that fired in the last kernel.
    pub fn fired(&self) -> Vec<Optimization> {
        let lines = fs::read_to_string(&self.statistics).expect("the statistics");
        lines.lines().filter_map(|line| Optimization::named(line.split(' ').next()?)).collect()
    }

    /// What the checker found in the last kernel, and the same as text.
    pub fn ledger(&self) -> (Ledger, String) {
        let mut reader = Reader::new(self.findings.reopen().expect("the findings"));
        let mut ledger = Ledger::default();
        let entries = std::iter::from_fn(|| reader.next_entry().expect("the findings"));
        let text = entries.filter_map(|entry| ledger.add(entry, Palette::default())).collect();
        (ledger, text)
    }

    fn start(&self) -> Child {
        worker_command()
            .arg(format!("--worker={}", self.configuration.options()))
            .arg(format!("--launches={}", self.limits.launches))
            .arg(format!("--time-limit={}", self.limits.time_limit))
            .env("WEFT_CACHE_SIZE", "0")
            .env("WEFT_VERIFY", "1")
            .env("WEFT_STATISTICS", self.statistics.path())
            .env("WEFT_CHECK_LOG", self.findings.path())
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

fn worker_command() -> Command {
    let Some((runner, worker)) = env::var_os("OPENCL_TEST_WORKER_RUNNER").zip(env::var_os("OPENCL_TEST_WORKER")) else {
        return weft_tests::command(env::current_exe().expect("the executable's path"));
    };
    let mut command = Command::new(runner);
    command.arg(worker);
    command
}

/// The status of a worker that has no signal to end by.
const OUT_OF_TIME: i32 = 124;

fn has_run_out_of_time(status: ExitStatus) -> bool {
    #[cfg(unix)]
    if matches!(std::os::unix::process::ExitStatusExt::signal(&status), Some(libc::SIGPROF | libc::SIGALRM)) {
        return true;
    }
    status.code() == Some(OUT_OF_TIME)
}

/// Only the clock's time counts here.
#[cfg(windows)]
fn limit_time(_processor_seconds: u32, seconds: u32) {
    use std::sync::{Mutex, mpsc};
    static WATCH: Mutex<Option<mpsc::Sender<()>>> = Mutex::new(None);
    let (watch, ended) = mpsc::channel();
    *WATCH.lock().expect("the watch") = (seconds > 0).then_some(watch);
    std::thread::spawn(move || {
        if ended.recv_timeout(std::time::Duration::from_secs(seconds.into())) == Err(mpsc::RecvTimeoutError::Timeout) {
            std::process::exit(OUT_OF_TIME);
        }
    });
}

/// Ends the process after so many seconds of the processors' time, or of the clock's. 0 is no limit.
#[cfg(unix)]
fn limit_time(processor_seconds: u32, seconds: u32) {
    let it_value = libc::timeval { tv_sec: processor_seconds.into(), tv_usec: 0 };
    let timer = libc::itimerval { it_interval: it_value, it_value };
    // SAFETY: the timer is readable.
    unsafe {
        libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, &timer, std::ptr::null_mut::<libc::itimerval>());
        libc::alarm(seconds);
    }
}

/// The worker's side: answers each source with a reason for refusal, which may be empty, and the results. An empty
/// source asks for the capabilities.
pub fn serve(options: &str, limits: Limits) {
    let bench = Bench::new(Cl::new());
    let is_quick = bench.capabilities.has(Capability::Cpu) && !is_emulated() && limits.launches == 1;
    while let Ok(source) = receive(&mut io::stdin()) {
        limit_time(if is_quick { PROCESSOR_SECONDS } else { 0 }, limits.time_limit);
        let answer = match source.is_empty() {
            true => Ok(bench.capabilities.to_string().into()),
            false => bench.run(&Case::parse(String::from_utf8_lossy(&source).into()), options, limits.launches),
        };
        limit_time(0, 0);
        let (reason, results) = match answer {
            Ok(results) => (String::new(), results),
            Err(reason) => (reason, Vec::new()),
        };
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
