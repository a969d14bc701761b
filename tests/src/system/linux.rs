//! Linux's side, which says what each function is for.

use std::{ffi::c_void, fs};

/// The variable that lists folders of libraries.
pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// Makes whole pages inaccessible, or readable and writable again.
///
/// # Safety
/// Nothing uses them while they are inaccessible.
pub unsafe fn fence(start: *mut c_void, length: usize, is_fenced: bool) {
    let protection = if is_fenced { libc::PROT_NONE } else { libc::PROT_READ | libc::PROT_WRITE };
    // SAFETY: the caller's promise.
    assert_eq!(unsafe { libc::mprotect(start, length, protection) }, 0);
}

/// The bytes that the C heap has in use or mapped.
pub fn heap_bytes() -> usize {
    // SAFETY: it only returns numbers.
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

/// The ids of this process's living compilers, each of which has its application's id as its last argument.
pub fn compilers() -> Vec<u32> {
    let arguments = format!("\0{}\0{}\0", env!("CARGO_PKG_VERSION"), std::process::id());
    let ids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|id| fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| line.ends_with(arguments.as_bytes())))
        .collect()
}

pub fn kill(id: u32) {
    // SAFETY: the call takes only numbers.
    unsafe { libc::kill(id as i32, libc::SIGKILL) };
}
