//! Refuses calls before a limit on the address space, such as `ulimit -v`, is reached.
//!
//! A failed allocation aborts a Rust program, and a command makes many small ones, some of them on other threads and
//! long after its call has returned. So calls say roughly what they will allocate, and are refused while there is
//! still room to run, and to release, all that has been accepted.

use std::cell::Cell;
use std::hint::black_box;

use weft_device::HostMemory;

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

/// To be called after an allocation that could have failed without harm, and can be given back.
pub(crate) fn confirm(bytes: usize) -> Result<()> {
    RESERVED.set(RESERVED.get().saturating_add(bytes));
    reserve(0)
}

#[cold]
fn check(bytes: usize) -> Result<()> {
    let wanted = bytes.saturating_add(MARGIN);
    let can_be_mapped = || weft_os::memory::address_space_left().is_none_or(|left| wanted as u64 <= left);
    if !can_be_mapped() {
        HostMemory::release_spares();
        // The heap keeps much of what has been freed, which the system counts as used.
        let is_in_heap = || black_box(&mut Vec::<u8>::new()).try_reserve_exact(wanted).is_ok();
        let has_room = can_be_mapped() || is_in_heap();
        ensure!(
            has_room,
            CL_OUT_OF_HOST_MEMORY,
            "the process's limit does not leave the {wanted} bytes that are needed"
        );
    }
    RESERVED.set(0);
    Ok(())
}
