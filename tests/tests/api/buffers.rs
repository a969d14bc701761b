//! Buffers and the commands on them.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use weft_tests::sys::*;
use weft_tests::{Cl, check};

use crate::calls::{INCREMENT, fill, info, map, sub_buffer, unmap};

#[test]
fn bad_flags_sizes_and_pointers_are_refused() {
    let cl = Cl::new();
    let mut host = [0; 4];
    let too_many = cl.device_info::<u64>(CL_DEVICE_MAX_MEM_ALLOC_SIZE) as usize / 4 + 1;
    for (flags, count, pointer, code) in [
        (0, 0, null_mut(), CL_INVALID_BUFFER_SIZE),
        (0, too_many, null_mut(), CL_INVALID_BUFFER_SIZE),
        (1 << 40, 4, null_mut(), CL_INVALID_VALUE),
        (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, null_mut(), CL_INVALID_VALUE),
        (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 4, host.as_mut_ptr(), CL_INVALID_VALUE),
        (CL_MEM_USE_HOST_PTR, 4, null_mut(), CL_INVALID_HOST_PTR),
        (0, 4, host.as_mut_ptr(), CL_INVALID_HOST_PTR),
    ] {
        assert_eq!(unsafe { cl.try_buffer::<i32>(flags, count, pointer) }.err(), Some(code), "flags {flags:#x}");
    }
}

#[test]
fn memory_that_cannot_be_had_is_an_error() {
    let cl = Cl::new();
    weft_tests::skip_unless!(cl.is_cpu(), "it would take all of a shared GPU's memory");
    // In a process of its own, so that other tests can still allocate.
    weft_tests::Child::new().run(|| {
        let (most, total) =
            (cl.device_info::<u64>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), cl.device_info::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE));
        let allocate = || unsafe { cl.try_buffer::<u8>(0, most as usize, null_mut()) };
        let mut attempts: Vec<_> = (0..=total / most).map(|_| allocate()).collect();
        assert_eq!(attempts.pop().unwrap().err(), Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        drop(attempts);
        assert_eq!(cl.buffer(&[7]).read(), [7]);
    });
}

#[test]
fn weft_cpu_memory_bounds_what_is_reported_and_given_out() {
    let child = weft_tests::Child::new().env("WEFT_DEVICES", "cpu").env("OPENCL_TEST_DEVICE", "");
    child.env("WEFT_CPU_MEMORY", "100M").run(|| {
        let cl = Cl::new();
        assert_eq!(cl.device_info::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE), 100 << 20);
        let allocate = |megabytes: usize| unsafe { cl.try_buffer::<u8>(0, megabytes << 20, null_mut()) };
        let errors = [51, 50, 50, 1].map(allocate).map(Result::err);
        assert_eq!(errors, [Some(CL_INVALID_BUFFER_SIZE), None, None, Some(CL_MEM_OBJECT_ALLOCATION_FAILURE)]);
    });
}

#[test]
fn ranges_outside_a_buffer_are_refused() {
    let cl = Cl::new();
    let (buffer, mut host) = (cl.zeroed::<u8>(16), [0u8; 32]);
    let mut read = |offset, size| unsafe {
        clEnqueueReadBuffer(
            cl.queue(),
            buffer.raw(),
            CL_TRUE,
            offset,
            size,
            host.as_mut_ptr().cast(),
            0,
            null(),
            null_mut(),
        )
    };
    assert_eq!([read(8, 8), read(8, 9), read(usize::MAX, 2)], [CL_SUCCESS, CL_INVALID_VALUE, CL_INVALID_VALUE]);
    let copy =
        |to| unsafe { clEnqueueCopyBuffer(cl.queue(), buffer.raw(), buffer.raw(), 0, to, 8, 0, null(), null_mut()) };
    assert_eq!([copy(7), copy(8), copy(9)], [CL_MEM_COPY_OVERLAP, CL_SUCCESS, CL_INVALID_VALUE]);
}

#[test]
fn a_sub_buffer_shares_its_parent_s_bytes_and_keeps_them_alive() {
    let cl = Cl::new();
    let parent = cl.zeroed::<i32>(96);
    let middle = sub_buffer(parent.raw(), 0, 128, 128).unwrap();
    fill(cl.queue(), middle.raw(), 5, &[]);
    cl.kernel(INCREMENT).run(32, &[&middle]);
    assert_eq!(parent.read(), [[0; 32], [6; 32], [0; 32]].concat());

    assert_eq!(sub_buffer(parent.raw(), 0, 4, 4).err(), Some(CL_MISALIGNED_SUB_BUFFER_OFFSET));
    assert_eq!(sub_buffer(parent.raw(), 0, 256, 132).err(), Some(CL_INVALID_VALUE));
    assert_eq!(sub_buffer(middle.raw(), 0, 0, 4).err(), Some(CL_INVALID_MEM_OBJECT));
    drop(parent);
    let pointer = map(&cl, middle.raw(), CL_MAP_READ, 32).unwrap();
    assert_eq!(unsafe { *pointer.add(31) }, 6);
    unmap(&cl, middle.raw(), pointer).unwrap();
}

#[test]
fn a_lent_pointer_of_any_alignment_is_what_a_map_returns() {
    let cl = Cl::new();
    let kernel = cl.kernel("kernel void twice(global int16 *a) { a[get_global_id(0)] *= 2; }");
    let mut host: Vec<i32> = (0..257).collect();
    let start = host[1..].as_mut_ptr();
    let buffer = unsafe { cl.try_buffer(CL_MEM_USE_HOST_PTR, 256, start) }.unwrap();
    kernel.run(16, &[&buffer]);
    assert_eq!(map(&cl, buffer.raw(), CL_MAP_READ, 256), Ok(start));
    assert!((1..257).all(|index| host[index] == 2 * index as i32));
    unmap(&cl, buffer.raw(), start).unwrap();
    cl.finish();
}

#[test]
fn what_is_written_to_a_mapping_reaches_kernels() {
    let cl = Cl::new();
    let buffer = cl.buffer(&[1, 2, 3, 4]);
    for (flags, expected) in [(CL_MAP_WRITE, [11, 3, 4, 5]), (CL_MAP_WRITE_INVALIDATE_REGION, [11, 4, 5, 6])] {
        let pointer = map(&cl, buffer.raw(), flags, 1).unwrap();
        assert_eq!(info::<u32>(clGetMemObjectInfo, buffer.raw(), CL_MEM_MAP_COUNT), 1);
        unsafe { *pointer = 10 };
        unmap(&cl, buffer.raw(), pointer).unwrap();
        assert_eq!(unmap(&cl, buffer.raw(), pointer).err(), Some(CL_INVALID_VALUE));
        cl.kernel(INCREMENT).run(4, &[&buffer]);
        assert_eq!(buffer.read(), expected);
    }
}

#[test]
fn host_access_flags_are_enforced_and_inherited() {
    let cl = Cl::new();
    let buffer = unsafe { cl.try_buffer::<i32>(CL_MEM_HOST_READ_ONLY, 64, null_mut()) }.unwrap();
    let part = sub_buffer(buffer.raw(), 0, 0, 16).unwrap();
    assert_eq!(map(&cl, part.raw(), CL_MAP_WRITE, 1), Err(CL_INVALID_OPERATION));
    assert_eq!(sub_buffer(buffer.raw(), CL_MEM_HOST_WRITE_ONLY, 0, 16).err(), Some(CL_INVALID_VALUE));
}

#[test]
fn random_rectangles_move_as_a_model_says() {
    const SIDE: usize = 12;
    let (cl, mut random) = (Cl::new(), fastrand::Rng::with_seed(1));
    let mut bytes = || (0..SIDE.pow(3)).map(|_| random.u8(..)).collect::<Vec<_>>();
    let (source, mut model) = (bytes(), bytes());
    let (from_buffer, to_buffer) = (cl.buffer(&source), cl.buffer(&model));
    let (queue, [row, slice]) = (cl.queue(), [SIDE, SIDE * SIDE]);
    for round in 0..150 {
        let region = [(); 3].map(|()| if random.bool() { SIDE } else { random.usize(1..=SIDE) });
        let [from, to] = [(); 2].map(|()| region.map(|size| random.usize(0..=SIDE - size)));
        let at = |[x, y, z]: [usize; 3], step: usize| {
            x + step % region[0] + (y + step / region[0] % region[1]) * row + (z + step / region[0] / region[1]) * slice
        };
        let steps = 0..region.iter().product();
        steps.clone().for_each(|step| model[at(to, step)] = source[at(from, step)]);
        let (f, t, r, target) = (from.as_ptr(), to.as_ptr(), region.as_ptr(), to_buffer.raw());
        let mut packed = vec![0u8; steps.len()];
        let (host, out) = (source.as_ptr().cast(), packed.as_mut_ptr().cast());
        unsafe {
            check(if round % 2 == 0 {
                clEnqueueCopyBufferRect(
                    queue,
                    from_buffer.raw(),
                    target,
                    f,
                    t,
                    r,
                    row,
                    slice,
                    row,
                    slice,
                    0,
                    null(),
                    null_mut(),
                )
            } else {
                clEnqueueWriteBufferRect(
                    queue,
                    target,
                    CL_FALSE,
                    t,
                    f,
                    r,
                    row,
                    slice,
                    row,
                    slice,
                    host,
                    0,
                    null(),
                    null_mut(),
                )
            });
            check(clEnqueueReadBufferRect(
                queue,
                target,
                CL_TRUE,
                t,
                [0; 3].as_ptr(),
                r,
                row,
                slice,
                0,
                0,
                out,
                0,
                null(),
                null_mut(),
            ));
        }
        assert_eq!(packed, steps.map(|step| source[at(from, step)]).collect::<Vec<_>>(), "round {round}");
        assert_eq!(to_buffer.read(), model, "round {round}");
    }
}

#[test]
fn fills_repeat_patterns_of_every_size() {
    let cl = Cl::new();
    let pattern: Vec<u8> = (1..=128).collect();
    for size in (0..8).map(|power| 1 << power) {
        let buffer = cl.zeroed::<u8>(size * 5);
        let fill = |offset| unsafe {
            clEnqueueFillBuffer(
                cl.queue(),
                buffer.raw(),
                pattern.as_ptr().cast(),
                size,
                offset,
                size * 3,
                0,
                null(),
                null_mut(),
            )
        };
        check(fill(size));
        assert_eq!(buffer.read(), [vec![0; size], pattern[..size].repeat(3), vec![0; size]].concat());
        assert_eq!(fill(size * 2 + 1), CL_INVALID_VALUE);
    }
}

#[test]
fn destructors_run_newest_first_once_a_kernel_s_argument_is_released() {
    static CALLS: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    extern "C" fn note(_: cl_mem, data: *mut c_void) {
        CALLS.lock().unwrap().push(data as usize);
    }
    let cl = Cl::new();
    let (kernel, buffer) = (cl.kernel(INCREMENT), cl.buffer(&[0]));
    for number in [1usize, 2] {
        check(unsafe { clSetMemObjectDestructorCallback(buffer.raw(), Some(note), number as _) });
    }
    kernel.run(1, &[&buffer]);
    assert_eq!(*CALLS.lock().unwrap(), []);
    drop(buffer);
    assert_eq!(*CALLS.lock().unwrap(), [2, 1]);
    assert_eq!(kernel.try_enqueue(1).err(), Some(CL_INVALID_KERNEL_ARGS));
}
