//! Threads, and the cores that they may run on.

use std::{io, thread};

use windows_sys::Win32::System::Threading::{ALL_PROCESSOR_GROUPS, GetActiveProcessorCount};

pub fn spawn(name: &str, stack_size: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let builder = thread::Builder::new().name(name.into()).stack_size(stack_size);
    builder.spawn(|| crate::float::in_default_environment(body)).map(drop)
}

/// A thread starts with its process's mask here, and not with its creator's.
pub fn spawn_on_permitted_cores(name: &str, stack_size: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn(name, stack_size, body)
}

/// In every processor group, as far as the process's affinity mask and its job's rate permit.
pub fn permitted_cores() -> usize {
    // SAFETY: it only returns a number.
    let machine_cores = unsafe { GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) } as usize;
    super::numa::permitted().len().clamp(1, super::job::core_limit(machine_cores).unwrap_or(usize::MAX))
}
