//! An error: the specification's code, and a sentence that names the cause.

use std::fmt;

use opencl_sys::{self as cl, cl_int};
use weft_device::ErrorKind;

pub type Result<T> = std::result::Result<T, Error>;

/// Boxed, so that success stays small.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    code: cl_int,
    reason: String,
    is_probe: bool,
}

impl Error {
    #[cold]
    pub fn new(code: cl_int, reason: impl fmt::Display) -> Self {
        Self(Box::new(Details { code, reason: reason.to_string(), is_probe: false }))
    }

    pub fn code(&self) -> cl_int {
        self.0.code
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// The same cause, for a call that has another code for it.
    pub fn with_code(mut self, code: cl_int) -> Self {
        self.0.code = code;
        self
    }

    /// Marks it as the way in which correct programs find out what a driver has.
    pub fn into_probe(mut self) -> Self {
        self.0.is_probe = true;
        self
    }

    pub fn is_probe(&self) -> bool {
        self.0.is_probe
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} (error {})", self.reason(), self.code())
    }
}

impl From<weft_device::Error> for Error {
    fn from(error: weft_device::Error) -> Self {
        let code = match error.kind {
            ErrorKind::Allocation => cl::CL_MEM_OBJECT_ALLOCATION_FAILURE,
            ErrorKind::HostMemory => cl::CL_OUT_OF_HOST_MEMORY,
            ErrorKind::Resources => cl::CL_OUT_OF_RESOURCES,
            ErrorKind::Compilation => cl::CL_INVALID_PROGRAM_EXECUTABLE,
        };
        Self::new(code, error.reason)
    }
}

/// Makes an [`Error`] from a code's name and a format string.
#[macro_export]
macro_rules! error {
    ($code:ident, $($reason:tt)+) => {
        $crate::Error::new($crate::cl::$code, format_args!($($reason)+))
    };
}

/// Returns an [`error!`].
#[macro_export]
macro_rules! fail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`error!`] unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::fail!($($error)+);
        }
    };
}
