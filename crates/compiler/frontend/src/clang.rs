//! Calls clang through shim/clang.cpp.

use std::{
    collections::BTreeMap,
    ffi::{CString, c_char},
};

use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use weft_llvm::{Context, Module};
use weft_program::Capabilities;

use crate::extensions;

/// A file that exists only in memory.
pub struct File<'a> {
    name: &'a [u8],
    /// Ends with the NUL that clang's lexer stops at.
    text: Vec<u8>,
}

/// What clang did besides making a module.
#[derive(Default)]
pub struct Report {
    pub log: String,
    /// The hash of each file that it read from disk, and `None` for each that it missed.
    pub files: BTreeMap<Vec<u8>, Option<[u8; 32]>>,
    pub used_clock: bool,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Bytes {
    start: *const u8,
    length: usize,
}

/// What the shim's calls work on.
struct State<'a> {
    report: &'a mut Report,
    capabilities: &'a Capabilities,
    /// The last answer of `on_overloads`.
    overloads: String,
}

#[repr(C)]
struct Listener<'a> {
    state: &'a mut State<'a>,
    log: extern "C" fn(&mut State, Bytes),
    file: extern "C" fn(&mut State, Bytes, Option<&Bytes>),
    used_clock: extern "C" fn(&mut State),
    overloads: extern "C" fn(&mut State, Bytes) -> Bytes,
}

unsafe extern "C" {
    #[allow(improper_ctypes, reason = "the shim only hands the state back")]
    fn weft_clang_compile(
        context: LLVMContextRef,
        arguments: *const *const c_char,
        argument_count: usize,
        files: *const [Bytes; 2],
        file_count: usize,
        listener: &mut Listener<'_>,
    ) -> LLVMModuleRef;
}

impl<'a> File<'a> {
    pub fn new(name: &'a [u8], text: impl Into<Vec<u8>>) -> Self {
        let mut text = text.into();
        text.push(0);
        Self { name, text }
    }

    /// The name, and the text without its NUL.
    fn as_raw(&self) -> [Bytes; 2] {
        let text = &self.text[..self.text.len() - 1];
        [Bytes::of(self.name), Bytes::of(text)]
    }
}

impl Bytes {
    fn of(bytes: &[u8]) -> Self {
        Self { start: bytes.as_ptr(), length: bytes.len() }
    }

    fn get(&self) -> &[u8] {
        // SAFETY: the shim passes the bytes of a string that outlives the callback, and never a null pointer.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

extern "C" fn on_log(state: &mut State, text: Bytes) {
    state.report.log.push_str(&String::from_utf8_lossy(text.get()));
}

extern "C" fn on_file(state: &mut State, path: Bytes, text: Option<&Bytes>) {
    let digest = text.map(|text| blake3::hash(text.get()).into());
    state.report.files.insert(path.get().to_vec(), digest);
}

extern "C" fn on_clock(state: &mut State) {
    state.report.used_clock = true;
}

extern "C" fn on_overloads(state: &mut State, name: Bytes) -> Bytes {
    state.overloads = extensions::overloads(&String::from_utf8_lossy(name.get()), state.capabilities);
    Bytes::of(state.overloads.as_bytes())
}

/// Runs `clang -cc1`. `None` means that the report's log has an error.
pub fn compile<'c>(
    context: &'c Context,
    arguments: &[CString],
    files: &[File<'_>],
    capabilities: &Capabilities,
    report: &mut Report,
) -> Option<Module<'c>> {
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
    let files: Vec<_> = files.iter().map(File::as_raw).collect();
    let state = &mut State { report, capabilities, overloads: String::new() };
    let mut listener = Listener { state, log: on_log, file: on_file, used_clock: on_clock, overloads: on_overloads };
    // SAFETY: every pointer is to data that outlives the call.
    let module = unsafe {
        weft_clang_compile(
            context.raw(),
            arguments.as_ptr(),
            arguments.len(),
            files.as_ptr(),
            files.len(),
            &mut listener,
        )
    };
    // SAFETY: the shim made the module in this context, and has given it up.
    (!module.is_null()).then(|| unsafe { Module::from_raw(context, module) })
}
