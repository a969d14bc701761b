//! Work that outlasts a GPU's watchdog although each group is short, and ranges and buffers beyond the usual limits.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{
    Check,
    needs::Need::Version,
    rig::{Rig, compare},
};
use crate::opencl::{Argument, Range};

pub const CHECKS: &[Check] = &[
    Check { name: "a large buffer", needs: &[], run: large_buffer },
    Check { name: "more than 65,535 groups", needs: &[], run: many_groups },
    Check { name: "a long queue", needs: &[Version(1, 1)], run: |rig| keep_busy(rig, 128) },
    Check { name: "one long launch", needs: &[Version(1, 1)], run: |rig| keep_busy(rig, 1) },
];

/// Twice what amdgpu and Adreno's kernel driver allow a submission.
const BUSY_TIME: Duration = Duration::from_secs(4);
const QUICK_BUSY_TIME: Duration = Duration::from_millis(200);
/// Long enough to tell the time of a group from the cost of a launch.
const CALIBRATION_TIME: Duration = Duration::from_millis(20);
/// The steps of each work-item: under a millisecond on any GPU.
const STEPS: u32 = 1 << 14;
/// Work-items whose ids differ by this many compute the same, so that the host need not repeat it all.
const CLASSES: usize = 1024;
/// Ids stay within 32 bits.
const MAX_ITEMS: usize = 1 << 31;

fn large_buffer(rig: &mut Rig) -> Result<()> {
    const WINDOW: usize = 1 << 14;
    let kernel =
        rig.kernel("kernel void check(global uint4 *out) { out[get_global_id(0)] = (uint)get_global_id(0) * 3; }")?;
    // A board's GPU shares its memory with everything else.
    let share = rig.properties.number("CL_DEVICE_GLOBAL_MEM_SIZE") / 4;
    let wanted = if rig.quick { 16 << 20 } else { 1 << 30 };
    let bytes = rig.properties.number("CL_DEVICE_MAX_MEM_ALLOC_SIZE").min(share).min(wanted) as usize;
    let items = (bytes / 16 / WINDOW).max(1) * WINDOW;
    let buffer = rig.session.buffer(items * 16)?;
    rig.session.set_arguments(&kernel, &[Argument::Buffer(&buffer)])?;
    rig.session.launch(&kernel, items, None)?;
    let mut window = vec![[0u32; 4]; WINDOW];
    for start in (0..=16).map(|sixteenths| (items - WINDOW) * sixteenths / 16) {
        rig.session.read_at(&buffer, start * 16, &mut window)?;
        let comparison = compare("vector", &window, |index| [(start + index) as u32 * 3; 4]);
        comparison.with_context(|| format!("from byte {} on", start * 16))?;
    }
    rig.figure = format!("{} MiB", (items * 16) >> 20);
    Ok(())
}

/// Vulkan promises no more in any dimension, and CUDA no more in the last two.
fn many_groups(rig: &mut Rig) -> Result<()> {
    const GROUPS: usize = 70_000;
    let kernel = rig.kernel(
        "kernel void check(global uint2 *out, uint along) {
            out[get_global_id(along)] = (uint2)(get_group_id(along), get_num_groups(along));
        }",
    )?;
    for along in 0..3 {
        let out = rig.zeros(GROUPS * 2)?;
        rig.session.set_arguments(&kernel, &[Argument::Buffer(&out), Argument::Int(along as i32)])?;
        let mut items = [1; 3];
        items[along] = GROUPS;
        rig.session.launch_range(&kernel, Range { offset: None, items, group: Some([1; 3]) })?;
        let comparison = compare("group", &rig.download(&out, GROUPS)?, |group| [group as u32, GROUPS as u32]);
        comparison.with_context(|| format!("in dimension {along}"))?;
    }
    Ok(())
}

/// Enqueues so many launches, which together take [`BUSY_TIME`], and only then waits.
fn keep_busy(rig: &mut Rig, launches: usize) -> Result<()> {
    let kernel = rig.kernel(&format!(
        "kernel void check(global uint *out, global const uint *seeds) {{
            uint id = get_global_id(0), x = seeds[id % {CLASSES}];
            for (uint step = 0; step < {STEPS}; step++) x = (x ^ x >> 15) * 0x2c1b3c6du + step;
            atomic_add(&out[id % {CLASSES}], x + id / {CLASSES});
        }}"
    ))?;
    let group = 1 << rig.largest_group(&kernel)?.min(128).ilog2();
    let seeds: Vec<u32> = rig.random(CLASSES);
    let step = |x: u32, step| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(step);
    let ends: Vec<_> = seeds.iter().map(|&seed| (0..STEPS).fold(seed, step)).collect();
    let seeds = rig.upload(&seeds)?;
    // Gives the time of `launches` launches, each with `rows` work-items of each class.
    let run = |launches: usize, rows: usize| -> Result<Duration> {
        let out = rig.zeros(CLASSES)?;
        rig.session.set_arguments(&kernel, &[&out, &seeds].map(Argument::Buffer))?;
        let start = Instant::now();
        (0..launches).try_for_each(|_| rig.session.launch(&kernel, rows * CLASSES, Some(group)))?;
        let found = rig.download(&out, CLASSES)?;
        let time = start.elapsed();
        let row_numbers = (rows * (rows - 1) / 2) as u32;
        compare("sum", &found, |class| {
            ends[class].wrapping_mul(rows as u32).wrapping_add(row_numbers).wrapping_mul(launches as u32)
        })?;
        Ok(time)
    };

    let max_rows = MAX_ITEMS / CLASSES;
    let mut rows = 1;
    let time = loop {
        // The first run may include compiling.
        let time = run(1, rows)?.min(run(1, rows)?);
        if time > CALIBRATION_TIME || rows == max_rows {
            break time;
        }
        rows *= 2;
    };
    let wanted = if rig.quick { QUICK_BUSY_TIME } else { BUSY_TIME };
    let rows = (rows as f64 * wanted.div_duration_f64(time)) as usize;
    let launches = launches.min(rows).max(1);
    let time = run(launches, (rows / launches).clamp(1, max_rows))?;
    rig.figure = format!("{:.1} s", time.as_secs_f64());
    Ok(())
}
