//! `WEFT_COMPARE` over the mock, which checks the addresses of every transfer and prints each launch.

use weft_tests::{Cl, Range};

use crate::host_side::mocked;

#[test]
fn a_launch_is_followed_by_its_reference() {
    let body = || {
        let cl = Cl::new();
        let (kernel, a) = (cl.kernel("kernel void keep(global int *a) {}"), cl.buffer(&[7; 64]));
        kernel.run(Range::new([64]).group([32]), &[&a]);
        assert_eq!(a.read(), [7; 64]);
    };
    mocked().env("WEFT_COMPARE", "1").output(body, |output| {
        let (launches, report) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success() && report.contains("compared 1 of 1 launches: 1 agree"), "{report}");
        assert_eq!(launches.matches("keep 2,1,1 of 32,1,1").count(), 2, "{launches}");
    });
}
