//! Scalar passes that come before the analysis.

pub mod address;
pub mod ids;
pub mod interior;
pub mod lone;
mod normalize;
pub mod private;
mod scalarize;
mod shorten;
mod unroll;

use cranelift_entity::SecondaryMap;
pub use normalize::normalize;
pub use scalarize::scalarize;
pub use shorten::shorten;
use weft_ir::{Block, Function, Slot};

use crate::{
    analysis::{Analysis, Level, Schedule, Shape},
    clean::clean,
    cost::ROUNDS,
    lanes::Lanes,
    verify::verify,
};

/// A scalar function that is ready to be widened to these lanes.
pub struct Prepared {
    pub function: Function,
    pub schedule: Schedule,
    pub lanes: Lanes,
    pub small_parameters: bool,
    pub slot_strides: SecondaryMap<Slot, u32>,
    /// For a header, the share of the source loop's rounds that its loop takes.
    pub rounds: SecondaryMap<Block, f64>,
}

impl Prepared {
    /// The function must be scalarized where the lanes form machine vectors. See [`address::narrow`] for the flag.
    pub fn new(mut function: Function, lanes: Lanes, small_parameters: bool) -> Result<Self, String> {
        if lanes.vector() > 1 {
            function = private::expand_copies(function);
            verify("expand_copies", &function);
        }
        function = address::simplify(function);
        verify("simplify", &function);
        if lanes.width() > 1 {
            function = address::narrow(function, small_parameters);
            verify("narrow", &function);
        }
        clean(&mut function);
        let slot_strides = private::replicate(&mut function, lanes)?;
        verify("replicate", &function);
        normalize(&mut function)?;
        let rounds = SecondaryMap::with_default(1.0);
        Ok(Self { schedule: Schedule::new(&function), function, lanes, small_parameters, slot_strides, rounds })
    }

    /// The function with its loops along rows unrolled, if it has any.
    pub fn unrolled(&self, analysis: &Analysis) -> Option<Self> {
        let headers = self.schedule.loops.loops.values().map(|data| data.header);
        let found: Vec<_> = headers.filter_map(|header| unroll::find(self, analysis, header)).collect();
        let (mut function, mut rounds) = (found.first().map(|_| self.function.clone())?, self.rounds.clone());
        for counted in &found {
            let rest;
            (function, rest) = unroll::unroll(function, counted);
            verify("unroll", &function);
            // Where lanes run different numbers of rounds, some lane nearly always has the most that can be left.
            let left = if analysis.carried[counted.header].is_empty() { 1 } else { counted.copies };
            (rounds[counted.header], rounds[rest]) = (1.0 / f64::from(counted.copies), f64::from(left) / ROUNDS);
        }
        function = address::narrow(function, self.small_parameters);
        verify("narrow", &function);
        clean(&mut function);
        normalize(&mut function).ok()?;
        let slot_strides = self.slot_strides.clone();
        Some(Self { schedule: Schedule::new(&function), function, slot_strides, rounds, ..*self })
    }

    /// Counts on LLVM's loop vectorizer, which runs on tuned code of width 1.
    pub fn expect_vector_loops(&mut self, register_bits: u32) {
        for header in self.schedule.loops.loops.values().map(|data| data.header) {
            if let Some(size) = unroll::streamed_size(self, header) {
                // A vector operation costs two scalar ones, and a few rounds are left over.
                self.rounds[header] = 2.0 * (8 * size) as f64 / f64::from(register_bits) + 3.0 / ROUNDS;
            }
        }
    }

    pub fn analyse(&self, parameters: &[Shape]) -> Analysis {
        let level = Level::Vector { lanes: self.lanes, slot_strides: &self.slot_strides };
        Analysis::new(&self.function, &self.schedule, level, parameters)
    }

    /// Finds what is the same for a whole work-group, given which parameters are.
    pub fn analyse_group(&self, shared: impl Iterator<Item = bool>) -> Analysis {
        let parameters: Vec<Shape> = shared.map(|shared| Shape::opaque((!shared).into())).collect();
        Analysis::new(&self.function, &self.schedule, Level::Group, &parameters)
    }
}
