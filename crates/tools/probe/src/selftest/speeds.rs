//! A few of `weft peak`'s figures, whose results are checked too.

use anyhow::{Context, Result};

use super::{Check, needs::Need::Extension, rig::Rig};
use crate::{
    Stage,
    peak::{Benchmark, Test},
};

pub const CHECKS: &[Check] = &[
    Check { name: "memory reads", needs: &[], run: |rig| measure(rig, Test::Read { width: 4 }) },
    Check { name: "float", needs: &[], run: |rig| arithmetic(rig, "float", 1) },
    Check { name: "float4", needs: &[], run: |rig| arithmetic(rig, "float", 4) },
    Check { name: "half4", needs: &[Extension("cl_khr_fp16")], run: |rig| arithmetic(rig, "half", 4) },
    Check { name: "double", needs: &[Extension("cl_khr_fp64")], run: |rig| arithmetic(rig, "double", 1) },
    Check { name: "uint", needs: &[], run: |rig| arithmetic(rig, "uint", 1) },
    Check { name: "host to device", needs: &[], run: |rig| measure(rig, Test::Upload) },
    Check { name: "device to host", needs: &[], run: |rig| measure(rig, Test::Download) },
    Check { name: "launch and wait", needs: &[], run: |rig| measure(rig, Test::RoundTrip) },
    Check { name: "launch in a batch", needs: &[], run: |rig| measure(rig, Test::Batched) },
    Check { name: "build and first run", needs: &[], run: |rig| measure(rig, Test::Build) },
];

fn arithmetic(rig: &mut Rig, scalar: &'static str, width: usize) -> Result<()> {
    measure(rig, Test::Arithmetic { scalar, width })
}

fn measure(rig: &mut Rig, test: Test) -> Result<()> {
    rig.announce(Stage::Running);
    let measurement = Benchmark::new(rig.device, rig.quick)?.measure(test)?;
    let value = measurement.value().context("the device lacks the type")?;
    rig.figure = format!("{value:.1} {}", test.unit());
    Ok(())
}
