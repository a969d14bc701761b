//! Under a limit on the address space, calls fail with a code and the driver goes on.

use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Child, Cl, create, is_emulated, skip_unless};

use crate::calls::*;

/// Lets the process map only this many more bytes.
#[cfg(unix)]
fn leave(bytes: u64) {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = statm.split(' ').next().unwrap().parse().unwrap();
    let limit = pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64 + bytes;
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) }, 0);
}

fn on_the_cpu(body: impl FnOnce()) {
    skip_unless!(!is_emulated(), "an emulator ignores the limit");
    Child::new().env("WEFT_DEVICES", "cpu").env("MALLOC_ARENA_MAX", "1").run(body);
}

#[test(linux_for = "ulimit")]
fn commands_are_refused_in_time_for_those_before_them_to_run() {
    on_the_cpu(|| {
        let cl = Cl::new();
        let (buffer, gate) = (cl.zeroed::<i32>(1), user_event(&cl));
        marker(cl.queue(), &[&gate]);
        leave(100 << 20);
        let fill = |value: &i32| unsafe {
            let pattern = std::ptr::from_ref(value).cast();
            clEnqueueFillBuffer(cl.queue(), buffer.raw(), pattern, 4, 0, 4, 0, null(), null_mut())
        };
        let refused = (0..).find(|value| fill(value) != CL_SUCCESS).unwrap();
        assert!(refused > 10_000 && fill(&0) == CL_OUT_OF_HOST_MEMORY, "{refused}");
        set_state(&gate, CL_COMPLETE);
        cl.finish();
        assert_eq!(buffer.read(), [refused - 1]);
    });
}

#[test(linux_for = "ulimit")]
fn the_memory_of_released_buffers_is_given_up_before_a_call_is_refused() {
    on_the_cpu(|| {
        let (cl, source) = (Cl::new(), vec![b' '; 30 << 20]);
        leave(100 << 20);
        drop(unsafe { cl.try_buffer::<u8>(0, 80 << 20, null_mut()) }.unwrap());
        let (start, size) = (source.as_ptr().cast(), source.len());
        assert!(create(|code| unsafe { clCreateProgramWithSource(cl.context(), 1, &start, &size, code) }).is_ok());
    });
}

#[test(linux_for = "ulimit")]
fn inputs_too_large_to_copy_are_refused() {
    on_the_cpu(|| {
        let (cl, bytes) = (Cl::new(), vec![b' '; 64 << 20]);
        leave(32 << 20);
        let (start, size) = (bytes.as_ptr().cast(), bytes.len());
        let from_source = create(|code| unsafe { clCreateProgramWithSource(cl.context(), 1, &start, &size, code) });
        assert_eq!(from_source, Err(CL_OUT_OF_HOST_MEMORY));
        assert_eq!(cl.program_from_il(&bytes).err(), Some(CL_OUT_OF_HOST_MEMORY));
        assert_eq!(cl.program_from_binary(&bytes).err(), Some(CL_OUT_OF_HOST_MEMORY));
        assert_eq!(unsafe { cl.try_buffer::<u8>(0, size, null_mut()) }.err(), Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        assert_eq!(cl.buffer(&[7]).read(), [7]);
    });
}
