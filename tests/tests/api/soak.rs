//! A million commands from eight threads, with objects made and released throughout.

use std::ptr::{null, null_mut};
use std::sync::mpsc::channel;
use std::thread;

use weft_tests::sys::*;
use weft_tests::{Child, Cl, Program, check};

use crate::calls::*;

const THREADS: u64 = 8;
const ITEMS: usize = 64;
/// In one round.
const COMMANDS: usize = 50;
const SOURCE: &str = "kernel void add(global int *a, int amount) { a[get_global_id(0)] += amount; }";

/// Makes queues, buffers, a kernel and events, runs a chain of commands over them, checks it and releases it all.
fn round(cl: &Cl, program: &Program, random: &mut fastrand::Rng) {
    let queues =
        [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE].map(|flags| new_queue(cl, flags));
    let (kernel, buffer, gate) = (program.only_kernel(), cl.zeroed::<i32>(ITEMS), user_event(cl));
    let half = sub_buffer(buffer.raw(), 0, 0, ITEMS * 2).unwrap();
    let (mut expected, mut values) = ([0; ITEMS], [0; ITEMS]);
    let (mut queue, mut last) = (queues[0].raw(), marker(queues[0].raw(), &[&gate]));
    let opening = random.usize(0..COMMANDS - 2);
    for step in 0..COMMANDS - 2 {
        let amount = random.i32(-99..99);
        if random.u8(..8) == 0 {
            queue = queues[random.usize(..2)].raw();
        }
        last = if random.u8(..8) == 0 {
            expected[..ITEMS / 2].fill(amount);
            fill(queue, half.raw(), amount, &[&last])
        } else {
            expected.iter_mut().for_each(|value| *value += amount);
            kernel.set(&[&buffer, &amount]);
            let launch = |count, list, event| unsafe {
                clEnqueueNDRangeKernel(queue, kernel.raw(), 1, null(), &ITEMS, null(), count, list, event)
            };
            enqueue(&[&last], launch).unwrap()
        };
        if step == opening {
            set_state(&gate, CL_COMPLETE);
        }
    }
    let (read, (sender, receiver)) = (start_read(queue, &buffer, &mut values, &[&last]), channel());
    on_state(&read, CL_COMPLETE, move |state| sender.send(state).unwrap());
    drop((kernel, buffer, half, gate, last, queues));
    if random.bool() {
        check(wait(&read));
    }
    assert_eq!((receiver.recv(), values), (Ok(CL_COMPLETE), expected));
}

/// Runs about that many commands, and returns the bytes that the C heap then has in use or mapped.
fn stage(shared: &Cl, commands: usize, seed: u64) -> usize {
    thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed * THREADS + thread);
                for _ in 0..10 {
                    let cl = if random.bool() { shared.clone() } else { Cl::new() };
                    let program = cl.build(SOURCE);
                    (0..commands / COMMANDS / THREADS as usize / 10).for_each(|_| round(&cl, &program, &mut random));
                }
            });
        }
    });
    check(unsafe { clEnqueueMarkerWithWaitList(shared.queue(), 0, null(), null_mut()) });
    shared.finish();
    weft_tests::system::heap_bytes()
}

#[test]
fn a_million_commands_give_right_results_in_flat_memory() {
    Child::new().stdout(
        || {
            let cl = Cl::new();
            let heap: Vec<_> = (0..5).map(|seed| stage(&cl, 200_000, seed)).collect();
            println!("bytes of heap after each 200,000 commands: {heap:?}");
            // A leak of 32 bytes in each round of 50 commands would pass this.
            assert!(heap[4] < heap[0] + 500_000);
        },
        |report| print!("{report}"),
    );
}
