//! The queries about a program.

use weft_program::Kind;
use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{Device, Origin, Program, Result, headroom};

use crate::answer::{Answer, query, unknown};
use crate::entry::call;
use crate::handle::{Handle, RawHandle, reference_count};
use crate::pointer::{InArray, Out, OutArray};

pub unsafe extern "C" fn info(
    program: Handle<Program>,
    name: cl_uint,
    capacity: usize,
    value: OutArray<u8>,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the application has room for `capacity` bytes.
    let answer = unsafe { Answer::new(capacity, value, size) };
    call("clGetProgramInfo", program, || {
        if name != cl::CL_PROGRAM_BINARIES {
            return answer_info(program, name, answer);
        }
        let program = program.get()?;
        answer.reserve(program.devices.len() * size_of::<OutArray<u8>>())?;
        // SAFETY: for this query the value holds the application's pointers, and `reserve` has counted them.
        unsafe { write_binaries(&program, value.as_input().cast()) }
    })
}

/// # Safety
/// Unless `targets` is null, it must have a pointer for each device: null, or to room for that device's binary.
unsafe fn write_binaries(program: &Program, targets: InArray<OutArray<u8>>) -> Result<()> {
    for (index, binary) in program.binaries().into_iter().enumerate() {
        // SAFETY: there is a binary for each device, and so a pointer for each binary.
        let target = unsafe { targets.get(index) };
        if let Some((target, binary)) = target.zip(binary) {
            headroom::check_for_copy(binary.binary_size())?;
            // SAFETY: the caller vouches for the room.
            unsafe { target.write(&binary.to_binary()) };
        }
    }
    Ok(())
}

fn answer_info(program: Handle<Program>, name: cl_uint, answer: Answer) -> Result<()> {
    let program = program.get()?;
    match name {
        cl::CL_PROGRAM_REFERENCE_COUNT => answer.uint(reference_count(&program)),
        cl::CL_PROGRAM_CONTEXT => answer.value(RawHandle::of(&program.context)),
        cl::CL_PROGRAM_NUM_DEVICES => answer.uint(program.devices.len() as cl_uint),
        cl::CL_PROGRAM_DEVICES => answer.list(&RawHandle::of_all(&program.devices)),
        cl::CL_PROGRAM_SOURCE => match &program.origin {
            Origin::Source(source) => answer.text(source),
            _ => answer.text(""),
        },
        cl::CL_PROGRAM_IL => match &program.origin {
            Origin::Il { module, .. } => answer.list(module),
            _ => answer.reserve(0),
        },
        cl::CL_PROGRAM_BINARY_SIZES => {
            let size_of = |binary: Option<weft_program::Program>| binary.map_or(0, |binary| binary.binary_size());
            let sizes: Vec<_> = program.binaries().into_iter().map(size_of).collect();
            answer.list(&sizes)
        }
        cl::CL_PROGRAM_NUM_KERNELS => answer.value(program.linked()?.description().kernels.len()),
        cl::CL_PROGRAM_KERNEL_NAMES => {
            let linked = program.linked()?;
            let names: Vec<_> = linked.description().kernels.iter().map(|kernel| kernel.name.as_str()).collect();
            answer.text(names.join(";"))
        }
        cl::CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT => {
            answer.boolean(program.linked()?.description().globals.as_ref().is_some_and(|it| it.has_constructors))
        }
        cl::CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
            answer.boolean(program.linked()?.description().globals.as_ref().is_some_and(|it| it.destructor.is_some()))
        }
        _ => Err(unknown(name)),
    }
}

query!(
    "clGetProgramBuildInfo",
    build_info = answer_build_info(program: Handle<Program>, device: Handle<Device>, name: cl_uint)
);

fn answer_build_info(program: Handle<Program>, device: Handle<Device>, name: cl_uint, answer: Answer) -> Result<()> {
    let program = program.get()?;
    let device = device.get()?;
    let build = program.build_for(&device)?;
    match name {
        cl::CL_PROGRAM_BUILD_STATUS => answer.value(build.status),
        cl::CL_PROGRAM_BUILD_OPTIONS => answer.text(build.options),
        cl::CL_PROGRAM_BUILD_LOG => answer.text(build.log),
        cl::CL_PROGRAM_BINARY_TYPE => answer.uint(match build.binary.map(|binary| binary.kind()) {
            None => cl::CL_PROGRAM_BINARY_TYPE_NONE,
            Some(Kind::Object) => cl::CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
            Some(Kind::Library) => cl::CL_PROGRAM_BINARY_TYPE_LIBRARY,
            Some(Kind::Executable) => cl::CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        }),
        cl::CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
            let globals = build.binary.as_ref().and_then(|binary| binary.description().globals.as_ref());
            answer.size(globals.map_or(0, |globals| globals.size))
        }
        _ => Err(unknown(name)),
    }
}
