//! Writes the kernel of a seed.
//!
//! Results are defined by construction. Signed arithmetic is done in unsigned types unless its range is known, floats
//! stay finite and exactly rounded, every loop is bounded, a work-item writes only what it owns, and what atomics and
//! locks leave behind does not depend on the order of the work-items.

mod arithmetic;
mod atomics;
mod barrier_loops;
mod collectives;
mod components;
mod expressions;
mod features;
mod frame;
mod geometry;
mod loads;
mod locks;
mod own_loops;
mod pointers;
mod records;
mod relaxed;
mod sharing;
mod statements;
mod streams;
mod types;
mod waiting;

use fastrand::Rng;
pub use features::Feature;

use self::{
    records::Record,
    sharing::Tile,
    types::{Class, Type},
};
use crate::{capabilities::Capabilities, launch::Launch, planting::Fault};

/// The percentage of kernels that have many statements and features.
const LARGE: u32 = 6;

#[derive(Clone)]
struct Variable {
    name: String,
    of: Type,
    /// It has one value in a whole group.
    uniform: bool,
}

/// What the code that is being written can name.
#[derive(Clone, Default)]
struct Scope {
    variables: Vec<Variable>,
    /// Variables of type `bool` that differ between work-items.
    flags: Vec<String>,
    /// Of enclosing loops: from 0 to 16, and never assigned.
    counters: Vec<Variable>,
    /// Private arrays, each with its length as a variable's lanes.
    arrays: Vec<Variable>,
    /// Those that nobody writes before the next barrier.
    readable_tiles: Vec<Tile>,
    /// Those that an enclosing statement uses.
    busy_tiles: Vec<Tile>,
    /// A helper has only `in_uint`, `gid` and the numbers.
    in_helper: bool,
}

struct Generator<'a> {
    rng: Rng,
    device: &'a Capabilities,
    subject: Feature,
    /// No statement is about the subject yet.
    subject_is_due: bool,
    /// Its sub-groups do no more than exchange values, so that several may share a register.
    only_shuffles: bool,
    features: Vec<Feature>,
    launch: Launch,
    record: Record,
    scope: Scope,
    /// Functions and tables for the program's scope, and local variables for the kernel's.
    definitions: Vec<String>,
    locals: Vec<String>,
    helpers: usize,
    /// Statements still to be written.
    budget: usize,
    /// The names, the elements of `counters` and those of `group_words` that are taken.
    names: usize,
    counters: usize,
    group_words: usize,
}

/// The subject of a seed's kernel, and the kernel with its marks.
pub fn kernel(seed: u64, device: &Capabilities, without: &[Feature], fault: Option<Fault>) -> (Feature, String) {
    let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let is_large = rng.u32(..100) < LARGE;
    let (subject, features) = features::draw(&mut rng, is_large, device, without);
    let launch = geometry::draw(&mut rng, subject, &features, device);
    let record = Record::draw(&mut rng, &features, &launch);
    let generator = Generator {
        rng,
        device,
        subject,
        subject_is_due: false,
        only_shuffles: false,
        features,
        launch,
        record,
        scope: Scope::default(),
        definitions: Vec::new(),
        locals: Vec::new(),
        helpers: 0,
        budget: 0,
        names: 0,
        counters: 0,
        group_words: 0,
    };
    (subject, generator.program(is_large, fault))
}

impl Generator<'_> {
    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether the code that is being written may look at its group.
    fn has_groups(&self) -> bool {
        self.has(Feature::Groups) && !self.scope.in_helper
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn any_type(&mut self) -> Type {
        let class = self.pick(&[Class::Signed, Class::Unsigned]);
        let is_vector =
            self.has(Feature::Vectors) && self.chance(if self.subject == Feature::Vectors { 70 } else { 30 });
        let lanes = if is_vector { self.pick(&[2, 2, 2, 3, 3, 4, 4, 4, 4, 8, 16]) } else { 1 };
        let (class, bits) = match self.rng.u32(..10) {
            0 | 1 if self.has(Feature::Narrow) => (class, self.pick(&[8, 16])),
            2 | 3 if self.has(Feature::Long) => (class, 64),
            4 if self.has(Feature::Float) && self.has(Feature::Double) => (Class::Float, 64),
            4..=6 if self.has(Feature::Float) => (Class::Float, 32),
            _ => (class, 32),
        };
        Type { class, bits, lanes }
    }
}
