//! Keeps one finding for each place and kind, and counts the rest.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use weft_device::finding::{Finding, Observer};
use weft_os::sync::Mutex;

/// What tells two findings of a launch apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub site: u32,
    /// A race's other site.
    pub other: u32,
    /// Tells apart the faults that one site can have.
    pub kind: u8,
}

/// One thread's counts.
#[derive(Default)]
pub struct Tally(FxHashMap<Key, u64>);

impl Tally {
    /// Whether a finding of this kind has a site as one of its two.
    pub fn has(&self, kind: u8, site: u32) -> bool {
        self.0.keys().any(|key| key.kind == kind && [key.site, key.other].contains(&site))
    }
}

/// In the order in which they were met.
#[derive(Default)]
pub struct Log(Mutex<Vec<(Key, Finding)>>);

impl Log {
    pub fn add(&self, tally: &mut Tally, observer: &dyn Observer, key: Key, describe: impl FnOnce() -> Finding) {
        match tally.0.entry(key) {
            Entry::Occupied(mut count) => return *count.get_mut() += 1,
            Entry::Vacant(count) => count.insert(1),
        };
        let mut findings = self.0.lock();
        if findings.iter().all(|(known, _)| *known != key) {
            let finding = describe();
            findings.push((key, finding.clone()));
            drop(findings);
            observer.met(&finding);
        }
    }

    pub fn findings<'a>(&self, tallies: impl Iterator<Item = &'a Tally> + Clone) -> Vec<Finding> {
        let count = |key| tallies.clone().filter_map(|tally| tally.0.get(&key)).sum();
        self.0.lock().drain(..).map(|(key, finding)| Finding { count: count(key), ..finding }).collect()
    }
}
