//! The calls of features that Weft reports absent. A loader calls any slot of the table without a check.

use weft_runtime::cl::cl_int;
use weft_runtime::{Context, Memory, Object, Program, Result, fail};

use crate::entry::{call, create};
use crate::handle::{Handle, RawHandle};
use crate::pointer::Out;

fn refuse<T, S: Object>(subject: Handle<S>, feature: &str) -> Result<T> {
    subject.get()?;
    fail!(CL_INVALID_OPERATION, "Weft has no {feature}")
}

// The C calling conventions let a function ignore its last parameters, and read a narrow one as a word.

/// Any call of an absent extension that returns its code.
pub extern "C" fn extension() -> cl_int {
    call("an extension's call", Handle::<Context>::NULL, || {
        fail!(CL_INVALID_OPERATION, "Weft has no graphics sharing and no cl_ext_device_fission")
    })
}

/// Defines a call that would create an object from a context and some words.
macro_rules! creators {
    ($($function:ident($($word:ty),*), $name:literal, $feature:literal;)*) => {$(
        pub extern "C" fn $function(context: Handle<Context>, $(_: $word,)* code: Out<cl_int>) -> RawHandle<Memory> {
            create($name, context, code, || refuse(context, $feature))
        }
    )*};
}

// Those of graphics sharing are named for their number of words.
creators! {
    shared_by_1(usize), "clCreateEventFromGLsyncKHR", "graphics sharing";
    shared_by_2(usize, usize), "clCreateFrom*", "graphics sharing";
    shared_by_3(usize, usize, usize), "clCreateFrom*", "graphics sharing";
    shared_by_4(usize, usize, usize, usize), "clCreateFrom*", "graphics sharing";
    create_pipe(usize, usize, usize, usize), "clCreatePipe", "pipes";
}

pub extern "C" fn pipe_info(pipe: Handle<Memory>) -> cl_int {
    call("clGetPipeInfo", pipe, || fail!(CL_INVALID_MEM_OBJECT, "Weft has no pipes"))
}

pub extern "C" fn set_default_device_queue(context: Handle<Context>) -> cl_int {
    call("clSetDefaultDeviceCommandQueue", context, || refuse(context, "queues on the device"))
}

pub extern "C" fn set_program_release_callback(program: Handle<Program>) -> cl_int {
    call("clSetProgramReleaseCallback", program, || refuse(program, "callbacks for a program's release"))
}
