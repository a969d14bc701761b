//! Tuned code for launches that fill little of the GPU.

use weft_tests::{Child, Cl, CommandBuffer, Range, Update, sys::*};

use crate::{gpu::gpu, host_side::mocked};

/// It has 4 multiprocessors.
fn hopper() -> Child {
    mocked().env("MOCK_BOARD", "hopper").env("WEFT_CUDA_EFFORT", "tuned")
}

const ROWS: &str = "kernel void rows(global int *out, global const int *in, int n) {
    int sum = 0;
    for (int at = get_global_id(0); at < n * get_global_id(0); at += 3) sum += in[at * 64];
    out[get_global_id(0)] = sum;
}";

#[test]
fn only_few_warps_get_run_ahead_and_overlap_and_only_the_fewest_all_registers() {
    let body = || {
        let cl = Cl::new();
        let rows = cl.kernel(ROWS);
        for warps in [31, 63, 65] {
            rows.run(Range::new([32 * warps]).group([32]), &[&cl.zeroed::<i32>(1), &cl.zeroed::<i32>(1), &9]);
        }
    };
    hopper().env("MOCK_SHOW", "maxnreg prefetch griddepcontrol .nc").stdout(body, |output| {
        let shown: Vec<_> = output.lines().skip(1).step_by(2).map(str::trim).collect();
        assert_eq!(shown, ["maxnreg prefetch griddepcontrol", "prefetch griddepcontrol", ".nc"]);
    });
}

#[test]
fn a_kernel_that_gains_from_the_read_only_cache_keeps_it_and_does_not_start_early() {
    let body = || {
        let cl = Cl::new();
        let copy = cl.kernel("kernel void copy(global int *out, global const int *in) { while (*in) *out++ = *in++; }");
        copy.run(1, &[&cl.zeroed::<i32>(1), &cl.zeroed::<i32>(1)]);
    };
    hopper()
        .env("MOCK_SHOW", "griddepcontrol .nc")
        .stdout(body, |output| assert!(output.ends_with("\n .nc\n"), "{output}"));
}

/// The mock refuses an early start of code that does not wait.
#[test]
fn a_node_starts_early_only_while_its_code_waits() {
    let body = || {
        let cl = Cl::new();
        let echo = cl.kernel("kernel void echo(uint value) {}");
        echo.set(&[&0u32]);
        let recorded = CommandBuffer::new(cl.queue(), CL_COMMAND_BUFFER_MUTABLE_KHR);
        let handles: Vec<_> = (0..8).map(|_| recorded.launch(echo.raw(), 1)).collect();
        recorded.finalize();
        recorded.enqueue();
        recorded.try_update(&[(handles[2], Update { global: Some(&[1 << 20]), ..Update::default() })]).unwrap();
        recorded.enqueue();
        cl.finish();
    };
    hopper().env("MOCK_CALLS", "1").stdout(body, |output| {
        let early: Vec<_> = output.split("graph").skip(1).map(|graph| graph.matches("early").count()).collect();
        assert_eq!(early, [7, 6]);
    });
}

/// Each launch reads what other multiprocessors have just written, at addresses that it has had in its cache. Every
/// third launch touches no memory at all.
#[test]
fn overlapped_launches_see_all_that_came_before() {
    const SIZE: usize = 4096;
    const PAIRS: usize = 15;
    const REPLAYS: usize = 40;
    gpu();
    Child::new().env("WEFT_CUDA_EFFORT", "tuned").run(|| {
        let cl = Cl::new();
        let program = cl.build(
            "kernel void mix(global uint *out, global const uint *in, uint count) {
                uint i = get_global_id(0), sum = 0;
                for (uint at = i % 16; at < count; at++) sum = sum * 31 + in[(i * 5 + at * 777) % 4096];
                out[i] = sum + i;
            }
            kernel void rest(global uint *out, uint count) { if (get_global_id(0) < count) out[0] = 0; }",
        );
        let buffers = [(); 2].map(|()| cl.zeroed::<u32>(SIZE));
        let (mix, rest) = (program.kernel("mix"), program.kernel("rest"));
        let recorded = CommandBuffer::new(cl.queue(), 0);
        for _ in 0..PAIRS {
            for [out, input] in [[1, 0], [0, 1]] {
                mix.set(&[&buffers[out], &buffers[input], &11u32]);
                recorded.launch(mix.raw(), Range::new([SIZE]).group([32]));
            }
            rest.set(&[&buffers[0], &0u32]);
            recorded.launch(rest.raw(), 1);
        }
        recorded.finalize();
        for _ in 0..REPLAYS {
            recorded.enqueue();
        }
        let mut expected = vec![0u32; SIZE];
        for _ in 0..2 * PAIRS * REPLAYS {
            let fold =
                |i: usize, sum: u32, at: usize| sum.wrapping_mul(31).wrapping_add(expected[(i * 5 + at * 777) % SIZE]);
            let item = |i: usize| (i % 16..11).fold(0, |sum, at| fold(i, sum, at)).wrapping_add(i as u32);
            expected = (0..SIZE).map(item).collect();
        }
        assert!(buffers[0].read() == expected);
    });
}
