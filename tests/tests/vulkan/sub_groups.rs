//! Sub-groups of every size, and of types that the GPU cannot exchange.

use weft_tests::{Child, Cl, Range};

use crate::lavapipe::{Pose, in_child_with};

const SOURCE: &str = "kernel void combine(global long *out, global const long *in) {
    int i = get_global_id(0);
    long x = in[i];
    out += 8 * i;
    out[0] = get_sub_group_id() * 100 + get_sub_group_local_id();
    out[1] = sub_group_reduce_add(x);
    out[2] = sub_group_reduce_min(x);
    out[3] = sub_group_reduce_max((char)x);
    out[4] = sub_group_shuffle_xor((short)x, 1);
    out[5] = sub_group_ballot(x < 0).x;
    out[6] = i % 3 ? sub_group_non_uniform_reduce_mul(x) : 0;
    out[7] = sub_group_reduce_add((float)(char)x);
}";

fn check(cl: &Cl, attribute: &str, size: usize) {
    let mut rng = fastrand::Rng::with_seed(1);
    let values: Vec<_> = (0..46).map(|_| rng.i64(..) >> (32 * rng.u32(..2))).collect();
    let out = cl.zeroed::<[i64; 8]>(values.len());
    let kernel = cl.kernel_with(&format!("{attribute} {SOURCE}"), "-cl-std=CL3.0");
    kernel.run(Range::new([values.len()]).group([values.len()]), &[&out, &cl.buffer(&values)]);
    for (i, got) in out.read().into_iter().enumerate() {
        let first = i / size * size;
        let peers = || (first..values.len().min(first + size)).map(|at| (at, values[at]));
        let product = peers().filter(|(at, _)| at % 3 != 0).fold(1i64, |product, (_, x)| product.wrapping_mul(x));
        let expected = [
            (i / size * 100 + i % size) as i64,
            peers().fold(0i64, |sum, (_, x)| sum.wrapping_add(x)),
            peers().map(|(_, x)| x).min().unwrap(),
            peers().map(|(_, x)| x as i8).max().unwrap().into(),
            (values[i ^ 1] as i16).into(),
            peers().map(|(at, x)| i64::from(x < 0) << (at - first)).sum(),
            if i % 3 == 0 { 0 } else { product },
            peers().map(|(_, x)| i64::from(x as i8)).sum(),
        ];
        assert_eq!(got, expected, "work-item {i}");
    }
}

/// lavapipe's subgroups fill a vector of that many bits.
fn with_width(bits: &str) -> Child {
    Child::new().env("LP_NATIVE_VECTOR_WIDTH", bits)
}

#[test]
fn sub_groups_of_4_exchange_every_type_as_words() {
    in_child_with(with_width("128"), Pose::RaspberryPi, || {
        let cl = Cl::new();
        assert!(!cl.has_extension("cl_intel_required_subgroup_size"));
        check(&cl, "", 4);
    });
}

/// As a subgroup of 128 does.
#[test(linux_for = "the settings of Vulkan's loader")]
fn a_subgroup_may_hold_two_sub_groups() {
    for pose in [Pose::Itself, Pose::Extended11] {
        in_child_with(with_width("512"), pose, || {
            let cl = Cl::new();
            assert!(cl.has_sub_groups_of(16) && cl.has_sub_groups_of(8));
            check(&cl, "__attribute__((intel_reqd_sub_group_size(8)))", 8);
        });
    }
}
