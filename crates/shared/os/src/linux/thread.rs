//! Threads, and the cores that they may run on.

use std::{io, sync::OnceLock, thread};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::{memory::Mapping, signal::Blocked};

/// What a thread needs beside its stack. The C library aborts if it cannot allocate a thread's local data.
const START_UP_MEMORY: usize = 4 << 20;

/// The affinity mask at discovery. A thread inherits its creator's, which OpenMP may since have cut to one core.
pub(super) static AFFINITY: OnceLock<CpuSet> = OnceLock::new();

/// Starts a detached thread that takes none of the application's signals, and none of its floating-point modes.
pub fn spawn(name: &str, stack_size: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    drop(Mapping::new(stack_size + START_UP_MEMORY)?);
    let builder = thread::Builder::new().name(name.into()).stack_size(stack_size);
    let _blocked = Blocked::all_but_faults();
    builder.spawn(|| crate::float::in_default_environment(body)).map(drop)
}

/// As [`spawn`], on the cores that [`permitted_cores`] first counted.
pub fn spawn_on_permitted_cores(name: &str, stack_size: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn(name, stack_size, move || {
        if let Some(mask) = AFFINITY.get() {
            // After a refusal the thread keeps the mask that it inherited.
            _ = sched_setaffinity(None, mask);
        }
        body();
    })
}

/// The cores that this thread's affinity mask and the cgroup's quota permit.
pub fn permitted_cores() -> usize {
    if let Ok(mask) = sched_getaffinity(None) {
        _ = AFFINITY.set(mask);
    }
    thread::available_parallelism().map_or(1, usize::from)
}
