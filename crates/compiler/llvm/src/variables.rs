//! Debug information on variables and their types.

use std::ptr::null_mut;

use llvm_sys::{core::*, debuginfo::*, prelude::*};
use rustc_hash::FxHashSet;

use super::{Context, DebugBuilder, DebugFile, DebugLocation, DebugScope, Module, Value, debug::operands};

handle!(
    /// A `DILocalVariable` or a `DIGlobalVariable`.
    DebugVariable(LLVMMetadataRef)
);
handle!(
    /// A `DIType`.
    DebugType(LLVMMetadataRef)
);

/// The operands of a variable.
const NAME_OPERAND: usize = 1;
const TYPE_OPERAND: usize = 3;
/// Those of a type.
const FILE_OPERAND: usize = 0;
const SCOPE_OPERAND: usize = 1;

/// From the DWARF standard.
const DW_ATE_UNSIGNED: u32 = 0x07;
const DW_OP_DEREF: u64 = 0x06;
const DW_OP_PLUS_UCONST: u64 = 0x23;

/// The kind of metadata with which an instruction names a variable.
const ATTACHMENT: &str = "weft.variable";

fn kind(node: LLVMMetadataRef) -> LLVMMetadataKind {
    ffi!(LLVMGetMetadataKind(node))
}

fn is_local_scope(node: LLVMMetadataRef) -> bool {
    use LLVMMetadataKind::*;
    matches!(
        kind(node),
        LLVMDISubprogramMetadataKind | LLVMDILexicalBlockMetadataKind | LLVMDILexicalBlockFileMetadataKind
    )
}

impl<'c> Module<'c> {
    /// Takes away each statement that a variable lies at an address, and returns them in the order of the code.
    /// Those of inlined calls are left out.
    pub fn take_declarations(&self) -> Vec<(Value<'c>, DebugVariable<'c>)> {
        // The C API shows them only as calls.
        ffi!(LLVMSetIsNewDbgInfoFormat(self.raw(), 0));
        let is_declaration = |call: &Value| !ffi!(LLVMIsADbgDeclareInst(call.raw())).is_null();
        let mut declarations = Vec::new();
        for call in self.instructions().filter(is_declaration).collect::<Vec<_>>() {
            let variable = ffi!(DebugVariable::from_raw(LLVMValueAsMetadata(call.operand(1).raw())));
            let is_own = call.debug_location().is_some_and(|location| location.inlined_at().is_none());
            let address = call.operand(0).operands().next().filter(|_| is_own);
            declarations.extend(address.map(|address| (address, variable)));
            call.erase();
        }
        ffi!(LLVMSetIsNewDbgInfoFormat(self.raw(), 1));
        declarations
    }
}

impl<'c> Value<'c> {
    fn attachment_kind(self) -> u32 {
        ffi!(LLVMGetMDKindIDInContext(self.raw_context(), ATTACHMENT.as_ptr().cast(), ATTACHMENT.len() as u32))
    }

    /// Of a module's variable: the source's variable that it is.
    pub fn source_variable(self) -> Option<DebugVariable<'c>> {
        let variable = *self.metadata("dbg")?.first()?;
        Some(ffi!(DebugVariable::from_raw(LLVMValueAsMetadata(variable.raw()))))
    }

    /// Of an instruction, as is the next.
    pub fn attach_variable(self, variable: DebugVariable<'c>) {
        let node = ffi!(LLVMMetadataAsValue(self.raw_context(), variable.raw()));
        ffi!(LLVMSetMetadata(self.raw(), self.attachment_kind(), node));
    }

    pub fn attached_variable(self) -> Option<DebugVariable<'c>> {
        let node = ffi!(Self::from_nullable(LLVMGetMetadata(self.raw(), self.attachment_kind())))?;
        Some(ffi!(DebugVariable::from_raw(LLVMValueAsMetadata(node.raw()))))
    }
}

impl<'c> DebugVariable<'c> {
    pub fn name(self, context: &'c Context) -> String {
        operands(context, self.raw())[NAME_OPERAND].map(Value::metadata_text).unwrap_or_default()
    }

    pub fn line(self) -> u32 {
        ffi!(LLVMDIVariableGetLine(self.raw()))
    }

    /// `None` for one at program scope.
    pub fn scope(self) -> Option<DebugScope<'c>> {
        let scope = ffi!(DebugScope::from_nullable(LLVMDIVariableGetScope(self.raw())));
        scope.filter(|scope| is_local_scope(scope.raw()))
    }

    pub fn type_of(self, context: &'c Context) -> Option<DebugType<'c>> {
        let ty = operands(context, self.raw())[TYPE_OPERAND]?;
        Some(ffi!(DebugType::from_raw(LLVMValueAsMetadata(ty.raw()))))
    }
}

impl<'c> DebugType<'c> {
    /// Moves each type in it that a function declares to the scope of its file, so that another module can use it.
    pub fn leave_functions(self, context: &'c Context) {
        use LLVMMetadataKind::*;
        let mut seen = FxHashSet::default();
        let mut pending = vec![self.raw()];
        while let Some(node) = pending.pop() {
            let is_type = matches!(kind(node), LLVMDIDerivedTypeMetadataKind | LLVMDICompositeTypeMetadataKind);
            let is_list = matches!(kind(node), LLVMMDTupleMetadataKind);
            if !(is_type || is_list) || !seen.insert(node) {
                continue;
            }
            let parts = operands(context, node).into_iter();
            let parts: Vec<_> = parts.map(|part| Some(ffi!(LLVMValueAsMetadata(part?.raw())))).collect();
            if is_type && parts[SCOPE_OPERAND].is_some_and(is_local_scope) {
                let holder = ffi!(LLVMMetadataAsValue(context.raw(), node));
                let file = parts[FILE_OPERAND].unwrap_or(null_mut());
                ffi!(LLVMReplaceMDNodeOperandWith(holder, SCOPE_OPERAND as u32, file));
            }
            pending.extend(parts.into_iter().flatten());
        }
    }
}

/// A variable to be described.
pub struct Declaration<'a, 'c> {
    pub name: &'a str,
    pub ty: DebugType<'c>,
    /// Counts from 1.
    pub parameter: Option<u32>,
    /// Where it is declared, which gives its scope.
    pub location: DebugLocation<'c>,
    /// An `alloca`. For each of the offsets, the variable lies that far past the pointer that is stored there.
    pub storage: Value<'c>,
    pub offsets: &'a [u64],
}

impl<'c> DebugBuilder<'c> {
    pub fn size_type(&self) -> DebugType<'c> {
        let name = "size_t";
        let raw =
            ffi!(LLVMDIBuilderCreateBasicType(self.raw, name.as_ptr().cast(), name.len(), 64, DW_ATE_UNSIGNED, 0));
        ffi!(DebugType::from_raw(raw))
    }

    /// Its fields all have one type, and lie side by side.
    pub fn record_type(&self, file: DebugFile<'c>, fields: &[&str], of: DebugType<'c>) -> DebugType<'c> {
        let file = file.raw();
        let bits = ffi!(LLVMDITypeGetSizeInBits(of.raw()));
        let member = |(name, index): (&&str, u64)| {
            #[rustfmt::skip]
            let member = ffi!(LLVMDIBuilderCreateMemberType(
                self.raw, file, name.as_ptr().cast(), name.len(), file, 0, bits, 0, index * bits, 0, of.raw(),
            ));
            member
        };
        let mut members: Vec<_> = fields.iter().zip(0..).map(member).collect();
        let count = members.len() as u32;
        let none = c"".as_ptr();
        #[rustfmt::skip]
        let raw = ffi!(LLVMDIBuilderCreateStructType(
            self.raw, file, none, 0, file, 0, bits * u64::from(count), 0, 0, null_mut(),
            members.as_mut_ptr(), count, 0, null_mut(), none, 0,
        ));
        ffi!(DebugType::from_raw(raw))
    }

    pub fn array_type(&self, of: DebugType<'c>, length: u32) -> DebugType<'c> {
        let mut range = ffi!(LLVMDIBuilderGetOrCreateSubrange(self.raw, 0, length.into()));
        ffi!(DebugType::from_raw(LLVMDIBuilderCreateArrayType(self.raw, 0, 0, of.raw(), &mut range, 1)))
    }

    /// The storage's block must be complete.
    pub fn declare(&self, Declaration { name, ty, parameter, location, storage, offsets }: Declaration<'_, 'c>) {
        let scope = location.scope();
        let file = scope.file().map_or(null_mut(), DebugFile::raw);
        let text = name.as_ptr().cast();
        let line = location.line();
        #[rustfmt::skip]
        let variable = match parameter {
            Some(number) => ffi!(LLVMDIBuilderCreateParameterVariable(
                self.raw, scope.raw(), text, name.len(), number, file, line, ty.raw(), 0, 0,
            )),
            None => ffi!(LLVMDIBuilderCreateAutoVariable(
                self.raw, scope.raw(), text, name.len(), file, line, ty.raw(), 0, 0, 0,
            )),
        };
        let mut steps: Vec<_> = offsets.iter().flat_map(|&offset| [DW_OP_DEREF, DW_OP_PLUS_UCONST, offset]).collect();
        let path = ffi!(LLVMDIBuilderCreateExpression(self.raw, steps.as_mut_ptr(), steps.len()));
        let block = storage.block().raw();
        ffi!(LLVMDIBuilderInsertDeclareRecordAtEnd(self.raw, storage.raw(), variable, path, location.raw(), block));
    }
}
