//! Calls clang through shim/clang.cpp.

use std::{
    collections::BTreeMap,
    ffi::{CString, c_char},
};

use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use weft_llvm::{Context, Module};

/// A file that exists only in memory.
pub struct File<'a> {
    name: &'a [u8],
    /// Ends with the NUL that clang's lexer stops at.
    text: Vec<u8>,
}

/// What clang did besides making a module.
#[derive(Default)]
pub struct Record {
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

#[repr(C)]
struct Listener<'a> {
    state: &'a mut Record,
    log: extern "C" fn(&mut Record, Bytes),
    file: extern "C" fn(&mut Record, Bytes, Option<&Bytes>),
    used_clock: extern "C" fn(&mut Record),
}

unsafe extern "C" {
    #[allow(improper_ctypes, reason = "the shim only hands the record back")]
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

extern "C" fn on_log(record: &mut Record, text: Bytes) {
    record.log.push_str(&String::from_utf8_lossy(text.get()));
}

extern "C" fn on_file(record: &mut Record, path: Bytes, text: Option<&Bytes>) {
    record.files.insert(path.get().to_vec(), text.map(|text| blake3::hash(text.get()).into()));
}

extern "C" fn on_clock(record: &mut Record) {
    record.used_clock = true;
}

/// Runs `clang -cc1`. `None` means that the record's log has an error.
pub fn compile<'c>(
    context: &'c Context,
    arguments: &[CString],
    files: &[File<'_>],
    record: &mut Record,
) -> Option<Module<'c>> {
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
    let files: Vec<_> =
        files.iter().map(|file| [file.name, &file.text[..file.text.len() - 1]].map(Bytes::of)).collect();
    let mut listener = Listener { state: record, log: on_log, file: on_file, used_clock: on_clock };
    // SAFETY: every pointer is to data that outlives the call, and the shim gives up the module that it returns.
    unsafe {
        let (start, count) = (arguments.as_ptr(), arguments.len());
        let module = weft_clang_compile(context.raw(), start, count, files.as_ptr(), files.len(), &mut listener);
        (!module.is_null()).then(|| Module::from_raw(context, module))
    }
}
