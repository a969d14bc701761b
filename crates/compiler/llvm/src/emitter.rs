//! A code generator's passes, set up once and run on many modules.

use std::ffi::c_void;

use llvm_sys::{prelude::*, target_machine::LLVMTargetMachineRef};

use super::{Module, Output};

type Filter = Option<unsafe extern "C" fn(name: *const u8, length: usize) -> bool>;

unsafe extern "C" {
    fn weft_emitter_new(machine: LLVMTargetMachineRef, assembly: bool, wanted: Filter) -> *mut c_void;
    fn weft_emitter_free(emitter: *mut c_void);
    fn weft_emitter_run(emitter: *mut c_void, module: LLVMModuleRef, length: *mut usize) -> *const u8;
}

/// The optional passes that cost a first launch more time than they save it, by the names that `llc -debug-pass` shows.
const LEFT_OUT_WHEN_QUICK: &[&str] = &[
    "Canonicalize Freeze Instructions in Loops",
    "Loop Strength Reduction",
    "Merge contiguous icmps into a memcmp",
    "Expand memcmp() to load/stores",
    "Constant Hoisting",
    "Replace intrinsics with calls to vector library",
    "Partially inline calls to library functions",
    "TLS Variable Hoist",
    "X86 Partial Reduction",
    "Local Dynamic TLS Access Clean-up",
    "X86 Domain Reassignment Pass",
    "Early Tail Duplication",
    "Merge disjoint stack slots",
    "Early If-Conversion",
    "Machine InstCombiner",
    "X86 cmov Conversion",
    "Machine Common Subexpression Elimination",
    "Machine code sinking",
    "Live Range Shrink",
    "X86 LEA Optimize",
    "X86 Optimize Call Frame",
    "X86 Avoid Store Forwarding Blocks",
    "Tile Register Pre-configure",
    "Tile Register Configure",
    "Machine Instruction Scheduler",
    "Stack Slot Coloring",
    "Machine Copy Propagation Pass",
    "Machine Loop Invariant Code Motion",
    "X86 Load Value Injection (LVI) Load Hardening",
    "PostRA Machine Sink",
    "Shrink Wrapping analysis",
    "Machine Late Instructions Cleanup Pass",
    "Control Flow Optimizer",
    "Tail Duplication",
    "Post RA top-down list latency scheduler",
    "PostRA Machine Instruction Scheduler",
    "Branch Probability Basic Block Placement",
    "X86 Execution Dependency Fix",
    "BreakFalseDeps",
    "X86 Byte/Word Instruction Fixup",
    "X86 Atom pad short functions",
    "X86 LEA Fixup",
    "X86 Fixup Inst Tuning",
    "X86 Fixup Vector Constants",
    "Live DEBUG_VALUE analysis",
    "Stack Frame Layout Analysis",
];

/// # Safety
/// `name` points to `length` bytes.
unsafe extern "C" fn is_wanted_when_quick(name: *const u8, length: usize) -> bool {
    // SAFETY: the caller promises these bytes.
    let name = unsafe { std::slice::from_raw_parts(name, length) };
    !LEFT_OUT_WHEN_QUICK.iter().any(|left_out| left_out.as_bytes() == name)
}

/// It must not outlive its machine.
pub(super) struct Emitter(*mut c_void);

impl Emitter {
    pub fn new(machine: LLVMTargetMachineRef, output: Output, quick: bool) -> Self {
        let wanted: Filter = if quick { Some(is_wanted_when_quick) } else { None };
        Self(ffi!(weft_emitter_new(machine, output == Output::LLVMAssemblyFile, wanted)))
    }

    pub fn run(&self, module: &Module) -> Vec<u8> {
        let mut length = 0;
        let start = ffi!(weft_emitter_run(self.0, module.raw(), &mut length));
        // SAFETY: the emitter keeps these bytes until its next run.
        unsafe { std::slice::from_raw_parts(start, length) }.to_vec()
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        ffi!(weft_emitter_free(self.0));
    }
}
