//! C++ for OpenCL: the language, and the lives of its objects of static storage.

use weft_tests::{Child, Cl, Program, Range, query, sys::*};

use crate::linking::{compile_with, link};
use crate::{assert_says, failure_log, stored, storing};

const VERSIONS: [&str; 2] = ["-cl-std=CLC++", "-cl-std=CLC++2021"];

/// Says when each object is made and destroyed.
const NOISY: &str = r#"struct Noisy {
    int id;
    Noisy(int id) : id(id) { printf("+%d ", id); }
    ~Noisy() { printf("-%d ", id); }
};"#;

#[test]
fn the_version_is_that_which_was_asked_for() {
    let cl = Cl::new();
    assert!(cl.has_extension("cl_ext_cxx_for_opencl"));
    for (options, version) in [(VERSIONS[0], 100), ("-cl-std=clc++1.0", 100), (VERSIONS[1], 202_100)] {
        assert_eq!(crate::evaluate(&cl, "__OPENCL_CPP_VERSION__", options), version);
    }
}

#[test]
fn templates_lambdas_and_classes_work_beside_the_built_ins() {
    let source = "
        struct Complex { float re, im; };
        float fabs(Complex z) { return fabs(z.re) + fabs(z.im); }
        template <class T> T max(T a, T b, T c) { return max(a, max(b, c)); }
        template <int N> constexpr int factorial() { if constexpr (N > 1) return N * factorial<N - 1>(); else return 1; }
        struct Base { int low = 1; int get() const { return low; } };
        struct Derived : Base { int high; explicit Derived(int high) : high(high) {} };
        struct Undo { int &place; ~Undo() { place += 1000; } };
        namespace own { int sum(int4 v) { return ::abs(v.x) + v.w; } }
        void *operator new(size_t, void *place) { return place; }

        kernel void store(global int *out) {
            local atomic_int counter;
            atomic_init(&counter, 5);
            atomic_fetch_add(&counter, 1);
            int total = fabs(Complex{-1, 2}) + max(1, 7, 3) + factorial<4>() + own::sum((int4)(-2, 0, 0, 8));
            total += atomic_load(&counter);
            {
                Undo undo{total};
                alignas(Derived) char room[sizeof(Derived)];
                auto [first, second] = Complex{100, 200};
                auto add = [&](auto amount) { total += amount; };
                add((new (room) Derived(3))->get() + first);
            }
            *out = total;
        }";
    let cl = Cl::new();
    for options in VERSIONS {
        let program = cl.build_with(source, options);
        assert_eq!(program.log(), "");
        assert_eq!(stored(&cl, &program), 3 + 7 + 24 + 10 + 6 + 101 + 1000, "{options}");
    }
}

fn has_lifetimes(program: &Program) -> [bool; 2] {
    [CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT, CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT].map(|name| {
        // SAFETY: the program is live.
        let answer =
            query(|size, value, size_out| unsafe { clGetProgramInfo(program.raw(), name, size, value, size_out) });
        answer == Ok(CL_TRUE)
    })
}

#[test]
fn constructors_run_once_and_also_from_a_binary() {
    let source = "
        struct Table { int squares[8]; const constant char *name = \"table\"; Table() { for (int i = 0; i < 8; i++) squares[i] = i * i; } };
        Table table;
        int start = table.squares[7] + table.name[1];
        kernel void store(global int *out) { *out = start++; }";
    let cl = Cl::new();
    let built = cl.build_with(source, VERSIONS[1]);
    let loaded = cl.program_from_binary(&built.binary()).unwrap();
    loaded.try_build("").unwrap();
    for program in [built, loaded] {
        assert_eq!(has_lifetimes(&program), [true, false]);
        program.only_kernel();
        assert_eq!([(); 2].map(|()| stored(&cl, &program) - i32::from(b'a')), [49, 50]);
    }
    assert_eq!(has_lifetimes(&cl.build_with(&storing(1), VERSIONS[0])), [false; 2]);
}

#[test]
fn objects_are_destroyed_in_reverse_when_their_program_is_released() {
    let source = format!(
        "{NOISY}
        Noisy first(1), pair[2] = {{2, 3}};
        const Noisy &temporary = Noisy(4);
        int late(int id) {{ static Noisy once(id); return once.id; }}
        kernel void store(global int *out) {{
            if (*out > 0) {{ static Noisy never(9); }}
            *out = late(5) + late(6);
            first.id = 7;
        }}"
    );
    let run = || {
        let cl = Cl::new();
        for options in VERSIONS {
            let program = cl.build_with(&source, options);
            assert_eq!(has_lifetimes(&program), [true; 2]);
            assert_eq!(stored(&cl, &program), 10);
        }
    };
    Child::new().stdout(run, |text| assert_eq!(text, "+1 +2 +3 +4 +5 -5 -4 -3 -2 -7 ".repeat(2)));
}

#[test]
fn the_release_of_a_program_s_last_kernel_waits_for_its_destructors() {
    let source = format!("{NOISY} Noisy only(1); {}", storing("only.id"));
    let run = || {
        let cl = Cl::new();
        for _ in 0..20 {
            cl.kernel_with(&source, VERSIONS[1]).run(1, &[&cl.zeroed::<i32>(1)]);
            println!();
        }
    };
    Child::new().stdout(run, |text| assert_eq!(text, "+1 -1 \n".repeat(20)));
}

#[test]
fn linked_units_share_a_template_s_objects_and_construct_their_own_in_order() {
    let header = format!("{NOISY} template <int N> struct Shared {{ static inline Noisy one{{N}}; }};");
    let units = [
        "static Noisy own(1); int bump() { return Shared<3>::one.id++; }".into(),
        "static Noisy own(2); int bump();".to_owned() + &storing("bump() + Shared<3>::one.id"),
    ];
    let run = || {
        let cl = Cl::new();
        let [first, second] = units.each_ref().map(|unit| compile_with(&cl, &(header.clone() + unit), VERSIONS[1]));
        let library = link(&cl, &[&first], "-create-library").unwrap();
        let saved = cl.program_from_binary(&second.binary()).unwrap();
        assert_eq!(stored(&cl, &link(&cl, &[&library, &saved], "").unwrap()), 7);
    };
    Child::new().stdout(run, |text| assert_eq!(text, "+3 +1 +2 -2 -1 -4 "));
}

#[test]
fn one_work_item_constructs_a_static_variable_while_the_others_wait() {
    let source = "
        struct Slow { int sum = 0; Slow(global int *count) { atomic_inc(count); for (int i = 0; i < 99; i++) sum += *count; } };
        kernel void read(global int *out, global int *count) {
            static Slow slow(count);
            out[get_global_id(0)] = slow.sum + (__cpp_threadsafe_static_init > 0);
        }";
    let cl = Cl::new();
    let out = cl.zeroed::<i32>(256);
    let count = cl.zeroed::<i32>(1);
    cl.kernel_with(source, VERSIONS[0]).run(Range::new([256]).group([32]), &[&out, &count]);
    assert_eq!(count.read(), [1]);
    assert_eq!(out.read(), [100; 256]);
}

#[test]
fn a_launch_that_outlives_its_program_comes_before_the_destructors() {
    let source = "struct Last { global int *out; ~Last() { printf(\"%d\", *out); } } last;
        kernel void keep() { static int seen; seen = 42; last.out = &seen; }";
    let run = || {
        let cl = Cl::new();
        let mut code = 0;
        // SAFETY: each handle is live until it is released, once.
        unsafe {
            let gate = clCreateUserEvent(cl.context(), &mut code);
            assert_eq!(clEnqueueBarrierWithWaitList(cl.queue(), 1, &gate, std::ptr::null_mut()), CL_SUCCESS);
            drop(cl.kernel_with(source, VERSIONS[1]).try_enqueue(1).unwrap());
            assert_eq!(clSetUserEventStatus(gate, CL_COMPLETE), CL_SUCCESS);
            clReleaseEvent(gate);
        }
        cl.finish();
        await_callbacks(&cl);
    };
    Child::new().stdout(run, |text| assert_eq!(text, "42"));
}

/// Returns once the thread of callbacks has done all that it was given so far.
fn await_callbacks(cl: &Cl) {
    extern "C" fn send(_: cl_event, _: cl_int, sender: *mut std::ffi::c_void) {
        // SAFETY: it is the box that was given with this callback, which runs once.
        unsafe { Box::from_raw(sender.cast::<std::sync::mpsc::Sender<()>>()) }.send(()).unwrap();
    }
    let (sender, receiver) = std::sync::mpsc::channel::<()>();
    let mut code = 0;
    let mut marker = std::ptr::null_mut();
    // SAFETY: each handle is live until it is released, once.
    unsafe {
        let gate = clCreateUserEvent(cl.context(), &mut code);
        clEnqueueMarkerWithWaitList(cl.queue(), 1, &gate, &mut marker);
        clSetEventCallback(marker, CL_COMPLETE, Some(send), Box::into_raw(Box::new(sender)).cast());
        clSetUserEventStatus(gate, CL_COMPLETE);
        receiver.recv().unwrap();
        [gate, marker].into_iter().for_each(|event| _ = clReleaseEvent(event));
    }
}

#[test]
fn a_fault_names_a_member_as_the_source_does() {
    let source = "template <int N> struct Box { Box(); static int size(); };\nBox<2> box;\n".to_owned();
    let log = failure_log(&Cl::new(), source + &storing("Box<3>::size()"), VERSIONS[0]);
    assert_says(&log, "<source>:2:8: error: the function 'Box<2>::Box' is used but not defined");
    assert_says(&log, "error: the function 'Box<3>::size' is used but not defined");
}
