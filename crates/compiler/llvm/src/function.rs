//! Functions, their attributes and their blocks.

use std::iter::successors;

use llvm_sys::{LLVMAttributeFunctionIndex, LLVMCallConv, core::*, prelude::*};

use super::{Type, Value, borrowed_text};

handle!(Block(LLVMBasicBlockRef));

impl<'c> Block<'c> {
    /// Collect them before erasing any.
    pub fn instructions(self) -> impl Iterator<Item = Value<'c>> {
        let first = ffi!(Value::from_nullable(LLVMGetFirstInstruction(self.0)));
        successors(first, |instruction| ffi!(Value::from_nullable(LLVMGetNextInstruction(instruction.raw()))))
    }

    pub fn function(self) -> Value<'c> {
        ffi!(Value::from_raw(LLVMGetBasicBlockParent(self.0)))
    }
}

pub(super) fn attribute_kind(name: &str) -> u32 {
    ffi!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}

/// The methods of a function.
impl<'c> Value<'c> {
    pub fn is_kernel(self) -> bool {
        ffi!(LLVMGetFunctionCallConv(self.raw())) == LLVMCallConv::LLVMSPIRKERNELCallConv as u32
    }

    pub fn parameters(self) -> impl Iterator<Item = Self> {
        (0..ffi!(LLVMCountParams(self.raw()))).map(move |index| ffi!(Self::from_raw(LLVMGetParam(self.raw(), index))))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block<'c>> {
        let first = ffi!(Block::from_nullable(LLVMGetFirstBasicBlock(self.raw())));
        successors(first, |block| ffi!(Block::from_nullable(LLVMGetNextBasicBlock(block.0))))
    }

    pub fn instructions(self) -> impl Iterator<Item = Self> {
        self.blocks().flat_map(Block::instructions)
    }

    pub(super) fn raw_context(self) -> LLVMContextRef {
        ffi!(LLVMGetTypeContext(LLVMTypeOf(self.raw())))
    }

    fn enum_attribute(self, index: u32, name: &str) -> Option<LLVMAttributeRef> {
        Some(ffi!(LLVMGetEnumAttributeAtIndex(self.raw(), index, attribute_kind(name)))).filter(|raw| !raw.is_null())
    }

    /// For one of LLVM's own attributes, such as `noinline`.
    pub fn has_attribute(self, name: &str) -> bool {
        self.enum_attribute(LLVMAttributeFunctionIndex, name).is_some()
    }

    pub fn add_attribute(self, name: &str) {
        let attribute = ffi!(LLVMCreateEnumAttribute(self.raw_context(), attribute_kind(name), 0));
        ffi!(LLVMAddAttributeAtIndex(self.raw(), LLVMAttributeFunctionIndex, attribute));
    }

    pub fn remove_attribute(self, name: &str) {
        ffi!(LLVMRemoveEnumAttributeAtIndex(self.raw(), LLVMAttributeFunctionIndex, attribute_kind(name)));
    }

    /// The value of a `"key"="value"` attribute.
    pub fn text_attribute(self, key: &str) -> Option<String> {
        let start = key.as_ptr().cast();
        let mut length = key.len() as u32;
        let attribute = ffi!(LLVMGetStringAttributeAtIndex(self.raw(), LLVMAttributeFunctionIndex, start, length));
        (!attribute.is_null()).then(|| {
            let start = ffi!(LLVMGetStringAttributeValue(attribute, &mut length));
            // SAFETY: LLVM has just given this text and its length.
            unsafe { borrowed_text(start, length as usize) }
        })
    }

    pub fn set_text_attribute(self, key: &str, value: &str) {
        let attribute = ffi!(LLVMCreateStringAttribute(
            self.raw_context(),
            key.as_ptr().cast(),
            key.len() as u32,
            value.as_ptr().cast(),
            value.len() as u32
        ));
        ffi!(LLVMAddAttributeAtIndex(self.raw(), LLVMAttributeFunctionIndex, attribute));
    }

    /// The number in an attribute of a parameter, such as `align`; 0 for one that has none, such as `noalias`.
    pub fn parameter_attribute(self, parameter: u32, name: &str) -> Option<u64> {
        self.enum_attribute(parameter + 1, name).map(|attribute| ffi!(LLVMGetEnumAttributeValue(attribute)))
    }

    /// The type of a struct that is passed by value, through a pointer.
    pub fn by_value_type(self, parameter: u32) -> Option<Type<'c>> {
        let attribute = self.enum_attribute(parameter + 1, "byval")?;
        Some(ffi!(Type::from_raw(LLVMGetTypeAttributeValue(attribute))))
    }
}
