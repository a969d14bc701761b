//! The Weft IR's locations as LLVM's, from which its code generator makes line tables.

use rustc_hash::FxHashMap;
use weft_ir::{Function, Location, Scope, ScopeData};
use weft_llvm::{self as llvm, Context, DebugBuilder, DebugFile, DebugLocation, DebugScope};

/// A scope, and the call that it was inlined at.
type InlinedScope<'c> = (DebugScope<'c>, Option<DebugLocation<'c>>);

pub(super) struct LineTables<'a, 'c> {
    context: &'c Context,
    source: &'a weft_ir::Module,
    builder: DebugBuilder<'c>,
    files: Vec<DebugFile<'c>>,
    /// All the inlined copies of a function share one scope, which its name and its definition tell.
    inlined: FxHashMap<(&'a str, Location), DebugScope<'c>>,
    /// The scope of the function that is being exported, if it comes from the source, and those within it.
    outermost: Option<DebugScope<'c>>,
    scopes: FxHashMap<Scope, InlinedScope<'c>>,
}

impl<'a, 'c> LineTables<'a, 'c> {
    /// `None` if the source has no places.
    pub fn new(source: &'a weft_ir::Module, module: &llvm::Module<'c>) -> Option<Self> {
        let builder = DebugBuilder::new(module, source.files.first()?);
        Some(Self {
            context: module.context(),
            source,
            files: source.files.iter().map(|name| builder.file(name)).collect(),
            builder,
            inlined: FxHashMap::default(),
            outermost: None,
            scopes: FxHashMap::default(),
        })
    }

    /// The widened copies of a function have the same scopes in the Weft IR, and each needs its own in LLVM's.
    pub fn begin_function(&mut self, source: &Function, function: llvm::Value<'c>) {
        self.scopes.clear();
        let origin = self.source.origin_of(source);
        self.outermost = origin.map(|origin| self.function(origin.function, origin.definition));
        if let Some(scope) = self.outermost {
            scope.attach_to(function);
        }
    }

    /// Code that a pass made up is at line 0 of its function.
    pub fn location(&mut self, location: Location) -> Option<DebugLocation<'c>> {
        let outermost = self.outermost?;
        let Some(scope) = location.scope else { return Some(DebugLocation::new(self.context, 0, 0, outermost, None)) };
        let (scope, inlined_at) = self.scope(scope)?;
        let scope = self.builder.in_file(scope, self.files[location.file as usize]);
        Some(DebugLocation::new(self.context, location.line, location.column, scope, inlined_at))
    }

    fn scope(&mut self, scope: Scope) -> Option<InlinedScope<'c>> {
        if let Some(&known) = self.scopes.get(&scope) {
            return Some(known);
        }
        let exported = match self.source.scopes[scope] {
            ScopeData::Function { inlined_at: None, .. } => (self.outermost?, None),
            ScopeData::Function { ref name, definition, inlined_at: Some(call) } => {
                let known = self.inlined.get(&(name.as_str(), definition)).copied();
                let function = known.unwrap_or_else(|| self.function(name, definition));
                self.inlined.insert((name, definition), function);
                (function, self.location(call))
            }
            ScopeData::Block { parent } => {
                let (parent, inlined_at) = self.scope(parent)?;
                (self.builder.block(parent), inlined_at)
            }
        };
        self.scopes.insert(scope, exported);
        Some(exported)
    }

    fn function(&self, name: &str, definition: Location) -> DebugScope<'c> {
        self.builder.function(name, self.files[definition.file as usize], definition.line)
    }
}
