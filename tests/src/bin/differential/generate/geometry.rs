//! Draws a kernel's launch.

use fastrand::Rng;
use weft_tests::Range;

use super::Feature;
use crate::capabilities::Capabilities;
use crate::launch::{KEY_LIMIT, Launch, MAX_ITEMS};

const LINES: [usize; 18] = [1, 2, 3, 7, 8, 16, 17, 31, 32, 32, 33, 64, 64, 65, 100, 128, 128, 256];
const PLANES: [[usize; 2]; 9] = [[4, 4], [8, 8], [16, 4], [16, 16], [3, 5], [1, 7], [32, 2], [20, 3], [64, 2]];
const BOXES: [[usize; 3]; 3] = [[4, 2, 3], [8, 4, 2], [5, 1, 3]];

const RELAXATIONS: [&str; 5] = [
    "-cl-fast-relaxed-math",
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-mad-enable",
    "-cl-finite-math-only",
];

fn group(rng: &mut Rng, subject: Feature) -> Vec<usize> {
    match (subject, rng.u32(..20)) {
        (Feature::Locks, 0..5) | (Feature::Groups | Feature::OwnLoops, 0..3) | (Feature::BarrierLoops, 0) => vec![1],
        // Several sub-groups, or several vectors.
        (Feature::Waiting, 0..14) | (Feature::Pointers | Feature::Atomics | Feature::Streams, 0..8) => {
            vec![LINES[rng.usize(10..LINES.len())]]
        }
        (Feature::Stencils, 0..10) | (_, 14..19) => PLANES[rng.usize(..PLANES.len())].into(),
        (_, 19) => BOXES[rng.usize(..BOXES.len())].into(),
        _ => vec![LINES[rng.usize(..LINES.len())]],
    }
}

pub fn draw(rng: &mut Rng, subject: Feature, features: &[Feature], device: &Capabilities) -> Launch {
    let mut group = group(rng, subject);
    while group.iter().product::<usize>() > device.max_group_size {
        group[0] /= 2;
    }
    let mut room = MAX_ITEMS / group.iter().product::<usize>();
    let is_tiny = room > MAX_ITEMS / 4 && rng.u32(..3) == 0;
    let mut global = Vec::new();
    for &size in &group {
        let most = if is_tiny {
            3
        } else if group.len() == 1 {
            512 / size + 2
        } else {
            8
        };
        let count = rng.usize(1..=room.min(most));
        room /= count;
        global.push(count * size - if features.contains(&Feature::NonUniform) { rng.usize(..size) } else { 0 });
    }
    let offset = (rng.u32(..8) == 0).then(|| group.iter().map(|_| rng.usize(..40)).collect());
    let is_left_open = !features.contains(&Feature::Groups) && subject != Feature::Locks && rng.bool();
    let items: usize = global.iter().product();
    let n = if rng.bool() { items - rng.usize(..items.min(5)) } else { rng.usize(1..=items) };
    let key = if rng.bool() { 1 << rng.u32(..5) } else { rng.usize(..KEY_LIMIT) };
    let relaxation = (subject == Feature::Relaxed).then(|| RELAXATIONS[rng.usize(..RELAXATIONS.len())].to_owned());
    Launch {
        range: Range { global, group: (!is_left_open).then_some(group), offset },
        sub_group: device.sub_group_sizes[0],
        n,
        stride: [0, 1, 1, 2, 3, 7][rng.usize(..6)],
        shortfall: rng.usize(1..40),
        key,
        options: relaxation.into_iter().collect(),
    }
}
