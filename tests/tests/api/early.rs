//! What happens sooner than the specification promises, because programs rely on it.

use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Buffer, Cl, Owned, check};

use crate::calls::*;

/// Starts a write of one int, with no event.
fn start_write(cl: &Cl, buffer: &Buffer<i32>, index: usize, value: *const i32, wait: Option<&Owned>) {
    let list = wait.map(Owned::raw);
    let (count, list) = list.as_ref().map_or((0, null()), |event| (1, event));
    let (queue, buffer) = (cl.queue(), buffer.raw());
    check(unsafe {
        clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 4 * index, 4, value.cast(), count, list, null_mut())
    });
}

#[test]
fn a_small_write_takes_its_bytes_at_once_even_behind_a_launch() {
    let cl = Cl::new();
    let (slow, busy, buffer) = (cl.kernel(SLOW), cl.zeroed::<u32>(256), cl.zeroed::<i32>(50));
    slow.set(&[&busy]);
    slow.try_enqueue(256).unwrap();
    let mut variable = 0;
    for index in 0..50 {
        unsafe { (&raw mut variable).write_volatile(index) };
        start_write(&cl, &buffer, index as usize, &variable, None);
    }
    assert_eq!(buffer.read(), Vec::from_iter(0..50));
}

#[test]
fn a_small_rectangle_takes_its_bytes_at_once() {
    let cl = Cl::new();
    let (buffer, mut rows) = (cl.zeroed::<i32>(4), [1, 2, -1, 3, 4, -1]);
    let (origin, region) = ([0; 3], [8, 2, 1]);
    let (queue, raw, at, region) = (cl.queue(), buffer.raw(), origin.as_ptr(), region.as_ptr());
    let host = rows.as_mut_ptr();
    unsafe {
        check(clEnqueueWriteBufferRect(queue, raw, 0, at, at, region, 0, 0, 12, 0, host.cast(), 0, null(), null_mut()));
        host.write_bytes(0, 6);
    }
    assert_eq!(buffer.read(), [1, 2, 3, 4]);
}

#[test]
fn a_small_write_waits_for_whatever_may_yet_make_its_bytes() {
    let cl = Cl::new();
    let (slow, busy, target) = (cl.kernel(SLOW), cl.zeroed::<u32>(256), cl.zeroed::<i32>(4));
    slow.set(&[&busy]);
    let mut host = [0; 4];
    let host = host.as_mut_ptr();

    slow.try_enqueue(256).unwrap();
    start_read(cl.queue(), &cl.buffer(&[1]), unsafe { std::slice::from_raw_parts_mut(host, 1) }, &[]);
    start_write(&cl, &target, 0, host, None);

    let lent = unsafe { cl.try_buffer(CL_MEM_USE_HOST_PTR, 1, host.add(1)) }.unwrap();
    cl.finish();
    slow.try_enqueue(256).unwrap();
    fill(cl.queue(), lent.raw(), 2, &[]);
    let mut code = 0;
    let mapped = unsafe {
        clEnqueueMapBuffer(cl.queue(), lent.raw(), CL_FALSE, CL_MAP_READ, 0, 4, 0, null(), null_mut(), &mut code)
    };
    start_write(&cl, &target, 1, mapped.cast(), None);
    check(wait(&unmap(&cl, lent.raw(), mapped.cast()).unwrap()));

    let gate = user_event(&cl);
    start_write(&cl, &target, 2, unsafe { host.add(2) }, Some(&gate));
    start_write(&cl, &target, 3, unsafe { host.add(3) }, None);
    unsafe { host.add(2).cast::<[i32; 2]>().write([3, 4]) };
    set_state(&gate, CL_COMPLETE);
    assert_eq!(target.read(), [1, 2, 3, 4]);
}

#[test]
fn waiting_for_an_event_flushes_the_commands_behind_it() {
    for flags in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
        let cl = Cl::with_queue(flags);
        let (buffer, mut value) = (cl.buffer(&[7]), 0);
        let first = marker(cl.queue(), &[]);
        check(wait(&first));
        let place = &raw mut value;
        for _ in 0..3 {
            let (queue, buffer) = (cl.queue(), buffer.raw());
            check(unsafe { clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4, place.cast(), 0, null(), null_mut()) });
        }
        check(wait(&first));
        assert!(eventually(|| unsafe { place.read_volatile() } == 7));
        cl.finish();
    }
}
