//! printf on a device whose memory is not the host's.

use weft_tests::sys::*;
use weft_tests::{Cl, query};

use crate::calls::{marker, set_state, state, user_event};
use crate::cluster::with_sound_servers;

const SOURCE: &str = r#"kernel void say(int n) { if (n % 100 == 0) printf("%d\n", n); }"#;

#[cfg(unix)]
fn mapped_bytes() -> usize {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    statm.split(' ').next().unwrap().parse::<usize>().unwrap() * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize
}

#[test(linux_for = "/proc")]
fn queued_launches_take_no_memory_for_what_they_may_print() {
    let body = || {
        let cl = Cl::with_queue(CL_QUEUE_PROFILING_ENABLE);
        let (kernel, gate) = (cl.kernel(SOURCE), user_event(&cl));
        kernel.run(1, &[&0]);
        let before = mapped_bytes();
        marker(cl.queue(), &[&gate]);
        let launch = |number: i32| {
            kernel.set(&[&number]);
            kernel.try_enqueue(1).unwrap()
        };
        let events: Vec<_> = (1..=400).map(launch).collect();
        assert!(mapped_bytes() < before + (200 << 20));
        set_state(&gate, CL_COMPLETE);
        cl.finish();
        assert!(events.iter().all(|event| state(event) == CL_COMPLETE));
        let time = |name| {
            query::<u64>(|size, value, written| unsafe {
                clGetEventProfilingInfo(events[99].raw(), name, size, value, written)
            })
        };
        assert!((CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_END).map(|name| time(name).unwrap()).is_sorted());
    };
    with_sound_servers(1).stdout(body, |text| assert_eq!(text, "0\n100\n200\n300\n400\n"));
}
