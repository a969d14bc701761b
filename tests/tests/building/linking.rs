//! clCompileProgram and clLinkProgram.

use std::{ffi::CString, ptr};

use weft_tests::{BuildFailure, Cl, Program, status, sys::*};

use crate::{Scratch, assert_says, stored, storing};

fn compile_into(program: &Program, headers: &[(&str, Program)], options: &str) -> Result<(), BuildFailure> {
    let names: Vec<_> = headers.iter().map(|(name, _)| CString::new(*name).unwrap()).collect();
    let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let texts: Vec<_> = headers.iter().map(|(_, header)| header.raw()).collect();
    let (texts, names) = if headers.is_empty() { (ptr::null(), ptr::null()) } else { (texts.as_ptr(), names.as_ptr()) };
    let (count, options) = (headers.len() as u32, CString::new(options).unwrap());
    // SAFETY: both lists have `count` live entries.
    let code = unsafe {
        clCompileProgram(program.raw(), 0, ptr::null(), options.as_ptr(), count, texts, names, None, ptr::null_mut())
    };
    status(code).map_err(|code| BuildFailure { code, log: program.log() })
}

pub fn compile(cl: &Cl, source: &str) -> Program {
    compile_with(cl, source, "")
}

pub fn compile_with(cl: &Cl, source: &str, options: &str) -> Program {
    let program = cl.program_from_source(source);
    compile_into(&program, &[], options).unwrap();
    program
}

pub fn link(cl: &Cl, inputs: &[&Program], options: &str) -> Result<Program, BuildFailure> {
    let inputs: Vec<_> = inputs.iter().map(|input| input.raw()).collect();
    let (count, options, mut code) = (inputs.len() as u32, CString::new(options).unwrap(), 0);
    let (all, none) = (ptr::null(), ptr::null_mut());
    // SAFETY: the list has `count` live programs, and a new one gets one owner.
    let program = unsafe {
        let raw = clLinkProgram(cl.context(), 0, all, options.as_ptr(), count, inputs.as_ptr(), None, none, &mut code);
        (!raw.is_null()).then(|| cl.adopt_program(raw))
    };
    match status(code) {
        Ok(()) => Ok(program.unwrap()),
        Err(code) => Err(BuildFailure { code, log: program.map(|program| program.log()).unwrap_or_default() }),
    }
}

#[test]
fn objects_and_libraries_link_with_their_own_static_names() {
    let cl = Cl::new();
    let part = |name, value| format!("static int own(void) {{ return {value}; }} int {name}(void) {{ return own(); }}");
    let (a, b) = (compile(&cl, &part("a", 1)), compile(&cl, &(part("b", 20) + "constant int c = 300;")));
    let library = link(&cl, &[&a, &b], "-create-library").unwrap();
    let main = compile(&cl, &format!("int a(void), b(void); extern constant int c;\n{}", storing("a() + b() + c")));
    assert_eq!(stored(&cl, &link(&cl, &[&main, &library], "").unwrap()), 321);
    let [main, library] = [main, library].map(|program| cl.program_from_binary(&program.binary()).unwrap());
    assert_eq!(stored(&cl, &link(&cl, &[&library, &main], "-cl-fast-relaxed-math").unwrap()), 321);
}

#[test]
fn one_inline_function_may_be_in_several_objects() {
    let (cl, shared) = (Cl::new(), "inline int two(void) { return 2; }\n");
    let other = compile(&cl, &format!("{shared}int four(void) {{ return 2 * two(); }}"));
    let main = compile(&cl, &format!("{shared}int four(void);\n{}", storing("two() + four()")));
    assert_eq!(stored(&cl, &link(&cl, &[&other, &main], "").unwrap()), 6);
}

#[test]
fn embedded_headers_come_before_those_on_disk() {
    let (cl, scratch) = (Cl::new(), Scratch::new());
    scratch.write("a.h", "#error the one on disk");
    scratch.write("disk.h", "#define C 300");
    let headers = [("a.h", "#include \"inner/b.h\"\n#define A 1"), ("inner/b.h", "#include <disk.h>\n#define B 20")];
    let headers = headers.map(|(name, text)| (name, cl.program_from_source(text)));
    for line in ["#include \"a.h\"", "#include <a.h>"] {
        let program = cl.program_from_source(format!("{line}\n{}", storing("A + B + C")));
        compile_into(&program, &headers, &format!("-I \"{}\"", scratch.path.display())).unwrap();
        assert_eq!(stored(&cl, &link(&cl, &[&program], "").unwrap()), 321);
    }
}

#[test]
fn a_bad_program_fails_to_compile_each_time() {
    let program = Cl::new().program_from_source("kernel void k( {");
    for _ in 0..2 {
        let failure = compile_into(&program, &[], "").unwrap_err();
        assert_eq!(failure.code, CL_COMPILE_PROGRAM_FAILURE);
        assert_says(&failure.log, "<source>:1:");
    }
}

#[test]
fn the_linker_reports_missing_doubled_and_recursive_functions() {
    let cl = Cl::new();
    let main = compile(&cl, &format!("int f(void); int g(void) {{ return f(); }}\n{}", storing("g()")));
    let (plain, recursive) =
        (compile(&cl, "int f(void) { return 1; }"), compile(&cl, "int g(void); int f(void) { return 2 / g(); }"));
    for (inputs, cause) in [
        (&[&main][..], "<source>:1:35: error: the function 'f' is used but not defined"),
        (&[&main, &plain, &recursive], "'f' is defined in more than one"),
        (&[&main, &recursive], "recursion: g calls f calls g"),
    ] {
        let failure = link(&cl, inputs, "").unwrap_err();
        assert_eq!(failure.code, CL_LINK_PROGRAM_FAILURE);
        assert_says(&failure.log, cause);
    }
    assert_eq!(link(&cl, &[&main, &plain], "-unknown").unwrap_err().code, CL_INVALID_LINKER_OPTIONS);
}
