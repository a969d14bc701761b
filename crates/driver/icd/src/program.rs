//! Programs.

use std::ffi::c_char;

use weft_program::Kind;
use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{Context, Device, Origin, Program, Result, ensure, fail};

use crate::answer::{Answer, unknown};
use crate::entry::{attempt, call, check_callback, create, report};
use crate::handle::{Handle, handles_of, share_all};
use crate::pointer::{Address, In, Out};

type Notify = Option<extern "C" fn(Handle<Program>, Address)>;

pub extern "C" fn create_with_source(
    context: Handle<Context>,
    count: cl_uint,
    strings: In<In<c_char>>,
    lengths: In<usize>,
    code: Out<cl_int>,
) -> Handle<Program> {
    create("clCreateProgramWithSource", context, code, || {
        let (context, mut source) = (context.get()?, Vec::new());
        for (index, string) in strings.filled_list(count, "the list of strings")?.iter().enumerate() {
            ensure!(!string.is_null(), CL_INVALID_VALUE, "string {index} is null");
            match lengths.slice(count as usize).get(index) {
                None | Some(0) => source.extend(string.text()),
                Some(&length) => source.extend(string.cast::<u8>().slice(length)),
            }
            // Applications often count the terminator.
            while source.pop_if(|last| *last == 0).is_some() {}
        }
        Ok(Program::from_source(&context, source))
    })
}

pub extern "C" fn create_with_il(
    context: Handle<Context>,
    module: In<u8>,
    size: usize,
    code: Out<cl_int>,
) -> Handle<Program> {
    create("clCreateProgramWithIL", context, code, || {
        let (context, module) = (context.get()?, module.slice(size));
        ensure!(!module.is_empty(), CL_INVALID_VALUE, "the module is null or empty");
        Program::from_il(&context, module)
    })
}

pub extern "C" fn create_with_binary(
    context: Handle<Context>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    sizes: In<usize>,
    binaries: In<In<u8>>,
    statuses: Out<cl_int>,
    code: Out<cl_int>,
) -> Handle<Program> {
    create("clCreateProgramWithBinary", context, code, || {
        let (context, devices) = (context.get()?, share_all(devices.filled_list(count, "the device list")?)?);
        let given = binaries.list(count, "the list of binaries")?.iter().zip(sizes.list(count, "the list of sizes")?);
        let loaded: Vec<_> = given.map(|(binary, &size)| Program::load_binary(binary.slice(size))).collect();
        let status = |loaded: &Result<_>| loaded.as_ref().map_or_else(|error| error.code(), |_| cl::CL_SUCCESS);
        statuses.write_all(&loaded.iter().map(status).collect::<Vec<_>>());
        Program::from_binaries(&context, devices, loaded)
    })
}

pub extern "C" fn set_specialization(program: Handle<Program>, id: cl_uint, size: usize, value: In<u8>) -> cl_int {
    call("clSetProgramSpecializationConstant", program, || program.get()?.specialize(id, value.slice(size)))
}

/// Builds run on the calling thread. The callback follows if one was tried, whatever came of it.
fn notify_after(code: cl_int, program: Handle<Program>, notify: Notify, data: Address) -> cl_int {
    let was_tried = matches!(
        code,
        cl::CL_SUCCESS | cl::CL_BUILD_PROGRAM_FAILURE | cl::CL_COMPILE_PROGRAM_FAILURE | cl::CL_LINK_PROGRAM_FAILURE
    );
    if let Some(notify) = notify.filter(|_| was_tried) {
        notify(program, data);
    }
    code
}

pub extern "C" fn build(
    handle: Handle<Program>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    options: In<c_char>,
    notify: Notify,
    data: Address,
) -> cl_int {
    let code = call("clBuildProgram", handle, || {
        let (program, devices) = (handle.share()?, devices.objects(count, "the device list")?);
        check_callback(&notify, data)?;
        program.build(&devices, options.text())
    });
    notify_after(code, handle, notify, data)
}

pub extern "C" fn compile(
    handle: Handle<Program>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    options: In<c_char>,
    header_count: cl_uint,
    headers: In<Handle<Program>>,
    names: In<In<c_char>>,
    notify: Notify,
    data: Address,
) -> cl_int {
    let code = call("clCompileProgram", handle, || {
        let (program, devices) = (handle.share()?, devices.objects(count, "the device list")?);
        let names = names.list(header_count, "the list of header names")?.iter().map(In::text);
        let headers: Vec<_> = names.zip(headers.objects(header_count, "the list of headers")?).collect();
        check_callback(&notify, data)?;
        program.compile(&devices, options.text(), &headers)
    });
    notify_after(code, handle, notify, data)
}

pub extern "C" fn link(
    context: Handle<Context>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    options: In<c_char>,
    program_count: cl_uint,
    programs: In<Handle<Program>>,
    notify: Notify,
    data: Address,
    code: Out<cl_int>,
) -> Handle<Program> {
    const NAME: &str = "clLinkProgram";
    let outcome = attempt(NAME, context, || {
        let (context, devices) = (context.get()?, devices.objects(count, "the device list")?);
        let programs: Vec<_> = share_all(programs.filled_list(program_count, "the list of programs")?)?;
        check_callback(&notify, data)?;
        Program::link(&context, &devices, options.text(), &programs)
    });
    let (program, status) = match outcome {
        Ok((program, Ok(()))) => (Handle::give(program), cl::CL_SUCCESS),
        Ok((program, Err(error))) => (Handle::give(program), report(NAME, context, &error)),
        Err(status) => (Handle::NULL, status),
    };
    code.write(notify_after(status, program, notify, data));
    program
}

pub extern "C" fn info(
    handle: Handle<Program>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    call("clGetProgramInfo", handle, || {
        let (program, answer) = (handle.get()?, Answer::new(room, value, size));
        match (name, &program.origin) {
            (cl::CL_PROGRAM_REFERENCE_COUNT, _) => answer.uint(handle.references()?),
            (cl::CL_PROGRAM_CONTEXT, _) => answer.value(Handle::of(&program.context)),
            (cl::CL_PROGRAM_NUM_DEVICES, _) => answer.uint(program.devices.len() as cl_uint),
            (cl::CL_PROGRAM_DEVICES, _) => answer.list(&handles_of(&program.devices)),
            (cl::CL_PROGRAM_SOURCE, Origin::Source(source)) => answer.text(source),
            (cl::CL_PROGRAM_SOURCE, _) => answer.text(""),
            (cl::CL_PROGRAM_IL, Origin::Il { module, .. }) => answer.list(module),
            (cl::CL_PROGRAM_IL, _) => answer.reserve(0),
            (cl::CL_PROGRAM_BINARY_SIZES, _) => {
                let sizes =
                    program.binaries().into_iter().map(|binary| binary.map_or(0, |binary| binary.binary_size()));
                answer.list(&sizes.collect::<Vec<_>>())
            }
            (cl::CL_PROGRAM_BINARIES, _) => {
                answer.reserve(program.devices.len() * size_of::<Out<u8>>())?;
                for (target, binary) in
                    value.as_input().cast::<Out<u8>>().endless().take(program.devices.len()).zip(program.binaries())
                {
                    target.write_all(&binary.map(|binary| binary.to_binary()).unwrap_or_default());
                }
                Ok(())
            }
            (cl::CL_PROGRAM_NUM_KERNELS, _) => answer.value(program.linked()?.description().kernels.len()),
            (cl::CL_PROGRAM_KERNEL_NAMES, _) => {
                let linked = program.linked()?;
                answer
                    .text(linked.description().kernels.iter().map(|kernel| &*kernel.name).collect::<Vec<_>>().join(";"))
            }
            (cl::CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | cl::CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, _) => {
                answer.boolean(false)
            }
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn build_info(
    program: Handle<Program>,
    device: Handle<Device>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    call("clGetProgramBuildInfo", program, || {
        let (build, answer) = (program.get()?.build_for(&*device.get()?)?, Answer::new(room, value, size));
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
            cl::CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => answer
                .size(build.binary.and_then(|binary| Some(binary.description().globals.as_ref()?.size)).unwrap_or(0)),
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn create_with_built_in_kernels(
    context: Handle<Context>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    _names: In<c_char>,
    code: Out<cl_int>,
) -> Handle<Program> {
    create("clCreateProgramWithBuiltInKernels", context, code, || {
        context.get()?;
        devices.objects(count, "the device list")?;
        fail!(CL_INVALID_VALUE, "Weft has no built-in kernels")
    })
}
