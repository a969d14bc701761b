//! Kernel objects, their arguments and the checks before a launch.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Child, Cl, Local, Owned, Range, check, create, query_text, skip_unless};

use crate::calls::*;

const SCALE: &str = "
    kernel void scale(global int *a, local int *scratch, int by) {
        scratch[get_local_id(0)] = by;
        a[get_global_id(0)] *= scratch[get_local_id(0)];
    }";

#[test]
fn bad_arguments_are_refused() {
    let (cl, other) = (Cl::new(), Cl::new());
    let kernel = cl.kernel(SCALE);
    assert_eq!(kernel.try_set(3, &1), Err(CL_INVALID_ARG_INDEX));
    assert_eq!(kernel.try_set(2, &1i64), Err(CL_INVALID_ARG_SIZE));
    assert_eq!(kernel.try_set(2, &Local(4)), Err(CL_INVALID_ARG_VALUE));
    assert_eq!(kernel.try_set(1, &1), Err(CL_INVALID_ARG_VALUE));
    assert_eq!(kernel.try_set(0, &1), Err(CL_INVALID_ARG_SIZE));
    assert_eq!(kernel.try_set(0, &cl.queue()), Err(CL_INVALID_MEM_OBJECT));
    assert_eq!(kernel.try_set(0, &other.buffer(&[0])), Err(CL_INVALID_CONTEXT));
    assert_eq!(kernel.try_enqueue(1).err(), Some(CL_INVALID_KERNEL_ARGS));
}

#[test]
fn as_intel_names_an_architecture_and_takes_a_long_that_fits_an_int() {
    Child::new().env("WEFT_AS_INTEL", "1").run(|| {
        let cl = Cl::new();
        assert_eq!(cl.device_info::<cl_uint>(CL_DEVICE_IP_VERSION_INTEL), 0x0300_0000);
        let kernel = cl.kernel(SCALE);
        for (given, taken) in [(-7, -7), (i64::from(u32::MAX), -1), (i64::from(i32::MIN), i32::MIN)] {
            let buffer = cl.buffer(&[1]);
            kernel.run(1, &[&buffer, &Local(4), &given]);
            assert_eq!(buffer.read(), [taken]);
        }
        for too_large in [1 << 32, i64::from(i32::MIN) - 1] {
            assert_eq!(kernel.try_set(2, &too_large), Err(CL_INVALID_ARG_SIZE));
        }
        let of_float = cl.kernel("kernel void store(global float *a, float value) { *a = value; }");
        assert_eq!(of_float.try_set(1, &0.0f64), Err(CL_INVALID_ARG_SIZE));
    });
}

#[test]
fn bad_sizes_are_refused() {
    let cl = Cl::new();
    let (kernel, buffer) = (cl.kernel(SCALE), cl.buffer(&[1; 8]));
    kernel.set(&[&buffer, &Local(32), &2]);
    let most = kernel.group_info::<usize>(CL_KERNEL_WORK_GROUP_SIZE);
    for (range, code) in [
        (Range::new([1; 4]), CL_INVALID_WORK_DIMENSION),
        (Range::new([8]).group([3]), CL_INVALID_WORK_GROUP_SIZE),
        (Range::new([8]).group([0]), CL_INVALID_WORK_GROUP_SIZE),
        (Range::new([most, 2]).group([most, 2]), CL_INVALID_WORK_GROUP_SIZE),
        (Range::new([1 << 40]).group([1 << 40]), CL_INVALID_WORK_ITEM_SIZE),
        (Range::new([8]).offset([usize::MAX - 4]), CL_INVALID_GLOBAL_OFFSET),
        (Range::new([1 << 40; 2]), CL_INVALID_GLOBAL_WORK_SIZE),
    ] {
        assert_eq!(kernel.try_enqueue(range.clone()).err(), Some(code), "{range:?}");
    }
    assert_eq!(kernel.try_run(8, &[&buffer, &Local(usize::MAX)]), Err(CL_OUT_OF_RESOURCES));
    kernel.run(0, &[&buffer, &Local(32)]);
    assert_eq!(buffer.read(), [1; 8]);
}

#[test]
fn a_required_group_size_is_used_and_enforced() {
    let cl = Cl::new();
    let source = "__attribute__((reqd_work_group_size(4, 1, 1)))
        kernel void size(global int *a) { a[get_global_id(0)] = get_local_size(0); }";
    let (kernel, buffer) = (cl.kernel(source), cl.zeroed::<i32>(16));
    kernel.run(16, &[&buffer]);
    assert_eq!(buffer.read(), [4; 16]);
    assert_eq!(kernel.try_enqueue(Range::new([16]).group([8])).err(), Some(CL_INVALID_WORK_GROUP_SIZE));
}

#[test]
fn a_launch_and_a_clone_keep_the_arguments_of_their_moment() {
    let cl = Cl::new();
    let (kernel, buffer, gate) = (cl.kernel(SCALE), cl.buffer(&[1]), user_event(&cl));
    barrier(cl.queue(), &[&gate]);
    kernel.set(&[&buffer, &Local(4), &2]);
    kernel.try_enqueue(1).unwrap();
    kernel.try_set(2, &3).unwrap();
    let clone = unsafe { Owned::new(create(|code| clCloneKernel(kernel.raw(), code)).unwrap(), clReleaseKernel) };
    kernel.try_set(2, &100).unwrap();
    check(unsafe { clEnqueueNDRangeKernel(cl.queue(), clone.raw(), 1, null(), &1, null(), 0, null(), null_mut()) });
    set_state(&gate, CL_COMPLETE);
    assert_eq!(buffer.read(), [6]);
}

#[test]
fn a_kernel_describes_itself() {
    let cl = Cl::new();
    let kernel = cl.kernel(SCALE);
    let text = |name| {
        query_text(|size, value, written| unsafe { clGetKernelArgInfo(kernel.raw(), 1, name, size, value, written) })
    };
    assert_eq!([text(CL_KERNEL_ARG_NAME).unwrap(), text(CL_KERNEL_ARG_TYPE_NAME).unwrap()], ["scratch", "int*"]);
    assert_eq!(info::<u32>(clGetKernelInfo, kernel.raw(), CL_KERNEL_NUM_ARGS), 3);
    kernel.try_set(1, &Local(1000)).unwrap();
    assert_eq!(kernel.group_info::<u64>(CL_KERNEL_LOCAL_MEM_SIZE), 1000);
}

#[test]
fn a_native_kernel_gets_its_buffers_as_pointers() {
    extern "C" fn add(arguments: *mut c_void) {
        let [pointer, amount] = unsafe { *arguments.cast::<[usize; 2]>() };
        unsafe { *(pointer as *mut i32) += amount as i32 };
    }
    let cl = Cl::new();
    skip_unless!(
        cl.device_info::<u64>(CL_DEVICE_EXECUTION_CAPABILITIES) & CL_EXEC_NATIVE_KERNEL != 0,
        "no native kernels"
    );
    let buffer = cl.buffer(&[1]);
    let mut arguments = [buffer.raw() as usize, 41];
    let start: *mut c_void = arguments.as_mut_ptr().cast();
    check(unsafe {
        clEnqueueNativeKernel(
            cl.queue(),
            Some(add),
            start,
            16,
            1,
            &buffer.raw(),
            &start.cast_const(),
            0,
            null(),
            null_mut(),
        )
    });
    assert_eq!(buffer.read(), [42]);
}

#[test]
fn printf_s_output_has_appeared_when_its_launch_completes() {
    let body = || {
        let cl = Cl::new();
        let kernel = cl.kernel(r#"kernel void say(int n) { printf("launch %d\n", n); }"#);
        for number in 0..3 {
            kernel.set(&[&number]);
            kernel.try_enqueue(1).unwrap();
        }
        cl.finish();
        println!("host");
    };
    Child::new().stdout(body, |text| assert_eq!(text, "launch 0\nlaunch 1\nlaunch 2\nhost\n"));
}
