//! Keeps the source's variables in memory, where a debugger finds them, and gives each line some code to stop at.
//!
//! Later passes must see what a value follows from: whether a loop waits, or a barrier is uniform. So a variable that
//! can live in a register still does, and each assignment also goes to a copy.
//!
//! ```text
//! int n = 0;              int n = 0;  n_copy = n;             variable(&n_copy, "n")
//! int table[4];     =>    int table[4];                       variable(&table, "table")
//! if (done) return;       if (done) { anchor = 0; return; }
//! ```

use rustc_hash::FxHashMap;
use weft_import::Primitive;
use weft_llvm::{Builder, DebugLocation, Module, Opcode, Value, space};
use weft_portable::describe::references;

use crate::Prepared;

pub fn keep(prepared: &mut Prepared) {
    let module = &prepared.module;
    // The checks lose sight of a variable whose address escapes, so checked code keeps only copies.
    let may_escape = prepared.is_unchecked();
    let mut declarations = FxHashMap::<_, Vec<_>>::default();
    for (address, variable) in module.take_declarations() {
        declarations
            .entry(variable.scope().map(|scope| scope.function(module.context())))
            .or_default()
            .push((address, variable));
    }
    for function in module.definitions() {
        let Some(scope) = function.debug_scope() else { continue };
        let entry = DebugLocation::new(module.context(), 0, 0, scope, None);
        let keeper = Keeper { module, builder: Builder::new(module.context()), function, entry };
        let named = references(function).into_iter().map(|(_, named)| named).filter(|named| named.is_variable());
        for variable in named {
            if let Some(source) = variable.source_variable().filter(|_| may_escape) {
                keeper.declare(variable, 0).attach_variable(source);
            }
        }
        // The parameters come first. Going backwards puts the declarations in the source's order.
        let own = declarations.remove(&Some(scope)).unwrap_or_default();
        let parameter_count = scope.parameter_count(module.context());
        for (index, (address, variable)) in own.into_iter().enumerate().rev() {
            let kept = match can_be_register(address) {
                true if may_escape || !may_point_to_private(address) => keeper.add_copy(address),
                false if may_escape => address,
                _ => continue,
            };
            keeper.declare(kept, if index < parameter_count { index + 1 } else { 0 }).attach_variable(variable);
        }
        keeper.anchor_lines();
    }
}

/// Whether this is the address of a variable that is in memory only for the debugger's sake.
pub fn is_kept(address: Value) -> bool {
    address.is(Opcode::LLVMAlloca) && address.users().any(|user| Primitive::Variable.is_called_by(user))
}

struct Keeper<'a, 'c> {
    module: &'a Module<'c>,
    builder: Builder<'c>,
    function: Value<'c>,
    /// In the function, and at no line.
    entry: DebugLocation<'c>,
}

impl<'c> Keeper<'_, 'c> {
    /// Calls the primitive, which lets the address escape. `parameter` counts from 1, and is 0 for any other variable.
    fn declare(&self, address: Value<'c>, parameter: usize) -> Value<'c> {
        let context = self.module.context();
        let number = context.integer(32).constant(parameter as u64);
        let signature = context.void().function(&[address.type_of(), number.type_of()]);
        let symbol = format!("__weft_variable_{}", address.type_of().space().unwrap_or(0));
        let primitive = Primitive::Variable.declare(self.module, &symbol, signature);
        if address.opcode().is_some() {
            self.builder.after(address)
        } else {
            self.builder.at_entry(self.function)
        }
        self.builder.set_debug_location(Some(self.entry));
        self.builder.call(primitive, &[address, number])
    }

    fn add_copy(&self, variable: Value<'c>) -> Value<'c> {
        self.builder.after(variable);
        let copy = self.builder.allocate(variable.allocated_type(), variable.alignment());
        for store in variable.users().filter(|user| user.is(Opcode::LLVMStore)).collect::<Vec<_>>() {
            self.builder.after(store);
            self.builder.set_debug_location(store.debug_location());
            self.builder.store(copy, store.operand(0), store.alignment()).with_volatile(true);
        }
        copy
    }

    /// A line with only a jump, such as `break;`, would otherwise vanish.
    fn anchor_lines(&self) {
        let byte = self.module.context().integer(8);
        self.builder.at_entry(self.function);
        let anchor = self.builder.allocate(byte, 1);
        self.declare(anchor, 0);
        for block in self.function.blocks() {
            let jump = block.terminator();
            if let Some(location) = jump.debug_location().filter(|location| location.line() > 0) {
                self.builder.before(jump);
                self.builder.set_debug_location(Some(location));
                self.builder.store(anchor, byte.zero(), 1).with_volatile(true);
            }
        }
    }
}

/// Whether it is only ever read and written directly.
fn can_be_register(address: Value) -> bool {
    let is_direct = |user: Value| match user.opcode() {
        Some(Opcode::LLVMLoad) => !user.is_volatile(),
        Some(Opcode::LLVMStore) => !user.is_volatile() && user.operand(0) != address,
        _ => false,
    };
    address.is(Opcode::LLVMAlloca) && address.users().all(is_direct)
}

fn may_point_to_private(variable: Value) -> bool {
    let ty = variable.allocated_type();
    ty.may_hold_pointer() && !matches!(ty.space(), Some(space::GLOBAL | space::CONSTANT | space::LOCAL))
}
