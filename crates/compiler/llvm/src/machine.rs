//! LLVM's code generators.

use std::{cell::OnceCell, ffi::CString, ptr::null_mut};

use llvm_sys::{core::*, target::*, target_machine::*};

use super::{Module, emitter::Emitter, passes::configure, take_message};

pub use llvm_sys::target_machine::{LLVMCodeGenFileType as Output, LLVMCodeGenOptLevel as OptLevel};

unsafe extern "C" {
    fn weft_record_stack_sizes(machine: LLVMTargetMachineRef);
    fn weft_has_features(machine: LLVMTargetMachineRef, features: *const u8, length: usize) -> bool;
}

/// A code generator for one processor. It makes position-independent code.
pub struct TargetMachine {
    raw: LLVMTargetMachineRef,
    level: OptLevel,
    /// Setting these passes up takes as long as running them on a small kernel.
    objects: OnceCell<Emitter>,
}

/// Registers the parts of a back end. A second time changes nothing.
macro_rules! register {
    ($($part:ident),*) => {{ $(ffi!($part());)* }};
}

fn register(triple: &str) {
    match triple.split('-').next() {
        #[cfg(back_end = "x86")]
        Some("x86_64") => register!(
            LLVMInitializeX86TargetInfo,
            LLVMInitializeX86Target,
            LLVMInitializeX86TargetMC,
            LLVMInitializeX86AsmPrinter
        ),
        #[cfg(back_end = "aarch64")]
        Some("aarch64") => register!(
            LLVMInitializeAArch64TargetInfo,
            LLVMInitializeAArch64Target,
            LLVMInitializeAArch64TargetMC,
            LLVMInitializeAArch64AsmPrinter
        ),
        #[cfg(back_end = "riscv")]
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

impl TargetMachine {
    /// `features` are as in `+avx2,-fma`. The level `Less` runs few passes beyond those that are needed.
    pub fn new(triple: &str, cpu: &str, features: &str, level: OptLevel) -> Result<Self, String> {
        configure();
        register(triple);
        // Under a small model, LLVM would turn a GPU's tables of pointers into tables of distances, which PTX lacks.
        let is_gpu = triple.starts_with("nvptx");
        let model = if is_gpu { LLVMCodeModel::LLVMCodeModelLarge } else { LLVMCodeModel::LLVMCodeModelDefault };
        let text = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let triple = text(triple)?;
        let cpu = text(cpu)?;
        let features = text(features)?;
        let mut target = null_mut();
        let mut message = null_mut();
        if ffi!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message)) != 0 {
            // SAFETY: on failure LLVM leaves a message for the caller to free.
            drop(unsafe { take_message(message) });
            return Err(format!("this build of the compiler makes no code for {}", triple.to_string_lossy()));
        }
        let relocation = LLVMRelocMode::LLVMRelocPIC;
        let raw = ffi!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            cpu.as_ptr(),
            features.as_ptr(),
            level,
            relocation,
            model
        ));
        Ok(Self { raw, level, objects: OnceCell::new() })
    }

    /// The name of the processor that this runs on, and its features.
    pub fn host() -> (String, String) {
        // SAFETY: both return a string for the caller to free.
        unsafe { (take_message(LLVMGetHostCPUName()), take_message(LLVMGetHostCPUFeatures())) }
    }

    pub fn raw(&self) -> LLVMTargetMachineRef {
        self.raw
    }

    /// Whether it has all of these, written as in `+avx2,+fma`.
    pub fn has_features(&self, features: &str) -> bool {
        ffi!(weft_has_features(self.raw, features.as_ptr(), features.len()))
    }

    /// Makes each object file have a `.stack_sizes` section.
    pub fn record_stack_sizes(&self) {
        ffi!(weft_record_stack_sizes(self.raw));
    }

    /// Gives a module this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        let triple = ffi!(LLVMGetTargetMachineTriple(self.raw));
        let layout = ffi!(LLVMCreateTargetDataLayout(self.raw));
        ffi!(LLVMSetTarget(module.raw(), triple));
        ffi!(LLVMSetModuleDataLayout(module.raw(), layout));
        ffi!(LLVMDisposeMessage(triple));
        ffi!(LLVMDisposeTargetData(layout));
    }

    /// The module must have been adopted, and is changed.
    pub fn emit(&self, module: &Module, output: Output) -> Result<Vec<u8>, String> {
        let new = || Emitter::new(self.raw, output, self.level == OptLevel::LLVMCodeGenLevelLess);
        let bytes = match output {
            Output::LLVMObjectFile => self.objects.get_or_init(new).run(module),
            Output::LLVMAssemblyFile => new().run(module),
        };
        module.context().take_errors().map_or(Ok(bytes), Err)
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        self.objects.take();
        ffi!(LLVMDisposeTargetMachine(self.raw));
    }
}
