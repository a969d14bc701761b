//! Command buffers, and updates of their launches.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use weft_tests::sys::*;
use weft_tests::{Buffer, Child, Cl, CommandBuffer, Kernel, Local, Range, Update, check, query};

use crate::calls::{INCREMENT, SLOW, fill, info, new_queue, set_state, state, user_event, wait};
use crate::replay_model::check_against_model;

const MUTABLE: u64 = CL_COMMAND_BUFFER_MUTABLE_KHR;
const SHIFT: &str =
    "kernel void shift(global int *a, int digit) { a[get_global_id(0)] = a[get_global_id(0)] * 10 + digit; }";
const SHOW: &str = r#"kernel void show(global int *a, int digit) { printf("%d\n", *a = *a % 100 * 10 + digit); }"#;

/// A finalized buffer with one launch for each digit, and the launches' handles.
fn digits(cl: &Cl, kernel: &Kernel, a: &Buffer<i32>, digits: &[i32]) -> (CommandBuffer, Vec<cl_mutable_command_khr>) {
    let recorded = CommandBuffer::new(cl.queue(), MUTABLE);
    let record = |digit: &i32| {
        kernel.set(&[a, digit]);
        recorded.launch(kernel.raw(), 1)
    };
    let handles = digits.iter().map(record).collect();
    recorded.finalize();
    (recorded, handles)
}

#[test]
fn random_buffers_do_what_their_commands_would() {
    let cl = Cl::new();
    for (seed, length) in (0..).zip([1, 2, 9, 40, 300, 700]) {
        check_against_model(&cl, seed, length, 30);
    }
}

#[test]
fn they_do_so_too_when_a_tool_watches_each_command() {
    for (name, value) in [("WEFT_COMPARE", "1"), ("WEFT_CHECK", "bounds")] {
        Child::new().env(name, value).run(|| check_against_model(&Cl::new(), 7, 40, 5));
    }
}

#[test]
fn an_empty_buffer_runs_and_waits_for_its_events() {
    let cl = Cl::new();
    let (recorded, gate) = (CommandBuffer::new(cl.queue(), 0), user_event(&cl));
    recorded.finalize();
    let event = recorded.try_enqueue(cl.queue(), &[&gate]).unwrap();
    assert_eq!(state(&event), CL_QUEUED);
    set_state(&gate, CL_COMPLETE);
    check(wait(&event));
    assert_eq!(info::<u32>(clGetEventInfo, event.raw(), CL_EVENT_COMMAND_TYPE), CL_COMMAND_COMMAND_BUFFER_KHR);
}

#[test]
fn an_update_leaves_alone_what_is_enqueued_and_the_kernel_object() {
    let cl = Cl::new();
    let (kernel, a, gate) = (cl.kernel(SHIFT), cl.zeroed::<i32>(1), user_event(&cl));
    let (recorded, handles) = digits(&cl, &kernel, &a, &[1, 2]);
    recorded.try_enqueue(cl.queue(), &[&gate]).unwrap();
    recorded.try_update(&[(handles[1], Update { arguments: &[(1, &7)], ..Update::default() })]).unwrap();
    recorded.enqueue();
    kernel.try_enqueue(1).unwrap();
    set_state(&gate, CL_COMPLETE);
    assert_eq!(a.read(), [12172]);
}

#[test]
fn an_update_with_one_fault_changes_nothing() {
    let cl = Cl::new();
    let (kernel, a) = (cl.kernel(SHIFT), cl.zeroed::<i32>(1));
    let (recorded, handles) = digits(&cl, &kernel, &a, &[1, 2]);
    let (_other, foreign) = digits(&cl, &kernel, &a, &[3]);
    let none = Update::default;
    for (handle, fault, code) in [
        (handles[1], Update { arguments: &[(1, &7u64)], ..none() }, CL_INVALID_ARG_SIZE),
        (handles[1], Update { arguments: &[(2, &7)], ..none() }, CL_INVALID_ARG_INDEX),
        (handles[1], Update { arguments: &[(0, &cl.queue())], ..none() }, CL_INVALID_MEM_OBJECT),
        (handles[1], Update { global: Some(&[3]), group: Some(&[2]), ..none() }, CL_INVALID_WORK_GROUP_SIZE),
        (handles[1], Update { offset: Some(&[usize::MAX]), ..none() }, CL_INVALID_GLOBAL_OFFSET),
        (foreign[0], none(), CL_INVALID_MUTABLE_COMMAND_KHR),
        (recorded.raw(), none(), CL_INVALID_MUTABLE_COMMAND_KHR),
        (null_mut(), none(), CL_INVALID_MUTABLE_COMMAND_KHR),
    ] {
        let sound = Update { arguments: &[(1, &9)], ..none() };
        assert_eq!(recorded.try_update(&[(handles[0], sound), (handle, fault)]), Err(code));
    }
    recorded.enqueue();
    assert_eq!(a.read(), [12]);
}

#[test]
fn only_what_was_recorded_as_updatable_can_be_updated() {
    let cl = Cl::new();
    let (kernel, a) = (cl.kernel_with(SHIFT, "-cl-std=CL3.0"), cl.zeroed::<i32>(4));
    kernel.set(&[&a, &1]);
    let only_size = [CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR];
    let resize = |global| Update { global: Some(global), ..Update::default() };
    for (flags, outcome) in [(0, Err(CL_INVALID_OPERATION)), (MUTABLE, Ok(()))] {
        let recorded = CommandBuffer::new(cl.queue(), flags);
        let handle = recorded.try_launch(kernel.raw(), Range::new([2]).group([2]), &only_size, &[]).unwrap();
        let update = |update| recorded.try_update(&[(handle, update)]);
        assert_eq!(update(resize(&[4])), Err(CL_INVALID_OPERATION));
        recorded.finalize();
        assert_eq!(update(Update { arguments: &[(1, &2)], ..Update::default() }), Err(CL_INVALID_OPERATION));
        assert_eq!(update(resize(&[3])), Err(CL_INVALID_OPERATION), "the groups would no longer be uniform");
        assert_eq!(update(resize(&[4])), outcome);
        recorded.enqueue();
    }
    assert_eq!(a.read(), [11, 11, 1, 1]);
}

#[test]
fn arguments_may_come_after_the_buffer_is_finalized() {
    let cl = Cl::new();
    let kernel = cl.kernel("kernel void k(global int *a, local int *room) { *room = 5; *a = *room; }");
    let a = cl.zeroed::<i32>(1);
    assert_eq!(CommandBuffer::new(cl.queue(), 0).try_launch(kernel.raw(), 1, &[], &[]), Err(CL_INVALID_KERNEL_ARGS));
    let recorded = CommandBuffer::new(cl.queue(), MUTABLE);
    let handle = recorded.launch(kernel.raw(), 1);
    recorded.finalize();
    for argument in [(0, &a as _), (1, &Local(4) as _)] {
        assert_eq!(recorded.state(), CL_COMMAND_BUFFER_STATE_FINALIZED_KHR);
        assert_eq!(recorded.try_enqueue(cl.queue(), &[]).unwrap_err(), CL_INVALID_OPERATION);
        recorded.try_update(&[(handle, Update { arguments: &[argument], ..Update::default() })]).unwrap();
    }
    assert_eq!(recorded.state(), CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR);
    recorded.enqueue();
    assert_eq!(a.read(), [5]);
}

#[test]
fn a_refused_command_is_not_recorded() {
    let (cl, other) = (Cl::new(), Cl::new());
    let (kernel, a, foreign) = (cl.kernel(INCREMENT), cl.zeroed::<i32>(2), other.zeroed::<i32>(2));
    kernel.set(&[&a]);
    let recorded = CommandBuffer::new(cl.queue(), 0);
    let point = recorded.barrier();
    assert_eq!(recorded.try_fill(a.raw(), 1, 4, 8), Err(CL_INVALID_VALUE));
    assert_eq!(recorded.try_fill(a.raw(), [1u8; 256], 0, 256), Err(CL_INVALID_VALUE));
    assert_eq!(recorded.try_fill(foreign.raw(), 1, 0, 4), Err(CL_INVALID_CONTEXT));
    assert_eq!(recorded.try_copy(a.raw(), 0, a.raw(), 2, 4), Err(CL_MEM_COPY_OVERLAP));
    assert_eq!(recorded.try_copy(a.raw(), usize::MAX, a.raw(), 0, 4), Err(CL_INVALID_VALUE));
    assert_eq!(recorded.try_launch(kernel.raw(), 2, &[], &[point + 1]), Err(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR));
    assert_eq!(recorded.try_launch(kernel.raw(), 2, &[0x1234, 1], &[]), Err(CL_INVALID_VALUE));
    assert_eq!(recorded.try_launch(a.raw(), 2, &[], &[]), Err(CL_INVALID_KERNEL));
    recorded.try_launch(kernel.raw(), 2, &[], &[point]).unwrap();
    assert_eq!(recorded.try_enqueue(cl.queue(), &[]).unwrap_err(), CL_INVALID_OPERATION);
    recorded.finalize();
    assert_eq!(recorded.try_fill(a.raw(), 1, 0, 4), Err(CL_INVALID_OPERATION));
    assert_eq!(recorded.try_enqueue(other.queue(), &[]).unwrap_err(), CL_INVALID_CONTEXT);
    recorded.enqueue();
    assert_eq!(a.read(), [1, 1]);
}

#[test]
fn a_promise_of_no_more_groups_needs_their_size() {
    let cl = Cl::new();
    let (kernel, a) = (cl.kernel(INCREMENT), cl.zeroed::<i32>(2));
    kernel.set(&[&a]);
    let recorded = CommandBuffer::try_new(cl.queue(), &[0x12B7, 1]).unwrap();
    assert_eq!(recorded.try_launch(kernel.raw(), 2, &[], &[]), Err(CL_INVALID_VALUE));
    recorded.launch(kernel.raw(), Range::new([2]).group([1]));
}

extern "C" fn note_end(_: cl_mem, flag: *mut c_void) {
    unsafe { &*flag.cast::<AtomicBool>() }.store(true, SeqCst);
}

#[test]
fn released_objects_last_until_their_last_run_and_no_longer() {
    let cl = Cl::new();
    let (kernel, old, new, gate) = (cl.kernel(SHIFT), cl.zeroed::<i32>(1), cl.zeroed::<i32>(1), user_event(&cl));
    static ENDED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
    for (buffer, flag) in [&old, &new].into_iter().zip(&ENDED) {
        let flag = std::ptr::from_ref(flag).cast_mut().cast();
        check(unsafe { clSetMemObjectDestructorCallback(buffer.raw(), Some(note_end), flag) });
    }
    let out = cl.zeroed::<i32>(1);
    let recorded = CommandBuffer::new(cl.queue(), MUTABLE);
    kernel.set(&[&old, &4]);
    let handle = recorded.launch(kernel.raw(), 1);
    recorded.try_copy(new.raw(), 0, out.raw(), 0, 4).unwrap();
    recorded.finalize();
    recorded.enqueue();
    cl.finish();
    recorded.try_update(&[(handle, Update { arguments: &[(0, &new)], ..Update::default() })]).unwrap();
    drop((kernel, old));
    assert!(ENDED[0].load(SeqCst));

    recorded.try_enqueue(cl.queue(), &[&gate]).unwrap();
    drop((recorded, new));
    assert!(!ENDED[1].load(SeqCst));
    set_state(&gate, CL_COMPLETE);
    assert_eq!(out.read(), [4]);
    assert!(ENDED[1].load(SeqCst));
}

#[test]
fn a_launch_that_is_empty_or_lacks_an_argument_keeps_its_objects_for_an_update() {
    let cl = Cl::new();
    let out = cl.zeroed::<i32>(1);
    let recorded = CommandBuffer::new(cl.queue(), MUTABLE);
    let kernel = cl.kernel("kernel void add(global int *from, global int *sum) { *sum += *from; }");
    let record = |number: i32, items: usize| {
        let from = cl.buffer(&[number]);
        kernel.try_set(0, &from).unwrap();
        recorded.launch(kernel.raw(), items)
    };
    let incomplete = record(40, 1);
    kernel.try_set(1, &out).unwrap();
    let empty = record(2, 0);
    recorded.finalize();
    let completion = Update { arguments: &[(1, &out)], ..Update::default() };
    let growth = Update { global: Some(&[1]), ..Update::default() };
    recorded.try_update(&[(incomplete, completion), (empty, growth)]).unwrap();
    recorded.enqueue();
    assert_eq!(out.read(), [42]);
}

#[test]
fn launches_print_in_order_and_nothing_runs_behind_a_failed_event() {
    for flags in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
        let body = || {
            let cl = Cl::with_queue(flags);
            let (show, shift, a) = (cl.kernel(SHOW), cl.kernel(SHIFT), cl.zeroed::<i32>(1));
            let recorded = CommandBuffer::new(cl.queue(), 0);
            for (kernel, digit) in [(&shift, 1), (&show, 2), (&show, 3), (&shift, 4)] {
                kernel.set(&[&a, &digit]);
                recorded.launch(kernel.raw(), 1);
            }
            recorded.finalize();
            let (gate, failing) = (user_event(&cl), user_event(&cl));
            let first = recorded.try_enqueue(cl.queue(), &[&gate]).unwrap();
            let refused = recorded.try_enqueue(cl.queue(), &[&first, &failing]).unwrap();
            let second = recorded.try_enqueue(cl.queue(), &[&first]).unwrap();
            set_state(&failing, -5);
            set_state(&gate, CL_COMPLETE);
            check(wait(&second));
            assert_eq!(wait(&refused), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
            assert_eq!(a.read(), [1234]);
        };
        Child::new().stdout(body, |printed| assert_eq!(printed, "12\n123\n412\n123\n"));
    }
}

#[test]
fn enqueues_from_several_threads_do_not_mingle_in_one_queue() {
    let body = || {
        let cl = Cl::new();
        let (kernel, a) = (cl.kernel(SHOW), cl.zeroed::<i32>(1));
        let (recorded, _) = digits(&cl, &kernel, &a, &[1, 2, 3]);
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| (0..50).for_each(|_| recorded.enqueue()))));
        cl.finish();
    };
    Child::new().stdout(body, |printed| assert_eq!(printed, format!("1\n12\n123\n{}", "231\n312\n123\n".repeat(199))));
}

#[test]
fn threads_update_one_buffer_and_run_it_on_queues_of_their_own() {
    let cl = Cl::new();
    let kernel =
        cl.kernel("kernel void add(global int *a, int x, int y) { atomic_add(a, 1); atomic_or(a + 1, x != y); }");
    let a = cl.zeroed::<i32>(2);
    let recorded = CommandBuffer::new(cl.queue(), MUTABLE | CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR);
    kernel.set(&[&a, &0, &0]);
    let handles: Vec<_> = (0..10).map(|_| recorded.launch(kernel.raw(), 2) as usize).collect();
    recorded.finalize();
    let work = |number: i32| {
        let queue = new_queue(&cl, 0);
        for turn in 0..100 {
            let value = 1000 * number + turn;
            let update = Update { arguments: &[(1, &value), (2, &value)], ..Update::default() };
            recorded.try_update(&[(handles[turn as usize % 10] as _, update)]).unwrap();
            recorded.try_enqueue(queue.raw(), &[]).unwrap();
        }
        check(unsafe { clFinish(queue.raw()) });
    };
    thread::scope(|scope| (0..3).for_each(|number| _ = scope.spawn(move || work(number))));
    assert_eq!(a.read(), [3 * 100 * 10 * 2, 0]);
}

#[test]
fn the_profile_of_a_buffer_lies_between_those_of_its_neighbours() {
    let body = || {
        let cl = Cl::with_queue(CL_QUEUE_PROFILING_ENABLE);
        let (slow, show, a) = (cl.kernel(SLOW), cl.kernel(SHOW), cl.zeroed::<i32>(64));
        slow.set(&[&a]);
        show.set(&[&a, &1]);
        for kernels in [&[&slow, &slow][..], &[&slow, &show]] {
            let recorded = CommandBuffer::new(cl.queue(), 0);
            kernels.iter().for_each(|kernel| _ = recorded.launch(kernel.raw(), 1));
            recorded.finalize();
            let before = fill(cl.queue(), a.raw(), 0, &[]);
            let event = recorded.try_enqueue(cl.queue(), &[]).unwrap();
            let after = fill(cl.queue(), a.raw(), 0, &[]);
            cl.finish();
            let time = |event: &weft_tests::Owned, name| -> u64 {
                query(|size, value, written| unsafe {
                    clGetEventProfilingInfo(event.raw(), name, size, value, written)
                })
                .unwrap()
            };
            let own = [CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_SUBMIT, CL_PROFILING_COMMAND_START];
            let [queued, submitted, start] = own.map(|name| time(&event, name));
            let end = time(&event, CL_PROFILING_COMMAND_END);
            assert!(queued <= submitted && submitted <= start && start < end);
            assert!(
                time(&before, CL_PROFILING_COMMAND_START) <= start && end <= time(&after, CL_PROFILING_COMMAND_END)
            );
        }
    };
    Child::new().run(body);
}
