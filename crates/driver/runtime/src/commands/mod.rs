//! Validates each kind of command, and describes it in the device trait's terms.

mod buffer;
mod image;
mod launch;
mod map;
mod svm;

pub use buffer::{Direction, Rectangle};
pub use launch::NdRange;
pub(crate) use launch::only_reads;
pub use svm::SvmFreeCallback;
