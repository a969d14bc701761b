//! Inline assembly.

use llvm_sys::{LLVMInlineAsmDialect, core::*};

use super::{Builder, Type, Value, borrowed_text};

#[derive(Clone, Debug, Default)]
pub struct Assembly {
    /// With `$0` for the first operand.
    pub text: String,
    /// Such as `=r,f,~{memory}`.
    pub constraints: String,
    /// It does more than give a result for its operands.
    pub has_effects: bool,
    /// What it does may depend on the work-items that come to it together.
    pub is_convergent: bool,
}

impl Value<'_> {
    /// Whether this is a call of inline assembly.
    pub fn calls_assembly(self) -> bool {
        self.callee().is_some_and(Self::is_inline_assembly)
    }

    /// Keeps a call that has effects from standing between the loads and stores around it.
    pub fn touch_no_reachable_memory(self) {
        /// `inaccessiblemem: readwrite`
        const ONLY_INACCESSIBLE: u64 = 0b11 << 2;
        self.put_attribute(None, "memory", ONLY_INACCESSIBLE);
        self.put_attribute(None, "willreturn", 0);
    }

    /// What a call of inline assembly runs; `None` for any other value.
    pub fn assembly(self) -> Option<Assembly> {
        let callee = self.callee().filter(|callee| callee.is_inline_assembly())?.raw();
        let read = |getter: unsafe extern "C" fn(_, *mut usize) -> _| {
            let mut length = 0;
            let start = ffi!(getter(callee, &mut length));
            // SAFETY: LLVM has just given this text and its length.
            unsafe { borrowed_text(start, length) }
        };
        Some(Assembly {
            text: read(LLVMGetInlineAsmAsmString),
            constraints: read(LLVMGetInlineAsmConstraintString),
            has_effects: ffi!(LLVMGetInlineAsmHasSideEffects(callee)) != 0,
            is_convergent: self.call_has_attribute("convergent"),
        })
    }
}

impl<'c> Builder<'c> {
    pub fn call_assembly(&self, assembly: &Assembly, result: Type<'c>, operands: &[Value<'c>]) -> Value<'c> {
        let Assembly { text, constraints, has_effects, is_convergent } = assembly;
        let types: Vec<_> = operands.iter().map(|operand| operand.type_of()).collect();
        let signature = result.function(&types).raw();
        let callee = ffi!(LLVMGetInlineAsm(
            signature,
            text.as_ptr().cast(),
            text.len(),
            constraints.as_ptr().cast(),
            constraints.len(),
            (*has_effects).into(),
            0,
            LLVMInlineAsmDialect::LLVMInlineAsmDialectATT,
            0
        ));
        let mut operands: Vec<_> = operands.iter().map(|operand| operand.raw()).collect();
        let count = operands.len() as u32;
        let call = ffi!(LLVMBuildCall2(self.raw(), signature, callee, operands.as_mut_ptr(), count, c"".as_ptr()));
        let call = ffi!(Value::from_raw(call));
        // With no argument, `memory` says that it touches none.
        let attributes = [
            ("nounwind", true),
            ("memory", !has_effects),
            ("willreturn", !has_effects),
            ("convergent", *is_convergent),
        ];
        for (attribute, _) in attributes.into_iter().filter(|&(_, holds)| holds) {
            call.put_attribute(None, attribute, 0);
        }
        call
    }
}
