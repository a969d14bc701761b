//! The kinds of record. A queue, an event or a program is known by its handle, which may be used again once it is free.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use weft_abi::Effort;
use weft_os::clock::host_time;

#[derive(Debug, Serialize, Deserialize)]
pub enum Record<'a> {
    // The layer writes these, on any driver.
    Queue {
        queue: u64,
        device: &'a str,
        platform: &'a str,
    },
    Built {
        program: u64,
        function: &'a str,
        call: Span,
    },
    Enqueued {
        queue: u64,
        event: u64,
        function: &'a str,
        work: Work<'a>,
        call: Span,
        blocks: bool,
    },
    /// A command that failed has no times.
    Ended {
        event: u64,
        times: Option<DeviceTimes>,
    },
    Waited {
        function: &'a str,
        call: Span,
    },

    // Weft's own back ends write these.
    Generated {
        kernel: &'a str,
        span: Span,
    },
    /// A launch began with this tier of code.
    Started {
        kernel: &'a str,
        effort: Effort,
    },
    /// Code for the CPU, which keeps this address until the process ends. The image is an ELF file.
    Loaded {
        kernel: &'a str,
        effort: Effort,
        width: u32,
        address: u64,
        image: &'a [u8],
        remarks: Vec<Remark<'a>>,
    },
}

/// What the vectorizer says of a line.
#[derive(Debug, Serialize, Deserialize)]
pub struct Remark<'a> {
    pub file: &'a str,
    pub line: u32,
    pub kind: &'a str,
    pub reason: &'a str,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Work<'a> {
    /// The sizes are 0 beyond the launch's dimensions, and for a group that the driver chooses.
    Launch {
        kernel: &'a str,
        program: u64,
        global: [u64; 3],
        group: [u64; 3],
    },
    Transfer {
        bytes: u64,
    },
}

/// A stretch of one thread's time, in nanoseconds of [`host_time`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    /// Counts from 1 in each process.
    pub thread: u32,
    pub start: u64,
    pub end: u64,
}

impl Span {
    pub fn since(start: u64) -> Self {
        static THREADS: AtomicU32 = AtomicU32::new(1);
        thread_local!(static THREAD: u32 = THREADS.fetch_add(1, Relaxed));
        Self { thread: THREAD.with(|&thread| thread), start, end: host_time() }
    }

    pub fn nanoseconds(self) -> u64 {
        self.end.saturating_sub(self.start)
    }
}

/// In nanoseconds of the device's own clock.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DeviceTimes {
    pub queued: u64,
    pub start: u64,
    pub end: u64,
}
