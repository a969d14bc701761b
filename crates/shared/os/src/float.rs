//! The thread's floating-point environment: its rounding, its traps and its exception flags.
//!
//! The registers are used directly, since loading libm for `fesetenv` would add a tenth to the driver's start.

use std::{arch::asm, hint::black_box};

/// Runs `body` with rounding to nearest and no traps. The thread then has its own modes and flags again.
pub fn in_default_environment<T>(body: impl FnOnce() -> T) -> T {
    let _saved = Saved::replace_by_default();
    // Otherwise the compiler may move arithmetic past the changes, on which it does not know it to depend.
    black_box(black_box(body)())
}

/// MXCSR, and the x87's environment. Dropping it gives them back to the thread.
#[cfg(target_arch = "x86_64")]
struct Saved([u32; 8]);

#[cfg(target_arch = "x86_64")]
impl Saved {
    fn replace_by_default() -> Self {
        const TRAPS_MASKED: u32 = 0x1f80;
        let mut saved = Self([0; 8]);
        // SAFETY: the x87's environment has 28 bytes, and its stack is empty between functions.
        unsafe {
            asm!(
                "stmxcsr [{saved}]",
                "fnstenv [{saved} + 4]",
                "fninit",
                "ldmxcsr [{default}]",
                saved = in(reg) saved.0.as_mut_ptr(),
                default = in(reg) &TRAPS_MASKED,
            );
        }
        saved
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for Saved {
    fn drop(&mut self) {
        // SAFETY: both were stored from these registers.
        unsafe { asm!("ldmxcsr [{0}]", "fldenv [{0} + 4]", in(reg) self.0.as_ptr()) };
    }
}

/// Dropping it gives the registers back to the thread.
#[cfg(target_arch = "aarch64")]
struct Saved {
    control: u64,
    status: u64,
}

#[cfg(target_arch = "aarch64")]
impl Saved {
    fn replace_by_default() -> Self {
        let (control, status);
        // SAFETY: zero is the default mode.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", "msr fpcr, xzr", out(reg) control, out(reg) status) };
        Self { control, status }
    }
}

#[cfg(target_arch = "aarch64")]
impl Drop for Saved {
    fn drop(&mut self) {
        // SAFETY: both were read from these registers.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status) };
    }
}
