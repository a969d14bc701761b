//! Shared virtual memory and device addresses.

use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;

use weft_tests::sys::*;
use weft_tests::{Cl, Code, check, platform, skip_unless};

use crate::calls::{INCREMENT, fill, info, map, memory, sub_buffer, unmap, wait};

const FOLLOW: &str = "
    typedef struct { global int *target; } Link;
    kernel void follow(global Link *link) { *link->target += 1; }";

fn has_svm(cl: &Cl, level: u64) -> bool {
    cl.device_info::<u64>(CL_DEVICE_SVM_CAPABILITIES) & level != 0
}

#[test]
fn a_kernel_follows_a_pointer_that_the_host_left_in_svm() {
    let cl = Cl::new();
    skip_unless!(has_svm(&cl, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER), "the device has no SVM");
    let (kernel, queue, mut result) = (cl.kernel_with(FOLLOW, "-cl-std=CL3.0"), cl.queue(), [0i32; 2]);
    unsafe {
        let both @ [link, target] = [(); 2].map(|()| clSVMAlloc(cl.context(), CL_MEM_READ_WRITE, 8, 0));
        check(clEnqueueSVMMemFill(queue, target, [41].as_ptr().cast(), 4, 8, 0, null(), null_mut()));
        check(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, link, 8, 0, null(), null_mut()));
        *link.cast() = target.add(4);
        check(clEnqueueSVMUnmap(queue, link, 0, null(), null_mut()));
        check(clSetKernelArgSVMPointer(kernel.raw(), 0, link));
        check(clSetKernelExecInfo(kernel.raw(), CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, (&raw const target).cast()));
        kernel.run(1, &[]);
        let mut copy =
            |size| clEnqueueSVMMemcpy(queue, CL_TRUE, result.as_mut_ptr().cast(), target, size, 0, null(), null_mut());
        assert_eq!([copy(9), copy(8)], [CL_INVALID_VALUE, CL_SUCCESS]);
        check(clEnqueueSVMFree(queue, 2, both.as_ptr().cast(), None, null_mut(), 0, null(), null_mut()));
    }
    cl.finish();
    assert_eq!(result, [41, 42]);
}

#[test]
fn bad_svm_allocations_give_null() {
    let cl = Cl::new();
    for (flags, size, alignment) in [(0, 0, 0), (0, usize::MAX, 0), (0, 8, 3), (CL_MEM_SVM_ATOMICS, 8, 0)] {
        assert!(unsafe { clSVMAlloc(cl.context(), flags, size, alignment) }.is_null());
    }
}

#[test]
fn system_svm_takes_any_pointer() {
    let cl = Cl::new();
    skip_unless!(has_svm(&cl, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM), "the device has no system SVM");
    let (kernel, mut values) = (cl.kernel(INCREMENT), vec![1; 100]);
    check(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 0, values.as_mut_ptr().cast()) });
    kernel.run(100, &[]);
    assert_eq!(values, [2; 100]);
}

#[test]
fn float_atomics_of_the_host_and_a_kernel_lose_nothing() {
    const ITEMS: usize = 1 << 20;
    let cl = Cl::new();
    skip_unless!(has_svm(&cl, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM), "the device has no system SVM");
    let source = "kernel void add(global atomic_float *sum) {
        atomic_fetch_add_explicit(sum, 1.0f, memory_order_relaxed, memory_scope_all_devices);
    }";
    let (kernel, sum) = (cl.kernel_with(source, "-cl-std=CL3.0"), AtomicU32::new(0));
    check(unsafe { clSetKernelArgSVMPointer(kernel.raw(), 0, sum.as_ptr().cast()) });
    // The first launch waits for its code, and the host would be done by then.
    kernel.run(ITEMS, &[]);
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..ITEMS {
                sum.fetch_update(Relaxed, Relaxed, |bits| Some((f32::from_bits(bits) + 1.0).to_bits())).unwrap();
            }
        });
        kernel.run(ITEMS, &[]);
    });
    assert_eq!(f32::from_bits(sum.into_inner()), 3.0 * ITEMS as f32);
}

#[test]
fn device_addresses_work_as_arguments_and_inside_buffers() {
    let cl = Cl::new();
    let properties = [CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1, 0];
    let target = memory(|code| unsafe {
        clCreateBufferWithProperties(cl.context(), properties.as_ptr(), 0, 256, null_mut(), code)
    })
    .unwrap();
    let address: u64 = info(clGetMemObjectInfo, target.raw(), CL_MEM_DEVICE_ADDRESS_EXT);
    let part = sub_buffer(target.raw(), 0, 128, 4).unwrap();
    assert_eq!(info::<u64>(clGetMemObjectInfo, part.raw(), CL_MEM_DEVICE_ADDRESS_EXT), address + 128);
    check(wait(&fill(cl.queue(), target.raw(), 0, &[])));

    let (increment, follow) = (cl.kernel(INCREMENT), cl.kernel_with(FOLLOW, "-cl-std=CL3.0"));
    unsafe {
        let set = clGetExtensionFunctionAddressForPlatform(platform(), c"clSetKernelArgDevicePointerEXT".as_ptr());
        let set = std::mem::transmute::<*mut std::ffi::c_void, Option<extern "C" fn(cl_kernel, u32, u64) -> Code>>(set);
        check(set.unwrap()(increment.raw(), 0, address + 4));
        check(clSetKernelExecInfo(follow.raw(), CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT, 8, (&raw const address).cast()));
    }
    increment.run(2, &[]);
    follow.run(1, &[&cl.buffer(&[address + 8])]);
    let values = map(&cl, target.raw(), CL_MAP_READ, 4).unwrap();
    assert_eq!(unsafe { *values.cast::<[i32; 4]>() }, [0, 1, 2, 0]);
    unmap(&cl, target.raw(), values).unwrap();
}
