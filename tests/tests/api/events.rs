//! Events, callbacks, profiling, and the order of commands.

use std::ptr::{null, null_mut};
use std::sync::mpsc::channel;
use std::thread;

use weft_tests::sys::*;
use weft_tests::{Cl, check, query};

use crate::calls::*;

#[test]
fn a_user_event_holds_back_its_queue_and_those_that_wait_for_it() {
    let cl = Cl::new();
    let (buffer, gate, other) = (cl.zeroed::<i32>(4), user_event(&cl), new_queue(&cl, 0));
    let filled = fill(cl.queue(), buffer.raw(), 9, &[&gate]);
    let (behind, mut values) = (marker(cl.queue(), &[]), [0; 4]);
    let read = start_read(other.raw(), &buffer, &mut values, &[&behind]);
    assert_eq!([&filled, &behind, &read].map(state), [CL_QUEUED; 3]);
    set_state(&gate, CL_COMPLETE);
    check(wait(&read));
    assert_eq!(values, [9; 4]);
    assert_eq!(unsafe { clSetUserEventStatus(gate.raw(), CL_COMPLETE) }, CL_INVALID_OPERATION);
}

#[test]
fn an_out_of_order_queue_runs_past_a_held_command_but_not_past_a_barrier() {
    let cl = Cl::with_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let (first, second, gate) = (cl.zeroed::<i32>(4), cl.zeroed::<i32>(4), user_event(&cl));
    let held = fill(cl.queue(), first.raw(), 1, &[&gate]);
    let all = marker(cl.queue(), &[]);
    check(wait(&fill(cl.queue(), second.raw(), 2, &[])));
    barrier(cl.queue(), &[]);
    let late = fill(cl.queue(), first.raw(), 3, &[]);
    assert_eq!([&held, &all, &late].map(state), [CL_QUEUED; 3]);
    set_state(&gate, CL_COMPLETE);
    cl.finish();
    assert_eq!([&held, &all, &late].map(state), [CL_COMPLETE; 3]);
    assert_eq!((first.read(), second.read()), (vec![3; 4], vec![2; 4]));
}

#[test]
fn a_failure_passes_down_wait_lists_and_the_queue_goes_on() {
    let cl = Cl::new();
    let (buffer, gate) = (cl.buffer(&[1]), user_event(&cl));
    let first = fill(cl.queue(), buffer.raw(), 2, &[&gate]);
    let second = fill(cl.queue(), buffer.raw(), 3, &[&first]);
    set_state(&gate, -1234);
    assert_eq!(wait(&second), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert!(state(&first) < 0 && state(&second) < 0);
    cl.finish();
    assert_eq!(buffer.read(), [1]);
}

#[test]
fn bad_wait_lists_are_refused() {
    let (cl, other) = (Cl::new(), Cl::new());
    let wait_for = |count, list| unsafe { clEnqueueMarkerWithWaitList(cl.queue(), count, list, null_mut()) };
    let (own, foreign) = (user_event(&cl), user_event(&other));
    assert_eq!(wait_for(1, null()), CL_INVALID_EVENT_WAIT_LIST);
    assert_eq!(wait_for(0, &own.raw()), CL_INVALID_EVENT_WAIT_LIST);
    assert_eq!(wait_for(1, &cl.context()), CL_INVALID_EVENT_WAIT_LIST);
    assert_eq!(wait_for(1, &foreign.raw()), CL_INVALID_CONTEXT);
}

#[test]
fn callbacks_come_in_order_with_no_call_to_drive_them() {
    let cl = Cl::new();
    let (buffer, gate, (sender, receiver)) = (cl.zeroed::<i32>(4), user_event(&cl), channel());
    let event = fill(cl.queue(), buffer.raw(), 1, &[&gate]);
    for wanted in [CL_COMPLETE, CL_SUBMITTED, CL_RUNNING] {
        let sender = sender.clone();
        on_state(&event, wanted, move |state| sender.send(state).unwrap());
    }
    drop((sender, event));
    set_state(&gate, CL_COMPLETE);
    assert_eq!(Vec::from_iter(receiver), [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE]);
}

#[test]
fn a_callback_on_a_failed_event_runs_once_with_its_status() {
    let cl = Cl::new();
    let (event, (sender, receiver)) = (user_event(&cl), channel());
    on_state(&event, CL_COMPLETE, move |state| sender.send(state).unwrap());
    set_state(&event, -77);
    assert_eq!(Vec::from_iter(receiver), [-77]);
}

#[test]
fn a_callback_may_release_the_last_reference_to_its_event() {
    let cl = Cl::new();
    let (first, second, (sender, receiver)) = (user_event(&cl), user_event(&cl), channel());
    let (raw, behind) = (first.raw(), marker(cl.queue(), &[&second]));
    let (give, take) = channel();
    on_state(&first, CL_COMPLETE, move |_| {
        set_state(&second, CL_COMPLETE);
        drop((second, take.recv().unwrap()));
        sender.send(()).unwrap();
    });
    give.send(first).unwrap();
    check(unsafe { clSetUserEventStatus(raw, CL_COMPLETE) });
    receiver.recv().unwrap();
    check(wait(&behind));
}

#[test]
fn finish_straight_after_flush_waits_for_everything() {
    let cl = Cl::new();
    let (kernel, buffer, mut values) = (cl.kernel(SLOW), cl.zeroed::<u32>(4096), vec![0; 4096]);
    kernel.set(&[&buffer]);
    let launch = kernel.try_enqueue(4096).unwrap();
    let read = start_read(cl.queue(), &buffer, &mut values, &[]);
    check(unsafe { clFlush(cl.queue()) });
    cl.finish();
    assert_eq!([&launch, &read].map(state), [CL_COMPLETE; 2]);
    assert_eq!([values[0], values[4095]], [slow_result(0), slow_result(4095)]);
}

#[test]
fn barriers_may_wait_for_user_events_that_earlier_barriers_complete() {
    let cl = Cl::new();
    let (buffer, first) = (cl.buffer(&[5]), user_event(&cl));
    let mut previous = barrier(cl.queue(), &[&first]);
    for _ in 0..200 {
        let gate = user_event(&cl);
        let next = barrier(cl.queue(), &[&gate]);
        on_state(&previous, CL_COMPLETE, move |_| set_state(&gate, CL_COMPLETE));
        previous = next;
    }
    set_state(&first, CL_COMPLETE);
    cl.finish();
    assert_eq!((state(&previous), buffer.read()), (CL_COMPLETE, vec![5]));
}

#[test]
fn a_read_whose_user_event_fails_on_another_thread_ends_once_and_does_not_run() {
    let cl = Cl::new();
    let (buffer, other) = (cl.buffer(&[5; 64]), new_queue(&cl, 0));
    for _ in 0..200 {
        let (gate, mut values, (sender, receiver)) = (user_event(&cl), [0; 64], channel());
        let pointer = map(&cl, buffer.raw(), CL_MAP_WRITE, 64).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| set_state(&gate, -1));
            let unmapped = unmap(&cl, buffer.raw(), pointer).unwrap();
            let read = start_read(other.raw(), &buffer, &mut values, &[&unmapped, &gate]);
            on_state(&read, CL_COMPLETE, move |state| sender.send(state).unwrap());
        });
        assert_eq!(Vec::from_iter(receiver), [CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST]);
        assert_eq!(values, [0; 64]);
    }
    cl.finish();
}

#[test]
fn commands_outlive_the_release_of_everything_that_they_use() {
    let cl = Cl::new();
    let (queue, buffer, gate, mut values) = (new_queue(&cl, 0), cl.buffer(&[8; 4]), user_event(&cl), [0; 4]);
    let read = start_read(queue.raw(), &buffer, &mut values, &[&gate]);
    drop((queue, buffer, cl));
    set_state(&gate, CL_COMPLETE);
    check(wait(&read));
    assert_eq!(values, [8; 4]);
}

#[test]
fn a_profile_is_in_order_and_lies_on_the_device_s_timer() {
    let cl = Cl::with_queue(CL_QUEUE_PROFILING_ENABLE);
    let (kernel, buffer) = (cl.kernel(SLOW), cl.zeroed::<u32>(256));
    let time = |event: &weft_tests::Owned, name| {
        query::<u64>(|size, value, written| unsafe { clGetEventProfilingInfo(event.raw(), name, size, value, written) })
    };
    let (mut before, mut host) = (0, 0);
    check(unsafe { clGetDeviceAndHostTimer(cl.device(), &mut before, &mut host) });
    kernel.set(&[&buffer]);
    let event = kernel.try_enqueue(256).unwrap();
    check(wait(&event));
    let times: Vec<_> =
        (CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE).map(|name| time(&event, name).unwrap()).collect();
    assert!(before <= times[0] && times.is_sorted() && times[2] < times[3], "{before}, {times:?}");

    let unprofiled = marker(new_queue(&cl, 0).raw(), &[]);
    check(wait(&unprofiled));
    assert_eq!(time(&unprofiled, CL_PROFILING_COMMAND_END), Err(CL_PROFILING_INFO_NOT_AVAILABLE));
}
