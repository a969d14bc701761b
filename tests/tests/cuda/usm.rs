//! Unified shared memory: which of CUDA's allocations serve it, and copies among them.

use std::ptr::{null, null_mut};

use weft_tests::{Cl, Usm, check, sys::*};

use crate::host_side::mocked;

#[test]
fn a_kernel_follows_pointers_between_all_types_of_allocation() {
    Usm::load().follow_pointers(&crate::gpu::gpu());
}

#[test]
fn bytes_pass_through_device_pinned_and_managed_memory() {
    const SIZE: usize = 1 << 20;
    let boards =
        [(mocked(), "device\npinned\nmanaged\n"), (mocked().env("MOCK_BOARD", "nano"), "device\npinned\npinned\n")];
    for (child, allocations) in boards {
        let body = || {
            let (cl, usm) = (Cl::new(), Usm::load());
            let pointers = Usm::types(&cl).into_iter().map(|kind| usm.try_allocate(&cl, kind, &[], SIZE, 0).unwrap());
            let pointers: Vec<_> = pointers.collect();
            for (mut value, (&from, &to)) in
                (1u64..).zip(pointers.iter().flat_map(|from| pointers.iter().map(move |to| (from, to))))
            {
                // SAFETY: the pattern has that size.
                check(unsafe {
                    (usm.fill)(cl.queue(), from, (&raw mut value).cast(), 8, SIZE / 2, 0, null(), null_mut())
                });
                let target = to.wrapping_add(SIZE / 2);
                usm.copy(cl.queue(), target, from, SIZE / 2).unwrap();
                assert!(usm.read::<u64>(cl.queue(), target, SIZE / 16) == [value; SIZE / 16]);
            }
            assert_eq!(cl.device_info::<u64>(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL), 0);
        };
        child.env("MOCK_ALLOCATIONS", "1").stdout(body, |output| assert_eq!(output, allocations));
    }
}
