//! Lets idle lanes load too, where that cannot fault, so that the last round of a loop is as quick as the others.
//!
//! ```text
//! if (i < n) x = in[2 * i]    =>    if all lanes' addresses are in one page: x = in[2 * i]  else: the same under a mask
//! ```

use weft_ir::{BinaryOp, CastOp, Predicate, Space, Type, Value};
use weft_optimizations::Optimization;

use super::{
    Widener,
    access::{Addresses, PartAccess},
    pattern::AccessGroup,
};
use crate::analysis::Shape;

/// No processor has smaller pages.
const PAGE: i64 = 4096;
/// A longer span too often lies in two.
const LONGEST_SPAN: i64 = PAGE / 4;

impl Widener<'_> {
    /// Whether so many bytes from an address are in one page. If any of them can be read, all then can.
    pub fn is_in_one_page(&mut self, start: Value, bytes: i64) -> Value {
        let address = self.out.cast(CastOp::PtrToInt, start, Type::I64);
        let in_page = self.out.immediate(BinaryOp::And, address, PAGE - 1);
        self.out.compare_immediate(Predicate::Ule, in_page, PAGE - bytes)
    }

    /// That test for all the lanes of a load from a buffer, of which one is active, if their addresses have strides.
    pub fn lies_in_one_page(&mut self, group: &AccessGroup, shape: Shape, parts: &[PartAccess]) -> Option<Value> {
        let Addresses::Strided(first) = parts[0].addresses else { return None };
        let is_buffer = self.out.type_of(first).space() == Some(Space::Global);
        // A guess has a shape of its own, and holds for the active lanes of some parts.
        let is_whole = shape == self.shape(group.base) && shape.unknown == 0 && parts[0].index == 0;
        if group.stores || group.volatile || !is_buffer || !is_whole {
            return None;
        }
        let displacements = (0..self.lanes.width()).map(|lane| shape.displacement(lane));
        let lowest = displacements.clone().min()?;
        let span = displacements.max()? - lowest + (group.offsets.iter().max()? + 1) * group.size();
        if span > LONGEST_SPAN || !Optimization::OverreadInPage.fires() {
            return None;
        }
        let start = self.out.offset_by(first, lowest);
        Some(self.is_in_one_page(start, span))
    }

    /// What an idle lane has read may be a subnormal number, on which some processors are slow.
    pub fn clear_idle_floats(&mut self, mut loaded: Vec<Value>, masks: &[Value]) -> Vec<Value> {
        let members = loaded.len() / masks.len();
        for (values, &mask) in loaded.chunks_mut(members).zip(masks) {
            for value in values {
                let ty = self.out.type_of(*value);
                if ty.is_float() {
                    let zero = self.out.int(ty, 0);
                    *value = self.out.select(mask, *value, zero);
                }
            }
        }
        loaded
    }
}
