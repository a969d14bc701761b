//! Looks up a small table in registers, by permutations in place of a gather.
//!
//! ```text
//! x = t[i & 7], in 4 lanes    =>    x = select (i & 4), (permute (load t + 4), i), (permute (load t), i)
//! ```

use cranelift_entity::PrimaryMap;
use weft_ir::{BinaryOp, CastOp, Constant, Function, Global, GlobalData, Op, Predicate, Type, Value, ValueDef};
use weft_optimizations::Optimization;

use super::{Widener, pattern::AccessGroup};
use crate::{
    Machine,
    analysis::{Analysis, extends_without_wrap},
    lanes::Lanes,
    prepare::address::split_constant,
    range::upper_bound,
};

const MOST_REGISTERS: u64 = 16;
/// To take a byte or a short out of its word, in simple operations.
const UNPACKING: u32 = 4;

/// The memory that a group of loads can reach: each is at `start + index * stride`, plus its own offset.
pub struct Table {
    /// A uniform pointer, which the group's `first` is relative to.
    start: Value,
    index: Value,
    stride: i64,
    bytes: u64,
    /// All its bytes are known to lie in the object, although no lane may need the last.
    is_whole: bool,
}

/// The bytes from a pointer to the end of the variable that it points into, if that is known.
fn room(function: &Function, globals: &PrimaryMap<Global, GlobalData>, pointer: Value, bytes: i64) -> Option<u64> {
    let (root, start) = split_constant(function, pointer);
    let size = match (function.def(root), function.defining_inst(root).map(|inst| &inst.op)) {
        (ValueDef::Constant(Constant::Address(global)), _) => globals[*global].bytes.len() as u64,
        (_, Some(&Op::Slot(slot))) => function.slots[slot].size,
        _ => return None,
    };
    size.checked_sub(start.checked_add(bytes)?.try_into().ok()?)
}

impl Table {
    pub fn of(
        function: &Function,
        analysis: &Analysis,
        globals: &PrimaryMap<Global, GlobalData>,
        group: &AccessGroup,
        (lanes, machine): (Lanes, &Machine),
    ) -> Option<Self> {
        let is_plain = !group.stores && !group.volatile && group.size() <= 4 && group.element.space().is_none();
        let fills_register = machine.permuted_registers > 0 && lanes.vector() * 32 == machine.register_bits;
        let offset = function.defining_inst(group.base).filter(|_| is_plain && fills_register)?;
        let Op::Offset { scale: stride @ 1.., in_bounds: true } = offset.op else { return None };
        let start = offset.args[0];
        let index = function.defining_inst(offset.args[1]).filter(|inst| extends_without_wrap(&inst.op))?.args[0];
        if stride % group.size() != 0 || !analysis.shape(function, start).is_uniform() {
            return None;
        }
        let extent = (group.offsets.iter().max()? + 1) * group.size();
        let reach = upper_bound(function, index).saturating_mul(stride as u64).saturating_add(extent as u64);
        // Without a bound the index may be negative, unless the table starts its variable.
        let is_bounded = reach <= i32::MAX as u64;
        let starts_variable = split_constant(function, start).1.wrapping_add(group.first) < stride;
        let room =
            room(function, globals, start, group.first).filter(|_| is_bounded || starts_variable && extent <= stride);
        let bytes = room.map_or(reach, |room| room.min(reach));
        let fits = (extent as u64..=MOST_REGISTERS * u64::from(machine.register_bits / 8)).contains(&bytes);
        let table = Self { start, index, stride, bytes, is_whole: room.is_some() };
        (fits && Optimization::PermuteTables.is_enabled()).then_some(table)
    }

    /// A rough count of its operations, as [`super::pattern::choose`] gives.
    pub fn cost(&self, group: &AccessGroup, machine: &Machine) -> u32 {
        let registers = (self.bytes as u32).div_ceil(machine.register_bits / 8);
        let permutations = registers.div_ceil(machine.permuted_registers);
        let tests = permutations.next_power_of_two().ilog2();
        let unpacking = if group.size() < 4 { UNPACKING } else { 0 };
        registers / 2 + group.offsets.len() as u32 * (2 * permutations - 1 + tests + unpacking)
    }
}

impl Widener<'_> {
    /// Returns what each member loads, part by part. `otherwise` gives the same in another way.
    pub fn look_up_table(
        &mut self,
        group: &AccessGroup,
        table: &Table,
        parts: &[u32],
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        Optimization::PermuteTables.record();
        let start = self.scalar(table.start, 0);
        let start = self.out.offset_by(start, group.first);
        let permute = |this: &mut Self| {
            let registers = this.load_table(start, table.bytes as u32);
            let members = parts.iter().flat_map(|&part| group.offsets.iter().map(move |&offset| (part, offset)));
            members.map(|(part, offset)| this.table_entries(group, table, &registers, part, offset)).collect()
        };
        if table.is_whole {
            return permute(self);
        }
        // Some lane reads a byte of it, so a table within one page can be read whole.
        let is_in_one_page = self.is_in_one_page(start, table.bytes as i64);
        self.if_likely(is_in_one_page, permute, |this| this.without_remarks(otherwise))
    }

    /// Its words, in as many vectors as it takes permutations.
    fn load_table(&mut self, start: Value, bytes: u32) -> Vec<Value> {
        let register = self.context.machine.register_bits / 8;
        let length = (register * self.context.machine.permuted_registers).min(bytes.next_multiple_of(register));
        let load = |first: u32| {
            let count = length.min(bytes - first);
            let address = self.out.offset_by(start, first.into());
            let loaded = self.out.load(Type::I8.with_lanes(count), address, 1);
            let loaded = self.out.splat(loaded, if count == 1 { 2 } else { 1 });
            let padded = self.out.swizzle(loaded, (0..length).map(|at| (at % count) as i32));
            self.out.cast(CastOp::Bitcast, padded, Type::I32.with_lanes(length / 4))
        };
        (0..bytes).step_by(length as usize).map(load).collect()
    }

    fn table_entries(
        &mut self,
        group: &AccessGroup,
        table: &Table,
        registers: &[Value],
        part: u32,
        offset: i64,
    ) -> Value {
        let index = self.vector(table.index, part);
        let index = self.out.freeze(index);
        let element = self.out.immediate(BinaryOp::Mul, index, table.stride / group.size());
        let element = self.out.immediate(BinaryOp::Add, element, offset);
        let per_word = 4 / group.size();
        let word = self.out.immediate(BinaryOp::LShr, element, per_word.ilog2().into());
        let mut entries = self.look_up(registers, word);
        if per_word > 1 {
            let within = self.out.immediate(BinaryOp::And, element, per_word - 1);
            let shift = self.out.immediate(BinaryOp::Mul, within, 8 * group.size());
            entries = self.out.binary(BinaryOp::LShr, entries, shift);
        }
        let entries = self.out.resize(entries, group.element.lane_bits(), false);
        self.out.cast(CastOp::Bitcast, entries, self.part_type(group.element))
    }

    /// Indexes vectors of words as one table. Bits of an index that are not needed for that are ignored.
    pub fn look_up(&mut self, tables: &[Value], index: Value) -> Value {
        if let [table] = *tables {
            return self.out.value(Op::Permute, &[table, index], self.out.type_of(index));
        }
        let (low, high) = tables.split_at(tables.len().next_power_of_two() / 2);
        let words = low.len() as i64 * i64::from(self.out.type_of(low[0]).lanes());
        let bit = self.out.immediate(BinaryOp::And, index, words);
        let is_low = self.out.compare_immediate(Predicate::Eq, bit, 0);
        let low = self.look_up(low, index);
        let high = self.look_up(high, index);
        self.out.select(is_low, low, high)
    }
}
