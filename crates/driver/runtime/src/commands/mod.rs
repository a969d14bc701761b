//! Validates each kind of command, and describes it in the device trait's terms.

mod buffer;
mod image;
mod launch;
mod map;
mod native;
mod operands;
mod range;
mod relay;
mod svm;
mod variable;
mod watch;

pub use buffer::{Direction, Rectangle};
pub(crate) use operands::only_reads;
pub use range::NdRange;
pub use svm::SvmFreeCallback;
