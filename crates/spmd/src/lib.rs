//! The vectorizer, which runs work-items across SIMD lanes.
#![forbid(unsafe_code)]

mod request;

pub use request::{Machine, Parameter, Remark, RemarkKind, Request, Vectorized};
