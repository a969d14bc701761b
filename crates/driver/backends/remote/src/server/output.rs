//! The server's replies, and the way by which it ends.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use weft_os::sync::Mutex;

use crate::protocol::{Reply, begin_frame, write_both};

pub struct Output {
    file: Mutex<File>,
    end: mpsc::Sender<io::Error>,
}

impl Output {
    pub fn new(file: File, end: mpsc::Sender<io::Error>) -> Self {
        Self { file: Mutex::new(file), end }
    }

    /// An error ends the server.
    pub fn check(&self, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            _ = self.end.send(error);
        }
    }

    /// Sends the frames gathered so far.
    pub fn flush(&self, frames: &mut Vec<u8>) {
        self.check(self.file.lock().write_all(frames));
        frames.clear();
    }

    /// Sends the frames gathered so far, and one more.
    pub fn send(&self, frames: &mut Vec<u8>, reply: &Reply, payload: &[u8]) {
        begin_frame(frames, reply, payload.len());
        self.check(write_both(&mut *self.file.lock(), frames, payload));
        frames.clear();
    }

    /// Heartbeats also find out that the client has gone, while nothing is being read.
    pub fn start_heartbeat(self: &Arc<Self>, interval: Duration) -> io::Result<()> {
        let output = self.clone();
        let beat = move || {
            loop {
                thread::sleep(interval.clamp(Duration::from_millis(1), Duration::from_secs(5)));
                output.send(&mut Vec::new(), &Reply::Heartbeat, &[]);
            }
        };
        thread::Builder::new().spawn(beat).map(drop)
    }
}
