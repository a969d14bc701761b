//! The server: serves one client over the standard input and output, until it goes.
//!
//! Its threads are leader and followers. Idle ones wait on a poller. The one that it wakes reads what has come, arms
//! it again, and then does the work itself. So a short command crosses no threads, and a long one holds nothing else up.

mod objects;
mod output;
mod recording;
mod stream;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use weft_device::Device;
use weft_os::stdio::{self, OneShotPoller};
use weft_os::sync::Mutex;

use self::objects::{Job, Objects};
use self::output::Output;
use crate::protocol::{check_greeting, greeting, read_message};

/// The most threads that stay waiting on the poller.
const IDLE_LIMIT: usize = 4;
/// The most frames that are read before their work is started.
const BATCH_LIMIT: usize = 1024;

struct Server {
    poller: OneShotPoller,
    input: Mutex<Input>,
    output: Arc<Output>,
    idle: AtomicUsize,
}

struct Input {
    frames: BufReader<File>,
    scratch: Vec<u8>,
    objects: Objects,
}

/// Serves the devices that `discover` finds. It returns when the client has gone or has broken the protocol, with
/// threads and kernels still running: the process should then exit.
pub fn serve(discover: impl FnOnce() -> Vec<Arc<dyn Device>>) -> io::Result<()> {
    match serve_until_error(discover) {
        Err(error) if is_departure(&error) => Ok(()),
        outcome => outcome,
    }
}

fn is_departure(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)
}

fn serve_until_error(discover: impl FnOnce() -> Vec<Arc<dyn Device>>) -> io::Result<()> {
    let input = stdio::take_input()?;
    let mut output = stdio::take_output()?;
    output.write_all(greeting().as_bytes())?;
    let mut frames = BufReader::with_capacity(16 << 10, input);
    check_greeting(&mut frames)?;
    let poller = OneShotPoller::new(frames.get_ref())
        .map_err(|error| io::Error::other(format!("the standard input must be a pipe or a socket: {error}")))?;

    let (sender, end) = mpsc::channel();
    // A thread that panics would leave the client waiting for ever.
    let on_panic = sender.clone();
    let earlier_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        earlier_hook(panic);
        _ = on_panic.send(io::Error::other("the server met a fault of its own"));
    }));
    let output = Arc::new(Output::new(output, sender));
    let objects = Objects::new(discover(), output.clone());
    let input = Mutex::new(Input { frames, scratch: Vec::new(), objects });
    let server = Arc::new(Server { poller, input, output, idle: 0.into() });
    // The first frames may have come with the greeting, so one thread reads without being woken.
    let first = server.clone();
    server.start(Box::new(move || first.lead()));
    server.start(Box::new(|| ()));
    Err(end.recv().unwrap_or_else(io::Error::other))
}

impl Server {
    /// Runs a job on a new thread, which then waits on the poller.
    fn start(self: &Arc<Self>, job: Job) {
        let server = self.clone();
        let started = thread::Builder::new().spawn(move || {
            job();
            server.follow();
        });
        self.output.check(started.map(drop));
    }

    fn follow(self: &Arc<Self>) {
        while self.idle.fetch_add(1, Ordering::SeqCst) < IDLE_LIMIT {
            self.poller.wait();
            if self.idle.fetch_sub(1, Ordering::SeqCst) == 1 {
                self.start(Box::new(|| ()));
            }
            self.lead();
        }
        self.idle.fetch_sub(1, Ordering::SeqCst);
    }

    fn lead(self: &Arc<Self>) {
        let mut jobs = Vec::new();
        let read = self.read(&mut jobs);
        self.output.check(read.and_then(|()| self.poller.arm()));
        let own = jobs.pop();
        jobs.into_iter().for_each(|job| self.start(job));
        own.into_iter().for_each(|job| job());
    }

    /// Reads at least one frame, and goes on until none is left in the buffer, where the poller would not see it.
    fn read(self: &Arc<Self>, jobs: &mut Vec<Job>) -> io::Result<()> {
        let Input { frames, scratch, objects } = &mut *self.input.lock();
        for count in 1.. {
            if count % BATCH_LIMIT == 0 {
                jobs.drain(..).for_each(|job| self.start(job));
            }
            let (request, size) = read_message(frames, scratch)?;
            let mut payload = vec![0; size];
            frames.read_exact(&mut payload)?;
            jobs.extend(objects.handle(request, payload)?);
            if frames.buffer().is_empty() {
                break;
            }
        }
        Ok(())
    }
}
