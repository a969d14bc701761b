//! Gives a kernel the built-ins that it calls, and no others.
//!
//! ```text
//! declare sin(float2)   =>   define sin(float2)   =>   define sin(float2)
//!                            declare sin(float)        define sin(float)
//! ```

mod printf;

use weft_llvm::{Linkage, Module};

/// Whether a program may call this function without defining it.
pub fn is_provided(name: &str) -> bool {
    name.starts_with("llvm.") || name == "printf" || weft_builtins::is_builtin(name)
}

/// Afterwards the module calls only its own functions, LLVM's intrinsics and the library's primitives.
pub fn link(module: &Module) -> Result<(), String> {
    printf::lower(module)?;
    let context = module.context();
    let mut linked = Vec::new();
    // A built-in may call others, which the next round brings.
    loop {
        let called =
            module.functions().filter(|function| function.is_declaration() && function.users().next().is_some());
        let names: Vec<_> = called.map(|function| function.name()).filter(|name| !linked.contains(name)).collect();
        let definitions = weft_builtins::define(names.iter().map(String::as_str));
        if definitions.assembly.is_empty() && definitions.bitcode.is_empty() {
            return Ok(());
        }
        if !definitions.assembly.is_empty() {
            module.link(Module::from_text(context, &definitions.assembly)?)?;
        }
        for bitcode in definitions.bitcode {
            let part = Module::from_bitcode_lazily(context, bitcode)?;
            // The linker reads and takes such a function only if something calls it.
            part.functions()
                .filter(|function| !function.is_declaration() && function.linkage() == Linkage::LLVMExternalLinkage)
                .for_each(|function| function.set_linkage(Linkage::LLVMLinkOnceODRLinkage));
            module.link(part)?;
        }
        linked.extend(names);
    }
}
