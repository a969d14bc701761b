//! Inlines into the kernel all that is to be checked: the program's functions, the fences, and the built-ins that take
//! pointers.
//!
//! A pointer can then be traced to its object, and a place has one chain of calls. The rest of the library stays calls
//! for now, so what it does in memory of its own is not checked.

use weft_llvm::{Opcode, Value};

use crate::{Request, marks};

const INLINE: &str = "alwaysinline";
/// The attribute of the program's own functions.
const OWN: &str = "weft-checked";

pub fn mark_as_own(function: Value) {
    function.set_text_attribute(OWN, "");
}

fn is_checked(function: Value) -> bool {
    let name = function.name();
    // These take pointers too, but only to descriptors and strings. `image` checks the coordinates.
    let is_opaque = name.starts_with("__weft_image_") || name.starts_with("__weft_printf");
    let takes_pointer = function.parameters().any(|parameter| parameter.type_of().space().is_some());
    let is_fence = function.instructions().any(|instruction| instruction.is(Opcode::LLVMFence));
    function.text_attribute(OWN).is_some() || takes_pointer && !is_opaque || is_fence
}

pub fn inline_program(Request { module, kernel, .. }: Request) {
    let mut postponed = Vec::new();
    for function in module.definitions().filter(|&function| function != kernel) {
        if is_checked(function) {
            function.remove_attribute("noinline");
            function.add_attribute(INLINE);
            continue;
        }
        // It may hold a barrier, which LLVM must not copy before the rest is inlined.
        function.add_attribute("convergent");
        if function.has_attribute(INLINE) {
            function.remove_attribute(INLINE);
            postponed.push(function);
        }
    }
    module.inline_marked(kernel);
    postponed.into_iter().for_each(|function| function.add_attribute(INLINE));
    // The inliner adds these. They would hide that a variable is only loaded and stored.
    marks::calls(kernel, "llvm.lifetime.").into_iter().for_each(Value::erase);
}
