//! What an older x86 processor has no instruction for.

use half::f16;
use weft_tests::{Child, Cl, skip_unless};

fn on_each_set(body: impl Fn(&Cl)) {
    skip_unless!(cfg!(target_arch = "x86_64") && Cl::new().is_cpu(), "the device is no x86 processor");
    for set in ["sse2", "sse4", "avx2", "avx512"] {
        Child::new().env("WEFT_CPU_ISA", set).run(|| body(&Cl::new()));
    }
}

#[test]
fn every_half_converts_both_ways() {
    let source = "
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void convert(global float *wide, global ushort4 *narrow) {
            int i = get_global_id(0);
            float x = wide[i] = as_half((ushort)i);
            double tie = ((double)x + (double)as_half((ushort)(i + 1))) / 2;
            narrow[i] = as_ushort4((half4)((half)(float)tie, (half)tie, (half)(tie * (1 + 0x1p-40)), (half)(x * 3)));
        }";
    on_each_set(|cl| {
        let (wide, narrow) = (cl.zeroed::<f32>(1 << 16), cl.zeroed::<[u16; 4]>(1 << 16));
        cl.kernel(source).run(1 << 16, &[&wide, &narrow]);
        for ((bits, wide), narrow) in (0..=u16::MAX).zip(wide.read()).zip(narrow.read()) {
            let x = f16::from_bits(bits).to_f32();
            assert!(wide.to_bits() == x.to_bits() || (wide.is_nan() && x.is_nan()), "{bits:#x} gave {wide}");
            if bits & 0x7fff < 0x7bff {
                let even = bits + (bits & 1);
                assert_eq!(narrow, [even, even, bits + 1, f16::from_f32(x * 3.0).to_bits()], "{bits:#x}");
            }
        }
    });
}

#[test]
fn rounding_is_exact() {
    let source = "
        #define ALL(x) floor(x), ceil(x), trunc(x), rint(x), round(x)
        kernel void rounding(global double *out, global const double *in) {
            double x = in[get_global_id(0)], all[] = {ALL(x), ALL((float)x)};
            for (int i = 0; i < 10; i++) out[get_global_id(0) * 10 + i] = all[i];
        }";
    let sizes = [0.0, 0.3, 0.5f64.next_down(), 0.5, 1.5, 2.5, 8388607.5, 4503599627370495.5, 1e300, f64::INFINITY];
    let values: Vec<_> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
    let all = |x: f64| [x.floor(), x.ceil(), x.trunc(), x.round_ties_even(), x.round()].map(f64::to_bits);
    on_each_set(|cl| {
        let out = cl.zeroed::<[[u64; 5]; 2]>(values.len());
        cl.kernel(source).run(values.len(), &[&out, &cl.buffer(&values)]);
        assert_eq!(out.read(), values.iter().map(|&x| [all(x), all((x as f32).into())]).collect::<Vec<_>>());
    });
}

#[test]
fn large_structs_are_copied_and_cleared() {
    let source = "
        typedef struct { uchar bytes[3001]; } Big;
        kernel void shift(global Big *big) { big[0] = big[1]; big[1] = (Big){{0}}; }";
    on_each_set(|cl| {
        let pattern: [u8; 3001] = std::array::from_fn(|at| (at % 251) as u8);
        let big = cl.buffer(&[[1; 3001], pattern, [2; 3001]]);
        cl.kernel(source).run(1, &[&big]);
        assert!(big.read() == [pattern, [0; 3001], [2; 3001]]);
    });
}
