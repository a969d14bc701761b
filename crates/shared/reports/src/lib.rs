//! The reports of `weft check`. A checked process makes [`Entry`]s, and a [`Ledger`] adds them up and gives the text.
//!
//! Under the command, every process appends its entries to one [`log`] at once, and the command keeps the ledger. So
//! nothing is lost to a crash, a fork or a redirected stream. Under `WEFT_CHECK` alone, each process keeps its own.
#![forbid(unsafe_code)]

mod ledger;
pub mod log;
mod report;
mod text;

pub use ledger::{Entry, Ledger};
pub use report::{Frame, Kind, Object, Quote, Report, Severity, Side, WorkItem};
pub use text::{Palette, counted};
