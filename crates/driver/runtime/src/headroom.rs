//! Refuses calls before a limit on the address space, such as `ulimit -v`, is reached.
//!
//! A failed allocation aborts a Rust program, and a command makes many small ones, some of them on other threads and
//! long after its call has returned. So calls say roughly what they will allocate, and are refused while there is
//! still room to run, and to release, all that has been accepted.

use std::cell::Cell;

use crate::{Result, ensure};

/// At least what an object or a command takes, without the parts whose size the application chooses.
pub const OBJECT_SIZE: usize = 1 << 10;

/// The system is asked once a thread has reserved this much.
const INTERVAL: usize = 1 << 20;

/// Left for what several threads may reserve before they next ask, and for the application to handle the error.
const MARGIN: usize = 8 << 20;

thread_local! {
    static RESERVED: Cell<usize> = const { Cell::new(0) };
}

/// To be called before allocating up to this many bytes.
#[inline]
pub fn reserve(bytes: usize) -> Result<()> {
    reserve_beside(bytes, || 0)
}

/// The same, where what has been accepted before may yet allocate as many bytes as `owed` says.
#[inline]
pub(crate) fn reserve_beside(bytes: usize, owed: impl FnOnce() -> usize) -> Result<()> {
    let reserved = RESERVED.get().saturating_add(bytes);
    RESERVED.set(reserved);
    if reserved < INTERVAL { Ok(()) } else { check(bytes.saturating_add(owed())) }
}

#[cold]
fn check(bytes: usize) -> Result<()> {
    let left = weft_os::memory::address_space_left().unwrap_or(u64::MAX);
    let wanted = bytes.saturating_add(MARGIN) as u64;
    ensure!(wanted <= left, CL_OUT_OF_HOST_MEMORY, "the process's limit leaves {left} bytes, and {wanted} are needed");
    RESERVED.set(0);
    Ok(())
}
