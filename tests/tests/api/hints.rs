//! The priority and the throttle of a queue.

use weft_tests::sys::*;
use weft_tests::{Cl, Code, Owned, check, create};

use crate::calls::{INCREMENT, enqueue, wait};

const LEVELS: [u32; 3] = [CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_MED_KHR, CL_QUEUE_PRIORITY_LOW_KHR];

fn hinted_queue(cl: &Cl, priority: u32, throttle: u32) -> Result<Owned, Code> {
    let list = [CL_QUEUE_PRIORITY_KHR, priority.into(), CL_QUEUE_THROTTLE_KHR, throttle.into(), 0];
    let raw =
        create(|code| unsafe { clCreateCommandQueueWithProperties(cl.context(), cl.device(), list.as_ptr(), code) })?;
    Ok(unsafe { Owned::new(raw, clReleaseCommandQueue) })
}

#[test]
fn no_hint_changes_a_result() {
    const ITEMS: usize = 100_000;
    let cl = Cl::new();
    let (kernel, a) = (cl.kernel(INCREMENT), cl.zeroed::<i32>(ITEMS));
    kernel.set(&[&a]);
    for (priority, throttle) in LEVELS.into_iter().flat_map(|priority| LEVELS.map(|throttle| (priority, throttle))) {
        let queue = hinted_queue(&cl, priority, throttle).unwrap();
        let none = std::ptr::null();
        let launch = |count, list, event| unsafe {
            clEnqueueNDRangeKernel(queue.raw(), kernel.raw(), 1, none, &ITEMS, none, count, list, event)
        };
        check(wait(&enqueue(&[], launch).unwrap()));
    }
    assert_eq!(a.read(), [9; ITEMS]);
}

#[test]
fn a_hint_has_one_of_three_values() {
    let cl = Cl::new();
    for (priority, throttle) in [(0, 1), (3, 1), (1, 8)] {
        assert_eq!(hinted_queue(&cl, priority, throttle).unwrap_err(), CL_INVALID_VALUE);
    }
}
