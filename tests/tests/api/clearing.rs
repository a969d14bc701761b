//! New memory never shows what a released object left in it.

use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Buffer, Cl, Range, check, skip_unless};

use crate::calls::*;
use crate::images::{ONE_INT, description, image, read};

/// Counts of ints, for each way in which memory is allocated and cleared.
const COUNTS: [usize; 3] = [256, 100_000, 1 << 20];

/// Leaves memory of that size full of data, for the next allocation to find.
fn soil(cl: &Cl, count: usize) {
    let old = cl.buffer(&vec![-1; count]);
    let pointer = map(cl, old.raw(), CL_MAP_READ, count).unwrap();
    check(wait(&unmap(cl, old.raw(), pointer).unwrap()));
}

fn recycled(cl: &Cl, count: usize) -> Buffer<i32> {
    soil(cl, count);
    unsafe { cl.try_buffer(0, count, null_mut()) }.unwrap()
}

fn are_all(values: &[i32], expected: i32) -> bool {
    values.iter().all(|&value| value == expected)
}

#[test]
fn whatever_first_reads_a_buffer_finds_zeros() {
    let cl = Cl::new();
    let increment = cl.kernel(INCREMENT);
    for count in COUNTS {
        assert!(are_all(&recycled(&cl, count).read(), 0), "a read of {count}");

        let buffer = recycled(&cl, count);
        increment.run(count, &[&buffer]);
        assert!(are_all(&buffer.read(), 1), "a launch on {count}");

        let (source, target) = (recycled(&cl, count), cl.buffer(&vec![5; count]));
        let (from, to) = (source.raw(), target.raw());
        check(unsafe { clEnqueueCopyBuffer(cl.queue(), from, to, 0, 0, 4 * count, 0, null(), null_mut()) });
        assert!(are_all(&target.read(), 0), "a copy of {count}");

        for flags in [CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION] {
            let buffer = recycled(&cl, count);
            let pointer = map(&cl, buffer.raw(), flags, count).unwrap();
            assert!(are_all(unsafe { std::slice::from_raw_parts(pointer, count) }, 0), "a map {flags} of {count}");
            check(wait(&unmap(&cl, buffer.raw(), pointer).unwrap()));
        }
    }
}

#[test]
fn clearing_spares_what_has_been_written() {
    let cl = Cl::new();
    let increment = cl.kernel(INCREMENT);
    for count in COUNTS {
        let buffer = recycled(&cl, count);
        buffer.write(&[7; 3]);
        fill(cl.queue(), sub_buffer(buffer.raw(), 0, 128, 8).unwrap().raw(), 9, &[]);
        increment.run(count, &[&buffer]);
        let mut expected = vec![1; count];
        expected[..3].fill(8);
        expected[32..34].fill(10);
        assert!(buffer.read() == expected, "{count}");
    }
}

#[test]
fn a_write_that_is_held_or_fails_leaves_zeros() {
    let cl = Cl::new();
    let other = new_queue(&cl, 0);
    for count in COUNTS {
        let (buffer, gate) = (recycled(&cl, count), user_event(&cl));
        let held = fill(other.raw(), buffer.raw(), 3, &[&gate]);
        set_state(&gate, -1);
        assert_ne!(wait(&held), CL_SUCCESS);
        assert!(are_all(&buffer.read(), 0), "{count}");
    }
}

#[test]
fn a_clearing_in_one_queue_does_not_wipe_what_another_writes() {
    const COUNT: usize = 1 << 20;
    let cl = Cl::new();
    let (other, slow, busy) = (new_queue(&cl, 0), cl.kernel(SLOW), cl.zeroed::<u32>(256));
    let increment = cl.kernel(INCREMENT);
    slow.set(&[&busy]);
    for _ in 0..5 {
        let buffer = recycled(&cl, COUNT);
        // This launch touches only the start, but all of the buffer is cleared for it, behind a long one.
        slow.try_enqueue(256).unwrap();
        increment.set(&[&buffer]);
        increment.try_enqueue(Range::new([32])).unwrap();
        check(wait(&fill(other.raw(), sub_buffer(buffer.raw(), 0, 128, 4 * COUNT - 128).unwrap().raw(), 2, &[])));
        let values = buffer.read();
        assert!(are_all(&values[..32], 1) && are_all(&values[32..], 2));
    }
}

#[test]
fn a_new_image_is_black() {
    let cl = Cl::new();
    skip_unless!(cl.device_info::<u32>(CL_DEVICE_IMAGE_SUPPORT) != 0, "the device has no images");
    for side in [16, 300, 1024] {
        soil(&cl, side * side);
        let image = image(&cl, 0, ONE_INT, description(CL_MEM_OBJECT_IMAGE2D, [side, side, 0]), null_mut()).unwrap();
        assert!(are_all(&read(&cl, &image, [3, 2, 0], [5, 7, 1]).unwrap(), 0), "a tile of {side}");
        assert!(are_all(&read(&cl, &image, [0; 3], [side, side, 1]).unwrap(), 0), "all of {side}");
    }
}

#[test]
fn new_svm_is_zero() {
    let cl = Cl::new();
    skip_unless!(cl.device_info::<u64>(CL_DEVICE_SVM_CAPABILITIES) != 0, "the device has no SVM");
    for count in COUNTS.into_iter().flat_map(|count| [count; 2]) {
        let (queue, size) = (cl.queue(), 4 * count);
        unsafe {
            let pointer = clSVMAlloc(cl.context(), CL_MEM_READ_WRITE, size, 0);
            check(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, pointer, size, 0, null(), null_mut()));
            let values = std::slice::from_raw_parts_mut(pointer.cast(), count);
            assert!(are_all(values, 0), "{count}");
            values.fill(-1);
            check(clEnqueueSVMUnmap(queue, pointer, 0, null(), null_mut()));
            cl.finish();
            clSVMFree(cl.context(), pointer);
        }
    }
}
