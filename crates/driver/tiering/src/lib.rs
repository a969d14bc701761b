//! Tiered compilation, for any back end. docs/tiering.md gives the policy and its numbers.
//!
//! A back end keeps a kernel's quick code, and a plan for each kind of launch, in a [`Cache`]. A plan's [`Tiers`] watch
//! its launches. Once they are hot, a tuner thread has the back end [`Compile`] a [`Version`] with the steady integer
//! arguments as constants, and later launches that have the same values run that. The kernel's [`History`] gives the
//! next process the same versions from its first launch.
#![forbid(unsafe_code)]

mod agenda;
mod cache;
mod gpu;
mod group;
mod history;
mod leftovers;
mod profile;
mod source;
mod tiers;
mod trial;
mod tuner;
mod version;

pub use cache::Cache;
pub use gpu::groups_per_block;
pub use group::GroupChoice;
pub use history::History;
pub use source::Source;
pub use tiers::{Compile, Tiers};
pub use trial::Side;
pub use tuner::cores_in_use;
pub use version::Version;
