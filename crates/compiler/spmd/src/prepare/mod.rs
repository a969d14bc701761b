//! Scalar passes that come before the analysis. [`crate::pipeline`] has their order.

pub mod address;
pub mod bounds;
pub mod copies;
pub mod dissolve;
mod elements;
mod fission;
pub mod ids;
mod induction;
pub mod interior;
pub mod iterations;
pub mod normalize;
pub mod pack;
pub mod private;
pub mod products;
pub mod records;
pub mod scalarize;
pub mod shorten;
pub mod simplify;
mod slots;
mod spread;
pub mod switches;
mod unroll;

use cranelift_entity::SecondaryMap;
use weft_ir::{Block, Function, Slot};
use weft_optimizations::Optimization;

use self::{ids::Input, induction::RotatedLoop, iterations::constant_trip_count};
use crate::{
    analysis::{Analysis, Level, Schedule, Shape},
    cost::weights::{ASSUMED_TRIP_COUNT, EPILOGUE_ITERATIONS, SCALAR_OPERATION, VECTOR_OPERATION},
    lanes::Lanes,
    layout::Layout,
    pipeline::{self, FunctionUnit, verify_after},
};

/// A scalar function that is ready to be widened to these lanes.
pub struct Prepared {
    pub function: Function,
    pub schedule: Schedule,
    pub lanes: Lanes,
    small_parameters: bool,
    slot_strides: SecondaryMap<Slot, u32>,
    /// For a header, its loop's trip count as a share of the source loop's.
    pub trip_count_share: SecondaryMap<Block, f64>,
    /// For a header, whether its loop is taken to be long.
    pub is_long: SecondaryMap<Block, bool>,
}

impl Prepared {
    /// The function must be scalarized where the lanes form machine vectors. [`FunctionUnit`] explains the flag.
    pub fn new(function: Function, lanes: Lanes, small_parameters: bool) -> Result<Self, String> {
        let mut unit = FunctionUnit::new(function, lanes, small_parameters);
        pipeline::run(&FunctionUnit::PREPARE, &mut unit)?;
        Ok(Self::scheduled(unit, SecondaryMap::with_default(1.0), SecondaryMap::new()))
    }

    /// For passes on a changed copy of the function.
    fn unit(&self, function: Function) -> FunctionUnit {
        FunctionUnit {
            slot_strides: self.slot_strides.clone(),
            ..FunctionUnit::new(function, self.lanes, self.small_parameters)
        }
    }

    /// A copy whose back edges lead straight to their headers, so that no loop has two latches once it is normalized.
    fn without_latches(&self) -> Function {
        let mut function = self.function.clone();
        for data in self.schedule.loops.loops.values() {
            let latch = data.latches[0];
            for &block in &self.schedule.cfg.predecessors[latch] {
                function.blocks[block].terminator.retarget(latch, data.header);
            }
        }
        function
    }

    /// For a changed copy of the function, in which loops have kept their headers.
    fn rescheduled(&self, unit: FunctionUnit, trip_count_share: SecondaryMap<Block, f64>) -> Self {
        Self::scheduled(unit, trip_count_share, self.is_long.clone())
    }

    fn scheduled(
        unit: FunctionUnit,
        trip_count_share: SecondaryMap<Block, f64>,
        is_long: SecondaryMap<Block, bool>,
    ) -> Self {
        let FunctionUnit { function, lanes, small_parameters, slot_strides } = unit;
        let schedule = Schedule::new(&function);
        Self { function, schedule, lanes, small_parameters, slot_strides, trip_count_share, is_long }
    }

    /// Makes each long switch that diverges, given how the parameters differ between lanes, into a binary search.
    pub fn split_switches(self, parameters: &[Shape]) -> Result<Self, String> {
        let selector = |block| switches::long_switch(&self.function, block);
        let long: Vec<Block> = self.schedule.order.iter().copied().filter(|&block| selector(block).is_some()).collect();
        if long.is_empty() || self.lanes.width() == 1 || !Optimization::SplitSwitches.is_enabled() {
            return Ok(self);
        }
        // The analysis of a long divergent switch is quadratic too, so it is run on the trees.
        let all_split = self.with_trees(&long)?;
        let analysis = all_split.analyse(parameters);
        let diverges =
            |&block: &Block| selector(block).is_some_and(|it| !analysis.shape(&self.function, it).is_uniform());
        let divergent: Vec<Block> = long.iter().copied().filter(diverges).collect();
        if divergent.is_empty() {
            return Ok(self);
        }
        Optimization::SplitSwitches.record();
        if divergent == long { Ok(all_split) } else { self.with_trees(&divergent) }
    }

    fn with_trees(&self, blocks: &[Block]) -> Result<Self, String> {
        let function = switches::split(&self.function, blocks, switches::LEAF_CASES);
        let mut unit = self.unit(function);
        pipeline::run(&[FunctionUnit::NORMALIZE], &mut unit)?;
        Ok(self.rescheduled(unit, self.trip_count_share.clone()))
    }

    /// The function with its loops along rows unrolled, if it has any.
    pub fn unrolled(&self, analysis: &Analysis) -> Option<Self> {
        let headers = self.schedule.loops.loops.values().map(|data| data.header);
        let loops: Vec<_> = headers.filter_map(|header| unroll::find(self, analysis, header)).collect();
        if loops.is_empty() {
            return None;
        }
        let mut unit = self.unit(self.function.clone());
        let mut trip_count_share = self.trip_count_share.clone();
        for counted in &loops {
            let epilogue = unroll::unroll(&mut unit.function, counted);
            verify_after("unroll", &unit.function);
            // Where lanes have different trip counts, some lane nearly always has the longest remainder there can be.
            let remainder = if analysis.divergent_exits[counted.body.header].is_empty() { 1 } else { counted.factor };
            trip_count_share[counted.body.header] = 1.0 / f64::from(counted.factor);
            trip_count_share[epilogue] = f64::from(remainder) / ASSUMED_TRIP_COUNT;
        }
        pipeline::run(&FunctionUnit::AFTER_UNROLLING, &mut unit).ok()?;
        Some(self.rescheduled(unit, trip_count_share))
    }

    /// Has the cost model take each loop as long that counts to a bound which only the run tells.
    pub fn expect_long_loops(&mut self) {
        for header in self.schedule.loops.loops.values().map(|data| data.header) {
            let Some(body) = RotatedLoop::at(self, header) else { continue };
            let is_open = body.count().is_some_and(|count| constant_trip_count(self, &body, &count).is_none());
            self.is_long[header] = is_open;
        }
    }

    /// Has the cost model count on LLVM's loop vectorizer, which runs on tuned code of width 1.
    pub fn expect_vector_loops(&mut self, register_bits: u32) {
        for header in self.schedule.loops.loops.values().map(|data| data.header) {
            if let Some(element_size) = unroll::streamed_size(self, header) {
                let elements_per_register = f64::from(register_bits) / (8 * element_size) as f64;
                let vector_loop = VECTOR_OPERATION / SCALAR_OPERATION / elements_per_register;
                self.trip_count_share[header] = vector_loop + EPILOGUE_ITERATIONS / ASSUMED_TRIP_COUNT;
            }
        }
    }

    /// Finds how values differ between the lanes, given how the parameters do.
    pub fn analyse(&self, parameters: &[Shape]) -> Analysis {
        let level = Level::Vector { lanes: self.lanes, slot_strides: &self.slot_strides };
        Analysis::new(&self.function, &self.schedule, level, parameters)
    }

    /// The same for a kernel, whose parameters come from these inputs.
    pub fn analyse_kernel(&self, inputs: &[Input], layout: &Layout) -> Analysis {
        let parameters: Vec<Shape> = inputs.iter().map(|input| input.shape(layout)).collect();
        self.analyse(&parameters)
    }

    /// Finds what in a kernel is the same for a whole work-group.
    pub fn analyse_group(&self, inputs: &[Input]) -> Analysis {
        let shape = |input: &Input| if input.is_group_uniform() { Shape::UNIFORM } else { Shape::varying(1) };
        let parameters: Vec<Shape> = inputs.iter().map(shape).collect();
        Analysis::new(&self.function, &self.schedule, Level::Group, &parameters)
    }
}
