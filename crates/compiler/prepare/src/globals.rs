//! Program-scope variables, which live in one block that all of a program's kernels share.
//!
//! ```text
//! global int a, b = 7;          kernel initializer() { *(int *)(block + 4) = 7; }
//! kernel k() { b++; }     =>    kernel k() { (*(int *)(block + 4))++; }
//! ```

use weft_llvm::{Builder, Linkage, Module, TypeKind, Value, space};
use weft_program::{CONSTRUCTOR, INITIALIZER};

use crate::Prepared;

/// Adds the kernel that gives each variable its first value, and then runs the constructors. The block starts as zeros.
pub fn add_initializer<'c>(module: &Module<'c>, layout: &[(Value<'c>, u64)]) -> Value<'c> {
    let kernel = module.declare_function(INITIALIZER, module.context().void().function(&[]));
    kernel.make_kernel();
    let builder = Builder::new(module.context());
    let entry = builder.add_block(kernel);
    builder.at_end(entry);
    for (variable, _) in layout {
        if let Some(value) = variable.initializer() {
            initialize(module, &builder, *variable, value);
        }
    }
    if let Some(constructor) = module.function(CONSTRUCTOR) {
        builder.call(constructor, &[]);
    }
    builder.ret(None);
    kernel
}

fn names_a_variable(constant: Value) -> bool {
    constant.is_variable() || constant.operands().any(names_a_variable)
}

fn initialize<'c>(module: &Module<'c>, builder: &Builder<'c>, address: Value<'c>, value: Value<'c>) {
    let ty = value.type_of();
    if value.is_zero() || value.is_undefined() {
        return;
    }
    if !matches!(ty.kind(), TypeKind::LLVMStructTypeKind | TypeKind::LLVMArrayTypeKind) {
        builder.store(address, value, 1);
    } else if names_a_variable(value) {
        for (part, index) in value.operands().zip(0..) {
            let offset = match ty.length() {
                Some(_) => module.size_of(ty.element()) * u64::from(index),
                None => module.offset_of(ty, index),
            };
            initialize(module, builder, builder.offset(address, offset), part);
        }
    } else {
        let source = module.add_constant("initial", ty, space::CONSTANT, 1);
        source.set_initializer(value);
        let size = module.context().integer(64).constant(module.size_of(ty));
        builder.copy(address, source, size, 1);
    }
}

/// Tells the optimiser that other kernels read and write the variables, and that even a `const` one is written once.
pub fn make_opaque(layout: &[(Value, u64)]) {
    for (variable, _) in layout {
        variable.clear_initializer();
        variable.set_linkage(Linkage::LLVMExternalLinkage);
    }
}

/// Replaces each variable by its place in the block. By now only the kernel names any.
pub fn move_to_block(Prepared { module, globals, .. }: &mut Prepared) {
    let context = module.context();
    let builder = Builder::new(context);
    for (variable, offset) in globals.drain(..) {
        variable.expand_constant_users();
        let Some(user) = variable.users().find(|user| user.opcode().is_some()) else { continue };
        builder.at_entry(user.block().function());
        let query = module.declare_function("__weft_globals", context.pointer(space::GLOBAL).function(&[]));
        let block = builder.call(query, &[]);
        let place = builder.offset(block, offset);
        for user in variable.users().filter(|user| user.opcode().is_some()).collect::<Vec<_>>() {
            for (index, operand) in (0..).zip(user.operands()) {
                if operand == variable {
                    user.set_operand(index, place);
                }
            }
        }
    }
}
