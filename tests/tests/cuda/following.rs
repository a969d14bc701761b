//! A queue waits for another's event on the GPU.

use std::ptr;

use weft_tests::{Cl, check, create, query, sys::*};

use crate::host_side::mocked;

fn second_queue(cl: &Cl) -> cl_command_queue {
    // SAFETY: the handles are live, and the process ends with the queue.
    create(|code| unsafe { clCreateCommandQueueWithProperties(cl.context(), cl.device(), ptr::null(), code) }).unwrap()
}

fn status(event: cl_event) -> i32 {
    // SAFETY: `query` passes a matching size and place.
    query(|size, value, written| unsafe {
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, size, value, written)
    })
    .unwrap()
}

/// Each copy takes one byte a place further, on the queues in turn.
fn pass_a_byte_between_queues() {
    const HOPS: usize = 2000;
    let cl = Cl::new();
    let queues = [cl.queue(), second_queue(&cl)];
    let mut bytes = vec![0u8; HOPS + 1];
    bytes[0] = 7;
    let buffer = cl.buffer(&bytes);
    let raw = buffer.raw();
    let mut events = vec![ptr::null_mut(); HOPS + 1];
    let mut random = fastrand::Rng::with_seed(2);
    // SAFETY: each list has the stated length, and the last read blocks.
    unsafe {
        check(clEnqueueMarkerWithWaitList(queues[0], 0, ptr::null(), &mut events[0]));
        for at in 0..HOPS {
            let (queue, before) = (queues[random.usize(..2)], events[at]);
            check(clEnqueueCopyBuffer(queue, raw, raw, at, at + 1, 1, 1, &before, &mut events[at + 1]));
            if status(events[at + 1]) == CL_COMPLETE {
                assert_eq!(status(before), CL_COMPLETE);
            }
        }
        let to = bytes.as_mut_ptr().cast();
        check(clEnqueueReadBuffer(queues[1], raw, CL_TRUE, 0, HOPS + 1, to, 1, &events[HOPS], ptr::null_mut()));
    }
    assert!(bytes.iter().all(|&byte| byte == 7));
    assert!(events.iter().all(|&event| status(event) == CL_COMPLETE));
}

#[test]
fn commands_and_their_events_keep_the_order_of_a_chain() {
    crate::gpu::gpu();
    pass_a_byte_between_queues();
}

#[test]
fn the_mock_keeps_the_order_of_a_chain() {
    mocked().run(pass_a_byte_between_queues);
}

#[test]
fn a_launch_goes_to_cuda_before_what_it_waits_for_has_ended() {
    let body = || {
        let cl = Cl::new();
        let kernel = cl.kernel("kernel void k(void) {}");
        let first = kernel.try_enqueue(1).unwrap();
        let none = ptr::null_mut();
        // SAFETY: each list has one entry.
        check(unsafe {
            clEnqueueNDRangeKernel(second_queue(&cl), kernel.raw(), 1, ptr::null(), &2, &2, 1, &first.raw(), none)
        });
        // It would never finish.
        std::mem::forget(cl);
    };
    let expected = "k 1,1,1 of 1,1,1 shared 0\nwait\nk 1,1,1 of 2,1,1 shared 0\n";
    mocked().env("MOCK_STALL", "1").env("MOCK_CALLS", "1").stdout(body, |calls| assert_eq!(calls, expected));
}

#[test]
fn a_small_write_waits_for_the_bytes_that_another_queue_reads() {
    mocked().run(|| {
        let cl = Cl::new();
        let other = second_queue(&cl);
        let [from, pinned, to] = [[1u8, 2, 3, 4], [0; 4], [0; 4]].map(|bytes| cl.buffer(&bytes));
        let (mut read, none) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the mapping has four bytes, and outlives the commands.
        unsafe {
            let map =
                |code| clEnqueueMapBuffer(other, pinned.raw(), CL_TRUE, CL_MAP_WRITE, 0, 4, 0, ptr::null(), none, code);
            let host = create(map).unwrap();
            check(clEnqueueReadBuffer(other, from.raw(), CL_FALSE, 0, 4, host, 0, ptr::null(), &mut read));
            check(clEnqueueBarrierWithWaitList(cl.queue(), 1, &read, none));
            check(clEnqueueWriteBuffer(cl.queue(), to.raw(), CL_FALSE, 0, 4, host, 0, ptr::null(), none));
        }
        assert_eq!(to.read(), [1, 2, 3, 4]);
    });
}
