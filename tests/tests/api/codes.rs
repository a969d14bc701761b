//! Calls whose outcome the specification's newer wording, or other drivers' habits, decide.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Child, Cl, Local, Owned, Program, Range, check, create, skip_unless};

use crate::calls::*;
use crate::images::{ONE_INT, description, image};
use crate::programs::{compile, link, object};

#[test]
fn a_program_of_another_context_is_neither_linked_nor_included() {
    let (cl, other) = (Cl::new(), Cl::new());
    let foreign = object(&other, INCREMENT);
    let linked = create(|code| unsafe {
        clLinkProgram(cl.context(), 0, null(), null(), 1, &foreign.raw(), None, null_mut(), code)
    });
    assert_eq!(linked, Err(CL_INVALID_CONTEXT));
    assert_eq!(compile(&cl.program_from_source(INCREMENT), Some((c"header.h", &foreign))), CL_INVALID_CONTEXT);
}

#[test]
fn images_and_samplers_that_are_null_foreign_or_empty_get_their_codes() {
    let (cl, other) = (Cl::new(), Cl::new());
    skip_unless!(cl.device_info::<u32>(CL_DEVICE_IMAGE_SUPPORT) != 0, "the device has no images");
    let kernel = cl.kernel("kernel void take(read_only image2d_t image, sampler_t sampler) {}");
    let foreign_image = image(&other, 0, ONE_INT, description(CL_MEM_OBJECT_IMAGE2D, [1; 3]), null_mut()).unwrap();
    let sampler = create(|code| unsafe { clCreateSamplerWithProperties(other.context(), null(), code) });
    let foreign_sampler = unsafe { Owned::new(sampler.unwrap(), clReleaseSampler) };
    assert_eq!(kernel.try_set(0, &Local(size_of::<cl_mem>())), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(kernel.try_set(0, &0usize), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(kernel.try_set(0, &foreign_image), Err(CL_INVALID_CONTEXT));
    assert_eq!(kernel.try_set(1, &foreign_sampler), Err(CL_INVALID_CONTEXT));
    for (kind, size) in [
        (CL_MEM_OBJECT_IMAGE1D, [0, 1, 1]),
        (CL_MEM_OBJECT_IMAGE2D, [1, 0, 1]),
        (CL_MEM_OBJECT_IMAGE3D, [1, 1, 0]),
        (CL_MEM_OBJECT_IMAGE2D_ARRAY, [1, 1, 0]),
    ] {
        assert_eq!(image(&cl, 0, ONE_INT, description(kind, size), null_mut()).err(), Some(CL_INVALID_IMAGE_SIZE));
    }
}

fn compiled_with(cl: &Cl, source: &str, options: &CStr) -> Program {
    let program = cl.program_from_source(source);
    check(unsafe { clCompileProgram(program.raw(), 0, null(), options.as_ptr(), 0, null(), null(), None, null_mut()) });
    program
}

#[test]
fn uniform_groups_can_be_asked_of_a_binary_and_of_any_linked_unit() {
    let cl = Cl::new();
    let buffer = cl.zeroed::<i32>(5);
    let run_ragged = |program: &Program| program.kernel("increment").try_run(Range::new([5]).group([2]), &[&buffer]);
    let binary = cl.build_with(INCREMENT, "-cl-std=CL3.0").binary();
    for (options, outcome) in [("", Ok(())), ("-cl-uniform-work-group-size", Err(CL_INVALID_WORK_GROUP_SIZE))] {
        let program = cl.program_from_binary(&binary).unwrap();
        program.try_build(options).unwrap();
        assert_eq!(run_ragged(&program), outcome, "{options}");
    }

    let main = compiled_with(&cl, INCREMENT, c"-cl-std=CL3.0");
    for (options, outcome) in [
        (c"-cl-std=CL3.0", Ok(())),
        (c"-cl-std=CL3.0 -cl-uniform-work-group-size", Err(CL_INVALID_WORK_GROUP_SIZE)),
        (c"-cl-std=CL1.2", Err(CL_INVALID_WORK_GROUP_SIZE)),
    ] {
        let helper = compiled_with(&cl, "int one(void) { return 1; }", options);
        let (library, _) = link(&cl, c"-create-library", &[&helper]);
        for unit in [&helper, &library] {
            assert_eq!(run_ragged(&link(&cl, c"", &[&main, unit]).0), outcome, "{options:?}");
        }
    }
    assert_eq!(buffer.read(), [3; 5]);
}

#[test]
fn a_linked_executable_may_be_built_and_a_library_may_not() {
    let cl = Cl::new();
    let (unit, buffer) = (object(&cl, INCREMENT), cl.buffer(&[1]));
    let (executable, _) = link(&cl, c"", &[&unit]);
    executable.try_build("").unwrap();
    executable.only_kernel().run(1, &[&buffer]);
    assert_eq!(buffer.read(), [2]);
    assert_eq!(link(&cl, c"-create-library", &[&unit]).0.try_build("").unwrap_err().code, CL_INVALID_OPERATION);
}

#[test]
fn other_vendors_hints_are_ignored_with_a_line_in_the_log() {
    const PERSISTENT_AMD: cl_mem_flags = 1 << 6;
    const FORCE_HOST_MEMORY_INTEL: cl_mem_flags = 1 << 20;
    const EXT_HOST_PTR_QCOM: cl_mem_flags = 1 << 29;
    let body = || {
        let cl = Cl::new();
        let create = |flag| unsafe { cl.try_buffer(CL_MEM_COPY_HOST_PTR | flag, 2, [3, 4].as_mut_ptr()) };
        for flag in [PERSISTENT_AMD, FORCE_HOST_MEMORY_INTEL] {
            assert_eq!(create(flag).unwrap().read(), [3, 4]);
        }
        assert_eq!(create(EXT_HOST_PTR_QCOM).err(), Some(CL_INVALID_VALUE));
    };
    Child::new().env("WEFT_LOG", "1").output(body, |output| {
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && log.contains("0x100000 are another vendor's"), "{log}");
    });
}
