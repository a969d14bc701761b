//! The variables that a debugger shows: the source's own, and the ids of the work-item.
//!
//! They are listed beside the module, by their slots, which no pass renumbers.

use weft_ir::{Access, Function, FunctionId, Location, Op, Query, Scope, Slot, SlotData, Space, Type, Value};
use weft_llvm::{self as llvm, DebugVariable};

use super::{Imported, body::FunctionImporter};

const WORD: u32 = 8;
const KEPT: Access = Access { volatile: true, ..Access::aligned(WORD) };

#[derive(Clone, Copy)]
pub struct Variable<'c> {
    pub source: DebugVariable<'c>,
    pub scope: Scope,
    /// Counts from 1.
    pub parameter: Option<u32>,
    pub place: Place,
}

/// A slot of the function that the variable's scope lies in.
#[derive(Clone, Copy)]
pub struct Place {
    pub slot: Slot,
    /// The slot holds the variable's address.
    pub is_indirect: bool,
}

type QueryOfDimension = fn(u8) -> Query;

/// The fields of a work-item's record, each of which has a 64-bit id for each dimension.
pub const WORK_ITEM_FIELDS: [(&str, QueryOfDimension); 3] =
    [("global_id", Query::GlobalId), ("local_id", Query::LocalId), ("group_id", Query::GroupId)];

/// Adds code at the end of a block that puts the address in a slot of its own. That also keeps the vectorizer from
/// interleaving the lanes' copies of what lies there.
fn hold_address(function: &mut Function, block: weft_ir::Block, address: Value, location: Location) -> Slot {
    let slot = function.slots.push(SlotData { space: Space::Private, size: WORD.into(), align: WORD });
    let holder = function.append(block, Op::Slot(slot), &[], &[Type::pointer(Space::Private)], location)[0];
    function.append(block, Op::Store(KEPT), &[holder, address], &[], location);
    slot
}

impl<'c> FunctionImporter<'_, '_, 'c> {
    /// For a call of [`crate::Primitive::Variable`].
    pub(super) fn declare_variable(&mut self, call: llvm::Value<'c>, address: Value) {
        let Some((source, call_location)) = call.attached_variable().zip(call.debug_location()) else { return };
        let function = &mut self.builder.function;
        let holder = hold_address(function, self.builder.block, address, self.builder.location);
        let place = match function.defining_inst(address).map(|inst| &inst.op) {
            Some(&Op::Slot(slot)) => Place { slot, is_indirect: false },
            _ => Place { slot: holder, is_indirect: true },
        };
        let scope = self.importer.scope(source.scope().unwrap_or(call_location.scope()), call_location.inlined_at());
        let parameter = call.operand(1).as_integer().filter(|&number| number > 0).map(|number| number as u32);
        self.importer.variables.push(Variable { source, scope, parameter, place });
    }
}

impl Imported<'_> {
    /// Makes the kernel begin by recording its work-item's ids, and gives every other function the record's address
    /// as a last parameter. Returns where each function has the record.
    pub fn record_work_item(&mut self) -> Vec<(FunctionId, Place)> {
        let mut places = Vec::new();
        for (id, function) in &mut self.module.functions {
            let body = std::mem::take(&mut function.blocks[Function::ENTRY].insts);
            let is_kernel = id == self.kernel;
            let own_record = is_kernel.then(|| add_record(function));
            let address = match own_record {
                Some((_, address)) => address,
                None => function.add_param(Function::ENTRY, Type::pointer(Space::Private)),
            };
            let holder = hold_address(function, Function::ENTRY, address, Location::default());
            function.blocks[Function::ENTRY].insts.extend(body);
            for call in function.insts.values_mut().filter(|inst| matches!(inst.op, Op::Call(_))) {
                call.args.push(address);
            }
            places.push((id, Place { slot: own_record.map_or(holder, |(slot, _)| slot), is_indirect: !is_kernel }));
        }
        places
    }
}

fn add_record(kernel: &mut Function) -> (Slot, Value) {
    let queries: Vec<_> = WORK_ITEM_FIELDS.into_iter().flat_map(|(_, query)| (0..3).map(query)).collect();
    let size = u64::from(WORD) * queries.len() as u64;
    let slot = kernel.slots.push(SlotData { space: Space::Private, size, align: WORD });
    let mut out = weft_ir::Builder::new(std::mem::replace(kernel, Function::new("")));
    let record = out.value(Op::Slot(slot), &[], Type::pointer(Space::Private));
    for (query, offset) in queries.into_iter().zip((0..).step_by(WORD as usize)) {
        let id = out.value(Op::Query(query), &[], Type::I64);
        let field = out.offset_by(record, offset);
        out.emit(Op::Store(KEPT), &[field, id], &[]);
    }
    *kernel = out.function;
    (slot, record)
}
