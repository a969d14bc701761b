//! Restates a group of scattered accesses so that each lane moves more at a time.
//!
//! ```text
//! four loads of neighbouring bytes            =>    one load of a word, and four shifts
//! a load in each part, at neighbouring words  =>    one group for all those parts
//! ```

use weft_ir::{BinaryOp, CastOp, Type, Value};
use weft_optimizations::Optimization;

use super::{
    Widener,
    access::PartAccess,
    pattern::{AccessGroup, choose},
    table::Table,
};
use crate::{analysis::Shape, lanes::Lanes};

/// The most bytes between two parts' addresses for which they are accessed together.
const NEAR: i64 = 64;

impl AccessGroup {
    /// The same loads as 32-bit words, for bytes and shorts that fill them.
    pub fn in_words(&self, shape: Shape, lanes: Lanes) -> Option<Self> {
        let span = (self.offsets.iter().max()? + 1) * self.size();
        let apart = |bit: u32| shape.displacement(1 << bit) % 4 == 0 || shape.displacement(1 << bit).abs() > NEAR;
        if self.stores || self.size() >= 4 || span % 4 != 0 || !(0..lanes.vector_bits).all(apart) {
            return None;
        }
        let mut offsets: Vec<i64> = self.offsets.iter().map(|offset| offset * self.size() / 4).collect();
        offsets.sort_unstable();
        offsets.dedup();
        Some(Self { offsets, element: Type::I32, ..self.clone() })
    }

    /// One group for all the parts whose addresses are neighbours, as when a tile is read down its columns. Also the
    /// index bits that tell those parts apart.
    pub fn across_parts(&self, shape: Shape, lanes: Lanes) -> (Self, u32) {
        let near = |&bit: &u32| {
            let distance = shape.displacement(1 << bit);
            (1..=NEAR).contains(&distance) && distance % self.size() == 0 && !self.is_contiguous(shape, lanes)
        };
        let bits: u32 = (lanes.vector_bits..lanes.bits()).filter(near).map(|bit| 1 << bit).sum();
        let mut merged = Self { offsets: Vec::new(), stored: Vec::new(), ..self.clone() };
        for part in lanes.distinct_parts(bits) {
            let distance = shape.displacement(part << lanes.vector_bits) / self.size();
            merged.offsets.extend(self.offsets.iter().map(|offset| offset + distance));
            merged.stored.extend(self.stored.iter().map(|&(value, _)| (value, part)));
        }
        (merged, bits)
    }
}

impl Widener<'_> {
    fn access_or_look_up(&mut self, group: &AccessGroup, shape: Shape, parts: &[PartAccess]) -> Vec<Value> {
        let machine = &self.context.machine;
        let globals = &self.context.module.globals;
        let is_irregular = self.is_tuned() && !self.is_affine(shape) && !self.source.blocks[self.block].cold;
        let table = is_irregular.then(|| Table::of(self.source, self.analysis, globals, group, (self.lanes, machine)));
        let is_cheaper =
            |table: &Table| table.cost(group, machine) < choose(group, shape, self.lanes, machine, false).1;
        let Some(table) = table.flatten().filter(is_cheaper) else { return self.access_parts(group, shape, parts) };
        let indices: Vec<u32> = parts.iter().map(|part| part.index).collect();
        self.look_up_table(group, &table, &indices, |this| this.access_parts(group, shape, parts))
    }

    /// Returns what each member loads, for each distinct part of the index bits.
    pub fn access_merged(&mut self, group: &AccessGroup, bits: u32) -> Vec<Vec<Value>> {
        let shape = self.shape(group.base);
        let lanes = self.lanes;
        if let Some(words) = group.in_words(shape, lanes).filter(|_| Optimization::LoadWords.fires()) {
            let loaded = self.access_merged(&words, bits);
            let mut extract = |loaded: &[Value], offset: i64| {
                let bytes = offset * group.size();
                let word = words.offsets.binary_search(&(bytes / 4)).expect("each member lies in a word");
                let shifted = self.out.immediate(BinaryOp::LShr, loaded[word], bytes % 4 * 8);
                let narrow = self.out.resize(shifted, group.element.lane_bits(), false);
                self.out.cast(CastOp::Bitcast, narrow, group.element.with_lanes(lanes.vector()))
            };
            let unpack = |loaded: &Vec<Value>| group.offsets.iter().map(|&offset| extract(loaded, offset)).collect();
            return loaded.iter().map(unpack).collect();
        }
        // A guess doubles the code of an access, which quick code affords only where it gains most.
        let is_in_loop = self.schedule.loops.of(self.block).is_some();
        let pays = |&stride: &i64| self.is_tuned() || is_in_loop && stride == group.size();
        let guess = self.guess_stride(group.base).filter(|stride| pays(stride) && !self.is_affine(shape));
        let may_merge = self.is_tuned() && guess.is_none() && self.is_full(&self.mask);
        let merged = may_merge.then(|| group.across_parts(shape, lanes));
        let merged = merged.filter(|&(_, across)| across != 0 && Optimization::MergeRegisters.fires());
        let (merged, across) = merged.unwrap_or_else(|| (group.clone(), 0));
        let parts = lanes.distinct_parts(bits & !across);
        let parts: Vec<_> = parts.map(|index| self.part(&merged, index, bits)).collect();
        let values = match guess {
            Some(stride) => self.access_guessing(&merged, stride, &parts),
            None => self.access_or_look_up(&merged, shape, &parts),
        };
        let count = group.offsets.len();
        let own = |part: u32| {
            let first = lanes.rank(part, bits & !across) * merged.offsets.len() + lanes.rank(part, across) * count;
            values[first..first + count].to_vec()
        };
        lanes.distinct_parts(bits).filter(|_| !group.stores).map(own).collect()
    }
}
