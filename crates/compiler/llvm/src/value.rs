//! What all values have, and instructions and variables.

use std::{fmt, iter::successors};

use llvm_sys::{core::*, prelude::*};

use super::{Block, Linkage, Opcode, Type, borrowed_text, take_message};

handle! {
    /// A function, a variable, a constant, a parameter or an instruction.
    Value(LLVMValueRef)
}

impl<'c> Value<'c> {
    pub fn name(self) -> String {
        let mut length = 0;
        let start = ffi!(LLVMGetValueName2(self.0, &mut length));
        // SAFETY: LLVM has just given this text and its length.
        unsafe { borrowed_text(start, length) }
    }

    pub fn set_name(self, name: &str) {
        ffi!(LLVMSetValueName2(self.0, name.as_ptr().cast(), name.len()));
    }

    pub fn type_of(self) -> Type<'c> {
        ffi!(Type::from_raw(LLVMTypeOf(self.0)))
    }

    pub fn is_function(self) -> bool {
        !ffi!(LLVMIsAFunction(self.0)).is_null()
    }

    pub fn is_variable(self) -> bool {
        !ffi!(LLVMIsAGlobalVariable(self.0)).is_null()
    }

    pub fn is_inline_assembly(self) -> bool {
        !ffi!(LLVMIsAInlineAsm(self.0)).is_null()
    }

    /// Functions and variables are constants too.
    pub fn is_constant(self) -> bool {
        ffi!(LLVMIsConstant(self.0)) != 0
    }

    /// The bits of an integer constant.
    pub fn as_integer(self) -> Option<u64> {
        (!ffi!(LLVMIsAConstantInt(self.0)).is_null()).then(|| ffi!(LLVMConstIntGetZExtValue(self.0)))
    }

    /// Of an instruction, a constant or a variable.
    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..ffi!(LLVMGetNumOperands(self.0)) as u32).map(move |index| self.operand(index))
    }

    pub fn operand(self, index: u32) -> Self {
        ffi!(Self::from_raw(LLVMGetOperand(self.0, index)))
    }

    pub fn set_operand(self, index: u32, operand: Self) {
        ffi!(LLVMSetOperand(self.0, index, operand.0));
    }

    /// One for each use. Collect them before changing any.
    pub fn users(self) -> impl Iterator<Item = Self> {
        let live = |edge: LLVMUseRef| (!edge.is_null()).then_some(edge);
        successors(live(ffi!(LLVMGetFirstUse(self.0))), move |&edge| live(ffi!(LLVMGetNextUse(edge))))
            .map(|edge| ffi!(Self::from_raw(LLVMGetUser(edge))))
    }

    pub fn replace_uses_with(self, other: Self) {
        ffi!(LLVMReplaceAllUsesWith(self.0, other.0));
    }

    /// Makes all its users use `other`, and erases it.
    pub fn replace_with(self, other: Self) {
        self.replace_uses_with(other);
        self.erase();
    }

    /// Deletes an instruction, a function or a variable that nothing uses.
    pub fn erase(self) {
        if self.is_function() {
            ffi!(LLVMDeleteFunction(self.0));
        } else if self.is_variable() {
            ffi!(LLVMDeleteGlobal(self.0));
        } else {
            ffi!(LLVMInstructionEraseFromParent(self.0));
        }
    }

    /// `None` for all but an instruction.
    pub fn opcode(self) -> Option<Opcode> {
        (!ffi!(LLVMIsAInstruction(self.0)).is_null()).then(|| ffi!(LLVMGetInstructionOpcode(self.0)))
    }

    /// Whether it is an instruction of this kind.
    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// An instruction's block.
    pub fn block(self) -> Block<'c> {
        ffi!(Block::from_raw(LLVMGetInstructionParent(self.0)))
    }

    /// The instruction after this one in its block.
    pub fn next(self) -> Option<Self> {
        ffi!(Self::from_nullable(LLVMGetNextInstruction(self.0)))
    }

    /// What a call calls; `None` for any other value.
    pub fn callee(self) -> Option<Self> {
        (self.opcode() == Some(Opcode::LLVMCall)).then(|| ffi!(Self::from_raw(LLVMGetCalledValue(self.0))))
    }

    /// A call's arguments.
    pub fn arguments(self) -> impl Iterator<Item = Self> {
        self.operands().take(ffi!(LLVMGetNumArgOperands(self.0)) as usize)
    }

    /// What an alloca holds.
    pub fn allocated_type(self) -> Type<'c> {
        ffi!(Type::from_raw(LLVMGetAllocatedType(self.0)))
    }

    /// Of a variable, an alloca or a memory access; 0 where a variable does not say.
    pub fn alignment(self) -> u32 {
        ffi!(LLVMGetAlignment(self.0))
    }

    /// What a variable holds, or a function's signature.
    pub fn value_type(self) -> Type<'c> {
        ffi!(Type::from_raw(LLVMGlobalGetValueType(self.0)))
    }

    /// Of a variable.
    pub fn initializer(self) -> Option<Self> {
        ffi!(Self::from_nullable(LLVMGetInitializer(self.0)))
    }

    /// Of a function or a variable, as are the two below.
    pub fn is_declaration(self) -> bool {
        ffi!(LLVMIsDeclaration(self.0)) != 0
    }

    pub fn linkage(self) -> Linkage {
        ffi!(LLVMGetLinkage(self.0))
    }

    pub fn set_linkage(self, linkage: Linkage) {
        ffi!(LLVMSetLinkage(self.0, linkage));
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the value is live, and its text is for the caller to free.
        formatter.write_str(&unsafe { take_message(LLVMPrintValueToString(self.0)) })
    }
}
