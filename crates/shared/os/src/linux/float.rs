//! The thread's floating-point environment: its rounding, its traps and its exception flags.

use std::ffi::c_int;
use std::hint::black_box;
use std::ptr;

/// Room for C's `fenv_t`, which has at most 32 bytes on the supported processors.
#[repr(C)]
struct Environment([u64; 8]);

/// C's `FE_DFL_ENV`.
const DEFAULT: *const Environment = ptr::without_provenance(usize::MAX);

#[link(name = "m")]
unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// Gives the thread its environment back, also after a panic.
struct Saved(Environment);

impl Drop for Saved {
    fn drop(&mut self) {
        // SAFETY: `fegetenv` wrote it.
        unsafe { fesetenv(&self.0) };
    }
}

/// Runs `body` with rounding to nearest and no traps. The thread then has its own modes and flags again.
pub fn in_default_environment<T>(body: impl FnOnce() -> T) -> T {
    let mut saved = Saved(Environment([0; 8]));
    // SAFETY: there is room for the environment, and the default one is what Rust's code expects.
    unsafe {
        fegetenv(&mut saved.0);
        fesetenv(DEFAULT);
    }
    // Otherwise the compiler may move arithmetic past the changes, on which it does not know it to depend.
    black_box(black_box(body)())
}
