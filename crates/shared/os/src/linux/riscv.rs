//! What Linux says of RISC-V's cores, and their instruction caches.

use std::{arch::asm, ffi::c_long, io, ops::Range, ptr::null};

const HWPROBE: c_long = 258;
const FLUSH_ICACHE: c_long = 259;
/// `RISCV_HWPROBE_KEY_IMA_EXT_0`.
const EXTENSIONS_KEY: u64 = 4;

/// Each is its bit under that key.
#[derive(Clone, Copy)]
pub enum Extension {
    V = 2,
    Zba = 3,
    Zbb = 4,
    Zbs = 5,
    Zvbb = 17,
    Zfh = 27,
    Zfhmin = 28,
    Zvfh = 30,
    Zicond = 35,
}

pub struct Extensions(u64);

impl Extensions {
    /// None at all before Linux 6.4.
    pub fn of_every_core() -> Self {
        let mut pair = [EXTENSIONS_KEY, 0];
        // SAFETY: the system fills in the one pair. An empty set of cores stands for all.
        unsafe { libc::syscall(HWPROBE, pair.as_mut_ptr(), 1usize, 0usize, null::<u8>(), 0usize) };
        Self(pair[1])
    }

    pub fn has(&self, extension: Extension) -> bool {
        self.0 >> extension as u32 & 1 == 1
    }

    /// The length of a vector register, if this process may use the vector extension 1.0.
    ///
    /// The auxiliary vector says whether it may. That alone is not enough, since some makers' kernels also set the bit
    /// for the draft 0.7.1, whose instructions differ.
    pub fn vector_bits(&self) -> Option<u32> {
        let [letters, _] = super::processor::feature_bits();
        let is_allowed = letters >> (b'V' - b'A') & 1 == 1;
        (is_allowed && self.has(Extension::V)).then(|| {
            let bytes: usize;
            // SAFETY: the register is `vlenb`, which the extension has.
            unsafe { asm!("csrr {}, 0xc22", out(reg) bytes, options(nomem, nostack)) };
            bytes as u32 * u8::BITS
        })
    }
}

/// Has every core see the code that was written there. `fence.i` would serve only this one, and libgcc's
/// `__clear_cache` does nothing.
pub(super) fn flush_instruction_caches(code: Range<*const u8>) -> io::Result<()> {
    // SAFETY: it touches no memory.
    match unsafe { libc::syscall(FLUSH_ICACHE, code.start, code.end, 0usize) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
