//! What counts as a server's silence, and what is left of a server that has gone.

use std::fs;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use weft_tests::Cl;
use weft_tests::sys::*;

use crate::cluster::with_sound_servers;
#[cfg(unix)]
use crate::faults::{freeze, servers};

#[test(linux_for = "signals")]
fn signals_do_not_keep_a_silent_server_alive() {
    extern "C" fn ignore(_: i32) {}
    with_sound_servers(1).env("WEFT_REMOTE_TIME_LIMIT", "3").run(|| unsafe {
        let cl = Cl::new();
        let buffer = cl.buffer(&[1]);
        buffer.write(&[2]);
        libc::signal(libc::SIGALRM, ignore as *const () as usize);
        freeze(servers()[0]);
        let waiter = libc::pthread_self();
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    libc::pthread_kill(waiter, libc::SIGALRM);
                    thread::sleep(Duration::from_millis(10));
                }
            });
            let mut value = 0;
            let place = (&raw mut value).cast::<i32>().cast();
            let code = clEnqueueReadBuffer(cl.queue(), buffer.raw(), CL_TRUE, 0, 4, place, 0, null_mut(), null_mut());
            is_done.store(true, Ordering::Relaxed);
            assert_ne!(code, CL_SUCCESS);
        });
    });
}

/// As when a batch system suspends a job, and wakes its processes one by one.
#[test(linux_for = "signals")]
fn time_spent_stopped_is_no_silence() {
    with_sound_servers(1).env("WEFT_REMOTE_TIME_LIMIT", "4").run(|| {
        let cl = Cl::new();
        let buffer = cl.buffer(&[1]);
        buffer.write(&[2]);
        let server = servers()[0];
        freeze(server);
        let script = format!("sleep 0.2; kill -STOP $PPID; sleep 5; kill -CONT $PPID; sleep 0.3; kill -CONT {server}");
        let mut scheduler = std::process::Command::new("sh").args(["-c", &script]).spawn().unwrap();
        assert_eq!(buffer.read(), [2]);
        scheduler.wait().unwrap();
    });
}

#[test(linux_for = "signals")]
fn a_server_that_dies_while_idle_leaves_no_zombie() {
    with_sound_servers(1).run(|| {
        let _cl = Cl::new();
        let server = servers()[0];
        unsafe { libc::kill(server, libc::SIGKILL) };
        let mut polls = (0..6000).map(|_| thread::sleep(Duration::from_millis(10)));
        assert!(polls.any(|()| !fs::exists(format!("/proc/{server}")).unwrap()));
    });
}
