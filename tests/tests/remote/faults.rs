//! Servers that cannot be reached, break the protocol or go away, and clients that do the same.

use std::ffi::{CStr, c_char, c_void};
use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;
use std::ptr::null_mut;
use std::time::Duration;

use weft_tests::sys::*;
use weft_tests::{Cl, build_folder, check, devices, platform};

use crate::calls::{INCREMENT, fill, state, wait};
use crate::cluster::{Cluster, advanced, serve_command, with_servers, with_sound_servers};

/// So many rounds that a kernel does not end within a test.
const ENDLESS: u32 = u32::MAX;

/// The process ids of the servers that this process has started.
pub fn servers() -> Vec<i32> {
    let own = format!("PPid:\t{}\n", std::process::id());
    let is_server = |id: &i32| {
        let file = |name| fs::read_to_string(format!("/proc/{id}/{name}")).unwrap_or_default();
        file("status").contains(&own) && file("cmdline").ends_with("serve\0--stdio\0")
    };
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .filter(is_server)
        .collect()
}

/// Returns when all of the server's threads have stopped, which they do some time after the signal.
#[cfg(unix)]
pub fn freeze(server: i32) {
    unsafe { libc::kill(server, libc::SIGSTOP) };
    let runs = |thread: fs::DirEntry| !fs::read_to_string(thread.path().join("status")).unwrap().contains("State:\tT");
    while fs::read_dir(format!("/proc/{server}/task")).unwrap().map(Result::unwrap).any(runs) {
        std::thread::yield_now();
    }
}

/// What `weft doctor` and `weft info` are told.
fn notes() -> String {
    unsafe {
        let function = clGetExtensionFunctionAddressForPlatform(platform(), c"clGetPlatformNotesWEFT".as_ptr());
        let function = std::mem::transmute::<*mut c_void, Option<extern "C" fn() -> *const c_char>>(function);
        CStr::from_ptr(function.unwrap()()).to_string_lossy().into()
    }
}

#[test(linux_for = "sh and signals")]
fn a_bad_server_is_left_out_with_its_reason_and_the_others_work() {
    let serve = serve_command();
    let after_greeting = |bytes| format!("exec:sh -c '{serve} </dev/null && printf \"{bytes}\" && cat >/dev/null'");
    let cases = [
        ("exec:/no/such/program".into(), weft_tests::start_failure("cannot be started: No such file")),
        ("exec:sh -c 'echo no licence >&2 && exit 3'".into(), "exit status: 3; it said \"no licence\""),
        (
            format!("exec:sh -c 'echo && echo Welcome && {serve}'"),
            "login banner or other text came before Weft's greeting: \"Welcome\"",
        ),
        (
            "exec:sh -c 'echo weft-remote 999 && cat >/dev/null'".into(),
            "version mismatch: the other side has protocol 999",
        ),
        (after_greeting(r"\377\377\377\377\0\0\0\0"), "an oversized frame claims 4294967295"),
        (after_greeting(r"\1\0\0\0\0\0\0\0\177"), "a frame is malformed"),
        ("ssh://-oProxyCommand=false".into(), "'-oProxyCommand=false' is no host name"),
        ("server".into(), "neither ssh://"),
        (format!("exec:{serve}"), "1 device, round trip"),
    ];
    with_servers(&cases.each_ref().map(|(entry, _)| entry.as_str())).run(|| {
        let (all, notes) = (devices(CL_DEVICE_TYPE_ALL), notes());
        assert_eq!((all.len(), notes.lines().count()), (2, cases.len()), "{notes}");
        for (note, (_, reason)) in notes.lines().zip(&cases) {
            assert!(note.contains(reason), "{note}");
        }
        for cl in all.into_iter().map(|device| unsafe { Cl::on(device, 0) }) {
            let buffer = cl.buffer(&[1]);
            cl.kernel(INCREMENT).run(1, &[&buffer]);
            assert_eq!(buffer.read(), [2]);
        }
    });
}

#[test(linux_for = "sh and signals")]
fn a_silent_server_is_left_out_after_the_time_limit() {
    with_servers(&["exec:sleep 1000"]).env("WEFT_REMOTE_TIME_LIMIT", "0.2").run(|| {
        assert_eq!(devices(CL_DEVICE_TYPE_ALL).len(), 1);
        assert!(notes().contains("it was silent for 200ms"), "{}", notes());
    });
}

/// The first server gets `signal` while it runs a kernel on contents that only it has.
#[cfg(unix)]
fn lose_a_server(signal: i32) {
    let cluster = Cluster::new();
    let (stranded, safe) = (cluster.buffer(&[1; 4096]), cluster.buffer(&[2]));
    check(wait(&cluster.advance(0, &stranded, 4096, 1, &[]).unwrap()));
    let running = cluster.advance(0, &stranded, 4096, ENDLESS, &[]).unwrap();
    let dependent = cluster.advance(1, &stranded, 4096, 1, &[&running]).unwrap();
    let marked = |id: &i32| fs::read(format!("/proc/{id}/environ")).unwrap().windows(7).any(|text| text == b"DOOMED=");
    assert_eq!(unsafe { libc::kill(servers().into_iter().find(marked).unwrap(), signal) }, 0);

    assert_eq!(wait(&dependent), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_eq!(state(&running), CL_OUT_OF_RESOURCES);
    assert_eq!(unsafe { clFinish(cluster.queues[0].raw()) }, CL_OUT_OF_RESOURCES);
    assert!((0..3).all(|device| cluster.read::<u32>(device, &stranded, 1).is_err()), "stale contents were returned");
    assert!(cluster.advance(0, &safe, 1, 1, &[]).is_err());

    check(wait(&cluster.advance(1, &safe, 1, 1, &[]).unwrap()));
    assert_eq!(cluster.read(2, &safe, 1), Ok(vec![advanced(2, 1)]));
    check(wait(&fill(cluster.queues[1].raw(), stranded.raw(), 9, &[])));
    assert_eq!(cluster.read(2, &stranded, 1), Ok(vec![9]));
}

#[test(linux_for = "sh and signals")]
fn a_server_that_dies_or_freezes_fails_its_events_and_the_rest_goes_on() {
    let entries = [format!("exec:env DOOMED=1 {}", serve_command()), format!("exec:{}", serve_command())];
    for (signal, reason) in
        [(libc::SIGKILL, "is lost: the connection was closed"), (libc::SIGSTOP, "is lost: it was silent for 3s")]
    {
        let child = with_servers(&[&entries[0], &entries[1]]).env("WEFT_LOG", "1").env("WEFT_REMOTE_TIME_LIMIT", "3");
        child.output(
            || lose_a_server(signal),
            |output| {
                let log = String::from_utf8_lossy(&output.stderr);
                assert!(output.status.success() && log.contains(reason), "{log}");
            },
        );
    }
}

#[test(linux_for = "sh and signals")]
fn a_server_outlasts_the_time_limit_in_a_long_kernel_and_ends_when_its_client_does() {
    let body = || {
        let cluster = Cluster::new();
        let running = cluster.advance(0, &cluster.buffer(&[1; 4096]), 4096, ENDLESS, &[]).unwrap();
        std::thread::sleep(Duration::from_secs(4));
        assert!(state(&running) > CL_COMPLETE);
        assert!(unsafe { Cl::new().try_buffer::<u8>(0, 1, null_mut()) }.is_ok(), "the server still answers");
        print!("{}", servers()[0]);
    };
    with_sound_servers(1).env("WEFT_REMOTE_TIME_LIMIT", "3").stdout(body, |server| {
        let runs =
            || fs::read_to_string(format!("/proc/{server}/status")).is_ok_and(|status| !status.contains("zombie"));
        let mut polls = (0..6000).map(|_| std::thread::sleep(Duration::from_millis(10)));
        assert!(polls.any(|()| !runs()), "the server {server} is still running");
    });
}

#[test]
fn the_server_refuses_a_client_that_breaks_the_protocol() {
    for (greets, bytes, reason) in [
        (false, &b"weft-remote 0 (Weft 0.0.0)\n"[..], "version mismatch"),
        (true, b"\0\0\0\0\xff\xff\xff\xff", "an oversized frame"),
        (true, b"\x01\0\0\0\0\0\0\0\x7f", "a frame is malformed"),
    ] {
        let mut command = weft_tests::command(build_folder().join("weft"));
        command.args(["serve", "--stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let (mut greeting, mut input) = ([0; 100], server.stdin.take().unwrap());
        let length = server.stdout.as_mut().unwrap().read(&mut greeting).unwrap();
        input.write_all(&[&greeting[..if greets { length } else { 0 }], bytes].concat()).unwrap();
        let output = server.wait_with_output().unwrap();
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(reason),
            "{output:?}"
        );
    }
}
