//! What tuned code knows of a launch changes no result.

use weft_tests::Range;

use crate::in_each_tier;

#[test]
fn an_approximate_operation_gives_the_same_bits_from_a_steady_argument_as_from_memory() {
    let source = "
        float4 of(float x, int n) { return (float4)(x / n, n / 7.0f, sqrt((float)n), rsqrt((float)n)); }
        kernel void k(global float4 *out, global const int *in, int n) {
            float x = 1 + get_global_id(0) * 0.37f;
            out[get_global_id(0)] = of(x, n) - of(x, in[0]);
        }";
    in_each_tier(|cl, options| {
        for n in [3, 64, 1999] {
            let (out, memory) = (cl.zeroed::<f32>(4 * 64), cl.buffer(&[n]));
            cl.kernel_with(source, options).run(64, &[&out, &memory, &n]);
            assert_eq!(out.read(), [0.0; 4 * 64], "{n}");
        }
    });
}

#[test]
fn an_offset_or_a_stride_may_misalign_vectors() {
    let source = "kernel void wide(global char *bytes, ulong offset, int width) {
        global float *row = (global float *)(bytes + offset) + get_global_id(0) * width;
        *(global float4 *)row += (float4)(1, 2, 3, 4);
    }";
    in_each_tier(|cl, options| {
        let kernel = cl.kernel_with(source, options);
        for (offset, width) in [(0u64, 4), (4, 4), (0, 5), (16, 8)] {
            let (a, mut expected) = (cl.zeroed::<f32>(16), [0.0; 16]);
            kernel.run(2, &[&a, &offset, &width]);
            for start in [0, width as usize] {
                expected[offset as usize / 4 + start..][..4].copy_from_slice(&[1.0, 2.0, 3.0, 4.0]);
            }
            assert_eq!(a.read(), expected);
        }
    });
}

#[test]
fn a_pointer_may_lie_before_its_buffer_until_it_is_used() {
    let source = "kernel void k(global int *out, global const int *in, int back) {
        global const int *before = in - back;
        out[get_global_id(0)] = before[back + get_global_id(0)] + (before < in);
    }";
    in_each_tier(|cl, options| {
        let (out, values) = (cl.zeroed::<i32>(8), Vec::from_iter(0..8));
        cl.kernel_with(source, options).run(Range::new([8]).group([2]), &[&out, &cl.buffer(&values), &100]);
        assert_eq!(out.read(), Vec::from_iter(1..9));
    });
}
