//! The kernel's functions in each of the forms that a layout starts from.

use cranelift_entity::PrimaryMap;
use weft_abi::Effort;
use weft_ir::{Global, GlobalData};
use weft_optimizations::{Optimization, Statistics, count};

use crate::{
    lanes::{Inner, Lanes},
    pipeline::{self, Functions, ModuleUnit},
    prepare::pack,
};

pub struct Source {
    pub functions: Functions,
    /// What fired while it was made, which counts only if it is used.
    pub statistics: Statistics,
}

pub struct Sources<'a> {
    pub globals: &'a PrimaryMap<Global, GlobalData>,
    /// With the source's own vectors.
    pub whole: Source,
    /// With those split into components.
    pub scalarized: Source,
    /// With a lane for each component, and the index bits that this takes.
    pub packed: Option<(Source, u32)>,
}

fn derive(whole: &ModuleUnit, packs: bool) -> Result<Source, String> {
    let mut unit = whole.clone();
    let (outcome, statistics) = count(|| {
        pipeline::run(if packs { &ModuleUnit::PACK } else { &[] }, &mut unit)?;
        pipeline::run(&ModuleUnit::SCALARIZE, &mut unit)
    });
    outcome.map(|()| Source { functions: unit.functions, statistics })
}

impl<'a> Sources<'a> {
    pub fn new(whole: ModuleUnit, globals: &'a PrimaryMap<Global, GlobalData>) -> Result<Self, String> {
        let request = whole.request;
        let kernel = &whole.functions[request.kernel];
        let may_pack = request.variant.effort == Effort::Tuned
            && request.variant.width.is_none()
            && Optimization::PackVectors.is_enabled();
        let fits_twice = |length: &u32| 2 * length * 32 <= request.machine.register_bits;
        let length = may_pack.then(|| pack::usual_length(kernel)).flatten().filter(fits_twice);
        let packed = length.map(|length| derive(&whole, true).map(|source| (source, length.ilog2()))).transpose()?;
        let scalarized = derive(&whole, false)?;
        let whole = Source { functions: whole.functions, statistics: Statistics::default() };
        Ok(Self { globals, whole, scalarized, packed })
    }

    pub fn of(&self, lanes: Lanes) -> &Source {
        match (&self.packed, lanes.inner) {
            (Some((packed, _)), Inner::Components(_)) => packed,
            _ if lanes.vector() == 1 => &self.whole,
            _ => &self.scalarized,
        }
    }
}
