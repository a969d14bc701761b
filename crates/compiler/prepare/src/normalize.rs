//! Removes the differences among the front end's, the SPIR-V reader's and the library's functions.
//!
//! ```text
//! spir_func f(ptr byval(S) s) convergent {          internal f(ptr s) {
//!     s->x = 1;                               =>        S copy = *s; copy.x = 1;
//! }                                                 }
//! ```

use weft_import::Primitive;
use weft_llvm::{Builder, Linkage};

use crate::{ControlFlow, Prepared};

/// Makes each function copy the structs that it takes by value. Only the kernel's stay marked `byval`.
pub fn copy_by_value_parameters(Prepared { module, kernel, .. }: &mut Prepared) {
    let builder = Builder::new(module.context());
    for function in module.definitions() {
        for (parameter, at) in function.parameters().zip(0..) {
            let Some(ty) = function.by_value_type(at) else { continue };
            let align = function.parameter_attribute(at, "align").map_or(module.alignment_of(ty), |align| align as u32);
            let size = module.context().integer(64).constant(module.size_of(ty));
            builder.at_entry(function);
            let copy = builder.allocate(ty, align);
            parameter.replace_uses_with(copy);
            builder.copy(copy, parameter, size, align);
            if function == *kernel {
                // With these, LLVM drops a copy that is never written.
                function.put_attribute(Some(at), "noalias", 0);
                function.put_attribute(Some(at), "readonly", 0);
            } else {
                function.users().chain([function]).for_each(|holder| holder.drop_attribute(Some(at), "byval"));
            }
        }
    }
}

/// Gives all but the kernel one calling convention and internal linkage, and tells LLVM what the primitives do.
pub fn reset_attributes(Prepared { module, kernel, .. }: &mut Prepared) {
    for function in module.functions() {
        let calls = || function.users().filter(|user| user.callee() == Some(function));
        if function.has_attribute("optnone") {
            function.remove_attribute("optnone");
            function.remove_attribute("noinline");
        }
        if function == *kernel {
            continue;
        }
        for holder in calls().chain([function]) {
            holder.use_plain_convention();
        }
        if !function.is_declaration() {
            function.set_linkage(Linkage::LLVMInternalLinkage);
            // Whatever reaches a convergent primitive is inlined.
            calls().chain([function]).for_each(|holder| holder.drop_attribute(None, "convergent"));
            calls().for_each(|call| call.drop_attribute(None, "noinline"));
        } else if let Some(primitive) = Primitive::named(&function.name()) {
            primitive.describe(function);
            calls().filter(|_| primitive.is_pure()).for_each(|call| call.drop_attribute(None, "convergent"));
        }
    }
}

/// Gives one entry to each cycle that has several, as `goto` can make.
pub fn fix_irreducible(Prepared { module, .. }: &mut Prepared) -> Result<(), String> {
    if module.definitions().all(|function| ControlFlow::of(function).loops.reducible) {
        return Ok(());
    }
    module.run_passes("function(lower-switch,fix-irreducible)", None)
}
