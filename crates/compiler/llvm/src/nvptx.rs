//! What only the targets for GPUs ask of LLVM.

use llvm_sys::{
    LLVMCallConv, core::*, debuginfo::LLVMStripModuleDebugInfo, prelude::*, target_machine::LLVMTargetMachineRef,
};

use super::{Assembly, Builder, Module, TargetMachine, Type, Value};

unsafe extern "C" {
    fn weft_move_to_nvptx_spaces(kernel: LLVMValueRef, extra: LLVMTypeRef) -> LLVMValueRef;
    fn weft_has_system_scope(instruction: LLVMValueRef) -> bool;
    fn weft_make_plain(access: LLVMValueRef);
    fn weft_unroll_loops(module: LLVMModuleRef, machine: LLVMTargetMachineRef, threshold: i32);
}

impl<'c> Module<'c> {
    /// Renumbers the address spaces, drops the line tables and gives the kernel one more parameter. Every function and
    /// variable is made anew, so only the returned kernel is still a valid handle.
    pub fn move_to_nvptx(&self, kernel: Value<'c>, extra: Type<'c>) -> Value<'c> {
        ffi!(LLVMStripModuleDebugInfo(self.raw()));
        ffi!(Value::from_raw(weft_move_to_nvptx_spaces(kernel.raw(), extra.raw())))
    }

    /// Unrolls each loop, wholly or in part, up to about this many instructions.
    pub fn unroll_loops(&self, machine: Option<&TargetMachine>, size: i32) {
        ffi!(weft_unroll_loops(self.raw(), machine.map_or(std::ptr::null_mut(), TargetMachine::raw), size));
    }

    /// Makes a function a kernel, with properties such as `reqntidx`.
    pub fn annotate_kernel(&self, kernel: Value<'c>, properties: &[(&str, u32)]) {
        let context = self.context();
        ffi!(LLVMSetFunctionCallConv(kernel.raw(), LLVMCallConv::LLVMPTXKernelCallConv as u32));
        for (name, number) in [("kernel", 1)].iter().chain(properties) {
            let mut operands = [
                ffi!(LLVMValueAsMetadata(kernel.raw())),
                ffi!(LLVMMDStringInContext2(context.raw(), name.as_ptr().cast(), name.len())),
                ffi!(LLVMValueAsMetadata(context.integer(32).constant((*number).into()).raw())),
            ];
            let node = ffi!(LLVMMDNodeInContext2(context.raw(), operands.as_mut_ptr(), 3));
            let node = ffi!(LLVMMetadataAsValue(context.raw(), node));
            ffi!(LLVMAddNamedMetadataOperand(self.raw(), c"nvvm.annotations".as_ptr(), node));
        }
    }

    /// Declares an array of bytes whose place and length the launch decides.
    pub fn add_external_bytes(&self, space: u32, align: u32) -> Value<'c> {
        let bytes = self.context().integer(8).array(0);
        ffi!(Value::from_raw(LLVMAddGlobalInAddressSpace(self.raw(), bytes.raw(), c"dynamic".as_ptr(), space)))
            .aligned(align)
    }

    /// A word of constant memory that holds 0. The host could change it, so no compiler may count on that.
    pub fn opaque_zero(&self) -> Value<'c> {
        const CONSTANT_BANK: u32 = 4;
        if let Some(known) = ffi!(Value::from_nullable(LLVMGetNamedGlobal(self.raw(), c"zero".as_ptr()))) {
            return known;
        }
        let word = self.context().integer(32);
        let zero = ffi!(LLVMAddGlobalInAddressSpace(self.raw(), word.raw(), c"zero".as_ptr(), CONSTANT_BANK));
        ffi!(LLVMSetInitializer(zero, word.zero().raw()));
        ffi!(LLVMSetExternallyInitialized(zero, 1));
        ffi!(Value::from_raw(zero)).aligned(4)
    }
}

impl<'c> Builder<'c> {
    /// One PTX instruction with no effect but its result, such as `div.full.f32`, on floats or on integers of 16 to 64 bits.
    pub fn assembly(&self, mnemonic: &str, operands: &[Value<'c>]) -> Value<'c> {
        let ty = operands[0].type_of();
        let places: Vec<_> = (0..=operands.len()).map(|index| format!("${index}")).collect();
        let text = format!("{mnemonic} {};", places.join(", "));
        let register_class = match ty.bits() {
            Some(16) => "h",
            Some(64) => "l",
            Some(_) => "r",
            None => "f",
        };
        let constraints = format!("={}", vec![register_class; places.len()].join(","));
        self.call_assembly(&Assembly { text, constraints, ..Assembly::default() }, ty, operands)
    }
}

impl<'c> Value<'c> {
    /// Gives a parameter of this function the attributes of another function's, which loses them.
    pub fn take_parameter_attributes(self, from: Self, parameter: u32) {
        let index = parameter + 1;
        let mut attributes = vec![std::ptr::null_mut(); ffi!(LLVMGetAttributeCountAtIndex(from.raw(), index)) as usize];
        ffi!(LLVMGetAttributesAtIndex(from.raw(), index, attributes.as_mut_ptr()));
        for attribute in attributes.into_iter().filter(|&attribute| ffi!(LLVMIsStringAttribute(attribute)) == 0) {
            ffi!(LLVMAddAttributeAtIndex(self.raw(), index, attribute));
            ffi!(LLVMRemoveEnumAttributeAtIndex(from.raw(), index, LLVMGetEnumAttributeKind(attribute)));
        }
    }

    /// Whether a fence or an atomic operation names no `syncscope`.
    pub fn has_widest_scope(self) -> bool {
        ffi!(weft_has_system_scope(self.raw()))
    }

    /// Takes away the ordering and the scope of a load or a store.
    pub fn make_plain(self) -> Self {
        ffi!(weft_make_plain(self.raw()));
        self
    }

    /// Whether an instruction has an error bound, by which it need not be correctly rounded.
    pub fn may_be_inexact(self) -> bool {
        let context = ffi!(LLVMGetTypeContext(self.type_of().raw()));
        !ffi!(LLVMGetMetadata(self.raw(), LLVMGetMDKindIDInContext(context, c"fpmath".as_ptr(), 6))).is_null()
    }
}
