//! Windows's side.

use std::ffi::c_void;

use windows_sys::Win32::{
    Foundation::CloseHandle,
    System::{Diagnostics::ToolHelp::*, Memory::*, Threading::*},
};

pub const LIBRARY_PATH: &str = "PATH";

/// # Safety
/// Nothing uses the pages while they are inaccessible.
pub unsafe fn fence(start: *mut c_void, length: usize, is_fenced: bool) {
    let protection = if is_fenced { PAGE_NOACCESS } else { PAGE_READWRITE };
    // SAFETY: the caller's promise.
    assert_ne!(unsafe { VirtualProtect(start, length, protection, &mut 0) }, 0);
}

pub fn heap_bytes() -> usize {
    const BUSY: u16 = 4;
    let (mut entry, mut bytes) = (PROCESS_HEAP_ENTRY::default(), 0);
    // SAFETY: the heap is locked while it is walked.
    unsafe {
        let heap = GetProcessHeap();
        HeapLock(heap);
        while HeapWalk(heap, &mut entry) != 0 {
            bytes += if entry.wFlags & BUSY != 0 { entry.cbData as usize } else { 0 };
        }
        HeapUnlock(heap);
    }
    bytes
}

pub fn compilers() -> Vec<u32> {
    let mut process = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..PROCESSENTRY32W::default() };
    let mut ids = Vec::new();
    // SAFETY: the structure has its size, and the handle is closed once.
    unsafe {
        let snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
        let mut has_next = Process32FirstW(snapshot, &mut process);
        while has_next != 0 {
            let is_compiler = String::from_utf16_lossy(&process.szExeFile).starts_with("weft-compiler.exe");
            if is_compiler && process.th32ParentProcessID == std::process::id() && process.cntThreads > 0 {
                ids.push(process.th32ProcessID);
            }
            has_next = Process32NextW(snapshot, &mut process);
        }
        CloseHandle(snapshot);
    }
    ids
}

pub fn kill(id: u32) {
    // SAFETY: the handle is closed once.
    unsafe {
        let process = OpenProcess(PROCESS_TERMINATE, 0, id);
        TerminateProcess(process, 1);
        CloseHandle(process);
    }
}
