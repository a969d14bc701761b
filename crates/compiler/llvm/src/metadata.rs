//! Metadata and places in the source.

use std::fmt;

use llvm_sys::core::*;

use super::{Value, borrowed_text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: u32,
    /// 0 for a function.
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)?;
        if self.column == 0 { Ok(()) } else { write!(formatter, ":{}", self.column) }
    }
}

impl Value<'_> {
    /// Of an instruction or a function.
    pub fn location(self) -> Option<Location> {
        let line = Some(ffi!(LLVMGetDebugLocLine(self.raw()))).filter(|&line| line != 0)?;
        let mut length = 0;
        let start = ffi!(LLVMGetDebugLocFilename(self.raw(), &mut length));
        let column = self.opcode().map_or(0, |_| ffi!(LLVMGetDebugLocColumn(self.raw())));
        // SAFETY: LLVM has just given this text and its length.
        let file = unsafe { borrowed_text(start, length as usize) };
        Some(Location { file, line, column })
    }

    /// The operands of the node that a function or a variable has under this name.
    pub fn metadata(self, name: &str) -> Option<Vec<Self>> {
        let context = self.raw_context();
        let kind = ffi!(LLVMGetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as u32));
        let mut count = 0;
        let entries = ffi!(LLVMGlobalCopyAllMetadata(self.raw(), &mut count));
        let index = (0..count as u32).find(|&index| ffi!(LLVMValueMetadataEntriesGetKind(entries, index)) == kind);
        let node = index.map(|index| ffi!(LLVMValueMetadataEntriesGetMetadata(entries, index)));
        ffi!(LLVMDisposeValueMetadataEntries(entries));
        let node = ffi!(LLVMMetadataAsValue(context, node?));
        let mut operands = vec![std::ptr::null_mut(); ffi!(LLVMGetMDNodeNumOperands(node)) as usize];
        ffi!(LLVMGetMDNodeOperands(node, operands.as_mut_ptr()));
        operands.into_iter().map(|operand| ffi!(Self::from_nullable(operand))).collect()
    }

    /// The text of a metadata string; empty for any other value.
    pub fn metadata_text(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetMDString(self.raw(), &mut length));
        // SAFETY: LLVM has just given this text and its length.
        unsafe { borrowed_text(start, length as usize) }
    }
}
