//! The process's side of `weft check`: it makes reports of what checked kernels find, and checks the host's calls.
//!
//! Nothing here runs unless `WEFT_CHECK` is set.

mod calls;
mod kernels;
mod leaks;
mod mapped;
mod outlet;
mod quotes;
mod stack;
mod wording;

pub use calls::note_failure;
pub(crate) use kernels::observer;
pub(crate) use leaks::{note_allocation, note_free};
pub use leaks::{note_first_reference, note_last_release};
pub(crate) use mapped::{note_launch, note_map};
pub(crate) use quotes::Sources;
use weft_abi::check::Check;

/// Whether the `note_` functions are to be called.
#[inline]
pub fn watches_host() -> bool {
    weft_settings::get().checks.has(Check::Host)
}
