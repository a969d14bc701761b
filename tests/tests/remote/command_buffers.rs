//! A server keeps a command buffer's steps.

use std::{env, fs};

use weft_tests::sys::*;
use weft_tests::{Cl, CommandBuffer, Update, check};

use crate::calls::{INCREMENT, set_state, user_event, wait};
use crate::cluster::{Cluster, advanced, serve_command, with_servers, with_sound_servers};
use crate::replay_model::check_against_model;

#[test]
fn random_buffers_do_what_their_commands_would() {
    with_sound_servers(1).run(|| check_against_model(&Cl::new(), 2, 300, 30));
}

#[test(linux_for = "sh")]
fn a_replay_or_an_update_sends_less_than_a_byte_for_each_command() {
    const LAUNCHES: usize = 500;
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("serve.sh");
    fs::write(&script, format!("tee \"$SENT\" | {}", serve_command())).unwrap();
    let child = with_servers(&[&format!("exec:sh \"{}\"", script.display())]);
    child.env("SENT", folder.path().join("sent")).run(|| {
        let cl = Cl::new();
        let (kernel, a, b) = (cl.kernel(INCREMENT), cl.zeroed::<i32>(1), cl.zeroed::<i32>(1));
        kernel.run(1, &[&b]);
        kernel.set(&[&a]);
        let recorded = CommandBuffer::new(cl.queue(), CL_COMMAND_BUFFER_MUTABLE_KHR);
        let handles: Vec<_> = (0..LAUNCHES).map(|_| recorded.launch(kernel.raw(), 1)).collect();
        recorded.finalize();
        // `tee` has written one message to the file by the time that it has passed on the next.
        let sent_after_replay = || {
            recorded.enqueue();
            cl.finish();
            a.read();
            fs::metadata(env::var("SENT").unwrap()).unwrap().len() as usize
        };
        let first = sent_after_replay();
        sent_after_replay();
        recorded.try_update(&[(handles[7], Update { arguments: &[(0, &b)], ..Update::default() })]).unwrap();
        assert!(first > 10 * LAUNCHES && sent_after_replay() - first < LAUNCHES);
        assert_eq!((a.read(), b.read()), (vec![3 * LAUNCHES as i32 - 1], vec![2]));
    });
}

#[test]
fn each_replay_fetches_what_another_device_has_written() {
    with_sound_servers(1).run(|| {
        let cluster = Cluster::new();
        let (source, target) = (cluster.buffer(&[1, 2]), cluster.buffer(&[0, 0]));
        let server = cluster.queues[0].raw();
        let recorded = CommandBuffer::new(server, 0);
        recorded.try_copy(source.raw(), 0, target.raw(), 0, 8).unwrap();
        recorded.try_fill(source.raw(), 7, 4, 4).unwrap();
        recorded.finalize();
        for (round, second) in [(1, 2), (2, 7), (3, 7)] {
            let written = cluster.advance(1, &source, 2, 1, &[]).unwrap();
            check(wait(&recorded.try_enqueue(server, &[&written]).unwrap()));
            assert_eq!(cluster.read::<u32>(1, &target, 2).unwrap(), [advanced(1, round), advanced(second, 1)]);
        }
        assert_eq!(recorded.try_enqueue(cluster.queues[1].raw(), &[]).unwrap_err(), CL_INVALID_DEVICE);
    });
}

/// The thread that reads a server's reports cannot also wait for the destructors there.
#[test]
fn a_replay_may_outlive_a_program_that_has_destructors() {
    with_sound_servers(1).run(|| {
        let cl = Cl::new();
        let source = "struct Last { int alive = 1; ~Last() { alive = 0; } } last;
            kernel void look(global int *a) { *a = last.alive; }
            kernel void bump(global int *a) { ++*a; }";
        let program = cl.build_with(source, "-cl-std=CLC++");
        let a = cl.zeroed::<i32>(1);
        program.kernel("look").run(1, &[&a]);
        let bump = program.kernel("bump");
        bump.set(&[&a]);
        let recorded = CommandBuffer::new(cl.queue(), 0);
        recorded.launch(bump.raw(), 1);
        recorded.finalize();
        let gate = user_event(&cl);
        let replay = recorded.try_enqueue(cl.queue(), &[&gate]).unwrap();
        drop((program, bump, recorded));
        set_state(&gate, CL_COMPLETE);
        check(wait(&replay));
        assert_eq!(a.read(), [2]);
    });
}
