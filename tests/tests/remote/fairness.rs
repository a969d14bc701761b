//! The queues of one server share its connection, and none holds up another.

use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Cl, Owned, check, create};

use crate::calls::{enqueue, state, wait};
use crate::cluster::with_sound_servers;

fn new_queue(cl: &Cl) -> Owned {
    let queue = create(|code| unsafe { clCreateCommandQueueWithProperties(cl.context(), cl.device(), null(), code) });
    unsafe { Owned::new(queue.unwrap(), clReleaseCommandQueue) }
}

/// Starts a write of `words` at the word `offset`.
fn write(queue: &Owned, buffer: cl_mem, offset: usize, words: &[u32]) -> Owned {
    let from = words.as_ptr().cast();
    let start = |count, list, event| unsafe {
        clEnqueueWriteBuffer(queue.raw(), buffer, CL_FALSE, offset * 4, size_of_val(words), from, count, list, event)
    };
    enqueue(&[], start).unwrap()
}

/// The kernel never ends, so none of what follows it on its queue does.
#[test]
fn uploads_behind_a_long_kernel_stop_no_other_queue() {
    for words_in_a_write in [16 << 20, 1 << 10] {
        with_sound_servers(1).env("WEFT_CPU_THREADS", "4").run(|| {
            let cl = Cl::new();
            let words = vec![7u32; 16 << 20];
            let large = cl.zeroed::<u32>(words.len());
            let flag = cl.buffer(&[0u32]);
            let kernel = cl.kernel("kernel void spin(global volatile uint *flag) { while (*flag == 0); }");
            let held_up = new_queue(&cl);
            check(wait(&write(&held_up, large.raw(), 0, &[1])));
            kernel.set(&[&flag]);
            check(unsafe {
                clEnqueueNDRangeKernel(held_up.raw(), kernel.raw(), 1, null(), &1, null(), 0, null(), null_mut())
            });
            let parts = words.chunks(words_in_a_write).enumerate();
            let writes: Vec<_> =
                parts.map(|(index, part)| write(&held_up, large.raw(), index * part.len(), part)).collect();
            check(unsafe { clFlush(held_up.raw()) });

            let other = cl.zeroed::<u32>(1 << 20);
            for round in 0..10 {
                other.write(&vec![round; 1 << 20]);
                assert_eq!(other.read(), vec![round; 1 << 20]);
            }
            assert!(state(&writes[0]) > CL_COMPLETE);
            std::process::exit(0);
        });
    }
}

#[test]
fn a_small_command_overtakes_a_large_upload() {
    with_sound_servers(1).run(|| {
        let cl = Cl::new();
        let words = vec![7u32; 64 << 20];
        let large = cl.zeroed::<u32>(words.len());
        let small = cl.zeroed::<u32>(1);
        let uploading = new_queue(&cl);
        check(wait(&write(&uploading, large.raw(), 0, &[1])));
        small.write(&[1]);
        let overtakes = |_| {
            let upload = write(&uploading, large.raw(), 0, &words);
            check(unsafe { clFlush(uploading.raw()) });
            (0..3).for_each(|round| small.write(&[round]));
            let is_under_way = state(&upload) > CL_COMPLETE;
            check(wait(&upload));
            is_under_way
        };
        assert!((0..5).any(overtakes));
    });
}

#[test]
fn uploads_that_take_turns_arrive_whole_and_in_their_queues_order() {
    with_sound_servers(1).run(|| {
        const WORDS: usize = 3 << 20;
        let cl = Cl::new();
        let mut random = fastrand::Rng::with_seed(5);
        let source: Vec<u32> = (0..WORDS).map(|_| random.u32(..)).collect();
        let mut queues = [(); 3].map(|()| (new_queue(&cl), cl.zeroed::<u32>(WORDS), vec![0; WORDS]));
        for _ in 0..300 {
            let (queue, buffer, model) = &mut queues[random.usize(..3)];
            let longest = [10, 9000, 70_000, WORDS][random.usize(..4)];
            let length = random.usize(1..=longest);
            let words = &source[random.usize(..=WORDS - length)..][..length];
            let offset = random.usize(..=WORDS - length);
            write(queue, buffer.raw(), offset, words);
            model[offset..][..length].copy_from_slice(words);
        }
        for (queue, buffer, model) in &queues {
            check(unsafe { clFinish(queue.raw()) });
            assert!(buffer.read() == *model);
        }
    });
}
