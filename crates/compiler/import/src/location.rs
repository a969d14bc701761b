//! LLVM's debug locations as the Weft IR's.
//!
//! LLVM keeps the inlined call with each location, and the Weft IR with the scope, so a scope is imported once for each
//! call that it was inlined at.

use rustc_hash::FxHashMap;
use weft_ir::{Location, Scope, ScopeData};
use weft_llvm::{self as llvm, DebugFile, DebugLocation, DebugScope, Opcode};

use super::Importer;

/// What has been imported so far.
#[derive(Default)]
pub(super) struct Known<'c> {
    /// By their indexes in the module.
    pub sources: Vec<Option<DebugFile<'c>>>,
    files: FxHashMap<Option<DebugFile<'c>>, u32>,
    scopes: FxHashMap<(DebugScope<'c>, Option<DebugLocation<'c>>), Scope>,
}

impl<'c> Importer<'_, 'c> {
    /// `None` if it has no line. An `alloca` is no step of the program, and lies far from its line.
    pub(super) fn location(&mut self, instruction: llvm::Value<'c>) -> Option<Location> {
        let location = instruction.debug_location().filter(|location| location.line() != 0)?;
        (!instruction.is(Opcode::LLVMAlloca)).then(|| self.debug_location(location))
    }

    fn debug_location(&mut self, location: DebugLocation<'c>) -> Location {
        let file = self.file(location.scope().file());
        let scope = self.scope(location.scope(), location.inlined_at());
        Location { file, line: location.line(), column: location.column(), scope: Some(scope) }
    }

    fn file(&mut self, file: Option<DebugFile<'c>>) -> u32 {
        let files = &mut self.module.files;
        *self.locations.files.entry(file).or_insert_with(|| {
            self.locations.sources.push(file);
            files.push(file.map(DebugFile::name).unwrap_or_default());
            files.len() as u32 - 1
        })
    }

    pub(super) fn scope(&mut self, scope: DebugScope<'c>, inlined_at: Option<DebugLocation<'c>>) -> Scope {
        if let Some(&known) = self.locations.scopes.get(&(scope, inlined_at)) {
            return known;
        }
        let context = self.source.context();
        let imported = match scope.parent(context) {
            // A location has a file of its own.
            Some(parent) if scope.only_changes_file() => self.scope(parent, inlined_at),
            Some(parent) => {
                let parent = self.scope(parent, inlined_at);
                self.module.scopes.push(ScopeData::Block { parent })
            }
            None => {
                let definition = Location { file: self.file(scope.file()), line: scope.line(), ..Location::default() };
                let inlined_at = inlined_at.map(|call| self.debug_location(call));
                self.module.scopes.push(ScopeData::Function { name: scope.name(context), definition, inlined_at })
            }
        };
        self.locations.scopes.insert((scope, inlined_at), imported);
        imported
    }
}
