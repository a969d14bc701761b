//! Debug information, as far as places go: files, scopes and locations.

use llvm_sys::{LLVMModuleFlagBehavior, core::*, debuginfo::*, prelude::*};

use super::{Builder, Context, Module, Value, borrowed_text};

handle!(
    /// A `DIFile`.
    DebugFile(LLVMMetadataRef)
);
handle!(
    /// A function or a lexical block.
    DebugScope(LLVMMetadataRef)
);
handle!(
    /// A `DILocation`.
    DebugLocation(LLVMMetadataRef)
);

/// The operands of a scope that the C API has no function for.
const PARENT_OPERAND: usize = 1;
const NAME_OPERAND: usize = 2;
const SIGNATURE_OPERAND: usize = 4;
/// That of a signature, which lists the result's type and then the parameters'.
const TYPES_OPERAND: usize = 3;
/// That of a file.
const CHECKSUM_OPERAND: usize = 2;

pub(super) fn operands(context: &Context, node: LLVMMetadataRef) -> Vec<Option<Value<'_>>> {
    let node = ffi!(LLVMMetadataAsValue(context.raw(), node));
    let mut operands = vec![std::ptr::null_mut(); ffi!(LLVMGetMDNodeNumOperands(node)) as usize];
    ffi!(LLVMGetMDNodeOperands(node, operands.as_mut_ptr()));
    operands.into_iter().map(|operand| ffi!(Value::from_nullable(operand))).collect()
}

impl<'c> Value<'c> {
    /// Of an instruction.
    pub fn debug_location(self) -> Option<DebugLocation<'c>> {
        ffi!(DebugLocation::from_nullable(LLVMInstructionGetDebugLoc(self.raw())))
    }

    /// Of a function.
    pub fn debug_scope(self) -> Option<DebugScope<'c>> {
        ffi!(DebugScope::from_nullable(LLVMGetSubprogram(self.raw())))
    }
}

impl DebugFile<'_> {
    pub fn name(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMDIFileGetFilename(self.raw(), &mut length));
        // SAFETY: LLVM has just given this text and its length.
        unsafe { borrowed_text(start, length as usize) }
    }

    /// Its contents, if they were embedded. A file that only a `#line` names has another's text, and no checksum.
    pub fn text(self, context: &Context) -> Option<String> {
        operands(context, self.raw())[CHECKSUM_OPERAND]?;
        let mut length = 0;
        let start = ffi!(LLVMDIFileGetSource(self.raw(), &mut length));
        // SAFETY: LLVM has just given this text and its length.
        (length > 0).then(|| unsafe { borrowed_text(start, length as usize) })
    }
}

impl<'c> DebugLocation<'c> {
    pub fn new(context: &'c Context, line: u32, column: u32, scope: DebugScope<'c>, inlined_at: Option<Self>) -> Self {
        let inlined_at = inlined_at.map_or(std::ptr::null_mut(), Self::raw);
        ffi!(Self::from_raw(LLVMDIBuilderCreateDebugLocation(context.raw(), line, column, scope.raw(), inlined_at)))
    }

    pub fn line(self) -> u32 {
        ffi!(LLVMDILocationGetLine(self.raw()))
    }

    pub fn column(self) -> u32 {
        ffi!(LLVMDILocationGetColumn(self.raw()))
    }

    pub fn scope(self) -> DebugScope<'c> {
        ffi!(DebugScope::from_raw(LLVMDILocationGetScope(self.raw())))
    }

    pub fn inlined_at(self) -> Option<Self> {
        ffi!(Self::from_nullable(LLVMDILocationGetInlinedAt(self.raw())))
    }
}

impl<'c> DebugScope<'c> {
    pub fn file(self) -> Option<DebugFile<'c>> {
        ffi!(DebugFile::from_nullable(LLVMDIScopeGetFile(self.raw())))
    }

    pub fn is_function(self) -> bool {
        matches!(ffi!(LLVMGetMetadataKind(self.raw())), LLVMMetadataKind::LLVMDISubprogramMetadataKind)
    }

    /// Whether it only says that its parent goes on in another file.
    pub fn only_changes_file(self) -> bool {
        matches!(ffi!(LLVMGetMetadataKind(self.raw())), LLVMMetadataKind::LLVMDILexicalBlockFileMetadataKind)
    }

    /// The scope around one that is no function.
    pub fn parent(self, context: &'c Context) -> Option<Self> {
        let parent = self.operand(context, PARENT_OPERAND).filter(|_| !self.is_function())?;
        Some(ffi!(Self::from_raw(LLVMValueAsMetadata(parent.raw()))))
    }

    /// The function that it is, or lies in.
    pub fn function(self, context: &'c Context) -> Self {
        std::iter::successors(Some(self), |scope| scope.parent(context)).last().unwrap_or(self)
    }

    /// Of a function, as are the next two.
    pub fn name(self, context: &'c Context) -> String {
        self.operand(context, NAME_OPERAND).map(Value::metadata_text).unwrap_or_default()
    }

    pub fn line(self) -> u32 {
        ffi!(LLVMDISubprogramGetLine(self.raw()))
    }

    pub fn parameter_count(self, context: &'c Context) -> usize {
        let parts = |node: Value<'c>| operands(context, ffi!(LLVMValueAsMetadata(node.raw())));
        let types = self.operand(context, SIGNATURE_OPERAND).and_then(|signature| parts(signature)[TYPES_OPERAND]);
        types.map_or(0, |types| parts(types).len().saturating_sub(1))
    }

    fn operand(self, context: &'c Context, index: usize) -> Option<Value<'c>> {
        *operands(context, self.raw()).get(index)?
    }

    /// Makes it the scope of a function's body. A function scope serves only one.
    pub fn attach_to(self, function: Value<'c>) {
        ffi!(LLVMSetSubprogram(function.raw(), self.raw()));
    }
}

impl<'c> Builder<'c> {
    /// For the instructions that follow.
    pub fn set_debug_location(&self, location: Option<DebugLocation<'c>>) {
        ffi!(LLVMSetCurrentDebugLocation2(self.raw(), location.map_or(std::ptr::null_mut(), DebugLocation::raw)));
    }
}

/// Gives a module debug information, in DWARF 4. Drop it before the module is used or dropped: that completes them.
pub struct DebugBuilder<'c> {
    pub(super) raw: LLVMDIBuilderRef,
    context: std::marker::PhantomData<&'c Context>,
}

impl<'c> DebugBuilder<'c> {
    /// The main file is given by its name and its folder.
    pub fn new(module: &Module<'c>, name: &str, folder: &str, has_variables: bool) -> Self {
        for (flag, value) in [("Debug Info Version", ffi!(LLVMDebugMetadataVersion())), ("Dwarf Version", 4)] {
            let value = ffi!(LLVMValueAsMetadata(module.context().integer(32).constant(value.into()).raw()));
            let behavior = LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorWarning;
            ffi!(LLVMAddModuleFlag(module.raw(), behavior, flag.as_ptr().cast(), flag.len(), value));
        }
        let this = Self { raw: ffi!(LLVMCreateDIBuilder(module.raw())), context: std::marker::PhantomData };
        let file = this.file(name, folder);
        let language = LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageOpenCL;
        let kind = match has_variables {
            true => LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull,
            false => LLVMDWARFEmissionKind::LLVMDWARFEmissionKindLineTablesOnly,
        };
        let producer = "Weft";
        let none = c"".as_ptr();
        #[rustfmt::skip]
        ffi!(LLVMDIBuilderCreateCompileUnit(
            this.raw, language, file.raw(), producer.as_ptr().cast(), producer.len(), 0,
            none, 0, 0, none, 0, kind, 0, 0, 0, none, 0, none, 0,
        ));
        this
    }

    pub fn file(&self, name: &str, folder: &str) -> DebugFile<'c> {
        let start = |text: &str| text.as_ptr().cast();
        ffi!(DebugFile::from_raw(LLVMDIBuilderCreateFile(
            self.raw,
            start(name),
            name.len(),
            start(folder),
            folder.len()
        )))
    }

    /// A new scope, for the definition of a function.
    pub fn function(&self, name: &str, file: DebugFile<'c>, line: u32) -> DebugScope<'c> {
        let file = file.raw();
        let ty = ffi!(LLVMDIBuilderCreateSubroutineType(self.raw, file, std::ptr::null_mut(), 0, LLVMDIFlagZero));
        #[rustfmt::skip]
        let raw = ffi!(LLVMDIBuilderCreateFunction(
            self.raw, file, name.as_ptr().cast(), name.len(), c"".as_ptr(), 0, file, line, ty,
            0, 1, line, LLVMDIFlagZero, 0,
        ));
        ffi!(DebugScope::from_raw(raw))
    }

    /// A new lexical block.
    pub fn block(&self, parent: DebugScope<'c>) -> DebugScope<'c> {
        let file = parent.file().map_or(std::ptr::null_mut(), DebugFile::raw);
        ffi!(DebugScope::from_raw(LLVMDIBuilderCreateLexicalBlock(self.raw, parent.raw(), file, 0, 0)))
    }

    /// The part of a scope that lies in this file.
    pub fn in_file(&self, scope: DebugScope<'c>, file: DebugFile<'c>) -> DebugScope<'c> {
        if scope.file() == Some(file) {
            return scope;
        }
        ffi!(DebugScope::from_raw(LLVMDIBuilderCreateLexicalBlockFile(self.raw, scope.raw(), file.raw(), 0)))
    }
}

impl Drop for DebugBuilder<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDIBuilderFinalize(self.raw));
        ffi!(LLVMDisposeDIBuilder(self.raw));
    }
}
