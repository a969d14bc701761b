//! Removes the differences among the front end's, the SPIR-V reader's and the library's functions.

use weft_llvm::{Builder, Linkage, Module, Value};

use super::Primitive;

/// Makes each function copy the structs that it takes by value. Only the kernel's stay marked `byval`.
pub fn copy_by_value_parameters<'c>(module: &Module<'c>, kernel: Value<'c>) {
    let builder = Builder::new(module.context());
    for function in module.functions().filter(|function| !function.is_declaration()) {
        for (parameter, at) in function.parameters().zip(0..) {
            let Some(ty) = function.by_value_type(at) else { continue };
            let align = function.parameter_attribute(at, "align").map_or(module.alignment_of(ty), |align| align as u32);
            let size = module.size_of(ty);
            builder.at_entry(function);
            let copy = builder.allocate(ty, align);
            parameter.replace_uses_with(copy);
            builder.copy(copy, parameter, module.context().integer(64).constant(size), align);
            if function == kernel {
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
pub fn reset_attributes<'c>(module: &Module<'c>, kernel: Value<'c>) {
    for function in module.functions() {
        let calls = || function.users().filter(|user| user.callee() == Some(function));
        if function.has_attribute("optnone") {
            function.remove_attribute("optnone");
            function.remove_attribute("noinline");
        }
        if function == kernel {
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
