//! Copies and fills, through staging memory and in shared memory, and a device that is lost.

use std::{env, ptr};

use weft_tests::{Buffer, Cl, check, sys::*};

use crate::lavapipe::{Pose, on_each};

const MEMORIES: &[Pose] = &[Pose::Itself, Pose::Integrated, Pose::Least];

fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes
}

fn fill(cl: &Cl, buffer: &Buffer<u8>, pattern: &[u8], offset: usize, size: usize) -> cl_int {
    let (start, length) = (pattern.as_ptr().cast(), pattern.len());
    // SAFETY: the call copies the pattern.
    unsafe {
        clEnqueueFillBuffer(cl.queue(), buffer.raw(), start, length, offset, size, 0, ptr::null(), ptr::null_mut())
    }
}

#[test]
fn a_transfer_may_be_many_times_the_staging_memory() {
    on_each(MEMORIES, |cl| {
        for size in [1, 300_001, 30_000_001] {
            let (buffer, bytes) = (cl.zeroed::<u8>(size), noise(size));
            buffer.write(&bytes);
            assert!(buffer.read() == bytes, "{size} bytes");
        }
    });
}

#[test]
fn a_write_sees_what_an_earlier_read_put_in_its_source() {
    on_each(MEMORIES, |cl| {
        let (first, second, mut relay) = (cl.buffer(&noise(999)), cl.zeroed::<u8>(999), vec![0u8; 999]);
        let (queue, relay, (none, no_event)) = (cl.queue(), relay.as_mut_ptr().cast(), (ptr::null(), ptr::null_mut()));
        // SAFETY: the relay outlives both commands, which the last read waits for.
        unsafe {
            check(clEnqueueReadBuffer(queue, first.raw(), CL_FALSE, 0, 999, relay, 0, none, no_event));
            check(clEnqueueWriteBuffer(queue, second.raw(), CL_FALSE, 0, 999, relay, 0, none, no_event));
        }
        assert_eq!(second.read(), noise(999));
    });
}

#[test]
fn fills_of_every_pattern_size_overlap_in_order() {
    on_each(MEMORIES, |cl| {
        let mut expected = noise(1 << 20);
        let buffer = cl.buffer(&expected);
        let mut random = fastrand::Rng::with_seed(1);
        // More commands than several batches hold.
        for round in 0..300 {
            let pattern = noise(1 << (round % 8));
            let units = expected.len() / pattern.len();
            let first = random.usize(..units);
            let [offset, size] =
                [first, 1 + (random.usize(..units - first) >> (round / 20))].map(|n| n * pattern.len());
            check(fill(cl, &buffer, &pattern, offset, size));
            expected[offset..][..size].chunks_mut(pattern.len()).for_each(|unit| unit.copy_from_slice(&pattern));
        }
        assert!(buffer.read() == expected);
    });
}

#[test(linux_for = "the stand-in for Vulkan's loader")]
fn a_lost_device_fails_its_commands_and_the_cpu_goes_on() {
    on_each(&[Pose::Itself], |cl| {
        let buffer = cl.buffer(&noise(64));
        // SAFETY: no command is in flight, so no thread reads the environment.
        unsafe { env::set_var("POSE_LOST", "1") };
        for _ in 0..2 {
            let mut event = ptr::null_mut();
            // SAFETY: the ranges lie in the buffer, and the event is released once.
            unsafe {
                check(clEnqueueCopyBuffer(
                    cl.queue(),
                    buffer.raw(),
                    buffer.raw(),
                    0,
                    32,
                    32,
                    0,
                    ptr::null(),
                    &mut event,
                ));
                assert_eq!(clWaitForEvents(1, &event), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
                check(clReleaseEvent(event));
            }
        }
        // SAFETY: the handle is the platform's own.
        let cpu = unsafe { Cl::on(*weft_tests::devices(CL_DEVICE_TYPE_ALL).last().unwrap(), 0) };
        assert_eq!(cpu.buffer(&[7, 8]).read(), [7, 8]);
    });
}
