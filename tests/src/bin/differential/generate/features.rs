//! What a kernel is about, and what else it may use.
//!
//! Many optimisations apply only to a kernel that lacks something, such as barriers or atomics. So a kernel has one
//! subject and few other features (Groce and others, *Swarm Testing*, ISSTA 2012).

use fastrand::Rng;

use crate::capabilities::{Capabilities, Capability};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Feature {
    /// Branches, loops and assignments, which every kernel has
    Control,
    /// Local ids, local memory and barriers
    Groups,
    BarrierLoops,
    SubGroups,
    NonUniform,
    Atomics,
    Locks,
    /// Sub-groups that wait for each other
    Waiting,
    Records,
    /// Several reads around one address
    Windows,
    /// Arguments that point into the middle of memory
    Svm,
    /// Pointers that are chosen, stored, or made from integers
    Pointers,
    /// Several ways to one buffer
    Aliases,
    /// Loops along rows and columns
    Streams,
    /// Loops whose iterations could run side by side
    OwnLoops,
    Stencils,
    Images,
    /// Sums of bytes, rounds of hashes and tables
    Arithmetic,
    /// Floats whose rounding OpenCL leaves open
    Relaxed,
    Vectors,
    /// 8 and 16 bits
    Narrow,
    Long,
    Float,
    Double,
    /// Integer built-ins
    Builtins,
    Arrays,
    Calls,
    Goto,
}

use Feature::*;

/// Each feature, its weight as a subject, and the percentage of other kernels that have it.
const SHARES: [(Feature, u32, u32); 28] = [
    (Control, 5, 0),
    (Groups, 8, 20),
    (BarrierLoops, 9, 3),
    (SubGroups, 6, 4),
    (NonUniform, 0, 12),
    (Atomics, 10, 6),
    (Locks, 7, 1),
    (Waiting, 4, 1),
    (Records, 12, 5),
    (Windows, 7, 4),
    (Svm, 0, 25),
    (Pointers, 8, 5),
    (Aliases, 5, 4),
    (Streams, 9, 4),
    (OwnLoops, 12, 3),
    (Stencils, 5, 3),
    (Images, 2, 1),
    (Arithmetic, 10, 3),
    (Relaxed, 6, 0),
    (Vectors, 9, 20),
    (Narrow, 0, 35),
    (Long, 0, 30),
    (Float, 0, 25),
    (Double, 0, 30),
    (Builtins, 0, 25),
    (Arrays, 5, 15),
    (Calls, 3, 10),
    (Goto, 2, 12),
];

impl Feature {
    /// The features that it cannot do without.
    fn parts(self) -> &'static [Self] {
        match self {
            BarrierLoops | SubGroups => &[Groups],
            Waiting => &[Groups, SubGroups],
            _ => &[],
        }
    }

    /// The features that a kernel about it more often has than not.
    fn companions(self) -> &'static [Self] {
        match self {
            Atomics => &[Groups, SubGroups],
            Locks | Pointers => &[Groups],
            Windows | Aliases => &[Svm],
            Streams => &[Narrow, Groups],
            OwnLoops => &[Float],
            _ => &[],
        }
    }

    fn capability(self) -> Option<Capability> {
        match self {
            SubGroups => Some(Capability::SubGroups),
            Waiting => Some(Capability::Progress),
            NonUniform => Some(Capability::NonUniformGroups),
            Images => Some(Capability::Images),
            Svm => Some(Capability::Svm),
            Double => Some(Capability::Double),
            _ => None,
        }
    }

    fn is_possible(self, device: &Capabilities, without: &[Self]) -> bool {
        let is_allowed = !without.contains(&self) && self.capability().is_none_or(|needed| device.has(needed));
        is_allowed && self.parts().iter().all(|part| part.is_possible(device, without))
    }
}

/// A subject, and all the kernel's features. A large kernel has three times as many.
pub fn draw(rng: &mut Rng, is_large: bool, device: &Capabilities, without: &[Feature]) -> (Feature, Vec<Feature>) {
    let possible = || SHARES.into_iter().filter(|(feature, ..)| feature.is_possible(device, without));
    let subjects: Vec<_> = possible().flat_map(|(feature, weight, _)| (0..weight).map(move |_| feature)).collect();
    let subject = subjects[rng.usize(..subjects.len())];
    let mut features = vec![subject];
    for (feature, _, share) in possible() {
        let share = if is_large { (3 * share).min(60) } else { share };
        if rng.u32(..100) < if subject.companions().contains(&feature) { 60 } else { share } {
            features.push(feature);
        }
    }
    features.extend(features.clone().into_iter().flat_map(Feature::parts));
    // Relaxed math would loosen the floats that the oracle computes.
    features.retain(|&feature| subject != Relaxed || feature != Float);
    (subject, features)
}
