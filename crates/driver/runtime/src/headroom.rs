//! Refuses calls while a limit on memory, such as `ulimit -v`, is near.
//!
//! A failed allocation aborts a Rust program. The allocator's reserve covers the small ones of work that has been
//! accepted. An allocation whose size the application chooses must be asked about first.

use weft_device::{HostMemory, Submission};
use weft_os::allocator;

use crate::{Result, ensure};

/// For a call that brings new work. Those that query, finish or release do not ask.
#[inline]
pub fn check_for_new_work() -> Result<()> {
    if allocator::replenish() { Ok(()) } else { retry(allocator::replenish) }
}

/// For a call that is about to copy this many bytes, perhaps twice.
#[inline]
pub fn check_for_copy(bytes: usize) -> Result<()> {
    let has_room = || allocator::has_room_for(bytes.saturating_mul(2));
    if has_room() { Ok(()) } else { retry(has_room) }
}

/// For a queue that holds this many commands, all of which may reach a stream at once when an event lets them go.
/// The stream's list then grows with no call to refuse.
pub(crate) fn check_for_backlog(commands: usize) -> Result<()> {
    let list_size = 2 * commands * size_of::<Submission>();
    // The allocator wants twice a large block's size in its reserve too.
    check_for_copy(2 * list_size)
}

#[cold]
fn retry(has_room: impl FnOnce() -> bool) -> Result<()> {
    HostMemory::release_spares();
    ensure!(has_room(), CL_OUT_OF_HOST_MEMORY, "this process has too little memory left: see `ulimit -v`");
    Ok(())
}
