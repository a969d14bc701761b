//! The features that the device lists. Other tests skip themselves without one, so its loss must fail here.

use weft_tests::Cl;

use crate::host_side::mocked;

#[test]
fn the_mock_gpu_lists_its_features() {
    mocked().run(|| Cl::new().assert_features(include_str!("features.txt")));
}
