//! The compiler's optimisations by name, with a switch and a count for each.
//!
//! A pass that has found its condition to hold asks [`Optimization::fires`] last, and does the rewrite only if told
//! to. The switches and counts belong to the thread, so that passes need not hand them down.
#![forbid(unsafe_code)]

mod statistics;
mod table;

pub use statistics::{Statistics, count, without};
pub use table::{Optimization, Scope};

/// Some of the optimisations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct OptimizationSet(u128);

impl OptimizationSet {
    pub const fn contains(self, optimization: Optimization) -> bool {
        self.0 >> optimization as u32 & 1 == 1
    }
}

impl FromIterator<Optimization> for OptimizationSet {
    fn from_iter<T: IntoIterator<Item = Optimization>>(members: T) -> Self {
        Self(members.into_iter().fold(0, |bits, member| bits | 1 << member as u32))
    }
}
