//! One launch on one input gives the same bits in every version of its kernel.

use weft_tests::{Cl, Range};

use crate::child;

/// Of the floats `x` and `y`, the array `in`, and the argument `n`, which tuned code has as a constant.
const EXPRESSIONS: [&str; 16] = [
    "x * y + x / n",
    "({ float sum = 0; for (int j = 0; j < n; j++) sum += in[(i + j) & 255] * y / n; sum; })",
    "(x + n) + 0.3f - n",
    "x * n * 0.7f / 3",
    "mad((float)n, 0.1f, x)",
    "n * 0.1f + x",
    "x / sqrt(y) + 1 / sqrt(x)",
    "rsqrt(x)",
    "native_rsqrt(x)",
    "native_rsqrt((float3)(x, y, 2)).y + fast_normalize((float2)(x, y)).x",
    "exp(x * n / 16) + sin(y + n) + pow(x, (float)n)",
    "fmax(-(x * (n - 12)), (float)(n - 12))",
    "fmin((float)(n - 12), -(x * (n - 12)))",
    "(x - x) * (n - 12) + 0 * y",
    "(uchar)(x * 3000) + (short)(y * 1e6f)",
    "(half)x * (half)y + (half)n",
];

fn results(options: &str) -> Vec<String> {
    let cl = Cl::new();
    let mut random = fastrand::Rng::with_seed(1);
    let input = cl.buffer(&(0..256).map(|_| random.f32() + 0.01).collect::<Vec<_>>());
    let sub_group_sum = ["sub_group_reduce_add(x * y) + work_group_reduce_add(x)"];
    let of = |expression: &&str| {
        let source = format!(
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
            kernel void k(global float *out, global const float *in, int n) {{
                int i = get_global_id(0);
                float x = in[i], y = in[255 - i];
                out[i] = {expression};
            }}"
        );
        let out = cl.zeroed::<u32>(256);
        cl.kernel_with(&source, options).run(Range::new([256]).group([64]), &[&out, &input, &12]);
        format!("{expression}: {:x?}", out.read())
    };
    EXPRESSIONS.iter().chain(&sub_group_sum).map(of).collect()
}

#[test]
fn floats_do_not_depend_on_effort_or_width() {
    let limits: &[&str] = if cfg!(target_arch = "x86_64") { &["", "sse4"] } else { &[""] };
    for (limit, math) in limits.iter().flat_map(|limit| [(limit, ""), (limit, "-cl-fast-relaxed-math")]) {
        let mut first = None;
        for (effort, width, more) in
            [("quick", "1", "-cl-opt-disable"), ("quick", "", ""), ("tuned", "", ""), ("tuned", "1", "")]
        {
            let child = child().env("WEFT_CPU_ISA", limit).env("WEFT_CPU_EFFORT", effort).env("WEFT_CPU_WIDTH", width);
            let options = format!("-cl-std=CL3.0 {math} {more}");
            child.stdout(
                || println!("{}", results(&options).join("\n")),
                |text| {
                    let first: &String = first.get_or_insert_with(|| text.to_owned());
                    assert_eq!(text.lines().count(), EXPRESSIONS.len() + 1);
                    for (got, wanted) in text.lines().zip(first.lines()) {
                        assert_eq!(got, wanted, "{effort} code of width '{width}' with '{options}' and '{limit}'");
                    }
                },
            );
        }
    }
}
