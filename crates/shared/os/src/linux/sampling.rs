//! Samples where the programs that this process starts are running, through `perf_event_open`.
//!
//! The system takes the samples, so those programs get no signal.

use std::{
    collections::HashMap,
    fs::File,
    io,
    os::fd::FromRawFd,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use memmap2::{MmapOptions, MmapRaw};

use super::memory::page_size;

/// From linux/perf_event.h.
const TYPE_SOFTWARE: u32 = 1;
const COUNT_TASK_CLOCK: u64 = 1;
const SAMPLE_ADDRESS_AND_THREAD: u64 = 0b11;
const DISABLED: u64 = 1;
const INHERIT: u64 = 1 << 1;
const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 0b11 << 5;
const ENABLE_ON_EXEC: u64 = 1 << 12;
const FLAG_CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
const RECORD_SAMPLE: u32 = 9;
/// The words of a ring's first page that say how far it has been written and read.
const HEAD_WORD: usize = 128;
const TAIL_WORD: usize = 129;

/// For each processor. A sample takes 24 bytes.
const RING_SIZE: usize = 128 << 10;

/// The first version of `perf_event_attr`.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    unused: [u64; 2],
}

/// How many samples each process had at each address.
pub type Samples = HashMap<(u32, u64), u64>;

pub struct Sampler {
    /// Each with its event.
    rings: Vec<(MmapRaw, File)>,
}

impl Sampler {
    /// It covers what this thread starts from now on, and all that those start. Each of their threads gives a sample
    /// for each `period` that it runs.
    pub fn start(period: Duration) -> io::Result<Self> {
        // SAFETY: it only returns a number.
        let processors = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) };
        let mut rings = Vec::new();
        for processor in 0..processors {
            match open_ring(processor, period) {
                Ok(ring) => rings.push(ring),
                // It is off line.
                Err(error) if error.raw_os_error() == Some(libc::ENODEV) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self { rings })
    }

    /// Counts the new samples. The system keeps about 5,000 for each processor, and drops further ones.
    pub fn drain(&mut self, samples: &mut Samples) {
        for (ring, _) in &self.rings {
            // SAFETY: the mapping is whole words, which the system writes and reads atomically or leaves alone.
            let words = unsafe { std::slice::from_raw_parts(ring.as_ptr().cast::<AtomicU64>(), ring.len() / 8) };
            let (control, data) = words.split_at(page_size() / 8);
            let head = control[HEAD_WORD].load(Ordering::Acquire);
            let mut tail = control[TAIL_WORD].load(Ordering::Relaxed);
            while tail < head {
                let word = |index: u64| data[(tail / 8 + index) as usize % data.len()].load(Ordering::Relaxed);
                // A record begins with its type, and has its size in the top 16 bits.
                if word(0) as u32 == RECORD_SAMPLE {
                    *samples.entry((word(2) as u32, word(1))).or_default() += 1;
                }
                tail += (word(0) >> 48).max(8);
            }
            control[TAIL_WORD].store(tail, Ordering::Release);
        }
    }
}

fn open_ring(processor: libc::c_long, period: Duration) -> io::Result<(MmapRaw, File)> {
    let attributes = Attributes {
        kind: TYPE_SOFTWARE,
        size: size_of::<Attributes>() as u32,
        config: COUNT_TASK_CLOCK,
        period: period.as_nanos() as u64,
        sample_type: SAMPLE_ADDRESS_AND_THREAD,
        flags: DISABLED | INHERIT | EXCLUDE_KERNEL_AND_HYPERVISOR | ENABLE_ON_EXEC,
        ..Attributes::default()
    };
    // SAFETY: the call only reads the attributes. It is for this thread, and in no group of events.
    let descriptor = unsafe {
        libc::syscall(libc::SYS_perf_event_open, &raw const attributes, 0, processor, -1, FLAG_CLOSE_ON_EXEC)
    };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new.
    let event = unsafe { File::from_raw_fd(descriptor as i32) };
    Ok((MmapOptions::new().len(page_size() + RING_SIZE).map_raw(&event)?, event))
}
