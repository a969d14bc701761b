//! The current thread's switches and counts.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt,
};

use crate::{Optimization, OptimizationSet};

thread_local! {
    static DISABLED: Cell<OptimizationSet> = Cell::default();
    static COUNTS: RefCell<Statistics> = RefCell::default();
}

/// How often each optimisation fired. It prints as a line with the name and the count of each that did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics(BTreeMap<Optimization, u32>);

impl Optimization {
    pub fn is_enabled(self) -> bool {
        !DISABLED.get().contains(self)
    }

    /// Counts one use, unless it is disabled. Returns whether to go ahead.
    #[must_use]
    pub fn fires(self) -> bool {
        if self.is_enabled() {
            self.record();
        }
        self.is_enabled()
    }

    /// Counts one use, for a pass that asked [`Self::is_enabled`] before it knew whether it would change anything.
    pub fn record(self) {
        COUNTS.with_borrow_mut(|counts| *counts.0.entry(self).or_default() += 1);
    }
}

/// Runs `work` with these optimisations turned off.
pub fn without<T>(disabled: OptimizationSet, work: impl FnOnce() -> T) -> T {
    let outer = DISABLED.replace(disabled);
    let result = work();
    DISABLED.set(outer);
    result
}

/// Runs `work` and returns what fired in it. That does not count for the caller unless it is [kept](Statistics::keep),
/// so a plan that is tried and dropped leaves no trace.
pub fn count<T>(work: impl FnOnce() -> T) -> (T, Statistics) {
    let outer = COUNTS.take();
    let result = work();
    (result, COUNTS.replace(outer))
}

impl Statistics {
    /// Adds these counts to the thread's.
    pub fn keep(&self) {
        COUNTS.with_borrow_mut(|counts| {
            for (&optimization, times) in &self.0 {
                *counts.0.entry(optimization).or_default() += times;
            }
        });
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(optimization, times)| writeln!(formatter, "{} {times}", optimization.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Optimization::{Inline, Prefetch};

    #[test]
    fn a_disabled_optimisation_neither_fires_nor_counts() {
        let work = || [Inline, Prefetch, Inline].map(Optimization::fires);
        let (fired, counts) = count(|| without([Prefetch].into_iter().collect(), work));
        assert_eq!(fired, [true, false, true]);
        assert_eq!(counts.to_string(), "inline 2\n");
        assert!(Prefetch.is_enabled());
    }

    #[test]
    fn only_the_attempt_that_is_kept_counts() {
        let ((), counts) = count(|| {
            count(|| Inline.record());
            count(|| Prefetch.record()).1.keep();
        });
        assert_eq!(counts.to_string(), "prefetch 1\n");
    }
}
