//! The host reads and writes program-scope variables by their names.

use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};

use weft_tests::{Cl, Code, Program, extension_function, status, sys::*};

use crate::tools::{Parts, build, results};

const READ: &CStr = c"clEnqueueReadGlobalVariableINTEL";
const WRITE: &CStr = c"clEnqueueWriteGlobalVariableINTEL";

type Transfer = unsafe extern "C" fn(
    cl_command_queue,
    cl_program,
    *const c_char,
    cl_bool,
    usize,
    usize,
    *mut i32,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> cl_int;

/// Moves one number, at an offset in bytes, and returns it.
fn transfer(cl: &Cl, call: &CStr, program: &Program, name: &CStr, offset: usize, mut number: i32) -> Result<i32, Code> {
    // SAFETY: the function has that type, and the call waits for its four bytes.
    status(unsafe {
        let function = extension_function::<Transfer>(call);
        function(cl.queue(), program.raw(), name.as_ptr(), CL_TRUE, 4, offset, &mut number, 0, null(), null_mut())
    })?;
    Ok(number)
}

#[test]
fn a_variable_has_the_name_that_either_extension_gives_it_also_in_a_binary() {
    let cl = Cl::new();
    for (extension, capability, decoration) in [("decorations", 6146, 6147), ("host_access", 6187, 6188)] {
        let parts = Parts {
            head: &format!("OpCapability !{capability}\nOpExtension \"SPV_INTEL_global_variable_{extension}\""),
            decorations: &format!("OpDecorate %bias !{decoration} 2 \"the bias\""),
            definitions: "%other = OpVariable %ints CrossWorkgroup %2i\n%bias = OpVariable %ints CrossWorkgroup %3i",
            body: "%first = OpLoad %int %other\n%second = OpLoad %int %bias",
            results: "%first %second",
        };
        let built = build(&cl, &parts.assemble());
        let loaded = cl.program_from_binary(&built.binary()).unwrap();
        loaded.try_build("").unwrap();
        for program in [built, loaded] {
            assert_eq!(transfer(&cl, READ, &program, c"the bias", 0, 0), Ok(3));
            transfer(&cl, WRITE, &program, c"the bias", 0, 40).unwrap();
            assert_eq!(results(&cl, &program, 2), [2, 40]);
        }
    }
}

const SOURCE: &str = "global int pair[2] = {1, 2};
    global const int fixed = 7;
    kernel void test(global int *out) { *out = pair[0] += pair[1] + fixed; }";

#[test]
fn a_variable_of_opencl_c_has_its_own_name() {
    let cl = Cl::new();
    let program = cl.build_with(SOURCE, "-cl-std=CL2.0");
    transfer(&cl, WRITE, &program, c"pair", 4, 20).unwrap();
    assert_eq!(results(&cl, &program, 1), [28]);
    assert_eq!(transfer(&cl, READ, &program, c"pair", 0, 0), Ok(28));
    assert_eq!(transfer(&cl, READ, &program, c"fixed", 0, 0), Ok(7));
}

#[test]
fn a_wrong_name_range_or_program_gets_its_code() {
    let cl = Cl::new();
    let program = cl.build_with(SOURCE, "-cl-std=CL2.0");
    let unbuilt = cl.program_from_source(SOURCE);
    let foreign = Cl::new().build_with(SOURCE, "-cl-std=CL2.0");
    for (program, name, offset, code) in [
        (&program, c"test", 0, CL_INVALID_ARG_VALUE),
        (&program, c"pair", 5, CL_INVALID_VALUE),
        (&program, c"pair", usize::MAX, CL_INVALID_VALUE),
        (&program, c"fixed", 0, CL_INVALID_OPERATION),
        (&unbuilt, c"pair", 0, CL_INVALID_PROGRAM_EXECUTABLE),
        (&foreign, c"pair", 0, CL_INVALID_CONTEXT),
    ] {
        assert_eq!(transfer(&cl, WRITE, program, name, offset, 0), Err(code), "{name:?} at {offset}");
    }
}
