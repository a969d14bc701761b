//! The features that the device lists. Other tests skip themselves without one, so its loss must fail here.

use weft_tests::Cl;

#[test]
fn the_cpu_lists_its_features() {
    crate::child().run(|| Cl::new().assert_features(include_str!("features.txt")));
}
