//! Turns the vectorizer's Weft IR into LLVM IR for a CPU, where all memory is one flat space.
//!
//! ```text
//! jump next(x)                        br label %next
//! next(y):                      =>    next: %y = phi [%x, %from]
//!     z = masked_load p, m                  %z = call @llvm.masked.load(%p, 4, %m, zeroinitializer)
//! ```

mod body;
mod dot;
mod instruction;
mod location;
mod native;
mod variables;

use rustc_hash::FxHashMap;
use weft_ir::{FunctionId, Global, Location, Scalar, Type};
use weft_llvm::{self as llvm, Builder, Context, Linkage};

use self::location::LineTables;
pub use self::variables::Variables;
use crate::processor::Processor;

const POINTER_SIZE: usize = 8;

/// The values of LLVM's `uwtable`. Tables that hold at every instruction could change the code of an epilogue.
const UNWIND_AT_CALLS: u64 = 1;
const UNWIND_EVERYWHERE: u64 = 2;

/// What a debugger is told beyond how to unwind. Line tables change no code, but take time to make.
#[derive(Default)]
pub struct DebugInformation<'a, 'c> {
    /// The name and the folder of each of the module's files. Without them there are no line tables.
    pub files: &'a [(String, String)],
    pub variables: Option<Variables<'a, 'c>>,
}

/// Exports `entry`, as the one visible function, named `symbol`, and all that it reaches.
pub fn export<'c>(
    context: &'c Context,
    source: &weft_ir::Module,
    entry: FunctionId,
    symbol: &str,
    processor: &Processor,
    debug: DebugInformation<'_, 'c>,
) -> Result<llvm::Module<'c>, String> {
    let module = llvm::Module::new(context);
    processor.machine.adopt(&module);
    let mut exporter = Exporter {
        context,
        source,
        processor,
        line_tables: LineTables::new(source, &module, debug.files, debug.variables.is_some()),
        variables: debug.variables,
        module,
        builder: Builder::new(context),
        functions: FxHashMap::default(),
        globals: FxHashMap::default(),
        pending: Vec::new(),
    };
    let function = exporter.function(entry);
    function.set_name(symbol);
    function.set_linkage(Linkage::LLVMExternalLinkage);
    while let Some(id) = exporter.pending.pop() {
        body::export(&mut exporter, id)?;
    }
    drop(exporter.line_tables);
    exporter.module.verify_after("export")?;
    Ok(exporter.module)
}

struct Exporter<'a, 'c> {
    context: &'c Context,
    source: &'a weft_ir::Module,
    processor: &'a Processor,
    builder: Builder<'c>,
    /// Before the module, as it must be dropped first.
    line_tables: Option<LineTables<'a, 'c>>,
    variables: Option<Variables<'a, 'c>>,
    module: llvm::Module<'c>,
    functions: FxHashMap<FunctionId, llvm::Value<'c>>,
    globals: FxHashMap<Global, llvm::Value<'c>>,
    /// Functions that are declared, and have no body yet.
    pending: Vec<FunctionId>,
}

impl<'c> Exporter<'_, 'c> {
    /// For the instructions that follow.
    fn set_location(&mut self, location: Location) {
        if let Some(tables) = &mut self.line_tables {
            self.builder.set_debug_location(tables.location(location));
        }
    }

    fn ty(&self, ty: Type) -> llvm::Type<'c> {
        let scalar = match ty.scalar {
            Scalar::Int(bits) => self.context.integer(bits.into()),
            Scalar::Float(bits) => self.context.float(bits.into()),
            Scalar::Pointer(_) => self.context.pointer(0),
        };
        if ty.is_vector() { scalar.vector(ty.lanes()) } else { scalar }
    }

    fn int(&self, bits: u32, value: u64) -> llvm::Value<'c> {
        self.context.integer(bits).constant(value)
    }

    fn intrinsic(&self, name: &str, types: &[llvm::Type<'c>], arguments: &[llvm::Value<'c>]) -> llvm::Value<'c> {
        self.builder.intrinsic(&self.module, &format!("llvm.{name}"), types, arguments)
    }

    fn function(&mut self, id: FunctionId) -> llvm::Value<'c> {
        if let Some(&known) = self.functions.get(&id) {
            return known;
        }
        let source = &self.source.functions[id];
        let parameters: Vec<_> = source.params().iter().map(|&value| self.ty(source.type_of(value))).collect();
        let result = match source.returns.iter().map(|&ty| self.ty(ty)).collect::<Vec<_>>()[..] {
            [] => self.context.void(),
            [only] => only,
            ref several => self.context.structure(several, false),
        };
        // The id keeps a program's own `memcpy` apart from LLVM's.
        let function = self.module.declare_function(&format!("{}.{id}", source.name), result.function(&parameters));
        function.set_linkage(Linkage::LLVMInternalLinkage);
        function.add_attribute("nounwind");
        // Windows may write below the stack pointer, and one image serves every system.
        function.add_attribute("noredzone");
        function.put_attribute(
            None,
            "uwtable",
            if self.variables.is_some() { UNWIND_EVERYWHERE } else { UNWIND_AT_CALLS },
        );
        function.set_text_attribute("no-builtins", "");
        for (key, value) in &self.processor.attributes {
            function.set_text_attribute(key, value);
        }
        if let Some([least, most]) = self.processor.vscale {
            function.put_attribute(None, "vscale_range", u64::from(least) << 32 | u64::from(most));
        }
        if source.cold {
            function.add_attribute("cold");
        }
        source.no_alias.iter().for_each(|&at| function.put_attribute(Some(at), "noalias", 0));
        self.functions.insert(id, function);
        self.pending.push(id);
        function
    }

    fn global(&mut self, id: Global) -> llvm::Value<'c> {
        if let Some(&known) = self.globals.get(&id) {
            return known;
        }
        let context = self.context;
        let data = &self.source.globals[id];
        let mut relocations = data.relocations.clone();
        relocations.sort_by_key(|relocation| relocation.offset);
        // Runs of bytes, with a pointer between each two.
        let starts =
            [0].into_iter().chain(relocations.iter().map(|relocation| relocation.offset as usize + POINTER_SIZE));
        let ends = relocations.iter().map(|relocation| relocation.offset as usize).chain([data.bytes.len()]);
        let runs: Vec<_> = starts.zip(ends).map(|(start, end)| context.bytes(&data.bytes[start..end])).collect();
        let mut types: Vec<_> = runs.iter().flat_map(|run| [run.type_of(), context.pointer(0)]).collect();
        types.pop();
        let name = format!("{}.{id}", data.name);
        let variable = self.module.add_constant(&name, context.structure(&types, true), 0, data.align);
        self.globals.insert(id, variable);

        let mut fields = vec![runs[0]];
        for (relocation, &run) in relocations.iter().zip(&runs[1..]) {
            let target = self.global(relocation.target);
            let addend = self.int(64, relocation.addend as u64);
            let pointer = self.builder.element_pointer(context.integer(8), target, &[addend], false);
            fields.extend([pointer, run]);
        }
        variable.set_initializer(context.packed(&fields));
        variable
    }
}
