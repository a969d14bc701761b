//! The profile as a timeline, in the JSON trace format that Perfetto and Chrome read.
//!
//! Each process has a track for each of its threads and each of its queues, and an arrow leads from a call to its command.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use serde_json::{Value, json};

use super::session::{Call, Command, Kind, Session};

/// The tracks of queues are numbered from here, clear of the threads'.
const FIRST_QUEUE_TRACK: u32 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Track {
    process: u32,
    number: u32,
}

impl Track {
    fn of(call: &Call) -> Self {
        Self { process: call.process, number: call.span.thread }
    }
}

struct Trace<'a, W> {
    out: &'a mut W,
    session: &'a Session,
    separator: &'static str,
    threads: BTreeSet<Track>,
    queue_tracks: u32,
}

pub fn write(out: &mut impl Write, session: &Session) -> io::Result<()> {
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut trace = Trace { out, session, separator: "\n", threads: BTreeSet::new(), queue_tracks: 0 };
    for call in &session.builds {
        trace.call(call, "build", &call.name)?;
    }
    for call in &session.generations {
        trace.call(call, "build", &format!("code for {}", call.name))?;
    }
    // A blocking transfer is written with its command.
    for call in session.waits.iter().filter(|call| !call.name.starts_with("clEnqueue")) {
        trace.call(call, "wait", &call.name)?;
    }
    let mut order: Vec<_> = session.commands.iter().enumerate().collect();
    order.sort_by_key(|(_, command)| (command.queue, command.times.map(|times| times.start)));
    for commands in order.chunk_by(|(_, first), (_, second)| first.queue == second.queue) {
        trace.queue(commands)?;
    }
    for thread in std::mem::take(&mut trace.threads) {
        trace.name_track(thread, "Thread")?;
    }
    out.write_all(b"\n]}\n")
}

impl<W: Write> Trace<'_, W> {
    fn event(&mut self, track: Track, mut event: Value) -> io::Result<()> {
        event["pid"] = track.process.into();
        event["tid"] = track.number.into();
        write!(self.out, "{}{event}", std::mem::replace(&mut self.separator, ",\n"))
    }

    fn name_track(&mut self, track: Track, name: &str) -> io::Result<()> {
        self.event(track, json!({ "ph": "M", "name": "thread_name", "args": { "name": name } }))
    }

    fn timestamp(&self, host_time: u64) -> f64 {
        microseconds(host_time.saturating_sub(self.session.time.start))
    }

    fn call(&mut self, call: &Call, category: &str, name: &str) -> io::Result<()> {
        self.threads.insert(Track::of(call));
        let start = self.timestamp(call.span.start);
        let length = microseconds(call.span.nanoseconds());
        self.event(Track::of(call), json!({ "ph": "X", "cat": category, "name": name, "ts": start, "dur": length }))
    }

    /// One queue's numbered commands, by their starts. Those that overlap go on further tracks.
    fn queue(&mut self, commands: &[(usize, &Command)]) -> io::Result<()> {
        let index = commands[0].1.queue;
        let queue = &self.session.queues[index];
        // Each with the time from which it is free.
        let mut tracks = Vec::<(Track, u64)>::new();
        for &(number, command) in commands {
            self.call(&command.call, "enqueue", &command.call.name)?;
            let Some((times, offset)) = command.times.zip(queue.clock_offset) else { continue };
            let free = tracks.iter().position(|&(_, free_from)| free_from <= times.start).unwrap_or(tracks.len());
            if free == tracks.len() {
                let track = Track { process: queue.process, number: FIRST_QUEUE_TRACK + self.queue_tracks };
                self.queue_tracks += 1;
                self.name_track(track, &format!("Queue {} on {}", index + 1, queue.device))?;
                tracks.push((track, 0));
            }
            tracks[free].1 = times.end;
            self.command(tracks[free].0, number, command, times.start.wrapping_add_signed(offset))?;
        }
        Ok(())
    }

    fn command(&mut self, track: Track, number: usize, command: &Command, start: u64) -> io::Result<()> {
        let used = |sizes: [u64; 3]| sizes.into_iter().take_while(|&size| size > 0).collect::<Vec<_>>();
        let (category, details) = match command.kind {
            Kind::Launch { global, group, .. } => ("kernel", json!({ "global": used(global), "local": used(group) })),
            Kind::Transfer { bytes } => ("transfer", json!({ "bytes": bytes })),
        };
        let name = command.name();
        let start = self.timestamp(start);
        let length = microseconds(command.nanoseconds().unwrap_or(0));
        let slice = json!({ "ph": "X", "cat": category, "name": name, "ts": start, "dur": length, "args": details });
        self.event(track, slice)?;
        let arrow =
            |end, time| json!({ "ph": end, "bp": "e", "cat": "flow", "name": "enqueue", "id": number, "ts": time });
        self.event(Track::of(&command.call), arrow("s", self.timestamp(command.call.span.start)))?;
        self.event(track, arrow("f", start))
    }
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}
