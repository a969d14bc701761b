//! Transfers that are larger than a frame, and that depend on each other.

use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Cl, check};

use crate::calls::start_read;
use crate::cluster::with_sound_servers;

#[test]
fn a_write_sends_what_the_read_before_it_brings() {
    with_sound_servers(1).run(|| {
        let cl = Cl::new();
        for count in [4, 3_000_000] {
            let values: Vec<u32> = (0..count).collect();
            let (source, target, mut between) =
                (cl.buffer(&values), cl.zeroed::<u32>(values.len()), vec![0; values.len()]);
            start_read(cl.queue(), &source, &mut between, &[]);
            let (size, host) = (size_of_val(&*between), between.as_ptr().cast());
            check(unsafe {
                clEnqueueWriteBuffer(cl.queue(), target.raw(), CL_FALSE, 0, size, host, 0, null(), null_mut())
            });
            assert!(target.read() == values);
        }
    });
}

#[test]
fn a_large_rectangle_with_gaps_on_both_sides_goes_there_and_back() {
    const REGION: [usize; 3] = [700, 500, 3];
    with_sound_servers(1).run(|| {
        let (cl, mut random) = (Cl::new(), fastrand::Rng::with_seed(3));
        let sent: Vec<u8> = (0..800 * 600 * 3).map(|_| random.u8(1..)).collect();
        let (buffer, mut back) = (cl.zeroed::<u8>(1000 * 1000 * 3), vec![0u8; sent.len()]);
        let (queue, raw, origin, region) = (cl.queue(), buffer.raw(), [0; 3].as_ptr(), REGION.as_ptr());
        let ([row, slice], [host_row, host_slice]) = ([1000, 1000 * 1000], [800, 800 * 600]);
        let (out, into) = (sent.as_ptr().cast(), back.as_mut_ptr().cast());
        unsafe {
            check(clEnqueueWriteBufferRect(
                queue,
                raw,
                0,
                origin,
                origin,
                region,
                row,
                slice,
                host_row,
                host_slice,
                out,
                0,
                null(),
                null_mut(),
            ));
            check(clEnqueueReadBufferRect(
                queue,
                raw,
                1,
                origin,
                origin,
                region,
                row,
                slice,
                host_row,
                host_slice,
                into,
                0,
                null(),
                null_mut(),
            ));
        }
        let is_inside = |index: usize| index % 800 < REGION[0] && index / 800 % 600 < REGION[1];
        assert!((0..sent.len()).all(|index| back[index] == if is_inside(index) { sent[index] } else { 0 }));
    });
}

#[test(linux_for = "/proc")]
fn a_large_transfer_takes_little_memory_beside_its_own() {
    const SIZE: usize = 256 << 20;
    with_sound_servers(1).run(|| {
        let cl = Cl::new();
        let peak = |process: &str| {
            let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
            let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
            line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
        };
        let buffer = cl.buffer(&vec![1u8; SIZE]);
        assert!(buffer.read().iter().step_by(4096).all(|&byte| byte == 1));
        for process in ["self".into(), crate::faults::servers()[0].to_string()] {
            assert!(peak(&process) < SIZE + SIZE / 4, "{process} peaked at {} bytes", peak(&process));
        }
    });
}
