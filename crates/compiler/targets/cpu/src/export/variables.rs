//! Tells LLVM where the variables of a function lie, for the debugger.

use rustc_hash::FxHashMap;
use weft_import::{Place, Variable, WORK_ITEM_FIELDS};
use weft_ir::{FunctionId, Slot, Space};
use weft_llvm::{self as llvm, DebugLocation, DebugType, Declaration};
use weft_spmd::BarrierFrame;

use super::location::LineTables;

/// The name under which every function shows the ids of its work-item.
const WORK_ITEM: &str = "work_item";

/// What `-g -cl-opt-disable` adds to the line tables.
pub struct Variables<'a, 'c> {
    pub of_source: &'a [Variable<'c>],
    /// Where each function has its work-item's ids.
    pub work_items: &'a [(FunctionId, Place)],
    pub entry: FunctionId,
    pub barrier_frame: Option<&'a BarrierFrame>,
    /// Where a whole sub-group runs at once, each private variable is an array with an element for each work-item.
    pub width: u32,
}

/// Describes the variables of a function whose body has just been exported, with these addresses for its slots.
pub(super) fn declare<'c>(
    tables: &LineTables<'_, 'c>,
    variables: &Variables<'_, 'c>,
    function: FunctionId,
    slots: &FxHashMap<Slot, llvm::Value<'c>>,
) {
    let declarer = Declarer { tables, variables, function, slots };
    let context = tables.context;
    let mut shadowed = Vec::new();
    for variable in variables.of_source {
        let name = variable.source.name(context);
        let Some(ty) = variable.source.type_of(context).filter(|_| !name.is_empty()) else { continue };
        for (scope, inlined_at) in tables.copies_of(variable.scope) {
            ty.leave_functions(context);
            let location = DebugLocation::new(context, variable.source.line(), 0, scope, inlined_at);
            declarer.declare(&name, ty, variable.parameter, location, variable.place);
            shadowed.extend((name == WORK_ITEM).then_some(scope));
        }
    }

    let Some(&(_, place)) = variables.work_items.iter().find(|(id, _)| *id == function) else { return };
    let file = tables.files[0];
    let ids = tables.builder.record_type(file, &["x", "y", "z"], tables.builder.size_type());
    let record = tables.builder.record_type(file, &WORK_ITEM_FIELDS.map(|(name, _)| name), ids);
    for (scope, inlined_at) in tables.function_scopes().filter(|(scope, _)| !shadowed.contains(scope)) {
        declarer.declare(WORK_ITEM, record, None, DebugLocation::new(context, 0, 0, scope, inlined_at), place);
    }
}

struct Declarer<'d, 'a, 'c> {
    tables: &'d LineTables<'a, 'c>,
    variables: &'d Variables<'d, 'c>,
    function: FunctionId,
    slots: &'d FxHashMap<Slot, llvm::Value<'c>>,
}

impl<'c> Declarer<'_, '_, 'c> {
    fn declare(
        &self,
        name: &str,
        ty: DebugType<'c>,
        parameter: Option<u32>,
        location: DebugLocation<'c>,
        place: Place,
    ) {
        let builder = &self.tables.builder;
        let is_private = self.tables.source.functions[self.function].slots[place.slot].space == Space::Private;
        let ty = match self.variables.width {
            width if width == 1 || !is_private => ty,
            // The first lane may be idle, and then its address is not stored.
            _ if place.is_indirect => return,
            width => builder.array_type(ty, width),
        };
        let frame = self.variables.barrier_frame.filter(|_| self.function == self.variables.entry);
        let (slot, mut offsets) = match frame.and_then(|frame| Some((frame.cursor, frame.offsets[place.slot]?))) {
            Some((cursor, offset)) => (cursor, vec![offset]),
            None => (place.slot, Vec::new()),
        };
        offsets.extend(place.is_indirect.then_some(0));
        if let Some(&storage) = self.slots.get(&slot) {
            builder.declare(Declaration { name, ty, parameter, location, storage, offsets: &offsets });
        }
    }
}
