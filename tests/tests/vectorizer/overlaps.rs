//! Loads that lie within a wider access, which the optimiser would take them out of.

use crate::with_tuned_code;

#[test]
fn a_vector_inside_a_wider_one_is_read_right() {
    const SOURCE: &str = "
        kernel void after_load(global uint *out, global const ulong *in) {
            int16 whole = convert_int16(vload16(0, in + 1));
            short4 part = convert_short4(((global const ulong4 *)in)[2]);
            out[get_global_id(0)] = whole.sf * 100 + part.s3;
        }
        kernel void after_store(global uint *out, global ulong *in) {
            ((global ulong16 *)in)[1] = ((global ulong16 *)in)[0] * 3;
            out[get_global_id(0)] = ((global uint8 *)in)[5].s2;
        }";
    with_tuned_code(|cl| {
        let (program, out) = (cl.build_with(SOURCE, ""), cl.zeroed::<u32>(1));
        for (name, wanted) in [("after_load", 1611), ("after_store", 15)] {
            program.kernel(name).run(1, &[&out, &cl.buffer(&Vec::from_iter(0..32u64))]);
            assert_eq!(out.read(), [wanted], "{name}");
        }
    });
}
