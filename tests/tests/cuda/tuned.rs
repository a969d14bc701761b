//! Tuned code on a GPU: it comes into use, gives the bits of the first launch, and yields at the edge of each assumption.

use std::time::{Duration, Instant};

use weft_tests::{Argument, Buffer, Cl, Kernel, Range};

use crate::gpu::gpu;

/// Only tuned code has an integer argument as a constant.
const WITNESS: &str = "if (get_global_linear_id() == 0) *is_tuned = __builtin_constant_p(steady);";
/// Enough groups for a block to run several, on any GPU.
const COUNT: usize = 1 << 22;

struct Hot {
    kernel: Kernel,
    is_tuned: Buffer<i32>,
}

impl Hot {
    fn new(cl: &Cl, parameters: &str, body: &str, options: &str) -> Self {
        // A new name finds no tuned code of an earlier run.
        let name = format!("hot_{}", fastrand::u64(..));
        let source =
            format!("kernel void {name}(global int *is_tuned, int steady, {parameters}) {{ {WITNESS} {body} }}");
        Self { kernel: cl.kernel_with(&source, &format!("-cl-std=CL3.0 {options}")), is_tuned: cl.zeroed(1) }
    }

    /// Says whether tuned code ran.
    fn run(&self, range: &Range, arguments: &[&dyn Argument]) -> bool {
        self.kernel.run(range.clone(), &[&[&self.is_tuned as &dyn Argument, &7], arguments].concat());
        self.is_tuned.read() == [1]
    }

    /// Calls `check` after the first launch, which must not be tuned, and after the first that is.
    fn in_both_tiers(&self, range: &Range, arguments: &[&dyn Argument], mut check: impl FnMut()) {
        assert!(!self.run(range, arguments), "tuned code ran for a launch that it was not made for");
        check();
        let start = Instant::now();
        while !self.run(range, arguments) {
            assert!(start.elapsed() < Duration::from_secs(120), "tuned code never runs");
            std::thread::sleep(Duration::from_micros(200));
        }
        check();
    }
}

#[test]
fn tuning_changes_no_bit_of_a_result() {
    let cl = gpu();
    let mut random = fastrand::Rng::with_seed(3);
    let inputs = (0..4096).map(|at| if at % 64 == 0 { f32::from_bits(random.u32(1..1 << 23)) } else { random.f32() });
    let (inputs, out) = (cl.buffer(&inputs.collect::<Vec<_>>()), cl.zeroed::<[u32; 16]>(4096));
    let body = "uint id = get_global_id(0);
        float x = in[id], n = count, one = count - 10, sum = 0, series = 0;
        for (int i = 0; i < count; i++) sum += in[(id + i) & 4095] * scale / count;
        for (int i = 1; i < 30 * count; i++) series += x / i + sqrt((float)i);
        out[id] = (float16)(sum, series, x / n, 3 / n, sqrt(n), rsqrt(n), exp2(n / 7), native_sin(n), native_log(n),
            native_divide(x, n), native_recip(n), n * 0.1f + x, x * one, x * x * one + scale, pow(n, x) + tan(n), (n + x) - n);";
    for options in ["", "-cl-mad-enable", "-cl-denorms-are-zero", "-cl-fast-relaxed-math"] {
        let hot = Hot::new(&cl, "global float16 *out, global const float *in, int count, float scale", body, options);
        let mut results = Vec::new();
        hot.in_both_tiers(&Range::from(4096), &[&out, &inputs, &11, &1.1f32], || results.push(out.read()));
        for (quick, tuned) in results[0].iter().zip(&results[1]) {
            assert_eq!(quick, tuned, "with {options:?}");
        }
    }
}

#[test]
fn ids_are_right_while_a_block_runs_several_groups_and_once_it_cannot() {
    let cl = gpu();
    let body = "out[get_global_id(1) * get_global_size(0) + get_global_id(0)] =
        (uint4)(get_global_id(0), get_group_id(0), get_num_groups(0), get_local_id(0) + 1000 * get_group_id(1));";
    let (hot, out) = (Hot::new(&cl, "global uint4 *out", body, ""), cl.zeroed::<[u32; 4]>(COUNT));
    for groups in [1024, 1022, 1021] {
        let (width, range) = (groups * 64, Range::new([groups as usize * 64, 64]).group([64, 1]));
        hot.in_both_tiers(&range, &[&out], || {
            let expected =
                (0..width * 64).map(|at| [at % width, at % width / 64, groups, at % 64 + 1000 * (at / width)]);
            assert!(out.read().into_iter().take(width as usize * 64).eq(expected), "{groups} groups");
        });
    }
}

#[test]
fn ids_are_right_on_each_side_of_31_and_32_bits() {
    const SMALL_LIMIT: usize = (1 << 31) - (1 << 24);
    let cl = gpu();
    let body =
        "size_t id = get_global_id(0); out[id - get_global_offset(0)] = (ulong2)(id, 3 * id + get_global_size(0));";
    let out = cl.zeroed::<[u64; 2]>(512);
    for offset in [SMALL_LIMIT - 513, SMALL_LIMIT - 512, (1 << 31) - 256, (1 << 32) - 256] {
        let expected: Vec<_> = (offset as u64..).take(512).map(|id| [id, 3 * id + 512]).collect();
        let (hot, range) = (Hot::new(&cl, "global ulong2 *out", body, ""), Range::new([512]).offset([offset]));
        hot.in_both_tiers(&range, &[&out], || assert_eq!(out.read(), expected));
    }
}

#[test]
fn a_store_through_an_integer_is_seen_through_the_buffer() {
    let cl = gpu();
    let (buffer, out, address) = (cl.zeroed::<u32>(4096), cl.zeroed::<u32>(4096), cl.zeroed::<u64>(1));
    cl.kernel("kernel void find(global ulong *address, global uint *of) { *address = (ulong)of; }")
        .run(1, &[&address, &buffer]);
    let body = "size_t i = get_global_id(0);
        uint before = buffer[i];
        ((global uint *)address)[i] = before + 2;
        out[i] = buffer[i] - before;";
    let hot = Hot::new(&cl, "global uint *out, global const uint *buffer, ulong address", body, "");
    hot.in_both_tiers(&Range::from(4096), &[&out, &buffer, &address.read()[0]], || assert_eq!(out.read(), [2; 4096]));
}

#[test]
fn code_for_separate_buffers_is_not_given_one_buffer_twice() {
    let cl = gpu();
    let body = "size_t i = get_global_id(0); int before = from[i]; to[i] = before + 1; out[i] = from[i] - before;";
    let hot = Hot::new(&cl, "global int *out, global int *to, global const int *from", body, "");
    let ([out, a, b], range) = ([(); 3].map(|()| cl.zeroed::<i32>(COUNT)), Range::new([COUNT]).group([64]));
    hot.in_both_tiers(&range, &[&out, &a, &b], || assert!(out.read() == vec![0; COUNT]));
    hot.in_both_tiers(&range, &[&out, &a, &a], || assert!(out.read() == vec![1; COUNT]));
}

#[test]
fn an_integer_that_changes_or_has_128_bits_keeps_its_value() {
    let cl = gpu();
    let body = "if (get_global_id(0) == 0) *out = (long2)(small, wide >> 64);";
    let (hot, out) =
        (Hot::new(&cl, "global long2 *out, char small, long long wide", body, ""), cl.zeroed::<[i64; 2]>(1));
    for small in [-3i8, 5] {
        hot.in_both_tiers(&Range::from(COUNT), &[&out, &small, &[1u64, 9]], || {
            assert_eq!(out.read(), [[small.into(), 9]])
        });
    }
}

const AT_OFFSETS: &str = "kernel void add(global char *out, ulong to, global const char *in, ulong from) {
    global const int2 *pairs = (global const int2 *)(in + from) + 2 * get_global_id(0);
    ((global int2 *)(out + to))[get_global_id(0)] = pairs[0] + pairs[1];
}";

#[test]
fn neighbours_are_loaded_together_only_at_round_offsets() {
    let body = || {
        let cl = Cl::new();
        let add = cl.kernel(AT_OFFSETS);
        let both = cl.zeroed::<i32>(1024);
        // So many values leave the offset no constant.
        for from in (1..9).map(|step| 16 * step).chain([8u64]) {
            add.run(1, &[&both, &0u64, &both, &from]);
        }
    };
    let tuned = crate::host_side::mocked().env("WEFT_CUDA_EFFORT", "tuned");
    tuned.env("MOCK_SHOW", "ld.global.v4").stdout(body, |output| {
        let are_wide: Vec<_> = output.lines().skip(1).step_by(2).map(|shown| !shown.is_empty()).collect();
        assert_eq!(are_wide, [true, true, true, true, true, true, true, true, false]);
    });
}

#[test]
fn an_offset_may_stop_being_round() {
    gpu();
    weft_tests::Child::new().env("WEFT_CUDA_EFFORT", "tuned").run(|| {
        let cl = Cl::new();
        let add = cl.kernel(AT_OFFSETS);
        let both = cl.buffer(&(0..1024).collect::<Vec<i32>>());
        for from in (1..9).map(|step| 16 * step).chain([8u64, 4, 160]) {
            add.run(1, &[&both, &0u64, &both, &(1024 + from)]);
            let first = 256 + from as i32 / 4;
            assert_eq!(both.read()[..2], [2 * first + 2, 2 * first + 4]);
        }
    });
}
