//! Who this process runs as.

use rustix::process::{getegid, geteuid, getgroups};

pub fn id() -> u32 {
    geteuid().as_raw()
}

pub fn groups() -> Vec<u32> {
    let supplementary = getgroups().unwrap_or_default();
    supplementary.into_iter().chain([getegid()]).map(|group| group.as_raw()).collect()
}
