//! Calls machine code in OpenCL's floating-point mode, on another stack if need be.
//!
//! The thread may be the application's, with any rounding, flushing or traps set. It gets its mode and its exception
//! flags back. Each function is one block of assembly, so no Rust code runs in the changed mode.

use std::arch::asm;

use weft_abi::cpu::{Entry, Launch, Range};

/// The parameters of an [`Entry`], and how to call it.
pub struct Call<'a> {
    pub entry: Entry,
    pub arguments: *const u8,
    pub launch: &'a Launch,
    pub range: &'a Range,
    pub scratch: *mut u8,
    pub local: *mut u8,
    /// The top of the stack, aligned to 16 bytes, or null for the thread's own.
    pub stack: *mut u8,
    pub flush_denormals: bool,
}

impl Call<'_> {
    /// # Safety
    /// The entry's demands on its parameters and its stack are met.
    #[cfg(target_arch = "x86_64")]
    pub unsafe fn make(&self) {
        const TRAPS_MASKED: u32 = 0x1f80;
        const FLUSH_INPUTS_AND_RESULTS: u32 = 0x8040;
        let mut modes = [TRAPS_MASKED | if self.flush_denormals { FLUSH_INPUTS_AND_RESULTS } else { 0 }, 0];
        // SAFETY: the caller's promise. The callee preserves r12 and r13, which restore the stack and the mode.
        unsafe {
            asm!(
                "stmxcsr [r13 + 4]",
                "ldmxcsr [r13]",
                "mov r12, rsp",
                "test r9, r9",
                "cmovz r9, rsp",
                "mov rsp, r9",
                "call rax",
                "mov rsp, r12",
                "ldmxcsr [r13 + 4]",
                in("rax") self.entry,
                in("rdi") self.arguments,
                in("rsi") self.launch,
                in("rdx") self.range,
                in("rcx") self.scratch,
                in("r8") self.local,
                in("r9") self.stack,
                in("r13") modes.as_mut_ptr(),
                out("r12") _,
                clobber_abi("C"),
            );
        }
    }

    /// # Safety
    /// The entry's demands on its parameters and its stack are met.
    #[cfg(target_arch = "aarch64")]
    pub unsafe fn make(&self) {
        const FLUSH_TO_ZERO: u64 = 1 << 24;
        // SAFETY: the caller's promise. The callee preserves x20 to x23, which restore the stack and the mode.
        unsafe {
            asm!(
                "mrs x21, fpcr",
                "mrs x22, fpsr",
                // A write to the control register drains the pipeline, and is rarely needed.
                "cmp x21, x23",
                "b.eq 2f",
                "msr fpcr, x23",
                // Another thread may have written the code.
                "2: isb",
                "mov x20, sp",
                "cmp x5, #0",
                "csel x5, x20, x5, eq",
                "mov sp, x5",
                "blr x6",
                "mov sp, x20",
                "msr fpsr, x22",
                "cmp x21, x23",
                "b.eq 3f",
                "msr fpcr, x21",
                "3:",
                in("x0") self.arguments,
                in("x1") self.launch,
                in("x2") self.range,
                in("x3") self.scratch,
                in("x4") self.local,
                in("x5") self.stack,
                in("x6") self.entry,
                in("x23") if self.flush_denormals { FLUSH_TO_ZERO } else { 0 },
                out("x20") _,
                out("x21") _,
                out("x22") _,
                clobber_abi("C"),
            );
        }
    }
}
