//! `WEFT_COMPARE`, which runs each launch again as reference code.

use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Child, Cl, Local, Owned, Range, check, query, skip_unless};

use crate::calls::{INCREMENT, enqueue, marker, memory, new_queue, set_state, state, sub_buffer, user_event, wait};

/// Stands for a miscompilation. Where `a` and `b` are the same, against the promise of `restrict`, optimised code
/// returns 1 and reference code 2.
const WHICH_CODE: &str = "
    static int which_code(global int *restrict a, global int *restrict b) { *a = 1; *b = 2; return *a; }
    #define CELLS global int *a, global int *b
    #define WHICH_CODE which_code(a + get_global_linear_id(), b + get_global_linear_id())\n";

/// Runs `body` under the setting, and expects each of `phrases` in the report.
#[track_caller]
fn expect_report(body: impl FnOnce(&Cl), phrases: &[&str]) {
    expect_output(Child::new(), body, "", phrases);
}

#[track_caller]
fn expect_output(child: Child, body: impl FnOnce(&Cl), printed: &str, phrases: &[&str]) {
    let child = child.env("WEFT_COMPARE", "1").env("WEFT_CPU_EFFORT", "tuned");
    child.output(
        || body(&Cl::new()),
        |output| {
            let report = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{report}");
            assert_eq!(String::from_utf8_lossy(&output.stdout), printed);
            phrases.iter().for_each(|phrase| assert!(report.contains(phrase), "no {phrase:?} in:\n{report}"));
        },
    );
}

fn faulty(cl: &Cl, source: &str) -> weft_tests::Kernel {
    cl.kernel_with(&format!("{WHICH_CODE}{source}"), "-cl-std=CL3.0")
}

fn has_svm(cl: &Cl, level: u64) -> bool {
    cl.device_info::<u64>(CL_DEVICE_SVM_CAPABILITIES) & level != 0
}

#[test]
fn a_difference_is_named_and_the_application_gets_the_chosen_result() {
    let source = "typedef float4 real4;
        kernel void wrong(CELLS, global real4 *out, int from) {
            int code = WHICH_CODE, id = get_global_id(0);
            out[id] = (real4)(0, 0, id >= from ? 1.5f * code : 0, 0);
        }";
    let body = |cl: &Cl| {
        let (kernel, cells, out) = (faulty(cl, source), cl.zeroed::<i32>(64), cl.zeroed::<[f32; 4]>(72));
        for from in [99, 70, 70] {
            kernel.run(Range::new([64]).group([16]).offset([8]), &[&cells, &cells, &out, &from]);
        }
        assert_eq!(out.read()[70], [0.0, 0.0, 1.5, 0.0]);
    };
    expect_report(
        body,
        &[
            "kernel 'wrong' DIFFERS in launch 2",
            "argument 2 (real4* out), element 70, lane 2: 1.5 (0x3fc00000), but 3.0 (0x40400000) in the reference",
            "elements of it that differ: 2",
            "global size [64], local size [16], offset [8], from = 70",
            "compared 3 of 3 launches: 1 agree, 2 differ, 0 are not determined",
            "2 of 'wrong': DIFFERS",
        ],
    );
}

#[test]
fn nothing_is_said_without_the_setting() {
    let body = || {
        let cl = Cl::new();
        cl.kernel(INCREMENT).run(1, &[&cl.zeroed::<i32>(1)]);
    };
    let is_silent = |output: &std::process::Output| assert!(output.status.success() && output.stderr.is_empty());
    Child::new().env_remove("WEFT_COMPARE").output(body, is_silent);
}

#[test]
fn each_effect_of_a_launch_happens_once() {
    let source = r#"global int calls = 10;
        kernel void count(global int *a, local int *shared) {
            shared[0] = ++calls;
            a[0] += shared[0];
            printf("call %d\n", calls);
        }"#;
    let body = |cl: &Cl| {
        let (kernel, a) = (cl.kernel_with(source, "-cl-std=CL3.0"), cl.zeroed::<i32>(1));
        (0..2).for_each(|_| kernel.run(1, &[&a, &Local(4)]));
        assert_eq!(a.read(), [23]);
    };
    expect_output(Child::new(), body, "call 11\ncall 12\n", &["compared 2 of 2 launches: 2 agree"]);
}

#[test]
fn copies_overlap_as_sub_buffers_do() {
    let source = "kernel void relay(global int *whole, global int *part, global int *again) {
        size_t id = get_global_id(0);
        whole[32 + id] += 5;
        part[id] *= 2;
        again[32 + id] += 1;
    }";
    let body = |cl: &Cl| {
        let whole = cl.buffer(&[1; 96]);
        let part = sub_buffer(whole.raw(), 0, 128, 128).unwrap();
        cl.kernel(source).run(32, &[&whole, &part, &whole]);
        assert_eq!(whole.read(), [[1; 32], [13; 32], [1; 32]].concat());
    };
    expect_report(body, &["compared 1 of 1 launches: 1 agree"]);
}

#[test]
fn a_difference_in_an_image_or_a_program_scope_variable_is_found() {
    let paint = "kernel void paint(CELLS, read_only image2d_t in, write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        int code = WHICH_CODE;
        write_imagei(out, at, read_imagei(in, at) + (int4)(0, at.x == 3 && at.y == 2 ? code : 0, 0, 0));
    }";
    let keep = "global int kept[4]; kernel void keep(CELLS) { kept[2] = WHICH_CODE; }";
    let body = |cl: &Cl| {
        let mut pixels = [[-7i32; 4]; 20];
        let empty = unsafe { std::mem::zeroed() };
        let shape = cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE2D, image_width: 5, image_height: 4, ..empty };
        let (format, host) = ([CL_RGBA, CL_SIGNED_INT32], pixels.as_mut_ptr().cast());
        let image = |code| unsafe {
            clCreateImage(cl.context(), CL_MEM_COPY_HOST_PTR, format.as_ptr().cast(), &shape, host, code)
        };
        let cells = cl.zeroed::<i32>(20);
        faulty(cl, paint).run([5, 4], &[&cells, &cells, &memory(image).unwrap(), &memory(image).unwrap()]);
        faulty(cl, keep).run(1, &[&cells, &cells]);
    };
    expect_report(
        body,
        &[
            "argument 3 (image2d_t out), pixel (3, 2, 0), channel 1: -6, but -5 in the reference",
            "the program-scope variables, the word at byte 8: 0x00000001, but 0x00000002 in the reference",
        ],
    );
}

#[test]
fn nans_and_the_padding_of_a_vector_of_three_are_no_difference() {
    let source = "kernel void harmless(CELLS, global float *nan, global int3 *three) {
        int code = WHICH_CODE;
        nan[0] = as_float(0x7fc00000 + code);
        ((global int *)three)[3] = code;
    }";
    let body = |cl: &Cl| {
        let (cells, nan, three) = (cl.zeroed::<i32>(1), cl.zeroed::<u32>(1), cl.zeroed::<i32>(4));
        faulty(cl, source).run(1, &[&cells, &cells, &nan, &three]);
        assert_eq!((nan.read()[0], three.read()[3]), (0x7fc0_0001, 1));
    };
    expect_report(body, &["1 agree"]);
}

#[test]
fn a_kernel_that_depends_on_order_is_told_from_a_wrong_one() {
    let source = "
        kernel void race(CELLS, global int *out) { out[0] = 1000 * WHICH_CODE + get_global_linear_id(); }
        kernel void ticket(CELLS, global int *out) { out[1 + atomic_inc(out)] = WHICH_CODE; }
        kernel void total(CELLS, global int *out) { atomic_add(out, WHICH_CODE); }
        kernel void ids(CELLS, global int *out) {
            size_t id = get_global_linear_id();
            out[id] = WHICH_CODE + 10 * (get_local_id(0) + 3 * get_local_id(1) + 7 * get_group_id(0)
                + 11 * get_group_id(1) + 13 * get_local_linear_id() + 17 * get_global_id(0) + 19 * get_global_id(1));
        }";
    let body = |cl: &Cl| {
        let program = cl.build_with(&format!("{WHICH_CODE}{source}"), "-cl-std=CL3.0");
        let cells = cl.zeroed::<i32>(64);
        for name in ["race", "ticket", "total"] {
            program.kernel(name).run(Range::new([16]).group([16]), &[&cells, &cells, &cl.zeroed::<i32>(64)]);
        }
        // Reversal must change nothing here, with a short group along one axis.
        let range = Range::new([7, 6]).group([3, 2]).offset([5, 1]);
        program.kernel("ids").run(range, &[&cells, &cells, &cl.zeroed::<i32>(64)]);
    };
    // With more threads, the race could end alike in both orders.
    expect_output(
        Child::new().env("WEFT_CPU_THREADS", "1"),
        body,
        "",
        &[
            "1 of 'race': depends on order",
            "1 of 'ticket': may depend on order",
            "1 of 'total': DIFFERS",
            "1 of 'ids': DIFFERS",
        ],
    );
}

#[test]
fn a_result_from_an_uninitialised_variable_is_told_from_a_wrong_one() {
    let source = "
        kernel void from_private(CELLS, global int *out, int at) {
            int cells[4];
            cells[at] = 0;
            out[0] = WHICH_CODE + 16 * cells[3 - at];
        }
        kernel void from_local(CELLS, global int *out, int at) {
            local int cells[4];
            cells[at] = 0;
            out[0] = WHICH_CODE + 16 * cells[3 - at];
        }
        kernel void from_neither(CELLS, global int *out, int at) {
            local int shared[4];
            int own[4];
            shared[at] = own[at] = 5;
            out[0] = WHICH_CODE + 16 * (shared[at * at] + own[at * at]);
        }";
    let body = |cl: &Cl| {
        let program = cl.build_with(&format!("{WHICH_CODE}{source}"), "-cl-std=CL3.0");
        let (cells, out) = (cl.zeroed::<i32>(1), cl.zeroed::<i32>(1));
        for name in ["from_private", "from_local", "from_neither"] {
            program.kernel(name).run(1, &[&cells, &cells, &out, &1]);
        }
    };
    expect_report(body, &["'from_private': depends on", "'from_local': depends on", "'from_neither': DIFFERS"]);
}

const FOLLOW: &str = "typedef struct { global int *target, *next; } Link;
    kernel void follow(global Link *link) { *link->target += 1; link->next = link->target + 1; }";

#[test]
fn pointers_in_svm_follow_the_copies_if_they_are_declared() {
    let body = |cl: &Cl| unsafe {
        skip_unless!(has_svm(cl, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER), "the device has no SVM");
        let (kernel, queue) = (cl.kernel_with(FOLLOW, "-cl-std=CL3.0"), cl.queue());
        let [links, target] = [(); 2].map(|()| clSVMAlloc(cl.context(), CL_MEM_READ_WRITE, 32, 0));
        let copy = |to, from| check(clEnqueueSVMMemcpy(queue, CL_TRUE, to, from, 32, 0, null(), null_mut()));
        let mut words = [0, 0, target as u64 + 8, 0];
        copy(links, words.as_ptr().cast());
        copy(target, [40u64; 4].as_ptr().cast());
        check(clSetKernelArgSVMPointer(kernel.raw(), 0, links.add(16)));
        kernel.run(1, &[]);
        check(clSetKernelExecInfo(kernel.raw(), CL_KERNEL_EXEC_INFO_SVM_PTRS, 8, (&raw const target).cast()));
        kernel.run(1, &[]);
        copy(words.as_mut_ptr().cast(), target);
        assert_eq!(words, [40, 42, 40, 40]);
    };
    expect_report(body, &["compared 1 of 2 launches: 1 agree", "1 of 'follow': not compared, since it may follow"]);
}

#[test]
fn system_memory_is_left_to_the_application() {
    let body = |cl: &Cl| unsafe {
        skip_unless!(has_svm(cl, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM), "the device has no system SVM");
        let number = Box::into_raw(Box::new(0));
        let increment = cl.kernel(INCREMENT);
        check(clSetKernelArgSVMPointer(increment.raw(), 0, number.cast()));
        increment.run(1, &[]);
        cl.kernel("kernel void at(ulong address) { *(global int *)address += 1; }").run(1, &[&(number as u64)]);
        assert_eq!(*Box::from_raw(number), 2);

        let shared = clSVMAlloc(cl.context(), CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 4, 0);
        check(clSetKernelArgSVMPointer(increment.raw(), 0, shared));
        increment.run(1, &[]);
    };
    expect_report(body, &["compared 0 of 3", "system memory", "'at': not compared", "SVM with atomics"]);
}

#[test]
fn events_behave_as_ever() {
    let body = |cl: &Cl| {
        let (kernel, a) = (cl.kernel(INCREMENT), cl.zeroed::<i32>(8));
        kernel.set(&[&a]);
        for order in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
            let queue = new_queue(cl, order | CL_QUEUE_PROFILING_ENABLE);
            let launch = |waits: &[&Owned]| {
                let call = |count, list, event| unsafe {
                    clEnqueueNDRangeKernel(queue.raw(), kernel.raw(), 1, null(), &8, null(), count, list, event)
                };
                enqueue(waits, call).unwrap()
            };
            let (go, fail) = (user_event(cl), user_event(cl));
            let (held, failing) = (launch(&[&go]), launch(&[&fail]));
            let chained = launch(&[&held]);
            assert_eq!(state(&held), CL_QUEUED);
            set_state(&go, CL_COMPLETE);
            set_state(&fail, -5);
            assert!(wait(&chained) == CL_SUCCESS && wait(&failing) != CL_SUCCESS);
            let time = |name| {
                query::<u64>(|size, to, used| unsafe { clGetEventProfilingInfo(held.raw(), name, size, to, used) })
            };
            let times = [CL_PROFILING_COMMAND_SUBMIT, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END].map(time);
            assert!(times.map(Result::unwrap).is_sorted());
            check(wait(&marker(queue.raw(), &[])));
        }
        assert_eq!(a.read(), [4; 8]);
    };
    expect_report(body, &["compared 4 of 6 launches: 4 agree", "2: not compared, since they failed"]);
}
