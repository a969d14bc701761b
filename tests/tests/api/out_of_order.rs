//! Out-of-order queues: what runs side by side, what does not, and many held commands.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use weft_tests::sys::*;
use weft_tests::{Child, Cl, Owned, check};

use crate::calls::*;

fn out_of_order() -> Cl {
    Cl::with_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
}

fn on_three_threads(body: impl FnOnce()) {
    Child::new().env("WEFT_DEVICES", "cpu").env("WEFT_CPU_THREADS", "3").run(body);
}

/// Enqueues a closure as a native kernel.
fn native(cl: &Cl, waits: &[&Owned], body: impl FnOnce() + Send + 'static) -> Owned {
    type Body = Box<dyn FnOnce() + Send>;
    extern "C" fn trampoline(arguments: *mut c_void) {
        unsafe { Box::from_raw(*arguments.cast::<*mut Body>())() }
    }
    let mut body = Box::into_raw(Box::new(Box::new(body) as Body));
    let arguments = (&raw mut body).cast();
    enqueue(waits, |count, list, event| unsafe {
        clEnqueueNativeKernel(cl.queue(), Some(trampoline), arguments, 8, 0, null(), null(), count, list, event)
    })
    .unwrap()
}

#[test]
fn independent_commands_run_side_by_side_at_first_after_a_fork_and_after_a_barrier() {
    on_three_threads(|| {
        let cl = out_of_order();
        let met = Arc::new(AtomicUsize::new(0));
        let rendezvous = |waits: &[&Owned]| {
            let arrived = Arc::new(AtomicUsize::new(0));
            for _ in 0..2 {
                let (arrived, met) = (arrived.clone(), met.clone());
                native(&cl, waits, move || {
                    arrived.fetch_add(1, SeqCst);
                    met.fetch_add(eventually(|| arrived.load(SeqCst) == 2).into(), SeqCst);
                });
            }
        };
        rendezvous(&[]);
        cl.finish();
        let gate = user_event(&cl);
        rendezvous(&[&native(&cl, &[&gate], || ())]);
        barrier(cl.queue(), &[]);
        rendezvous(&[]);
        set_state(&gate, CL_COMPLETE);
        cl.finish();
        assert_eq!(met.load(SeqCst), 6);
    });
}

#[test]
fn random_graphs_run_in_an_order_that_their_events_markers_and_barriers_allow() {
    const COUNT: usize = 300;
    on_three_threads(|| {
        for seed in 0..20 {
            let (cl, mut random) = (out_of_order(), fastrand::Rng::with_seed(seed));
            // A flag for each native kernel and user event. A node's `before` lists those that must precede it.
            let done: Arc<[AtomicBool; COUNT]> = Arc::new([const { AtomicBool::new(false) }; COUNT]);
            let faults = Arc::new(AtomicUsize::new(0));
            let mut nodes: Vec<(Owned, Vec<usize>)> = Vec::new();
            let (mut in_queue, mut before_barrier, mut gates) = (Vec::new(), Vec::new(), Vec::new());
            let open = |gates: &mut Vec<usize>, nodes: &[(Owned, _)], which| {
                let gate = gates.swap_remove(which);
                done[gate].store(true, SeqCst);
                set_state(&nodes[gate].0, CL_COMPLETE);
            };
            for index in 0..COUNT {
                let recent = index.saturating_sub(12)..index;
                let count = if index == 0 { 0 } else { random.usize(..4) };
                let picked: Vec<_> = (0..count).map(|_| &nodes[random.usize(recent.clone())]).collect();
                let waits: Vec<_> = picked.iter().map(|(event, _)| event).collect();
                let kind = random.u8(..16);
                let mut before = if kind < 3 && waits.is_empty() { in_queue.clone() } else { before_barrier.clone() };
                before.extend(picked.iter().flat_map(|(_, before)| before));
                before.sort_unstable();
                before.dedup();
                let event = match kind {
                    0 | 1 => marker(cl.queue(), &waits),
                    2 => {
                        before_barrier.clone_from(&before);
                        barrier(cl.queue(), &waits)
                    }
                    3 | 4 => {
                        gates.push(index);
                        nodes.push((user_event(&cl), vec![index]));
                        continue;
                    }
                    _ => {
                        let (done, faults, needed) = (done.clone(), faults.clone(), before.clone());
                        before.push(index);
                        native(&cl, &waits, move || {
                            faults.fetch_add(needed.iter().filter(|&&node| !done[node].load(SeqCst)).count(), SeqCst);
                            std::thread::yield_now();
                            done[index].store(true, SeqCst);
                        })
                    }
                };
                in_queue.extend(&before);
                in_queue.sort_unstable();
                in_queue.dedup();
                nodes.push((event, before));
                if !gates.is_empty() && random.u64(..20) < seed {
                    let which = random.usize(..gates.len());
                    open(&mut gates, &nodes, which);
                }
            }
            while !gates.is_empty() {
                let which = random.usize(..gates.len());
                open(&mut gates, &nodes, which);
            }
            cl.finish();
            assert_eq!(faults.load(SeqCst), 0, "seed {seed}");
            assert!(nodes.iter().all(|(event, _)| state(event) == CL_COMPLETE), "seed {seed}");
        }
    });
}

#[test]
fn a_failure_reaches_only_the_commands_that_name_it() {
    let cl = out_of_order();
    let (buffer, failing, never) = (cl.zeroed::<i32>(1), user_event(&cl), user_event(&cl));
    let doomed = fill(cl.queue(), buffer.raw(), 1, &[&failing, &never]);
    let all = barrier(cl.queue(), &[]);
    let spared = fill(cl.queue(), buffer.raw(), 2, &[]);
    set_state(&failing, -1);
    cl.finish();
    assert_eq!([&doomed, &all, &spared].map(state), [CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, 0, 0]);
    assert_eq!(buffer.read(), [2]);
}

#[test]
fn many_held_commands_are_released_one_by_one() {
    let cl = out_of_order();
    let gates: Vec<_> = (0..20_000).map(|_| user_event(&cl)).collect();
    let markers: Vec<_> = gates.iter().map(|gate| marker(cl.queue(), &[gate])).collect();
    let last = marker(cl.queue(), &Vec::from_iter(&markers));
    for gate in &gates {
        assert_eq!(state(&last), CL_QUEUED);
        set_state(gate, CL_COMPLETE);
    }
    check(wait(&last));
    assert!(markers.iter().all(|marker| state(marker) == CL_COMPLETE));
}

#[test]
fn launches_that_print_take_turns_with_the_queue_s_buffer() {
    let body = || {
        let cl = out_of_order();
        let kernel = cl.kernel(r#"kernel void say(int n) { printf("%d\n", 8 * n + (int)get_global_id(0)); }"#);
        for number in 0..100 {
            kernel.set(&[&number]);
            kernel.try_enqueue(8).unwrap();
        }
        cl.finish();
    };
    Child::new().stdout(body, |text| {
        let mut numbers: Vec<u32> = text.lines().map(|line| line.parse().unwrap()).collect();
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..800));
    });
}
