//! The making of programs, and their building, compiling and linking.

use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{Context, Device, Program, Result, ensure, headroom};

use crate::entry::{call, check_callback, create, report, run};
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, InArray, Out, OutArray, Text};

type Notify = Option<extern "C" fn(RawHandle<Program>, Address)>;

pub unsafe extern "C" fn create_with_source(
    context: Handle<Context>,
    count: cl_uint,
    strings: InArray<InArray<u8>>,
    lengths: InArray<usize>,
    code: Out<cl_int>,
) -> RawHandle<Program> {
    create("clCreateProgramWithSource", context, code, || {
        let context = context.get()?;
        // SAFETY: the application passes `count` strings.
        let strings = unsafe { strings.nonempty_list(count, "the list of strings") }?;
        // SAFETY: and as many lengths, or null.
        let lengths = unsafe { lengths.slice(count as usize) };
        let mut source = Vec::new();
        for (index, string) in strings.iter().enumerate() {
            ensure!(!string.is_null(), CL_INVALID_VALUE, "string {index} is null");
            let text = match lengths.get(index) {
                // SAFETY: a string with no length ends with a NUL.
                None | Some(0) => unsafe { string.until_nul() },
                // SAFETY: any other has its length.
                Some(&length) => unsafe { string.slice(length) },
            };
            // Applications often count the terminator, or give the size of a buffer with stale bytes after it.
            let text = text.split(|&byte| byte == 0).next().unwrap_or_default();
            if source.len() + text.len() > source.capacity() {
                headroom::check_for_copy(source.len() + text.len())?;
            }
            source.extend(text);
        }
        Ok(Program::from_source(&context, source))
    })
}

pub unsafe extern "C" fn create_with_il(
    context: Handle<Context>,
    module: InArray<u8>,
    size: usize,
    code: Out<cl_int>,
) -> RawHandle<Program> {
    create("clCreateProgramWithIL", context, code, || {
        let context = context.get()?;
        // SAFETY: the application passes `size` bytes.
        let module = unsafe { module.slice(size) };
        ensure!(!module.is_empty(), CL_INVALID_VALUE, "the module is null or empty");
        Program::from_il(&context, module)
    })
}

pub unsafe extern "C" fn create_with_binary(
    context: Handle<Context>,
    count: cl_uint,
    devices: InArray<Handle<Device>>,
    sizes: InArray<usize>,
    binaries: InArray<InArray<u8>>,
    statuses: OutArray<cl_int>,
    code: Out<cl_int>,
) -> RawHandle<Program> {
    create("clCreateProgramWithBinary", context, code, || {
        let context = context.get()?;
        // SAFETY: the application passes `count` devices.
        let devices = unsafe { devices.nonempty_objects(count, "the device list") }?;
        // SAFETY: and a binary for each.
        let binaries = unsafe { binaries.list(count, "the list of binaries") }?;
        // SAFETY: and a size for each.
        let sizes = unsafe { sizes.list(count, "the list of sizes") }?;
        // SAFETY: each binary has its size.
        let binaries = binaries.iter().zip(sizes).map(|(binary, &size)| unsafe { binary.slice(size) });
        let loaded: Vec<_> = binaries.map(Program::load_binary).collect();
        let code_of = |loaded: &Result<_>| loaded.as_ref().map_or_else(|error| error.code(), |_| cl::CL_SUCCESS);
        let codes: Vec<_> = loaded.iter().map(code_of).collect();
        // SAFETY: there is room for a status for each.
        unsafe { statuses.write(&codes) };
        Program::from_binaries(&context, devices, loaded)
    })
}

pub unsafe extern "C" fn create_with_built_in_kernels(
    context: Handle<Context>,
    count: cl_uint,
    devices: InArray<Handle<Device>>,
    names: Text,
    code: Out<cl_int>,
) -> RawHandle<Program> {
    create("clCreateProgramWithBuiltInKernels", context, code, || {
        let context = context.get()?;
        // SAFETY: the application passes `count` devices.
        let devices = unsafe { devices.nonempty_objects(count, "the device list") }?;
        Program::from_built_in_kernels(&context, &devices, &String::from_utf8_lossy(names.bytes()))
    })
}

pub unsafe extern "C" fn set_specialization(
    program: Handle<Program>,
    id: cl_uint,
    size: usize,
    value: InArray<u8>,
) -> cl_int {
    // SAFETY: the application passes `size` bytes.
    let value = unsafe { value.slice(size) };
    call("clSetProgramSpecializationConstant", program, || program.get()?.specialize(id, value))
}

/// Builds run on the calling thread. The callback follows if one was tried, whatever came of it.
fn notify_if_tried(code: cl_int, program: RawHandle<Program>, notify: Notify, data: Address) {
    let was_tried = matches!(
        code,
        cl::CL_SUCCESS | cl::CL_BUILD_PROGRAM_FAILURE | cl::CL_COMPILE_PROGRAM_FAILURE | cl::CL_LINK_PROGRAM_FAILURE
    );
    if was_tried && let Some(notify) = notify {
        notify(program, data);
    }
}

pub unsafe extern "C" fn build(
    program: Handle<Program>,
    count: cl_uint,
    devices: InArray<Handle<Device>>,
    options: Text,
    notify: Notify,
    data: Address,
) -> cl_int {
    let code = call("clBuildProgram", program, || {
        let program = program.to_arc()?;
        headroom::check_for_new_work()?;
        // SAFETY: the application passes `count` devices.
        let devices = unsafe { devices.objects(count, "the device list") }?;
        check_callback(&notify, data)?;
        program.build(&devices, options.bytes())
    });
    notify_if_tried(code, program.raw(), notify, data);
    code
}

pub unsafe extern "C" fn compile(
    program: Handle<Program>,
    count: cl_uint,
    devices: InArray<Handle<Device>>,
    options: Text,
    header_count: cl_uint,
    headers: InArray<Handle<Program>>,
    names: InArray<Text>,
    notify: Notify,
    data: Address,
) -> cl_int {
    let code = call("clCompileProgram", program, || {
        let program = program.to_arc()?;
        headroom::check_for_new_work()?;
        // SAFETY: the application passes `count` devices.
        let devices = unsafe { devices.objects(count, "the device list") }?;
        // SAFETY: and `header_count` names.
        let names = unsafe { names.list(header_count, "the list of header names") }?;
        // SAFETY: and as many headers.
        let headers = unsafe { headers.objects(header_count, "the list of headers") }?;
        let headers: Vec<_> = names.iter().map(Text::bytes).zip(headers).collect();
        check_callback(&notify, data)?;
        program.compile(&devices, options.bytes(), &headers)
    });
    notify_if_tried(code, program.raw(), notify, data);
    code
}

pub unsafe extern "C" fn link(
    context: Handle<Context>,
    count: cl_uint,
    devices: InArray<Handle<Device>>,
    options: Text,
    program_count: cl_uint,
    programs: InArray<Handle<Program>>,
    notify: Notify,
    data: Address,
    code: Out<cl_int>,
) -> RawHandle<Program> {
    const NAME: &str = "clLinkProgram";
    let outcome = run(NAME, context, || {
        let context = context.get()?;
        headroom::check_for_new_work()?;
        // SAFETY: the application passes `count` devices.
        let devices = unsafe { devices.objects(count, "the device list") }?;
        // SAFETY: and `program_count` programs.
        let programs = unsafe { programs.nonempty_objects(program_count, "the list of programs") }?;
        check_callback(&notify, data)?;
        Program::link(&context, &devices, options.bytes(), &programs)
    });
    let (program, status) = match outcome {
        Ok((program, Ok(()))) => (RawHandle::retained(program), cl::CL_SUCCESS),
        // A link that was tried and failed still gives a program, which holds the log.
        Ok((program, Err(error))) => (RawHandle::retained(program), report(NAME, context, &error)),
        Err(status) => (RawHandle::NULL, status),
    };
    notify_if_tried(status, program, notify, data);
    code.write(status);
    program
}
