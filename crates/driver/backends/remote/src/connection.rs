//! The client's end of a connection.
//!
//! No caller ever blocks in a write: what the socket does not take at once goes to the writer thread. A caller that
//! waits does the reading itself, so a round trip crosses no threads. The reader thread reads when commands are due
//! and nobody waits.

use std::io::{self, BufReader, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use weft_device::{Capabilities, Completion, Error, ErrorKind, Hints, Result, Submission, Ticket, Times, Transfer};
use weft_os::socket::Socket;
use weft_os::sync::{Condvar, Mutex, MutexGuard};

use crate::address::Address;
use crate::chunk::packed;
use crate::clock::Clock;
use crate::input::Input;
use crate::outbox::Outbox;
use crate::process::Process;
use crate::protocol::{Answer, Id, Question, Reply, Request, check_greeting, greeting, malformed, read_message};
use crate::stream::StreamState;

/// How long the reader thread leaves the reading to a caller that may be about to wait.
const READER_DELAY: Duration = Duration::from_micros(200);
/// With a round trip under this, a caller watches this long for its reply, since waking it would take a good part of one.
const SPIN_TIME: Duration = Duration::from_micros(500);
/// A completion may run the application's destructor callbacks.
const THREAD_STACK: usize = 2 << 20;

pub struct Connection {
    label: String,
    socket: Socket,
    process: Mutex<Option<Process>>,
    state: Mutex<State>,
    /// The reader has been put back, or the writer thread has stopped writing.
    progressed: Condvar,
    for_reader: Condvar,
    for_writer: Condvar,
}

#[derive(Default)]
struct State {
    outbox: Outbox,
    /// The writer thread has the socket, or has been asked to take it.
    writing: bool,
    /// Whoever takes this reads, and reports.
    reader: Option<Box<Reader>>,
    /// Callers that wait, and so would read.
    waiters: usize,
    streams: FxHashMap<Id, StreamState>,
    answers: FxHashMap<Id, Result<Answer>>,
    last_id: Id,
    /// Commands in all streams.
    unreported: usize,
    /// Some of them must be reported with no further call.
    due: bool,
    lost: Option<Error>,
    clock: Clock,
    /// How long a caller watches for a reply before it sleeps.
    spin_time: Duration,
}

struct Reader {
    input: BufReader<Input>,
    scratch: Vec<u8>,
}

fn unexpected() -> io::Error {
    malformed("a frame is malformed: it fits no command that was sent")
}

fn explain(error: &io::Error) -> String {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, TimedOut, UnexpectedEof};
    match error.kind() {
        TimedOut => {
            format!("it was silent for {:?}, which is WEFT_REMOTE_TIME_LIMIT", weft_settings::get().remote_time_limit)
        }
        UnexpectedEof | ConnectionReset | BrokenPipe => "the connection was closed".into(),
        _ => error.to_string(),
    }
}

/// Stays awake until the socket has input or the time is up, but gives way to any other thread.
fn watch_for_input(socket: &Socket, limit: Duration) {
    let start = Instant::now();
    while start.elapsed() < limit && !socket.is_readable() {
        std::thread::yield_now();
    }
}

impl Connection {
    /// Starts the command and exchanges greetings. The error is why the server cannot be used.
    pub fn open(address: &Address) -> std::result::Result<Arc<Self>, String> {
        let (process, socket) = Process::start(&address.words)
            .map_err(|error| format!("'{}' cannot be started: {error}", address.words[0]))?;
        let connection = Arc::new(Self {
            label: address.label.clone(),
            socket,
            process: Mutex::new(Some(process)),
            state: Mutex::default(),
            progressed: Condvar::new(),
            for_reader: Condvar::new(),
            for_writer: Condvar::new(),
        });
        connection.greet().map_err(|error| connection.disconnect(&explain(&error)))?;
        Ok(connection)
    }

    fn greet(self: &Arc<Self>) -> io::Result<()> {
        let limit = weft_settings::get().remote_time_limit;
        // A command that has ended already has left its reason to be read.
        _ = (&self.socket).write_all(greeting().as_bytes());
        let mut input = BufReader::with_capacity(16 << 10, Input::new(self.socket.try_clone()?, limit)?);
        check_greeting(&mut input)?;
        let mut state = self.state.lock();
        state.reader = Some(Box::new(Reader { input, scratch: Vec::new() }));
        state.outbox.put(&Request::Heartbeat(limit / 5), &[]);
        drop(state);
        let reader = self.clone();
        let writer = self.clone();
        weft_os::thread::spawn("weft-remote-in", THREAD_STACK, move || reader.read_when_due())?;
        weft_os::thread::spawn("weft-remote-out", THREAD_STACK, move || writer.write_when_asked())
    }

    /// The server's devices, and the quickest of a few round trips.
    pub fn discover(&self) -> Result<(Vec<Capabilities>, Duration)> {
        let Answer::Devices(devices) = self.ask(Question::Devices, &[])? else { return Err(self.wrong_answer()) };
        let mut quickest = Duration::MAX;
        let start = Instant::now();
        // Over a slow network, fewer.
        for _ in (0..8).take_while(|&trip| trip == 0 || start.elapsed() < Duration::from_millis(20)) {
            let before = Instant::now();
            let Answer::Time(sent) = self.ask(Question::Time, &[])? else { return Err(self.wrong_answer()) };
            quickest = quickest.min(before.elapsed());
            self.state.lock().clock.observe(sent);
        }
        self.state.lock().spin_time = if quickest < SPIN_TIME { SPIN_TIME } else { Duration::ZERO };
        Ok((devices, quickest))
    }

    pub fn wrong_answer(&self) -> Error {
        Error::new(ErrorKind::Resources, self.disconnect("it answered another question than the one asked"))
    }

    /// Gives the server up, and returns the whole reason. The reader then fails whatever is unreported.
    pub fn disconnect(&self, cause: &str) -> String {
        // Locked throughout, so that the first cause is the one recorded.
        let mut process = self.process.lock();
        self.socket.shut_down();
        let reason = cause.to_owned() + &process.take().map(Process::end).unwrap_or_default();
        let lost = || Error::new(ErrorKind::Resources, format!("the server {} is lost: {reason}", self.label));
        self.state.lock().lost.get_or_insert_with(lost);
        reason
    }

    pub fn new_id(&self) -> Id {
        let mut state = self.state.lock();
        state.last_id += 1;
        state.last_id
    }

    /// Sends a request with whatever is sent next.
    pub fn tell(&self, request: &Request, payload: &[u8]) {
        self.state.lock().outbox.put(request, payload);
    }

    pub fn release(&self, id: Id) {
        let mut state = self.state.lock();
        state.streams.remove(&id);
        state.outbox.put(&Request::Release(id), &[]);
        self.send(&mut state);
        self.make_due(&mut state);
    }

    pub fn ask(&self, question: Question, payload: &[u8]) -> Result<Answer> {
        self.ask_as(self.new_id(), question, payload)
    }

    pub fn ask_as(&self, id: Id, question: Question, payload: &[u8]) -> Result<Answer> {
        let mut state = self.state.lock();
        state.outbox.put(&Request::Ask(id, question), payload);
        self.wait_for(&mut state, |state| state.answers.remove(&id).or_else(|| state.lost.clone().map(Err)))
    }

    pub fn open_stream(&self, device: u32, hints: Hints) -> Id {
        let stream = self.new_id();
        let mut state = self.state.lock();
        state.streams.insert(stream, StreamState::new(stream));
        state.outbox.put(&Request::Stream { stream, device, hints }, &[]);
        stream
    }

    /// # Safety
    /// As for [`weft_device::Stream::submit`].
    pub unsafe fn submit(&self, stream: Id, submission: Submission) -> Ticket {
        let urgency = submission.urgency;
        let mut state = self.state.lock();
        let State { streams, outbox, unreported, .. } = &mut *state;
        *unreported += 1;
        let target = streams.entry(stream).or_insert_with(|| StreamState::new(stream));
        // SAFETY: the caller's promise.
        let (ticket, encoded) = unsafe { target.submit(submission, outbox) };
        if !urgency.awaited && (urgency.watched || outbox.is_full()) {
            self.send(&mut state);
            self.make_due(&mut state);
        }
        // A launch may hold the last reference to a kernel, whose end is a request too.
        drop(state);
        drop(encoded);
        ticket
    }

    pub fn flush(&self) {
        let mut state = self.state.lock();
        self.send(&mut state);
        self.make_due(&mut state);
    }

    pub fn reported(&self, stream: Id) -> Ticket {
        Ticket(self.state.lock().streams.get(&stream).map_or(0, |stream| stream.reported))
    }

    pub fn wait(&self, stream: Id, Ticket(ticket): Ticket) {
        let is_reported = |state: &mut State| state.streams.get(&stream).is_none_or(|stream| stream.reported >= ticket);
        self.wait_for(&mut self.state.lock(), |state| is_reported(state).then_some(()));
    }

    fn send(&self, state: &mut State) {
        if state.lost.is_some() {
            state.outbox = Outbox::default();
        } else if !state.writing && !state.outbox.is_empty() {
            state.outbox.send_some(&self.socket);
            if !state.outbox.is_empty() {
                state.writing = true;
                self.for_writer.notify_one();
            }
        }
    }

    /// Changes a stream, and sends what that lets it send.
    fn advance(&self, state: &mut MutexGuard<State>, stream: Id, change: impl FnOnce(&mut StreamState)) {
        let State { streams, outbox, .. } = &mut **state;
        let Some(stream) = streams.get_mut(&stream) else { return };
        change(stream);
        let encoded = stream.advance(outbox);
        if !encoded.is_empty() || outbox.is_full() {
            self.send(state);
        }
        if !encoded.is_empty() {
            // As in `submit`.
            MutexGuard::unlocked(state, || drop(encoded));
        }
    }

    fn make_due(&self, state: &mut State) {
        if !state.due && state.unreported > 0 {
            state.due = true;
            self.for_reader.notify_one();
        }
    }

    /// Reads, or lets another thread read, until `find` finds something.
    fn wait_for<T>(&self, state: &mut MutexGuard<State>, mut find: impl FnMut(&mut State) -> Option<T>) -> T {
        state.waiters += 1;
        let found = loop {
            if let Some(found) = find(state) {
                break found;
            }
            self.send(state);
            if !self.read_once(state) {
                self.progressed.wait(state);
            }
        };
        state.waiters -= 1;
        // The reader thread sleeps through a long wait.
        if state.waiters == 0 && state.due {
            self.for_reader.notify_one();
        }
        found
    }

    fn read_when_due(&self) {
        let mut state = self.state.lock();
        let is_needed = |state: &State| state.due && state.waiters == 0;
        loop {
            self.for_reader.wait_while(&mut state, |state| !is_needed(state));
            MutexGuard::unlocked(&mut state, || std::thread::sleep(READER_DELAY));
            while is_needed(&state) {
                self.send(&mut state);
                self.read_once(&mut state);
            }
        }
    }

    fn write_when_asked(&self) {
        let mut state = self.state.lock();
        loop {
            self.for_writer.wait_while(&mut state, |state| !state.writing);
            while !state.outbox.is_empty() && state.lost.is_none() {
                let batch = state.outbox.take_batch();
                let uploading = batch.uploading_stream();
                // If the server has gone, the reader finds out, and why.
                _ = MutexGuard::unlocked(&mut state, || batch.send(&self.socket));
                if let Some(stream) = uploading {
                    self.advance(&mut state, stream, StreamState::chunk_was_sent);
                }
            }
            state.writing = false;
            self.progressed.notify_all();
        }
    }

    /// Takes in one reply, or fails everything if there will be none. Says false if another thread is doing so.
    fn read_once(&self, state: &mut MutexGuard<State>) -> bool {
        let Some(mut reader) = state.reader.take() else { return false };
        let spin_time =
            if state.waiters > 0 && reader.input.buffer().is_empty() { state.spin_time } else { Duration::ZERO };
        match state.lost.clone() {
            None => MutexGuard::unlocked(state, || {
                watch_for_input(&self.socket, spin_time);
                if let Err(error) = self.receive(&mut reader) {
                    let reason = self.disconnect(&explain(&error));
                    tracing::warn!("the server {} is lost: {reason}", self.label);
                }
            }),
            Some(error) => self.abandon(state, &error),
        }
        state.reader = Some(reader);
        self.progressed.notify_all();
        true
    }

    fn abandon(&self, state: &mut MutexGuard<State>, error: &Error) {
        // An upload's memory may be freed once it is reported.
        self.progressed.wait_while(state, |state| state.writing);
        state.outbox = Outbox::default();
        let abandoned: Vec<_> = state.streams.iter_mut().map(|(&id, stream)| (id, stream.abandon())).collect();
        MutexGuard::unlocked(state, || {
            for (stream, (completions, _held)) in abandoned {
                self.report(stream, completions, &Err(error.clone()));
            }
        });
    }

    fn receive(&self, reader: &mut Reader) -> io::Result<()> {
        let (stream, count, outcome) = match read_message(&mut reader.input, &mut reader.scratch)? {
            (Reply::Heartbeat, 0) => return Ok(()),
            (Reply::Answer(id, answer), 0) => {
                self.state.lock().answers.insert(id, answer);
                return Ok(());
            }
            (Reply::Chunk { stream }, size) => return self.receive_chunk(reader, stream, size),
            (Reply::Credit { stream, cost }, 0) => {
                self.advance(&mut self.state.lock(), stream, |stream| stream.credit(cost));
                return Ok(());
            }
            (Reply::Done { stream, count }, 0) => (stream, count, Ok(Times::default())),
            (Reply::Ended { stream, outcome, now }, 0) => {
                let offset = self.state.lock().clock.observe(now);
                let place = |time: u64| time.wrapping_add_signed(offset);
                (stream, 1, outcome.map(|times| Times { start: place(times.start), end: place(times.end) }))
            }
            _ => return Err(unexpected()),
        };
        let taken =
            self.state.lock().streams.get_mut(&stream).and_then(|stream| stream.take(count as usize, outcome.is_ok()));
        self.report(stream, taken.ok_or_else(unexpected)?, &outcome);
        Ok(())
    }

    fn receive_chunk(&self, Reader { input, scratch }: &mut Reader, stream: Id, size: usize) -> io::Result<()> {
        let next = self.state.lock().streams.get_mut(&stream).and_then(StreamState::next_download_chunk);
        let (chunk, target) = next.filter(|(chunk, _)| chunk.size() == size).ok_or_else(unexpected)?;
        if let Some(address) = chunk.dense_address(target) {
            // SAFETY: the runtime keeps the target until the command is reported, which only this thread does.
            return input.read_exact(unsafe { std::slice::from_raw_parts_mut(address as *mut u8, size) });
        }
        scratch.resize(size, 0);
        input.read_exact(scratch)?;
        let scatter = Transfer::new(packed(scratch.as_ptr(), chunk.extent), chunk.within(target), chunk.extent);
        // SAFETY: as above, and the scratch has the chunk's size.
        unsafe { scatter.run_on_host() };
        Ok(())
    }

    fn report(&self, stream: Id, completions: Vec<Arc<dyn Completion>>, outcome: &Result<Times>) {
        let count = completions.len();
        completions.into_iter().for_each(|completion| completion.finished(outcome.clone()));
        let mut state = self.state.lock();
        state.unreported -= count;
        state.due &= state.unreported > 0;
        self.advance(&mut state, stream, |stream| stream.reported += count as u64);
    }
}
