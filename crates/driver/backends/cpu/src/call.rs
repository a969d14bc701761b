//! Calls machine code in OpenCL's floating-point mode, on another stack if need be.
//!
//! The thread may be the application's, with any rounding, flushing or traps set. It gets its mode and its exception
//! flags back. Each function is one block of assembly, so no Rust code runs in the changed mode.

use std::arch::asm;

use weft_abi::cpu::{Entry, Launch, Range};
use weft_os::code::enter;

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
        // SAFETY: the caller's promise. The callee preserves r13, which restores the mode.
        unsafe {
            asm!(
                "stmxcsr [r13 + 4]",
                "ldmxcsr [r13]",
                "call {enter}",
                "ldmxcsr [r13 + 4]",
                enter = sym enter,
                in("rax") self.entry,
                in("rdi") self.arguments,
                in("rsi") self.launch,
                in("rdx") self.range,
                in("rcx") self.scratch,
                in("r8") self.local,
                in("r9") self.stack,
                in("r13") modes.as_mut_ptr(),
                clobber_abi("sysv64"),
            );
        }
    }

    /// # Safety
    /// The entry's demands on its parameters and its stack are met.
    #[cfg(target_arch = "aarch64")]
    pub unsafe fn make(&self) {
        const FLUSH_TO_ZERO: u64 = 1 << 24;
        // SAFETY: the caller's promise. The callee preserves x21 to x23, which restore the mode.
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
                "bl {enter}",
                "msr fpsr, x22",
                "cmp x21, x23",
                "b.eq 3f",
                "msr fpcr, x21",
                "3:",
                enter = sym enter,
                in("x0") self.arguments,
                in("x1") self.launch,
                in("x2") self.range,
                in("x3") self.scratch,
                in("x4") self.local,
                in("x5") self.stack,
                in("x6") self.entry,
                in("x23") if self.flush_denormals { FLUSH_TO_ZERO } else { 0 },
                out("x21") _,
                out("x22") _,
                clobber_abi("C"),
            );
        }
    }

    /// RISC-V cannot flush denormals, and OpenCL only allows it.
    ///
    /// # Safety
    /// The entry's demands on its parameters and its stack are met.
    #[cfg(target_arch = "riscv64")]
    pub unsafe fn make(&self) {
        _ = self.flush_denormals;
        // SAFETY: the caller's promise. The callee preserves s2, which restores the mode.
        unsafe {
            asm!(
                "fscsr s2, zero",
                "call {enter}",
                "fscsr s2",
                enter = sym enter,
                in("a0") self.arguments,
                in("a1") self.launch,
                in("a2") self.range,
                in("a3") self.scratch,
                in("a4") self.local,
                in("a5") self.stack,
                in("a6") self.entry,
                out("s2") _,
                clobber_abi("C"),
            );
        }
    }
}
