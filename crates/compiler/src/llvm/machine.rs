//! LLVM's code generators.

use std::{ffi::CString, ptr::null_mut};

use llvm_sys::{core::*, target::*, target_machine::*};

use super::{Module, passes::configure, take_message};

pub use llvm_sys::target_machine::{LLVMCodeGenFileType as Output, LLVMCodeGenOptLevel as OptLevel};

unsafe extern "C" {
    fn weft_record_stack_sizes(machine: LLVMTargetMachineRef);
    fn weft_has_features(machine: LLVMTargetMachineRef, features: *const u8, length: usize) -> bool;
}

/// A code generator for one processor. It makes position-independent code.
pub struct Machine(LLVMTargetMachineRef);

/// Registers the parts of a back end. A second time changes nothing.
macro_rules! register {
    ($($part:ident),*) => {{ $(ffi!($part());)* }};
}

fn register(triple: &str) {
    match triple.split('-').next() {
        Some("x86_64") => register!(
            LLVMInitializeX86TargetInfo,
            LLVMInitializeX86Target,
            LLVMInitializeX86TargetMC,
            LLVMInitializeX86AsmPrinter
        ),
        Some("aarch64") => register!(
            LLVMInitializeAArch64TargetInfo,
            LLVMInitializeAArch64Target,
            LLVMInitializeAArch64TargetMC,
            LLVMInitializeAArch64AsmPrinter
        ),
        Some("riscv64") => register!(
            LLVMInitializeRISCVTargetInfo,
            LLVMInitializeRISCVTarget,
            LLVMInitializeRISCVTargetMC,
            LLVMInitializeRISCVAsmPrinter
        ),
        Some("nvptx64") => register!(
            LLVMInitializeNVPTXTargetInfo,
            LLVMInitializeNVPTXTarget,
            LLVMInitializeNVPTXTargetMC,
            LLVMInitializeNVPTXAsmPrinter
        ),
        _ => {}
    }
}

impl Machine {
    /// `features` are as in `+avx2,-fma`.
    pub fn new(triple: &str, cpu: &str, features: &str, level: OptLevel) -> Result<Self, String> {
        configure();
        register(triple);
        let text = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let (triple, cpu, features) = (text(triple)?, text(cpu)?, text(features)?);
        let (mut target, mut message) = (null_mut(), null_mut());
        if ffi!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message)) != 0 {
            return Err(ffi!(take_message(message)));
        }
        let (triple, cpu, features) = (triple.as_ptr(), cpu.as_ptr(), features.as_ptr());
        let (relocation, model) = (LLVMRelocMode::LLVMRelocPIC, LLVMCodeModel::LLVMCodeModelDefault);
        Ok(Self(ffi!(LLVMCreateTargetMachine(target, triple, cpu, features, level, relocation, model))))
    }

    /// The name of the processor that this runs on, and its features.
    pub fn host() -> (String, String) {
        (ffi!(take_message(LLVMGetHostCPUName())), ffi!(take_message(LLVMGetHostCPUFeatures())))
    }

    pub fn raw(&self) -> LLVMTargetMachineRef {
        self.0
    }

    /// Whether it has all of these, written as in `+avx2,+fma`.
    pub fn has_features(&self, features: &str) -> bool {
        ffi!(weft_has_features(self.0, features.as_ptr(), features.len()))
    }

    /// Makes each object file have a `.stack_sizes` section.
    pub fn record_stack_sizes(&self) {
        ffi!(weft_record_stack_sizes(self.0));
    }

    /// Gives a module this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        let (triple, layout) = (ffi!(LLVMGetTargetMachineTriple(self.0)), ffi!(LLVMCreateTargetDataLayout(self.0)));
        ffi!(LLVMSetTarget(module.raw(), triple));
        ffi!(LLVMSetModuleDataLayout(module.raw(), layout));
        ffi!(LLVMDisposeMessage(triple));
        ffi!(LLVMDisposeTargetData(layout));
    }

    /// Changes the module as it goes.
    pub fn emit(&self, module: &Module, output: Output) -> Result<Vec<u8>, String> {
        let (mut message, mut buffer) = (null_mut(), null_mut());
        if ffi!(LLVMTargetMachineEmitToMemoryBuffer(self.0, module.raw(), output, &mut message, &mut buffer)) != 0 {
            return Err(ffi!(take_message(message)));
        }
        let bytes = ffi!(std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)));
        let bytes = bytes.to_vec();
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        module.context().take_errors().map_or(Ok(bytes), Err)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetMachine(self.0));
    }
}
