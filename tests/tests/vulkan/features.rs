//! The features that the device lists. Other tests skip themselves without one, so its loss must fail here.

use crate::lavapipe::{Pose, on_each};

#[test]
fn lavapipe_lists_its_features() {
    on_each(&[Pose::Itself], |cl| cl.assert_features(include_str!("features.txt")));
}
