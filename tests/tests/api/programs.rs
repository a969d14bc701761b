//! Programs: their states, compiling and linking, binaries and program-scope variables.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Cl, Code, Program, check, query, skip_unless};

use crate::calls::INCREMENT;

pub fn compile(program: &Program, header: Option<(&CStr, &Program)>) -> Code {
    let (names, headers): (Vec<_>, Vec<_>) =
        header.map(|(name, program)| (name.as_ptr(), program.raw())).into_iter().unzip();
    let (count, headers, names) =
        if names.is_empty() { (0, null(), null()) } else { (1, headers.as_ptr(), names.as_ptr()) };
    unsafe { clCompileProgram(program.raw(), 0, null(), null(), count, headers, names, None, null_mut()) }
}

pub fn object(cl: &Cl, source: &str) -> Program {
    let program = cl.program_from_source(source);
    check(compile(&program, None));
    program
}

pub fn link(cl: &Cl, options: &CStr, inputs: &[&Program]) -> (Program, Code) {
    let (list, mut code): (Vec<_>, _) = (inputs.iter().map(|input| input.raw()).collect(), 0);
    let raw = unsafe {
        clLinkProgram(
            cl.context(),
            0,
            null(),
            options.as_ptr(),
            list.len() as u32,
            list.as_ptr(),
            None,
            null_mut(),
            &mut code,
        )
    };
    assert!(!raw.is_null(), "the link made no program, with {code}");
    (unsafe { cl.adopt_program(raw) }, code)
}

fn build_info(cl: &Cl, program: &Program, name: cl_program_build_info) -> i32 {
    query(|size, value, written| unsafe {
        clGetProgramBuildInfo(program.raw(), cl.device(), name, size, value, written)
    })
    .unwrap()
}

#[test]
fn a_bad_program_fails_to_compile_twice_with_a_log() {
    let cl = Cl::new();
    let program = cl.program_from_source("kernel void broken(");
    for _ in 0..2 {
        assert_eq!(compile(&program, None), CL_COMPILE_PROGRAM_FAILURE);
        assert!(program.log().contains("error"), "{}", program.log());
        assert_eq!(build_info(&cl, &program, CL_PROGRAM_BUILD_STATUS), CL_BUILD_ERROR);
    }
    assert_eq!(program.try_kernel("broken").err(), Some(CL_INVALID_PROGRAM_EXECUTABLE));
}

#[test]
fn a_program_is_rebuilt_only_when_it_has_no_kernels() {
    let cl = Cl::new();
    let (program, buffer) = (cl.build_with("kernel void put(global int *a) { *a = N; }", "-DN=1"), cl.buffer(&[0]));
    let kernel = program.kernel("put");
    assert_eq!(program.try_kernel("get").err(), Some(CL_INVALID_KERNEL_NAME));
    assert_eq!(program.try_build("-DN=2").unwrap_err().code, CL_INVALID_OPERATION);
    drop(kernel);
    assert_eq!(program.try_build("-no-such-option").unwrap_err().code, CL_INVALID_BUILD_OPTIONS);
    program.try_build("-DN=2").unwrap();
    program.kernel("put").run(1, &[&buffer]);
    assert_eq!(buffer.read(), [2]);
}

#[test]
fn objects_headers_and_a_saved_library_link_into_a_kernel() {
    let cl = Cl::new();
    let main = cl.program_from_source("#include \"sub/twice.h\"\nkernel void run(global int *a) { *a = twice(*a); }");
    check(compile(&main, Some((c"sub/twice.h", &cl.program_from_source("int twice(int x);")))));
    let (failed, code) = link(&cl, c"", &[&main]);
    assert!(code == CL_LINK_PROGRAM_FAILURE && failed.log().contains("twice"), "{code}: {}", failed.log());

    let (library, _) = link(&cl, c"-create-library", &[&object(&cl, "int twice(int x) { return 2 * x; }")]);
    let library = cl.program_from_binary(&library.binary()).unwrap();
    assert_eq!(build_info(&cl, &library, CL_PROGRAM_BINARY_TYPE) as u32, CL_PROGRAM_BINARY_TYPE_LIBRARY);
    let buffer = cl.buffer(&[21]);
    link(&cl, c"", &[&main, &library]).0.kernel("run").run(1, &[&buffer]);
    assert_eq!(buffer.read(), [42]);
}

#[test]
fn a_binary_runs_in_another_context_and_a_cut_one_is_refused() {
    let binary = Cl::new().build(INCREMENT).binary();
    let cl = Cl::new();
    assert_eq!(cl.program_from_binary(&binary[..binary.len() - 1]).err(), Some(CL_INVALID_BINARY));
    let (program, buffer) = (cl.program_from_binary(&binary).unwrap(), cl.buffer(&[1]));
    program.try_build("").unwrap();
    program.only_kernel().run(1, &[&buffer]);
    assert_eq!(buffer.read(), [2]);
}

#[test]
fn program_scope_variables_are_shared_by_kernels_and_not_by_programs() {
    const SOURCE: &str = "
        global int counter = 40;
        kernel void count() { counter++; }
        kernel void report(global int *a) { *a = counter; }";
    let cl = Cl::new();
    skip_unless!(cl.device_info::<usize>(CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE) != 0, "no program-scope variables");
    let buffer = cl.buffer(&[0]);
    for _ in 0..2 {
        let program = cl.build_with(SOURCE, "-cl-std=CL3.0");
        (0..2).for_each(|_| program.kernel("count").run(1, &[]));
        program.kernel("report").run(1, &[&buffer]);
        assert_eq!(buffer.read(), [42]);
    }
}
