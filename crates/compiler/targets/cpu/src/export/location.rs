//! The Weft IR's locations as LLVM's, from which its code generator makes line tables.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use weft_ir::{Function, Location, Scope, ScopeData};
use weft_llvm::{self as llvm, Context, DebugBuilder, DebugFile, DebugLocation, DebugScope};

/// A scope, and the call that it was inlined at.
type InlinedScope<'c> = (DebugScope<'c>, Option<DebugLocation<'c>>);

pub(super) struct LineTables<'a, 'c> {
    pub context: &'c Context,
    pub source: &'a weft_ir::Module,
    pub builder: DebugBuilder<'c>,
    pub files: Vec<DebugFile<'c>>,
    /// The barrier region that is being exported, from 1 on, or 0. Regions may hold copies of one line, and gdb puts a
    /// breakpoint at only one place in each scope. So each region has scopes of its own.
    pub region: usize,
    has_variables: bool,
    /// Unless they have variables, all the inlined copies of a function share one scope, which its name and its
    /// definition tell.
    inlined: FxHashMap<(&'a str, Location), DebugScope<'c>>,
    /// The scope of the function that is being exported, if it comes from the source, and those within it.
    outermost: Option<DebugScope<'c>>,
    scopes: BTreeMap<(Scope, usize), InlinedScope<'c>>,
}

impl<'a, 'c> LineTables<'a, 'c> {
    /// `None` if there are no files.
    pub fn new(
        source: &'a weft_ir::Module,
        module: &llvm::Module<'c>,
        files: &[(String, String)],
        has_variables: bool,
    ) -> Option<Self> {
        let (name, folder) = files.first()?;
        let builder = DebugBuilder::new(module, name, folder, has_variables);
        Some(Self {
            context: module.context(),
            source,
            files: files.iter().map(|(name, folder)| builder.file(name, folder)).collect(),
            builder,
            region: 0,
            has_variables,
            inlined: FxHashMap::default(),
            outermost: None,
            scopes: BTreeMap::new(),
        })
    }

    /// The widened copies of a function have the same scopes in the Weft IR, and each needs its own in LLVM's.
    pub fn begin_function(&mut self, source: &Function, function: llvm::Value<'c>) {
        self.scopes.clear();
        self.region = 0;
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

    /// The scopes that the function has had for one of the source's.
    pub fn copies_of(&self, scope: Scope) -> Vec<InlinedScope<'c>> {
        let mut copies = self.scopes.range((scope, 0)..=(scope, usize::MAX)).map(|(_, &copy)| copy);
        match self.source.scopes[scope] {
            ScopeData::Function { inlined_at: None, .. } => {
                copies.next().and(self.outermost).map(|it| (it, None)).into_iter().collect()
            }
            _ => copies.collect(),
        }
    }

    /// Those of the function, or of each of its regions, and of each call that was inlined in it.
    pub fn function_scopes(&self) -> impl Iterator<Item = InlinedScope<'c>> {
        let is_function = |scope: Scope| matches!(self.source.scopes[scope], ScopeData::Function { .. });
        self.scopes.iter().filter(move |((scope, _), _)| is_function(*scope)).map(|(_, &copy)| copy)
    }

    fn scope(&mut self, scope: Scope) -> Option<InlinedScope<'c>> {
        if let Some(&known) = self.scopes.get(&(scope, self.region)) {
            return Some(known);
        }
        let exported = match self.source.scopes[scope] {
            ScopeData::Function { inlined_at: None, .. } if self.region == 0 => (self.outermost?, None),
            ScopeData::Function { inlined_at: None, .. } => (self.builder.block(self.outermost?), None),
            ScopeData::Function { ref name, definition, inlined_at: Some(call) } => {
                let known = self.inlined.get(&(name.as_str(), definition)).copied().filter(|_| !self.has_variables);
                let function = known.unwrap_or_else(|| self.function(name, definition));
                self.inlined.insert((name, definition), function);
                (function, self.location(call))
            }
            ScopeData::Block { parent } => {
                let (parent, inlined_at) = self.scope(parent)?;
                (self.builder.block(parent), inlined_at)
            }
        };
        self.scopes.insert((scope, self.region), exported);
        Some(exported)
    }

    fn function(&self, name: &str, definition: Location) -> DebugScope<'c> {
        self.builder.function(name, self.files[definition.file as usize], definition.line)
    }
}
