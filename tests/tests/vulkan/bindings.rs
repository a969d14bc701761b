//! Pointers on a GPU without buffer device addresses.

use weft_tests::{Argument, Buffer, Cl, sys::*};

use crate::lavapipe::{Pose, on_each};

const UNADDRESSED: &[Pose] = &[Pose::Least, Pose::Haswell];

/// Integers enough that a buffer has a block of memory to itself.
const LARGE: usize = 40 << 18;

fn as_arguments(buffers: &[Buffer<i32>]) -> Vec<&dyn Argument> {
    buffers.iter().map(|buffer| buffer as &dyn Argument).collect()
}

/// A kernel that adds the first element of every other buffer to that of its first.
fn sum_of(buffers: usize) -> String {
    let parameters: Vec<_> = (0..buffers).map(|at| format!("global int *p{at}")).collect();
    let terms: Vec<_> = (0..buffers).map(|at| format!("*p{at}")).collect();
    format!("kernel void sum({}) {{ *p0 = {}; }}", parameters.join(", "), terms.join(" + "))
}

#[test]
fn a_kernel_may_have_more_buffers_than_the_gpu_has_bindings() {
    on_each(UNADDRESSED, |cl| {
        for count in [5, 140] {
            let buffers: Vec<_> = (1..=count).map(|value| cl.buffer(&[value])).collect();
            cl.kernel(&sum_of(buffers.len())).run(1, &as_arguments(&buffers));
            assert_eq!(buffers[0].read(), [count * (count + 1) / 2]);
        }
    });
}

#[test]
fn large_buffers_are_limited_to_the_bindings() {
    on_each(&[Pose::Least], |cl| {
        let buffers: Vec<_> = (1..=5).map(|value| cl.buffer(&vec![value; LARGE])).collect();
        let kernel = cl.kernel(&sum_of(5));
        kernel.set(&as_arguments(&buffers));
        assert_eq!(kernel.try_enqueue(1).err(), Some(CL_OUT_OF_RESOURCES));
        // The two that share a binding lie in different blocks.
        kernel.run(1, &[&buffers[0], &buffers[1], &buffers[2], &buffers[3], &buffers[2]]);
        assert_eq!(buffers[0].read()[..2], [13, 1]);
    });
}

#[test]
fn a_pointer_in_memory_serves_a_later_launch() {
    let source = "typedef struct { global int *to; } Link;
        kernel void tie(global Link *links, global int *a, global int *b) { links[0].to = a + 1; links[1].to = b; }
        kernel void follow(global Link *links, global int *b, global int *a) { *links[get_global_id(0)].to += 10; }";
    on_each(UNADDRESSED, |cl| {
        let program = cl.build(source);
        let links = cl.zeroed::<u64>(2);
        let a = cl.buffer(&vec![1; LARGE]);
        let b = cl.buffer(&vec![2; LARGE]);
        program.kernel("tie").run(1, &[&links, &a, &b]);
        program.kernel("follow").run(2, &[&links, &b, &a]);
        assert_eq!([&a.read()[..2], &b.read()[..2]], [[1, 11], [12, 2]]);
    });
}

#[test]
fn arguments_may_be_null_or_the_same_buffer() {
    let source = "kernel void alias(global int *a, global int *b, global int *absent) {
        a[0] = 1;
        b[0] = 2;
        a[1] = a[0] + (absent ? *absent : 40) + 100 * (a == b);
    }";
    on_each(UNADDRESSED, |cl| {
        let buffer = cl.zeroed::<i32>(2);
        cl.kernel(source).run(1, &[&buffer, &buffer, &0u64]);
        assert_eq!(buffer.read(), [2, 142]);
    });
}

#[test]
fn one_pointer_reaches_constants_variables_and_arguments() {
    let source = "global int counts[2] = {5, 6};
        constant int table[3] = {100, 200, 300};
        typedef struct { int values[50]; } Big;
        kernel void gather(global int *out, constant int *given, Big big) {
            int i = get_global_id(0), own = 7;
            int *places[3] = {counts + 1, out + 3, &own};
            out[i] = *places[i] + (i == 1 ? given : table)[i] + big.values[i];
        }";
    on_each(UNADDRESSED, |cl| {
        let out = cl.buffer(&[0, 0, 0, 9]);
        cl.kernel_with(source, "-cl-std=CL3.0").run(3, &[&out, &cl.buffer(&[0, 20]), &[1000i32; 50]]);
        assert_eq!(out.read(), [1106, 1029, 1307, 9]);
    });
}

#[test]
fn the_device_reports_its_limits() {
    on_each(&[Pose::Least], |cl: &Cl| {
        assert_eq!(cl.device_text(CL_DEVICE_PROFILE), "EMBEDDED_PROFILE");
        assert!(cl.has_extension("cles_khr_int64") && !cl.has_extension("cl_ext_buffer_device_address"));
        assert_eq!(cl.device_info::<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), 128 << 20);
        assert_eq!(cl.device_info::<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE), 512 << 20);
        assert_eq!(cl.device_info::<cl_uint>(CL_DEVICE_MAX_CONSTANT_ARGS), 3);
        assert_eq!(cl.device_info::<cl_uint>(CL_DEVICE_MAX_READ_IMAGE_ARGS), 1);

        let largest = cl.zeroed::<i32>(32 << 20);
        cl.kernel("kernel void last(global int *all) { all[(32 << 20) - 1] = __EMBEDDED_PROFILE__; }")
            .run(1, &[&largest]);
        assert_eq!(largest.read().last(), Some(&1));
    });
}
