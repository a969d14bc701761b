//! The thread's floating-point environment: its rounding, its traps and its exception flags.
//!
//! The registers are used directly, since loading libm for `fesetenv` would add a tenth to the driver's start. The
//! x87's are left alone, since nothing here computes with it.

use std::{arch::asm, hint::black_box, marker::PhantomData};

/// Runs `body` in a [`DefaultEnvironment`].
pub fn in_default_environment<T>(body: impl FnOnce() -> T) -> T {
    let _default = DefaultEnvironment::enter();
    // Otherwise the compiler may move arithmetic past the changes, on which it does not know it to depend.
    black_box(black_box(body)())
}

/// While it lives, its thread rounds to nearest and has no traps. The thread then has its own modes and flags again.
pub struct DefaultEnvironment {
    saved: Registers,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl DefaultEnvironment {
    #[inline]
    pub fn enter() -> Self {
        let saved = Registers::read();
        Registers::DEFAULT.write();
        Self { saved, stays_on_its_thread: PhantomData }
    }
}

impl Drop for DefaultEnvironment {
    #[inline]
    fn drop(&mut self) {
        self.saved.write();
    }
}

/// MXCSR.
#[cfg(target_arch = "x86_64")]
struct Registers(u32);

#[cfg(target_arch = "x86_64")]
impl Registers {
    /// Every trap is masked.
    const DEFAULT: Self = Self(0x1f80);

    #[inline]
    fn read() -> Self {
        let mut value = 0;
        // SAFETY: it stores one word.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut value) };
        Self(value)
    }

    #[inline]
    fn write(&self) {
        // SAFETY: the value is the default, or one that the thread had.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &self.0) };
    }
}

#[cfg(target_arch = "aarch64")]
struct Registers {
    control: u64,
    status: u64,
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    const DEFAULT: Self = Self { control: 0, status: 0 };

    #[inline]
    fn read() -> Self {
        let (control, status);
        // SAFETY: it only reads.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status) };
        Self { control, status }
    }

    #[inline]
    fn write(&self) {
        // SAFETY: the values are the default, or ones that the thread had.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status) };
    }
}

/// `fcsr`: the rounding mode and the flags. RISC-V has no traps.
#[cfg(target_arch = "riscv64")]
struct Registers(usize);

#[cfg(target_arch = "riscv64")]
impl Registers {
    const DEFAULT: Self = Self(0);

    #[inline]
    fn read() -> Self {
        let value;
        // SAFETY: it only reads.
        unsafe { asm!("frcsr {}", out(reg) value) };
        Self(value)
    }

    #[inline]
    fn write(&self) {
        // SAFETY: the value is the default, or one that the thread had.
        unsafe { asm!("fscsr {}", in(reg) self.0) };
    }
}
