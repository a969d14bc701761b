//! Calls clang through shim/clang.cpp.
//!
//! Setting clang up and parsing the prelude take as long as parsing a small program. They depend only on a [`Setup`],
//! and an application's programs mostly share one. So an idle compiler does that part ahead, for the last that it saw.

use std::{
    cell::Cell,
    collections::BTreeMap,
    ffi::{CString, c_char, c_void},
};

use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use weft_llvm::{Context, Module};
use weft_program::Capabilities;

use crate::extensions;

/// All that clang is given before the program.
#[derive(Clone, PartialEq)]
pub struct Setup {
    /// Those of `clang -cc1`, without folders and without a file.
    pub arguments: Vec<CString>,
    pub prelude: File<'static>,
    pub capabilities: Capabilities,
}

/// A file that exists only in memory.
#[derive(Clone, PartialEq)]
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
struct State {
    setup: Setup,
    report: Report,
    /// The last answer of `on_overloads`.
    overloads: String,
}

#[repr(C)]
struct Listener {
    state: *mut State,
    log: extern "C" fn(&mut State, Bytes),
    file: extern "C" fn(&mut State, Bytes, Option<&Bytes>),
    used_clock: extern "C" fn(&mut State),
    overloads: extern "C" fn(&mut State, Bytes) -> Bytes,
}

unsafe extern "C" {
    #[allow(improper_ctypes, reason = "the shim only hands the state back")]
    fn weft_clang_begin(
        arguments: *const *const c_char,
        count: usize,
        prelude: &[Bytes; 2],
        listener: &Listener,
    ) -> *mut c_void;
    fn weft_clang_finish(
        compilation: *mut c_void,
        context: LLVMContextRef,
        name: &Bytes,
        files: *const [Bytes; 2],
        file_count: usize,
        folders: *const Bytes,
        folder_count: usize,
    ) -> LLVMModuleRef;
    fn weft_clang_free(compilation: *mut c_void);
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
    state.overloads = extensions::overloads(&String::from_utf8_lossy(name.get()), &state.setup.capabilities);
    Bytes::of(state.overloads.as_bytes())
}

/// Clang, at the end of the prelude.
struct Compilation {
    raw: *mut c_void,
    /// It is owned, and the shim reaches it during each call.
    state: *mut State,
}

impl Compilation {
    fn begin(setup: Setup) -> Self {
        let arguments: Vec<_> = setup.arguments.iter().map(|argument| argument.as_ptr()).collect();
        let prelude = setup.prelude.as_raw();
        let state = Box::into_raw(Box::new(State { setup, report: Report::default(), overloads: String::new() }));
        let listener = Listener { state, log: on_log, file: on_file, used_clock: on_clock, overloads: on_overloads };
        // SAFETY: the state keeps the arguments and the prelude, and outlives the compilation.
        Self { raw: unsafe { weft_clang_begin(arguments.as_ptr(), arguments.len(), &prelude, &listener) }, state }
    }

    fn state(&mut self) -> &mut State {
        // SAFETY: the shim is not running.
        unsafe { &mut *self.state }
    }

    fn finish<'c>(mut self, context: &'c Context, program: &Program, report: &mut Report) -> Option<Module<'c>> {
        let files: Vec<_> = program.files.iter().map(File::as_raw).collect();
        let folders: Vec<_> = program.folders.iter().map(|folder| Bytes::of(folder)).collect();
        let name = Bytes::of(program.name.as_bytes());
        // SAFETY: it is called once, and the compilation ends with this function, before the files and the context.
        let module = unsafe {
            weft_clang_finish(
                self.raw,
                context.raw(),
                &name,
                files.as_ptr(),
                files.len(),
                folders.as_ptr(),
                folders.len(),
            )
        };
        let own = &mut self.state().report;
        report.log.push_str(&own.log);
        report.files.append(&mut own.files);
        report.used_clock |= own.used_clock;
        // SAFETY: the shim made the module in this context, and has given it up.
        (!module.is_null()).then(|| unsafe { Module::from_raw(context, module) })
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        // SAFETY: both were made in `begin`, and the shim has done with the state once it has returned.
        unsafe {
            weft_clang_free(self.raw);
            drop(Box::from_raw(self.state));
        }
    }
}

/// What clang is given after the prelude.
pub struct Program<'a> {
    /// The main file's.
    pub name: String,
    pub files: Vec<File<'a>>,
    /// Where headers are sought.
    pub folders: Vec<Vec<u8>>,
}

thread_local! {
    /// That of the last program, until a compilation has been begun with it.
    static LAST_SETUP: Cell<Option<Setup>> = const { Cell::new(None) };
    static BEGUN: Cell<Option<Compilation>> = const { Cell::new(None) };
}

/// For a thread that has nothing else to do: begins the next build, in case it has the options of the last.
pub fn anticipate() {
    if let Some(setup) = LAST_SETUP.take() {
        BEGUN.set(Some(Compilation::begin(setup)));
    }
}

/// `None` means that the report's log has an error.
pub fn compile<'c>(context: &'c Context, setup: Setup, program: &Program, report: &mut Report) -> Option<Module<'c>> {
    let begun = BEGUN.take().take_if(|begun| begun.state().setup == setup);
    let compilation = begun.unwrap_or_else(|| Compilation::begin(setup.clone()));
    LAST_SETUP.set(Some(setup));
    compilation.finish(context, program, report)
}
