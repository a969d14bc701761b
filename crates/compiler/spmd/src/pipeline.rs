//! The scalar passes, in the order in which they run. Each has a file under `prepare`, and tests that name it.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use weft_abi::{Effort, Variant};
use weft_ir::pipeline::{Pass, Subject};
use weft_ir::{Function, FunctionId, Slot, verify_alone};

use crate::{
    Request,
    clean::clean,
    lanes::{Inner, Lanes},
    layout::{Layout, Tiling},
    prepare::{
        address, bounds, copies, dissolve, ids, ids::Input, interior, normalize, pack, private, products, records,
        scalarize, shorten, simplify,
    },
};

pub type Functions = PrimaryMap<FunctionId, Function>;

/// A kernel and all that it calls, before a layout is chosen.
#[derive(Clone)]
pub struct ModuleUnit<'a> {
    pub functions: Functions,
    pub request: Request<'a>,
}

impl ModuleUnit<'_> {
    /// Every layout starts from the result.
    pub const PREPARE: [Pass<Self>; 2] = [
        Pass::new("dissolve", |unit| dissolve::dissolve(&mut unit.functions, &unit.request)),
        Pass::new("clean", |unit| unit.functions.values_mut().for_each(clean)),
    ];

    /// Comes before [`Self::SCALARIZE`], for the layouts whose lanes hold components.
    pub const PACK: [Pass<Self>; 2] = [
        Pass::new("pack", |unit| {
            let kernel = &mut unit.functions[unit.request.kernel];
            pack::usual_length(kernel).into_iter().for_each(|length| pack::pack(kernel, length));
        }),
        Pass::new("clean", |unit| clean(&mut unit.functions[unit.request.kernel])),
    ];

    /// For the layouts that fill machine vectors themselves.
    pub const SCALARIZE: [Pass<Self>; 2] = [
        Pass::new("scalarize", |unit: &mut Self| unit.functions.values_mut().for_each(scalarize::scalarize)),
        Pass::new("shorten", |unit: &mut Self| unit.functions.values_mut().for_each(shorten::shorten))
            .when(|unit| unit.request.variant.effort == Effort::Tuned),
    ];
}

/// The kernel alone, for one layout.
pub struct KernelUnit<'a> {
    pub function: Function,
    pub layout: Layout,
    pub variant: &'a Variant,
    /// Where each parameter comes from, once `ids` has run.
    pub inputs: Vec<Input>,
}

impl<'a> KernelUnit<'a> {
    pub const PREPARE: [Pass<Self>; 3] = [
        Pass::new("ids", |unit| ids::lower(&mut unit.function, &mut unit.inputs, &unit.layout, unit.variant)),
        Pass::new("simplify", |unit: &mut Self| simplify::simplify(&mut unit.function)).when(Self::has_interior),
        Pass::new("interior", |unit: &mut Self| {
            interior::split(&mut unit.function, &mut unit.inputs, unit.layout.tile())
        })
        .when(Self::has_interior),
    ];

    pub fn new(function: Function, layout: Layout, variant: &'a Variant) -> Self {
        Self { function, layout, variant, inputs: Vec::new() }
    }

    /// Whether positions are global ids of 32 bits, in whole tiles.
    fn has_interior(&self) -> bool {
        self.layout.tiling == Tiling::Launch { whole_tiles: true } && self.variant.regular && !self.variant.large
    }
}

/// The kernel or a function that it calls, for these lanes.
pub struct FunctionUnit {
    pub function: Function,
    pub lanes: Lanes,
    /// Its global pointer parameters point into objects of under [`weft_abi::SMALL_LIMIT`] bytes.
    pub small_parameters: bool,
    /// The bytes between neighbouring lanes' copies of each private slot, once `replicate` has run.
    pub slot_strides: SecondaryMap<Slot, u32>,
}

impl FunctionUnit {
    const NARROW: Pass<Self> = Pass::new("narrow", |unit| address::narrow(&mut unit.function, unit.small_parameters));
    const CLEAN: Pass<Self> = Pass::new("clean", |unit| clean(&mut unit.function));
    pub const NORMALIZE: Pass<Self> = Pass::fallible("normalize", |unit| normalize::normalize(&mut unit.function));

    /// The result can be analysed and widened.
    pub const PREPARE: [Pass<Self>; 9] = [
        Pass::new("expand-copies", |unit: &mut Self| copies::expand(&mut unit.function))
            .when(|unit| unit.lanes.vector() > 1),
        Pass::new("split-products", |unit: &mut Self| products::split(&mut unit.function))
            .when(|unit| unit.lanes.vector() > 1),
        Pass::new("split-records", |unit: &mut Self| records::split(&mut unit.function))
            .when(|unit| unit.lanes.inner == Inner::Iterations),
        Pass::new("simplify", |unit| simplify::simplify(&mut unit.function)),
        Pass::new("narrow-tests", |unit: &mut Self| bounds::narrow_tests(&mut unit.function))
            .when(|unit| unit.lanes.width() > 1 && unit.small_parameters),
        Self::NARROW.when(|unit| unit.lanes.width() > 1),
        Self::CLEAN,
        Pass::fallible("replicate", |unit| private::replicate(&mut unit.function, unit.lanes, &mut unit.slot_strides)),
        Self::NORMALIZE,
    ];

    /// Makes the function fit for that again after `unroll`.
    pub const AFTER_UNROLLING: [Pass<Self>; 3] = [Self::NARROW, Self::CLEAN, Self::NORMALIZE];
    /// The same after `spread`, `fission` and `select-elements`.
    pub const AFTER_RESHAPING: [Pass<Self>; 2] = [Self::CLEAN, Self::NORMALIZE];

    pub fn new(function: Function, lanes: Lanes, small_parameters: bool) -> Self {
        Self { function, lanes, small_parameters, slot_strides: SecondaryMap::new() }
    }
}

fn verify_function(function: &Function) -> Result<(), String> {
    verify_alone(function).map_err(|fault| format!("in {}: {fault}", function.name))
}

impl Subject for ModuleUnit<'_> {
    fn verify(&self) -> Result<(), String> {
        self.functions.values().try_for_each(verify_function)
    }
}

impl Subject for KernelUnit<'_> {
    fn verify(&self) -> Result<(), String> {
        verify_function(&self.function)
    }
}

impl Subject for FunctionUnit {
    fn verify(&self) -> Result<(), String> {
        verify_function(&self.function)
    }
}

/// Runs a list of passes, and under WEFT_VERIFY verifies what each one leaves.
pub fn run<T: Subject>(passes: &[Pass<T>], unit: &mut T) -> Result<(), String> {
    weft_ir::pipeline::run(passes, unit, weft_settings::get().verify)
}

/// The same check for `unroll`, `widen` and `entry`, which take an analysis and so stand in no list.
pub fn verify_after(step: &str, function: &Function) {
    if weft_settings::get().verify
        && let Err(fault) = verify_function(function)
    {
        panic!("the IR is wrong after {step}: {fault}");
    }
}
