//! Removes the differences among the front end's, the SPIR-V reader's and the library's functions.

use weft_program::ArgumentKind;

use super::{Prepared, Primitive};
use crate::llvm::{AtomicOrdering, Builder, Linkage, Module, Opcode, Value};

/// LLVM takes `restrict` to mean that no call touches the memory, but other work-items do during a barrier. So in a
/// kernel that has one, it stays only on the kernel's pointers to `const`.
pub fn limit_restrict(Prepared { module, kernel, description, .. }: &Prepared) {
    if !description.uses.barriers && !description.uses.sub_groups {
        return;
    }
    for function in module.functions() {
        for at in 0..function.parameters().count() {
            if function != *kernel || !description.arguments[at].qualifiers.is_const {
                function.drop_attribute(Some(at as u32), "noalias");
            }
        }
    }
}

/// Treats the kernel's separate buffers as `restrict`, where nothing else can reach them and its work-items do not
/// talk through them.
pub fn restrict_buffers(Prepared { module, kernel, description, .. }: &Prepared) {
    use Opcode::*;
    let forbids = |instruction: Value| match instruction.opcode() {
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence | LLVMIntToPtr) => true,
        Some(LLVMLoad | LLVMStore) if instruction.ordering() != AtomicOrdering::LLVMAtomicOrderingNotAtomic => true,
        Some(LLVMLoad) => instruction.type_of().may_hold_pointer(),
        _ => false,
    };
    let uses = description.uses;
    if !uses.barriers && !uses.sub_groups && !module.functions().flat_map(Value::instructions).any(forbids) {
        let buffers = (0..).zip(&description.arguments).filter(|(_, argument)| argument.kind == ArgumentKind::Global);
        buffers.for_each(|(at, _)| kernel.put_attribute(Some(at), "noalias", 0));
    }
}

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
            function.add_attribute("nounwind");
            function.add_attribute("willreturn");
            if primitive.is_pure() {
                calls().chain([function]).for_each(|holder| holder.drop_attribute(None, "convergent"));
                function.add_attribute("speculatable");
                function.put_attribute(None, "memory", 0);
            } else {
                function.add_attribute("convergent");
            }
            if primitive.is_exchange() {
                function.put_attribute(None, "memory", INACCESSIBLE_MEMORY);
            }
        }
    }
}

/// LLVM's encoding of `memory(inaccessiblemem: readwrite)`: the call stays in its place, but loads may pass it.
const INACCESSIBLE_MEMORY: u64 = 3 << 2;
