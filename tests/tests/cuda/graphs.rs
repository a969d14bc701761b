//! Runs of launches that keep coming are replayed as graphs.

use std::ptr;

use weft_tests::{Cl, Kernel, check, sys::*};

use crate::host_side::mocked;

const LAUNCHES: u32 = 300;

/// The first argument of each launch of a round. One of them changes now and then.
fn arguments(round: u32) -> impl Iterator<Item = u32> {
    (0..LAUNCHES).map(move |at| if at == 200 { 1000 + round / 7 } else { at })
}

pub fn launch_without_event(cl: &Cl, kernel: &Kernel) {
    let none = ptr::null();
    // SAFETY: the range has one dimension.
    check(unsafe {
        clEnqueueNDRangeKernel(cl.queue(), kernel.raw(), 1, none, &1, none, 0, ptr::null(), ptr::null_mut())
    });
}

fn run_round(cl: &Cl, kernel: &Kernel, round: u32) {
    for argument in arguments(round) {
        kernel.try_set(0, &argument).unwrap();
        launch_without_event(cl, kernel);
    }
    cl.finish();
}

#[test]
fn every_launch_runs_once_and_in_order() {
    let cl = crate::gpu::gpu();
    let digest = cl.zeroed::<u32>(1);
    let kernel = cl.kernel("kernel void mix(uint value, global uint *digest) { *digest = *digest * 31 + value; }");
    kernel.try_set(1, &digest).unwrap();
    (0..200).for_each(|round| run_round(&cl, &kernel, round));
    let expected = (0..200).flat_map(arguments).fold(0u32, |digest, value| digest.wrapping_mul(31).wrapping_add(value));
    assert_eq!(digest.read(), [expected]);
}

/// Only a burst is replayed, and a busy machine has few. In the end a round is replayed from its second launch on.
#[test]
fn a_graph_has_the_launches_that_it_stands_for() {
    skip_unless!(!weft_tests::is_emulated(), "an emulator is too slow for a burst");
    let body = || {
        let cl = Cl::new();
        let kernel = cl.kernel("kernel void echo(uint value) {}");
        let has_replayed = || weft_tests::own_output().contains("graph\n1\n");
        for round in (0..3000).take_while(|&round| round < 30 || round % 30 != 0 || !has_replayed()) {
            run_round(&cl, &kernel, round);
        }
    };
    mocked().env("MOCK_CALLS", "1").stdout(body, |output| {
        assert!(output.contains("graph\n1\n"));
        let launched: Vec<u32> =
            output.lines().filter(|&line| line != "graph").map(|line| line.parse().unwrap()).collect();
        let rounds = (launched.len() as u32).div_ceil(LAUNCHES);
        assert!(launched.into_iter().eq((0..rounds).flat_map(arguments)));
    });
}
