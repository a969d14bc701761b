//! Supplies the functions that LLVM's code generators call, from crates/compiler/builtins/library/support.cl.

use std::{cell::RefCell, rc::Rc};

use rustc_hash::FxHashMap;
use weft_abi::Variant;
use weft_import::{Purpose, import};
use weft_llvm::{Context, Module, Output};
use weft_optimizations::count;
use weft_prepare::{pipeline::Level, prepare_function};
use weft_program::CpuTarget;

use crate::export::{DebugInformation, export};
use crate::image::undefined_symbols;
use crate::processor::Processor;

type Object = Rc<[u8]>;

/// An object file for each function that `object` needs, directly or through another.
pub fn objects_for(object: &[u8], target: &CpuTarget) -> Result<Vec<Object>, String> {
    thread_local!(static KNOWN: RefCell<FxHashMap<(CpuTarget, String), Object>> = RefCell::default());
    let mut names = undefined_symbols(object)?;
    let mut objects = Vec::new();
    while let Some(name) = names.get(objects.len()) {
        let key = (target.clone(), name.clone());
        let known = KNOWN.with_borrow(|known| known.get(&key).cloned());
        // The statistics are of the kernel's own code.
        let compile_uncounted = || count(|| compile(name, target)).0;
        let object = known.map_or_else(compile_uncounted, Ok)?;
        KNOWN.with_borrow_mut(|known| known.insert(key, object.clone()));
        let mut needed = undefined_symbols(&object)?;
        needed.retain(|name| !names.contains(name));
        names.extend(needed);
        objects.push(object);
    }
    Ok(objects)
}

fn compile(name: &str, target: &CpuTarget) -> Result<Object, String> {
    let symbol = format!("__weft_support_{name}");
    let bitcode = weft_builtins::bitcode(&symbol).ok_or_else(|| format!("the machine code needs '{name}'"))?;
    let processor = Processor::get(target, Level::Quick)?;
    let context = Context::new();
    let variant = Variant::default();
    let library = Module::from_bitcode_lazily(&context, bitcode)?;
    let prepared = prepare_function(library, &symbol, processor.assumptions(&variant))?;
    let imported = import(&prepared.module, prepared.kernel, Purpose::FlatMemory)?;
    let module = export(&context, &imported.module, imported.kernel, name, &processor, DebugInformation::default())?;
    Ok(processor.machine.emit(&module, Output::LLVMObjectFile)?.into())
}
