//! include/weft_plugin.h, in Rust. No layout here may change within a version.

use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;

use weft_abi::cpu;

pub const VERSION: u32 = 1;
pub const LIST_DEVICES: &str = "weft_plugin_devices";

pub const BUILT_IN_KERNELS: u32 = 1;
pub const IMAGES: u32 = 2;
pub const LLVM_BITCODE: u32 = 3;

pub type Text = *const c_char;
pub type ListDevices = unsafe extern "C" fn(*mut *const Device, *mut u32) -> Text;
pub type Allocate = unsafe extern "C" fn(*mut c_void, u64, *mut u64) -> Text;
pub type Release = unsafe extern "C" fn(*mut c_void, u64);
pub type Write = unsafe extern "C" fn(*mut c_void, u64, *const u8, u64) -> Text;
pub type Read = unsafe extern "C" fn(*mut c_void, u64, *mut u8, u64) -> Text;
pub type Load = unsafe extern "C" fn(*mut c_void, *const Code, *mut u64) -> Text;
pub type RunRange = unsafe extern "C" fn(*mut c_void, *const Run) -> Text;

#[repr(C)]
pub struct BuiltInKernel {
    pub name: Text,
    pub parameters: Text,
}

#[repr(C)]
pub struct Code {
    pub name: Text,
    pub bytes: *const u8,
    pub size: u64,
    pub entry: u64,
    pub relocations: *const u64,
    pub relocation_count: u64,
}

/// Of `struct weft_launch`. What the header does not name of a [`cpu::Launch`] lies in its reserved words.
const LAUNCH_SIZE: usize = 192;

const _: () = {
    assert!(offset_of!(cpu::Launch, dimensions) == 0 && offset_of!(cpu::Launch, global_offset) == 8);
    assert!(offset_of!(cpu::Launch, global_size) == 32 && offset_of!(cpu::Launch, local_size) == 56);
    assert!(offset_of!(cpu::Launch, enqueued_local_size) == 80 && offset_of!(cpu::Launch, group_count) == 104);
    assert!(size_of::<cpu::Range>() == 48 && offset_of!(cpu::Range, start) == 0);
};

#[derive(Default)]
#[repr(C)]
pub struct Launch {
    pub facts: cpu::Launch,
    pub unused: [u64; (LAUNCH_SIZE - size_of::<cpu::Launch>()) / size_of::<u64>()],
}

#[repr(C)]
pub struct Run {
    pub code: u64,
    pub arguments: *const u8,
    pub arguments_size: u64,
    pub launch: Launch,
    pub range: cpu::Range,
    pub step: [u64; 3],
    pub scratch_size: u64,
    pub local_size: u64,
    pub stack_size: u64,
}

#[repr(C)]
pub struct Device {
    pub version: u32,
    pub takes: u32,
    pub name: Text,
    pub vendor: Text,
    pub vendor_id: u32,
    pub compute_units: u32,
    pub clock_mhz: u32,
    pub max_group_size: u32,
    pub memory_size: u64,
    pub local_memory_size: u64,
    pub built_in_kernels: *const BuiltInKernel,
    pub architecture: Text,
    pub features: Text,
    pub vector_bits: u32,
    pub this: *mut c_void,
    pub allocate: Option<Allocate>,
    pub free: Option<Release>,
    pub write: Option<Write>,
    pub read: Option<Read>,
    pub load: Option<Load>,
    pub unload: Option<Release>,
    pub run: Option<RunRange>,
}

/// # Safety
/// It is null, or a string.
pub unsafe fn text(text: Text) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}
