//! Finds out why OpenCL does not work on a machine, and how to mend it.
//!
//! [`Facts::gather`] reads the machine and tries its drivers. [`diagnose`] runs small rules over those facts, and each
//! gives a [`Finding`] with its evidence and its remedy. Nothing on the machine is changed.

mod facts;
mod finding;
mod remedy;
mod rules;

pub use facts::{Facts, Inquiry, Machine, Sandbox, Sysroot};
pub use finding::{Finding, Severity};
pub use rules::diagnose;
