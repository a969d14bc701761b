//! Under `ulimit`, as batch systems set it, a call gives an error code or goes on. It never ends the process.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each block calls OpenCL with valid arguments")]

use std::ptr::{null, null_mut};

use weft_tests::{Child, Cl, create, status, sys::*};

use crate::{Scratch, assert_says, evaluate, failure_log, storing};

#[cfg(unix)]
fn set_limit(resource: libc::__rlimit_resource_t, value: u64) {
    let limit = libc::rlimit { rlim_cur: value, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only reads the structure.
    assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
}

/// Lets the address space grow by this many bytes.
#[cfg(unix)]
fn leave_room(bytes: u64) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kilobytes = status.split_once("VmSize:").unwrap().1.split_whitespace().next().unwrap();
    set_limit(libc::RLIMIT_AS, kilobytes.parse::<u64>().unwrap() * 1024 + bytes);
}

/// Runs `body` on the CPU device, in a process that must end well and print nothing.
fn survives(child: Child, body: impl FnOnce()) {
    skip_unless!(!weft_tests::is_emulated(), "an emulator ignores limits on memory");
    // With one arena, the heap meets the limit at once, and not only once its first 64 MiB are used.
    let child = child.env("WEFT_DEVICES", "cpu").env("MALLOC_ARENA_MAX", "1").env_remove("WEFT_LOG");
    child.output(body, |output| assert!(output.status.success() && output.stderr.is_empty(), "{output:?}"));
}

#[test(linux_for = "ulimit and signals")]
fn commands_are_refused_when_memory_is_short_and_those_accepted_still_run() {
    survives(Child::new(), || unsafe {
        let cl = Cl::new();
        let counter = cl.buffer(&[0u32]);
        let kernel = cl.kernel("kernel void count(global uint *counter) { *counter += 1; }");
        kernel.run(1, &[&counter]);
        let gate = create(|code| clCreateUserEvent(cl.context(), code)).unwrap();
        assert_eq!(clEnqueueMarkerWithWaitList(cl.queue(), 1, &gate, null_mut()), CL_SUCCESS);
        leave_room(20 << 20);
        let launch = || clEnqueueNDRangeKernel(cl.queue(), kernel.raw(), 1, null(), &1, null(), 0, null(), null_mut());
        let (accepted, refusal) = (0..).find_map(|count| Some((count, status(launch()).err()?))).unwrap();
        assert_eq!(refusal, CL_OUT_OF_HOST_MEMORY);
        assert_eq!(clSetUserEventStatus(gate, CL_COMPLETE), CL_SUCCESS);
        cl.finish();
        set_limit(libc::RLIMIT_AS, libc::RLIM_INFINITY);
        assert_eq!(counter.read(), [1 + accepted]);
    });
}

#[test(linux_for = "ulimit and signals")]
fn objects_are_refused_when_memory_is_short() {
    let creators: [fn(&Cl, *mut cl_int) -> *mut std::ffi::c_void; 4] = [
        |cl, code| unsafe { clCreateUserEvent(cl.context(), code) },
        |cl, code| unsafe { clCreateBuffer(cl.context(), 0, 1000, null_mut(), code) },
        |cl, code| unsafe { clCreateCommandQueueWithProperties(cl.context(), cl.device(), null(), code) },
        |cl, code| unsafe { clCreateProgramWithSource(cl.context(), 1, &c"kernel void k() {}".as_ptr(), null(), code) },
    ];
    for creator in creators {
        survives(Child::new(), || {
            let cl = Cl::new();
            leave_room(8 << 20);
            let refusal = (0..).find_map(|_| create(|code| creator(&cl, code)).err()).unwrap();
            set_limit(libc::RLIMIT_AS, libc::RLIM_INFINITY);
            assert_eq!(refusal, CL_OUT_OF_HOST_MEMORY);
            assert_eq!(evaluate(&cl, "1", ""), 1);
        });
    }
}

#[test(linux_for = "ulimit and signals")]
fn a_large_program_is_built_or_refused_with_any_room() {
    for megabytes in [0, 30, 60, 100, 150, 250] {
        survives(Child::new().env("WEFT_CACHE_SIZE", "0"), || unsafe {
            let cl = Cl::new();
            let source = format!("{}{}", " ".repeat(40 << 20), storing(1));
            leave_room(megabytes << 20);
            let text = source.as_ptr().cast();
            let program = create(|code| clCreateProgramWithSource(cl.context(), 1, &text, &source.len(), code));
            let built =
                program.and_then(|program| status(clBuildProgram(program, 0, null(), null(), None, null_mut())));
            assert!(matches!(built, Ok(()) | Err(CL_OUT_OF_HOST_MEMORY | CL_BUILD_PROGRAM_FAILURE)));
            assert!(megabytes > 40 || built == Err(CL_OUT_OF_HOST_MEMORY));
        });
    }
}

#[test(linux_for = "ulimit and signals")]
fn builds_work_in_half_a_gigabyte_and_the_device_offers_no_more() {
    survives(Scratch::new().child().env("WEFT_CPU_THREADS", "2"), || {
        set_limit(libc::RLIMIT_AS, 512 << 20);
        let cl = Cl::new();
        assert_eq!(evaluate(&cl, "2", ""), 2);
        assert!(cl.device_info::<u64>(CL_DEVICE_GLOBAL_MEM_SIZE) <= 512 << 20);
    });
}

#[test(linux_for = "ulimit and signals")]
fn a_limit_on_file_size_costs_only_the_cache_and_the_log() {
    skip_unless!(!weft_tests::is_emulated(), "an emulator writes files of its own, in place of those under /proc");
    for limit in [0, 200, 3000] {
        let scratch = Scratch::new();
        let child = scratch.child().env("WEFT_LOG", "debug").env("WEFT_PERF_MAP", "1");
        // The test itself must write no file.
        child.env("WEFT_DEVICES", "cpu").env_remove("OPENCL_TEST_KEEP").run(|| {
            set_limit(libc::RLIMIT_FSIZE, limit);
            let cl = Cl::new();
            assert_eq!(evaluate(&cl, "3", ""), 3);
            assert_says(&failure_log(&cl, storing("oops"), ""), "oops");
            _ = std::fs::remove_file(format!("/tmp/perf-{}.map", std::process::id()));
            for entry in std::fs::read_dir(scratch.path.join("weft")).unwrap() {
                assert!(!entry.unwrap().file_name().to_string_lossy().starts_with("partial"));
            }
        });
    }
}

#[test(linux_for = "ulimit and signals")]
fn a_log_that_nobody_reads_raises_no_signal() {
    Child::new().env("WEFT_LOG", "debug").run(|| {
        let (_, writer) = std::io::pipe().unwrap();
        // SAFETY: the calls take only numbers.
        unsafe {
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::dup2(std::os::fd::AsRawFd::as_raw_fd(&writer), libc::STDERR_FILENO);
        }
        assert_eq!(evaluate(&Cl::new(), "4", ""), 4);
    });
}
