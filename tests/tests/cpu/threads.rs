//! The worker threads: how many there are, that they work together, and that they rest.

use std::{fs, mem, ptr};

use weft_tests::{Cl, Range, check, skip_unless, sys::*};

use crate::{child, eventually};

/// A field of the status of each of the driver's threads.
fn worker_status(field: &str) -> Vec<String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
    let statuses = tasks.filter_map(|task| fs::read_to_string(task.join("status")).ok());
    let value = |status: &str| status.lines().find_map(|line| line.strip_prefix(field)).unwrap().trim().to_owned();
    statuses.filter(|status| status.starts_with("Name:\tweft-worker")).map(|status| value(&status)).collect()
}

/// Ends only if that many groups run at once.
fn meet(cl: &Cl, groups: usize) {
    let kernel = cl.kernel(
        "kernel void meet(volatile global int *arrived) {
            atomic_inc(arrived);
            while (atomic_add(arrived, 0) < get_num_groups(0)) barrier(CLK_GLOBAL_MEM_FENCE);
        }",
    );
    let arrived = cl.zeroed::<i32>(1);
    kernel.run(Range::new([groups]).group([1]), &[&arrived]);
    assert_eq!(arrived.read(), [groups as i32]);
}

#[test(linux_for = "/proc")]
fn every_thread_takes_part_and_then_sleeps() {
    child().env("WEFT_CPU_THREADS", "5").run(|| {
        let cl = Cl::new();
        assert_eq!(cl.device_info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS), 5);
        meet(&cl, 5);
        assert!((4..=5).contains(&worker_status("State:").len()));
        eventually(|| worker_status("State:").iter().all(|state| state.starts_with('S')));
    });
}

#[test(linux_for = "/proc")]
fn workers_leave_the_applications_signals_alone() {
    skip_unless!(!weft_tests::is_emulated(), "an emulator has signal masks of its own");
    child().env("WEFT_CPU_THREADS", "2").run(|| {
        meet(&Cl::new(), 2);
        let masks = worker_status("SigBlk:");
        assert!(!masks.is_empty());
        for mask in masks {
            let blocks = |signal: i32| u64::from_str_radix(&mask, 16).unwrap() >> (signal - 1) & 1 == 1;
            assert!(blocks(libc::SIGINT) && blocks(libc::SIGCHLD) && !blocks(libc::SIGSEGV));
        }
    });
}

#[test(linux_for = "/proc")]
fn the_affinity_mask_bounds_the_threads() {
    child().run(|| {
        // SAFETY: zeros are an empty set, which has the size given.
        let core = unsafe {
            let (mut mask, core) = (mem::zeroed(), libc::sched_getcpu());
            libc::CPU_SET(core as usize, &mut mask);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&mask), &mask), 0);
            core
        };
        let cl = Cl::new();
        assert_eq!(cl.device_info::<u32>(CL_DEVICE_MAX_COMPUTE_UNITS), 1);
        meet(&cl, 1);
        eventually(|| worker_status("Cpus_allowed_list:") == [core.to_string()]);
    });
}

#[test]
fn a_command_with_an_event_runs_though_nobody_waits() {
    child().run(|| {
        let cl = Cl::new();
        let (kernel, count) = (cl.kernel("kernel void bump(global int *a) { ++*a; }"), cl.zeroed::<i32>(1));
        kernel.set(&[&count]);
        for _ in 0..20 {
            let event = kernel.try_enqueue(1).unwrap();
            // SAFETY: `query` passes a matching size and place.
            let status = |size, value, written| unsafe {
                clGetEventInfo(event.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS, size, value, written)
            };
            eventually(|| weft_tests::query::<i32>(status) == Ok(CL_COMPLETE));
        }
        assert_eq!(count.read(), [20]);
    });
}

#[test]
fn large_copies_and_fills_reach_every_byte_and_no_other() {
    child().env("WEFT_CPU_THREADS", "3").run(|| {
        const WORDS: usize = 3_000_017;
        let cl = Cl::new();
        let mut wanted: Vec<u32> = (0..WORDS as u32).collect();
        let buffer = cl.zeroed(WORDS);
        buffer.write(&wanted);
        let (pattern, first, count) = ([1u32, 2, 3, 4], 12, 2_000_004);
        // SAFETY: the pattern has the size given.
        check(unsafe {
            let (queue, pattern) = (cl.queue(), pattern.as_ptr().cast());
            clEnqueueFillBuffer(queue, buffer.raw(), pattern, 16, 4 * first, 4 * count, 0, ptr::null(), ptr::null_mut())
        });
        wanted[first..][..count].chunks_mut(4).for_each(|words| words.copy_from_slice(&pattern));
        assert!(buffer.read() == wanted);
    });
}
