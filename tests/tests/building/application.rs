//! The compiler keeps out of the application's way: of its `wait`, its forks, and its being stopped.

use std::{
    fs, ptr,
    sync::atomic::{AtomicBool, AtomicU32, Ordering},
    thread,
    time::Duration,
};

use weft_tests::{Cl, build_folder, skip_unless};

use crate::{Scratch, assert_says, compilers, evaluate, failure_log};

const CRASH: &str = "#pragma clang __debug crash\n";

/// Whether there is a child of any kind, living or dead.
#[cfg(unix)]
fn has_children() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
    // SAFETY: the call fills the structure.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0 }
}

#[cfg(unix)]
fn signal(id: u32, signal: i32) {
    // SAFETY: the call takes only numbers.
    assert_eq!(unsafe { libc::kill(id as i32, signal) }, 0);
}

fn wait_until(condition: impl Fn() -> bool) {
    while !condition() {
        thread::sleep(Duration::from_millis(5));
    }
}

#[test(linux_for = "signals and fork")]
fn the_application_has_no_child_and_gets_no_sigchld() {
    static SIGNALS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(_: i32) {
        SIGNALS.fetch_add(1, Ordering::SeqCst);
    }
    skip_unless!(!weft_tests::is_emulated(), "an emulator gives every child an exit signal");
    Scratch::new().child().env("WEFT_DEVICES", "cpu").run(|| {
        // SAFETY: the handler only counts.
        unsafe { libc::signal(libc::SIGCHLD, count as *const () as usize) };
        let cl = Cl::new();
        assert_eq!(evaluate(&cl, "1", ""), 1);
        assert!(!compilers().is_empty() && !has_children());
        assert_says(&failure_log(&cl, CRASH, ""), "the compiler crashed (signal");
        assert_eq!(evaluate(&cl, "2", ""), 2);
        assert!(!has_children());
        assert_eq!(SIGNALS.load(Ordering::SeqCst), 0);
    });
}

/// So it is for the first process of a container.
#[test(linux_for = "signals and fork")]
fn an_application_that_adopts_orphans_is_left_no_zombie() {
    Scratch::new().child().env("WEFT_DEVICES", "cpu").run(|| {
        // SAFETY: the call takes only numbers.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        assert_eq!(evaluate(&Cl::new(), "3", ""), 3);
        assert!(has_children());
        compilers().into_iter().for_each(|id| signal(id, libc::SIGTERM));
        wait_until(|| !has_children());
    });
}

#[test(linux_for = "signals and fork")]
fn time_spent_stopped_is_not_build_time() {
    let scratch = Scratch::new();
    // A compiler that stops the processes named, for longer than the limit, before it reads its request.
    for stopped in ["$$", "$2", "$$ $2"] {
        let real = build_folder().join("weft-compiler");
        let script = format!(
            "#!/bin/sh\n(sleep 0.2; kill -STOP {stopped}; sleep 6; kill -CONT {stopped}) <&- &\nsleep 0.4\nexec '{}' \"$@\"\n",
            real.display()
        );
        let child = scratch.child().env("WEFT_COMPILER", scratch.path.join("compiler")).env("WEFT_CACHE_SIZE", "0");
        child.env("WEFT_DEVICES", "cpu").env("WEFT_BUILD_TIME_LIMIT", "5").run(|| {
            let path = scratch.write("compiler", script);
            fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
            assert_eq!(evaluate(&Cl::new(), "4", ""), 4);
        });
    }
}

#[test(linux_for = "signals and fork")]
fn a_child_forked_amid_builds_has_its_own_compiler_and_the_cache() {
    skip_unless!(!weft_tests::is_emulated(), "an emulator's own locks may stay held in a child");
    Scratch::new().child().run(|| {
        // Through the library: in a Rust executable, a thread starts under a lock that a fork may leave held.
        let build = |value: u32| Cl::new().try_build(crate::storing(value), "").is_ok();
        assert!(build(0));
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            // Enough threads that some always wait for a compiler.
            for thread in 1..8 {
                let values = (thread * 1_000_000..).take_while(|_| !is_done.load(Ordering::Relaxed));
                scope.spawn(move || values.for_each(|value| assert!(build(value))));
            }
            let statuses = [1, 2, 3, 4].map(|value| {
                let mut status = -1;
                // SAFETY: the child runs only the code under test, and leaves by `_exit`.
                unsafe {
                    match libc::fork() {
                        0 => {
                            let is_cached = build(0) && compilers().is_empty();
                            libc::_exit(i32::from(!(is_cached && build(value) && compilers().len() == 1)))
                        }
                        child => libc::waitpid(child, ptr::from_mut(&mut status), 0),
                    };
                }
                status
            });
            is_done.store(true, Ordering::Relaxed);
            assert_eq!(statuses, [0; 4]);
        });
    });
}
