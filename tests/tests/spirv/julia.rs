//! What OpenCL.jl needs: SPIR-V 1.4 from LLVM's back end, device addresses inside argument structs, and a fixed
//! sub-group size.

use std::{ffi::c_void, ptr};

use weft_tests::{Buffer, Cl, Range, check, create, query, skip_unless, sys::*};

use crate::tools::{assemble, build};

pub const MODULE: &str = include_str!("julia.spvasm");

// From cl_ext_buffer_device_address.
const CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT: u64 = 0x5000;
const CL_MEM_DEVICE_ADDRESS_EXT: u32 = 0x5001;
const CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT: u32 = 0x5002;

const COUNT: usize = 64;

/// A buffer that holds these values, and its address on the device.
fn addressed(cl: &Cl, values: &[f32]) -> (Buffer<f32>, u64) {
    let properties = [CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, CL_TRUE.into(), 0];
    let (size, host): (_, *mut c_void) = (size_of_val(values), values.as_ptr().cast_mut().cast());
    // SAFETY: the driver only reads `values`, the new handle gets one owner, and `query` passes a matching size.
    unsafe {
        let flags = CL_MEM_COPY_HOST_PTR;
        let raw =
            create(|code| clCreateBufferWithProperties(cl.context(), properties.as_ptr(), flags, size, host, code));
        let buffer = cl.adopt_buffer(raw.unwrap(), values.len());
        let address = query(|size, value, written| {
            clGetMemObjectInfo(buffer.raw(), CL_MEM_DEVICE_ADDRESS_EXT, size, value, written)
        });
        (buffer, address.unwrap())
    }
}

#[test]
fn a_kernel_reaches_its_arrays_through_addresses_in_structs() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_ext_buffer_device_address"), "the device's buffers have no addresses");
    skip_unless!(cl.has_sub_groups_of(16), "the device has no sub-groups of 16");
    assert!(cl.has_extension("cl_khr_il_program"));
    let kernel = build(&cl, &assemble(MODULE)).kernel("swap_halves");
    let values: Vec<f32> = (0..COUNT).map(|index| index as f32).collect();
    let ((_from, from_address), (to, to_address)) = (addressed(&cl, &values), addressed(&cl, &[0.0; COUNT]));
    let addresses = [from_address, to_address];
    // SAFETY: the list has that size.
    check(unsafe {
        clSetKernelExecInfo(
            kernel.raw(),
            CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT,
            size_of_val(&addresses),
            ptr::from_ref(&addresses).cast(),
        )
    });
    kernel.run(Range::new([COUNT]).group([32]), &[&[from_address, COUNT as u64], &[to_address, COUNT as u64]]);
    assert_eq!(to.read(), (0..COUNT).map(|index| (index ^ 8) as f32).collect::<Vec<_>>());
}
