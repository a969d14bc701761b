//! Tiered compilation, for any back end. docs/tiering.md gives the policy and its numbers.
//!
//! A back end keeps a kernel's quick code, and a plan for each kind of launch, in a [`Cache`]. A plan's [`Tiers`] watch
//! its launches. Once they are hot, the tuner thread has the back end [`Compile`] a version with the steady integer
//! arguments as constants, and later launches that have the same values run that.
#![forbid(unsafe_code)]

mod cache;
mod group;
mod profile;
mod source;
mod tiers;
mod tuner;

pub use cache::Cache;
pub use group::GroupChoice;
pub use profile::integer_value;
pub use source::Source;
pub use tiers::{Compile, Tiers};
pub use tuner::is_tuning;
