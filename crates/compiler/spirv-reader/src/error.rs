//! What is wrong with a module, and where.

/// A sentence that names the instruction or the capability at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("SPIR-V: {0}")]
pub struct Error(pub(crate) String);

/// The result of reading one instruction. The error is a clause, to which the instruction's name is added.
pub type Result<T = (), E = String> = std::result::Result<T, E>;

/// Returns an error with that clause.
macro_rules! refuse {
    ($($clause:tt)*) => { return Err(format!($($clause)*)) };
}
pub(crate) use refuse;
