//! How a back end fails.

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Error {
    pub kind: ErrorKind,
    /// A sentence, without its full stop, that names the cause and the offending values.
    pub reason: String,
}

/// Decides the error code that the application sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// `CL_MEM_OBJECT_ALLOCATION_FAILURE`.
    Allocation,
    /// `CL_OUT_OF_HOST_MEMORY`.
    HostMemory,
    /// `CL_OUT_OF_RESOURCES`: private memory, threads, a faulting kernel or a lost device.
    Resources,
    /// No machine code could be made: `CL_BUILD_PROGRAM_FAILURE` in a build, and `CL_INVALID_PROGRAM_EXECUTABLE` later.
    Compilation,
}

impl Error {
    pub fn new(kind: ErrorKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into() }
    }
}
