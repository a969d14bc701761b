//! Unified shared memory, as far as a GPU's addresses allow it.

use weft_tests::Usm;

use crate::lavapipe::{Pose, on_each};

#[test]
fn a_kernel_follows_pointers_where_the_gpu_has_addresses() {
    on_each(&[Pose::Itself, Pose::Integrated], |cl| Usm::load().follow_pointers(cl));
}

#[test]
fn a_gpu_without_addresses_offers_none() {
    on_each(&[Pose::Least], |cl| assert!(!cl.has_extension("cl_intel_unified_shared_memory")));
}
