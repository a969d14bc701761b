//! Buffers that move between two servers and the local CPU.

use weft_tests::sys::*;
use weft_tests::{Owned, check, create, devices, query_text};

use crate::calls::{fill, set_state, sub_buffer, wait};
use crate::cluster::{Cluster, advanced, with_sound_servers};

#[test]
fn remote_devices_name_their_server_and_have_no_svm() {
    with_sound_servers(1).run(|| {
        let [remote, local] = devices(CL_DEVICE_TYPE_ALL).try_into().unwrap();
        let name = |device| {
            query_text(|size, value, written| unsafe { clGetDeviceInfo(device, CL_DEVICE_NAME, size, value, written) })
        };
        // A long command is cut short.
        let emulated = format!("qemu-{} weft serve --s", std::env::consts::ARCH);
        let command = if weft_tests::is_emulated() { &emulated } else { "weft serve --stdio" };
        let server = format!(" (remote {}{command})", if cfg!(windows) { "" } else { "env WEFT_DEVICES=cpu " });
        assert_eq!(name(remote).unwrap(), name(local).unwrap() + &server);
        assert_eq!(crate::calls::info::<u64>(clGetDeviceInfo, remote, CL_DEVICE_SVM_CAPABILITIES), 0);
    });
}

#[test]
fn one_job_is_spread_over_two_servers_and_the_cpu() {
    const SHARE: usize = 200_000;
    with_sound_servers(2).run(|| {
        let cluster = Cluster::new();
        assert_eq!(cluster.queues.len(), 3);
        let input: Vec<u32> = (0..3 * SHARE as u32).collect();
        let whole = cluster.buffer(&input);
        let shares = [0, 1, 2].map(|device| sub_buffer(whole.raw(), 0, device * SHARE * 4, SHARE * 4).unwrap());
        let parts = [0, 1, 2].map(|device| cluster.advance(device, &shares[device], SHARE, 3, &[]).unwrap());
        cluster.advance(1, &whole, 3 * SHARE, 2, &parts.each_ref()).unwrap();
        assert!(
            cluster.read::<u32>(1, &whole, 3 * SHARE).unwrap().into_iter().eq(input.iter().map(|&x| advanced(x, 5)))
        );
    });
}

#[test]
fn a_buffer_follows_the_order_in_which_commands_run_and_not_that_of_their_enqueueing() {
    with_sound_servers(2).run(|| {
        let cluster = Cluster::new();
        let gate = unsafe {
            Owned::new(create(|code| clCreateUserEvent(cluster.context.raw(), code)).unwrap(), clReleaseEvent)
        };
        let buffer = cluster.buffer(&[1]);
        cluster.advance(0, &buffer, 1, 1, &[&gate]).unwrap();
        check(wait(&fill(cluster.queues[1].raw(), buffer.raw(), 7, &[])));
        set_state(&gate, CL_COMPLETE);
        assert_eq!(cluster.read(0, &buffer, 1), Ok(vec![advanced(7, 1)]));
    });
}

#[test]
fn random_commands_on_random_devices_and_ranges_agree_with_a_model() {
    const COUNT: usize = 32 * 16;
    with_sound_servers(2).run(|| {
        let (cluster, mut random) = (Cluster::new(), fastrand::Rng::with_seed(2));
        let mut model: Vec<u32> = (0..COUNT as u32).collect();
        let (whole, mut last) = (cluster.buffer(&model), None);
        for step in 0..1000 {
            let (device, start) = (random.usize(..3), random.usize(..16) * 32);
            let range = start..random.usize(start + 1..=COUNT);
            let part = sub_buffer(whole.raw(), 0, start * 4, range.len() * 4).unwrap();
            let waits: Vec<_> = last.iter().collect();
            match random.u8(..8) {
                0 => {
                    waits.into_iter().for_each(|event| check(wait(event)));
                    assert_eq!(cluster.read::<u32>(device, &part, range.len()).unwrap(), model[range], "step {step}");
                }
                1 | 2 => {
                    last = Some(fill(cluster.queues[device].raw(), part.raw(), step, &waits));
                    model[range].fill(step as u32);
                }
                _ => {
                    last = Some(cluster.advance(device, &part, range.len(), 1, &waits).unwrap());
                    model[range].iter_mut().for_each(|value| *value = advanced(*value, 1));
                }
            }
        }
        last.iter().for_each(|event| check(wait(event)));
        assert_eq!(cluster.read(2, &whole, COUNT), Ok(model));
    });
}
