//! Scalar passes that come before the analysis.

pub mod address;
pub mod ids;
mod normalize;
mod private;
mod scalarize;

use cranelift_entity::SecondaryMap;
pub use normalize::normalize;
pub use scalarize::scalarize;
use weft_ir::{Function, Slot};

use crate::{
    analysis::{Analysis, Schedule, Setting, Shape},
    clean::clean,
    lanes::Lanes,
};

/// A scalar function that is ready to be widened to these lanes.
pub struct Prepared {
    pub function: Function,
    pub schedule: Schedule,
    pub lanes: Lanes,
    pub small_parameters: bool,
    pub slot_strides: SecondaryMap<Slot, u32>,
}

impl Prepared {
    /// The function must be scalarized where the lanes form machine vectors. See [`address::narrow`] for the flag.
    pub fn new(mut function: Function, lanes: Lanes, small_parameters: bool) -> Result<Self, String> {
        if lanes.vector() > 1 {
            function = private::expand_copies(function);
        }
        function = address::simplify(function);
        if lanes.width() > 1 {
            function = address::narrow(function, small_parameters);
        }
        clean(&mut function);
        let slot_strides = private::replicate(&mut function, lanes)?;
        normalize(&mut function)?;
        Ok(Self { schedule: Schedule::new(&function), function, lanes, small_parameters, slot_strides })
    }

    pub fn analyse(&self, parameters: &[Shape]) -> Analysis {
        let setting = Setting { lanes: self.lanes, slot_strides: &self.slot_strides, lanes_are_sub_group: true };
        Analysis::new(&self.function, &self.schedule, setting, parameters)
    }

    /// Finds what is the same for a whole work-group, given which parameters are.
    pub fn analyse_group(&self, shared: impl Iterator<Item = bool>) -> Analysis {
        let lanes = Lanes { vector_bits: 1, part_bits: 0 };
        let slot_strides = SecondaryMap::with_default(1);
        let setting = Setting { lanes, slot_strides: &slot_strides, lanes_are_sub_group: false };
        let parameters: Vec<Shape> = shared.map(|shared| Shape::opaque((!shared).into())).collect();
        Analysis::new(&self.function, &self.schedule, setting, &parameters)
    }
}
