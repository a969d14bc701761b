//! The application's C library. Windows has two that programs share, and the driver need not be linked with the same.

use std::{
    ffi::{c_int, c_void},
    ptr::null_mut,
};

use libloading::os::windows::Library;

const UNIVERSAL: &str = "ucrtbase.dll";
const LEGACY: &str = "msvcrt.dll";

/// A function in each library that is loaded, by its names in the two.
///
/// # Safety
/// `F` is the type of a pointer to it.
unsafe fn functions<F: Copy>(names: [&str; 2]) -> impl Iterator<Item = F> {
    [UNIVERSAL, LEGACY].into_iter().zip(names).filter_map(|(library, name)| {
        let library = Library::open_already_loaded(library).ok()?;
        // SAFETY: the caller's promise.
        let function = *unsafe { library.get::<F>(name.as_bytes()) }.ok()?;
        library.pin().ok().map(|()| function)
    })
}

/// `exit` in either library will call `handler`, before it ends the other threads and takes the loader's lock.
pub fn at_exit(handler: extern "C" fn()) {
    type Register = unsafe extern "C" fn(extern "C" fn()) -> c_int;
    // SAFETY: that is their type, and the library that has the handler is pinned.
    unsafe { functions::<Register>(["_crt_atexit", "atexit"]).for_each(|register| _ = register(handler)) };
}

pub fn flush_streams() {
    type Flush = unsafe extern "C" fn(*mut c_void) -> c_int;
    // SAFETY: that is their type, and null stands for every output stream.
    unsafe { functions::<Flush>(["fflush"; 2]).for_each(|flush| _ = flush(null_mut())) };
}

pub fn send_output_to_errors() {
    type Duplicate = unsafe extern "C" fn(c_int, c_int) -> c_int;
    // SAFETY: that is their type, and they take only numbers.
    unsafe { functions::<Duplicate>(["_dup2"; 2]).for_each(|duplicate| _ = duplicate(2, 1)) };
}

/// Has `abort` call `handler` in place of showing a window.
pub fn on_abort(handler: extern "C" fn(c_int)) {
    const SIGABRT: c_int = 22;
    const OUT_TO_STDERR: c_int = 1;
    type SetMode = unsafe extern "C" fn(c_int) -> c_int;
    type Signal = unsafe extern "C" fn(c_int, extern "C" fn(c_int)) -> usize;
    // SAFETY: those are their types.
    unsafe {
        functions::<SetMode>(["_set_error_mode"; 2]).for_each(|set| _ = set(OUT_TO_STDERR));
        functions::<Signal>(["signal"; 2]).for_each(|signal| _ = signal(SIGABRT, handler));
    }
}
