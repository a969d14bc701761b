//! The example fixed-function device.

use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Child, Cl, Range, build_folder, check, create, devices, query_text};

use crate::libraries::{example, self_test, weft, with_plugins};

fn run_both_kernels() {
    let cl = Cl::new();
    assert_eq!(cl.device_info::<u64>(CL_DEVICE_TYPE), CL_DEVICE_TYPE_CUSTOM);
    assert_eq!(cl.device_text(CL_DEVICE_BUILT_IN_KERNELS), "threshold;crc32");
    let program = cl.program_from_built_in_kernels("crc32; threshold").unwrap();
    let out = cl.buffer(&[7u8; 5]);
    program
        .kernel("threshold")
        .run(Range::new([4]).offset([1]), &[&out, &cl.buffer(&[200u8, 99, 100, 0, 255]), &100u8]);
    assert_eq!(out.read(), [7, 0, 255, 0, 255]);
    let sums = cl.zeroed::<u32>(2);
    program.kernel("crc32").run(2, &[&sums, &cl.buffer(b"123456789123456789"), &9u32]);
    assert_eq!(sums.read(), [0xcbf4_3926; 2]);
}

#[test]
fn its_kernels_run() {
    with_plugins(example("fixed_function")).run(run_both_kernels);
}

#[test(linux_for = "sh")]
fn its_kernels_run_on_a_server() {
    let (plugin, weft) = (example("fixed_function"), build_folder().join("weft"));
    let server = format!("exec:env WEFT_DEVICES=plugin WEFT_PLUGINS={plugin:?} {weft:?} serve --stdio");
    Child::new().env("WEFT_DEVICES", "remote").env("WEFT_REMOTES", server).run(run_both_kernels);
}

#[test]
fn it_passes_the_self_tests_transfers() {
    self_test(&mut weft(example("fixed_function")), "fixed-function", "transfers");
}

#[test]
fn arguments_are_checked_and_described_as_declared() {
    with_plugins(example("fixed_function")).run(|| {
        let cl = Cl::new();
        let program = cl.program_from_built_in_kernels("threshold").unwrap();
        assert_eq!(program.try_kernel("crc32").unwrap_err(), CL_INVALID_KERNEL_NAME);
        let kernel = program.kernel("threshold");
        assert_eq!(kernel.try_set(2, &1u32), Err(CL_INVALID_ARG_SIZE));
        let name = query_text(|size, value, written| unsafe {
            clGetKernelArgInfo(kernel.raw(), 2, CL_KERNEL_ARG_NAME, size, value, written)
        });
        assert_eq!(name.unwrap(), "level");
        assert_eq!(kernel.group_info::<[usize; 3]>(CL_KERNEL_GLOBAL_WORK_SIZE), [usize::MAX; 3]);
        for names in ["", "threshold;blur"] {
            assert_eq!(cl.program_from_built_in_kernels(names).unwrap_err(), CL_INVALID_VALUE);
        }
    });
}

#[test]
fn it_has_no_compiler_and_is_not_the_default_device() {
    with_plugins(example("fixed_function")).run(|| {
        let cl = Cl::new();
        assert_eq!(cl.device_info::<u32>(CL_DEVICE_COMPILER_AVAILABLE), CL_FALSE);
        assert!(!cl.has_extension("cl_khr_il_program"));
        assert_eq!(cl.try_build("kernel void crc32() {}", "").unwrap_err().code, CL_COMPILER_NOT_AVAILABLE);
        assert_eq!(devices(CL_DEVICE_TYPE_DEFAULT), devices(CL_DEVICE_TYPE_CPU));
    });
}

#[test]
fn it_shares_a_context_and_a_buffer_with_the_cpu() {
    with_plugins(example("fixed_function")).run(|| unsafe {
        let both @ [custom, cpu] = devices(CL_DEVICE_TYPE_ALL).try_into().unwrap();
        let context = create(|code| clCreateContext(null(), 2, both.as_ptr(), None, null_mut(), code)).unwrap();
        let buffer = create(|code| clCreateBuffer(context, 0, 4, null_mut(), code)).unwrap();
        let source = c"kernel void ramp(global uchar *a) { a[get_global_id(0)] = 50 * get_global_id(0); }";
        let compiled = create(|code| clCreateProgramWithSource(context, 1, &source.as_ptr(), null(), code)).unwrap();
        check(clBuildProgram(compiled, 1, &cpu, null(), None, null_mut()));
        let names = c"threshold".as_ptr();
        let fixed = create(|code| clCreateProgramWithBuiltInKernels(context, 2, both.as_ptr(), names, code)).unwrap();
        let ramp = create(|code| clCreateKernel(compiled, c"ramp".as_ptr(), code)).unwrap();
        let threshold = create(|code| clCreateKernel(fixed, names, code)).unwrap();
        for (kernel, index) in [(ramp, 0), (threshold, 0), (threshold, 1)] {
            check(clSetKernelArg(kernel, index, size_of_val(&buffer), (&raw const buffer).cast()));
        }
        check(clSetKernelArg(threshold, 2, 1, [100u8].as_ptr().cast()));
        let queue = |device| create(|code| clCreateCommandQueueWithProperties(context, device, null(), code)).unwrap();
        let [on_custom, on_cpu] = [custom, cpu].map(queue);
        let [mut written, mut cut] = [null_mut(); 2];
        check(clEnqueueNDRangeKernel(on_cpu, ramp, 1, null(), &4, null(), 0, null(), &mut written));
        check(clEnqueueNDRangeKernel(on_custom, threshold, 1, null(), &4, null(), 1, &written, &mut cut));
        let mut pixels = [1u8; 4];
        check(clEnqueueReadBuffer(on_cpu, buffer, CL_TRUE, 0, 4, pixels.as_mut_ptr().cast(), 1, &cut, null_mut()));
        assert_eq!(pixels, [0, 0, 255, 255]);
    });
}
