//! The state of a translation, and the order in which a module is read.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use crate::{
    TEXT_LIMIT,
    annotations::Annotations,
    binary::{Instruction, Operands},
    body::Body,
    error::{Error, Result, refuse},
    signature::{LIFETIME_MODES, Signature},
    types::{Kind, Type},
    value::{Value, quoted},
};

const PREAMBLE: &str = "target datalayout = \
    \"e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1\"\n\
    target triple = \"spir64\"\n";

/// The characters of a name that a private symbol keeps.
const NAME_LIMIT: usize = 80;

/// An extended instruction set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InstructionSet {
    OpenclStd,
    DebugInformation,
}

pub struct Module<'a> {
    pub annotations: &'a Annotations<'a>,
    pub specializations: &'a [(u32, u64)],
    pub types: FxHashMap<u32, Type>,
    /// Constants and program-scope variables.
    pub values: FxHashMap<u32, Value>,
    pub functions: FxHashMap<u32, std::rc::Rc<Signature>>,
    pub instruction_sets: FxHashMap<u32, InstructionSet>,
    /// The numbers of the debug nodes that have been written: for each OpString, and for the module.
    pub files: FxHashMap<u32, u32>,
    pub compile_unit: Option<u32>,
    /// The line that declares each function that is called and not defined.
    declarations: BTreeMap<String, String>,
    defined: FxHashSet<String>,
    text: String,
    /// Bytes of text made so far, wherever they are kept.
    text_size: usize,
    last_number: u32,
}

impl<'a> Module<'a> {
    pub fn translate(
        instructions: &[Instruction<'_>],
        annotations: &'a Annotations<'a>,
        specializations: &'a [(u32, u64)],
    ) -> Result<String, Error> {
        let mut module = Self {
            annotations,
            specializations,
            types: Default::default(),
            values: Default::default(),
            functions: Default::default(),
            instruction_sets: Default::default(),
            files: Default::default(),
            compile_unit: None,
            declarations: Default::default(),
            defined: Default::default(),
            text: PREAMBLE.into(),
            text_size: 0,
            last_number: 0,
        };
        let mut functions = Vec::new();
        let mut rest = instructions;
        while let [first, others @ ..] = rest {
            if first.op == Op::Function {
                let end = rest.iter().position(|instruction| instruction.op == Op::FunctionEnd);
                let end = end.ok_or_else(|| first.error("the function has no OpFunctionEnd"))?;
                let signature = std::rc::Rc::new(module.signature(&rest[..end])?);
                module.functions.insert(signature.id, signature.clone());
                functions.push((signature, &rest[..end]));
                rest = &rest[end + 1..];
            } else {
                first.read(|operands| module.global(first.op, operands))?;
                rest = others;
            }
        }
        if let Some(id) = annotations.entry_points.keys().find(|id| !module.functions.contains_key(id)) {
            return Err(Error(format!("OpEntryPoint: %{id} is not a function")));
        }
        let calls = instructions.iter().filter(|instruction| instruction.op == Op::FunctionCall);
        let called = calls.map(|call| call.read(|operands| Ok(operands.peek_after_result())));
        let mut called = called.collect::<Result<FxHashSet<_>, _>>()?;
        for (mode, name) in LIFETIME_MODES {
            let ids = annotations.with_mode(mode);
            module.list_functions(name, &ids).map_err(Error)?;
            called.extend(ids.into_iter().map(Some));
        }
        for (signature, instructions) in functions {
            let definition = module.first_place(instructions);
            let body = if signature.defined {
                Body::translate(&mut module, &signature, definition, instructions)?
            } else {
                "".into()
            };
            let is_called = called.contains(&Some(signature.id));
            instructions[0].read(|_| module.write_function(&signature, definition, &body, is_called))?;
        }
        let undefined = module.declarations.iter().filter(|(symbol, _)| !module.defined.contains(*symbol));
        module.text.extend(undefined.map(|(_, line)| line.as_str()));
        Ok(module.text)
    }

    pub fn ty(&self, id: u32) -> Result<Type> {
        self.types.get(&id).cloned().ok_or_else(|| format!("%{id} is not a type"))
    }

    pub fn value(&self, id: u32) -> Result<Value> {
        self.values.get(&id).cloned().ok_or_else(|| format!("%{id} is not a value that is defined here"))
    }

    pub fn pointee(&self, pointer: &Type) -> Result<Type> {
        match pointer.kind() {
            Kind::Pointer { pointee, .. } => self.ty(*pointee),
            _ => refuse!("{pointer} is not a pointer"),
        }
    }

    /// Whether these are the operands of an OpExtInst that only holds debug information.
    pub fn is_debug_information(&self, operands: &Operands<'_>) -> bool {
        let set = operands.peek_after_result().and_then(|set| self.instruction_sets.get(&set));
        set == Some(&InstructionSet::DebugInformation)
    }

    /// A number that no other name in the text has.
    pub fn fresh(&mut self) -> u32 {
        self.last_number += 1;
        self.last_number
    }

    /// Counts text against the limit.
    pub fn count_text(&mut self, bytes: usize) -> Result {
        self.text_size = self.text_size.saturating_add(bytes);
        if self.text_size > TEXT_LIMIT {
            refuse!("the module expands to more than the limit of {} MiB", TEXT_LIMIT >> 20);
        }
        Ok(())
    }

    /// Adds a line at the top level.
    pub fn write(&mut self, line: &str) -> Result {
        self.count_text(line.len())?;
        self.text.extend([line, "\n"]);
        Ok(())
    }

    /// Notes that a symbol has a definition.
    pub fn define(&mut self, symbol: &str) -> Result {
        if !self.defined.insert(symbol.to_owned()) {
            refuse!("{symbol} is defined twice");
        }
        Ok(())
    }

    pub fn declare(&mut self, symbol: &str, line: impl FnOnce() -> String) {
        if !self.declarations.contains_key(symbol) {
            self.declarations.insert(symbol.to_owned(), line() + "\n");
        }
    }
}

/// The symbol for a name that other modules and the application see.
pub fn public_symbol(name: &str) -> Result<String> {
    if name.is_empty() || name.starts_with("llvm.") {
        refuse!("\"{name}\" cannot be a name");
    }
    Ok(format!("@{}", quoted(name)))
}

/// The symbol for an id that only this module sees. Its name is there for messages.
pub fn private_symbol(name: &str, id: u32) -> String {
    let name: String =
        name.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_').take(NAME_LIMIT).collect();
    format!("@\"{}.{id}\"", if name.is_empty() || name == "llvm" { "unnamed" } else { &name })
}
