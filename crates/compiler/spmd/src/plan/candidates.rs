//! The layouts that are worth an estimate.

use weft_ir::{Block, InstData, Op, Space, cfg::Cfg};
use weft_optimizations::Optimization;

use super::Planner;
use crate::{
    lanes::{Inner, Lanes},
    layout::{Layout, Tiling},
    pipeline::Functions,
    rewrite::instructions,
};

/// The most instructions, over all parts, that are worth the time to compile them.
const LARGEST_STEP: usize = 24_000;
/// The most bytes of private variables, over all lanes, unless sub-groups need the lanes.
const MOST_PRIVATE: u64 = 1 << 20;
/// So many parts are tried only where each is one register of 32-bit lanes.
const MOST_PART_BITS: u32 = 4;
/// Parts may be as little as a quarter of a register, but have at least four lanes.
const NARROWER_PARTS: u32 = 2;
const LEAST_VECTOR_BITS: u32 = 2;

impl Planner<'_> {
    /// The sizes of a part that are worth a try, the likeliest first.
    fn vector_bits(&self) -> Vec<u32> {
        let mut all = vec![self.native_bits, 0];
        if !self.tuned {
            return all;
        }
        let narrowest = self.native_bits.saturating_sub(NARROWER_PARTS).max(LEAST_VECTOR_BITS);
        all.extend((narrowest..self.native_bits).rev());
        let kernel = &self.sources.scalarized.functions[self.request.kernel];
        let is_narrow = |inst: &InstData| {
            matches!(inst.op, Op::Binary(..) | Op::Intrinsic(..))
                && (8..=16).contains(&kernel.type_of(inst.results[0]).lane_bits())
        };
        if instructions(kernel).any(is_narrow) {
            all.push(self.native_bits + 1);
        }
        all
    }

    /// From the smallest code to the largest.
    pub(super) fn candidates(&self) -> Vec<Lanes> {
        let size = |functions: &Functions| functions.values().flat_map(instructions).count();
        let whole_size = size(&self.sources.whole.functions);
        let scalarized_size = size(&self.sources.scalarized.functions);
        let packed_size = self.sources.packed.as_ref().map_or(0, |(source, _)| size(&source.functions));
        // A kernel that is over the limit by itself may still fill one register, unless that doubles its code.
        let size_limit = LARGEST_STEP.max(2 * whole_size - 1);
        let slots = self.sources.whole.functions.values().flat_map(|function| function.slots.values());
        let private_sizes = slots.filter(|slot| slot.space == Space::Private).map(|slot| slot.size);
        let private_size = private_sizes.fold(0, u64::saturating_add);

        let is_worth_trying = |lanes: &Lanes| {
            let part_size = match lanes.inner {
                Inner::Components(_) => packed_size,
                _ if lanes.vector() == 1 => whole_size,
                _ => scalarized_size,
            };
            part_size << lanes.part_bits <= size_limit
                && private_size.saturating_mul(lanes.items().into()) <= MOST_PRIVATE
                && lanes.bits() <= Lanes::MAX_BITS
                && (lanes.part_bits < MOST_PART_BITS || lanes.vector_bits == self.native_bits)
        };
        let mut parts: Vec<Lanes> = self.vector_bits().into_iter().map(|bits| Lanes::new(bits, 0)).collect();
        let native = Lanes::new(self.native_bits, 0);
        parts.extend(self.sources.packed.iter().map(|&(_, bits)| Lanes { inner: Inner::Components(bits), ..native }));
        let most_part_bits = if self.tuned && Optimization::SeveralRegisters.is_enabled() { MOST_PART_BITS } else { 0 };
        let with_parts = |part_bits| parts.iter().map(move |&part| Lanes { part_bits, ..part });
        let iterations = self.may_spread().then_some(Lanes { inner: Inner::Iterations, ..native });
        let all = (0..=most_part_bits).flat_map(with_parts).chain(iterations);
        all.filter(|lanes| *lanes == Lanes::ONE || is_worth_trying(lanes)).collect()
    }

    /// The driver follows the accesses of checked code work-item by work-item.
    fn may_spread(&self) -> bool {
        let cfg = Cfg::new(&self.sources.whole.functions[self.request.kernel]);
        let goes_back =
            |&block: &Block| cfg.successors[block].iter().any(|&to| cfg.position(to) <= cfg.position(block));
        self.tuned
            && cfg.order.iter().any(goes_back)
            && self.request.variant.checks.is_empty()
            && Optimization::SpreadIterations.is_enabled()
    }

    /// The ways to fill these lanes with work-items, by ascending number of rows. If `forced`, there is at least one.
    pub(super) fn layouts(&self, lanes: Lanes, forced: bool) -> Vec<Layout> {
        if self.uses.groups { self.group_layouts(lanes, forced) } else { self.launch_layouts(lanes, forced) }
    }

    fn may_tile_rows(&self) -> bool {
        self.tuned && self.uses.rows && !self.uses.sub_groups
    }

    fn launch_layouts(&self, lanes: Lanes, forced: bool) -> Vec<Layout> {
        // A limit of 0 columns is none.
        let [most_columns, most_rows] = self.request.variant.tile_limit;
        let most_row_bits = if !self.may_tile_rows() {
            0
        } else if most_columns < lanes.items() / lanes.parts() {
            // Narrow launches put rows into one register too.
            lanes.items().ilog2()
        } else {
            lanes.part_bits
        };
        let fits = |layout: &Layout| {
            let [columns, rows, _] = layout.tile();
            (most_columns == 0 || columns <= most_columns) && rows <= most_rows.max(1)
        };
        let tiling = Tiling::Launch { whole_tiles: self.tuned };
        let all = (0..=most_row_bits).map(|row_bits| Layout { lanes, row_bits, tiling });
        let mut fitting: Vec<Layout> = all.filter(fits).collect();
        if fitting.is_empty() && (forced || !self.tuned) {
            fitting.push(Layout { lanes, row_bits: 0, tiling: Tiling::Launch { whole_tiles: false } });
        }
        fitting
    }

    fn group_layouts(&self, lanes: Lanes, forced: bool) -> Vec<Layout> {
        let tiling = Tiling::Group(self.request.variant.group);
        let Some(group) = self.request.variant.group else { return vec![Layout { lanes, row_bits: 0, tiling }] };
        let most_row_bits = if self.may_tile_rows() { lanes.part_bits } else { 0 };
        let divides_group = |layout: &Layout| group[0] % layout.tile()[0] == 0 && group[1] % layout.tile()[1] == 0;
        let all = (0..=most_row_bits).map(|row_bits| Layout { lanes, row_bits, tiling });
        let mut fitting: Vec<Layout> = all.filter(divides_group).collect();
        let fills_half = lanes.items() < 2 * group.iter().product::<u32>();
        if fitting.is_empty() && (forced || fills_half) {
            // Ragged rows waste lanes, but linear ids need a division unless a row is a power of two.
            let keeps_rows = !self.uses.sub_groups && group[0] > lanes.items() / 2 && !group[0].is_power_of_two();
            fitting.push(Layout {
                lanes,
                row_bits: 0,
                tiling: if keeps_rows { tiling } else { Tiling::Linear(group) },
            });
        }
        fitting
    }
}
