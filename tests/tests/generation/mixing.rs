//! Arithmetic that tuned code regroups or fuses, and division under relaxed math.

use weft_tests::{Child, Cl};

const MIX: &str = "
    kernel void mix_bits(global uint *io, uint key) {
        uint a = io[get_global_id(0)], b = a * 3, c = ~a >> 1, d = key;
        for (int round = 0; round < 5; round++) {
            uint majority = (a & b) | (c & (a ^ b)), choice = (b & c) | (~b & d);
            uint next = rotate(a, 5u) + majority + d + key + 0x5a827999u;
            d = (next >> 3) ^ choice ^ key ^ c;
            c = b;
            b = a;
            a = next;
        }
        io[get_global_id(0)] = a ^ d;
    }";

fn mix_bits(mut a: u32, key: u32) -> u32 {
    let (mut b, mut c, mut d) = (a.wrapping_mul(3), !a >> 1, key);
    for _ in 0..5 {
        let (majority, choice) = ((a & b) | (a & c) | (b & c), d ^ (b & (c ^ d)));
        let next = [majority, d, key, 0x5a82_7999].into_iter().fold(a.rotate_left(5), u32::wrapping_add);
        (a, b, c, d) = (next, a, b, (next >> 3) ^ choice ^ key ^ c);
    }
    a ^ d
}

#[test]
fn tuned_code_mixes_bits_as_written() {
    for width in ["1", "8", "32"] {
        Child::new().env("WEFT_CPU_EFFORT", "tuned").env("WEFT_CPU_WIDTH", width).run(|| {
            let (cl, mut random) = (Cl::new(), fastrand::Rng::with_seed(1));
            let values: Vec<u32> = (0..256).map(|_| random.u32(..)).collect();
            let io = cl.buffer(&values);
            cl.kernel(MIX).run(256, &[&io, &0xdead_beef_u32]);
            assert_eq!(io.read(), values.iter().map(|&value| mix_bits(value, 0xdead_beef)).collect::<Vec<_>>());
        });
    }
}

#[test]
fn a_sigmoid_that_overflows_is_zero_under_relaxed_math() {
    let cl = Cl::new();
    let source = "kernel void f(global float *x) { x[get_global_id(0)] = 1 / (1 + exp(-x[get_global_id(0)])); }";
    let x = cl.buffer(&[-150.0f32; 64]);
    cl.kernel_with(source, "-cl-fast-relaxed-math").run(64, &[&x]);
    assert!(x.read().iter().all(|y| y.abs() < 1e-30), "{:?}", x.read());
}
